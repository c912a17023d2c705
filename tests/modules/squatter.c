// SPDX-License-Identifier: GPL-2.0-only
/* A driver that has one page of physical addresses, and does nothing with it. */
#include <linux/ioport.h>
#include <linux/module.h>

static unsigned long address;
module_param(address, ulong, 0);

static int __init squatter_init(void)
{
	return request_mem_region(address, PAGE_SIZE, "squatter") ? 0 : -EBUSY;
}

static void __exit squatter_exit(void)
{
	release_mem_region(address, PAGE_SIZE);
}

module_init(squatter_init);
module_exit(squatter_exit);

MODULE_DESCRIPTION("Holds a region of memory");
MODULE_LICENSE("GPL");
