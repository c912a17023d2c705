// SPDX-License-Identifier: MIT
/* The CPUs and the disks. */
#include <limits.h>

#include "consumer/present/top/top.h"

#define NUMBER_COLUMNS 4
#define FIGURE_COLUMNS 15 /* " 100% 2.40 GHz*" */
#define BAR_LEAST 5
#define BAR_MOST 40
#define BUSY_PERCENT 90

static u64 rounded_ratio(double amount, u64 whole)
{
	return (u64)(2 * amount / whole + 1) / 2;
}

struct value_text top_percent(const struct scene *scene, u64 ns)
{
	u64 tenths = rounded_ratio(1000.0 * MIN(ns, scene_length(scene)), scene_length(scene));
	struct value_text percent;

	snprintf(percent.text, sizeof(percent.text), "%u.%u", (u32)tenths / 10, (u32)tenths % 10);
	return percent;
}

u64 top_per_second(const struct scene *scene, u64 amount)
{
	return rounded_ratio((double)amount * NS_PER_SECOND, scene_length(scene));
}

static void draw_bar(struct canvas *canvas, int width, u32 percent)
{
	char bar[BAR_MOST + 1] = "";

	memset(bar, '|', (width * percent + 50) / 100);
	canvas_put(canvas, STYLE_FAINT, " [");
	canvas_cell(canvas, percent >= BUSY_PERCENT ? STYLE_WARNING : STYLE_BUSY, width, bar);
	canvas_put(canvas, STYLE_FAINT, "]");
}

/* The share is of the time for which the trace shows the CPU. */
static void draw_cpu(struct canvas *canvas, const struct scene_cpu *cpu, int bar)
{
	u32 percent = cpu->known_ns ? rounded_ratio(100.0 * cpu->busy_ns, cpu->known_ns) : 0;
	u32 hundredths = (cpu->khz + 5000) / 10000;

	canvas_printf(canvas, STYLE_STRONG, "%*u", NUMBER_COLUMNS - 1, cpu->number);
	if (bar)
		draw_bar(canvas, bar, percent);
	if (cpu->offline || !cpu->known_ns)
		canvas_cell(canvas, STYLE_FAINT, -5, cpu->offline ? "off" : "-");
	else
		canvas_printf(canvas, STYLE_PLAIN, " %3u%%", percent);
	if (cpu->khz && !cpu->offline)
		canvas_printf(canvas, cpu->capped ? STYLE_WARNING : STYLE_PLAIN, " %u.%02u GHz%s",
			      hundredths / 100, hundredths % 100, cpu->capped ? "*" : "");
}

static int by_business(const void *one, const void *other)
{
	const struct scene_cpu *a = one, *b = other;

	if (a->busy_ns != b->busy_ns)
		return a->busy_ns < b->busy_ns ? 1 : -1;
	return a->number < b->number ? -1 : 1;
}

/* With bars if they fit, else without, and else only the busiest. */
void draw_cpus(const struct top *top, struct canvas *canvas, int lines)
{
	const int bare = NUMBER_COLUMNS + FIGURE_COLUMNS, frame = strlen(" []");
	int count = top->scene->cpu_count, width = MIN(canvas->width, CANVAS_WIDTH_MAX);
	int across = MAX(1, MIN(count, width / (bare + frame + 2 * BAR_LEAST))), bar, shown = count;
	CLEANUP(free) struct scene_cpu *busiest = NULL;
	const struct scene_cpu *cpus = top->scene->cpus;

	if (howmany(count, across) > lines)
		across = MAX(1, width / bare);
	bar = MIN(BAR_MOST, width / across - bare - frame);
	if (howmany(count, across) > lines && (busiest = calloc(count, sizeof(*cpus)))) {
		cpus = memcpy(busiest, cpus, count * sizeof(*cpus));
		qsort(busiest, count, sizeof(*cpus), by_business);
		shown = lines * across - 1;
	}
	for (int i = 0; i < shown; i++) {
		canvas_cell(canvas, STYLE_PLAIN, MAX(0, i % across * (width / across) - canvas->x),
			    "");
		draw_cpu(canvas, &cpus[i], bar >= BAR_LEAST ? bar : 0);
		if (i % across == across - 1 || i == count - 1)
			canvas_end_line(canvas);
	}
	if (shown == count)
		return;
	canvas_printf(canvas, STYLE_FAINT, "  %d more: c", count - shown);
	canvas_end_line(canvas);
}

static void draw_rate(struct canvas *canvas, const struct scene *scene, u64 bytes)
{
	char text[sizeof(struct value_text) + 2] = "0";

	if (bytes)
		snprintf(text, sizeof(text), "%s/s", value_size(top_per_second(scene, bytes)).text);
	canvas_cell(canvas, bytes ? STYLE_PLAIN : STYLE_FAINT, -13, text);
}

static void draw_disk(struct canvas *canvas, const struct scene *scene,
		      const struct scene_disk *disk)
{
	enum style style = disk->requests ? STYLE_PLAIN : STYLE_FAINT;

	canvas_cell(canvas, STYLE_STRONG, 12, canvas_name(disk->name).text);
	canvas_cell(canvas, style, -11, value_count(top_per_second(scene, disk->requests)).text);
	draw_rate(canvas, scene, disk->read_bytes);
	draw_rate(canvas, scene, disk->written_bytes);
	canvas_cell(canvas, style, -10,
		    disk->requests ? value_time(disk->ns / disk->requests).text : "-");
	canvas_cell(canvas, style, -10, disk->requests ? value_time(disk->longest_ns).text : "-");
	canvas_cell(canvas, disk->errors ? STYLE_ALARM : STYLE_FAINT, -8,
		    value_count(disk->errors).text);
	canvas_end_line(canvas);
}

static int by_disk_time(const void *one, const void *other)
{
	const struct scene_disk *a = one, *b = other;

	if (a->ns != b->ns)
		return a->ns < b->ns ? 1 : -1;
	return strcmp(a->name, b->name);
}

void draw_disks(const struct top *top, struct canvas *canvas, int lines)
{
	const struct scene *scene = top->scene;
	size_t shown = MIN(scene->disk_count, (size_t)lines - 1);
	CLEANUP(free) struct scene_disk *disks = calloc(scene->disk_count + 1, sizeof(*disks));
	char title[sizeof("DISK +18446744073709551615")] = "DISK";

	if (!disks || !scene->disk_count) {
		canvas_put(canvas, STYLE_FAINT,
			   scene->has_disks ? "No disk has had a request." :
			   top->source ? "This trace has no disks' events; --own records them." :
					 "This recording has no disks' events.");
		canvas_end_line(canvas);
		return;
	}
	memcpy(disks, scene->disks, scene->disk_count * sizeof(*disks));
	qsort(disks, scene->disk_count, sizeof(*disks), by_disk_time);
	if (shown < scene->disk_count)
		snprintf(title, sizeof(title), "DISK +%zu", scene->disk_count - shown);
	canvas_printf(canvas, STYLE_FAINT, "%-12s%11s%13s%13s%10s%10s%8s", title, "REQUESTS/s",
		      "READ", "WRITTEN", "MEAN", "LONGEST", "ERRORS");
	canvas_end_line(canvas);
	for (size_t i = 0; i < shown; i++)
		draw_disk(canvas, scene, &disks[i]);
}
