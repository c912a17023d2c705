/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_PROBE_H
#define RUBATO_KMOD_PROBE_H

#include "common/payload.h"
#include "kmod/core/event.h"
#include "kmod/core/tracepoint.h"

/* What a fast probe is called with. Most take it as the event alone. */
struct rubato_probe_data {
	struct rubato_event event;
	void __percpu *scratch; /* of the probe's scratch_size, zeroed at first */
};

/* Each table ends with an empty entry. */
extern const struct rubato_probe rubato_sched_probes[];
extern const struct rubato_probe rubato_exec_probes[];
extern const struct rubato_probe rubato_steal_probes[];
extern const struct rubato_probe rubato_irq_probes[];
extern const struct rubato_probe rubato_block_probes[];
extern const struct rubato_probe rubato_power_probes[];

#endif
