// SPDX-License-Identifier: MIT
#include "daemon/trace/incomplete.h"

#include <stdint.h>

#include "common/bridge.h"
#include "daemon/events/dynamic.h"

void incomplete_count_kprobes(struct trace *trace)
{
	struct rubato_missed_kprobes missed = { 0 };
	struct rubato_count_lost lost = { 0 };

	if (!selection_has_probes(trace->selection))
		return;
	missed.total = dynamic_missed(trace->description.uuid);
	if (module_call(trace->module, RUBATO_IOC_MISSED_KPROBES, &missed) || !missed.rise)
		return;
	lost.count = missed.rise;
	/* The kernel does not say on which CPU. */
	module_call(ring_set_first(&trace->rings, RUBATO_CHANNEL_EVENTS)->fd,
		    RUBATO_IOC_RING_COUNT_LOST, &lost);
}

static struct stretch name_stretch(const struct trace *trace, const struct rubato_stretch *stretch)
{
	const struct side_files *side = trace->side_files;

	return (struct stretch){
		.since = stretch->since,
		.until = stretch->until ?: UINT64_MAX,
		.cpu = stretch->cpu,
		.event = stretch->event < side->id_limit ? side->names[stretch->event] : NULL,
		.cause = stretch->cause,
		.counted = stretch->counted,
	};
}

void incomplete_status(struct trace *trace, struct trace_status *status)
{
	for (unsigned int cause = 0; cause < RUBATO_CAUSES; cause++) {
		struct rubato_incomplete_status answer = { .all.cause = cause };
		struct trace_doubt *doubt = &status->incomplete[status->incomplete_count];

		if (module_call(trace->module, RUBATO_IOC_INCOMPLETE, &answer))
			continue;
		*doubt = (struct trace_doubt){ name_stretch(trace, &answer.all), answer.lost };
		status->incomplete_count++;
		status->withheld += answer.lost;
		if (cause != RUBATO_CAUSE_NO_BUFFER || answer.all.until)
			continue;
		error_set(&status->blind_spot, -ENOMEM, "%s", stretch_sentence(&doubt->all).text);
		error_describe_remedy(&status->blind_spot,
				      "start the trace again, with a smaller --buffer");
	}
}
