// SPDX-License-Identifier: MIT
/* Shares the lines out among the parts of each page. */
#include <limits.h>
#include <time.h>

#include "consumer/present/top/top.h"

#define ROOMY_HEIGHT 18 /* below it, blank lines and most findings give way to tasks */
#define FINDING_LINES 2

static const char *const keys[][2] = {
	{ "Up Down", "Choose a task, or scroll; also j, k, PgUp, PgDn, Home and End" },
	{ "Enter", "Open the task: where its time went, and its findings" },
	{ "Left Right", "Sort by another column. So does s" },
	{ "/", "Filter by part of a name or /cgroup, a glob, or a tid or pid" },
	{ "c d f", "Show all CPUs, disks or findings" },
	{ "w", "Write a snapshot of the last seconds, for 'rubato report'" },
	{ "Space", "Hold the figures still, and let them go again" },
	{ "Esc", "Go back; or drop the choice and the filter" },
	{ "q", "Quit" },
	{ "", "" },
	{ "RUN%", "The share of the interval in which the task had a CPU" },
	{ "QUEUE%", "It was ready, and waited for one" },
	{ "BLOCK%", "It was held up otherwise, as by a disk, a lock or a limit" },
	{ "LONGEST", "The longest wait of those two kinds" },
	{ "WAITS FOR", "What held it up most; or if that is under 1%, what woke it" },
	{ "GHz*", "The CPU is held at a limit below its top frequency" },
};

static struct value_text time_of_day(const struct top *top, u64 time)
{
	time_t seconds = (time + top->wall_offset_ns) / NS_PER_SECOND;
	struct value_text text = { "" };
	struct tm parts;

	if (localtime_r(&seconds, &parts))
		strftime(text.text, sizeof(text.text), "%T", &parts);
	return text;
}

static void draw_title(const struct top *top, struct canvas *canvas)
{
	const struct scene *scene = top->scene;

	canvas_put(canvas, STYLE_STRONG, "rubato top");
	if (scene)
		canvas_printf(canvas, STYLE_PLAIN, "  %s", time_of_day(top, scene->end).text);
	if (top->is_frozen)
		canvas_put(canvas, STYLE_WARNING, "  held");
	if (scene && scene->lost)
		canvas_printf(canvas, STYLE_ALARM, "  %s events lost",
			      value_count(scene->lost).text);
	if (scene)
		canvas_printf(canvas, STYLE_PLAIN, "  %s events/s",
			      value_count(top_per_second(scene, scene->events)).text);
	if (top->source)
		canvas_printf(canvas, STYLE_PLAIN, "  from '%s'", top->source);
	else
		canvas_put(canvas, STYLE_PLAIN, "  own recording");
	if (*top->filter)
		canvas_printf(canvas, STYLE_WARNING, "  only '%s'", top->filter);
	canvas_end_line(canvas);
}

static void draw_finding(const struct top *top, struct canvas *canvas, const struct news_item *item,
			 int lines)
{
	canvas_printf(canvas, STYLE_WARNING, "%s ", time_of_day(top, item->time).text);
	canvas_wrap(canvas, STYLE_PLAIN, item->text, lines);
}

static void draw_heading(struct canvas *canvas, const char *text)
{
	canvas_put(canvas, STYLE_HEADING, text);
	canvas_fill(canvas, STYLE_HEADING);
	canvas_end_line(canvas);
}

/* Of one task, or with -1 of all. */
static void draw_whole_findings(const struct top *top, struct canvas *canvas, s32 tid)
{
	bool any = false;

	draw_heading(canvas, "FINDINGS");
	for (size_t i = 0; i < top->news->count; i++) {
		const struct news_item *item = &top->news->items[i];

		if (tid >= 0 && item->victim != tid && item->culprit != tid)
			continue;
		if (any)
			canvas_end_line(canvas);
		any = true;
		draw_finding(top, canvas, item, INT_MAX);
		if (!item->advice)
			continue;
		canvas_cell(canvas, STYLE_PLAIN, strlen("00:00:00 "), "");
		canvas_wrap(canvas, STYLE_FAINT, item->advice, INT_MAX);
	}
	if (!any)
		canvas_wrap(canvas, STYLE_FAINT, "None so far.", 1);
}

static void draw_main(struct top *top, struct canvas *canvas)
{
	int height = canvas->height, most = height < ROOMY_HEIGHT ? height / 12 : height / 10;
	int findings = MIN(top->news->count, most);
	int tasks_end = height - (findings ? 1 + findings * FINDING_LINES : 0);

	draw_cpus(top, canvas, MAX(1, height / 5));
	draw_disks(top, canvas, MAX(2, height / 7));
	if (height >= ROOMY_HEIGHT)
		canvas_end_line(canvas);
	draw_tasks(top, canvas, MAX(1, tasks_end - canvas->y));
	if (!findings)
		return;
	while (canvas->y < tasks_end)
		canvas_end_line(canvas);
	canvas_printf(canvas, STYLE_HEADING, "FINDINGS  %d of %zu", findings, top->news->count);
	draw_heading(canvas, "");
	for (int i = 0; i < findings; i++)
		draw_finding(top, canvas, &top->news->items[i], FINDING_LINES);
}

static void draw_task_page(const struct top *top, struct canvas *canvas)
{
	if (!draw_task(top, canvas)) {
		canvas_printf(canvas, STYLE_STRONG, "%s (%d) has ended.",
			      canvas_name(top->chosen.comm).text, top->chosen.tid);
		canvas_end_line(canvas);
	}
	canvas_end_line(canvas);
	draw_whole_findings(top, canvas, top->chosen.tid);
}

static void draw_keys(struct canvas *canvas)
{
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		canvas_cell(canvas, STYLE_STRONG, 12, keys[i][0]);
		canvas_wrap(canvas, STYLE_PLAIN, keys[i][1], INT_MAX);
	}
}

static void draw_scrolled(const struct top *top, struct canvas *canvas)
{
	canvas->y = -top->scroll;
	draw_title(top, canvas);
	canvas_end_line(canvas);
	if (top->page == PAGE_KEYS)
		draw_keys(canvas);
	else if (!top->scene)
		canvas_wrap(canvas, STYLE_FAINT, "Waiting for the first interval.", 1);
	else if (top->page == PAGE_TASK)
		draw_task_page(top, canvas);
	else if (top->page == PAGE_CPUS)
		draw_cpus(top, canvas, INT_MAX);
	else if (top->page == PAGE_DISKS)
		draw_disks(top, canvas, INT_MAX);
	else
		draw_whole_findings(top, canvas, -1);
}

void top_draw(struct top *top, struct canvas *canvas)
{
	struct canvas unseen = { .width = canvas->width };

	if (top->page == PAGE_MAIN && top->scene) {
		draw_title(top, canvas);
		draw_main(top, canvas);
		return;
	}
	draw_scrolled(top, &unseen);
	top->scroll = MAX(0, MIN(top->scroll, unseen.y + top->scroll - canvas->height));
	top->visible_rows = canvas->height;
	draw_scrolled(top, canvas);
}

void top_draw_plain(struct top *top, struct canvas *canvas, u64 told)
{
	draw_title(top, canvas);
	draw_cpus(top, canvas, INT_MAX);
	draw_disks(top, canvas, INT_MAX);
	draw_tasks(top, canvas, INT_MAX);
	for (size_t i = 0; i < top->news->count && top->news->items[i].serial > told; i++) {
		if (!i)
			draw_heading(canvas, "FINDINGS");
		draw_finding(top, canvas, &top->news->items[i], INT_MAX);
	}
	canvas_end_line(canvas);
}
