// SPDX-License-Identifier: GPL-2.0-only
#include "common/command_line.c"
