// SPDX-License-Identifier: GPL-2.0-only
/* Turns what perf hands to the bridge into events. */
#include <linux/uprobes.h>

#include "kmod/bridge/bridged.h"
#include "kmod/bridge/repack.h"

/* What perf sets a counter's `interrupts` to while it is throttled. */
#define THROTTLED U64_MAX

/* The inline path of a fast probe, for a payload that `copies` gathers from `record`. */
static __always_inline bool write_directly(const struct rubato_event *event, u32 size,
					   const u8 *record, const struct rubato_copy *copies,
					   unsigned int count)
{
	const struct rubato_claim claim = { event->id, size };
	struct rubato_slot slot;
	struct rubato_ring *ring;
	u8 *at;

	if (!rubato_event_reserve(event->direct, &claim, &ring, &slot))
		return false;
	for (at = slot.payload; count; count--, copies++)
		at = rubato_copy_bytes(at, record + copies->offset, copies->size);
	rubato_ring_commit(ring, &slot);
	if (unlikely(event->watch))
		rubato_event_watch(event, slot.payload, size, NULL);
	return true;
}

static __always_inline void write_repacked(const struct bridged *bridged,
					   const struct perf_raw_frag *raw, struct pt_regs *regs)
{
	const struct rubato_scratch *scratch = &bridged->bridge->scratch;
	const struct rubato_event *event = &bridged->event;
	u8 *payload = rubato_scratch_get(scratch);
	int size = -ENOBUFS;

	if (likely(payload))
		size = rubato_repack(payload, raw->data, raw->size, bridged->copies,
				     bridged->copy_count);
	if (unlikely(size < 0)) {
		struct rubato_cpu_ring *ring = __this_cpu_read(event->trace->cpus->active);

		if (ring)
			rubato_ring_drop(&ring->ring, 1);
	} else if (event->id >= RUBATO_ID_WIDE ||
		   !write_directly(event, size, payload, &(struct rubato_copy){ .size = size },
				   1)) {
		rubato_event_submit(event, &(struct rubato_record){ event->id, size, payload }, 1,
				    regs);
	}
	rubato_scratch_put(scratch);
}

noinline void rubato_bridged_record(struct perf_event *counter, struct perf_sample_data *sample,
				    struct pt_regs *regs)
{
	const struct bridged *bridged = counter->overflow_handler_context;
	const struct rubato_event *event = &bridged->event;

	/* Until the trace runs, its rules may still be on their way. */
	if (!rubato_witness_excuses(&bridged->witness, event) &&
	    rubato_trace_is_running(event->trace) && !rubato_event_ignores_task(event))
		write_repacked(bridged, &sample->raw->frag, regs);
	/* Last, so that a hit that the writing causes is not taken for this one. */
	rubato_witness_tell(&bridged->witness);
}

void rubato_bridged_record_fixed(struct perf_event *counter, struct perf_sample_data *sample,
				 struct pt_regs *regs)
{
	const struct bridged *bridged = counter->overflow_handler_context;
	const struct perf_raw_frag *raw = &sample->raw->frag;

	if (likely(!rubato_witness_excuses(&bridged->witness, &bridged->event) &&
		   bridged->fixed_end <= raw->size &&
		   write_directly(&bridged->event, bridged->fixed_size, raw->data, bridged->copies,
				  bridged->copy_count)))
		rubato_witness_tell(&bridged->witness);
	else
		rubato_bridged_record(counter, sample, regs);
}

/* The kernel probes no return below this depth. Some kernels no longer count the call that ends. */
static bool is_too_deep(void)
{
#ifdef CONFIG_UPROBES
	return current->utask && current->utask->depth >= MAX_URETPROBE_DEPTH - 1;
#else
	return false;
#endif
}

void rubato_bridged_user_return(struct perf_event *counter, struct perf_sample_data *sample,
				struct pt_regs *regs)
{
	const struct bridged *bridged = counter->overflow_handler_context;

	rubato_bridged_record(counter, sample, regs);
	/* Nothing says when the task got there. */
	if (is_too_deep() && !rubato_event_ignores_task(&bridged->event))
		rubato_witness_doubt(&bridged->witness, RUBATO_CAUSE_DEEP_RETURNS,
				     current->start_boottime);
}

/* The sample that exceeds perf's limit is the last until some later tick. */
static void note_throttling(const struct bridged *bridged, const struct perf_event *counter)
{
	u64 since = __this_cpu_read(*bridged->throttled_at);
	bool throttled = counter->hw.interrupts == THROTTLED;

	if (likely(!since && !throttled))
		return;
	rubato_witness_doubt(&bridged->witness, RUBATO_CAUSE_THROTTLED, since);
	__this_cpu_write(*bridged->throttled_at, throttled ? ktime_get_boot_fast_ns() : 0);
}

void rubato_bridged_sample(struct perf_event *counter, struct perf_sample_data *sample,
			   struct pt_regs *regs)
{
	const struct bridged *bridged = counter->overflow_handler_context;
	u64 address = instruction_pointer(regs);
	const struct rubato_record record = { bridged->event.id, sizeof(address), &address };

	rubato_event_submit(&bridged->event, &record, 1, regs);
	note_throttling(bridged, counter);
}
