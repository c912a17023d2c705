// SPDX-License-Identifier: MIT
/*
 * Marks that begin and end. An end with a text closes the latest open beginning of that text on its
 * own thread. If there is none, it closes the latest one that no thread closes by itself. To know
 * those, the trace's marks are read ahead, once, when that first happens.
 *
 * An end that nests closes its thread's innermost, and one with a cookie closes the latest with the
 * same. Each of those is a line: a list that is found by a key, as a text's is by the text.
 */
#include "common/payload.h"
#include "consumer/model/mark_steps.h"
#include "consumer/model/parts.h"

#define OPEN_MAX (1 << 20)

struct open_mark {
	struct mark mark;
	struct kept_event *begin;
	s32 tid;
	LIST_ENTRY(open_mark) in_line;
	LIST_ENTRY(open_mark) of_thread; /* only if it pairs by its text */
	struct mark_list *line;
	struct mark_list *thread;
	char text[];
};

/* The latest comes first. */
LIST_HEAD(mark_list, open_mark);

struct marks {
	struct mark_subscriber subscriber;
	struct map lines;
	struct map threads; /* a list for each text's line and each tid */
	size_t open_count;
	struct outbuf scratch;
	u64 logged_since; /* the last loss of a whole log's */
	u64 overflowed_at; /* when a beginning last found no room */
	bool has_read_ahead;
	struct map left; /* the beginnings that it found left open, by time and tid */
};

static struct field_value scratch_of(struct model *model)
{
	const struct outbuf *scratch = &model->marks->scratch;

	model_fail(model, scratch->failure);
	return (struct field_value){ 0, (const u8 *)(scratch->data ?: ""), scratch->length };
}

static void scratch_add(struct marks *marks, struct field_value text)
{
	if (text.length)
		outbuf_append(&marks->scratch, text.data, text.length);
	outbuf_append(&marks->scratch, "", 1);
}

/* No text has a NUL, which all other keys start with. It is valid until the scratch is used. */
static struct field_value line_key(struct model *model, const struct mark_step *step, s32 tid)
{
	const s32 head[] = { 0, step->pairing, step->pairing == PAIR_BY_COOKIE ? step->pid : tid };
	struct marks *marks = model->marks;

	if (step->pairing == PAIR_BY_TEXT)
		return step->name;
	marks->scratch.length = 0;
	outbuf_append(&marks->scratch, head, sizeof(head));
	if (step->pairing == PAIR_BY_COOKIE) {
		scratch_add(marks, step->name);
		scratch_add(marks, step->argument);
	}
	return scratch_of(model);
}

static struct mark_list *find_line(struct model *model, const struct mark_step *step, s32 tid)
{
	struct field_value key = line_key(model, step, tid);

	return map_value(map_find(&model->marks->lines, key.data, key.length));
}

/* Spans have the fields of rubato:mark, so any other event is first turned into one of those. */
struct stand_in {
	struct event event;
	struct rubato_item item;
};

static const struct event *as_plain(struct model *model, const struct event *event,
				    const struct mark_step *step, struct stand_in *plain)
{
	const struct record_type *type = &event->item->type->recording->types[RUBATO_ID_MARK];
	u8 kind = step->action == MARK_BEGINS ? RUBATO_MARK_BEGIN : RUBATO_MARK_END;
	const struct rubato_item *item = event->item;
	struct marks *marks = model->marks;

	if (step->is_plain)
		return event;
	/* A later version's mark may have fields that cannot be made up. */
	if (type->class->field_count != 2)
		return NULL;
	marks->scratch.length = 0;
	outbuf_append(&marks->scratch, &kind, sizeof(kind));
	scratch_add(marks, step->name);
	*plain = (struct stand_in){ *event, *item };
	plain->event.item = &plain->item;
	plain->item.type = type;
	plain->item.size = marks->scratch.length;
	outbuf_append(&marks->scratch, item->payload + item->size, item->attached_size);
	plain->item.payload = scratch_of(model).data;
	return model->failure ? NULL : &plain->event;
}

static void remove_mark(struct marks *marks, struct open_mark *open)
{
	LIST_REMOVE(open, in_line);
	if (open->thread)
		LIST_REMOVE(open, of_thread);
	if (open->thread && LIST_EMPTY(open->thread))
		map_remove(&marks->threads, map_entry_of(open->thread));
	if (LIST_EMPTY(open->line))
		map_remove(&marks->lines, map_entry_of(open->line));
	marks->open_count--;
	kept_event_free(open->begin);
	free(open);
}

static void close_mark(struct model *model, struct open_mark *open)
{
	model_tell(model, mark, &open->mark);
	actor_drop(model, open->mark.actor);
	remove_mark(model->marks, open);
}

/* Its text is a copy, which ends in a NUL. NULL on failure. */
static struct open_mark *mark_new(struct model *model, const struct event *event,
				  const struct mark_step *step)
{
	struct open_mark *open = model_alloc(model, sizeof(*open) + step->name.length + 1);

	if (!open)
		return NULL;
	if (step->name.length)
		memcpy(open->text, step->name.data, step->name.length);
	open->mark = (struct mark){ when_from(event), event->actor, open->text, step->name.length };
	open->mark.nests = step->pairing >= PAIR_NESTED_ATRACE;
	open->mark.is_logged = step->pairing == PAIR_NESTED_LIBRARY;
	open->tid = event->item->task->tid;
	return open;
}

/* Tells one that has no other end. */
static void tell_alone(struct model *model, const struct event *event, const struct mark_step *step,
		       enum extent extent)
{
	CLEANUP(free) struct open_mark *alone = mark_new(model, event, step);

	if (!alone)
		return;
	alone->mark.when.extent = extent;
	if (step->action == MARK_INSTANT)
		model_tell(model, instant, &alone->mark);
	else
		model_tell(model, mark, &alone->mark);
}

static bool join_lists(struct model *model, struct open_mark *open, const struct mark_step *step)
{
	struct field_value key = line_key(model, step, open->tid);
	struct marks *marks = model->marks;

	open->line = model_row(model, &marks->lines, key.data, key.length);
	if (!open->line)
		return false;
	if (step->pairing == PAIR_BY_TEXT) {
		open->thread = model_row(model, &marks->threads,
					 MAP_KEY(KEY_OF(open->line), open->tid));
		if (!open->thread)
			return false;
		LIST_INSERT_HEAD(open->thread, open, of_thread);
	}
	if (open->mark.nests && !LIST_EMPTY(open->line))
		open->mark.depth = LIST_FIRST(open->line)->mark.depth + 1;
	LIST_INSERT_HEAD(open->line, open, in_line);
	marks->open_count++;
	return true;
}

static void begin(struct model *model, const struct event *event, const struct mark_step *step)
{
	const struct event *plain = NULL;
	struct stand_in stand_in;
	struct open_mark *open;

	if (model->marks->open_count == OPEN_MAX) {
		model->marks->overflowed_at = event->time;
		tell_alone(model, event, step, EXTENT_BROKEN);
		return;
	}
	open = mark_new(model, event, step);
	if (!open || !join_lists(model, open, step)) {
		free(open);
		return;
	}
	actor_hold(event->actor);
	if (model->spans.kept & 1U << SPAN_MARK)
		plain = as_plain(model, event, step, &stand_in);
	if (plain)
		span_keep(model, &open->begin, plain, event->actor);
	open->mark.begin = open->begin;
	model_tell(model, mark_begun, &open->mark);
}

static void read_ahead(struct model *model)
{
	static const struct rubato_selection all_time;
	CLEANUP(model_free) struct model *scout = NULL;
	const struct open_mark *open;
	const struct mark_list *list;
	int ret;

	ret = model_new(model->trace, NULL, model->texts, &scout);
	if (!ret) {
		scout->marks_stay_on_thread = true;
		ret = model_run_marks(scout, &all_time, NULL);
	}
	if (ret) {
		model_fail(model, ret);
		return;
	}
	map_for_each(list, &scout->marks->lines)
		LIST_FOREACH(open, list, in_line)
			if (open->thread)
				model_row(model, &model->marks->left,
					  MAP_KEY(open->mark.when.start, open->tid));
}

static struct open_mark *find_left(struct model *model, struct mark_list *of_text)
{
	struct marks *marks = model->marks;
	struct open_mark *open;

	/* What is still to come in a trace that grows cannot be read ahead. */
	if (model->grows)
		return LIST_FIRST(of_text);
	if (!marks->has_read_ahead)
		read_ahead(model);
	marks->has_read_ahead = true;
	LIST_FOREACH(open, of_text, in_line)
		if (map_find(&marks->left, MAP_KEY(open->mark.when.start, open->tid)))
			break;
	return open;
}

static struct open_mark *find_beginning(struct model *model, s32 tid, const struct mark_step *step)
{
	struct mark_list *line = find_line(model, step, tid), *of_thread;

	/* An end from the library may have its name, and a filter may have taken its beginning. */
	if (line && step->pairing == PAIR_NESTED_LIBRARY && step->name.length &&
	    strcmp(LIST_FIRST(line)->text, (const char *)step->name.data) != 0)
		return NULL;
	if (!line || step->pairing != PAIR_BY_TEXT)
		return line ? LIST_FIRST(line) : NULL;
	of_thread = map_value(map_find(&model->marks->threads, MAP_KEY(KEY_OF(line), tid)));
	if (of_thread)
		return LIST_FIRST(of_thread);
	return model->marks_stay_on_thread ? NULL : find_left(model, line);
}

/* An end without a name may be that of a beginning which has gone missing since. */
static bool may_be_anothers(const struct marks *marks, const struct mark *mark,
			    const struct mark_step *end)
{
	if (end->pairing == PAIR_NESTED_LIBRARY && mark->when.start < marks->logged_since)
		return true;
	return mark->nests && marks->overflowed_at && mark->when.start <= marks->overflowed_at;
}

static void end(struct model *model, const struct event *event, const struct mark_step *step)
{
	struct open_mark *open = find_beginning(model, event->item->task->tid, step);
	const struct event *plain = NULL;
	struct stand_in stand_in;

	if (!open) {
		tell_alone(model, event, step, EXTENT_HEADLESS);
		return;
	}
	when_end(model, &open->mark.when, event);
	if (may_be_anothers(model->marks, &open->mark, step))
		open->mark.when.extent = EXTENT_BROKEN;
	if (open->mark.when.extent == EXTENT_WHOLE && open->begin &&
	    model->spans.kinds & 1U << SPAN_MARK)
		plain = as_plain(model, event, step, &stand_in);
	if (plain)
		span_make_from(model, SPAN_MARK, open->begin, plain, &open->mark.when,
			       open->mark.actor);
	close_mark(model, open);
}

static void on_step(struct model *model, const struct event *event, const struct mark_step *step)
{
	if (step->action == MARK_BEGINS)
		begin(model, event, step);
	else if (step->action == MARK_ENDS)
		end(model, event, step);
	else if (step->action == MARK_INSTANT && model->topics.instant.count)
		tell_alone(model, event, step, EXTENT_WHOLE);
}

void marks_bind(struct model *model)
{
	struct marks *marks = model->marks ?: model_alloc(model, sizeof(*marks));

	if (!marks)
		return;
	model->marks = marks;
	marks->lines.value_size = marks->threads.value_size = sizeof(struct mark_list);
	marks->scratch.fd = -1;
	marks->subscriber = (struct mark_subscriber){ on_step, model };
	mark_steps_subscribe(&marks->subscriber);
}

void marks_take_loss(struct model *model, const struct rubato_item *loss)
{
	static const struct mark_step logged = { .pairing = PAIR_NESTED_LIBRARY };
	struct mark_list *line;

	if (!model->marks)
		return;
	if (loss->task->tid < 0)
		model->marks->logged_since = loss->stamp.time;
	while ((line = find_line(model, &logged, loss->task->tid)) && !LIST_EMPTY(line)) {
		struct open_mark *open = LIST_FIRST(line);

		when_give_up(model, &open->mark.when, loss->stamp.time);
		open->mark.when.extent = EXTENT_BROKEN;
		close_mark(model, open);
	}
}

/* NULL if none is open. */
static struct open_mark *any_open(const struct marks *marks)
{
	const struct mark_list *list;

	if (!marks || !marks->open_count)
		return NULL;
	map_for_each_back(list, &marks->lines)
		if (!LIST_EMPTY(list))
			return LIST_FIRST(list);
	return NULL;
}

void marks_finish(struct model *model)
{
	for (struct open_mark *open; (open = any_open(model->marks));) {
		when_give_up(model, &open->mark.when, model->end);
		close_mark(model, open);
	}
}

void marks_release(struct model *model)
{
	struct marks *marks = model->marks;

	if (!marks)
		return;
	for (struct open_mark *open; (open = any_open(marks));)
		remove_mark(marks, open);
	outbuf_release(&marks->scratch);
	map_release(&marks->lines);
	map_release(&marks->threads);
	map_release(&marks->left);
	free(marks);
}
