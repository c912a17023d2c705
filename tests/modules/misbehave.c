// SPDX-License-Identifier: GPL-2.0-only
/* Warns or panics as it loads, to show that the harness notices. */
#include <linux/module.h>

static bool fatal;
module_param(fatal, bool, 0444);
MODULE_PARM_DESC(fatal, "Panic instead of warning");

static int __init misbehave_init(void)
{
	if (fatal)
		panic("on request");
	WARN(1, "on request");
	return 0;
}

static void __exit misbehave_exit(void)
{
}

module_init(misbehave_init);
module_exit(misbehave_exit);
MODULE_DESCRIPTION("A warning or panic on request");
MODULE_LICENSE("GPL");
