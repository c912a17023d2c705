/* SPDX-License-Identifier: MIT */
/* What the keys of top's screen do, and its last line, which tells of them. */
#ifndef RUBATO_TOP_KEYS_H
#define RUBATO_TOP_KEYS_H

#include "consumer/present/top/top.h"
#include "daemon/cli/read/top/source.h"

#define CONSOLE_MESSAGE_SIZE 512
#define CONTROL(letter) ((letter)&0x1f)

/* Any other key is its byte. */
enum press {
	PRESS_ESCAPE = 0x1b,
	PRESS_NOTHING = 0x100,
	PRESS_UP,
	PRESS_DOWN,
	PRESS_LEFT,
	PRESS_RIGHT,
	PRESS_PAGE_UP,
	PRESS_PAGE_DOWN,
	PRESS_HOME,
	PRESS_END
};

struct console {
	struct top *top;
	struct top_source *source;
	bool is_typing; /* the filter */
	bool has_quit;
	char message[CONSOLE_MESSAGE_SIZE]; /* it stays until the next key */
	char **snapshots; /* their paths */
	size_t snapshot_count;
};

void console_press(struct console *console, int key);
void console_draw(const struct console *console, struct canvas *canvas);
/* Once the screen is gone, since its messages are too. It frees the list. */
void console_list_snapshots(struct console *console);

#endif
