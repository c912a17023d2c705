/* SPDX-License-Identifier: MIT */
/* Looks through call frame instructions before libdw runs them. */
#ifndef RUBATO_UNWIND_CFI_SCREEN_H
#define RUBATO_UNWIND_CFI_SCREEN_H

#include <elfutils/libdw.h>

#include "common/types.h"

/*
 * libdw allocates whatever an entry asks for, which may be gigabytes. This says whether a function's
 * entry and its common one are modest.
 */
bool cfi_is_modest(const Dwarf_CIE *common, const Dwarf_FDE *function);

#endif
