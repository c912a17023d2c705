/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Older kernels publish struct kmem_cache, which two events read. Functions beside it that nothing
 * here calls use a private struct, so they get a dummy under another name.
 */
#ifndef RUBATO_KMOD_SLUB_H
#define RUBATO_KMOD_SLUB_H

#if defined(CONFIG_SLUB) && __has_include(<linux/slub_def.h>)
#include <linux/kfence.h>
#include <linux/kobject.h>
#include <linux/local_lock.h>
#include <linux/reciprocal_div.h>

struct rubato_no_slab {
	int objects;
};

#define slab rubato_no_slab
#define slab_address(unused) NULL
#include <linux/slub_def.h>
#undef slab_address
#undef slab
#endif

#endif
