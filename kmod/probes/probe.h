/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_PROBE_H
#define RUBATO_KMOD_PROBE_H

#include <linux/tracepoint.h>

#include "common/payload.h"
#include "kmod/core/event.h"

/* A function for a tracepoint. It has none if this kernel's prototype is not the one it expects. */
struct rubato_probe {
	const char *name;
	void *function;
	u32 revision; /* of a fast probe's payload */
};

#define RUBATO_PROBE_FITS(tracepoint, function)                                      \
	__builtin_types_compatible_p(typeof(check_trace_callback_type_##tracepoint), \
				     void(typeof(&function)))

#define RUBATO_PROBE_REVISION(tracepoint, function, revision)                                    \
	{                                                                                        \
#tracepoint, RUBATO_PROBE_FITS(tracepoint, function) ? function : NULL, revision \
	}

#define RUBATO_PROBE(tracepoint, function) RUBATO_PROBE_REVISION(tracepoint, function, 0)

/* For a tracepoint that has had two prototypes. */
#define RUBATO_PROBE_EITHER(tracepoint, one, other)                          \
	{                                                                    \
#tracepoint, RUBATO_PROBE_FITS(tracepoint, one) ?            \
			(void *)one : RUBATO_PROBE_FITS(tracepoint, other) ? \
			(void *)other : NULL                                 \
	}

/* The fast probes, whose data is a struct rubato_event. Each table ends with an empty entry. */
extern const struct rubato_probe rubato_sched_probes[];
extern const struct rubato_probe rubato_irq_probes[];
extern const struct rubato_probe rubato_block_probes[];
extern const struct rubato_probe rubato_power_probes[];

/* Gives -ENOENT if the probe does not fit this kernel. */
int rubato_probe_attach(const struct rubato_probe *probe, void *data);
void rubato_probe_detach(const struct rubato_probe *probe, void *data);
/* A whole table, or none of it. */
int rubato_probe_attach_all(const struct rubato_probe *table, void *data);
void rubato_probe_detach_all(const struct rubato_probe *table, void *data);
/* Returns when every probe that was running has returned. */
void rubato_probes_wait(void);

int rubato_probe_describe(struct rubato_probe_info *info);

/* With trace->lock held, or by the trace's last user. Wait between stopping and freeing. */
int rubato_probe_enable(struct rubato_trace *trace, const struct rubato_enable_probe *request);
bool rubato_probes_have(const struct rubato_trace *trace, u32 id);
void rubato_probes_stop(struct rubato_trace *trace);
void rubato_probes_free(struct rubato_trace *trace);

#endif
