// SPDX-License-Identifier: GPL-2.0-only
/* Calls trace_printk() in each of its forms, whenever its parameter `say` is written. */
#include <linux/module.h>
#include <linux/kernel.h>

static int say(const char *word, const struct kernel_param *parameter)
{
	static const u8 address[] = { 10, 0, 0, 1 };

	trace_printk("only text\n");
	trace_printk("%.3s %hhd %#x %lld %5u %c %pI4 %ps\n", word, (s8)-1, 255, -(1LL << 40), 7,
		     'z', address, say);
	return 0;
}

static const struct kernel_param_ops say_ops = { .set = say };
module_param_cb(say, &say_ops, NULL, 0200);

MODULE_DESCRIPTION("Calls trace_printk()");
MODULE_LICENSE("GPL");
