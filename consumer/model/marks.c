// SPDX-License-Identifier: MIT
/*
 * Marks that begin and end. An end closes the latest open beginning of its text on its own thread.
 * If there is none, it closes the latest one that no thread closes by itself. To know those, the
 * trace's marks are read ahead, once, when that first happens.
 */
#include "common/payload.h"
#include "consumer/model/parts.h"

#define OPEN_MAX (1 << 20)

/* It is in two lists, each with the latest first. */
struct open_mark {
	struct mark mark;
	struct kept_event *begin;
	s32 tid;
	LIST_ENTRY(open_mark) of_thread;
	LIST_ENTRY(open_mark) of_text;
	struct mark_list *thread;
	struct mark_list *text;
};

LIST_HEAD(mark_list, open_mark);

struct marks {
	struct map texts; /* a list for each */
	struct map threads; /* a list for each of those and each tid */
	size_t open_count;
	bool has_read_ahead;
	struct map left; /* the beginnings that it found left open, by time and tid */
};

struct mark_fields {
	s64 kind;
	struct field_value text;
};

static const struct event_field mark_fields[] = { NUMBER_FIELD(mark_fields, kind),
						  TEXT_FIELD(mark_fields, text),
						  { 0 } };

static struct marks *marks_new(struct model *model)
{
	struct marks *marks = model_alloc(model, sizeof(*marks));

	if (marks)
		marks->texts.value_size = marks->threads.value_size = sizeof(struct mark_list);
	return marks;
}

static void remove_mark(struct marks *marks, struct open_mark *open)
{
	LIST_REMOVE(open, of_thread);
	LIST_REMOVE(open, of_text);
	if (LIST_EMPTY(open->thread))
		map_remove(&marks->threads, map_entry_of(open->thread));
	if (LIST_EMPTY(open->text))
		map_remove(&marks->texts, map_entry_of(open->text));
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

static void begin(struct model *model, const struct event *event, struct field_value text)
{
	struct mark mark = { when_from(event), event->actor, (const char *)text.data, text.length };
	struct mark_list *of_text, *of_thread = NULL;
	struct marks *marks = model->marks;
	s32 tid = event->item->task->tid;
	struct open_mark *open = NULL;

	if (marks->open_count == OPEN_MAX) {
		mark.when.extent = EXTENT_BROKEN;
		model_tell(model, mark, &mark);
		return;
	}
	of_text = model_row(model, &marks->texts, text.data, text.length);
	if (of_text)
		of_thread = model_row(model, &marks->threads, MAP_KEY(KEY_OF(of_text), tid));
	if (of_thread)
		open = model_alloc(model, sizeof(*open));
	if (!open)
		return;
	*open = (struct open_mark){ mark, .tid = tid, .thread = of_thread, .text = of_text };
	open->mark.text = map_entry_of(of_text)->key;
	actor_hold(event->actor);
	LIST_INSERT_HEAD(of_text, open, of_text);
	LIST_INSERT_HEAD(of_thread, open, of_thread);
	marks->open_count++;
	span_begin(model, 1U << SPAN_MARK, &open->begin, event, event->actor);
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
	map_for_each(list, &scout->marks->texts)
		LIST_FOREACH(open, list, of_text)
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
	LIST_FOREACH(open, of_text, of_text)
		if (map_find(&marks->left, MAP_KEY(open->mark.when.start, open->tid)))
			break;
	return open;
}

static struct open_mark *find_beginning(struct model *model, s32 tid, struct field_value text)
{
	struct marks *marks = model->marks;
	struct mark_list *of_text = map_value(map_find(&marks->texts, text.data, text.length));
	struct mark_list *of_thread;

	if (!of_text)
		return NULL;
	of_thread = map_value(map_find(&marks->threads, MAP_KEY(KEY_OF(of_text), tid)));
	if (of_thread)
		return LIST_FIRST(of_thread);
	return model->marks_stay_on_thread ? NULL : find_left(model, of_text);
}

static void end(struct model *model, const struct event *event, struct field_value text)
{
	struct open_mark *open = find_beginning(model, event->item->task->tid, text);
	struct mark alone = { when_from(event), event->actor, (const char *)text.data,
			      text.length };

	if (!open) {
		alone.when.extent = EXTENT_HEADLESS;
		model_tell(model, mark, &alone);
		return;
	}
	if (when_end(model, &open->mark.when, event))
		span_end(model, SPAN_MARK, open->begin, &open->mark.when, open->mark.actor);
	close_mark(model, open);
}

static void on_mark(void *self, const struct event *event, const void *fields)
{
	const struct mark_fields *mark = fields;

	if (mark->kind == RUBATO_MARK_BEGIN)
		begin(self, event, mark->text);
	else if (mark->kind == RUBATO_MARK_END)
		end(self, event, mark->text);
}

void marks_bind(struct model *model)
{
	if (!model->marks)
		model->marks = marks_new(model);
	if (model->marks)
		model_on(model, "rubato:mark", mark_fields, on_mark, model);
}

/* NULL if none is open. */
static struct open_mark *any_open(const struct marks *marks)
{
	const struct mark_list *list;

	if (!marks || !marks->open_count)
		return NULL;
	map_for_each_back(list, &marks->texts)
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
	map_release(&marks->texts);
	map_release(&marks->threads);
	map_release(&marks->left);
	free(marks);
}
