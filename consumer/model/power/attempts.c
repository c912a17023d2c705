// SPDX-License-Identifier: MIT
/* The kernel tells of a suspend's steps. One that turns back before "machine_suspend" failed. */
#include "consumer/model/power/attempts.h"

#include "consumer/format/schema/symbol.h"
#include "consumer/model/parts.h"

struct step_fields {
	s64 action;
	s64 start;
};

struct callback_fields {
	struct field_value device;
	struct field_value driver;
	s64 error;
};

static bool is_way_back(const char *step)
{
	return strstr(step, "resume") || !strcmp(step, "CPU_ON") || !strcmp(step, "dpm_complete") ||
	       !strcmp(step, "thaw_processes");
}

static void begin(struct attempts *attempts, const struct event *event)
{
	attempts->attempt = (struct attempt){ when_from(event), .cpu = event->cpu->number };
	attempts->attempt.is_selected = model_takes_task(attempts->model, event->actor);
	if (event->actor)
		attempts->attempt.asker = event->actor->who;
	attempts->stage = ATTEMPT_GOING_DOWN;
}

/* Across a gap, the step in which it succeeded may be missing. */
static void end(struct attempts *attempts, const struct event *event)
{
	attempts->stage = ATTEMPT_NONE;
	if (when_end(attempts->model, &attempts->attempt.when, event))
		attempts->failed(attempts->self, &attempts->attempt);
}

static void on_step(void *self, const struct event *event, const void *fields)
{
	const struct schema_class *class = event->item->type->class;
	const struct schema_table *steps = class->fields[schema_field_index(class, "action")].table;
	const struct step_fields *told = fields;
	const char *step = table_name_of(steps, told->action);
	struct attempts *attempts = self;

	if (!step)
		return;
	if (told->start && !strcmp(step, "suspend_enter"))
		begin(attempts, event);
	if (!strcmp(step, "machine_suspend"))
		attempts->stage = ATTEMPT_NONE;
	if (attempts->stage == ATTEMPT_GOING_DOWN && is_way_back(step))
		attempts->stage = ATTEMPT_GIVEN_UP;
	if (attempts->stage == ATTEMPT_GOING_DOWN && told->start)
		attempts->attempt.step = model_string(attempts->model, step);
	if (attempts->stage == ATTEMPT_GIVEN_UP && !told->start && !strcmp(step, "thaw_processes"))
		end(attempts, event);
}

/* In preparing a device, the kernel passes over EAGAIN. */
static void on_callback(void *self, const struct event *event, const void *fields)
{
	const struct callback_fields *callback = fields;
	struct attempts *attempts = self;
	struct attempt *attempt = &attempts->attempt;

	if (attempts->stage != ATTEMPT_GOING_DOWN || callback->error >= 0 || attempt->device)
		return;
	if (callback->error == -EAGAIN && !strcmp(attempt->step, "dpm_prepare"))
		return;
	attempt->device = model_text(attempts->model, callback->device.data,
				     callback->device.length);
	attempt->driver = model_text(attempts->model, callback->driver.data,
				     callback->driver.length);
	attempt->error = (int)MAX(callback->error, -INT_MAX);
}

void attempts_meet_source(struct attempts *attempts, const char *name)
{
	if (attempts->stage == ATTEMPT_GOING_DOWN)
		attempts->attempt.source = name;
}

bool attempts_follow(struct attempts *attempts)
{
	static const struct event_field step[] = { NUMBER_FIELD(step_fields, action),
						   NUMBER_FIELD(step_fields, start),
						   { 0 } };
	static const struct event_field callback[] = { TEXT_FIELD(callback_fields, device),
						       TEXT_FIELD(callback_fields, driver),
						       NUMBER_FIELD(callback_fields, error),
						       { 0 } };
	struct model *model = attempts->model;

	if (!model_on(model, "power:suspend_resume", step, on_step, attempts))
		return false;
	model_on(model, "power:device_pm_callback_end", callback, on_callback, attempts);
	return true;
}
