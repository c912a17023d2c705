/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The kernel's integer types and annotations, for code that compiles on both sides. */
#ifndef RUBATO_COMMON_TYPES_H
#define RUBATO_COMMON_TYPES_H

#include <linux/types.h>

#ifdef __KERNEL__
#include <linux/build_bug.h>
#include <linux/compiler.h>
#include <linux/string.h>
#else
#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;
typedef __s8 s8;
typedef __s16 s16;
typedef __s32 s32;
typedef __s64 s64;

#ifndef __packed
#define __packed __attribute__((__packed__))
#endif
#ifndef likely
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#endif
#endif

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Rubato's packets are little-endian and are written in place"
#endif

#endif
