// SPDX-License-Identifier: GPL-2.0-only
/*
 * Finds the RAM that is reserved for Rubato, and maps it. Only the boot's own settings can name
 * it. A caller gives no address, and so cannot reach any other memory through the device.
 */
#include <linux/cacheflush.h>
#include <linux/io.h>
#include <linux/ioport.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/of.h>
#include <linux/of_reserved_mem.h>
#include <linux/uaccess.h>
#ifdef CONFIG_X86
#include <asm/e820/api.h>
#endif

#include "kmod/compat.h"
#include "kmod/reserved/region.h"

#define NAME "rubato"
#define COMPATIBLE "rubato,trace"

static char *memmap;
module_param_hw(memmap, charp, iomem, 0644);
MODULE_PARM_DESC(memmap, "SIZE$ADDRESS: RAM that the kernel's memmap= reserves for Rubato");

static struct rubato_region the_region;
static DEFINE_MUTEX(region_lock);

/* RAM by the firmware's map, and reserved by the kernel's: only memmap= makes it both. */
static bool is_set_aside(u64 start, u64 size)
{
#ifdef CONFIG_X86
	for (u64 at = start; at < start + size; at += PAGE_SIZE)
		if (!rubato_firmware_has_ram(at, at + PAGE_SIZE) ||
		    !e820__mapped_any(at, at + PAGE_SIZE, E820_TYPE_RESERVED))
			return false;
	return true;
#else
	return false;
#endif
}

enum origin {
	ORIGIN_NONE,
	ORIGIN_MISSPELT,
	ORIGIN_MEMMAP,
	ORIGIN_RESERVE_MEM,
	ORIGIN_DEVICE_TREE
};

static enum origin parse_memmap(const char *text, struct rubato_claim_reserved *claim)
{
	char *end;

	if (!text || sysfs_streq(text, ""))
		return ORIGIN_NONE;
	claim->size = memparse(text, &end);
	/* Boot loaders take a dollar for their own, so this may have an at sign. */
	if (*end != '$' && *end != '@')
		return ORIGIN_MISSPELT;
	claim->start = memparse(end + 1, &end);
	return sysfs_streq(end, "") ? ORIGIN_MEMMAP : ORIGIN_MISSPELT;
}

static bool find_in_device_tree(struct rubato_claim_reserved *claim)
{
	struct device_node *node = of_find_compatible_node(NULL, NULL, COMPATIBLE);
	const struct reserved_mem *memory = node ? of_reserved_mem_lookup(node) : NULL;

	of_node_put(node);
	if (!memory)
		return false;
	claim->start = memory->base;
	claim->size = memory->size;
	return true;
}

static enum origin find(struct rubato_claim_reserved *claim)
{
	phys_addr_t start, size;
	enum origin origin;

	kernel_param_lock(THIS_MODULE);
	origin = parse_memmap(memmap, claim);
	kernel_param_unlock(THIS_MODULE);
	if (origin != ORIGIN_NONE)
		return origin;
	if (!rubato_find_reserve_mem(NAME, &start, &size))
		return find_in_device_tree(claim) ? ORIGIN_DEVICE_TREE : ORIGIN_NONE;
	claim->start = start;
	claim->size = size;
	return ORIGIN_RESERVE_MEM;
}

static enum rubato_refusal judge(enum origin origin, u64 start, u64 size)
{
	if (origin == ORIGIN_NONE)
		return RUBATO_REFUSAL_MISSING;
	if (origin == ORIGIN_MISSPELT)
		return RUBATO_REFUSAL_SYNTAX;
	if (!PAGE_ALIGNED(start | size) || size < RUBATO_RESERVED_MIN ||
	    size > RUBATO_RESERVED_MAX || start > PHYS_ADDR_MAX - size)
		return RUBATO_REFUSAL_SHAPE;
	/* The kernel has taken this out of System RAM itself, and still lists it as that. */
	if (origin == ORIGIN_RESERVE_MEM)
		return RUBATO_REFUSAL_NONE;
	/* A device tree's region is still listed if the kernel has failed to reserve it. */
	if (region_intersects(start, size, IORESOURCE_SYSTEM_RAM, IORES_DESC_NONE) !=
	    REGION_DISJOINT)
		return RUBATO_REFUSAL_SYSTEM_RAM;
	if (origin == ORIGIN_MEMMAP && !is_set_aside(start, size))
		return RUBATO_REFUSAL_NOT_RAM;
	return RUBATO_REFUSAL_NONE;
}

static void unmap(struct rubato_region *region)
{
	if (region->bytes)
		memunmap(region->bytes);
	if (region->requested)
		release_mem_region(region->start, region->size);
	*region = (struct rubato_region){};
}

/* It is cached like any RAM, or an event would cost many times more. */
static int take(struct rubato_region *region, struct rubato_claim_reserved *claim)
{
	enum origin origin = find(claim);

	claim->refusal = judge(origin, claim->start, claim->size);
	if (claim->refusal)
		return 0;
	claim->unproven = origin == ORIGIN_MEMMAP && !RUBATO_SEES_FIRMWARE_MAP;
	region->start = claim->start;
	region->size = claim->size;
	if (origin != ORIGIN_RESERVE_MEM) {
		region->requested = request_mem_region(region->start, region->size, NAME);
		if (!region->requested) {
			claim->refusal = RUBATO_REFUSAL_DRIVER;
			return 0;
		}
	}
	region->bytes = memremap(region->start, region->size, MEMREMAP_WB);
	if (!region->bytes) {
		unmap(region);
		return -ENOMEM;
	}
	region->holders = 1;
	return 0;
}

int rubato_region_claim(struct rubato_claim_reserved *claim, struct rubato_region **region)
{
	int error = 0;

	claim->start = 0;
	claim->size = 0;
	claim->unproven = false;
	mutex_lock(&region_lock);
	if (the_region.holders)
		claim->refusal = RUBATO_REFUSAL_TRACE;
	else
		error = take(&the_region, claim);
	mutex_unlock(&region_lock);
	if (!error && !claim->refusal)
		*region = &the_region;
	return error;
}

void rubato_region_get(struct rubato_region *region)
{
	mutex_lock(&region_lock);
	region->holders++;
	mutex_unlock(&region_lock);
}

void rubato_region_put(struct rubato_region *region)
{
	mutex_lock(&region_lock);
	if (!--region->holders)
		unmap(region);
	mutex_unlock(&region_lock);
}

int rubato_region_read(const struct rubato_region *region, void __user *copy)
{
	for (size_t at = 0; at < region->size; at += PAGE_SIZE) {
		if (copy_to_user(copy + at, region->bytes + at, PAGE_SIZE))
			return -EFAULT;
		cond_resched();
	}
	return 0;
}

/* Both heads go first, so that a reset meanwhile does not leave what looks like a damaged trace. */
void rubato_region_clear(struct rubato_region *region)
{
	u8 *last = region->bytes + region->size - PAGE_SIZE;

	memset(last, RUBATO_RESERVED_FILL, PAGE_SIZE);
	rubato_region_write_back(last, PAGE_SIZE);
	for (u8 *page = region->bytes; page < last; page += PAGE_SIZE) {
		memset(page, RUBATO_RESERVED_FILL, PAGE_SIZE);
		rubato_region_write_back(page, PAGE_SIZE);
		cond_resched();
	}
}

/* Each way reaches the caches of all CPUs, and has finished when it returns. */
void rubato_region_write_back(const void *start, size_t size)
{
#if defined(CONFIG_X86)
	clflush_cache_range((void *)start, size);
#elif defined(CONFIG_ARM64)
	/* The kernel's function is not exported. Some cores clean only if they invalidate too. */
	unsigned long line = 4UL << (read_cpuid_cachetype() >> 16 & 15);
	unsigned long end = (unsigned long)start + size;

	dsb(sy);
	for (unsigned long at = round_down((unsigned long)start, line); at < end; at += line)
		asm volatile("dc civac, %0" : : "r"(at) : "memory");
	dsb(sy);
#elif defined(CONFIG_ARM)
	phys_addr_t physical = the_region.start + ((const u8 *)start - the_region.bytes);

	__cpuc_flush_dcache_area((void *)start, size);
	outer_clean_range(physical, physical + size);
#else
	mb(); /* all that can be done without knowing the machine */
#endif
}
