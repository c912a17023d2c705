// SPDX-License-Identifier: MIT
#include "consumer/format/schema/stretch.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "consumer/format/schema/layout.h"

static const struct schema_symbol names[RUBATO_CAUSES] = {
	{ "bpf", RUBATO_CAUSE_BPF },
	{ "perf_busy", RUBATO_CAUSE_PERF_BUSY },
	{ "hotplug", RUBATO_CAUSE_HOTPLUG },
	{ "kprobe_missed", RUBATO_CAUSE_KPROBE_MISSED },
	{ "module", RUBATO_CAUSE_MODULE },
	{ "throttled", RUBATO_CAUSE_THROTTLED },
	{ "deep_returns", RUBATO_CAUSE_DEEP_RETURNS },
	{ "no_buffer", RUBATO_CAUSE_NO_BUFFER },
	{ "overrun", RUBATO_CAUSE_OVERRUN },
	{ "damage", RUBATO_CAUSE_DAMAGE },
	{ "32_bit_calls", RUBATO_CAUSE_32_BIT_CALLS },
};

const struct schema_table stretch_causes = LAYOUT_TABLE("incomplete_cause", names);

static const char *const reasons[RUBATO_CAUSES] = {
	[RUBATO_CAUSE_BPF] = "a BPF program was attached, and can hide events",
	[RUBATO_CAUSE_PERF_BUSY] = "perf was busy, and dropped events",
	[RUBATO_CAUSE_HOTPLUG] = "a CPU came online or went offline, and perf did not serve it",
	[RUBATO_CAUSE_KPROBE_MISSED] =
		"kprobes were hit inside another one, or with too many calls waiting to return",
	[RUBATO_CAUSE_MODULE] = "a module ran before its events could be enabled",
	[RUBATO_CAUSE_THROTTLED] = "the rate was above kernel.perf_event_max_sample_rate",
	[RUBATO_CAUSE_DEEP_RETURNS] = "calls nested as deep as the kernel probes their returns",
	[RUBATO_CAUSE_NO_BUFFER] = "a CPU was plugged in, and there was no memory for its buffer",
	[RUBATO_CAUSE_OVERRUN] = "the tracer's buffer was full",
	[RUBATO_CAUSE_DAMAGE] = "the file that it was read from is damaged or cut short",
	[RUBATO_CAUSE_32_BIT_CALLS] = "ftrace does not name the syscalls of 32-bit programs",
};

const char *stretch_cause_name(const struct stretch *stretch)
{
	return stretch->cause < RUBATO_CAUSES ? names[stretch->cause].name : "unknown";
}

struct stretch_text stretch_sentence(const struct stretch *stretch)
{
	const char *reason = "the kernel withheld events";
	struct stretch_text sentence;
	char place[32] = "";

	if (stretch->cause < RUBATO_CAUSES)
		reason = reasons[stretch->cause];
	if (stretch->cpu >= 0)
		snprintf(place, sizeof(place), " on CPU %d", stretch->cpu);
	snprintf(sentence.text, sizeof(sentence.text), "%s %s incomplete%s: %s (%s)",
		 stretch->event ?: "the trace", stretch->counted ? "is" : "may be", place, reason,
		 stretch->counted ? "counted as lost" : "not counted");
	return sentence;
}

void stretch_write_members(struct json *json, const struct stretch *stretch)
{
	json_unsigned(json, "since", stretch->since);
	json_optional(json, "until", stretch->until, stretch->until != UINT64_MAX);
	json_optional(json, "cpu", stretch->cpu, stretch->cpu >= 0);
	json_string(json, "event", stretch->event);
	json_string(json, "cause", stretch_cause_name(stretch));
	json_flag(json, "counted", stretch->counted);
}

void stretch_write_list(struct json *json, const struct stretch *stretches, size_t count)
{
	json_open(json, "incomplete", '[');
	for (size_t i = 0; i < count; i++) {
		json_open(json, NULL, '{');
		stretch_write_members(json, &stretches[i]);
		json_close(json, '}');
	}
	json_close(json, ']');
}

void stretch_widen(struct stretch *all, const struct stretch *other)
{
	all->since = MIN(all->since, other->since);
	all->until = MAX(all->until, other->until);
	if (all->cpu != other->cpu)
		all->cpu = RUBATO_ANY_CPU;
	if (!all->event || !other->event || strcmp(all->event, other->event))
		all->event = NULL;
	all->counted &= other->counted;
}
