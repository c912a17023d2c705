// SPDX-License-Identifier: GPL-2.0-only
/* Calls rubato_printk() from its init and exit functions and from every context. */
#include <linux/completion.h>
#include <linux/interrupt.h>
#include <linux/irq_work.h>
#include <linux/module.h>
#include <linux/timer.h>
#include <asm/apic.h>
#include <asm/nmi.h>

#include "kmod/rubato.h"

static unsigned int count;
module_param(count, uint, 0);
MODULE_PARM_DESC(count, "how many numbered messages to add");

static DECLARE_COMPLETION(done);
static int nmi_wanted;

static void say_context(void)
{
	rubato_printk("in %s\n", in_nmi()	      ? "nmi" :
				 in_hardirq()	      ? "irq" :
				 in_serving_softirq() ? "softirq" :
							"task");
}

static void in_timer(struct timer_list *timer)
{
	say_context();
	complete(&done);
}

static void in_irq_work(struct irq_work *work)
{
	say_context();
	complete(&done);
}

static int in_nmi_handler(unsigned int type, struct pt_regs *regs)
{
	if (!READ_ONCE(nmi_wanted))
		return NMI_DONE;
	say_context();
	WRITE_ONCE(nmi_wanted, false);
	return NMI_HANDLED;
}

static int say_contexts(void)
{
	static struct irq_work work = IRQ_WORK_INIT_HARD(in_irq_work);
	static DEFINE_TIMER(timer, in_timer);
	int error;

	say_context();
	mod_timer(&timer, jiffies);
	wait_for_completion(&done);
	irq_work_queue(&work);
	wait_for_completion(&done);
	error = register_nmi_handler(NMI_LOCAL, in_nmi_handler, 0, "printer");
	if (error)
		return error;
	WRITE_ONCE(nmi_wanted, true);
	apic->send_IPI_mask(cpumask_of(!get_cpu()), NMI_VECTOR);
	while (READ_ONCE(nmi_wanted))
		cpu_relax();
	put_cpu();
	unregister_nmi_handler(NMI_LOCAL, "printer");
	return 0;
}

static int __init printer_init(void)
{
	static const u8 address[] = { 192, 0, 2, 1 };
	static const char *missing;
	static char long_text[2000];

	memset(long_text, 'x', sizeof(long_text) - 1);
	rubato_printk("%d %u %lx %lld|%-*s|%.*s|%c 100%%\n", -1, -1, -1L, -2LL, 4, "ab", 2, "cdef",
		      'g');
	rubato_printk("%pI4 %s\n", address, "by the kernel");
	rubato_printk("%s\n", READ_ONCE(missing));
	rubato_printk("%s\n", long_text);
	for (unsigned int i = 0; i < count; i++)
		rubato_printk("number %u\n", i);
	return say_contexts();
}
module_init(printer_init);

static void __exit printer_exit(void)
{
	rubato_printk("goodbye\n");
}
module_exit(printer_exit);

MODULE_LICENSE("GPL");
MODULE_DESCRIPTION("Tests rubato_printk");
