// SPDX-License-Identifier: MIT
/*
 * The stacks of --stacks EVENT. Perf samples the same event that ftrace records, so each sample has
 * to find its record. A tracepoint calls perf first, since that was attached first, and the sample
 * waits here. A kprobe always calls ftrace first, and its record looks ahead. A uprobe serves only
 * one of the two, so there the sample brings the record too.
 */
#include "daemon/recorder/ftrace/parts.h"
#include "daemon/recorder/ftrace/rules/ruler.h"

#define STACK_SIZE (32 << 10)
#define HELD_MAX 4096 /* those of events that never came pile up to this */
#define IN_INTERRUPT_FILTER "common_flags & 0x58"
#define STALE_NS NS_PER_SECOND
#define UNDER_WAY_NS (NS_PER_SECOND / 50) /* how long a probe's sample may take to arrive */

/* One probe serves all of an instance's syscalls, and it may be ahead of perf's by now. */
static int put_syscalls_last(const struct instance *instance)
{
	CLEANUP(free) char *enabled = NULL;
	int ret = tracefs_read(instance->folder, "set_event", &enabled, NULL);

	if (!ret)
		ret = instance_set(instance, "events/syscalls/enable", "0");
	for (char *rest = enabled, *name; !ret && (name = strsep(&rest, "\n"));)
		if (!strncmp(name, "syscalls:", strlen("syscalls:")))
			ret = instance_enable(instance, name);
	return ret;
}

/* Whether that file of tracefs defines it. */
static bool is_among(const char *file, const char *name)
{
	CLEANUP(free) char *probes = NULL;
	char words[2 * SCHEMA_NAME_MAX];
	int group = strcspn(name, ":");

	snprintf(words, sizeof(words), ":%.*s/%s ", group, name, name + group + 1);
	return !tracefs_read(instance_open_root(), file, &probes, NULL) && strstr(probes, words);
}

static bool is_tapped(const struct ruler *ruler, u32 tracefs_id)
{
	for (u32 id = 0; id < RUBATO_RULE_IDS; id++)
		if (ruler->rules[id].tapped == tracefs_id)
			return true;
	return false;
}

static int add_to_tap(struct ruler *ruler, struct tap **tap, u32 tracefs_id)
{
	bool has_owners = !(ruler->ftrace->traits[tracefs_id] & TRAIT_NOT_OWNERS);

	if (!*tap)
		*tap = ruler_new_tap(ruler, PERF_TRACEPOINT, STACK_SIZE,
				     &ruler->ftrace->ledger->cpus);
	if (!*tap)
		return -ENOMEM;
	return tap_add(*tap, tracefs_id,
		       has_owners ? NULL : IN_INTERRUPT_FILTER " || " NOT_A_RECORDER("COMM"));
}

int event_stacks_enable(struct ruler *ruler, u32 id, u32 tracefs_id, const char *name)
{
	bool enters = !strncmp(name, "syscalls:sys_enter", strlen("syscalls:sys_enter"));
	bool exits = !strncmp(name, "syscalls:sys_exit", strlen("syscalls:sys_exit"));
	u8 end = enters | exits << 1;
	/* In a trace that is being taken over, ftrace was there first. */
	bool is_late = ruler->ftrace->state != ruler->ftrace->ledger->trace.state;
	int ret = 0;

	if (!end && is_among("uprobe_events", name)) {
		ret = add_to_tap(ruler, &ruler->uprobes, tracefs_id);
		return ret ? ret : 1;
	}
	if (!is_tapped(ruler, tracefs_id))
		ret = add_to_tap(ruler, &ruler->event_stacks, tracefs_id);
	if (ret)
		return ret;
	ruler->rules[id].tapped = tracefs_id;
	if (is_late || (!end && is_among("kprobe_events", name)))
		setbit(ruler->late_types, tracefs_id);
	if (is_late || !(end & ~ruler->tapped_syscall_ends))
		return 0;
	ruler->tapped_syscall_ends |= end;
	return put_syscalls_last(&ruler->ftrace->instance);
}

void event_stacks_forget(struct ruler *ruler)
{
	struct stacks **stacks;

	map_for_each(stacks, &ruler->held)
		stacks_free(&ruler->maker, *stacks);
	map_release(&ruler->held);
}

/* Every CPU has an idle task with the same tid. */
#define HELD_KEY(type, tid, cpu) MAP_KEY(type, tid, (tid) ? 0 : (cpu))

void event_stacks_reach(struct ruler *ruler, u64 time)
{
	const struct sample *sample;

	while ((sample = tap_next(ruler->event_stacks, time))) {
		struct stacks **held;

		if (sample->lost || isset(ruler->late_types, sample_type(sample)))
			continue;
		if (ruler->held.count == HELD_MAX)
			event_stacks_forget(ruler);
		held = map_value(map_add(&ruler->held,
					 HELD_KEY(sample_type(sample), sample->tid, sample->cpu)));
		if (!held)
			continue;
		stacks_free(&ruler->maker, *held);
		*held = stacks_new(&ruler->maker, sample, true);
	}
}

static bool is_after_next_record(const struct source *source, u64 time)
{
	struct kernel_page page = source->page;
	struct kernel_record record;

	return page_next(&page, &record, false) && record.time < time;
}

static struct stacks *look_ahead(struct ruler *ruler, u32 cpu, const struct packed_event *event)
{
	const struct sample *sample;

	if (!ruler->event_stacks || event->time < ruler->tapped_since)
		return NULL;
	while (!(sample = tap_peek(ruler->event_stacks, cpu, ruler->rules[event->id].tapped,
				   event->task->record.tid))) {
		if (clock_ns(CLOCK_BOOTTIME) - event->time > UNDER_WAY_NS)
			return NULL;
		usleep(100);
	}
	/* Perf takes no sample within another, so this one may be a later event's. */
	if (is_after_next_record(ruler->ftrace->lanes[cpu]->source, sample->time))
		return NULL;
	return stacks_new(&ruler->maker, sample, true);
}

struct stacks *event_stacks_take(struct ruler *ruler, u32 cpu, const struct packed_event *event)
{
	u16 type = ruler->rules[event->id].tapped;
	struct map_entry *entry;
	struct stacks *stacks;

	if (isset(ruler->late_types, type))
		return look_ahead(ruler, cpu, event);
	entry = map_find(&ruler->held, HELD_KEY(type, event->task->record.tid, cpu));
	if (!entry)
		return NULL;
	stacks = *(struct stacks **)map_value(entry);
	map_remove(&ruler->held, entry);
	if (!stacks || stacks->time + STALE_NS > event->time)
		return stacks;
	stacks_free(&ruler->maker, stacks);
	return NULL;
}
