/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_COMMON_TERMINAL_H
#define RUBATO_COMMON_TERMINAL_H

#include <stdbool.h>
#include <termios.h>

/*
 * Whether this is a terminal that changes what is written to it, as one with a person at it does.
 * One in raw mode, such as adbd hands to a command, is as good as a pipe.
 */
static inline bool terminal_changes_output(int fd)
{
	struct termios modes;

	if (tcgetattr(fd, &modes))
		return false;
	if ((modes.c_cflag & CSIZE) != CS8)
		return true;
	if (!(modes.c_oflag & OPOST))
		return false;
	return modes.c_oflag & (ONLCR | OCRNL | ONOCR | OLCUC) || (modes.c_oflag & TABDLY) == XTABS;
}

#endif
