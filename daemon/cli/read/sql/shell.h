/* SPDX-License-Identifier: MIT */
/* One run of `rubato sql`: its trace, and where its rows go. */
#ifndef RUBATO_SQL_SHELL_H
#define RUBATO_SQL_SHELL_H

#include "consumer/analysis/sql/sql.h"
#include "daemon/cli/read/reading.h"

struct sql_settings {
	struct reading_options reading;
	char *format;
	char *output;
	bool force;
};

struct shell {
	struct sql_sink sink;
	struct reading reading;
	struct sql *sql;
	int format; /* an enum rows_format */
	struct outbuf output;

	/* Of the statement whose rows are being written. */
	struct rows *rows;
	struct rows_cell *cells;
	int width;
};

/* Set by a signal's handler, to end the statement that is running. */
extern volatile sig_atomic_t shell_interrupted;
/* Makes this signal set that, and interrupt the reading of a line. */
void shell_catch(int number);

int shell_main(const struct sql_settings *settings, int argc, char **argv, struct error *error);
/* Runs statements, and writes their rows. */
int shell_run(struct shell *shell, const char *text, struct error *error);

/* prompt.c */
/* Statements and dot commands, from the text or, with NULL, from standard input. */
int prompt_run(struct shell *shell, const char *text, struct error *error);

#endif
