/* SPDX-License-Identifier: MIT */
/* What the streams of one of LTTng's channels share: a clock, contexts, and each class's plan. */
#ifndef RUBATO_LTTNG_CHANNEL_H
#define RUBATO_LTTNG_CHANNEL_H

#include "consumer/base/map.h"
#include "consumer/read/import/lttng/plan.h"

#define CHANNEL_EVENTS_MAX 65536

struct channel {
	u64 hz;
	int cpu_member; /* of a packet's context */
	/* Of an event's context; -1 if it was not added. */
	int tid_member;
	int pid_member;
	int comm_member;
	bool has_switches;
	u32 plan_count;
	struct plan **plans; /* by the event's id. Some may be NULL */
};

/* Starts zeroed, but for `import`. */
struct channels {
	struct import *import;
	struct origin origin;
	struct map by_id;
};

/* The first stream also describes the import. EMEDIUMTYPE: the trace is not the kernel's. */
int channels_find(struct channels *channels, const bt_stream *stream,
		  const struct channel **channel, struct error *error);
void channels_release(struct channels *channels);

u64 channel_scale(const struct channel *channel, u64 counts);

static inline u64 channel_ns(const struct channel *channel, u64 counts)
{
	return likely(channel->hz == 1000000000) ? counts : channel_scale(channel, counts);
}

#endif
