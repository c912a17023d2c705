// SPDX-License-Identifier: MIT
#include "daemon/trace/buffers.h"

#include "consumer/base/text/value.h"
#include "daemon/trace/survival.h"

#include <bsd/string.h>

/* Finds the recorder's own spelling. */
static int choose_counter(const struct trace *trace, char *name, struct error *error)
{
	struct recorder *recorder = trace->recorder;
	struct rubato_counter_description counter;
	char known[256] = "";

	for (u32 index = 0; !recorder->ops->list_counter(recorder, index, &counter); index++) {
		if (!strcasecmp(counter.name, trace->options.counter)) {
			strlcpy(name, counter.name, RUBATO_COUNTER_NAME_SIZE);
			return 0;
		}
		strlcat(known, index ? ", " : "", sizeof(known));
		strlcat(known, counter.name, sizeof(known));
	}
	error_set(error, -ENODEV, "%s has no counter '%s'",
		  recorder->kind == RECORDER_FTRACE ? "the ftrace recorder" : "this machine",
		  trace->options.counter);
	return error_remedy(error, "--counter takes one of: %s", known);
}

static u64 size_of(const struct rubato_geometry *geometry)
{
	return (u64)geometry->subbuf_size * geometry->subbuf_count;
}

static int explain_cpus(struct error *error)
{
	CLEANUP(fclose) FILE *file = fopen("/sys/devices/system/cpu/present", "re");
	char present[256];

	error_set(error, -ENXIO, "--cpu names a CPU that this machine does not have");
	if (!file || fscanf(file, "%255s", present) != 1)
		return -ENXIO;
	return error_remedy(error, "choose among %s", present);
}

static int explain(const struct rubato_trace_description *wanted, int code, struct error *error)
{
	switch (code) {
	case -ENOMEM:
		error_set(error, code, "there is not enough memory for a buffer of %s on each CPU",
			  value_size(size_of(&wanted->geometry[RUBATO_CHANNEL_EVENTS])).text);
		return error_remedy(error, "choose a smaller --buffer, or fewer CPUs with --cpu");
	case -ENXIO:
		return explain_cpus(error);
	case -EEXIST:
		error_set(error, code, "a trace named '%s' already exists", wanted->name);
		return error_remedy(error, "stop it, or choose another name");
	case -EMFILE:
		error_set(error, code, "%d traces are running, which is the most",
			  RUBATO_TRACES_MAX);
		return error_remedy(error, "stop one of them");
	default:
		return error_errno(error, code, "the recorder refuses to create the trace");
	}
}

static void tell_rounding(const struct trace *trace, const char *option, u64 asked, u64 given)
{
	char text[160];

	if (!asked || asked == given)
		return;
	snprintf(text, sizeof(text), "--%s is rounded up to %s", option, value_size(given).text);
	trace->listener.notice(trace->description.name, text);
}

u64 trace_memory(const struct trace *trace)
{
	struct rubato_geometry geometry[RUBATO_CHANNELS];
	struct cpu_list present = { 0 };
	u64 cpus, traced, each;

	if (trace_options_geometry(&trace->options, trace->recorder->cpus, getpagesize(), geometry,
				   NULL))
		return 0;
	cpu_list_read("/sys/devices/system/cpu/present", &present);
	cpus = present.count ?: trace->recorder->cpus;
	traced = trace->options.cpus.count ?: cpus;
	each = size_of(&geometry[RUBATO_CHANNEL_EVENTS]);
	if (trace_options_take_stacks(&trace->options))
		each += stack_editor_queue_size(each, traced);
	return each * traced + size_of(&geometry[RUBATO_CHANNEL_FREQUENCY]) * cpus;
}

u64 trace_extra_memory(const struct trace *trace)
{
	const struct recorder *recorder = trace->recorder;
	struct rubato_geometry geometry[RUBATO_CHANNELS];
	struct cpu_list present = { 0 };

	if (!recorder->ops->extra_memory ||
	    trace_options_geometry(&trace->options, recorder->cpus, getpagesize(), geometry, NULL))
		return 0;
	cpu_list_read("/sys/devices/system/cpu/present", &present);
	return present.count *
	       recorder->ops->extra_memory(trace->options.mode,
					   size_of(&geometry[RUBATO_CHANNEL_EVENTS]));
}

int buffers_create(struct trace *trace, struct error *error)
{
	const struct trace_options *options = &trace->options;
	struct rubato_trace_description *description = &trace->description;
	struct rubato_geometry *geometry = description->geometry;
	struct recorder *recorder = trace->recorder;
	int ret = trace_options_geometry(options, recorder->cpus, getpagesize(), geometry, error);

	if (!ret && options->counter)
		ret = choose_counter(trace, description->counter.name, error);
	if (ret)
		return ret;
	description->mode = options->mode;
	ret = recorder->ops->create(recorder, description, &options->cpus);
	if (ret == -ENOSPC && options->survives)
		return survival_explain_size(trace, error);
	if (ret)
		return explain(description, ret, error);

	tell_rounding(trace, "buffer", options->buffer, size_of(&geometry[RUBATO_CHANNEL_EVENTS]));
	tell_rounding(trace, "subbuf-size", options->subbuf_size,
		      geometry[RUBATO_CHANNEL_EVENTS].subbuf_size);
	tell_rounding(trace, "frequency-buffer", options->frequency_buffer,
		      size_of(&geometry[RUBATO_CHANNEL_FREQUENCY]));
	return 0;
}
