// SPDX-License-Identifier: MIT
#include "daemon/cli/read/top/keys.h"

#include "consumer/base/array.h"
#include "daemon/base/message.h"

#define FAR (INT_MAX / 2)

static void move_by(struct top *top, int lines)
{
	long row = top_chosen_row(top);

	if (top->page != PAGE_MAIN) {
		top->scroll = MAX(0, top->scroll + lines);
	} else if (top->row_count) {
		row = MIN(MAX(row + lines, 0), (long)top->row_count - 1);
		top->chosen = top->rows[row]->who;
	}
}

/* Its key also leads back from a page. */
static void turn_to(struct top *top, enum top_page page)
{
	top->page = top->page == page ? PAGE_MAIN : page;
	top->scroll = 0;
}

static void open_task(struct top *top)
{
	if (top->page == PAGE_MAIN)
		move_by(top, 0);
	if (top->page == PAGE_TASK || (top->page == PAGE_MAIN && top->row_count))
		turn_to(top, PAGE_TASK);
}

static void go_back(struct top *top)
{
	if (top->page == PAGE_MAIN) {
		top->chosen = (struct who){ 0 };
		*top->filter = '\0';
	}
	turn_to(top, PAGE_MAIN);
}

static void write_snapshot(struct console *console)
{
	struct error error = { 0 };
	char path[PATH_MAX], *copy;

	if (top_source_snapshot(console->source, path, &error)) {
		snprintf(console->message, sizeof(console->message), "No snapshot: %.480s",
			 error.cause);
		return;
	}
	snprintf(console->message, sizeof(console->message), "Saved %.480s", path);
	if (!array_grow(&console->snapshots, console->snapshot_count, sizeof(copy)) &&
	    (copy = strdup(path)))
		console->snapshots[console->snapshot_count++] = copy;
}

void console_list_snapshots(struct console *console)
{
	for (size_t i = 0; i < console->snapshot_count; i++) {
		message("saved %s", console->snapshots[i]);
		free(console->snapshots[i]);
	}
	free(console->snapshots);
}

static void type(struct console *console, int key)
{
	char *filter = console->top->filter;
	size_t length = strlen(filter);

	console->is_typing = key != '\n' && key != PRESS_ESCAPE;
	if (key == PRESS_ESCAPE || key == CONTROL('U'))
		length = 0;
	else if (key >= ' ' && key <= UCHAR_MAX && length + 1 < TOP_FILTER_SIZE)
		filter[length++] = key;
	/* A whole character of UTF-8. */
	while (key == '\b' && length && (filter[--length] & 0xc0) == 0x80)
		continue;
	filter[length] = '\0';
}

static void navigate(struct top *top, int key)
{
	const int moves[][2] = {
		{ PRESS_UP, -1 },
		{ 'k', -1 },
		{ PRESS_DOWN, 1 },
		{ 'j', 1 },
		{ PRESS_PAGE_UP, -top->visible_rows },
		{ PRESS_PAGE_DOWN, top->visible_rows },
		{ PRESS_HOME, -FAR },
		{ PRESS_END, FAR },
	};
	static const int pages[][2] = {
		{ 'c', PAGE_CPUS }, { 'd', PAGE_DISKS }, { 'f', PAGE_FINDINGS },
		{ '?', PAGE_KEYS }, { 'h', PAGE_KEYS },
	};

	for (size_t i = 0; i < ARRAY_SIZE(moves); i++)
		if (key == moves[i][0])
			move_by(top, moves[i][1]);
	for (size_t i = 0; i < ARRAY_SIZE(pages); i++)
		if (key == pages[i][0])
			turn_to(top, pages[i][1]);
}

static void command(struct console *console, int key)
{
	struct top *top = console->top;

	switch (key) {
	case 'q':
		console->has_quit = true;
		break;
	case 's':
	case PRESS_RIGHT:
		top->order = (top->order + 1) % ORDERS;
		break;
	case PRESS_LEFT:
		top->order = (top->order + ORDERS - 1) % ORDERS;
		break;
	case '/':
		console->is_typing = true;
		turn_to(top, PAGE_MAIN);
		break;
	case '\n':
		open_task(top);
		break;
	case '\b':
	case PRESS_ESCAPE:
		go_back(top);
		break;
	case ' ':
		top->is_frozen = !top->is_frozen;
		break;
	case 'w':
		write_snapshot(console);
		break;
	default:
		navigate(top, key);
	}
}

void console_press(struct console *console, int key)
{
	if (key == PRESS_NOTHING)
		return;
	*console->message = '\0';
	if (console->is_typing)
		type(console, key);
	else
		command(console, key >= 'A' && key <= 'Z' ? key - 'A' + 'a' : key);
	if (top_arrange(console->top))
		snprintf(console->message, sizeof(console->message), "Out of memory");
}

void console_draw(const struct console *console, struct canvas *canvas)
{
	static const char *const on_main[] = { "q",    "quit",	   "?",	     "keys",	 "s",
					       "sort", "/",	   "filter", "Enter",	 "open",
					       "f",    "findings", "w",	     "snapshot", NULL };
	static const char *const elsewhere[] = { "q", "quit",	  "?",	   "keys", "Esc", "back",
						 "w", "snapshot", "Space", "hold", NULL };
	const char *const *hint = console->top->page == PAGE_MAIN ? on_main : elsewhere;

	if (console->is_typing) {
		canvas_printf(canvas, STYLE_STRONG, "Filter: %s", console->top->filter);
		canvas_put(canvas, STYLE_HEADING, " ");
		canvas_put(canvas, STYLE_FAINT, "  Enter keeps it, Esc drops it");
		return;
	}
	if (*console->message) {
		canvas_wrap(canvas, STYLE_WARNING, console->message, 1);
		return;
	}
	for (; *hint && canvas->x + strlen(hint[0]) + strlen(hint[1]) < canvas->width; hint += 2) {
		canvas_put(canvas, STYLE_STRONG, hint[0]);
		canvas_printf(canvas, STYLE_FAINT, " %s   ", hint[1]);
	}
}
