/* SPDX-License-Identifier: MIT */
/* What `rubato top` shows of a scene, whether on a screen or as plain text. */
#ifndef RUBATO_TOP_TOP_H
#define RUBATO_TOP_TOP_H

#include "consumer/analysis/watch/news.h"
#include "consumer/present/top/canvas.h"

#define TOP_FILTER_SIZE 64

/* The columns of the tasks, from the one that comes first unless another is chosen. */
enum top_order {
	ORDER_RUN,
	ORDER_QUEUED,
	ORDER_BLOCKED,
	ORDER_LONGEST,
	ORDER_WAKEUPS,
	ORDER_TID,
	ORDER_NAME,
	ORDERS
};

extern const char *const top_order_names[ORDERS + 1];

enum top_page {
	PAGE_MAIN,
	PAGE_TASK,
	PAGE_CPUS,
	PAGE_DISKS,
	PAGE_FINDINGS,
	PAGE_KEYS
};

struct top {
	const struct scene *scene; /* or NULL, before the first */
	const struct news *news;
	const char *source; /* the running trace's name, or NULL for a recording of its own */
	s64 wall_offset_ns;
	bool is_frozen;

	int order;
	char filter[TOP_FILTER_SIZE];
	const struct scene_task **rows; /* from top_arrange() */
	size_t row_count;

	enum top_page page;
	struct who chosen; /* or nobody. The choice stays with its task as that moves */
	size_t first_row; /* that is shown */
	int visible_rows; /* as last drawn */
	int scroll; /* of any other page */
};

/* After a change of the scene, the order or the filter. */
int top_arrange(struct top *top);
/* The chosen task's place among the rows, or -1. */
long top_chosen_row(const struct top *top);

/* Draws the page, and brings what is scrolled within bounds. */
void top_draw(struct top *top, struct canvas *canvas);
/* All of a scene but its sleeping tasks, and the findings after that serial. */
void top_draw_plain(struct top *top, struct canvas *canvas, u64 told);

/* The parts of pages. Each takes at most so many lines. */
void draw_cpus(const struct top *top, struct canvas *canvas, int lines);
void draw_disks(const struct top *top, struct canvas *canvas, int lines);
void draw_tasks(struct top *top, struct canvas *canvas, int lines);
/* Returns false if the chosen task is not in the scene. */
bool draw_task(const struct top *top, struct canvas *canvas);

/* "12.5", of the scene's length. */
struct value_text top_percent(const struct scene *scene, u64 ns);
u64 top_per_second(const struct scene *scene, u64 amount);

#endif
