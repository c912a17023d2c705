// SPDX-License-Identifier: MIT
/* The model's listeners, which add up the scene that is being made. */
#include "consumer/analysis/watch/watch.h"

#include "consumer/analysis/findings/stall.h"

/* Another `rubato` command is a task like any, but for its recorder's threads. */
bool watch_is_own(const struct watch *watch, const struct actor *actor)
{
	return actor->of_rubato &&
	       (actor->who.pid == watch->own_pid || strcmp(actor->who.comm, "rubato") != 0);
}

static u64 within_scene(const struct watch *watch, const struct when *when)
{
	return overlap(when->start, when->end, watch->start, UINT64_MAX);
}

static void on_run(void *self, const struct run *run)
{
	struct watch *watch = self;
	struct watched_task *task = actor_data(run->actor, watch->place);
	struct watched_cpu *cpu = cpu_data(run->cpu, watch->place);
	u64 ns = within_scene(watch, &run->when);

	if (cpu->holder.serial != run->actor->who.serial)
		cpu->held_since = run->when.start;
	cpu->holder = run->actor->who;
	cpu->known_ns += ns;
	if (actor_is_idle(run->actor) || watch_is_own(watch, run->actor))
		return;
	cpu->busy_ns += ns;
	task->figures.run_ns += ns;
	task->last_cpu = run->cpu->number + 1;
}

/* The task that had the CPU for most of the wait, if that was the last to have it. */
static const char *holder_of(const struct watch *watch, const struct wait *wait)
{
	const struct cpu *queue = model_cpu(watch->model, wait->actor->queue);
	const struct watched_cpu *cpu = queue ? cpu_data(queue, watch->place) : NULL;

	if (!cpu || cpu->holder.tid <= 0 || cpu->holder.serial == wait->actor->who.serial)
		return NULL;
	if (cpu->held_since > wait->when.end - within_scene(watch, &wait->when) / 2)
		return NULL;
	return cpu->holder.comm;
}

static const char *subject_of(struct watch *watch, const struct wait *wait)
{
	const struct interrupt *interrupt = wait->waker.interrupt;

	if (wait->note.subject)
		return wait->note.subject;
	if (wait->kind == WAIT_RUNNABLE)
		return holder_of(watch, wait);
	if (wait->kind == WAIT_DISK)
		return system_disk_name(watch->model, wait->transfer.device);
	if (wait->waker.task.serial)
		return wait->waker.task.comm;
	if (!interrupt)
		return NULL;
	return interrupt->is_timer ? "timer" : model_string(watch->model, interrupt->name);
}

static struct scene_wait *find_kind(struct task_figures *figures, struct scene_wait kind)
{
	for (struct scene_wait *known = figures->waits;
	     known < figures->waits + figures->wait_count; known++)
		if (known->cause == kind.cause && known->subject == kind.subject &&
		    known->call == kind.call)
			return known;
	if (figures->wait_count == SCENE_WAITS)
		return &figures->waits[SCENE_WAITS - 1];
	if (figures->wait_count == SCENE_WAITS - 1)
		kind = (struct scene_wait){ CAUSES };
	figures->waits[figures->wait_count] = kind;
	return &figures->waits[figures->wait_count++];
}

void watch_add_wait(struct watch *watch, const struct wait *wait)
{
	struct task_figures *figures =
		&((struct watched_task *)actor_data(wait->actor, watch->place))->figures;
	u64 ns = within_scene(watch, &wait->when), length = when_length(&wait->when);
	enum cause cause = cause_of_wait(wait);
	struct scene_wait *kind;

	if (!ns || wait->when.extent == EXTENT_BROKEN || watch_is_own(watch, wait->actor))
		return;
	/* Of a wait whose beginning was not seen, it is only known that the task did not run. */
	if (wait->when.extent == EXTENT_HEADLESS)
		return;
	kind = find_kind(figures,
			 (struct scene_wait){ cause, subject_of(watch, wait),
					      cause == CAUSE_RUNNABLE ? NULL : wait->call });
	kind->count += wait->when.extent == EXTENT_WHOLE;
	kind->ns += ns;
	kind->longest_ns = MAX(kind->longest_ns, length);
	if (cause_is_own(cause))
		return;
	*(cause == CAUSE_RUNNABLE ? &figures->queued_ns : &figures->blocked_ns) += ns;
	figures->longest_ns = MAX(figures->longest_ns, length);
	watch->has_stalls |= MAX(length, figures->queued_ns + figures->blocked_ns) >=
			     (wait->prio < PRIO_FAIR ? THRESHOLD_KEEN_NS : THRESHOLD_NS);
}

static void on_settled(void *self, const struct settled *settled)
{
	watch_add_wait(self, settled->wait);
}

static void on_wake(void *self, const struct wait *wait)
{
	struct watch *watch = self;
	struct watched_task *task = actor_data(wait->actor, watch->place);

	task->figures.wakeups += wait->when.start >= watch->start;
}

/* These hold up a task that has its CPU. */
static void on_hindrance(void *self, const struct wait *wait)
{
	((struct watch *)self)->has_stalls |= when_length(&wait->when) >= THRESHOLD_KEEN_NS;
}

static void on_handling(void *self, const struct handling *handling)
{
	((struct watch *)self)->has_stalls |= handling->own_ns >= THRESHOLD_KEEN_NS;
}

static void on_kill(void *self, const struct kill *kill)
{
	((struct watch *)self)->has_stalls = true;
}

static void on_request(void *self, const struct request *request)
{
	const struct transfer *transfer = &request->transfer;
	u64 length = when_length(&request->when);
	struct watch *watch = self;
	struct scene_disk *disk;

	if (request->when.extent != EXTENT_WHOLE || request->when.end < watch->start)
		return;
	disk = model_row(watch->model, &watch->disks, MAP_KEY(transfer->device));
	if (!disk)
		return;
	if (!disk->name)
		disk->name = system_disk_name(watch->model, transfer->device);
	disk->requests += request->parts;
	disk->errors += request->failed;
	disk->read_bytes += strcmp(transfer->operation, "read") ? 0 : transfer->bytes;
	disk->written_bytes += strcmp(transfer->operation, "write") ? 0 : transfer->bytes;
	disk->ns += length * request->parts;
	disk->longest_ns = MAX(disk->longest_ns, length);
}

static int start_model(struct watch *watch, const struct rubato_trace *trace)
{
	struct model *model;
	int ret;

	/* What an earlier model knew of this scene is gone with it. */
	if (watch->model)
		watch->start = MAX(watch->start, watch->model->now);
	model_free(TAKE(watch->model));
	ret = model_new(trace, NULL, &watch->texts, &watch->model);
	if (ret)
		return ret;
	model = watch->model;
	model->grows = true;
	watch->events = watch->lost = 0;
	watch->start = MAX(watch->start, model->start);
	watch->disks.value_size = sizeof(struct scene_disk);
	watch->place = model_reserve(model, sizeof(struct watched_task),
				     sizeof(struct watched_cpu));
	model_listen(model, run, on_run, watch);
	model_listen(model, settled, on_settled, watch);
	model_listen(model, wake, on_wake, watch);
	model_listen(model, reclaim, on_hindrance, watch);
	model_listen(model, theft, on_hindrance, watch);
	model_listen(model, handling, on_handling, watch);
	model_listen(model, kill, on_kill, watch);
	model_listen(model, request, on_request, watch);
	ret = model_start(model);
	if (!ret)
		system_read(model);
	return ret;
}

int watch_read(struct watch *watch, const struct rubato_trace *trace, bool is_new,
	       struct rubato_reader *reader)
{
	int ret = is_new ? start_model(watch, trace) : model_extend(watch->model);
	const struct rubato_item *item;

	while (!ret && (ret = rubato_reader_next(reader, &item)) > 0) {
		ret = model_feed(watch->model, item);
		if (unlikely(item->stamp.time < watch->start && item->kind == RUBATO_ITEM_EVENT)) {
			watch->events = watch->model->events;
			watch->lost = watch->model->lost;
		}
	}
	return ret;
}

void cleanup_watch(struct watch *watch)
{
	model_free(watch->model);
	map_release(&watch->disks);
	map_release(&watch->texts);
}
