/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The kernel's ordering primitives that the ring needs. In user space a thread stands in for a
 * CPU, and its signal handlers for interrupts.
 */
#ifndef RUBATO_COMMON_SYNC_H
#define RUBATO_COMMON_SYNC_H

#include "common/types.h"

#ifdef __KERNEL__
#include <linux/atomic.h>
#include <linux/errno.h>
#else
#include <errno.h>

#define barrier() __atomic_signal_fence(__ATOMIC_SEQ_CST)
#define READ_ONCE(word) __atomic_load_n(&(word), __ATOMIC_RELAXED)
#define WRITE_ONCE(word, value) __atomic_store_n(&(word), value, __ATOMIC_RELAXED)
#define smp_load_acquire(word) __atomic_load_n(word, __ATOMIC_ACQUIRE)
#define smp_store_release(word, value) __atomic_store_n(word, value, __ATOMIC_RELEASE)
#define smp_rmb() __atomic_thread_fence(__ATOMIC_ACQUIRE)
#define smp_wmb() __atomic_thread_fence(__ATOMIC_RELEASE)

#ifdef __x86_64__
#define cmpxchg_local(word, expected, value)                            \
	({                                                              \
		__typeof__(*(word)) seen_ = (expected), new_ = (value); \
		__asm__ volatile("cmpxchg %2, %1"                       \
				 : "+a"(seen_), "+m"(*(word))           \
				 : "r"(new_)                            \
				 : "memory", "cc");                     \
		seen_;                                                  \
	})
#else
#define cmpxchg_local(word, expected, value) __sync_val_compare_and_swap(word, expected, value)
#endif
#define cmpxchg64_local cmpxchg_local
#endif

/* Reads a count that an interrupt may raise between the two loads that a 32-bit CPU needs. */
static inline u64 rubato_read_u64(const u64 *count)
{
	u64 value;

	do
		value = READ_ONCE(*count);
	while (sizeof(long) < sizeof(u64) && value != READ_ONCE(*count));
	return value;
}

#endif
