// SPDX-License-Identifier: MIT
/*
 * Every question is about a stretch that ends about now. So a course is exact at its recent end,
 * and may blur with age: when it is full, neighbouring steps that together are short for their age
 * become one step for each part. That keeps every sum, and loses only their order. Its size then
 * grows with the logarithm of the task's life.
 */
#include "consumer/analysis/path/course.h"

#define STEPS_MIN 4
#define STEPS_EXACT 256 /* it does not blur before it has so many */
#define BLUR 8 /* the order is lost within at most this part of a step's age */
#define BLURRED_PARTS_MAX 32
#define LINKS_MAX 32

/* Reading */

static void read_steps(struct paths *paths, const struct actor *actor, u64 start, u64 end,
		       struct pieces *pieces, u32 links);

static void add_plain(struct paths *paths, const struct who *task, bool of_kernel, enum cause cause,
		      u64 ns, struct pieces *pieces)
{
	struct part *part = part_get(&paths->parts, task, of_kernel, (struct part_key){ cause });

	pieces_add(&paths->parts, pieces, part, ns);
	part_drop(&paths->parts, part);
}

static void read_slowed(struct paths *paths, const struct part *part, u64 ns, struct pieces *pieces)
{
	struct part *capped = part_get(&paths->parts, &part->task, part->of_kernel,
				       (struct part_key){ part->cause, .subject = part->subject });
	u64 lost = ns / 100 * part->lost_percent;

	pieces_add(&paths->parts, pieces, capped, lost);
	part_drop(&paths->parts, capped);
	add_plain(paths, &part->task, part->of_kernel, CAUSE_RUNNING, ns - lost, pieces);
}

static void read_step(struct paths *paths, struct part *part, u64 start, u64 end,
		      struct pieces *pieces, u32 links)
{
	const struct actor *other;

	if (likely(part->form < FORM_SLOWED)) {
		pieces_add(&paths->parts, pieces, part, end - start);
		return;
	}
	if (part->form == FORM_SLOWED) {
		read_slowed(paths, part, end - start, pieces);
		return;
	}
	other = actor_find(paths->model, &part->task);
	if (other && links < LINKS_MAX)
		read_steps(paths, other, start, end, pieces, links + 1);
	else
		add_plain(paths, &part->task, false, CAUSE_UNSEEN, end - start, pieces);
}

/* After its last step it has run, but for any time in which it was not seen to. */
static void read_rest(struct paths *paths, const struct actor *actor, u64 start, u64 end,
		      struct pieces *pieces)
{
	u64 until = actor->state == ACTOR_WAITING ? actor->wait.when.start : end;
	u64 running = overlap(start, end, actor->known_since, until);
	struct part **cached = &course_of(paths, actor)->running;

	if (running < end - start)
		add_plain(paths, &actor->who, false, CAUSE_UNSEEN, end - start - running, pieces);
	if (running)
		pieces_add(&paths->parts, pieces, plain_part(paths, actor, cached, CAUSE_RUNNING),
			   running);
}

/* The first step that ends after then. */
static u32 find_step(const struct course *course, u64 time)
{
	u32 low = course->count, high = low;

	for (u32 stride = 2; low && course->steps[low - 1].end > time; stride *= 2) {
		high = low - 1;
		low -= MIN(low, stride);
	}
	while (low < high) {
		u32 middle = low + (high - low) / 2;

		if (course->steps[middle].end <= time)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void read_steps(struct paths *paths, const struct actor *actor, u64 start, u64 end,
		       struct pieces *pieces, u32 links)
{
	struct course *course = course_of(paths, actor);

	if (unlikely(start < course->start)) {
		u64 until = MIN(course->start, end);

		add_plain(paths, &actor->who, false, CAUSE_UNSEEN, until - start, pieces);
		start = until;
	}
	for (u32 at = find_step(course, start); at < course->count && start < end; at++) {
		u64 until = MIN(course->steps[at].end, end);

		read_step(paths, course->steps[at].part, start, until, pieces, links);
		start = until;
	}
	if (start < end)
		read_rest(paths, actor, start, end, pieces);
}

void course_read(struct paths *paths, const struct actor *actor, u64 start, u64 end,
		 struct pieces *pieces)
{
	read_steps(paths, actor, start, end, pieces, 0);
}

bool course_is_within(const struct course *course, u64 start, u32 steps)
{
	return course->count <= steps || course->steps[course->count - steps - 1].end <= start;
}

/* Blurring */

/* Adds the steps from `at` on that blur together. Returns the next. */
static u32 blur_group(struct paths *paths, const struct course *course, u32 at,
		      struct pieces *blurred)
{
	const struct step *steps = course->steps;
	u64 start = at ? steps[at - 1].end : course->start;
	struct pieces *group = &paths->group;
	u32 next = at + 1;

	while (next < course->count &&
	       steps[next].end - start <= (course->end - steps[next].end) / BLUR)
		next++;
	if (next == at + 1) {
		pieces_add(&paths->parts, blurred, steps[at].part, steps[at].end - start);
		return next;
	}
	for (; at < next; start = steps[at++].end)
		read_step(paths, steps[at].part, start, steps[at].end, group, 0);
	pieces_add_up(&paths->parts, group, BLURRED_PARTS_MAX);
	for (u32 i = 0; i < group->count; i++)
		pieces_add(&paths->parts, blurred, group->items[i].part, group->items[i].ns);
	pieces_clear(&paths->parts, group);
	return next;
}

static bool resize(struct paths *paths, struct course *course, u32 capacity)
{
	struct step *grown = reallocarray(course->steps, capacity, sizeof(*grown));

	if (!grown) {
		model_fail(paths->model, -ENOMEM);
		return false;
	}
	course->steps = grown;
	course->capacity = capacity;
	return true;
}

static void drop_steps(struct paths *paths, struct course *course)
{
	while (course->count)
		part_drop(&paths->parts, course->steps[--course->count].part);
}

static bool make_room(struct paths *paths, struct course *course)
{
	struct pieces *blurred = &paths->blurred;
	u64 end = course->start;
	bool has_room;

	if (course->capacity < STEPS_EXACT)
		return resize(paths, course, MAX(2 * course->capacity, STEPS_MIN));
	for (u32 at = 0; at < course->count;)
		at = blur_group(paths, course, at, blurred);
	/* With so much to spare, each step pays for little of this. */
	has_room = 3 * blurred->count < course->capacity ||
		   resize(paths, course, 3 * blurred->count + 1);
	if (!has_room) {
		pieces_clear(&paths->parts, blurred);
		return false;
	}
	drop_steps(paths, course);
	for (u32 i = 0; i < blurred->count; i++) {
		end += blurred->items[i].ns;
		course->steps[course->count++] = (struct step){ end, blurred->items[i].part };
	}
	blurred->count = 0;
	return true;
}

/* Writing */

void course_add(struct paths *paths, struct course *course, struct part *part, u64 end)
{
	if (end <= course->end)
		return;
	if (!course->count || course->steps[course->count - 1].part != part) {
		part_hold(part);
		if (unlikely(course->count == course->capacity) && !make_room(paths, course)) {
			part_drop(&paths->parts, part);
			return;
		}
		course->steps[course->count++].part = part;
	}
	course->steps[course->count - 1].end = course->end = end;
}

void course_run(struct paths *paths, const struct actor *actor, u64 end)
{
	struct course *course = course_of(paths, actor);

	if (unlikely(!course->count)) {
		course->start = course->end = MAX(course->end, MIN(actor->known_since, end));
	} else if (unlikely(actor->known_since > course->end)) {
		struct part *unseen = part_of(paths, actor, (struct part_key){ CAUSE_UNSEEN });

		course_add(paths, course, unseen, MIN(actor->known_since, end));
		part_drop(&paths->parts, unseen);
	}
	if (end > course->end)
		course_add(paths, course, plain_part(paths, actor, &course->running, CAUSE_RUNNING),
			   end);
}

static bool is_on_cpu(const struct part *part, const struct actor *actor)
{
	return part->task.serial == actor->who.serial &&
	       (part->form == FORM_SAMPLE || part->cause == CAUSE_RUNNING ||
		part->cause == CAUSE_INTERRUPT || part->cause == CAUSE_FREQUENCY ||
		part->cause == CAUSE_THERMAL);
}

void course_rewind(struct paths *paths, const struct actor *actor, u64 time, bool with_waits)
{
	struct course *course = course_of(paths, actor);

	while (course->count && course->end > time) {
		struct step *last = &course->steps[course->count - 1];
		u64 start = course->count > 1 ? last[-1].end : course->start;

		if (!with_waits && !is_on_cpu(last->part, actor))
			return;
		if (start < time) {
			last->end = course->end = time;
			return;
		}
		part_drop(&paths->parts, last->part);
		course->count--;
		course->end = start;
	}
}

void course_release(struct paths *paths, struct course *course)
{
	struct part *cached[] = { course->running, course->runnable, course->waits[0],
				  course->waits[1] };

	drop_steps(paths, course);
	free(course->steps);
	for (size_t i = 0; i < ARRAY_SIZE(cached); i++)
		if (cached[i])
			part_drop(&paths->parts, cached[i]);
	examples_release(&course->sleeps);
	lineage_free(paths, course->lineage);
	*course = (struct course){ 0 };
}
