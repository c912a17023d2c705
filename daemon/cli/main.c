// SPDX-License-Identifier: MIT
#include <string.h>

#include "consumer/base/cleanup.h"
#include "consumer/base/text/nearest.h"
#include "consumer/plugin/worker.h"
#include "daemon/base/command.h"
#include "daemon/base/message.h"
#include "daemon/cli/complete.h"
#include "daemon/cli/read/reading.h"
#include "daemon/trace/advice/settings.h"

#define LIST_COMMAND(name) &command_##name,
#define LIST_NAME(name) #name,
#define SKIP(name)

/* The linker drops what only the commands that are left out would use. */
#if HAVE_ANALYSIS
static const struct command *const commands[] = { COMMANDS(LIST_COMMAND, LIST_COMMAND) NULL };
static const char *const left_out[] = { NULL };
#else
static const struct command *const commands[] = { COMMANDS(LIST_COMMAND, SKIP) NULL };
static const char *const left_out[] = { COMMANDS(SKIP, LIST_NAME) NULL };
#endif

static void print_usage(FILE *out)
{
	fputs("Usage: rubato COMMAND [OPTIONS]\n\n"
	      "Trace the Linux kernel, and read the traces.\n\n"
	      "Commands:\n",
	      out);
	for (const struct command *const *command = commands; *command; command++)
		fprintf(out, "  %-10s %s\n", (*command)->name, (*command)->summary);
	fputs("\n'rubato COMMAND --help' lists a command's options. See also rubato(1).\n", out);
}

static int run_command(const struct command *command, int argc, char **argv, struct error *error)
{
	CLEANUP(free) void *settings = calloc(1, command->settings_size ?: 1);
	int ret;

	if (!settings)
		return error_no_memory(error);
	ret = command_parse(command, settings, argc, argv, error);
	if (ret > 0)
		ret = command->run(settings, argc - ret, argv + ret, error);
	command_release(command, settings);
	if (error->usage && !*error->remedy)
		error_describe_remedy(error, "see 'rubato %s --help'", command->name);
	return ret;
}

static int dispatch(int argc, char **argv, struct error *error)
{
	struct nearest nearest = { .typed = argv[0] };

	for (const struct command *const *command = commands; *command; command++) {
		if (!strcmp(argv[0], (*command)->name))
			return run_command(*command, argc, argv, error);
		nearest_offer(&nearest, (*command)->name);
	}
	for (const char *const *name = left_out; *name; name++) {
		if (strcmp(argv[0], *name))
			continue;
		error_set(error, -ENOTSUP, "'%s' is left out of this small build", *name);
		return error_remedy(error, "run it on a workstation, which reads this machine's "
					   "traces, or build with -Danalysis=enabled");
	}
	error_usage(error, "unknown %s '%s'", argv[0][0] == '-' ? "option" : "command", argv[0]);
	return nearest_remedy(&nearest, "'rubato --help' lists the commands", error);
}

static int run(int argc, char **argv, struct error *error)
{
#if HAVE_ANALYSIS
	if (argc && !strcmp(argv[0], WORKER_NAME)) {
		reading_set_naming(NULL, error);
		return worker_main(argc, argv);
	}
#endif
	if (argc && !strcmp(argv[0], SETTINGS_GUARDIAN))
		return settings_guard();
	if (argc < 2) {
		print_usage(stderr);
		return EXIT_USAGE;
	}
	if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "-V")) {
		puts("rubato " RUBATO_VERSION);
		return 0;
	}
	if (!strcmp(argv[1], "--complete")) {
		complete(commands, argc - 2, argv + 2);
		return 0;
	}
	if (!strcmp(argv[1], "help") && argc > 2)
		return dispatch(2, (char *[]){ argv[2], "--help", NULL }, error);
	if (!strcmp(argv[1], "help") || !strcmp(argv[1], "--help") || !strcmp(argv[1], "-h")) {
		print_usage(stdout);
		return 0;
	}
	return dispatch(argc - 1, argv + 1, error);
}

int main(int argc, char **argv)
{
	struct error error = { 0 };
	int ret = run(argc, argv, &error);

	if (ret < 0 && !error.code)
		error_set(&error, ret, "%s", strerror(-ret));
	/* A reader that has left, as `head` does, is no failure. */
	if (!error.code && (fflush(stdout) || ferror(stdout)) && errno != EPIPE)
		ret = error_errno(&error, -errno, "cannot write to standard output");
	if (error.code)
		message_error(&error);
	if (ret >= 0)
		return ret;
	return error.usage ? EXIT_USAGE : EXIT_FAILURE;
}
