// SPDX-License-Identifier: GPL-2.0-only
/* The driver, with other fields in its state event. */
#define DRIVER_CHANGED
#include "tests/modules/driver.c"
