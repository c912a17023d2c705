// SPDX-License-Identifier: MIT
/* Setting a trace up or taking it over, and its teardown. */
#include <bsd/string.h>
#include <sys/resource.h>

#include "daemon/trace/buffers.h"
#include "daemon/trace/describe.h"
#include "daemon/trace/events.h"
#include "daemon/trace/graph.h"
#include "daemon/trace/keeper.h"
#include "daemon/trace/memo.h"
#include "daemon/trace/survival.h"
#include "daemon/trace/system.h"

/* Each CPU takes two descriptors for its rings, and up to four for streams. */
static void allow_descriptors(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

static int new_trace(const char *name, enum recorder_kind kind,
		     const struct trace_listener *listener, struct trace **out, struct error *error)
{
	struct trace *trace = calloc(1, sizeof(*trace));
	int ret;

	*out = trace;
	if (!trace)
		return error_no_memory(error);
	trace->listener = *listener;
	pthread_mutex_init(&trace->state_lock, NULL);
	pthread_mutex_init(&trace->health_lock, NULL);
	allow_descriptors();
	if (strlcpy(trace->description.name, name, RUBATO_NAME_SIZE) >= RUBATO_NAME_SIZE)
		return error_usage(error, "a trace's name has at most %d bytes",
				   RUBATO_NAME_SIZE - 1);
	ret = recorder_open(kind, &trace->recorder, error);
	if (!ret && *trace->recorder->why_chosen)
		listener->notice(name, trace->recorder->why_chosen);
	return ret;
}

static int take_setup(struct trace *trace, const struct trace_setup *setup, struct error *error)
{
	CLEANUP(free) char *packed = NULL;
	size_t size;
	int ret;

	trace->path = strdup(setup->options->output ?: setup->output);
	trace->note = strdup(setup->note ?: "");
	trace->given_sink = setup->sink;
	trace->owner = setup->owner;
	trace->command = setup->command;
	trace->continues = setup->continues || setup->options->survives;
	trace->early = setup->early;
	trace->resumed = true;
	if (!trace->path || !trace->note)
		return error_no_memory(error);
	ret = option_pack(trace_option_table, setup->options, &packed, &size, error);
	if (ret)
		return ret;
	return option_unpack(trace_option_table, &trace->options, packed, size, error);
}

static int parse_rules(struct trace *trace, struct error *error)
{
	trace->options.rules.keeps_marks = trace->options.advice.allow.count;
	return rules_parse(&trace->options.rules, &trace->options.events, &trace->rules, error);
}

static int admit(struct trace *trace, struct error *error)
{
	const struct trace_listener *listener = &trace->listener;

	return listener->admit ? listener->admit(listener->context, trace, &trace->share, error) :
				 0;
}

static u64 side_size(const struct trace *trace)
{
	u64 size = 0;

	for (const struct sink_file *file = trace_files(trace); file->name; file++)
		size += file->size;
	return size;
}

/* So that the other traces of this process cannot take the room that its snapshot needs. */
static void set_room_aside(struct trace *trace)
{
	if (!trace->rings.flight_recorder || trace->share || output_is_stream(trace->path))
		return;
	trace->set_aside = trace_memory(trace) + side_size(trace);
	space_set_aside(trace->set_aside);
}

static int open_rings(struct trace *trace, struct error *error)
{
	return ring_set_open(&trace->rings, &trace->recorder->rings, &trace->description,
			     trace->recorder->cpus, error);
}

static int start_hook(struct trace *trace, struct error *error)
{
	if (!trace->options.hook || trace->hook)
		return 0;
	return hook_new(trace->options.hook, trace->description.name, trace->listener.notice,
			&trace->hook, error);
}

static int start_advisor(struct trace *trace, struct error *error)
{
	const struct advisor_config config = {
		.options = &trace->options.advice,
		.description = &trace->description,
		.marks = trace->recorder->marks,
		.notice = trace->listener.notice,
		.snapshot = trace->listener.snapshot,
		.trace = trace,
		.state = trace_state,
		.set_state = trace_set_state,
	};

	return advisor_can_hear(trace->path) ? advisor_new(&config, &trace->advisor, error) : 0;
}

static int new_output(struct trace *trace, struct error *error)
{
	bool flight_recorder = trace->options.mode == RUBATO_MODE_OVERWRITE;
	struct output_config output = {
		.path = trace->path,
		.owner = trace->owner,
		.series = trace_is_series(trace),
		.force = trace->options.force,
		.continues = trace->continues,
		.keep = trace->options.keep,
		.space = { flight_recorder ? SPACE_SNAPSHOT : SPACE_RECORDING,
			   trace->options.reserve, trace->share },
		.chunk_size = trace_options_chunk_size(&trace->options),
		.chunk_ns = trace_options_chunk_ns(&trace->options),
		.side_size = flight_recorder ? 0 : side_size(trace),
		.hook = trace->hook,
		.compress = trace->options.compress,
		.sink = trace->given_sink,
		.prompt = trace_options_flush_ns(&trace->options),
		.notice = trace->listener.notice,
		.name = trace->description.name,
	};

	if (trace->advisor)
		output.listener = advisor_listener(trace->advisor);
	return output_new(&output, &trace->output, error);
}

static int prepare_output(struct trace *trace, struct error *error)
{
	set_room_aside(trace);
	return trace->output ? 0 : new_output(trace, error);
}

/* What an earlier boot has left is stored before the buffers take its place. */
static int take_reserved_ram(struct trace *trace, struct error *error)
{
	int ret;

	if (!trace->options.survives)
		return 0;
	ret = survival_claim(trace, error);
	if (!ret)
		ret = start_hook(trace, error);
	if (!ret)
		ret = new_output(trace, error);
	if (!ret)
		ret = survival_store(trace, error);
	return ret;
}

static int start_drain(struct trace *trace, struct error *error)
{
	struct drain_config drain = { &trace->rings, keeper_alert, trace->keeper };

	return drain_new(&drain, &trace->drain, error);
}

static int start_sampler(struct trace *trace, struct error *error)
{
	const struct sampler_config config = {
		.recorder = trace->recorder,
		.schema = trace->schema,
		.interval_ns = trace->options.sample_ns,
		.state = &trace->state,
		.notice = trace->listener.notice,
		.name = trace->description.name,
	};

	return sampler_new(&config, &trace->sampler, error);
}

/* A flight recorder keeps as much of the programs' spans as of the kernel's events. */
static int start_gatherer(struct trace *trace, const struct gather_key *key, struct error *error)
{
	const struct gatherer_config config = {
		.key = *key,
		.trace = schema_description(trace->schema),
		.history = trace->rings.flight_recorder ? trace_memory(trace) : 0,
		.rules = trace->rules,
		.recorder = trace->recorder,
		.stopped_ns = &trace->stopped_ns,
		.notice = trace->listener.notice,
		.alert = keeper_alert,
		.context = trace->keeper,
	};

	return gatherer_new(&config, &trace->gatherer, error);
}

typedef int step_fn(struct trace *trace, struct error *error);

/* Up to the first that fails. The list ends with NULL. */
static int take_steps(step_fn *const *steps, struct trace *trace, struct error *error)
{
	int ret = 0;

	for (; !ret && *steps; steps++)
		ret = (*steps)(trace, error);
	return ret;
}

/* Everything between the rings and the disk. No file is touched yet. */
static int build_path(struct trace *trace, struct error *error)
{
	static step_fn *const steps[] = {
		describe_files, keeper_new,  events_start_naming, start_hook, start_advisor,
		prepare_output, start_drain, start_sampler,	  NULL,
	};

	return take_steps(steps, trace, error);
}

static step_fn *const starting_steps[] = {
	parse_rules,	  events_resolve, admit,       take_reserved_ram, buffers_create,
	open_rings,	  events_enable,  graph_start, describe_trace,	  build_path,
	memo_save_schema, NULL,
};
static step_fn *const resuming_steps[] = { parse_rules, events_resume, graph_tell_of_end,
					   build_path, NULL };

/* The streams are opened before anything is recorded, so that they open with counts of zero. */
static int open_output(struct trace *trace, struct error *error)
{
	/* A second claim would run the hook again on what was just stored. */
	int ret = trace_survivor(trace) ? 0 : output_claim(trace->output, error);

	if (ret || trace->rings.flight_recorder)
		return ret;
	/* Retention may have to make the room for this chunk. */
	output_tidy(trace->output);
	ret = output_begin(trace->output, SERIES_CHUNK, trace_files(trace), &trace->current, error);
	if (ret)
		return ret;
	ret = namer_attach(trace->namer, trace->current, false, error);
	if (ret)
		return ret;
	ret = drain_move(trace->drain, trace->current, error);
	if (ret)
		return ret;
	return drain_flush(trace->drain, error);
}

/* The keeper can open it later, as it does for a trace that was started early. */
static int open_output_if_room(struct trace *trace, struct error *error)
{
	struct error failure;
	int ret = open_output(trace, &failure);

	if (ret == -ENOSPC && !trace->current) {
		trace->resumed = false;
		trace_set_health(trace, &failure);
		return 0;
	}
	if (ret && error)
		*error = failure;
	return ret;
}

static int run(struct trace *trace, bool early, struct error *error)
{
	int ret = trace_set_state(trace, RUBATO_STATE_RUNNING, error);

	trace->started_ns = clock_ns(CLOCK_BOOTTIME);
	if (ret)
		return ret;
	ret = memo_save(trace, error);
	if (ret)
		return ret;
	if (trace_is_named(trace))
		trace->recorder->ops->persist(trace->recorder, true);
	/* Only now, so that the events tell of any descriptor that changes meanwhile. */
	if (trace->current)
		system_store(trace, trace->current, SYSTEM_START_PATH);
	ret = early ? 0 : keeper_start(trace->keeper, error);
	if (ret)
		trace->recorder->ops->persist(trace->recorder, false);
	return ret;
}

static int conclude(struct trace *trace, int ret, struct trace **out, struct error *error)
{
	if (ret && trace && trace->recorder)
		trace->recorder->ops->explain(trace->recorder, error);
	if (ret)
		trace_free(trace, false);
	else
		*out = trace;
	return ret;
}

/* The trace's threads have inherited its CPUs by then. */
static void cleanup_cpus(const struct cpu_list *before)
{
	host_restore_cpus(before);
}

/* The output comes last: --force removes nothing for a trace that cannot start. */
int trace_start(const struct trace_setup *setup, struct trace **out, struct error *error)
{
	CLEANUP(cpus) struct cpu_list before = { 0 };
	struct trace *trace = NULL;
	int ret = trace_options_check(setup->options, error);

	host_narrow_cpus(&setup->options->cpus, &before);
	if (!ret)
		ret = new_trace(setup->name ?: "", setup->options->recorder, &setup->listener,
				&trace, error);
	if (!ret)
		ret = take_setup(trace, setup, error);
	if (!ret)
		ret = take_steps(starting_steps, trace, error);
	if (!ret && setup->spans)
		ret = start_gatherer(trace, setup->spans, error);
	if (!ret && !setup->early)
		ret = (setup->patient ? open_output_if_room : open_output)(trace, error);
	if (!ret)
		ret = run(trace, setup->early, error);
	return conclude(trace, ret, out, error);
}

static int attach(struct trace *trace, struct error *error)
{
	int ret = trace->recorder->ops->attach(trace->recorder, &trace->description);

	if (ret == -EBUSY)
		return error_set(error, ret, "another process still has it");
	if (ret)
		return error_set(error, ret, "%s", strerror(-ret));
	trace->state = trace->description.state;
	return open_rings(trace, error);
}

int trace_attach(const char *name, const struct trace_listener *listener, struct trace **out,
		 struct error *error)
{
	CLEANUP(free) struct drain_memo *memos = NULL;
	CLEANUP(cpus) struct cpu_list before = { 0 };
	struct retention_toll removed;
	struct trace *trace = NULL;
	int ret = new_trace(name, recorder_holding(name), listener, &trace, error);

	if (!ret)
		ret = attach(trace, error);
	if (!ret)
		ret = memo_load(trace, &memos, &removed, error);
	if (!ret)
		ret = admit(trace, error);
	if (!ret)
		host_narrow_cpus(&trace->options.cpus, &before);
	if (!ret)
		ret = take_steps(resuming_steps, trace, error);
	if (!ret) {
		output_add_toll(trace->output, &removed);
		drain_restore(trace->drain, memos);
		sampler_take(trace->sampler);
		ret = keeper_start(trace->keeper, error);
	}
	if (ret)
		error_describe_place(error, "cannot take over the trace '%s'", name);
	return conclude(trace, ret, out, error);
}

void trace_free(struct trace *trace, bool wait_for_hooks)
{
	if (!trace)
		return;
	/* The keeper uses the drain, whose threads alert the keeper and use the output's sinks. */
	keeper_stop(trace->keeper);
	gatherer_free(trace->gatherer);
	sampler_free(trace->sampler);
	drain_free(trace->drain);
	keeper_free(trace->keeper);
	output_free(trace->output);
	space_set_aside(-(s64)trace->set_aside);
	stack_editor_free(trace->stacks);
	namer_free(trace->namer);
	advisor_free(trace->advisor);
	ring_set_close(&trace->rings);
	recorder_free(trace->graph);
	recorder_free(trace->recorder);
	selection_free(trace->selection);
	rules_free(trace->rules);
	schema_free(trace->schema);
	hook_free(trace->hook, wait_for_hooks);
	for (struct side_files *side = trace->side_files, *older; side; side = older) {
		older = side->older;
		for (size_t i = 0; i < ARRAY_SIZE(side->files); i++)
			free(side->files[i].data);
		free(side);
	}
	option_release(trace_option_table, &trace->options);
	free(trace->note);
	free(trace->path);
	free(trace);
}
