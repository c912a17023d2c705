/* SPDX-License-Identifier: MIT */
/*
 * A packer makes one stream's packets of events that another tracer has recorded. It is a host of
 * the ring in common/, whose counter is the time that each event comes with.
 *
 * One thread at a time may call these functions. The ring's readers, such as rubato_ring_view()
 * and rubato_ring_release(), work on `ring` from any thread.
 */
#ifndef RUBATO_PACK_PACKER_H
#define RUBATO_PACK_PACKER_H

#include "common/ring.h"

#define PACKER_IDLE_KEY 1

struct packed_task {
	u64 key; /* above PACKER_IDLE_KEY, and different whenever the rest is */
	struct rubato_task_record record; /* what is not known is 0 or empty; the pid, -1 */
	const char *cgroup_path; /* of record.cgroup; NULL for the root, or if it is not known */
};

/* A record that is attached to an event, such as a stack. */
struct attachment {
	u32 id;
	u32 size;
	const void *payload;
};

struct packed_event {
	u64 time; /* one that is before the stream's last is raised to that */
	const struct packed_task *task; /* NULL for the idle task, and in the frequency channel */
	const struct packed_task *other; /* a task whose name the payload refers to, or NULL */
	bool switches; /* `other` is the context from here on: the class has a `context` */
	u32 id;
	u32 size;
	const void *payload;
	const struct attachment *attachments;
	u32 attachment_count;
};

struct packer {
	struct rubato_ring ring;
	u64 now; /* the time of the last event, or of the last cut */
	u64 raised; /* events whose time was */
	struct packed_task idle;

	/* The owner may set these after packer_init(). */
	void (*sealed)(struct packer *packer); /* one more packet can be read */
	/*
	 * By default an anchor has `now` as its counter and both its clocks, and this uncertainty.
	 * That suits a counter with RUBATO_COUNTER_IS_CLOCK. `anchor` may change all but the
	 * counter, and returns for how many counts its anchor holds.
	 */
	u32 uncertainty_ns;
	u64 (*anchor)(struct packer *packer, struct rubato_anchor *anchor);
};

/* It takes neither `nested` nor `count_bits` from the config. The uncertainty starts as unknown. */
int packer_init(struct packer *packer, const struct rubato_ring_config *config);
/* Also for one that is zeroed. The config's data stay the caller's. */
void packer_release(struct packer *packer);

/* Returns false, with the loss counted, if the ring has no room or the event is too large. */
bool packer_put(struct packer *packer, const struct packed_event *event);

/* For the events from the next on. */
void packer_set_uncertainty(struct packer *packer, u32 uncertainty_ns);

/* So many events are missing between the last one and the next. This seals the open packet. */
void packer_lose(struct packer *packer, u64 count);

/*
 * As rubato_ring_cut(), at this time or else at `now` if that is later. Later events are raised to
 * it. `edge` is what writer_begin() and writer_end() take.
 */
void packer_cut(struct packer *packer, u64 time, bool close, struct rubato_packet_header *edge,
		struct rubato_packet_header *partial);

#endif
