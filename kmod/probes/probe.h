/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_PROBE_H
#define RUBATO_KMOD_PROBE_H

#include "common/payload.h"
#include "kmod/core/event.h"
#include "kmod/core/tracepoint.h"

/* The fast probes, whose data is a struct rubato_event. Each table ends with an empty entry. */
extern const struct rubato_probe rubato_sched_probes[];
extern const struct rubato_probe rubato_irq_probes[];
extern const struct rubato_probe rubato_block_probes[];
extern const struct rubato_probe rubato_power_probes[];

#endif
