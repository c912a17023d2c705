// SPDX-License-Identifier: MIT
#include "consumer/read/import/lttng/channel.h"

#include "consumer/base/text/value.h"
#include "consumer/format/kernel/task_state.h"

u64 channel_scale(const struct channel *channel, u64 counts)
{
	double fraction = (double)(counts % channel->hz) / (double)channel->hz;

	return counts / channel->hz * NS_PER_SECOND + (u64)(fraction * NS_PER_SECOND);
}

static const char *text_of(const bt_trace *trace, const char *name)
{
	const bt_value *value = bt.trace_borrow_environment_entry_value_by_name_const(trace, name);

	return value && bt.value_get_type(value) == BT_VALUE_TYPE_STRING ?
		       bt.value_string_get(value) :
		       "";
}

static u32 number_of(const bt_trace *trace, const char *name)
{
	const bt_value *value = bt.trace_borrow_environment_entry_value_by_name_const(trace, name);

	return value && bt.value_get_type(value) == BT_VALUE_TYPE_SIGNED_INTEGER ?
		       (u16)bt.value_integer_signed_get(value) :
		       0;
}

/* The bit after the last letter means preempted, and has moved as the kernel added states. */
static void find_state_letters(const char *release, struct origin *origin)
{
	static const u32 additions[] = { VERSION(3, 9), VERSION(4, 2), VERSION(4, 8) };
	size_t count = strlen(TASK_STATE_OLD_LETTERS);
	char *end;
	u32 major = (u16)strtoul(release, &end, 10);
	u32 kernel = *end == '.' ? VERSION(major, (u16)strtoul(end + 1, NULL, 10)) : UINT32_MAX;

	for (size_t i = 0; i < ARRAY_SIZE(additions); i++)
		count -= kernel < additions[i];
	if (kernel < VERSION(4, 14))
		memcpy(origin->state_letters, TASK_STATE_OLD_LETTERS, count);
}

static int describe(struct channels *channels, const bt_trace *trace, struct error *error)
{
	const char *host = text_of(trace, "hostname"), *release = text_of(trace, "kernel_release");
	struct import *import = channels->import;

	if (strcmp(text_of(trace, "domain"), "kernel") != 0) {
		error_set(error, -EMEDIUMTYPE,
			  "it is of LTTng's domain '%s', and not of the kernel",
			  text_of(trace, "domain"));
		return error_remedy(error, "read it with babeltrace2");
	}
	import->description.host = import_keep(import, host, strlen(host));
	import->description.kernel = import_keep(import, release, strlen(release));
	channels->origin.tracer = VERSION(number_of(trace, "tracer_major"),
					  number_of(trace, "tracer_minor"));
	find_state_letters(release, &channels->origin);
	return 0;
}

static int take_clock(struct import *import, const bt_stream_class *class, struct channel *channel,
		      struct error *error)
{
	const bt_clock_class *clock = bt.stream_class_borrow_default_clock_class_const(class);
	uint64_t counts;
	int64_t seconds;

	if (!clock || !bt.stream_class_packets_have_beginning_default_clock_snapshot(class) ||
	    !bt.stream_class_packets_have_end_default_clock_snapshot(class))
		return error_set(error, -EBADMSG, "its packets have no times");
	channel->hz = MAX(bt.clock_class_get_frequency(clock), 1);
	bt.clock_class_get_offset(clock, &seconds, &counts);
	import->description.wall_offset_ns =
		(s64)((u64)seconds * NS_PER_SECOND + channel_ns(channel, counts));
	return 0;
}

static int find_contexts(const bt_stream_class *class, struct channel *channel, struct error *error)
{
	const bt_field_class *of_packets =
		bt.stream_class_borrow_packet_context_field_class_const(class);
	const bt_field_class *of_events =
		bt.stream_class_borrow_event_common_context_field_class_const(class);

	channel->cpu_member = library_find_member(of_packets, "cpu_id",
						  BT_FIELD_CLASS_TYPE_UNSIGNED_INTEGER);
	channel->tid_member = library_find_member(of_events, "tid",
						  BT_FIELD_CLASS_TYPE_SIGNED_INTEGER);
	channel->pid_member = library_find_member(of_events, "pid",
						  BT_FIELD_CLASS_TYPE_SIGNED_INTEGER);
	channel->comm_member = library_find_member(of_events, "procname",
						   BT_FIELD_CLASS_TYPE_STRING);
	return channel->cpu_member < 0 ? error_set(error, -EBADMSG, "its packets name no CPU") : 0;
}

/* For events that never come too: that they were enabled tells that they did not happen. */
static int add_plans(struct channels *channels, const bt_stream_class *class,
		     struct channel *channel, struct error *error)
{
	u64 count = bt.stream_class_get_event_class_count(class);

	channel->plans = calloc(CHANNEL_EVENTS_MAX, sizeof(struct plan *));
	if (!channel->plans)
		return error_no_memory(error);
	for (u64 i = 0; i < count; i++) {
		const bt_event_class *event =
			bt.stream_class_borrow_event_class_by_index_const(class, i);
		u64 id = bt.event_class_get_id(event);
		int ret;

		if (id >= CHANNEL_EVENTS_MAX)
			continue;
		ret = plan_for_class(channels->import, &channels->origin, event,
				     &channel->plans[id]);
		if (ret == -ENOMEM)
			return error_no_memory(error);
		if (ret)
			continue;
		channel->plan_count = MAX(channel->plan_count, id + 1);
		channel->has_switches |= channel->plans[id]->named.role == NAMED_SWITCH;
	}
	return 0;
}

int channels_find(struct channels *channels, const bt_stream *stream, const struct channel **found,
		  struct error *error)
{
	const bt_stream_class *class = bt.stream_borrow_class_const(stream);
	struct channel *channel;
	int ret = 0;

	channels->by_id.value_size = sizeof(*channel);
	if (!channels->by_id.count)
		ret = describe(channels, bt.stream_borrow_trace_const(stream), error);
	if (ret)
		return ret;
	channel = map_value(map_add(&channels->by_id, MAP_KEY(bt.stream_class_get_id(class))));
	if (!channel)
		return error_no_memory(error);
	*found = channel;
	if (channel->plans)
		return 0;
	ret = take_clock(channels->import, class, channel, error);
	if (!ret)
		ret = find_contexts(class, channel, error);
	return ret ? ret : add_plans(channels, class, channel, error);
}

void channels_release(struct channels *channels)
{
	struct channel *channel;

	map_for_each(channel, &channels->by_id) {
		for (u32 id = 0; id < channel->plan_count; id++)
			free(channel->plans[id]);
		free(channel->plans);
	}
	map_release(&channels->by_id);
}
