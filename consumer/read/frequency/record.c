// SPDX-License-Identifier: MIT
#include "consumer/read/frequency/record.h"

#include <sys/param.h>

union stored {
	struct rubato_frequency_state state;
	struct rubato_frequency_change change;
	struct rubato_frequency_limits limits;
	struct rubato_frequency_policy policy;
	struct rubato_frequency_measured measured;
	struct rubato_hotplug hotplug;
	struct rubato_suspend suspend;
	struct rubato_wall_clock wall_clock;
	struct rubato_pause pause;
	struct rubato_incomplete incomplete;
};

static struct stretch decode_stretch(const struct rubato_stretch *stored,
				     const struct schema *schema)
{
	const struct schema_class *class = schema_class_by_id(schema, stored->event);

	return (struct stretch){
		.since = stored->since,
		.until = stored->until,
		.cpu = MAX(stored->cpu, RUBATO_ANY_CPU),
		.event = class ? class->name : NULL,
		.cause = stored->cause,
		.counted = stored->counted,
	};
}

struct frequency_record frequency_decode(const struct rubato_item *item)
{
	struct frequency_record record = { 0 };
	union stored stored = { 0 };

	if (item->kind != RUBATO_ITEM_EVENT)
		return record;
	memcpy(&stored, item->payload, MIN(item->size, sizeof(stored)));
	record.id = item->type->class->id;
	record.time = stored.state.time; /* all start with it */
	switch (record.id) {
	case RUBATO_ID_FREQUENCY_STATE:
		record.cpu = stored.state.cpu;
		record.khz = stored.state.khz;
		record.min_khz = stored.state.min_khz;
		record.max_khz = stored.state.max_khz;
		record.on = stored.state.online;
		break;
	case RUBATO_ID_FREQUENCY_CHANGE:
		record.cpu = stored.change.cpu;
		record.khz = stored.change.new_khz;
		break;
	case RUBATO_ID_FREQUENCY_LIMITS:
		record.cpu = stored.limits.cpu;
		record.min_khz = stored.limits.min_khz;
		record.max_khz = stored.limits.max_khz;
		break;
	case RUBATO_ID_FREQUENCY_POLICY:
		record.cpu = stored.policy.cpu;
		record.top_khz = stored.policy.top_khz;
		record.source = stored.policy.source;
		break;
	case RUBATO_ID_FREQUENCY_AVERAGE:
		record.id = RUBATO_ID_FREQUENCY_MEASURED;
		stored.measured.busy_ns = record.time - stored.measured.since;
		/* fall through */
	case RUBATO_ID_FREQUENCY_MEASURED:
		record.cpu = stored.measured.cpu;
		record.khz = stored.measured.khz;
		record.since = stored.measured.since;
		record.busy_ns = stored.measured.busy_ns;
		break;
	case RUBATO_ID_HOTPLUG:
		record.cpu = stored.hotplug.cpu;
		record.on = stored.hotplug.online;
		break;
	case RUBATO_ID_SUSPEND:
		record.on = stored.suspend.suspended;
		record.slept_ns = stored.suspend.slept_ns;
		break;
	case RUBATO_ID_WALL_CLOCK:
		record.wall_offset_ns = stored.wall_clock.offset_ns;
		break;
	case RUBATO_ID_PAUSE:
		record.on = stored.pause.paused;
		break;
	case RUBATO_ID_INCOMPLETE:
	case RUBATO_ID_INCOMPLETE_SO_FAR:
		record.stretch = decode_stretch(&stored.incomplete.stretch,
						item->stream->recording->schema);
		break;
	}
	return record;
}

bool frequency_apply(struct stated_frequency *stated, const struct frequency_record *record)
{
	bool has_khz = record->id == RUBATO_ID_FREQUENCY_STATE ||
		       record->id == RUBATO_ID_FREQUENCY_CHANGE;
	bool has_limits = record->id == RUBATO_ID_FREQUENCY_STATE ||
			  record->id == RUBATO_ID_FREQUENCY_LIMITS;

	if (has_khz)
		stated->khz = record->khz;
	if (has_limits) {
		stated->min_khz = record->min_khz;
		stated->max_khz = record->max_khz;
	}
	if (record->id != RUBATO_ID_FREQUENCY_POLICY)
		return has_khz || has_limits;
	stated->has_policy = true;
	stated->source = record->source;
	stated->top_khz = record->top_khz;
	return true;
}
