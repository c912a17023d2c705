// SPDX-License-Identifier: MIT
#include "usual-calls.c" /* NOLINT(bugprone-suspicious-include) */
