// SPDX-License-Identifier: MIT
#include <fcntl.h>

#include "daemon/base/command.h"
#include "daemon/control/client.h"
#include "daemon/recorder/mark.h"
#include "daemon/recorder/recorder.h"

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127
#define FIRST_SPARE_FD 3

struct settings {
	bool begin, end, run;
};

static const struct option_spec options[] = {
	{ "begin", 0, NULL, &option_flag, offsetof(struct settings, begin), "begin a span" },
	{ "end", 0, NULL, &option_flag, offsetof(struct settings, end),
	  "end the span of the same text" },
	{ "run", 0, NULL, &option_flag, offsetof(struct settings, run),
	  "run COMMAND with a descriptor for marks, named in RUBATO_MARK_FD" },
	{},
};

/*
 * We do the writing, so the mark shows the caller's task and not the daemon's. `index` becomes that
 * of the next descriptor, or 0. `own` is why we could not open one ourselves.
 */
static int ask_daemon(u32 *index, int own, struct error *error)
{
	json_object *parameters = *index ? varlink_put_number(NULL, "index", *index) : NULL;
	CLIENT_REPLY(reply);
	int ret = client_call("OpenMarks", parameters, &reply, error);

	if (ret == -ENOTCONN && own == -ENOENT) {
		error_set(error, -ENODEV, "no trace is running");
		return error_remedy(error, "start one with 'rubato start' or 'rubato record'");
	}
	if (ret == -ENOTCONN)
		return error_remedy(error, "without the daemon, only root can write marks");
	if (!ret && reply.descriptor < 0)
		return error_set(error, -EMFILE, "the descriptor for marks did not arrive");
	if (ret)
		return ret;
	*index = varlink_number(reply.parameters, "next");
	return TAKE_FD(reply.descriptor);
}

static int open_marks(struct error *error)
{
	int fd = recorder_open_marks(0);

	return fd >= 0 ? fd : ask_daemon(&(u32){ 0 }, fd, error);
}

static int write_through_daemon(const struct mark *mark, int own, struct error *error)
{
	u32 index = 0;
	int ret;

	do {
		CLEANUP(close) int fd = ask_daemon(&index, own, error);

		ret = fd < 0 ? fd : mark_write(fd, mark, error);
	} while (!ret && index);
	return ret;
}

static int run_program(char **argv, struct error *error)
{
	CLEANUP(close) int fd = open_marks(error);
	char number[16];

	if (fd < 0)
		return fd;
	snprintf(number, sizeof(number), "%d", fcntl(fd, F_DUPFD, FIRST_SPARE_FD));
	setenv("RUBATO_MARK_FD", number, true);
	execvp(argv[0], argv);
	return error_errno(error, -errno, "cannot run %s", argv[0]) == -ENOENT ? EXIT_NOT_FOUND :
										 EXIT_CANNOT_RUN;
}

static int kind_of(const struct settings *settings)
{
	if (settings->begin)
		return RUBATO_MARK_BEGIN;
	return settings->end ? RUBATO_MARK_END : RUBATO_MARK_POINT;
}

static int write_mark(const struct settings *settings, char **words, struct error *error)
{
	CLEANUP(close) int fd = -1;
	struct mark mark;
	int ret = mark_compose(kind_of(settings), (const char *const *)words, &mark, error);

	if (ret)
		return ret;
	fd = recorder_open_marks(0);
	if (fd < 0)
		return write_through_daemon(&mark, fd, error);
	return mark_write_everywhere(&mark, error);
}

static int run(void *argument, int argc, char **argv, struct error *error)
{
	const struct settings *settings = argument;

	if (settings->begin + settings->end + settings->run > 1)
		return error_usage(error, "choose one of --begin, --end and --run");
	if (!argc)
		return error_usage(error, "the %s is missing", settings->run ? "command" : "text");
	return settings->run ? run_program(argv, error) : write_mark(settings, argv, error);
}

const struct command command_mark = {
	.name = "mark",
	.usage = "[--begin|--end] TEXT... | --run -- COMMAND...",
	.summary = "Write a line of text into every running trace",
	.details = "Examples:\n"
		   "  rubato mark --begin backup; ./backup; rubato mark --end backup\n"
		   "  rubato mark --run -- sh -c 'echo step 1 >&$RUBATO_MARK_FD'\n",
	.groups = { { .table = options } },
	.settings_size = sizeof(struct settings),
	.max_operands = -1,
	.run = run,
};
