// SPDX-License-Identifier: MIT
#include "daemon/trace/buffers.h"

#include <bsd/string.h>
#include <stdint.h>

/* Finds the module's own spelling. */
static int choose_counter(const struct trace *trace, char *name, struct error *error)
{
	char known[256] = "";

	for (u32 index = 0;; index++) {
		struct rubato_counter_info info = { .index = index };

		if (module_call(trace->module, RUBATO_IOC_COUNTER_INFO, &info) < 0)
			break;
		if (!strcasecmp(info.counter.name, trace->options.counter)) {
			strlcpy(name, info.counter.name, RUBATO_COUNTER_NAME_SIZE);
			return 0;
		}
		strlcat(known, index ? ", " : "", sizeof(known));
		strlcat(known, info.counter.name, sizeof(known));
	}
	error_set(error, -ENODEV, "this machine has no counter '%s'", trace->options.counter);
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
		return error_errno(error, code, "the module refuses to create the trace");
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
	u64 cpus;

	if (trace_options_geometry(&trace->options, trace->cpus, getpagesize(), geometry, NULL))
		return 0;
	cpu_list_read("/sys/devices/system/cpu/present", &present);
	cpus = present.count ?: trace->cpus;
	return size_of(&geometry[RUBATO_CHANNEL_EVENTS]) * (trace->options.cpus.count ?: cpus) +
	       size_of(&geometry[RUBATO_CHANNEL_FREQUENCY]) * cpus;
}

int buffers_create(struct trace *trace, const char *name, struct error *error)
{
	const struct trace_options *options = &trace->options;
	struct rubato_create create = { .trace.mode = options->mode };
	struct rubato_geometry *geometry = create.trace.geometry;
	int ret = trace_options_geometry(options, trace->cpus, getpagesize(), geometry, error);

	if (!ret && options->counter)
		ret = choose_counter(trace, create.trace.counter.name, error);
	if (ret)
		return ret;
	if (strlcpy(create.trace.name, name, RUBATO_NAME_SIZE) >= RUBATO_NAME_SIZE)
		return error_usage(error, "a trace's name has at most %d bytes",
				   RUBATO_NAME_SIZE - 1);
	if (options->cpus.count) {
		create.cpu_mask = (uintptr_t)options->cpus.bits;
		create.cpu_mask_size = sizeof(options->cpus.bits);
	}
	ret = module_call(trace->module, RUBATO_IOC_CREATE, &create);
	if (ret < 0)
		return explain(&create.trace, ret, error);
	trace->description = create.trace;
	/* An older module refuses, and records what it can. */
	module_call_bare(trace->module, RUBATO_IOC_ENABLE_POLICIES, 0);

	tell_rounding(trace, "buffer", options->buffer, size_of(&geometry[RUBATO_CHANNEL_EVENTS]));
	tell_rounding(trace, "subbuf-size", options->subbuf_size,
		      geometry[RUBATO_CHANNEL_EVENTS].subbuf_size);
	tell_rounding(trace, "frequency-buffer", options->frequency_buffer,
		      size_of(&geometry[RUBATO_CHANNEL_FREQUENCY]));
	return 0;
}
