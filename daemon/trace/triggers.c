// SPDX-License-Identifier: MIT
#include "daemon/trace/triggers.h"

#include <sys/param.h>

#include "consumer/base/text/value.h"
#include "daemon/trace/chunks.h"

#define DEFAULT_HOLDOFF_NS (10 * NS_PER_SECOND)

static int arm(struct trace *trace, u64 not_before, struct error *error)
{
	u32 count = trace->description.geometry[RUBATO_CHANNEL_EVENTS].subbuf_count;
	/* The room for what comes after: the post-trigger time, or just our own delay. */
	u32 after = MAX(count / (trace->options.rules.post_trigger_ns ? 2 : 4), 2);
	int ret = trace->recorder->ops->arm(trace->recorder, not_before, count - after,
					    rules_fire_on_oops(trace->rules));

	if (ret == -EBUSY) /* It is stopping. */
		return 0;
	if (ret == -EOPNOTSUPP && rules_fire_on_oops(trace->rules))
		return error_set(error, ret, "--trigger oops needs the module");
	return ret ? error_errno(error, ret, "the recorder cannot arm the triggers") : 0;
}

int triggers_arm(struct trace *trace, struct error *error)
{
	return trace->options.rules.triggers.count ? arm(trace, 0, error) : 0;
}

void triggers_status(const struct trace *trace, struct rubato_trigger_status *status)
{
	*status = (struct rubato_trigger_status){ 0 };
	if (trace->options.rules.triggers.count)
		trace->recorder->ops->triggers(trace->recorder, status);
}

static void announce(struct trace *trace, const struct rubato_trigger_status *fired,
		     const char *path)
{
	const struct option_strings *texts = &trace->options.rules.triggers;
	char text[PATH_MAX + 512];

	snprintf(text, sizeof(text), "trigger '%.256s' fired at %llu.%06llu%s%s: %s",
		 fired->trigger < texts->count ? texts->items[fired->trigger] : "oops",
		 fired->time / NS_PER_SECOND, fired->time % NS_PER_SECOND / 1000,
		 fired->duration_ns ? " after " : "",
		 fired->duration_ns ? value_time(fired->duration_ns).text : "", path);
	trace->listener.notice(trace->description.name, text);
}

int triggers_serve(struct trace *trace, u64 *due, struct error *error)
{
	const struct rule_options *options = &trace->options.rules;
	struct rubato_trigger_status status;
	char path[PATH_MAX];
	int ret;

	triggers_status(trace, &status);
	*due = status.pending ? status.time + options->post_trigger_ns : CLOCK_NEVER;
	if (!status.pending || clock_ns(CLOCK_BOOTTIME) < *due)
		return 0;
	/* It stays pending if arming fails, as it does once the trace is stopping. */
	if (trace->firings_saved != status.fired) {
		/* After a failure the window stays pinned, for the keeper's next try. */
		ret = chunks_check_room(trace, error);
		if (!ret)
			ret = chunks_snapshot(trace, false, path, error);
		if (ret)
			return ret;
		trace->firings_saved = status.fired;
		announce(trace, &status, path);
	}
	ret = arm(trace, *due + (options->holdoff_ns ?: DEFAULT_HOLDOFF_NS), error);
	*due = CLOCK_NEVER;
	return ret;
}
