// SPDX-License-Identifier: MIT
#include "daemon/base/command.h"

#include <assert.h>
#include <getopt.h>
#include <string.h>

#include "consumer/base/cleanup.h"
#include "consumer/base/text/nearest.h"

#define OPTIONS_MAX 96
#define FIRST_LONG 256
#define HELP_COLUMN 28

/* A command's tables in getopt's terms. */
struct parser {
	struct option longs[OPTIONS_MAX + 2];
	const struct option_spec *specs[OPTIONS_MAX];
	size_t offsets[OPTIONS_MAX];
	char letters[2 * OPTIONS_MAX + 4];
	int count;
};

static void build_parser(struct parser *parser, const struct command *command)
{
	char *letter = stpcpy(parser->letters, command->runs_program ? "+:h" : ":h");

	for (int i = 0; i < COMMAND_GROUPS && command->groups[i].table; i++) {
		for (const struct option_spec *spec = command->groups[i].table; spec->name;
		     spec++) {
			int at = parser->count++;

			assert(at < OPTIONS_MAX);
			parser->specs[at] = spec;
			parser->offsets[at] = command->groups[i].offset;
			parser->longs[at] = (struct option){ spec->name, !!spec->value, NULL,
							     spec->letter ?: FIRST_LONG + at };
			if (spec->letter)
				*letter++ = spec->letter;
			if (spec->letter && spec->value)
				*letter++ = ':';
		}
	}
	parser->longs[parser->count] = (struct option){ "help", no_argument, NULL, 'h' };
}

static int find_key(const struct parser *parser, int key)
{
	for (int at = 0; at < parser->count; at++)
		if (parser->longs[at].val == key)
			return at;
	return -1;
}

static void print_option(const struct option_spec *spec)
{
	int column = spec->letter ? printf("  -%c, ", spec->letter) : printf("      ");

	column += printf("--%s", spec->name);
	if (spec->value)
		column += printf(" %s", spec->value);
	if (column + 2 > HELP_COLUMN) {
		putchar('\n');
		column = 0;
	}
	printf("%*s%s\n", HELP_COLUMN - column, "", spec->help);
}

static void print_help(const struct command *command)
{
	printf("Usage: %s%s%s%s\n\n%s.\n", command->name ? "rubato " : "rubatod",
	       command->name ?: "", *command->usage ? " " : "", command->usage, command->summary);
	for (int i = 0; i < COMMAND_GROUPS && command->groups[i].table; i++) {
		printf("\n%s:\n", command->groups[i].title ?: "Options");
		for (const struct option_spec *spec = command->groups[i].table; spec->name; spec++)
			print_option(spec);
	}
	if (command->details)
		printf("\n%s", command->details);
}

static int refuse_option(const struct parser *parser, int key, const char *word,
			 struct error *error)
{
	int at = find_key(parser, optopt);
	struct nearest nearest = { 0 };
	char typed[64];

	if (at >= 0 && key == ':')
		return error_usage(error, "--%s needs a value: %s", parser->specs[at]->name,
				   parser->specs[at]->value);
	if (at >= 0 || optopt == 'h')
		return error_usage(error, "--%s takes no value",
				   at >= 0 ? parser->specs[at]->name : "help");
	if (optopt)
		return error_usage(error, "unknown option -%c", optopt);

	snprintf(typed, sizeof(typed), "%.*s", (int)strcspn(word, "="), word);
	nearest.typed = typed;
	for (at = 0; at <= parser->count; at++) {
		char name[64];

		snprintf(name, sizeof(name), "--%s", parser->longs[at].name);
		nearest_offer(&nearest, name);
	}
	error_usage(error, "unknown option %s", typed);
	return nearest_remedy(&nearest, "", error);
}

int command_parse(const struct command *command, void *settings, int argc, char **argv,
		  struct error *error)
{
	struct parser parser = { 0 };
	int key;

	build_parser(&parser, command);
	while ((key = getopt_long(argc, argv, parser.letters, parser.longs, NULL)) != -1) {
		int at = find_key(&parser, key);

		if (key == 'h') {
			print_help(command);
			return 0;
		}
		if (at < 0)
			return refuse_option(&parser, key, argv[optind - 1], error);
		if (option_set(parser.specs[at], (char *)settings + parser.offsets[at],
			       parser.specs[at]->value ? optarg : "yes", error))
			return error_prefix(error, "--%s", parser.specs[at]->name);
	}
	if (command->max_operands >= 0 && argc - optind > command->max_operands)
		return error_usage(error, "unexpected argument '%s'",
				   argv[optind + command->max_operands]);
	return optind;
}

void command_release(const struct command *command, void *settings)
{
	for (int i = 0; i < COMMAND_GROUPS && command->groups[i].table; i++)
		option_release(command->groups[i].table,
			       (char *)settings + command->groups[i].offset);
}
