// SPDX-License-Identifier: MIT
#include "daemon/trace/options.h"

#include <sys/param.h>

#include "common/bridge.h"
#include "consumer/base/cleanup.h"
#include "consumer/base/text/value.h"
#include "consumer/store/sink/output.h"
#include "daemon/events/selection.h"

#define KIB (1ULL << 10)
#define MIB (1ULL << 20)

#define DEFAULT_BUFFER (4 * MIB)
#define DEFAULT_SUBBUF (256 * KIB)
#define ROOMY_SUBBUF (16 * KIB) /* holds any event, even one with three whole paths */
#define SURVIVING_SUBBUF (64 * KIB)
#define FREQUENCY_SUBBUFS_MIN 4
#define CHUNKS_KEPT 8 /* about, where retention has to choose their size */
#define CHUNK_FOR_KEEP_FREE (64 * MIB)
#define SIZE_MIN (4 * KIB) /* of any option, and of a chunk */
#define ADVICE_FLUSH_NS (20 * NS_PER_SECOND / 1000)
#define FLUSH_NS_MIN (NS_PER_SECOND / 1000)
#define SAMPLE_NS_MIN (10 * NS_PER_SECOND / 1000)
#define SAMPLE_NS_MAX (3600 * NS_PER_SECOND)
#define CHUNK_NS_MIN (10 * NS_PER_SECOND / 1000)

static const char *const modes[] = { "discard", "overwrite", NULL };

/* A size, where zero is a wish of its own. */
static int parse_reserve(const struct option_spec *option, const char *text, void *field,
			 struct error *error)
{
	u64 bytes;
	int ret = value_parse_size(text, &bytes, error);

	if (!ret)
		*(u64 *)field = bytes ?: SPACE_NO_RESERVE;
	return ret;
}

static bool format_reserve(const struct option_spec *option, const void *field, size_t index,
			   FILE *out)
{
	if (*(const u64 *)field == SPACE_NO_RESERVE)
		return !index && fputs("0", out) >= 0;
	return option_size.format(option, field, index, out);
}

static const struct option_type reserve_type = { parse_reserve, NULL, format_reserve };

/* A number, where zero turns off the samples of a set. */
static int parse_rate(const struct option_spec *option, const char *text, void *field,
		      struct error *error)
{
	u64 hz;
	int ret = option_number.parse(option, text, &hz, error);

	if (ret)
		return ret;
	if (hz > RUBATO_PROFILE_HZ_MAX)
		return error_usage(error, "the rate is at most %d", RUBATO_PROFILE_HZ_MAX);
	*(u64 *)field = hz ?: SELECTION_NO_SAMPLES;
	return 0;
}

static bool format_rate(const struct option_spec *option, const void *field, size_t index,
			FILE *out)
{
	if (*(const u64 *)field == SELECTION_NO_SAMPLES)
		return !index && fputs("0", out) >= 0;
	return option_number.format(option, field, index, out);
}

static const struct option_type rate_type = { parse_rate, NULL, format_rate };

#define FIELD(name) offsetof(struct trace_options, name)

/* clang-format off */
#define CHUNK_OPTIONS \
	{ "rotate-size", 0, "SIZE", &option_size, FIELD(rotate_size), \
	  "begin a new chunk at this size" }, \
	{ "rotate-every", 0, "TIME", &option_time, FIELD(rotate_ns), \
	  "begin a new chunk this often" }, \
	{ "keep-size", 0, "SIZE", &option_size, FIELD(keep.size), \
	  "remove the oldest chunks beyond this total" }, \
	{ "keep-for", 0, "TIME", &option_time, FIELD(keep.age_ns), \
	  "remove chunks older than this" }, \
	{ "keep-free", 0, "SIZE", &option_size, FIELD(keep.free), \
	  "remove the oldest chunks to leave this much free" }, \
	{ "reserve", 0, "SIZE", &reserve_type, FIELD(reserve), \
	  "stop writing with this much free (default: a tenth, up to 1G)", \
	  .needs_root = option_root_always }, \
	{ "hook", 0, "COMMAND", &option_string, FIELD(hook), \
	  "run this on each finished chunk or snapshot", .needs_root = option_root_always }
/* clang-format on */

const struct option_spec chunk_option_table[] = { CHUNK_OPTIONS, { 0 } };

const struct option_spec trace_option_table[] = {
	{ "events", 'e', "GLOB,...", &option_list, FIELD(events),
	  "events to record (record takes 'explain', and start 'default')",
	  .needs_root = selection_may_probe },
	{ "output", 'o', "PATH", &option_string, FIELD(output),
	  "a folder, FILE.rbt, -, exec:COMMAND or pci:ADDRESS", .needs_root = option_root_always },
	{ "force", 0, NULL, &option_flag, FIELD(force), "replace a trace that is already there" },
	{ "compress", 0, NULL, &option_flag, FIELD(compress), "compress a flat file or stream" },
	{ "flush-every", 0, "TIME", &option_time, FIELD(flush_ns),
	  "write out sub-buffers this often, even if they are not full" },
	{ "mode", 0, "MODE", &option_choice, FIELD(mode),
	  "discard (default), or overwrite for a flight recorder", modes },
	{ "survive-reset", 0, NULL, &option_flag, FIELD(survives),
	  "keep a flight recorder in reserved RAM, and store the last boot's",
	  .needs_root = option_root_always },
	{ "checked-only", 0, NULL, &option_flag, FIELD(checked_only),
	  "leave out those of its last events that had no checksum yet" },
	{ "buffer", 0, "SIZE", &option_size, FIELD(buffer), "memory for each CPU (default: 4M)" },
	{ "subbuf-size", 0, "SIZE", &option_size, FIELD(subbuf_size),
	  "the unit in which it is written out (default: up to 256K)" },
	{ "frequency-buffer", 0, "SIZE", &option_size, FIELD(frequency_buffer),
	  "memory for each CPU's frequency history" },
	RECORDER_OPTION(FIELD(recorder)),
	{ "counter", 0, "NAME", &option_string, FIELD(counter), "the counter that stamps events" },
	{ "cpu", 0, "LIST", &option_cpus, FIELD(cpus), "record only these CPUs, such as 0,2-3" },
	{ "pid", 0, "LIST", &option_list, FIELD(rules.pids),
	  "only these processes, and those that they start" },
	{ "comm", 0, "GLOB", &option_list, FIELD(rules.comms), "only tasks with such a name" },
	{ "cgroup", 0, "PATH", &option_list, FIELD(rules.cgroups),
	  "only tasks in or below this cgroup" },
	{ "only-command", 0, NULL, &option_flag, FIELD(rules.only_command),
	  "only COMMAND, and what it starts" },
	{ "where", 0, "EXPR", &option_string, FIELD(rules.where),
	  "only events for which this holds" },
	{ "stacks", 0, "GLOB,...", &option_list, FIELD(rules.stacks),
	  "record the stacks of these events or spans, such as span:offcpu" },
	{ "long-wait", 0, "TIME", &option_time, FIELD(rules.long_wait_ns),
	  "a wait gets those stacks from this length on (default: 1ms)" },
	{ "graph-depth", 0, "N", &option_number, FIELD(rules.graph_depth),
	  "levels of calls that -e graph:FUNCTION records (default: 8)" },
	{ "profile", 0, "HZ", &rate_type, FIELD(profile_hz),
	  "sample the stacks of busy CPUs this many times a second" },
	{ "sample-every", 0, "TIME", &option_time, FIELD(sample_ns),
	  "read the machine's counters this often while it is busy (default: 500ms)" },
	{ "trigger", 0, "EXPR", &option_list, FIELD(rules.triggers),
	  "take a snapshot at such an event or span, or at an oops",
	  .needs_root = selection_may_probe },
	{ "post-trigger", 0, "TIME", &option_time, FIELD(rules.post_trigger_ns),
	  "go on recording this long before that snapshot" },
	{ "holdoff", 0, "TIME", &option_time, FIELD(rules.holdoff_ns),
	  "then ignore triggers this long (default: 10s)" },
	{ "duration", 0, "TIME", &option_time, FIELD(duration_ns), "stop after this long" },
	CHUNK_OPTIONS,
	{ "allow", 0, "KIND[=RANGE][@TARGET]", &option_list, FIELD(advice.allow),
	  "apply such advice from the receiver's plug-ins", .needs_root = option_root_always },
	{ "advice-rate", 0, "N", &option_number, FIELD(advice.rate),
	  "at most so much of each kind a second (default: 20)" },
	{ 0 },
};

bool trace_options_rotate(const struct trace_options *options)
{
	return options->rotate_size || options->rotate_ns || options->keep.size ||
	       options->keep.age_ns || options->keep.free;
}

bool trace_options_take_stacks(const struct trace_options *options)
{
	if (options->profile_hz && options->profile_hz != SELECTION_NO_SAMPLES)
		return true;
	return options->rules.stacks.count ||
	       event_sets_bring(options->events.items, options->events.count, SELECTION_WAITER);
}

u64 trace_options_chunk_size(const struct trace_options *options)
{
	if (options->mode == RUBATO_MODE_OVERWRITE || options->rotate_size)
		return options->rotate_size;
	if (options->keep.size)
		return MAX(options->keep.size / CHUNKS_KEPT, SIZE_MIN);
	return options->keep.free && !options->rotate_ns ? CHUNK_FOR_KEEP_FREE : 0;
}

u64 trace_options_chunk_ns(const struct trace_options *options)
{
	if (options->mode == RUBATO_MODE_OVERWRITE || options->rotate_ns || !options->keep.age_ns)
		return options->rotate_ns;
	return MAX(options->keep.age_ns / CHUNKS_KEPT, NS_PER_SECOND);
}

u64 trace_options_flush_ns(const struct trace_options *options)
{
	if (options->flush_ns || options->mode == RUBATO_MODE_OVERWRITE)
		return options->flush_ns;
	return options->advice.allow.count ? ADVICE_FLUSH_NS : 0;
}

static u64 round_up_to_power(u64 size)
{
	return size > 1 ? 1ULL << (64 - __builtin_clzll(size - 1)) : 1;
}

static int check_sizes(const struct trace_options *options, struct error *error)
{
	if (MAX(options->buffer, options->frequency_buffer) > RUBATO_RING_MAX) {
		error_set(error, -ENOMEM, "a buffer of %s is more memory than one CPU's may have",
			  value_size(MAX(options->buffer, options->frequency_buffer)).text);
		return error_remedy(error, "choose a smaller --%sbuffer: the most is %s",
				    options->buffer > RUBATO_RING_MAX ? "" : "frequency-",
				    value_size(RUBATO_RING_MAX).text);
	}
	if (options->subbuf_size > RUBATO_SUBBUF_MAX)
		return error_usage(error, "--subbuf-size is at most %s",
				   value_size(RUBATO_SUBBUF_MAX).text);
	if (options->buffer && options->subbuf_size &&
	    round_up_to_power(options->subbuf_size) >= round_up_to_power(options->buffer)) {
		error_usage(error, "a buffer of %s cannot hold two sub-buffers of %s",
			    value_size(options->buffer).text,
			    value_size(round_up_to_power(options->subbuf_size)).text);
		return error_remedy(error, "raise --buffer, or lower --subbuf-size");
	}
	return 0;
}

int trace_options_geometry(const struct trace_options *options, u32 cpus, u32 page_size,
			   struct rubato_geometry geometry[RUBATO_CHANNELS], struct error *error)
{
	u64 chunk = trace_options_chunk_size(options), buffer, subbuf;
	int ret = check_sizes(options, error);

	if (ret)
		return ret;
	buffer = round_up_to_power(options->buffer ?:
						     MAX(DEFAULT_BUFFER, 4 * options->subbuf_size));
	subbuf = MIN(MAX(buffer / 16, MIN(ROOMY_SUBBUF, buffer / 4)), DEFAULT_SUBBUF);
	/* It is summed all at once as it is sealed, and one flipped bit spoils all of it. */
	if (options->survives)
		subbuf = MIN(subbuf, SURVIVING_SUBBUF);
	/* A chunk is made of whole sub-buffers. */
	if (chunk)
		subbuf = MIN(subbuf, MAX(round_up_to_power(chunk) / 2, ROOMY_SUBBUF));
	subbuf = MAX(round_up_to_power(options->subbuf_size ?: subbuf), page_size);
	subbuf = MAX(subbuf, buffer / RUBATO_SUBBUFS_MAX);
	geometry[RUBATO_CHANNEL_EVENTS] = (struct rubato_geometry){ subbuf,
								    MAX(buffer / subbuf, 2) };

	subbuf = round_up_to_power((u64)cpus * RUBATO_FREQUENCY_BYTES_PER_CPU);
	subbuf = MAX(subbuf, MAX(ROOMY_SUBBUF, page_size));
	buffer = round_up_to_power(options->frequency_buffer ?: MAX(buffer / 16, 128 * KIB));
	geometry[RUBATO_CHANNEL_FREQUENCY] =
		(struct rubato_geometry){ subbuf, MAX(buffer / subbuf, FREQUENCY_SUBBUFS_MIN) };
	return 0;
}

/* Most likely the unit is missing: a buffer would hold nothing, or retention keep nothing. */
static int check_units(const struct trace_options *options, struct error *error)
{
	for (const struct option_spec *option = trace_option_table; option->name; option++) {
		const u64 *size = (const void *)options + option->offset;

		if (option->type != &option_size && option->type != &reserve_type)
			continue;
		if (!*size || *size >= SIZE_MIN)
			continue;
		error_usage(error, "--%s is at least %s", option->name, value_size(SIZE_MIN).text);
		return error_remedy(error, "a bare number counts bytes: write it like 500M or 20G");
	}
	return 0;
}

static int check_rotation(const struct trace_options *options, struct error *error)
{
	if (options->mode == RUBATO_MODE_OVERWRITE &&
	    (options->rotate_size || options->rotate_ns)) {
		error_usage(error,
			    "a flight recorder writes snapshots, and has no chunks to rotate");
		return error_remedy(error, "leave out --mode overwrite, or the --rotate options");
	}
	if (options->rotate_ns && options->rotate_ns < CHUNK_NS_MIN)
		return error_usage(error, "--rotate-every is at least %s",
				   value_time(CHUNK_NS_MIN).text);
	if (options->keep.size && options->keep.size < options->rotate_size) {
		error_usage(error, "--keep-size %s has no room for one chunk of %s",
			    value_size(options->keep.size).text,
			    value_size(options->rotate_size).text);
		return error_remedy(error, "raise --keep-size, or lower --rotate-size");
	}
	return 0;
}

static int check_output(const struct trace_options *options, struct error *error)
{
	/* Whether a folder's name will do for --compress depends on who runs the trace. */
	struct output_config config = { options->output ?: "", .series = true,
					.compress = options->compress };

	if (options->flush_ns && options->mode == RUBATO_MODE_OVERWRITE)
		return error_usage(error,
				   "a flight recorder writes snapshots, and has nothing to flush");
	if (options->flush_ns && options->flush_ns < FLUSH_NS_MIN)
		return error_usage(error, "--flush-every is at least %s",
				   value_time(FLUSH_NS_MIN).text);
	if (output_is_stream(config.path) && (trace_options_rotate(options) || options->hook)) {
		error_usage(error, "'%s' is a stream, and has no chunks to rotate, keep or hook",
			    config.path);
		return error_remedy(error,
				    "give those options to 'rubato receive', at its other end");
	}
	return output_check(&config, error);
}

static int check_sampling(const struct trace_options *options, struct error *error)
{
	u64 ns = options->sample_ns;

	if (ns && (ns < SAMPLE_NS_MIN || ns > SAMPLE_NS_MAX))
		return error_usage(error, "--sample-every is from 10 ms to an hour");
	return 0;
}

static int check_survival(const struct trace_options *options, struct error *error)
{
	if (!options->survives)
		return options->checked_only ?
			       error_usage(error, "--checked-only needs --survive-reset") :
			       0;
	if (options->mode != RUBATO_MODE_OVERWRITE)
		return error_usage(error, "--survive-reset needs --mode overwrite");
	/* Nothing says that a stream's other end has stored what it took. */
	if (output_is_stream(options->output ?: ""))
		return error_usage(error, "--survive-reset needs a folder as its output");
	return 0;
}

static int check_rules(const struct trace_options *options, struct error *error)
{
	const struct rule_options *wanted = &options->rules;
	CLEANUP(rules_free) struct rules *rules = NULL;

	if (wanted->triggers.count && options->mode != RUBATO_MODE_OVERWRITE) {
		error_usage(error, "--trigger takes snapshots, which only a flight recorder has");
		return error_remedy(error, "add --mode overwrite");
	}
	if (!wanted->triggers.count && (wanted->post_trigger_ns || wanted->holdoff_ns))
		return error_usage(error, "--post-trigger and --holdoff need a --trigger");
	if (rules_parse(wanted, &options->events, &rules, error))
		return error_code(error);
	if (wanted->graph_depth && !rules_graphs(rules)->count)
		return error_usage(error, "--graph-depth needs -e graph:FUNCTION");
	return 0;
}

int trace_options_check(const struct trace_options *options, struct error *error)
{
	int ret = check_units(options, error);

	if (!ret)
		ret = check_sizes(options, error);
	if (!ret)
		ret = check_rotation(options, error);
	if (!ret)
		ret = check_sampling(options, error);
	if (!ret)
		ret = check_output(options, error);
	if (!ret)
		ret = check_survival(options, error);
	if (!ret)
		ret = advisor_check(&options->advice, options->output ?: "", error);
	if (!ret)
		ret = check_rules(options, error);
	return ret || !options->hook ? ret : hook_check(options->hook, error);
}
