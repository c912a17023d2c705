// SPDX-License-Identifier: MIT
/* A set may name events that a machine does not have. */
#include "daemon/events/selection.h"

const struct event_set event_sets[] = {
	{ "default",
	  "sched:sched_switch,sched:sched_waking,sched:sched_wakeup,sched:sched_wakeup_new,"
	  "sched:sched_migrate_task,sched:sched_process_fork,sched:sched_process_exec,"
	  "sched:sched_process_exit,irq:irq_handler_*,irq:softirq_*,irq_vectors:local_timer_*,"
	  "irq_vectors:reschedule_*,irq_vectors:call_function_*,power:cpu_idle" },
	{ "syscalls", "syscalls:*,raw_syscalls:*" },
	{ NULL },
};
