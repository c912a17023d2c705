// SPDX-License-Identifier: MIT
/* Makes a scene of what the watch has added up, and of the runs and waits that are in progress. */
#include "consumer/analysis/findings/stall.h"
#include "consumer/analysis/watch/watch.h"
#include "consumer/base/array.h"

void scene_free(struct scene *scene)
{
	if (!scene)
		return;
	free(scene->tasks);
	free(scene->cpus);
	free(scene->disks);
	free(scene);
}

static void add_open_wait(struct watch *watch, struct actor *actor, u64 time)
{
	const struct model *model = watch->model;
	struct wait wait;

	model_settle(watch->model, actor, true);
	/* Without these, a task that seems to wait may have been woken, or have run elsewhere. */
	if (actor->state != ACTOR_WAITING || !model->has.wakeups || model->some_untraced)
		return;
	if (actor->wait.when.start >= time || crosses_gap(model, actor->wait.when.start, time))
		return;
	wait = actor->wait;
	wait.when.end = time;
	wait.when.extent = EXTENT_UNFINISHED;
	watch_add_wait(watch, &wait);
}

static int by_time(const void *one, const void *other)
{
	const struct scene_wait *a = one, *b = other;

	return (a->ns < b->ns) - (a->ns > b->ns);
}

static int take_task(struct watch *watch, struct actor *actor, struct scene *scene)
{
	struct watched_task *task = actor_data(actor, watch->place);
	struct task_figures *figures = &task->figures;
	bool is_active = figures->run_ns || figures->queued_ns || figures->blocked_ns;

	if (actor->ended && !is_active)
		return 0;
	if (array_grow(&scene->tasks, scene->task_count, sizeof(*scene->tasks)))
		return -ENOMEM;
	if (figures->wait_count > 1)
		qsort(figures->waits, figures->wait_count, sizeof(*figures->waits), by_time);
	scene->tasks[scene->task_count++] = (struct scene_task){
		.who = actor->who,
		.cgroup = model_cgroup(watch->model, actor),
		.prio = actor->prio,
		.cpu = (s32)task->last_cpu - 1,
		.ended = actor->ended,
		.is_active = is_active,
		.figures = *figures,
	};
	memset(figures, 0, offsetof(struct task_figures, waits));
	return 0;
}

static int take_tasks(struct watch *watch, struct scene *scene)
{
	struct actor *actor;

	LIST_FOREACH(actor, &watch->model->actors, link) {
		if (actor_is_idle(actor) || watch_is_own(watch, actor))
			continue;
		add_open_wait(watch, actor, scene->end);
		if (take_task(watch, actor, scene))
			return -ENOMEM;
	}
	return 0;
}

static int take_cpus(struct watch *watch, struct scene *scene)
{
	struct model *model = watch->model;
	struct cpu *cpu;

	scene->cpus = calloc(model->cpu_count + 1, sizeof(*scene->cpus));
	if (!scene->cpus)
		return -ENOMEM;
	for_each_cpu(cpu, model) {
		struct watched_cpu *watched = cpu_data(cpu, watch->place);

		if (!crosses_gap(model, MAX(scene->end - 1, model->whole_since), scene->end))
			model_cut_run(model, cpu, scene->end, 0);
		scene->cpus[scene->cpu_count++] = (struct scene_cpu){ cpu->number, cpu->offline,
								      watched->known_ns,
								      watched->busy_ns };
		watched->known_ns = watched->busy_ns = 0;
	}
	return 0;
}

struct speed_sum {
	struct speed speed;
	double khz_ns;
	double ns;
};

static void add_speed(struct speed_sum *sum, const struct scene *scene, u64 until)
{
	double ns = overlap(sum->speed.time, until, scene->start, scene->end);

	if (!sum->speed.khz)
		return;
	ns *= sum->speed.measured ? sum->speed.awake : 1;
	sum->khz_ns += ns * sum->speed.khz;
	sum->ns += ns;
}

static int take_speeds(const struct model *model, struct scene *scene)
{
	const struct rubato_selection window = { .since = scene->start };
	CLEANUP(free) struct speed_sum *sums = calloc(model->cpu_count + 1, sizeof(*sums));
	CLEANUP(speeds_free) struct speeds *speeds = NULL;
	struct speed speed;
	int ret = sums ? speeds_new(model->trace, &window, &speeds) : -ENOMEM;

	while (ret >= 0 && (ret = speeds_next(speeds, scene->end, &speed)) > 0) {
		if (speed.cpu >= model->cpu_count)
			continue;
		add_speed(&sums[speed.cpu], scene, speed.time);
		sums[speed.cpu].speed = speed;
	}
	for (struct scene_cpu *cpu = scene->cpus; !ret && cpu < scene->cpus + scene->cpu_count;
	     cpu++) {
		struct speed_sum *sum = &sums[cpu->number];
		u32 top_khz = sum->speed.top_khz ?: model->cpus[cpu->number]->top_khz;

		add_speed(sum, scene, scene->end);
		cpu->khz = sum->ns ? sum->khz_ns / sum->ns + 0.5 : 0;
		cpu->capped = speed_is_held(&sum->speed, top_khz);
		scene->has_stalls |= cpu->capped && cpu->busy_ns >= THRESHOLD_NS;
	}
	return ret;
}

static int take_disks(struct watch *watch, struct scene *scene)
{
	struct scene_disk *disk;

	scene->disks = calloc(watch->disks.count + 1, sizeof(*scene->disks));
	if (!scene->disks)
		return -ENOMEM;
	map_for_each(disk, &watch->disks) {
		scene->disks[scene->disk_count++] = *disk;
		*disk = (struct scene_disk){ disk->name };
	}
	return 0;
}

int watch_cut(struct watch *watch, u64 time, struct scene **made)
{
	CLEANUP(scene_free) struct scene *scene = malloc(sizeof(*scene));
	struct model *model = watch->model;
	int ret;

	if (!scene)
		return -ENOMEM;
	*scene = (struct scene){ watch->start, time, model->events - watch->events,
				 model->lost - watch->lost, model->has.requests };
	model_reach(model, time);
	ret = take_cpus(watch, scene);
	if (!ret)
		ret = take_tasks(watch, scene);
	if (!ret)
		ret = take_speeds(model, scene);
	if (!ret)
		ret = take_disks(watch, scene);
	if (ret || model->failure)
		return ret ? ret : model->failure;
	scene->has_stalls |= watch->has_stalls;
	watch->has_stalls = false;
	watch->start = time;
	watch->events = model->events;
	watch->lost = model->lost;
	*made = TAKE(scene);
	return 0;
}
