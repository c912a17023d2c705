/* SPDX-License-Identifier: GPL-2.0-only */
/* A module that is built for size does without the copies of code that only make it faster. */
#ifndef RUBATO_KMOD_SMALL_H
#define RUBATO_KMOD_SMALL_H

#include <linux/compiler.h>

#ifdef __OPTIMIZE_SIZE__
#define RUBATO_SMALL true
#define rubato_speed_inline noinline __maybe_unused
#else
#define RUBATO_SMALL false
#define rubato_speed_inline __always_inline
#endif

#endif
