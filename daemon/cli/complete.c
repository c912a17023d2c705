// SPDX-License-Identifier: MIT
#include "daemon/cli/complete.h"

#include <string.h>

#include "consumer/query/span/kinds.h"

#define for_each_option(spec, command)                                                         \
	for (int i_ = 0; i_ < COMMAND_GROUPS && (command)->groups[i_].table; i_++)             \
		for (const struct option_spec *spec = (command)->groups[i_].table; spec->name; \
		     spec++)

static const struct option_spec *find_option(const struct command *command, const char *word)
{
	for_each_option(spec, command)
		if (word[0] == '-' &&
		    (word[1] == '-' ? !strcmp(word + 2, spec->name) :
				      word[1] && word[1] == spec->letter && !word[2]))
			return spec;
	return NULL;
}

/* The shell asks for the events, and offers the spans beside them. */
static void complete_events(void)
{
	puts(":events");
	for (int kind = 0; kind < SPAN_KINDS; kind++)
		puts(span_kinds[kind].name);
}

static void complete_value(const struct option_spec *spec)
{
	if (spec->choices)
		for (const char *const *choice = spec->choices; *choice; choice++)
			puts(*choice);
	else if (!strcmp(spec->name, "by"))
		puts("cpu\ntid\npid\ncomm\ncgroup\nevent\npath\nstack\nfunction");
	else if (!strcmp(spec->name, "of"))
		puts("duration\nret");
	else if (spec->letter == 'e' || !strcmp(spec->name, "stacks"))
		complete_events();
	else
		puts(!strcmp(spec->name, "follow") ? ":traces" : ":files");
}

static void complete_operand(const struct command *command)
{
	const char *usage = command->usage + strspn(command->usage, "[");

	if (command->runs_program)
		puts(":command");
	else if (!strncmp(usage, "NAME", strlen("NAME")))
		puts(":traces");
	else if (!strncmp(usage, "GLOB", strlen("GLOB")))
		puts(":events");
	else if (!strncmp(command->usage, "[TRACE", strlen("[TRACE")))
		puts(":readable"); /* files, and running traces */
	else if (command->max_operands)
		puts(":files");
}

static void complete_argument(const struct command *command, int count, char **words)
{
	const struct option_spec *previous = find_option(command, words[count - 2]);

	for (int i = 1; i < count - 1; i++) {
		if (!strcmp(words[i], "--")) {
			puts(strstr(command->usage, "COMMAND") && i == count - 2 ? ":command" :
										   ":files");
			return;
		}
	}
	if (previous && previous->value) {
		complete_value(previous);
	} else if (words[count - 1][0] == '-') {
		for_each_option(spec, command)
			printf("--%s\n", spec->name);
		puts("--help");
	} else {
		complete_operand(command);
	}
}

void complete(const struct command *const *commands, int count, char **words)
{
	for (; *commands; commands++) {
		if (count < 2 || !strcmp(words[0], "help"))
			puts((*commands)->name);
		else if (!strcmp(words[0], (*commands)->name))
			complete_argument(*commands, count, words);
	}
}
