// SPDX-License-Identifier: MIT
#include "daemon/trace/incomplete.h"

#include <stdint.h>

#include "daemon/events/dynamic.h"

void incomplete_count_kprobes(struct trace *trace)
{
	/* The kernel does not say on which CPU. */
	if (selection_has_probes(trace->selection))
		trace->recorder->ops->count_missed(
			trace->recorder, dynamic_missed(trace->description.uuid),
			ring_set_first(&trace->rings, RUBATO_CHANNEL_EVENTS));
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
		struct trace_doubt *doubt = &status->incomplete[status->incomplete_count];
		struct rubato_stretch all;
		u64 lost;

		if (trace->recorder->ops->withheld(trace->recorder, cause, &all, &lost))
			continue;
		*doubt = (struct trace_doubt){ name_stretch(trace, &all), lost };
		status->incomplete_count++;
		status->withheld += lost;
		if (cause != RUBATO_CAUSE_NO_BUFFER || all.until)
			continue;
		error_set(&status->blind_spot, -ENOMEM, "%s", stretch_sentence(&doubt->all).text);
		error_describe_remedy(&status->blind_spot,
				      "start the trace again, with a smaller --buffer");
	}
}
