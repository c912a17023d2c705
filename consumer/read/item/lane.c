// SPDX-License-Identifier: MIT
/* Turns one stream's packets into items: losses, then events with their tasks and times. */
#include "consumer/read/item/lane.h"

#include <sys/param.h>

#include "consumer/read/item/frame_table.h"
#include "consumer/read/item/message.h"
#include "consumer/read/item/selection.h"
#include "consumer/read/trace/cgroups.h"
#include "consumer/read/trace/packet.h"

/* What comes next for the packet at `index`. */
enum step {
	STEP_OVERWRITTEN,
	STEP_LOST,
	STEP_LOAD,
	STEP_RECORDS,
	STEP_UNSOUND
};

struct stream_lane {
	struct lane lane;
	struct packet_cursor cursor;
	struct rubato_segment segment;
	size_t anchor; /* the segment's first */
	size_t index;
	size_t scouted;
	enum step step;
	u64 floor; /* the time of the last item */
	struct task_table tasks;
	struct frame_table frames;
	const struct task *task;
	struct task unnamed;
	s32 tid;
	bool task_stale;
	struct late_paths *late;
	char *message;
	struct message_space printk;
};

static const struct packet_entry *current_packet(const struct stream_lane *lane)
{
	return &lane->cursor.stream->packets[lane->index];
}

static void reset_item(struct stream_lane *lane, enum rubato_item_kind kind)
{
	const struct trace_stream *stream = lane->cursor.stream;

	lane->lane.item = (struct rubato_item){
		.kind = kind,
		.cpu = stream->cpu,
		.stamp = { MAX(current_packet(lane)->time, lane->floor), RUBATO_ERROR_UNKNOWN },
		.counter = MAX(current_packet(lane)->counter, lane->lane.item.counter),
		.task = &task_none,
		.stream = stream,
		.sequence = current_packet(lane)->sequence,
		.tasks = &lane->tasks,
	};
}

static int give_loss(struct stream_lane *lane, enum rubato_item_kind kind, u64 count)
{
	const struct packet_entry *packet = current_packet(lane);
	struct rubato_item *item = &lane->lane.item;

	reset_item(lane, kind);
	item->lost = count;
	item->since = lane->index ? MIN(packet[-1].end_time, item->stamp.time) : 0;
	lane->floor = item->stamp.time;
	return 1;
}

static int give_damage(struct stream_lane *lane)
{
	const struct packet_entry *packet = current_packet(lane);
	const struct trace_stream *stream = lane->cursor.stream;
	char *message;

	if (asprintf(&message, "%s/%s_%u: skipped bytes %llu to %llu: %s",
		     lane->cursor.trace->sources[packet->source]->name,
		     source_channel_names[stream->channel], stream->cpu, packet->offset,
		     packet->offset + packet->size, lane->cursor.fault) < 0)
		return -ENOMEM;
	free(lane->message);
	reset_item(lane, RUBATO_ITEM_DAMAGE);
	lane->lane.item.message = lane->message = message;
	lane->lane.item.unsound = packet->events;
	lane->step = STEP_UNSOUND;
	return 1;
}

static void begin_segment(struct stream_lane *lane, size_t anchor)
{
	const struct packet_cursor *cursor = &lane->cursor;

	/* The file may have changed since the anchors were gathered. */
	lane->anchor = MIN(anchor, cursor->anchor_count - 2);
	packet_segment(cursor, lane->anchor, &lane->segment);
}

static void set_context(struct stream_lane *lane, s32 tid)
{
	lane->tid = tid;
	lane->task_stale = true;
}

static void find_task(struct stream_lane *lane)
{
	lane->task = task_table_find(&lane->tasks, lane->tid);
	if (!lane->task) {
		lane->unnamed = (struct task){ .tid = lane->tid, .pid = -1 };
		lane->task = &lane->unnamed;
	}
	lane->task_stale = false;
}

static int begin_packet(struct stream_lane *lane)
{
	struct rubato_task_record idle = { 0 };
	int ret = packet_load(&lane->cursor, current_packet(lane), lane->late);

	if (ret)
		return ret;
	reset_item(lane, RUBATO_ITEM_EVENT);
	begin_segment(lane, 0);
	set_context(lane, -1);
	task_table_empty(&lane->tasks);
	lane->frames.count = 0;
	snprintf(idle.comm, sizeof(idle.comm), "swapper/%u", (u16)lane->cursor.stream->cpu);
	return task_table_put(&lane->tasks, &idle);
}

static int keep_books(struct stream_lane *lane, const struct record *record)
{
	switch (record->id) {
	case RUBATO_ID_ANCHOR:
		begin_segment(lane, lane->anchor + 1);
		return 0;
	case RUBATO_ID_TASK:
		lane->task_stale = true;
		return task_table_put(&lane->tasks, (const void *)record->payload);
	case RUBATO_ID_CGROUP:
		return cgroups_note(lane->cursor.trace->cgroups, (const void *)record->payload);
	case RUBATO_ID_FRAMES:
		return frame_table_add(&lane->frames, record->payload);
	case RUBATO_ID_CONTEXT:
		set_context(lane, record_word(record->payload));
		return 0;
	default:
		return 0;
	}
}

static inline void give_event(struct stream_lane *lane, const struct record *record)
{
	struct rubato_item *item = &lane->lane.item;

	if (lane->task_stale)
		find_task(lane);
	item->task = lane->task;
	item->type = record->type;
	item->payload = record->payload;
	item->size = record->size;
	item->attached_size = record->attached_size;
	item->unread_count = 0;
	item->text = NULL;
	item->position += record->id >= RUBATO_ID_FIRST_EVENT;
	item->counter = lane->cursor.counter;
	if (unlikely(record->id >= RUBATO_ID_FREQUENCY_STATE && record->id < RUBATO_ID_MARK)) {
		item->task = &task_none;
		item->stamp = (struct rubato_stamp){ field_number(item, 0), 0 };
	} else {
		item->stamp = rubato_segment_stamp(&lane->segment, item->counter);
	}
	rubato_stamp_raise(&item->stamp, lane->floor);
	lane->floor = item->stamp.time;
	if (record->type->sets_context)
		set_context(lane, field_number(item, record->type->class->context_index));
}

/* Returns 1, or an error. */
static int complete_event(struct stream_lane *lane, const struct record *record)
{
	int ret = frame_table_expand(&lane->frames, &lane->lane.item);

	if (!ret && record->id == RUBATO_ID_PRINTK)
		ret = message_complete_printk(&lane->printk, &lane->lane.item);
	return ret ? ret : 1;
}

static inline int next_event(struct stream_lane *lane)
{
	struct record record;
	int ret;

	while (likely((ret = packet_next(&lane->cursor, &record)) > 0)) {
		if (likely(record.id >= RUBATO_ID_FIRST_EVENT ||
			   record.id == RUBATO_ID_LATE_PATH)) {
			give_event(lane, &record);
			if (unlikely(record.attached_size || record.id == RUBATO_ID_PRINTK))
				return complete_event(lane, &record);
			return 1;
		}
		ret = keep_books(lane, &record);
		if (ret)
			break;
	}
	return ret;
}

static void leave_packet(struct stream_lane *lane)
{
	lane->index++;
	lane->step = STEP_OVERWRITTEN;
}

/* Returns 0 if the step gave no item. */
static int take_step(struct stream_lane *lane)
{
	const struct packet_entry *packet = current_packet(lane);
	int ret = 0;

	switch (lane->step++) {
	case STEP_OVERWRITTEN:
		return packet->written ? give_loss(lane, RUBATO_ITEM_OVERWRITTEN, packet->written) :
					 0;
	case STEP_LOST:
		return packet->lost ? give_loss(lane, RUBATO_ITEM_LOST, packet->lost) : 0;
	case STEP_LOAD:
		if (!packet_is_empty(packet))
			return begin_packet(lane);
		break;
	case STEP_RECORDS:
		break;
	case STEP_UNSOUND:
		if (!packet->events)
			break;
		ret = give_loss(lane, RUBATO_ITEM_LOST, packet->events);
		lane->lane.item.since = lane->floor;
		lane->lane.item.stamp.time = lane->floor = MAX(lane->floor, packet->end_time);
		if (lane->index + 1 < lane->cursor.stream->count)
			lane->lane.item.counter = MAX(lane->lane.item.counter, packet[1].counter);
		break;
	}
	leave_packet(lane);
	return ret;
}

static int lane_next(struct lane *base)
{
	struct stream_lane *lane = (struct stream_lane *)base;

	for (;;) {
		int ret = likely(lane->step == STEP_RECORDS) ? next_event(lane) : 0;

		if (likely(ret > 0))
			return ret;
		if (lane->index == lane->cursor.stream->count) {
			packet_release(&lane->cursor);
			task_table_release(&lane->tasks);
			frame_table_release(&lane->frames);
			return 0;
		}
		ret = ret ?: take_step(lane);
		if (ret)
			return ret == -EBADMSG ? give_damage(lane) : ret;
	}
}

static void lane_seek(struct lane *base, u64 time)
{
	struct stream_lane *lane = (struct stream_lane *)base;

	lane->index = index_find_time(lane->cursor.stream, time);
	lane->step = STEP_OVERWRITTEN;
	lane->scouted = lane->floor = base->item.counter = 0;
}

static int lane_scout(struct lane *base)
{
	struct stream_lane *lane = (struct stream_lane *)base;
	const struct trace_stream *stream = lane->cursor.stream;
	struct packet_cursor cursor = { lane->cursor.trace, stream, lane->cursor.window_limit };
	size_t next = lane->index + (lane->step >= STEP_RECORDS);
	int ret;

	if (lane->scouted > next || stream->channel != RUBATO_CHANNEL_EVENTS)
		return 0;
	while (next < stream->count && packet_is_empty(&stream->packets[next]))
		next++;
	lane->scouted = next + 1;
	if (next >= stream->count)
		return 0;
	ret = packet_load(&cursor, &stream->packets[next], lane->late);
	packet_release(&cursor);
	/* Damage is reported when the lane gets there. */
	return ret == -EBADMSG ? 0 : ret;
}

static void lane_skip(struct lane *base, u64 *count)
{
	struct stream_lane *lane = (struct stream_lane *)base;

	if (lane->step != STEP_RECORDS)
		return;
	*count += lane->cursor.header.events - base->item.position;
	leave_packet(lane);
}

/* The last counter value of the segment that is no later than `until`, as the lane's is not. */
static u64 find_counter(struct stream_lane *lane, u64 until)
{
	u64 low = lane->cursor.counter, high = lane->cursor.header.end.counter;

	if (lane->segment.end_time <= until)
		return high;
	while (low < high) {
		u64 middle = high - (high - low) / 2;

		if (rubato_segment_time(&lane->segment, middle) <= until)
			low = middle;
		else
			high = middle - 1;
	}
	return low;
}

static inline int sweep_event(struct stream_lane *lane, const struct record *record,
			      struct selector *selector, struct sweeper *sweeper)
{
	struct rubato_item *item = &lane->lane.item;
	int ret = 0;

	item->type = record->type;
	item->payload = record->payload;
	item->size = record->size;
	item->position++;
	if (sweeper && selector->types[record->type->index]) {
		if (unlikely(lane->task_stale)) {
			find_task(lane);
			item->task = lane->task;
			sweeper->task_changed = true;
		}
		if (selector->only_types || selector_takes(selector, item))
			ret = sweeper->take(sweeper, item);
	}
	if (unlikely(record->type->sets_context))
		set_context(lane, field_number(item, record->type->class->context_index));
	return ret;
}

/* One of varying size, say. Returns whether it has nothing attached. */
static bool walk_slowly(struct stream_lane *lane, struct packet_walk *walk, struct record *record)
{
	struct packet_cursor *cursor = &lane->cursor;
	struct record found;

	packet_walk_end(cursor, walk);
	if (packet_next_slow(cursor, &found) <= 0 || found.attached_size)
		return false;
	*record = found;
	walk->at = cursor->at;
	walk->counter = cursor->counter;
	return true;
}

static inline bool is_usual_event(u32 id)
{
	return id >= RUBATO_ID_FIRST_FREE;
}

static int sweep_records(struct stream_lane *lane, u64 last, struct selector *selector,
			 struct sweeper *sweeper)
{
	struct packet_walk walk = packet_walk_from(&lane->cursor), next = walk;
	struct record record;
	int ret = 0;

	while (!ret &&
	       (likely(packet_walk_next(&next, &record)) || walk_slowly(lane, &next, &record)) &&
	       next.counter <= last) {
		if (likely(is_usual_event(record.id))) {
			lane->lane.item.counter = next.counter;
			ret = sweep_event(lane, &record, selector, sweeper);
		} else if (record.id == RUBATO_ID_TASK || record.id == RUBATO_ID_CONTEXT) {
			ret = keep_books(lane,
					 &(struct record){ .payload = record.payload, record.id });
		} else {
			break;
		}
		walk = next;
	}
	packet_walk_end(&lane->cursor, &walk);
	return ret;
}

static int lane_sweep(struct lane *base, u64 until, struct selector *selector,
		      struct sweeper *sweeper)
{
	struct stream_lane *lane = (struct stream_lane *)base;
	const struct packet_cursor *cursor = &lane->cursor;
	struct rubato_item *item = &base->item;
	int ret;

	/* A record that is not for it is put back, so the window must not move. */
	if (lane->step != STEP_RECORDS ||
	    cursor->end - cursor->window != current_packet(lane)->size)
		return 0;
	item->attached_size = item->unread_count = 0;
	item->text = NULL;
	ret = sweep_records(lane, find_counter(lane, until), selector, sweeper);
	item->stamp = rubato_segment_stamp(&lane->segment, item->counter);
	rubato_stamp_raise(&item->stamp, lane->floor);
	lane->floor = item->stamp.time;
	return ret;
}

static void lane_free(struct lane *base)
{
	struct stream_lane *lane = (struct stream_lane *)base;

	packet_release(&lane->cursor);
	task_table_release(&lane->tasks);
	frame_table_release(&lane->frames);
	free(lane->message);
	message_space_release(&lane->printk);
	free(lane);
}

static const struct lane_ops stream_lane_ops = { lane_next, lane_seek, lane_scout,
						 lane_skip, lane_free, lane_sweep };

struct lane *stream_lane_new(const struct rubato_trace *trace, const struct trace_stream *stream,
			     size_t window, struct late_paths *late)
{
	const struct rubato_counter_description *counter =
		&schema_description(stream->recording->schema)->counter;
	struct stream_lane *lane = calloc(1, sizeof(*lane));

	if (!lane)
		return NULL;
	lane->lane.ops = &stream_lane_ops;
	/* A narrow counter is extended by each CPU for itself. */
	lane->lane.by_counter = trace->recording_count - trace->log_count == 1 &&
				stream->channel == RUBATO_CHANNEL_EVENTS &&
				counter->properties & RUBATO_COUNTER_SHARED && counter->width == 64;
	lane->cursor = (struct packet_cursor){ trace, stream, window };
	lane->late = late;
	return &lane->lane;
}
