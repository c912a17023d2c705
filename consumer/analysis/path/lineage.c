// SPDX-License-Identifier: MIT
/*
 * The critical path of a whole life. When a child's end wakes its parent, what counted was the
 * parent's path up to that fork and then the child's, whatever else the parent waited for meanwhile.
 * So each child takes its parent's path along, and hands it back.
 */
#include "consumer/analysis/path/course.h"

#define PARTS_MAX 64

struct lineage {
	u64 start; /* of the life, or of the trace */
	u64 until; /* `path` covers it up to here, and the course the rest */
	struct pieces path;
	struct pieces before; /* the parent's path, up to `start` */
	struct brood brood;
};

static struct lineage *lineage_of(struct paths *paths, const struct actor *actor)
{
	struct course *course = course_of(paths, actor);

	if (course->lineage)
		return course->lineage;
	course->lineage = model_alloc(paths->model, sizeof(*course->lineage));
	if (course->lineage)
		course->lineage->start = course->lineage->until = paths->model->start;
	return course->lineage;
}

void lineage_free(struct paths *paths, struct lineage *lineage)
{
	if (!lineage)
		return;
	pieces_release(&paths->parts, &lineage->path);
	pieces_release(&paths->parts, &lineage->before);
	free(lineage);
}

static void add_all(struct paths *paths, struct pieces *to, const struct pieces *from)
{
	for (u32 i = 0; i < from->count; i++)
		pieces_add(&paths->parts, to, from->items[i].part, from->items[i].ns);
}

/* NULL on failure. */
static struct lineage *bring_up_to(struct paths *paths, const struct actor *actor, u64 time)
{
	struct lineage *lineage = lineage_of(paths, actor);

	if (!lineage || time <= lineage->until)
		return lineage;
	course_read(paths, actor, lineage->until, time, &lineage->path);
	pieces_add_up(&paths->parts, &lineage->path, PARTS_MAX);
	lineage->until = time;
	return lineage;
}

void lineage_begin(struct paths *paths, struct actor *child, const struct actor *parent, u64 time)
{
	const struct lineage *of_parent = bring_up_to(paths, parent, time);
	struct lineage *lineage = lineage_of(paths, child);

	if (!of_parent || !lineage)
		return;
	lineage->start = lineage->until = MAX(time, paths->model->start);
	add_all(paths, &lineage->before, &of_parent->path);
}

void lineage_join(struct paths *paths, const struct actor *parent, const struct actor *child,
		  u64 time)
{
	struct lineage *of_child = bring_up_to(paths, child, time);
	struct lineage *lineage = lineage_of(paths, parent);
	u64 length;

	if (!of_child || !lineage || time <= lineage->until || of_child->start < lineage->start)
		return;
	pieces_clear(&paths->parts, &lineage->path);
	add_all(paths, &lineage->path, &of_child->before);
	add_all(paths, &lineage->path, &of_child->path);
	lineage->until = time;
	if (child->who.pid == parent->who.pid)
		return;
	length = time - of_child->start;
	lineage->brood.count++;
	lineage->brood.total_ns += length;
	lineage->brood.longest_ns = MAX(lineage->brood.longest_ns, length);
}

const struct brood *paths_brood(const struct paths *paths, const struct actor *actor)
{
	static const struct brood none;
	const struct lineage *lineage = course_of(paths, actor)->lineage;

	return lineage ? &lineage->brood : &none;
}

const struct split *paths_split_life(struct paths *paths, const struct actor *actor,
				     struct when *life)
{
	const struct model *model = paths->model;
	u64 end = actor->ended ? MIN(actor->end_time, model->end) : model->end;
	const struct lineage *lineage = bring_up_to(paths, actor, end);

	pieces_clear(&paths->parts, &paths->asked);
	*life = (struct when){ end, end,
			       .extent = actor->ended ? EXTENT_WHOLE : EXTENT_UNFINISHED };
	if (lineage) {
		life->start = lineage->start;
		life->end = lineage->until;
		add_all(paths, &paths->asked, &lineage->path);
	}
	split_make(&paths->split, &paths->parts, &paths->asked);
	return &paths->split;
}
