// SPDX-License-Identifier: MIT
/* A stall in words: who waited, how long and for what; and what to record if that is not known. */
#include "consumer/model/descriptors.h"

#define LENGTH(ns) (report_length(ns).text)

struct speech {
	struct analysis *analysis;
	const struct stall *stall;
	const struct cause *cause;
	FILE *out;
};

#define say(speech, ...) fprintf((speech)->out, __VA_ARGS__)

static void say_task(const struct speech *speech, struct named task)
{
	say(speech, "%s (%d)", task.comm, task.actor->task.tid);
}

static void say_call(const struct speech *speech, const struct wait *wait)
{
	const char *path = wait->file && speech->analysis->follows_descriptors ?
				   file_known_name(speech->analysis, wait->file) :
				   NULL;

	if (wait->call)
		say(speech, " in %s%s%s", wait->call, path ? " of " : "", path ?: "");
}

/* "VICTIM waited 20 ms" */
static void say_lead(const struct speech *speech, const char *verb)
{
	const struct stall *stall = speech->stall;

	say_task(speech, stall->victim);
	say(speech, " %s %s%s", verb, stall->wait.unfinished ? "at least " : "",
	    LENGTH(stall->duration));
}

static void say_hindered(const struct speech *speech)
{
	const struct cause *cause = speech->cause;

	if (cause->partly_examined)
		say(speech, "%.0f%% of the last %s",
		    100.0 * (double)cause->hindered_ns / (double)cause->examined_ns,
		    LENGTH(cause->examined_ns));
	else if (cause->hindered_ns >= (cause->wait.end - cause->wait.start) / 20 * 19)
		say(speech, "nearly all of that time");
	else
		say(speech, "%s of that time", LENGTH(cause->hindered_ns));
}

static void say_blocker(const struct speech *speech)
{
	const struct cause *cause = speech->cause;
	bool crowd = cause->blockers > 1 && cause->hindered_ns < cause->examined_ns / 2;

	if (crowd)
		say(speech, " behind %u other tasks, above all ", cause->blockers);
	else
		say(speech, " behind %s",
		    cause->blocker_prio < PRIO_FAIR ? "the real-time task " : "");
	say_task(speech, cause->blocker);
	say(speech, ", which ran for ");
	say_hindered(speech);
}

static void say_quota(const struct speech *speech)
{
	const struct cause *cause = speech->cause;
	const char *cgroup = cause->quota ? cause->quota->cgroup : cause->cgroup;

	say(speech, " because its cgroup%s%s had used up its CPU quota", cgroup ? " " : "",
	    cgroup ?: "");
	if (cause->quota)
		say(speech, " of %s in every %s", LENGTH(cause->quota->quota_ns),
		    LENGTH(cause->quota->period_ns));
}

/* Goes on from "waited 20 ms". */
static void say_runnable(const struct speech *speech)
{
	const struct cause *cause = speech->cause;

	say(speech, " for CPU %u", cause->wait.cpu);
	switch (cause->hindrance) {
	case HINDRANCE_TASK:
		say_blocker(speech);
		break;
	case HINDRANCE_INTERRUPT:
		say(speech, " while %s took ", interrupt_title(speech->analysis, cause->interrupt));
		say_hindered(speech);
		break;
	case HINDRANCE_QUOTA:
		say_quota(speech);
		break;
	case HINDRANCE_REAL_TIME_LIMIT:
		say(speech, " because real-time tasks had used up the share of it that the kernel "
			    "allows them (kernel.sched_rt_runtime_us)");
		break;
	case HINDRANCE_IDLE:
		say(speech,
		    ", although that was idle. The CPU was slow to wake, or a hypervisor or "
		    "firmware had it");
		break;
	case HINDRANCE_UNKNOWN:
		say(speech, ". The trace does not show what ran there");
		break;
	}
	say(speech, ".");
	if (cause->may_be_quota)
		say(speech,
		    " Check cpu.max and cpu.weight of the cgroup %s, which may have held it back.",
		    cause->cgroup);
}

static void say_request(const struct speech *speech)
{
	const struct wait *wait = &speech->cause->wait;
	const struct request *request = &wait->request;
	u64 waited = wait->end - wait->start;

	if (speech->stall->rounds > 1)
		say(speech, " for %s block requests, one after another. The longest wait was for",
		    value_count(speech->stall->rounds).text);
	else
		say(speech, " for a block request:");
	say(speech, " a %s", request->operation);
	if (request->bytes)
		say(speech, " of %s", value_size(request->bytes).text);
	say(speech, " on %s", disk_name(speech->analysis, request->device));
	if (request->duration)
		say(speech, ", which took the disk %s", LENGTH(request->duration));
	say(speech, ".");
	if (request->duration && request->duration < waited / 2 && wait->uninterruptible &&
	    speech->stall->rounds == 1)
		say(speech, " For the rest, the request had not yet been sent to the disk.");
}

static void say_reclaim(const struct speech *speech)
{
	static const char *const words[] = {
		[RECLAIM_DIRECT] = "reclaiming memory, because too little was free",
		[RECLAIM_CGROUP] = "reclaiming memory, because its cgroup was at its memory limit",
		[RECLAIM_COMPACTION] =
			"compacting memory, because too little of it was in one piece",
	};

	say(speech, " %s.", words[speech->cause->wait.reclaim]);
}

/* Names the events that the trace lacks, of those that could tell more. */
static void say_remedy(const struct speech *speech)
{
	const bool *has = speech->analysis->has;

	if (has[EVENT_REQUEST] && has[EVENT_CALL_ENTRY] && has[EVENT_RECLAIM])
		say(speech,
		    " It was neither a disk nor reclaim: to see where in the kernel it waited, "
		    "record with --stacks sched_switch.");
	else
		say(speech, " These events cannot show what for: record with -e default%s%s%s.",
		    has[EVENT_REQUEST] ? "" : ",block", has[EVENT_CALL_ENTRY] ? "" : ",syscalls",
		    has[EVENT_RECLAIM] ? "" : ",memory");
}

static void say_woken(const struct speech *speech, const struct wait *wait)
{
	if (wait->interrupt)
		say(speech, ", until %s woke it",
		    interrupt_title(speech->analysis, wait->interrupt));
}

/* What the last of the chain was doing. Goes on from its name. */
static void say_root(const struct speech *speech)
{
	const struct cause *cause = speech->cause;
	static const char *const states[] = {
		[WAIT_SLEEP] = "asleep",
		[WAIT_BLOCKED] = "blocked",
		[WAIT_DISK] = "waiting for disks",
		[WAIT_RUNNABLE] = "waiting for a CPU",
		[WAIT_INTERRUPTED] = "held up by interrupts",
		[WAIT_RECLAIM] = "reclaiming memory",
		[WAIT_NONE] = "running",
	};
	u64 longest = cause->wait.end - cause->wait.start;

	if (cause->kind == WAIT_UNKNOWN) {
		say(speech, " does not appear in the trace for most of that time.");
		return;
	}
	if (cause->has_wait && (cause->kind == WAIT_RUNNABLE || cause->kind == WAIT_DISK)) {
		if (longest < cause->ns / 10 * 9)
			say(speech, " was %s for %s of that time. At worst it", states[cause->kind],
			    LENGTH(cause->ns));
		say(speech, " waited");
		if (cause->kind == WAIT_DISK) {
			say_request(speech);
		} else {
			say(speech, " %s", LENGTH(longest));
			say_runnable(speech);
		}
		return;
	}
	say(speech, " was %s", states[cause->kind]);
	if (cause->has_wait && cause->kind <= WAIT_BLOCKED)
		say_call(speech, &cause->wait);
	say(speech, " for %s of that time", LENGTH(cause->ns));
	if (cause->has_wait && cause->kind == WAIT_INTERRUPTED)
		say(speech, ", above all by %s",
		    interrupt_title(speech->analysis, cause->wait.interrupt));
	else if (cause->has_wait)
		say_woken(speech, &cause->wait);
	say(speech, ".");
	if (cause->kind == WAIT_BLOCKED)
		say_remedy(speech);
}

static void say_chain(const struct speech *speech)
{
	const struct cause *cause = speech->cause;

	say(speech, ", until ");
	say_task(speech, cause->chain[0]);
	say(speech, " woke it. ");
	for (u32 i = 1; i < cause->depth; i++) {
		say(speech,
		    i == 1 ? "That task had itself waited for " : ", which had waited for ");
		say_task(speech, cause->chain[i]);
	}
	say(speech, cause->depth > 1 ? ", which" : "That task");
	say_root(speech);
}

static void say_sleep(const struct speech *speech)
{
	const struct stall *stall = speech->stall;
	const struct wait *wait = &stall->wait;
	bool plain = stall->kind != STALL_ASLEEP && wait->kind != WAIT_BLOCKED;

	say_lead(speech, plain		       ? "waited" :
			 wait->uninterruptible ? "was blocked for" :
						 "slept for");
	say_call(speech, wait);
	if (stall->kind == STALL_LOCK)
		say(speech, " for a lock");
	if (wait->kind == WAIT_DISK) {
		say_request(speech);
	} else if (speech->cause->depth) {
		say_chain(speech);
	} else {
		say_woken(speech, wait);
		say(speech, ".");
		if (stall->kind == STALL_BLOCKED)
			say_remedy(speech);
	}
	if (stall->kind == STALL_ASLEEP && speech->cause->depth && !wait->call)
		say(speech,
		    " It may have been waiting for a lock, or only for work: to tell, record "
		    "with -e default,syscalls.");
}

static void say_rounds(const struct speech *speech, const char *what)
{
	const struct stall *stall = speech->stall;

	if (stall->rounds > 1)
		say(speech, " That took %s %s within %s.", value_count(stall->rounds).text, what,
		    LENGTH(stall->wait.end - stall->wait.start));
}

static void say_stall(const struct speech *speech)
{
	const struct stall *stall = speech->stall;
	const struct wait *wait = &stall->wait;

	switch (stall->kind) {
	case STALL_RUNNABLE:
		say_lead(speech, "waited");
		say_runnable(speech);
		break;
	case STALL_INTERRUPTED:
		say_lead(speech, "was held up for");
		say(speech, " on CPU %u by %s.", wait->cpu,
		    interrupt_title(speech->analysis, wait->interrupt));
		if (stall->rounds > INTERRUPT_DEPTH)
			say_rounds(speech, "interrupts");
		break;
	case STALL_LATE:
		say_lead(speech, "may have been woken up to");
		say(speech, " late, because %s had CPU %u until then.",
		    interrupt_title(speech->analysis, wait->interrupt), wait->cpu);
		break;
	case STALL_RECLAIM:
		say_lead(speech, "spent");
		say_reclaim(speech);
		say_rounds(speech, "rounds");
		break;
	case STALL_SLOWED:
		say_lead(speech, "ran for");
		say(speech, " on CPU %u while a frequency limit held that at %s, of a possible %s.",
		    wait->cpu, report_khz(wait->khz).text, report_khz(stall->top_khz).text);
		break;
	case STALL_NONE:
		if (!stall->victim.actor || speech->cause->kind == WAIT_UNKNOWN) {
			say(speech, "no task was seen to be held up.");
			break;
		}
		say(speech, "no stall: ");
		say_task(speech, stall->victim);
		say_root(speech);
		break;
	default:
		say_sleep(speech);
		break;
	}
}

static void say_circumstances(const struct speech *speech)
{
	const struct stall *stall = speech->stall;

	if (stall->wait.unfinished)
		say(speech, " It was still waiting at the end.");
	if (stall->wait.khz && stall->kind != STALL_SLOWED)
		say(speech, " CPU %u was at %s.", stall->wait.cpu,
		    report_khz(stall->wait.khz).text);
	if (stall->duration < stall->wait.error && stall->kind != STALL_NONE)
		say(speech, " The length is less than its time error, which is %s.",
		    stall->wait.error == UINT64_MAX ? "unknown" : LENGTH(stall->wait.error));
	if (stall->others)
		say(speech, " The same held up %u other task%s.", stall->others,
		    plural(stall->others));
	if (stall->count > 1)
		say(speech, " It had %s stalls of this kind, %s in all.",
		    value_count(stall->count).text, LENGTH(stall->total));
}

const char *stall_sentences(struct analysis *analysis, const struct stall *stall)
{
	char *text = NULL;
	size_t length;
	struct speech speech = { analysis, stall, &stall->cause, open_memstream(&text, &length) };

	if (speech.out) {
		if (stall->occasion)
			say(&speech, "%s, ", stall->occasion);
		say_stall(&speech);
		say_circumstances(&speech);
		analysis->report->failed |= fclose(speech.out) != 0;
	}
	return report_own(analysis->report, text) ?: "";
}

const char *stall_cause_word(const struct stall *stall)
{
	static const char *const by_kind[] = {
		[STALL_INTERRUPTED] = "interrupt", [STALL_LATE] = "interrupt",
		[STALL_RECLAIM] = "reclaim",	   [STALL_LOCK] = "lock",
		[STALL_SLOWED] = "frequency",	   [STALL_NONE] = "none",
	};
	static const char *const by_hindrance[] = {
		[HINDRANCE_UNKNOWN] = "runnable",    [HINDRANCE_TASK] = "runnable",
		[HINDRANCE_INTERRUPT] = "interrupt", [HINDRANCE_IDLE] = "idle",
		[HINDRANCE_QUOTA] = "quota",	     [HINDRANCE_REAL_TIME_LIMIT] = "quota",
	};

	if (by_kind[stall->kind])
		return by_kind[stall->kind];
	if (stall->kind == STALL_RUNNABLE)
		return by_hindrance[stall->cause.hindrance];
	if (stall->cause.kind == WAIT_DISK)
		return "block";
	if (stall->cause.depth)
		return "wakers";
	return stall->kind == STALL_BLOCKED ? "unknown" : "none";
}

struct named stall_culprit(const struct stall *stall)
{
	const struct cause *cause = &stall->cause;

	if (cause->hindrance == HINDRANCE_TASK)
		return cause->blocker;
	if (cause->depth && (cause->kind != WAIT_DISK || stall->kind != STALL_BLOCKED))
		return cause->chain[cause->depth - 1];
	return named(NULL);
}
