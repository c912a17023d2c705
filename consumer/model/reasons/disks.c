// SPDX-License-Identifier: MIT
/* What kworkers do with other tasks' requests: they send on those that were held back, and end some. */
#include "consumer/model/reasons/reasons.h"

static bool works_at(const struct clues *clues, enum sign sign)
{
	return clues->work && clues->work->sign == sign;
}

/* A bio is first seen when io.max lets it through. */
enum reason reasons_of_bio(struct model *model, const struct event *event, u32 data_read)
{
	const struct actor *actor = event_task(event);

	if (!model->reasons || !actor)
		return REASON_NONE;
	if (works_at(clues_of(model->reasons, actor), SIGN_IO_RELEASE))
		return REASON_IO_LIMIT;
	return data_read ? paging_reason_of_read(model->reasons, actor, data_read) : REASON_NONE;
}

void disk_relay(struct reasons *reasons, struct wait *wait)
{
	const struct event *event = reasons->model->event;
	struct clues *clues = clues_of(reasons, wait->actor);
	const struct clues *waker;

	if (wait->actor->of_kernel) {
		clues->woken_time = wait->kind == WAIT_DISK ? wait->when.end : 0;
		if (clues->woken_time)
			clues->woken_for = wait->transfer;
	}
	if (wait->kind == WAIT_DISK || !event || !event->actor ||
	    event->actor->who.serial != wait->waker.task.serial)
		return;
	waker = clues_of(reasons, event->actor);
	if (!works_at(waker, SIGN_IO_END) || waker->woken_time <= wait->when.start)
		return;
	wait->kind = WAIT_DISK;
	wait->transfer = waker->woken_for;
}

/* The request's own cgroup is not known, and the waiter's need not be the same. */
static bool give_io_limit(struct reasons *reasons, struct wait *wait, const char *limit)
{
	const char *cgroup = model_cgroup(reasons->model, wait->actor);
	const char *phrase = reasons_text(reasons, "for I/O that %s held back", limit);

	if (wait->kind == WAIT_DISK)
		phrase = reasons_text(
			reasons, "for a %s on %s that %s held back", wait->transfer.operation,
			system_disk_name(reasons->model, wait->transfer.device), limit);
	if (cgroup)
		phrase = reasons_text(reasons, "%s (its cgroup is %s)", phrase, cgroup);
	return give_reason(wait, REASON_IO_LIMIT, (struct note){ cgroup, phrase });
}

bool io_limit_note(struct reasons *reasons, struct wait *wait)
{
	if (wait->kind != WAIT_DISK || wait->transfer.reason != REASON_IO_LIMIT)
		return false;
	/* An idle kworker was not waiting for it. */
	if (wait->actor->of_kernel && !wait->uninterruptible)
		return false;
	/* Or else the disk itself took the larger part. */
	if (when_length(&wait->when) < 2 * wait->transfer.duration)
		return false;
	return give_io_limit(reasons, wait, "io.max");
}

bool io_limit_explain(struct reasons *reasons, struct wait *wait, const struct signs *signs)
{
	if (shows(signs, SIGN_IO_LIMIT))
		return give_io_limit(reasons, wait, signs->words[SIGN_IO_LIMIT]);
	return wait->reason == REASON_IO_LIMIT;
}
