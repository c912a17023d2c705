/* SPDX-License-Identifier: MIT */
/* A command is one file that defines `const struct command command_NAME`, and a line below. */
#ifndef RUBATO_BASE_COMMAND_H
#define RUBATO_BASE_COMMAND_H

#include "daemon/base/option.h"

/* In the order of --help. A device's build may leave out those under ANALYSIS. */
/* clang-format off */
#define COMMANDS(X, ANALYSIS) \
	X(record) \
	X(start) \
	X(pause) \
	X(resume) \
	X(rotate) \
	X(snapshot) \
	X(stop) \
	X(status) \
	X(mark) \
	X(reload) \
	X(print) \
	X(info) \
	ANALYSIS(count) \
	ANALYSIS(report) \
	ANALYSIS(view) \
	ANALYSIS(sql) \
	ANALYSIS(top) \
	ANALYSIS(export) \
	X(list) \
	X(doctor) \
	ANALYSIS(search) \
	ANALYSIS(recover) \
	ANALYSIS(repair) \
	ANALYSIS(receive) \
	ANALYSIS(analyse) \
	ANALYSIS(plugin) \
	/* end */
/* clang-format on */

#define EXIT_USAGE 2
#define COMMAND_GROUPS 4

/* A table, and where the struct that it fills lies in the command's settings. */
struct option_group {
	const char *title; /* in --help; NULL for "Options" */
	const struct option_spec *table;
	size_t offset;
};

struct command {
	const char *name; /* NULL for rubatod, which is a program of its own */
	const char *usage; /* what follows the name: "TRACE... [OPTIONS]" */
	const char *summary; /* one line, with a capital and no full stop */
	const char *details; /* optional end of --help, such as examples; ends in a newline */
	struct option_group groups[COMMAND_GROUPS];
	size_t settings_size;
	int max_operands; /* -1 for any number */
	bool runs_program; /* its options end at the first operand */
	/*
	 * Returns the exit status, or a negative errno. Either way main() prints the error if it
	 * is set, and checks that standard output was written. `argv` holds only the operands.
	 */
	int (*run)(void *settings, int argc, char **argv, struct error *error);
};

#define DECLARE_COMMAND(name) extern const struct command command_##name;
COMMANDS(DECLARE_COMMAND, DECLARE_COMMAND)

/* Returns the index of the first operand, or 0 if it printed the help. argv[0] is the name. */
int command_parse(const struct command *command, void *settings, int argc, char **argv,
		  struct error *error);
void command_release(const struct command *command, void *settings);

#endif
