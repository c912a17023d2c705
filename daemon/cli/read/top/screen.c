// SPDX-License-Identifier: MIT
#include "daemon/cli/read/top/screen.h"

#include <poll.h>
#include <pthread.h>

#include "daemon/cli/read/top/keys.h"

/* Last, since they make macros of common words such as "lines". */
#include <curses.h>
#include <term.h>

#define ESCAPE_DELAY_MS 50

struct screen {
	struct canvas canvas;
	struct console console;
	attr_t styles[STYLES];
	struct scene *scene;
};

static pthread_mutex_t notice_lock = PTHREAD_MUTEX_INITIALIZER;
static char notice[CONSOLE_MESSAGE_SIZE];

void screen_notice(const char *name, const char *text)
{
	pthread_mutex_lock(&notice_lock);
	snprintf(notice, sizeof(notice), "%s", text);
	pthread_mutex_unlock(&notice_lock);
}

static void take_notice(struct console *console)
{
	pthread_mutex_lock(&notice_lock);
	if (*notice)
		memcpy(console->message, notice, sizeof(notice));
	*notice = '\0';
	pthread_mutex_unlock(&notice_lock);
}

/* Drawing */

static void write_text(struct canvas *canvas, enum style style, const char *text, size_t size)
{
	attrset(((struct screen *)canvas)->styles[style]);
	mvaddnstr(canvas->y, canvas->x, text, size);
}

static void end_line(struct canvas *canvas)
{
}

static void choose_styles(attr_t *styles)
{
	static const struct {
		attr_t plain; /* without colours */
		attr_t coloured;
		short colour;
	} looks[STYLES] = {
		[STYLE_FAINT] = { A_DIM },
		[STYLE_STRONG] = { A_BOLD },
		[STYLE_BUSY] = { A_NORMAL, A_NORMAL, COLOR_GREEN },
		[STYLE_WARNING] = { A_BOLD, A_NORMAL, COLOR_YELLOW },
		[STYLE_ALARM] = { A_BOLD, A_BOLD, COLOR_RED },
		[STYLE_HEADING] = { A_REVERSE },
		[STYLE_SORTED] = { A_BOLD | A_UNDERLINE, A_REVERSE | A_BOLD, COLOR_GREEN },
		[STYLE_CHOSEN] = { A_REVERSE, A_REVERSE, COLOR_CYAN },
	};
	const char *refusal = getenv("NO_COLOR");
	bool has_colours = !(refusal && *refusal) && has_colors() && start_color() == OK &&
			   use_default_colors() == OK;

	for (int style = 0; style < STYLES; style++) {
		styles[style] = looks[style].plain;
		if (has_colours && looks[style].colour &&
		    init_pair((short)style, looks[style].colour, -1) == OK)
			styles[style] = looks[style].coloured | COLOR_PAIR(style);
	}
}

static void draw(struct screen *screen)
{
	struct canvas *canvas = &screen->canvas;

	erase();
	*canvas = (struct canvas){ write_text, end_line, COLS, LINES - 1 };
	top_draw(screen->console.top, canvas);
	*canvas = (struct canvas){ write_text, end_line, COLS, LINES, .y = LINES - 1 };
	take_notice(&screen->console);
	console_draw(&screen->console, canvas);
	refresh();
}

/* Running */

static int read_key(void)
{
	static const int meanings[][2] = {
		{ KEY_UP, PRESS_UP },
		{ KEY_DOWN, PRESS_DOWN },
		{ KEY_LEFT, PRESS_LEFT },
		{ KEY_RIGHT, PRESS_RIGHT },
		{ KEY_PPAGE, PRESS_PAGE_UP },
		{ KEY_NPAGE, PRESS_PAGE_DOWN },
		{ KEY_HOME, PRESS_HOME },
		{ KEY_END, PRESS_END },
		{ KEY_ENTER, '\n' },
		{ '\r', '\n' },
		{ KEY_BACKSPACE, '\b' },
		{ 0x7f, '\b' },
		{ KEY_F(1), '?' },
	};
	int key = getch();

	if (key == CONTROL('L'))
		clearok(curscr, true);
	for (size_t i = 0; i < ARRAY_SIZE(meanings); i++)
		if (key == meanings[i][0])
			return meanings[i][1];
	return key > UCHAR_MAX ? PRESS_NOTHING : key;
}

/* A resize comes as a key too. Returns whether there was any. */
static bool take_keys(struct screen *screen)
{
	bool any = false;

	for (int key; !screen->console.has_quit && (key = read_key()) != ERR; any = true)
		console_press(&screen->console, key);
	return any;
}

/* Returns 1 with a new scene, 0 without, or a negative errno. */
static int take_round(struct screen *screen, struct error *error)
{
	struct console *console = &screen->console;
	CLEANUP(scene_free) struct scene *scene = NULL;
	int ret = top_source_next(console->source, &scene, error);

	console->has_quit |= !ret;
	if (ret <= 0 || !scene)
		return MIN(ret, 0);
	if (console->top->is_frozen && screen->scene)
		return 1;
	scene_free(screen->scene);
	console->top->scene = screen->scene = TAKE(scene);
	return top_arrange(console->top) ? error_no_memory(error) : 1;
}

static int run(struct screen *screen, u64 count, struct error *error)
{
	struct console *console = &screen->console;
	bool has_changed = true;

	for (u64 shown = 0; !console->has_quit;) {
		struct pollfd sources[] = { { STDIN_FILENO, POLLIN },
					    { top_source_descriptor(console->source), POLLIN } };
		int ret = 0;

		if (has_changed)
			draw(screen);
		if (count && shown == count)
			break;
		if (!console->source->is_unread)
			poll(sources, ARRAY_SIZE(sources), -1);
		if (sources[0].revents & ~POLLIN)
			break;
		if (sources[1].revents || console->source->is_unread)
			ret = take_round(screen, error);
		if (ret < 0)
			return ret;
		shown += ret;
		has_changed = take_keys(screen) || ret;
	}
	return 0;
}

bool screen_is_possible(void)
{
	bool can_move;

	if (setupterm(NULL, STDOUT_FILENO, &(int){ 0 }) != OK)
		return false;
	can_move = cursor_address;
	del_curterm(cur_term);
	return can_move;
}

int screen_run(struct top *top, struct top_source *source, u64 count, struct error *error)
{
	struct screen screen = { .console = { top, source } };
	SCREEN *terminal = newterm(NULL, stdout, stdin);
	int ret;

	if (!terminal)
		return error_set(error, -ENOTTY, "cannot set the terminal up; try --plain");
	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	choose_styles(screen.styles);
	ret = run(&screen, count, error);
	endwin();
	delscreen(terminal);
	console_list_snapshots(&screen.console);
	scene_free(screen.scene);
	return ret;
}
