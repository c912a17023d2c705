// SPDX-License-Identifier: MIT
#include "consumer/analysis/findings/speech.h"

#include "consumer/model/files/files.h"

void say_task(const struct speech *speech, const struct who *task)
{
	say(speech, "%s (%d)", task->comm, task->tid);
}

void say_call(const struct speech *speech, const struct wait *wait)
{
	struct model *model = speech->findings->model;
	const char *path = NULL;

	if (wait->file && model->has.descriptor_calls)
		path = file_known_name(model, wait->file);
	if (wait->call)
		say(speech, " in %s", wait->call);
	if (wait->call && path)
		say(speech, " of %s", path);
}

void say_lead(const struct speech *speech, const char *verb)
{
	const struct stall *stall = speech->stall;

	say_task(speech, &stall->victim);
	say(speech, " %s %s%s", verb,
	    stall->wait.when.extent == EXTENT_UNFINISHED ? "at least " : "",
	    LENGTH(stall->duration));
}

static void say_hindered(const struct speech *speech)
{
	const struct origin *origin = speech->origin;

	if (origin->partly_examined)
		say(speech, "%.0f%% of the %s that could be examined",
		    100.0 * (double)origin->hindered_ns / (double)origin->examined_ns,
		    LENGTH(origin->examined_ns));
	else if (origin->hindered_ns >= (origin->wait.when.end - origin->wait.when.start) / 20 * 19)
		say(speech, "nearly all of that time");
	else
		say(speech, "%s of that time", LENGTH(origin->hindered_ns));
}

static void say_blocker(const struct speech *speech)
{
	const struct origin *origin = speech->origin;
	bool crowd = origin->blockers > 1 && origin->hindered_ns < origin->examined_ns / 2;

	if (crowd)
		say(speech, " behind %s%s other tasks, above all ",
		    origin->partly_examined ? "at least " : "", value_count(origin->blockers).text);
	else
		say(speech, " behind %s",
		    origin->blocker_prio < PRIO_FAIR ? "the real-time task " : "");
	say_task(speech, &origin->blocker);
	say(speech, ", which ran for ");
	say_hindered(speech);
}

static void say_quota(const struct speech *speech)
{
	const struct origin *origin = speech->origin;
	const char *cgroup = origin->quota ? origin->quota->cgroup : origin->cgroup;

	say(speech, " because its cgroup%s%s had used up its CPU quota", cgroup ? " " : "",
	    cgroup ?: "");
	if (origin->quota)
		say(speech, " of %s in every %s", LENGTH(origin->quota->quota_ns),
		    LENGTH(origin->quota->period_ns));
}

void say_runnable(const struct speech *speech)
{
	const struct origin *origin = speech->origin;

	say(speech, " for CPU %u", origin->wait.cpu);
	switch (origin->hindrance) {
	case HINDRANCE_TASK:
		say_blocker(speech);
		break;
	case HINDRANCE_INTERRUPT:
		say(speech, " while %s took ", origin->interrupt->title);
		say_hindered(speech);
		break;
	case HINDRANCE_QUOTA:
		say_quota(speech);
		break;
	case HINDRANCE_REAL_TIME_LIMIT:
		say(speech, " because real-time tasks had used up the share of it that the kernel "
			    "allows them (kernel.sched_rt_runtime_us)");
		break;
	case HINDRANCE_FAIR_SERVER:
		say(speech,
		    " because the kernel gave ordinary tasks the share of it that it keeps for "
		    "them (sched/fair_server in debugfs)");
		break;
	case HINDRANCE_DEADLINE:
		say(speech,
		    " because it had used up the runtime of its SCHED_DEADLINE period, or had "
		    "yielded the rest");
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
	if (origin->may_be_quota)
		say(speech,
		    " Check cpu.max and cpu.weight of the cgroup %s, which may have held it back.",
		    origin->cgroup);
}

void say_request(const struct speech *speech)
{
	const struct wait *wait = &speech->origin->wait;
	const struct transfer *request = &wait->transfer;
	u64 waited = wait->when.end - wait->when.start;

	if (speech->stall->rounds > 1)
		say(speech, " for %s block requests, one after another. The longest wait was for",
		    value_count(speech->stall->rounds).text);
	else
		say(speech, " for a block request:");
	say(speech, " a %s", request->operation);
	if (request->bytes)
		say(speech, " of %s", value_size(request->bytes).text);
	say(speech, " on %s", system_disk_name(speech->findings->model, request->device));
	if (request->duration)
		say(speech, ", which took the disk %s", LENGTH(request->duration));
	say(speech, ".");
	if (request->duration && request->duration < waited / 2 && wait->uninterruptible &&
	    speech->stall->rounds == 1)
		say(speech, " For the rest, the request had not yet been sent to the disk.");
}

void say_remedy(const struct speech *speech)
{
	const struct recorded *has = &speech->findings->model->has;

	if (has->requests && has->call_entries && has->reclaim)
		say(speech,
		    " It was neither a disk nor reclaim: to see where in the kernel it waited, "
		    "record with --stacks sched_switch.");
	else
		say(speech, " These events cannot show what for: record with -e default%s%s%s.",
		    has->requests ? "" : ",block", has->call_entries ? "" : ",syscalls",
		    has->reclaim ? "" : ",memory");
}

void say_woken(const struct speech *speech, const struct wait *wait)
{
	if (wait->waker.interrupt)
		say(speech, ", until %s woke it", wait->waker.interrupt->title);
}

void say_origin(const struct speech *speech)
{
	const struct origin *origin = speech->origin;
	static const char *const states[] = {
		[WAIT_SLEEP] = "asleep",
		[WAIT_BLOCKED] = "blocked",
		[WAIT_DISK] = "waiting for disks",
		[WAIT_RUNNABLE] = "waiting for a CPU",
		[WAIT_INTERRUPTED] = "held up by interrupts",
		[WAIT_RECLAIM] = "reclaiming memory",
		[DOING_WORK] = "running",
	};
	u64 longest = origin->wait.when.end - origin->wait.when.start;

	if (origin->doing == DOING_UNKNOWN) {
		say(speech, " does not appear in the trace for most of that time.");
		return;
	}
	if (origin->has_wait && (origin->doing == WAIT_RUNNABLE || origin->doing == WAIT_DISK)) {
		if (longest < origin->ns / 10 * 9)
			say(speech, " was %s for %s of that time. At worst it",
			    states[origin->doing], LENGTH(origin->ns));
		say(speech, " waited");
		if (origin->doing == WAIT_DISK) {
			say_request(speech);
		} else {
			say(speech, " %s", LENGTH(longest));
			say_runnable(speech);
		}
		return;
	}
	say(speech, " was %s", states[origin->doing]);
	if (origin->has_wait && origin->doing <= WAIT_BLOCKED)
		say_call(speech, &origin->wait);
	say(speech, " for %s of that time", LENGTH(origin->ns));
	if (origin->has_wait && origin->doing == WAIT_INTERRUPTED)
		say(speech, ", above all by %s", origin->wait.waker.interrupt->title);
	else if (origin->has_wait)
		say_woken(speech, &origin->wait);
	say(speech, ".");
	if (origin->doing == WAIT_BLOCKED)
		say_remedy(speech);
}

void say_rounds(const struct speech *speech, const char *what)
{
	const struct stall *stall = speech->stall;

	if (stall->rounds > 1)
		say(speech, " That took %s %s within %s.", value_count(stall->rounds).text, what,
		    LENGTH(stall->wait.when.end - stall->wait.when.start));
}

static void say_circumstances(const struct speech *speech)
{
	const struct stall *stall = speech->stall;

	if (stall->wait.when.extent == EXTENT_UNFINISHED)
		say(speech, " It was still waiting at the end.");
	if (stall->khz && !stall->limit_khz)
		say(speech, " CPU %u %s %s.", stall->wait.cpu,
		    stall->khz_is_mean ? "averaged" : "was at", report_khz(stall->khz).text);
	if (stall->duration < stall->wait.when.error)
		say(speech, " The length is less than its time error, which is %s.",
		    stall->wait.when.error == UINT64_MAX ? "unknown" :
							   LENGTH(stall->wait.when.error));
	if (stall->others)
		say(speech, " The same held up %s%u other task%s.",
		    speech->findings->floor >= stall->threshold ? "at least " : "", stall->others,
		    plural(stall->others));
	if (stall->count > 1)
		say(speech, " It had %s stalls of this kind, %s in all.",
		    value_count(stall->count).text, LENGTH(stall->total));
}

const char *stall_sentences(struct findings *findings, const struct stall *stall)
{
	char *text = NULL;
	size_t length;
	struct speech speech = { findings, stall, &stall->origin, open_memstream(&text, &length) };

	if (speech.out) {
		if (stall->occasion)
			say(&speech, "%s, ", stall->occasion);
		stall->kind->tell(&speech);
		say_circumstances(&speech);
		findings->report->failed |= fclose(speech.out) != 0;
	}
	return report_own(findings->report, text) ?: "";
}
