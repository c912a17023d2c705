// SPDX-License-Identifier: MIT
/* The table of tasks, and the page of one. */
#include <fnmatch.h>
#include <limits.h>
#include <strings.h>

#include "consumer/present/top/top.h"

#define NOTABLE_PART 100 /* of the interval */
#define GRAVE_PART 5

const char *const top_order_names[ORDERS + 1] = { "run",     "queued", "blocked", "longest",
						  "wakeups", "tid",    "name" };

static const struct {
	enum top_order order;
	int width;
	const char *title;
} columns[] = {
	{ ORDER_TID, -7, "TID" },	 { ORDER_NAME, 16, " NAME" },
	{ ORDER_RUN, -6, "RUN%" },	 { ORDER_QUEUED, -7, "QUEUE%" },
	{ ORDER_BLOCKED, -7, "BLOCK%" }, { ORDER_LONGEST, -9, "LONGEST" },
	{ ORDER_WAKEUPS, -7, "WAKE/s" },
};

/* Arranging */

static u64 figure_of(const struct scene_task *task, enum top_order order)
{
	const struct task_figures *figures = &task->figures;
	const u64 all[ORDERS] = { figures->run_ns, figures->queued_ns, figures->blocked_ns,
				  figures->longest_ns, figures->wakeups };

	return all[order];
}

static int compare(const void *one, const void *other, void *context)
{
	const struct scene_task *a = *(void *const *)one, *b = *(void *const *)other;
	enum top_order order = ((const struct top *)context)->order;
	int by_name = order == ORDER_NAME ? strcasecmp(a->who.comm, b->who.comm) : 0;

	if (by_name)
		return by_name;
	if (figure_of(a, order) != figure_of(b, order))
		return figure_of(a, order) < figure_of(b, order) ? 1 : -1;
	if (order < ORDER_TID && a->is_active != b->is_active)
		return b->is_active - a->is_active;
	return (a->who.tid > b->who.tid) - (a->who.tid < b->who.tid);
}

static bool passes(const struct scene_task *task, const char *filter)
{
	char *end;
	long number = strtol(filter, &end, 10);

	if (!*filter || (!*end && (number == task->who.tid || number == task->who.pid)))
		return true;
	return strcasestr(task->who.comm, filter) ||
	       !fnmatch(filter, task->who.comm, FNM_CASEFOLD) ||
	       (task->cgroup && strchr(filter, '/') && strcasestr(task->cgroup, filter));
}

int top_arrange(struct top *top)
{
	size_t count = top->scene ? top->scene->task_count : 0;
	const struct scene_task **rows = reallocarray(top->rows, count + 1, sizeof(void *));

	top->row_count = 0;
	if (!rows)
		return -ENOMEM;
	top->rows = rows;
	for (size_t i = 0; i < count; i++)
		if (passes(&top->scene->tasks[i], top->filter))
			rows[top->row_count++] = &top->scene->tasks[i];
	qsort_r(rows, top->row_count, sizeof(void *), compare, top);
	return 0;
}

/* Serials begin anew when the trace is opened again. */
static bool is_choice(const struct top *top, const struct scene_task *task)
{
	return task->who.serial == top->chosen.serial && task->who.tid == top->chosen.tid;
}

long top_chosen_row(const struct top *top)
{
	for (size_t i = 0; top->chosen.serial && i < top->row_count; i++)
		if (is_choice(top, top->rows[i]))
			return i;
	return -1;
}

/* Waits in words */

static bool is_sleep(const struct scene_wait *wait)
{
	return cause_is_own(wait->cause);
}

/* "CPU behind make", "disk vda", or for a sleep its waker: "timer". */
static struct canvas_text wait_words(const struct scene_wait *wait)
{
	static const char *const words[CAUSES + 1] = { [CAUSE_BLOCKED] = "blocked",
						       [CAUSE_RUNNABLE] = "CPU",
						       [CAUSE_BLOCK] = "disk",
						       [CAUSE_SLEEPING] = "asleep",
						       [CAUSES] = "others" };
	static const char *const links[CAUSES + 1] = { [CAUSE_BLOCKED] = " on ",
						       [CAUSE_RUNNABLE] = " behind ",
						       [CAUSE_LOCK] = "",
						       [CAUSE_SLEEPING] = "" };
	const char *word = words[wait->cause] ?: cause_words[wait->cause].word, *link = "";
	struct canvas_text text;

	if (wait->subject) {
		link = links[wait->cause] ?: " ";
		word = *link ? word : "";
	}
	snprintf(text.text, sizeof(text.text), "%s%s%.160s%s%s", word, link,
		 wait->subject ? canvas_name(wait->subject).text : "", wait->call ? " in " : "",
		 wait->call ?: "");
	return text;
}

/* What held it up most, if that was notable; or else what it sleeps for. */
static const struct scene_wait *main_wait(const struct scene *scene, const struct scene_task *task)
{
	const struct task_figures *figures = &task->figures;
	bool is_held = figures->queued_ns + figures->blocked_ns >=
		       scene_length(scene) / NOTABLE_PART;
	const struct scene_wait *best = NULL;

	for (const struct scene_wait *wait = figures->waits;
	     wait < figures->waits + figures->wait_count; wait++) {
		if (wait->cause == CAUSES || is_sleep(wait) == is_held)
			continue;
		/* A sleep that is still in progress has no waker yet. */
		if (!best || (!best->count && !best->subject && wait->cause == best->cause))
			best = wait;
	}
	return best;
}

/* The table */

static enum style style_of_delay(const struct scene *scene, u64 ns)
{
	if (ns >= scene_length(scene) / GRAVE_PART)
		return STYLE_ALARM;
	return ns >= scene_length(scene) / NOTABLE_PART ? STYLE_WARNING : STYLE_PLAIN;
}

static void draw_cell(const struct scene *scene, struct canvas *canvas,
		      const struct scene_task *task, size_t column, enum style style)
{
	enum top_order order = columns[column].order;
	int width = columns[column].width;
	u64 figure = figure_of(task, order);
	struct value_text text = { "-" };

	if (order == ORDER_NAME) {
		canvas_put(canvas, style, " ");
		canvas_cell(canvas, style, width - 1, canvas_name(task->who.comm).text);
		return;
	}
	if (order == ORDER_TID)
		snprintf(text.text, sizeof(text.text), "%d", task->who.tid);
	else if (figure && order == ORDER_LONGEST)
		text = value_time(figure);
	else if (figure && order == ORDER_WAKEUPS)
		snprintf(text.text, sizeof(text.text), "%llu", top_per_second(scene, figure));
	else if (figure)
		text = top_percent(scene, figure);
	if (style == STYLE_PLAIN && (order == ORDER_QUEUED || order == ORDER_BLOCKED))
		style = style_of_delay(scene, figure);
	canvas_cell(canvas, style, width, text.text);
}

/* Where room is short the call goes first, and then the end of the rest. */
static void draw_wait(struct canvas *canvas, enum style style, struct scene_wait wait, size_t spare)
{
	size_t room = MAX(canvas->width - canvas->x - (int)spare, 0);
	struct canvas_text words = wait_words(&wait);

	if (strlen(words.text) > room) {
		wait.call = NULL;
		words = wait_words(&wait);
	}
	if (strlen(words.text) <= room || room < strlen("..")) {
		canvas_put(canvas, style, words.text);
		return;
	}
	canvas_cell(canvas, style, room - strlen(".."), words.text);
	canvas_put(canvas, style, "..");
}

static void draw_row(const struct top *top, struct canvas *canvas, const struct scene_task *task)
{
	const struct scene_wait *wait = main_wait(top->scene, task);
	enum style style = task->is_active ? STYLE_PLAIN : STYLE_FAINT;

	if (is_choice(top, task))
		style = STYLE_CHOSEN;
	for (size_t column = 0; column < ARRAY_SIZE(columns); column++)
		draw_cell(top->scene, canvas, task, column, style);
	canvas_put(canvas, style, " ");
	if (style != STYLE_CHOSEN)
		style = wait && !is_sleep(wait) ? STYLE_STRONG : STYLE_FAINT;
	if (wait)
		draw_wait(canvas, style, *wait, task->ended ? strlen(", ended") : 0);
	if (task->ended)
		canvas_put(canvas, style, wait ? ", ended" : "ended");
	if (style == STYLE_CHOSEN)
		canvas_fill(canvas, style);
	canvas_end_line(canvas);
}

static void scroll_to_choice(struct top *top, size_t visible)
{
	long chosen = top_chosen_row(top);

	if (chosen < 0)
		top->first_row = 0;
	else if (chosen < top->first_row)
		top->first_row = chosen;
	else if (chosen >= top->first_row + visible)
		top->first_row = chosen - visible + 1;
	top->first_row = MIN(top->first_row, top->row_count - MIN(top->row_count, visible));
}

/* With INT_MAX lines, those that did something. */
void draw_tasks(struct top *top, struct canvas *canvas, int lines)
{
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
		canvas_cell(canvas, columns[i].order == top->order ? STYLE_SORTED : STYLE_HEADING,
			    columns[i].width, columns[i].title);
	canvas_put(canvas, STYLE_HEADING, " WAITS FOR");
	canvas_fill(canvas, STYLE_HEADING);
	canvas_end_line(canvas);
	top->visible_rows = MAX(lines - 1, 1);
	scroll_to_choice(top, top->visible_rows);
	for (size_t i = top->first_row; i < MIN(top->row_count, top->first_row + lines - 1); i++)
		if (lines < INT_MAX || top->rows[i]->is_active)
			draw_row(top, canvas, top->rows[i]);
	if (top->row_count || !*top->filter || lines < 2)
		return;
	canvas_printf(canvas, STYLE_FAINT, "No task matches '%s'.", top->filter);
	canvas_end_line(canvas);
}

/* One task */

static void draw_identity(struct canvas *canvas, const struct scene_task *task)
{
	canvas_printf(canvas, STYLE_STRONG, "%s (%d)", canvas_name(task->who.comm).text,
		      task->who.tid);
	if (task->who.pid >= 0)
		canvas_printf(canvas, STYLE_PLAIN, " of process %d", task->who.pid);
	if (task->prio <= PRIO_DEADLINE)
		canvas_put(canvas, STYLE_PLAIN, ", deadline");
	else if (task->prio < PRIO_FAIR)
		canvas_printf(canvas, STYLE_PLAIN, ", real-time %d", PRIO_FAIR - 1 - task->prio);
	else
		canvas_printf(canvas, STYLE_PLAIN, ", nice %d", task->prio - PRIO_NORMAL);
	if (task->cpu >= 0)
		canvas_printf(canvas, STYLE_PLAIN, ", last on CPU %d", task->cpu);
	if (task->ended)
		canvas_put(canvas, STYLE_WARNING, ", ended");
	canvas_end_line(canvas);
	if (!task->cgroup)
		return;
	canvas_printf(canvas, STYLE_PLAIN, "in %s", canvas_name(task->cgroup).text);
	canvas_end_line(canvas);
}

static void draw_share(const struct scene *scene, struct canvas *canvas, enum style style,
		       const struct scene_wait *share, const char *words)
{
	canvas_cell(canvas, style, -7, top_percent(scene, share->ns).text);
	canvas_cell(canvas, style, -10, value_time(share->ns).text);
	canvas_cell(canvas, style, -9, share->count ? value_count(share->count).text : "-");
	canvas_cell(canvas, style, -10,
		    share->longest_ns ? value_time(share->longest_ns).text : "-");
	canvas_printf(canvas, style, "  %s%s",
		      share->cause == CAUSE_SLEEPING && share->subject ? "asleep, woken by " : "",
		      words);
	if (share->cause != CAUSE_RUNNING && !share->count)
		canvas_put(canvas, STYLE_FAINT, ", not over yet");
	canvas_end_line(canvas);
}

bool draw_task(const struct top *top, struct canvas *canvas)
{
	const struct scene *scene = top->scene;
	const struct scene_task *task = scene->tasks, *end = task + scene->task_count;

	while (task < end && !is_choice(top, task))
		task++;
	if (task == end)
		return false;
	draw_identity(canvas, task);
	canvas_end_line(canvas);
	canvas_printf(canvas, STYLE_HEADING, "%7s%10s%9s%10s  WHERE THE LAST %s WENT", "%", "TIME",
		      "TIMES", "LONGEST", value_time(scene_length(scene)).text);
	canvas_fill(canvas, STYLE_HEADING);
	canvas_end_line(canvas);
	if (task->figures.run_ns)
		draw_share(scene, canvas, STYLE_BUSY,
			   &(struct scene_wait){ CAUSE_RUNNING, .ns = task->figures.run_ns },
			   "running");
	for (u32 i = 0; i < task->figures.wait_count; i++) {
		const struct scene_wait *wait = &task->figures.waits[i];

		draw_share(scene, canvas,
			   is_sleep(wait) ? STYLE_PLAIN : style_of_delay(scene, wait->ns), wait,
			   wait_words(wait).text);
	}
	return true;
}
