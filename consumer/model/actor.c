// SPDX-License-Identifier: MIT
#include "consumer/analysis/report/analysis.h"
#include "consumer/base/array.h"

#define PAST_MAX 32

struct remembered {
	struct wait wait;
	u64 waited[WAIT_KINDS]; /* the task's totals before it */
};

static bool starts_with_any(const char *text, const char *const *prefixes)
{
	for (; *prefixes; prefixes++)
		if (!strncmp(text, *prefixes, strlen(*prefixes)))
			return true;
	return false;
}

/* Events do not tell a kernel thread from a program's, so its name has to. */
static bool is_kernel_name(const char *comm)
{
	static const char *const prefixes[] = {
		"kworker/",   "ksoftirqd/", "migration/",    "cpuhp/",	  "idle_inject/",
		"irq/",	      "irq_work/",  "ktimers/",	     "rcu_",	  "rcuc/",
		"rcub/",      "rcuo",	    "kthreadd",	     "kswapd",	  "kcompactd",
		"khugepaged", "khungtaskd", "kauditd",	     "kdevtmpfs", "ksmd",
		"jbd2/",      "xfsaild/",   "btrfs-",	     "scsi_eh_",  "oom_reaper",
		"sugov:",     "napi/",	    "dmcrypt_write", "watchdogd", NULL
	};

	return starts_with_any(comm, prefixes);
}

void actor_name(struct analysis *analysis, struct actor *actor, const struct task *task)
{
	actor->task = *task;
	actor->comm = analysis_text(analysis, task->comm_length ? task->comm : "?");
	actor->selected = !analysis->selector.by_task ||
			  selector_takes_task(&analysis->selector, task);
	actor->of_kernel = is_kernel_name(task->comm);
	actor->of_rubato = !strcmp(task->comm, "rubato") || !strcmp(task->comm, "rubatod") ||
			   !strncmp(task->comm, "rubato-", strlen("rubato-"));
}

struct actor *actor_get(struct analysis *analysis, const struct task *task)
{
	struct actor **latest, *actor;

	if (task->tid <= 0)
		return NULL;
	latest = row_get(analysis->report, &analysis->tids, MAP_KEY(task->tid), sizeof(*latest));
	if (!latest)
		return NULL;
	actor = *latest;
	if (actor && (task->pid < 0 || actor_is_named(actor, task)))
		return actor;
	/* A tid that has another start time is another task. */
	if (!actor || (actor->task.pid >= 0 && actor->task.start_ns != task->start_ns)) {
		actor = row_get(analysis->report, &analysis->actors,
				MAP_KEY(analysis->actors.count), sizeof(*actor));
		if (!actor)
			return NULL;
		actor->number = analysis->actors.count;
		actor->prio = PRIO_NORMAL;
		*latest = actor;
	}
	actor_name(analysis, actor, task);
	return actor;
}

struct actor *actor_by_tid(struct analysis *analysis, const struct task_table *tasks, s32 tid)
{
	const struct task *task = tasks ? task_table_find(tasks, tid) : NULL;

	return actor_get(analysis, task ?: &(struct task){ .tid = tid, .pid = -1 });
}

void actors_release(struct analysis *analysis)
{
	struct actor *actor;

	map_for_each(actor, &analysis->actors) {
		free(actor->past);
		stalls_free(actor->stalls);
	}
	map_release(&analysis->actors);
	map_release(&analysis->tids);
}

/* A later stall can only be about a wait that is long for its age. */
static void drop_least(struct actor *actor, u64 now)
{
	double least_length = 1, least_age = 0;
	u32 least = 0;

	for (u32 i = 0; i < actor->past_count; i++) {
		const struct wait *wait = &actor->past[i].wait;
		double length = (double)(s64)(wait->end - wait->start);
		double age = (double)(s64)(now - wait->start);

		if (length * least_age < least_length * age) {
			least = i;
			least_length = length;
			least_age = age;
		}
	}
	memmove(&actor->past[least], &actor->past[least + 1],
		(--actor->past_count - least) * sizeof(*actor->past));
}

void past_note(struct analysis *analysis, struct actor *actor, const struct wait *wait)
{
	struct remembered *entry;

	/* What happens during reclaim is part of it. */
	if (actor->reclaim_depth)
		return;
	if (wait->end - wait->start >= analysis->notable_ns) {
		if (actor->past_count == PAST_MAX)
			drop_least(actor, wait->end);
		if (array_grow(&actor->past, actor->past_count, sizeof(*actor->past))) {
			analysis->report->failed = true;
			return;
		}
		entry = &actor->past[actor->past_count++];
		entry->wait = *wait;
		memcpy(entry->waited, actor->waited, sizeof(entry->waited));
	}
	actor->waited[wait->kind] += wait->end - wait->start;
}

void past_forget(struct actor *actor, u64 time)
{
	actor->known_since = time;
	actor->past_count = actor->reclaim_depth = 0;
	memset(actor->waited, 0, sizeof(actor->waited));
}

/* The waits that were not remembered count as evenly spread between those that were. */
static void add_between(u64 *spent, const u64 *before, const u64 *after, u64 length, u64 inside)
{
	for (int kind = 0; inside && kind < WAIT_KINDS; kind++)
		spent[kind] += (u64)((double)(after[kind] - before[kind]) * (double)inside /
				     (double)length);
}

struct activity past_main_activity(const struct actor *actor, u64 start, u64 end)
{
	u64 spent[WAIT_UNKNOWN + 1] = { 0 }, waited[WAIT_KINDS] = { 0 }, longest = 0;
	u64 at = actor->known_since, known = overlap(at, end, start, end);
	struct activity main = { WAIT_UNKNOWN };

	for (u32 i = 0; i < actor->past_count; i++) {
		const struct remembered *entry = &actor->past[i];
		const struct wait *wait = &entry->wait;

		add_between(spent, waited, entry->waited, wait->start - at,
			    overlap(at, wait->start, start, end));
		spent[wait->kind] += overlap(wait->start, wait->end, start, end);
		memcpy(waited, entry->waited, sizeof(waited));
		waited[wait->kind] += wait->end - wait->start;
		at = wait->end;
	}
	add_between(spent, waited, actor->waited, end - at, overlap(at, end, start, end));

	spent[WAIT_UNKNOWN] = end - start - known;
	spent[WAIT_NONE] = known;
	for (int kind = 0; kind < WAIT_KINDS; kind++)
		spent[WAIT_NONE] -= MIN(spent[kind], spent[WAIT_NONE]);
	for (int kind = 0; kind <= WAIT_UNKNOWN; kind++)
		if (spent[kind] > main.ns)
			main = (struct activity){ kind, spent[kind] };
	for (u32 i = 0; i < actor->past_count; i++) {
		const struct wait *wait = &actor->past[i].wait;
		u64 inside = overlap(wait->start, wait->end, start, end);

		if (wait->kind == main.kind && inside > longest) {
			longest = inside;
			main.wait = wait;
		}
	}
	return main;
}
