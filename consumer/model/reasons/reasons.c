// SPDX-License-Identifier: MIT
/* What the kernel held a task up for: the order in which the other files get their say. */
#include "consumer/model/reasons/reasons.h"

#include <stdarg.h>

#include "consumer/read/trace/cgroups.h"

#define SERVER_ADVICE \
	"Keep those files on a local disk, let the mount cache more, or see why its server is slow."

const char *reasons_text(struct reasons *reasons, const char *format, ...)
{
	char text[PATH_MAX + 256];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	return model_string(reasons->model, text);
}

bool give_reason(struct wait *wait, enum reason reason, struct note note)
{
	wait->reason = reason;
	wait->intent = INTENT_UNSURE;
	wait->note = note;
	wait->author = (struct who){ 0 };
	return true;
}

bool give_intent(struct wait *wait, enum intent intent, struct note note)
{
	give_reason(wait, REASON_NONE, note);
	wait->intent = intent;
	return true;
}

const char *model_cgroup(struct model *model, const struct actor *actor)
{
	const char *path = cgroups_path(model->trace->cgroups, &actor->task);

	return strlen(path) > 1 ? model_string(model, path) : NULL;
}

struct clues *process_clues(const struct reasons *reasons, const struct actor *actor)
{
	struct actor **leader = map_value(map_find(&reasons->model->tids, MAP_KEY(actor->who.pid)));

	return clues_of(reasons, leader && *leader ? *leader : actor);
}

/* Sleeps that are normal */

/* A parent is blocked until the child of its vfork has called exec, or has ended. */
static bool vfork_note(struct reasons *reasons, struct wait *wait)
{
	const struct actor *waker;

	if (wait->kind != WAIT_BLOCKED || !wait->call ||
	    !name_is_among(wait->call, " vfork clone clone3 "))
		return false;
	waker = actor_find(reasons->model, &wait->waker.task);
	if (!waker || waker->creator != wait->actor->who.serial ||
	    who_shares_process(&waker->who, &wait->actor->who))
		return false;
	return give_intent(wait, INTENT_CHILD, (struct note){ 0 });
}

static bool is_idle_kthread(const struct wait *wait, const struct signs *signs)
{
	if (!shows(signs, SIGN_KTHREAD))
		return false;
	if (!wait->uninterruptible || shows(signs, SIGN_MSLEEP))
		return true;
	return wait->kind != WAIT_DISK && signs->above->sign == SIGN_KTHREAD;
}

static void explain_the_rest(struct reasons *reasons, struct wait *wait, const struct signs *signs)
{
	enum sign site = signs->site->sign;

	if (shows(signs, SIGN_SERVER) && !wait->note.phrase)
		wait->note = (struct note){ NULL, signs->words[SIGN_SERVER], SERVER_ADVICE };
	if (shows(signs, SIGN_OTHER) && !wait->note.phrase)
		wait->note.phrase = signs->words[SIGN_OTHER];
	if (site == SIGN_CHILD || site == SIGN_FORK)
		give_intent(wait, INTENT_CHILD, (struct note){ 0 });
	else if (wait->intent != INTENT_UNSURE || wait->reason)
		return;
	else if ((site == SIGN_NAP && wait->kind != WAIT_DISK) || is_idle_kthread(wait, signs))
		wait->intent = INTENT_CHOICE;
}

/* Judging */

/* A page fault may wait for a lock, and reclaim may too: the first that applies counts. */
void reasons_note(struct model *model, struct wait *wait)
{
	struct reasons *reasons = model->reasons;

	clues_of(reasons, wait->actor)->lock = 0;
	disk_relay(reasons, wait);
	if (stop_note(reasons, wait) || throttle_note(reasons, wait) ||
	    kernel_lock_note(reasons, wait) || fence_note(reasons, wait) ||
	    io_limit_note(reasons, wait) || paging_note(reasons, wait) || vfork_note(reasons, wait))
		return;
	/* A program that polls for its own request has not chosen to wait for it. */
	if (wait->kind == WAIT_DISK && !wait->actor->of_kernel && wait->intent == INTENT_CHOICE &&
	    !strstr(wait->call ?: "", "sleep"))
		wait->intent = INTENT_UNSURE;
	user_lock_note(reasons, wait);
}

void reasons_explain(struct model *model, struct wait *wait, const struct kept_stack *stack,
		     const struct kept_stack *waker_stack)
{
	struct reasons *reasons = model->reasons;
	struct rubato_item item;
	struct signs signs;

	if (!stack || wait->reason == REASON_NETWORK || wait->reason == REASON_GPU)
		return;
	item = kept_stack_item(stack);
	signs_read(reasons, &item, &signs);
	if (stop_explain(reasons, wait, &signs) || throttle_explain(reasons, wait, &signs) ||
	    kernel_lock_explain(reasons, wait, &signs) || io_limit_explain(reasons, wait, &signs) ||
	    fence_explain(reasons, wait, &signs))
		return;
	/* Events have shown a lock. Taking one may include other waits, as for RCU. */
	if (wait->intent == INTENT_LOCK && wait->uninterruptible) {
		if (shows(&signs, SIGN_OTHER))
			give_intent(wait, INTENT_UNSURE,
				    (struct note){ .phrase = signs.words[SIGN_OTHER] });
		return;
	}
	if (paging_explain(reasons, wait, &signs))
		return;
	if (wait->kind == WAIT_SLEEP && (shows(&signs, SIGN_FUTEX) || shows(&signs, SIGN_NAP)) &&
	    user_lock_explain(reasons, wait, &item))
		return;
	explain_the_rest(reasons, wait, &signs);
}

enum reason model_reason_of_sample(struct model *model, const struct rubato_item *sample)
{
	struct signs signs;

	if (!model->reasons || !signs_read(model->reasons, sample, &signs))
		return REASON_NONE;
	if (shows(&signs, SIGN_SWAP_IN) || shows(&signs, SIGN_SWAP_OUT))
		return REASON_SWAP;
	if (shows(&signs, SIGN_RECLAIM) || shows(&signs, SIGN_ASKED_RECLAIM))
		return REASON_NONE;
	if (shows(&signs, SIGN_MEMORY_HIGH) || shows(&signs, SIGN_MEMORY_MAX) ||
	    shows(&signs, SIGN_CGROUP_RECLAIM))
		return REASON_MEMORY_LIMIT;
	return shows(&signs, SIGN_FAULT) ? REASON_FAULT : REASON_NONE;
}

/* Work */

struct work {
	s64 function;
};

static void on_work(void *self, const struct event *event, const void *fields)
{
	const struct work *work = fields;

	if (event_task(event))
		clues_of(self, event->actor)->work = kernel_function_at(self, event->item,
									work->function);
}

/* ftrace's text has a function's name in place of its address. */
struct named_work {
	struct field_value function;
};

static void on_named_work(void *self, const struct event *event, const void *fields)
{
	const struct named_work *work = fields;

	if (event_task(event) && work->function.length)
		clues_of(self, event->actor)->work =
			kernel_function_called(self, (const char *)work->function.data);
}

static void on_work_done(void *self, const struct event *event, const void *fields)
{
	if (event_task(event))
		clues_of(self, event->actor)->work = NULL;
}

/* Stolen time */

struct steal {
	s64 ns;
};

/* The event tells only how much. It is laid at the end, within the task's turn on the CPU. */
static void on_steal(void *self, const struct event *event, const void *fields)
{
	const struct steal *steal = fields;
	struct reasons *reasons = self;
	u64 *told_until = cpu_data(event->cpu, reasons->place);
	struct actor *actor = event->cpu->current;
	struct wait wait = { when_from(event), actor, WAIT_INTERRUPTED, .reason = REASON_STEAL };
	u64 since = *told_until;

	*told_until = event->time;
	if (!actor || actor_is_idle(actor) || steal->ns <= 0)
		return;
	since = MAX(since, MAX(actor->known_since, actor->wait.when.end));
	if (since >= event->time)
		return;
	wait.when.start -= MIN((u64)steal->ns, event->time - since);
	wait.prio = actor->prio;
	wait.cpu = event->cpu->number;
	wait.note.phrase = "because the hypervisor had taken its CPU";
	when_end(reasons->model, &wait.when, event);
	model_tell(reasons->model, theft, &wait);
}

/* Setting up */

static struct reasons *reasons_new(struct model *model)
{
	struct reasons *reasons = model_alloc(model, sizeof(*reasons));

	if (!reasons)
		return NULL;
	reasons->model = model;
	reasons->place = model_reserve(model, sizeof(struct clues), sizeof(u64));
	fences_reserve(reasons);
	reasons->kernel_functions.value_size = sizeof(struct kernel_function);
	reasons->addresses.value_size = sizeof(struct kernel_function *);
	return reasons;
}

void reasons_bind(struct model *model)
{
	static const struct event_field work[] = { NUMBER_FIELD(work, function), { 0 } };
	static const struct event_field named_work[] = { TEXT_FIELD(named_work, function), { 0 } };
	static const struct event_field steal[] = { NUMBER_FIELD(steal, ns), { 0 } };
	struct reasons *reasons = model->reasons ?: reasons_new(model);

	model->reasons = reasons;
	if (!reasons)
		return;
	kernel_locks_bind(reasons);
	user_locks_bind(reasons);
	memory_bind(reasons);
	stops_bind(reasons);
	kills_bind(reasons);
	fences_bind(reasons);
	model_on(model, "rubato:steal", steal, on_steal, reasons);
	if (model_on(model, "workqueue:workqueue_execute_end", NULL, on_work_done, reasons)) {
		model_on(model, "workqueue:workqueue_execute_start", work, on_work, reasons);
		model_on(model, "workqueue:workqueue_execute_start", named_work, on_named_work,
			 reasons);
	}
}

void reasons_release(struct model *model)
{
	if (!model->reasons)
		return;
	map_release(&model->reasons->kernel_functions);
	map_release(&model->reasons->addresses);
	map_release(&model->reasons->user_functions);
	free(model->reasons);
}
