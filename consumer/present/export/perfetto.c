// SPDX-License-Identifier: MIT
/*
 * Decides what each event becomes in Perfetto. Syscalls are slices on their thread's track, since
 * Perfetto's own syscall events want numbers and cannot hold a path. A slice is written once the
 * model has seen its end; half of one is an instant.
 */
#include "common/payload.h"
#include "consumer/present/export/perfetto_exporter.h"
#include "consumer/present/export/perfetto_functions.h"

static struct plan plan_for(const struct schema_class *class)
{
	struct plan plan = { .form = perfetto_form_of(class), .vector = vector_of(class) };

	if (class->id == RUBATO_ID_MARK && name_after(class, "rubato:"))
		plan.role = ROLE_MARK;
	else if (class->id == RUBATO_ID_VALUE && name_after(class, "rubato:"))
		plan.role = ROLE_VALUE;
	else if (!strcmp(class->name, PROFILE_SAMPLE))
		plan.role = ROLE_SAMPLE;
	else if (!strcmp(class->name, GRAPH_ENTRY) || !strcmp(class->name, GRAPH_EXIT) ||
		 !strcmp(class->name, span_kinds[SPAN_FUNCTION].name))
		plan.role = ROLE_FUNCTION;
	else if (plan.vector.end)
		plan.role = ROLE_VECTOR;
	else if (name_after(class, "syscalls:sys_") || name_after(class, "raw_syscalls:sys_"))
		plan.role = ROLE_CALL;
	return plan;
}

static void on_call(void *self, const struct call *call)
{
	const struct kept_event *entry = call->entry;
	struct exporter *exporter = self;
	bool *taken = actor_data(call->actor, exporter->entry_taken);
	char name[sizeof("sys_") + SCHEMA_NAME_MAX];
	u64 start = call->when.start, track;

	if (!entry || !*taken)
		return;
	*taken = false;
	track = exporter_own_track(exporter, &entry->task);
	if (exporter_is_slice(exporter, &call->when)) {
		if (start < exporter->since)
			exporter_introduce_early(exporter, &entry->task);
		stpcpy(stpcpy(name, name_after(entry->class, "raw_") ? "" : "sys_"),
		       call->syscall->name);
		exporter_put_beginning(exporter, track, PERFETTO_BEGIN, name, start, entry);
		exporter_put_end(exporter, track, exporter->model->event->time);
	} else if (start >= exporter->since) {
		exporter_put_beginning(exporter, track, PERFETTO_INSTANT, entry->class->short_name,
				       start, entry);
	}
}

/* If the event is an entry, what it becomes is decided when its call is over. */
static void hold_entry(struct exporter *exporter, const struct event *event)
{
	const struct call *call = event->actor ? &event->actor->call : NULL;

	if (!call || !call->syscall || !call->entry ||
	    call->entry->class != event->item->type->class)
		return;
	*(bool *)actor_data(event->actor, exporter->entry_taken) = true;
	exporter->in_slice = true;
}

static void on_function(void *self, const struct function_call *call)
{
	struct exporter *exporter = self;
	struct model *model = exporter->model;

	if (!call->when.counts || call->when.end < exporter->since ||
	    (model->selector.by_task && !selector_takes_task(&model->selector, call->task)))
		return;
	exporter_introduce_early(exporter, call->task);
	model_fail(model, perfetto_put_function(&exporter->writer, &exporter->function_tracks, call,
						exporter->since));
}

static void on_run(void *self, const struct run *run)
{
	struct exporter *exporter = self;
	u32 cpu = run->cpu->number;
	u64 since = exporter->since;

	if (!needs_switch(run, since))
		return;
	exporter_introduce_early(exporter, &run->actor->task);
	perfetto_put_arrival(
		perfetto_kernel_begin(&exporter->writer, cpu, since, 0, PERFETTO_SWITCH),
		run->actor);
	perfetto_kernel_end(&exporter->writer, cpu);
}

static void on_absence(void *self, const struct absence *absence)
{
	struct exporter *exporter = self;
	const struct model *model = exporter->model;

	if (!absence->stack || absence->when.end <= exporter->since ||
	    absence->actor->task.pid <= 0 || !absence_is_selected(model, absence, true))
		return;
	exporter_introduce_early(exporter, &absence->actor->task);
	perfetto_put_wait(&exporter->stacks, absence, exporter->since);
}

/* The rest */

static void put_message(struct exporter *exporter, const struct rubato_item *event)
{
	size_t length = event->text_length;

	exporter_put_instant(exporter, event, exporter_own_track(exporter, event->task),
			     event->text, length - (length && event->text[length - 1] == '\n'));
}

static void put_mark(struct exporter *exporter, const struct rubato_item *event)
{
	const struct rubato_mark *mark = (const void *)event->payload;

	exporter_put_instant(exporter, event, exporter_find_track(exporter, MARKS), mark->text,
			     strlen(mark->text));
}

static void put_vector(struct perfetto_writer *writer, const struct rubato_item *event,
		       const struct vector *vector)
{
	bool enters = vector->end == VECTOR_ENTRY;
	struct outbuf *out = perfetto_kernel_begin(writer, event->cpu, event->stamp.time,
						   event->task->tid,
						   enters ? PERFETTO_IRQ_ENTRY : PERFETTO_IRQ_EXIT);

	proto_number(out, 1, field_number(event, vector->field));
	if (enters)
		proto_text(out, 2, vector->name, vector->name_length);
	else
		proto_number(out, 2, 1); /* handled */
	perfetto_kernel_end(writer, event->cpu);
}

static void put_kernel(struct perfetto_writer *writer, const struct rubato_item *event,
		       const struct perfetto_form *form)
{
	struct outbuf *out = perfetto_kernel_begin(writer, event->cpu, event->stamp.time,
						   event->task->tid, form->kind);

	perfetto_put_fields(out, form, event);
	perfetto_kernel_end(writer, event->cpu);
}

static void put_event(struct exporter *exporter, const struct rubato_item *event,
		      const struct plan *plan)
{
	const struct schema_class *class = event->type->class;
	const char *name = event->cpu < 0 ? class->name : class->short_name;

	if (event->text)
		put_message(exporter, event);
	else if (event->cpu < 0 || plan->role == ROLE_CALL)
		exporter_put_instant(exporter, event, exporter_own_track(exporter, event->task),
				     name, strlen(name));
	else if (plan->role == ROLE_MARK)
		put_mark(exporter, event);
	else if (plan->role == ROLE_SAMPLE)
		perfetto_put_sample(&exporter->stacks, event);
	else if (plan->role == ROLE_VECTOR)
		put_vector(&exporter->writer, event, &plan->vector);
	else
		put_kernel(&exporter->writer, event, &plan->form);
}

static void put_loss(struct exporter *exporter, const struct rubato_item *loss)
{
	u64 start = MAX(exporter->job->trace->start, exporter->since);
	struct perfetto_writer *writer = &exporter->writer;
	char name[64];
	u64 track;

	snprintf(name, sizeof(name), loss->cpu < 0 ? "Lost messages" : "Lost on CPU %d", loss->cpu);
	track = exporter_find_track(exporter, name);
	snprintf(name, sizeof(name), "%llu %s", loss->lost,
		 loss->kind == RUBATO_ITEM_LOST ? "lost" : "overwritten");
	proto_string(perfetto_track_begin(writer, track,
					  MIN(MAX(loss->since, start), loss->stamp.time),
					  PERFETTO_BEGIN),
		     PERFETTO_NAME, name);
	perfetto_track_end(writer);
	perfetto_track_begin(writer, track, loss->stamp.time, PERFETTO_END);
	perfetto_track_end(writer);
	if (loss->cpu >= 0)
		perfetto_kernel_loss(writer, loss->cpu);
}

static int put_speeds(struct exporter *exporter, u64 until)
{
	struct perfetto_writer *writer = &exporter->writer;
	struct speed speed;
	struct outbuf *out;
	int ret;

	while ((ret = speeds_next(exporter->speeds, until, &speed)) > 0) {
		if (speed.new_khz) {
			out = perfetto_kernel_begin(writer, speed.cpu, speed.time, 0,
						    PERFETTO_FREQUENCY);
			proto_number(out, 1, speed.khz);
			proto_number(out, 2, speed.cpu);
			perfetto_kernel_end(writer, speed.cpu);
		}
		if (speed.new_limits) {
			out = perfetto_kernel_begin(writer, speed.cpu, speed.time, 0,
						    PERFETTO_LIMITS);
			proto_number(out, 1, speed.min_khz);
			proto_number(out, 2, speed.max_khz);
			proto_number(out, 3, speed.cpu);
			perfetto_kernel_end(writer, speed.cpu);
		}
	}
	return ret;
}

static void on_event(void *self, const struct event *event)
{
	const struct rubato_item *item = event->item;
	struct exporter *exporter = self;
	struct model *model = exporter->model;
	const struct plan *plan = &exporter->plans[item->type->index];
	bool taken = selector_takes(&model->selector, item);

	if (taken && plan->role == ROLE_CALL)
		hold_entry(exporter, event);
	if (taken && event->time >= exporter->since) {
		export_count(exporter->job, item);
		model_fail(model, put_speeds(exporter, event->time));
		model_fail(model, roll_call(&exporter->roll, item, exporter_introduce, exporter));
		if (!exporter->in_slice && plan->role != ROLE_FUNCTION)
			put_event(exporter, item, plan);
		model_fail(model, exporter->writer.file.output.failure);
	}
	exporter->in_slice = false;
}

static void on_loss(void *self, const struct rubato_item *loss)
{
	struct exporter *exporter = self;
	const struct selector *selector = &exporter->model->selector;

	if (loss->kind != RUBATO_ITEM_DAMAGE) {
		if (loss->stamp.time < exporter->since ||
		    !selector_takes_cpu(selector, loss->cpu) ||
		    (loss->stream && !selector->channels[loss->stream->channel]))
			return;
		put_loss(exporter, loss);
	}
	export_count(exporter->job, loss);
}

static int listen_to_model(struct exporter *exporter)
{
	const struct export_job *job = exporter->job;
	bool has_calls = false;
	struct model *model;
	int ret;

	ret = model_new(job->trace, job->selection, &exporter->texts, &exporter->model);
	if (ret)
		return ret;
	model = exporter->model;
	exporter->plans = calloc(job->trace->type_count + 1, sizeof(*exporter->plans));
	if (!exporter->plans)
		return -ENOMEM;
	for (u32 i = 0; i < job->trace->type_count; i++) {
		struct plan plan = plan_for(job->trace->types[i]->class);

		exporter->plans[i] = plan;
		has_calls |= model->selector.types[i] && plan.role == ROLE_CALL;
	}
	exporter->entry_taken = model_reserve(model, sizeof(bool), 0);
	model_keep_beginnings(model, 1U << SPAN_SYSCALL | 1U << SPAN_MARK);
	if (has_calls)
		model_listen(model, call, on_call, exporter);
	model_listen(model, function, on_function, exporter);
	if (takes_all_switches(model))
		model_listen(model, run, on_run, exporter);
	perfetto_stacks_start(&exporter->stacks, &exporter->writer, model);
	if (profile_may_name_time(model))
		model_listen(model, absence, on_absence, exporter);
	exporter_listen_to_marks(exporter);
	model_listen(model, event, on_event, exporter);
	model_listen(model, loss, on_loss, exporter);
	if (model->selector.span_kinds)
		model_listen(model, span, on_event, exporter);
	return speeds_new(job->trace, job->selection, &exporter->speeds);
}

static void cleanup_exporter(struct exporter *exporter)
{
	cleanup_perfetto_writer(&exporter->writer);
	cleanup_perfetto_stacks(&exporter->stacks);
	model_free(exporter->model);
	map_release(&exporter->texts);
	free(exporter->plans);
	speeds_free(exporter->speeds);
	map_release(&exporter->roll);
	map_release(&exporter->function_tracks);
	map_release(&exporter->tracks);
	map_release(&exporter->counters);
	map_release(&exporter->nests);
	free(exporter->spare_tracks);
}

int export_perfetto(struct export_job *job, struct error *error)
{
	CLEANUP(exporter)
	struct exporter exporter = { .job = job,
				     .since = job->selection->since,
				     .roll = ROLL_INIT,
				     .tracks.value_size = sizeof(u32),
				     .counters.value_size = sizeof(u32) };
	int ret = listen_to_model(&exporter);

	if (ret)
		return error_errno(error, ret, "cannot read the trace");
	ret = perfetto_open(&exporter.writer, job, error);
	if (ret)
		return ret;
	ret = model_run(exporter.model, (struct progress_report){ 0 });
	if (!ret)
		ret = put_speeds(&exporter, UINT64_MAX);
	if (export_file_check(&exporter.writer.file, error))
		return error_code(error);
	if (ret)
		return error_errno(error, ret, "cannot read the trace");
	return perfetto_finish(&exporter.writer, error);
}
