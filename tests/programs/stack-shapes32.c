// SPDX-License-Identifier: MIT
#include "stack-shapes.c" /* NOLINT(bugprone-suspicious-include) */
