// SPDX-License-Identifier: GPL-2.0-only
/* Does one wrong thing as it loads, to show that the harness notices. */
#include <linux/module.h>
#include <linux/slab.h>

static char *how = "warn";
module_param(how, charp, 0444);
MODULE_PARM_DESC(how, "warn, panic, breakpoint, leak, use_after_free, lock_order or preemptible");

static DEFINE_MUTEX(one);
static DEFINE_MUTEX(other);

/* Several, since a stale copy of a pointer hides its object from kmemleak. */
static void leak(void)
{
	for (int i = 0; i < 8; i++) {
		void *block = kzalloc(100, GFP_KERNEL);

		OPTIMIZER_HIDE_VAR(block);
	}
}

static void use_after_free(void)
{
	int *block = kzalloc(sizeof(*block), GFP_KERNEL), *alias = block;

	OPTIMIZER_HIDE_VAR(alias);
	kfree(block);
	if (alias)
		pr_info("freed memory holds %d\n", READ_ONCE(*alias));
}

static void lock_both(struct mutex *outer, struct mutex *inner)
{
	mutex_lock(outer);
	mutex_lock(inner);
	mutex_unlock(inner);
	mutex_unlock(outer);
}

static int __init misbehave_init(void)
{
	if (!strcmp(how, "warn")) {
		WARN(1, "on request");
	} else if (!strcmp(how, "panic")) {
		panic("on request");
#ifdef CONFIG_X86
	} else if (!strcmp(how, "breakpoint")) {
		/* Far enough into the page for an oops to show the bytes before it. */
		asm volatile(".rept 64; nop; .endr; int3; nop");
#endif
	} else if (!strcmp(how, "leak")) {
		leak();
	} else if (!strcmp(how, "use_after_free")) {
		use_after_free();
	} else if (!strcmp(how, "lock_order")) {
		lock_both(&one, &other);
		lock_both(&other, &one);
	} else if (!strcmp(how, "preemptible")) {
		pr_info("on CPU %u\n", smp_processor_id());
	} else {
		return -EINVAL;
	}
	return 0;
}

static void __exit misbehave_exit(void)
{
}

module_init(misbehave_init);
module_exit(misbehave_exit);
MODULE_DESCRIPTION("A fault on request");
MODULE_LICENSE("GPL");
