// SPDX-License-Identifier: MIT
#include "consumer/analysis/findings/speech.h"

#include "consumer/model/files/files.h"

#define PARTS_TOLD 3
#define OTHER_PARTS 10 /* a lesser part is told if it is more than one in so many of the largest */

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

void say_purpose(const struct speech *speech, const struct wait *wait)
{
	say_call(speech, wait);
	if (wait->note.phrase)
		say(speech, " %s", wait->note.phrase);
}

void say_author(const struct speech *speech, const struct wait *wait)
{
	if (!wait->author.serial)
		return;
	say(speech, " The task behind that is ");
	say_task(speech, &wait->author);
	say(speech, ".");
}

static void say_sum(const struct speech *speech)
{
	const struct stall *stall = speech->stall;
	const struct account *account = &stall->account;

	if (stall->namesakes)
		say(speech, " and %s more of that name", value_count(stall->namesakes).text);
	say(speech, " %s %s in %s %s of one kind within %s. In %s it",
	    stall->is_mere ? "spent" : "lost", LENGTH(account->total_ns),
	    value_count(account->count).text, stall->is_mere ? "stretches" : "stalls",
	    LENGTH(when_length(&account->when)),
	    stall->duration >= account->longest_ns ? "the longest" : "one of them");
}

void say_lead(const struct speech *speech, const char *verb)
{
	const struct stall *stall = speech->stall;

	say_task(speech, &stall->victim);
	if (stall->namesakes || (stall->account.count > 1 &&
				 stall->account.total_ns > stall->account.longest_ns / 4 * 5))
		say_sum(speech);
	say(speech, " %s %s%s", verb,
	    stall->wait.when.extent == EXTENT_UNFINISHED ? "at least " : "",
	    LENGTH(stall->duration));
}

/* "load (main > load > read > io_schedule)" */
static void say_spot(const struct speech *speech, const struct spot *spot)
{
	const char *names[] = { spot->caller, spot->function, spot->call, spot->kernel };
	const char *lead = " (";

	say(speech, "%s", spot->function);
	if (!spot->caller && !spot->call && !spot->kernel)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (!names[i])
			continue;
		say(speech, "%s%s", lead, names[i]);
		lead = " \u2192 ";
	}
	say(speech, ")");
}

/* ", mostly in f" */
static void say_sampled_spot(const struct speech *speech)
{
	struct winner blame = stall_blame(speech->stall);

	if (!blame.total)
		return;
	if (!blame.spot) {
		say(speech, ", in many different functions");
		return;
	}
	say(speech, ", %s in ", blame.ns > blame.total / 2 ? "mostly" : "most often");
	say_spot(speech, blame.spot);
}

static void say_hindered(const struct speech *speech)
{
	const struct hindrance *found = &speech->origin->example.hindrance;

	if (found->partly_examined)
		say(speech, "%.0f%% of the %s that could be examined",
		    100.0 * (double)found->hindered_ns / (double)found->examined_ns,
		    LENGTH(found->examined_ns));
	else if (found->hindered_ns >= when_length(&speech->origin->example.wait.when) / 20 * 19)
		say(speech, "nearly all of that time");
	else
		say(speech, "%s of that time", LENGTH(found->hindered_ns));
}

static void say_blocker(const struct speech *speech)
{
	const struct hindrance *found = &speech->origin->example.hindrance;
	bool crowd = found->blockers > 1 && found->hindered_ns < found->examined_ns / 2;

	if (crowd)
		say(speech, " behind %s%s other tasks, above all ",
		    found->partly_examined ? "at least " : "", value_count(found->blockers).text);
	else
		say(speech, " behind %s",
		    found->blocker_prio < PRIO_FAIR ? "the real-time task " : "");
	say_task(speech, &found->blocker);
	say(speech, ", which ran for ");
	say_hindered(speech);
	say_sampled_spot(speech);
}

static void say_quota(const struct speech *speech)
{
	const struct hindrance *found = &speech->origin->example.hindrance;
	const char *cgroup = found->quota ? found->quota->cgroup : found->cgroup;

	say(speech, " because its cgroup%s%s had used up its CPU quota", cgroup ? " " : "",
	    cgroup ?: "");
	if (found->quota)
		say(speech, " of %s in every %s", LENGTH(found->quota->quota_ns),
		    LENGTH(found->quota->period_ns));
}

void say_runnable(const struct speech *speech)
{
	const struct hindrance *found = &speech->origin->example.hindrance;

	say(speech, " for CPU %u", speech->origin->example.wait.cpu);
	switch (found->kind) {
	case HINDRANCE_TASK:
		say_blocker(speech);
		break;
	case HINDRANCE_INTERRUPT:
		say(speech, " while %s took ", found->interrupt->title);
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
	if (found->may_be_quota)
		say(speech,
		    " Check cpu.max and cpu.weight of the cgroup %s, which may have held it back.",
		    found->cgroup);
}

void say_request(const struct speech *speech)
{
	const struct wait *wait = &speech->origin->example.wait;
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
		    "record with -e explain.");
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

/* Goes on from the task's name, about a share that has a wait for a CPU or a disk. */
static void say_worst_wait(const struct speech *speech)
{
	const struct origin *origin = speech->origin;
	u64 longest = when_length(&origin->example.wait.when);

	if (longest < origin->share.ns / 10 * 9)
		say(speech, " was %s for %s of that time. At worst it",
		    cause_words[origin->share.cause].state, LENGTH(origin->share.ns));
	say(speech, " waited");
	if (origin->share.cause == CAUSE_BLOCK) {
		say_call(speech, &origin->example.wait);
		say_request(speech);
		if (origin->depth && origin->share.winner.spot) {
			say(speech, " That was in ");
			say_spot(speech, origin->share.winner.spot);
			say(speech, ".");
		}
	} else {
		say(speech, " %s", LENGTH(longest));
		say_runnable(speech);
	}
}

void say_heat(const struct speech *speech)
{
	const struct heat_cap *heat = speech->origin->heat;

	if (heat->zone)
		say(speech, " The thermal zone %s had reached %.0f \u00b0C.", heat->zone,
		    heat->millidegrees / 1000.0);
	if (!heat->heater.serial)
		return;
	say(speech, " The CPUs had been heated above all by ");
	say_task(speech, &heat->heater);
	say(speech, ", with %u%% of their work.", heat->heater_percent);
}

void say_origin(const struct speech *speech)
{
	const struct origin *origin = speech->origin;
	const struct wait *wait = origin->has_example ? &origin->example.wait : NULL;
	const struct share *share = &origin->share;

	if (share->cause == CAUSE_UNSEEN) {
		say(speech, " does not appear in the trace for most of that time.");
		return;
	}
	if (wait && (wait->kind == WAIT_RUNNABLE || share->cause == CAUSE_BLOCK)) {
		say_worst_wait(speech);
		return;
	}
	say(speech, " was %s",
	    wait && wait->note.phrase ? "waiting" : cause_words[share->cause].state);
	if (wait)
		say_purpose(speech, wait);
	say(speech, "%s for %s of that time", wait && wait->note.phrase ? "," : "",
	    LENGTH(share->ns));
	if (wait && share->cause == CAUSE_INTERRUPT)
		say(speech, ", above all by %s", wait->waker.interrupt->title);
	else if (wait && !wait->reason)
		say_woken(speech, wait);
	if (wait && share->winner.spot) {
		say(speech, ". That was in ");
		say_spot(speech, share->winner.spot);
	} else if (!wait) {
		say_sampled_spot(speech);
	}
	say(speech, ".");
	if (origin->heat)
		say_heat(speech);
	if (wait)
		say_author(speech, wait);
	if (share->cause == CAUSE_BLOCKED && !share->winner.spot)
		say_remedy(speech);
}

void say_chain(const struct speech *speech)
{
	bool is_owed = speech->stall->wait.when.extent == EXTENT_UNFINISHED;
	const struct origin *origin = speech->origin;

	say(speech, is_owed ? ", which " : ", until ");
	say_task(speech, &origin->chain[0]);
	say(speech, is_owed ? " had not given. " : " woke it. ");
	for (u32 i = 1; i < origin->depth; i++) {
		say(speech,
		    i == 1 ? "That task had itself waited for " : ", which had waited for ");
		say_task(speech, &origin->chain[i]);
	}
	say(speech, origin->depth > 1 ? ", which" : "That task");
	if (!origin->share.task.serial)
		say(speech, " had waited for many others, of which one or another");
	say_origin(speech);
}

void say_largest_part(const struct speech *speech, const char *subject)
{
	say(speech, "%s", subject);
	if (speech->origin->depth) {
		say(speech, " waited above all for ");
		say_task(speech, &speech->origin->share.task);
		say(speech, ", which");
	} else if (!speech->origin->share.task.serial) {
		say(speech, " waited for many others, of which one or another");
	}
	say_origin(speech);
}

void say_rounds(const struct speech *speech, const char *what)
{
	const struct stall *stall = speech->stall;

	if (stall->rounds > 1)
		say(speech, " That took %s %s within %s.", value_count(stall->rounds).text, what,
		    LENGTH(stall->wait.when.end - stall->wait.when.start));
}

static void say_other_parts(const struct speech *speech)
{
	const struct split *path = &speech->stall->path;
	u64 least = speech->origin->share.ns / OTHER_PARTS;
	u32 told = 0;

	for (u32 i = 0; i < MIN(path->count, PARTS_TOLD) && path->shares[i].ns > least; i++) {
		const struct share *share = &path->shares[i];

		if (i == speech->stall->blamed)
			continue;
		say(speech, told++ ? ", and " : " Besides, ");
		if (share->task.serial)
			say_task(speech, &share->task);
		say(speech, "%s %s for %s", share->task.serial ? " was" : "many others were",
		    cause_words[share->cause].state, LENGTH(share->ns));
	}
	if (told)
		say(speech, ".");
}

static void say_places(const struct speech *speech)
{
	const struct stall *stall = speech->stall;

	if (stall->spot && !stall->kind->is_stretch) {
		say(speech, " %s was in ", stall->victim.comm);
		say_spot(speech, stall->spot);
		say(speech, ".");
	}
	if (stall->waker_spot && stall->wait.intent == INTENT_LOCK && speech->origin->depth == 1)
		say(speech, " %s let go in %s.", stall->wait.waker.task.comm,
		    stall->waker_spot->function);
}

static void say_circumstances(const struct speech *speech)
{
	const struct stall *stall = speech->stall;

	if (stall->wait.when.extent == EXTENT_UNFINISHED)
		say(speech, " It %s at the end.",
		    stall->kind->is_stretch ? "had not finished" : "was still waiting");
	if (stall->khz && !stall->limit_khz && !stall->origin.depth)
		say(speech, " CPU %u %s %s.", stall->wait.cpu,
		    stall->khz_is_mean ? "averaged" : "was at", report_khz(stall->khz).text);
	if (stall->wait.when.error == UINT64_MAX)
		say(speech, " Its time error is unknown.");
	else if (stall->duration < stall->wait.when.error)
		say(speech, " The length is less than its time error, which is %s.",
		    LENGTH(stall->wait.when.error));
	if (stall->others)
		say(speech, " The same held up %s%u other task%s.",
		    speech->findings->has_dropped_findings ? "at least " : "", stall->others,
		    plural(stall->others));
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
		say_other_parts(&speech);
		say_places(&speech);
		say_circumstances(&speech);
		findings->report->failed |= fclose(speech.out) != 0;
	}
	return report_own(findings->report, text) ?: "";
}
