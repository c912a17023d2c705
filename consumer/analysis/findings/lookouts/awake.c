// SPDX-License-Identifier: MIT
/* The machine could not suspend: an attempt failed, or a wakeup source was held for long. */
#include "consumer/analysis/findings/speech.h"
#include "consumer/model/power/attempts.h"
#include "consumer/model/power/holds.h"

/* A source is news if it was held for so long in all, and for this part of the window. */
#define HELD_NS NS_PER_SECOND
#define HELD_PARTS 4
/* A failed suspend ranks as a stall of a minute would. */
#define FAILURE_SCORE (60 * NS_PER_SECOND)

struct awake {
	struct findings *findings;
	struct holds holds;
	struct attempts attempts;
	struct map obstacles;
};

/* All the holds of one source, or all the attempts that one thing defeated. */
struct obstacle {
	const struct stall_kind *kind;
	struct who victim;
	struct wait longest;
	struct account account;
};

static void say_held(const struct speech *speech)
{
	const struct stall *stall = speech->stall;
	const struct wait *wait = &stall->wait;

	say(speech, "The wakeup source %s kept the machine from suspending for %s of %s",
	    wait->note.subject, LENGTH(stall->account.total_ns),
	    LENGTH(speech->findings->report->recorded_ns));
	if (stall->account.count > 1)
		say(speech, ", in %s holds. The longest was %s",
		    value_count(stall->account.count).text, LENGTH(stall->duration));
	say(speech, ".%s", wait->note.phrase);
	if (!wait->author.serial)
		return;
	say(speech, " It was taken by ");
	say_task(speech, &wait->author);
	say(speech, ".");
}

static void say_failed(const struct speech *speech)
{
	const struct stall *stall = speech->stall;

	say_task(speech, &stall->victim);
	say(speech, " tried to suspend the machine");
	if (stall->account.count > 1)
		say(speech, " %s times", value_count(stall->account.count).text);
	say(speech, ", and the kernel gave up%s.", stall->wait.note.phrase);
}

static const struct stall_kind held = {
	say_held, .word = "suspend",
	.advice = "Have its driver or program let go of it sooner. "
		  "--view energy shows what the machine used meanwhile."
};

static const struct stall_kind failed = {
	say_failed, .word = "suspend", .stands_alone = true,
	.advice = "Look at that device or wakeup source, and at the kernel's log of that moment. "
		  "A device's power/wakeup file in sysfs can forbid it to wake the machine."
};

static void add(struct awake *awake, const struct stall_kind *kind, struct who victim,
		const struct wait *wait)
{
	struct model *model = awake->findings->model;
	u64 ns = when_length(&wait->when);
	struct obstacle *obstacle;
	struct account *account;

	obstacle = model_row(model, &awake->obstacles,
			     MAP_KEY(KEY_OF(kind), KEY_OF(wait->note.subject)));
	if (!obstacle)
		return;
	account = &obstacle->account;
	if (!account->count++)
		account->when = wait->when;
	account->when.end = wait->when.end;
	account->total_ns += ns;
	if (ns < account->longest_ns)
		return;
	account->longest_ns = ns;
	obstacle->kind = kind;
	obstacle->victim = victim;
	obstacle->longest = *wait;
}

static void on_hold_begun(void *self, const struct hold *hold)
{
	attempts_meet_source(&((struct awake *)self)->attempts, hold->name);
}

static const char *ends_of(const struct hold *hold)
{
	if (hold->when.extent != EXTENT_HEADLESS)
		return hold->is_open ? " It was still held at the end." : "";
	return hold->is_open ? " It was held from before the trace until its end." :
			       " It was held from before the trace.";
}

static void on_hold(void *self, const struct hold *hold)
{
	struct awake *awake = self;
	const struct model *model = awake->findings->model;
	u64 ns = within_window(model, hold->when.start, hold->when.end);
	u64 start = MAX(hold->when.start, model->start);
	const struct wait wait = { { start, start + ns, hold->when.error },
				   .author = hold->taker,
				   .note = { hold->name, ends_of(hold) } };

	if (ns && hold->is_selected && hold->when.extent != EXTENT_BROKEN &&
	    !model->selector.by_task)
		add(awake, &held, (struct who){ 0 }, &wait);
}

/* A source that is already held defeats an attempt without any event of its own. */
static const char *source_held_through(const struct awake *awake, const struct attempt *attempt)
{
	const struct hold *hold;

	map_for_each(hold, &awake->holds.sources)
		if (hold->is_open && hold->when.start <= attempt->when.start)
			return hold->name;
	return NULL;
}

static const char *reason_for(const struct awake *awake, const struct attempt *attempt)
{
	const char *source = source_held_through(awake, attempt);
	struct report *report = awake->findings->report;

	if (attempt->device)
		return report_printf(report, " when the device %s (%s) refused: %s",
				     attempt->device, attempt->driver, strerror(-attempt->error));
	if (attempt->source)
		return report_printf(report, " after the wakeup source %s became active",
				     attempt->source);
	if (source)
		return report_printf(report, " while the wakeup source %s was held", source);
	return report_printf(report,
			     " in its step %s. The trace shows no device or wakeup source "
			     "behind that",
			     attempt->step);
}

static void on_attempt(void *self, const struct attempt *attempt)
{
	struct awake *awake = self;
	struct model *model = awake->findings->model;
	struct wait wait = { attempt->when, .cpu = attempt->cpu };

	if (!attempt->is_selected || attempt->when.end < model->start)
		return;
	wait.note.phrase = model_string(model, reason_for(awake, attempt));
	wait.note.subject = wait.note.phrase;
	add(awake, &failed, attempt->asker, &wait);
}

static void offer(struct findings *findings, const struct obstacle *obstacle)
{
	struct wait wait = obstacle->longest;
	struct stall stall = { .kind = obstacle->kind,
			       .victim = obstacle->victim,
			       .duration = obstacle->account.longest_ns,
			       .rounds = 1,
			       .account = obstacle->account };

	/* As with locks, two sources are two stories even if one task takes both. */
	wait.intent = INTENT_LOCK;
	wait.prio = PRIO_NORMAL;
	stall.wait = wait;
	stall.origin.share = (struct share){ obstacle->victim, stall.duration, CAUSE_BLOCKED };
	stall.origin.has_example = true;
	stall.origin.example.wait = wait;
	stall.account.score = obstacle->kind == &failed ? FAILURE_SCORE :
							  stall.account.total_ns / DISCOUNT;
	stall.account.qualifies = true;
	candidate_add(findings, &stall);
}

static void finish(struct findings *findings)
{
	u64 least_ns = findings->request->threshold_ns ?:
			       MAX(HELD_NS, findings->report->recorded_ns / HELD_PARTS);
	struct awake *awake = findings->awake;
	const struct obstacle *obstacle;

	if (!awake)
		return;
	holds_finish(&awake->holds);
	map_for_each(obstacle, &awake->obstacles)
		if (obstacle->kind == &failed || obstacle->account.total_ns >= least_ns)
			offer(findings, obstacle);
}

static void release(struct findings *findings)
{
	if (!findings->awake)
		return;
	holds_release(&findings->awake->holds);
	map_release(&findings->awake->obstacles);
	free(findings->awake);
}

static void subscribe(struct findings *findings)
{
	struct model *model = findings->model;
	struct awake *awake;

	if (findings->request->around || !model_has(model, "power:*", NULL))
		return;
	awake = findings->awake = model_alloc(model, sizeof(*awake));
	if (!awake)
		return;
	awake->findings = findings;
	awake->holds = (struct holds){ model, on_hold_begun, on_hold, awake };
	awake->attempts = (struct attempts){ model, on_attempt, awake };
	awake->obstacles.value_size = sizeof(struct obstacle);
	holds_follow(&awake->holds);
	attempts_follow(&awake->attempts);
}

const struct lookout lookout_awake = { subscribe, .finish = finish, .release = release };
