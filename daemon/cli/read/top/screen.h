/* SPDX-License-Identifier: MIT */
/* top on a terminal. There is one screen in a process, and only a build with ncurses has it. */
#ifndef RUBATO_TOP_SCREEN_H
#define RUBATO_TOP_SCREEN_H

#include "consumer/present/top/top.h"
#include "daemon/cli/read/top/source.h"

/* Returns false if ncurses cannot move the cursor of this terminal. */
bool screen_is_possible(void);
/* For the recording: the text shows on the last line. From any thread. */
void screen_notice(const char *name, const char *text);
/* Until the user quits, the source ends, or `count` scenes have been shown, unless that is 0. */
int screen_run(struct top *top, struct top_source *source, u64 count, struct error *error);

#endif
