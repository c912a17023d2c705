/* SPDX-License-Identifier: MIT */
/* Follows the work of the whole machine, and books it to tasks, wake-ups and wakeup sources. */
#ifndef RUBATO_ENERGY_LEDGER_H
#define RUBATO_ENERGY_LEDGER_H

#include "consumer/analysis/energy/meters.h"
#include "consumer/model/power/holds.h"
#include "consumer/model/power/wake_ups.h"

/* Prices come only at the end, so each task's work is kept; beyond so many, each name's. */
#define LEDGER_TASKS_MAX 4096

struct task_work {
	struct who who; /* with only its name, for the tasks beyond that number */
	struct work work;
};

/* All that the CPU did until it idled again. */
struct wake_up_work {
	struct wake_up cause;
	u64 count;
	struct work work;
};

/* All that the machine did while the source was held. */
struct source_work {
	const char *name;
	struct work work;
	struct work before; /* the hold in progress */
};

/* It starts zeroed. */
struct ledger {
	struct model *model;
	struct work all; /* without its time, and the runs in progress */
	struct work of_interrupts; /* those that came to an idle CPU */
	struct map tasks;
	struct map wake_up_causes;
	struct map sources;
	u64 suspended_ns;
	bool has_wake_ups;
	bool has_holds;
	bool has_meters;

	struct energy_model energy_model;
	struct meters meters;
	struct wake_ups wake_ups;
	struct holds holds;
	struct place place;
};

void ledger_follow(struct ledger *ledger, struct model *model);
/* After the model's run. Returns the work of the whole window. */
struct work ledger_finish(struct ledger *ledger);
void ledger_release(struct ledger *ledger);

#endif
