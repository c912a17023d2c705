// SPDX-License-Identifier: GPL-2.0-only
/* Fast probes for idle states and frequency changes, as events beside the others. */
#include <trace/events/power.h>

#include "kmod/probes/probe.h"

static void on_cpu_state(void *event, unsigned int state, unsigned int cpu)
{
	rubato_event_emit(event, NULL, false, rubato_cpu_state, .state = state, .cpu_id = cpu);
}

const struct rubato_probe rubato_power_probes[] = { RUBATO_PROBE(cpu_idle, on_cpu_state),
						    RUBATO_PROBE(cpu_frequency, on_cpu_state),
						    {} };
