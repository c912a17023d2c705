// SPDX-License-Identifier: GPL-2.0-only
/* Writing N to the parameter `ms` raises an IRQ on CPU 1 whose handler takes that long. */
#include <linux/delay.h>
#include <linux/interrupt.h>
#include <linux/irq.h>
#include <linux/module.h>
#include <linux/smp.h>

#define TARGET_CPU 1

static int irq;
static unsigned int length_ms;

static irqreturn_t dawdle(int number, void *unused)
{
	mdelay(length_ms);
	return IRQ_HANDLED;
}

static void raise_here(void *unused)
{
	generic_handle_irq(irq);
}

static int raise_there(const char *text, const struct kernel_param *parameter)
{
	return kstrtouint(text, 10, &length_ms) ?:
		       smp_call_function_single(TARGET_CPU, raise_here, NULL, false);
}
module_param_call(ms, raise_there, NULL, NULL, 0200);

static int __init long_irq_init(void)
{
	int error;

	/* With no owner, or the handler would keep this module in use. */
	irq = __irq_alloc_descs(-1, 0, 1, NUMA_NO_NODE, NULL, NULL);
	if (irq < 0)
		return irq;
	irq_set_chip_and_handler(irq, &dummy_irq_chip, handle_simple_irq);
	irq_clear_status_flags(irq, IRQ_NOREQUEST);
	error = request_irq(irq, dawdle, IRQF_NO_THREAD, "dawdler", NULL);
	if (error)
		irq_free_desc(irq);
	return error;
}

static void __exit long_irq_exit(void)
{
	free_irq(irq, NULL);
	irq_free_desc(irq);
}

module_init(long_irq_init);
module_exit(long_irq_exit);
MODULE_DESCRIPTION("A slow interrupt handler for Rubato's tests");
MODULE_LICENSE("GPL");
