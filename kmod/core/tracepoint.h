/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_TRACEPOINT_H
#define RUBATO_KMOD_TRACEPOINT_H

#include <linux/tracepoint.h>

/* A function for a tracepoint. It has none if this kernel's prototype is not the one it expects. */
struct rubato_probe {
	const char *name;
	void *function;
	u8 revision; /* of a fast probe's payload */
	bool early; /* it runs before the tracepoint's other functions */
	u16 scratch_size; /* of what a fast probe keeps on each CPU */
	/* A fast probe whose event is no tracepoint's has these in place of a function. */
	const struct rubato_probe *hooks;
};

#define RUBATO_PROBE_FITS(tracepoint, function)                                      \
	__builtin_types_compatible_p(typeof(check_trace_callback_type_##tracepoint), \
				     void(typeof(&function)))

/* clang-format off */
#define RUBATO_PROBE_REVISION(tracepoint, function, revision, ...) \
	{ #tracepoint, RUBATO_PROBE_FITS(tracepoint, function) ? function : NULL, revision, \
	  __VA_ARGS__ }

#define RUBATO_PROBE(tracepoint, function) RUBATO_PROBE_REVISION(tracepoint, function, 0)

/* For a tracepoint that has had two prototypes. A revision may follow. */
#define RUBATO_PROBE_EITHER(tracepoint, one, other, ...) \
	{ #tracepoint, RUBATO_PROBE_FITS(tracepoint, one) ? (void *)one : \
		       RUBATO_PROBE_FITS(tracepoint, other) ? (void *)other : NULL, __VA_ARGS__ }
/* clang-format on */

/* Gives -ENOENT if the probe does not fit this kernel. */
int rubato_probe_attach(const struct rubato_probe *probe, void *data);
void rubato_probe_detach(const struct rubato_probe *probe, void *data);
/* A whole table, or none of it. */
int rubato_probe_attach_all(const struct rubato_probe *table, void *data);
void rubato_probe_detach_all(const struct rubato_probe *table, void *data);
/* Returns when every probe that was running has returned. */
void rubato_probes_wait(void);

#endif
