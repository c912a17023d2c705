// SPDX-License-Identifier: MIT
#include "consumer/model/power/holds.h"

#include "consumer/model/parts.h"

struct source_fields {
	struct field_value name;
};

/* One that the trace has not met before has no name yet. NULL on failure. */
static struct hold *hold_of(struct holds *holds, const char *name)
{
	return model_row(holds->model, &holds->sources, MAP_KEY(KEY_OF(name)));
}

/* It was held when the trace began. */
static struct hold headless(const struct model *model, const char *name)
{
	u64 start = MIN(model->start, MAX(model->covered_since, model->trace->start));

	return (struct hold){
		{ start, start }, name, .is_open = true, .is_selected = !model->choosy
	};
}

/* A wakeup source is often taken by the handler of an interrupt, whose task is not to blame. */
static struct who taker_of(const struct model *model, const struct event *event)
{
	if (!event->actor || actor_is_idle(event->actor) || event->cpu->depth ||
	    !has_interrupts(model))
		return (struct who){ 0 };
	return event->actor->who;
}

static void on_activate(void *self, const struct event *event, const void *fields)
{
	const struct field_value *text = &((const struct source_fields *)fields)->name;
	struct holds *holds = self;
	struct model *model = holds->model;
	const char *name = model_text(model, text->data, text->length);
	struct hold *hold = hold_of(holds, name);

	if (!hold)
		return;
	if (hold->is_open) {
		when_end(model, &hold->when, event);
		hold->is_open = false;
		holds->ended(holds->self, hold);
	}
	*hold = (struct hold){ when_from(event), name, taker_of(model, event), .is_open = true };
	hold->is_selected = event->cpu->selected && model_chooses(model, event->item);
	holds->begun(holds->self, hold);
}

static void on_deactivate(void *self, const struct event *event, const void *fields)
{
	const struct field_value *text = &((const struct source_fields *)fields)->name;
	struct holds *holds = self;
	struct model *model = holds->model;
	const char *name = model_text(model, text->data, text->length);
	struct hold *hold = hold_of(holds, name);
	bool is_first = hold && !hold->name;

	if (is_first)
		*hold = headless(model, name);
	if (!hold || !hold->is_open)
		return;
	hold->is_open = false;
	/* Its beginning may have been on a CPU that is not traced. */
	if (is_first && model->some_untraced)
		return;
	if (when_end(model, &hold->when, event) && is_first)
		hold->when.extent = EXTENT_HEADLESS;
	holds->ended(holds->self, hold);
}

bool holds_follow(struct holds *holds)
{
	static const struct event_field named[] = { TEXT_FIELD(source_fields, name), { 0 } };
	struct model *model = holds->model;

	holds->sources.value_size = sizeof(struct hold);
	if (!model_has(model, "power:wakeup_source_deactivate", named) ||
	    !model_on(model, "power:wakeup_source_activate", named, on_activate, holds))
		return false;
	model_on(model, "power:wakeup_source_deactivate", named, on_deactivate, holds);
	model->parts |= PART_INTERRUPTS;
	return true;
}

/* "held MILLISECONDS TIME" tells of a source that may have no event in the whole trace. */
static void take_listed(void *self, const struct system_line *line)
{
	struct holds *holds = self;
	struct model *model = holds->model;
	u64 held_ns = line->numbers[0] * MS, time = line->numbers[1];
	const char *name;
	struct hold *hold;

	if (strcmp(line->word, "held") != 0 || time < model->end ||
	    time - MIN(held_ns, time) > model->start)
		return;
	name = model_string(model, line->text);
	hold = hold_of(holds, name);
	if (!hold || hold->name)
		return;
	*hold = headless(model, name);
	hold->when.end = model->end;
	hold->when.extent = EXTENT_HEADLESS;
}

void holds_finish(struct holds *holds)
{
	struct hold *hold;

	system_each_fact(holds->model, take_listed, holds);
	map_for_each(hold, &holds->sources) {
		if (!hold->is_open)
			continue;
		if (hold->when.extent != EXTENT_HEADLESS)
			when_give_up(holds->model, &hold->when, holds->model->end);
		holds->ended(holds->self, hold);
	}
}

void holds_release(struct holds *holds)
{
	map_release(&holds->sources);
}
