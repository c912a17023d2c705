// SPDX-License-Identifier: MIT
#include "daemon/cli/read/search.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include "consumer/read/dump/dump.h"
#include "daemon/base/command.h"
#include "daemon/cli/read/running.h"

#define FIELD(name) offsetof(struct search_settings, name)

static const struct option_spec options[] = {
	{ "value", 0, "N", &option_list, FIELD(values), "an integer to find; may be repeated" },
	{ "string", 0, "TEXT", &option_list, FIELD(strings), "text to find; may be repeated" },
	{ "width", 0, "BITS", &option_number, FIELD(width),
	  "of the values: 8, 16, 32 or 64 (default: 32 if they fit)" },
	{ "mask", 0, "N", &option_string, FIELD(mask), "compare only these bits of the values" },
	{ "jobs", 'j', "THREADS", &option_threads, FIELD(threads), "default: one for each CPU" },
	{ "format", 0, "FORMAT", &option_choice, FIELD(format), "text, json, csv or message",
	  printer_format_names },
	{ "count", 0, NULL, &option_flag, FIELD(count), "print only the number of matches" },
	{}
};

static const struct option_spec dump_options[] = {
	{ "virtual", 0, NULL, &option_flag, FIELD(virtual),
	  "use the kernel's virtual addresses, not physical ones" },
	{ "range", 0, "RANGE", &option_string, FIELD(range), "only START-END or START+SIZE" },
	{ "aligned", 0, NULL, &option_flag, FIELD(aligned),
	  "only values at a multiple of their size" },
	{}
};

static int parse_needles(struct search_settings *settings, struct error *error)
{
	struct value_form form = { settings->width, settings->mask, settings->aligned };
	size_t count = settings->values.count + settings->strings.count;
	struct needle *needle = settings->needles;
	int ret = 0;

	if (!count)
		return error_usage(error, "nothing to search for: give --value or --string");
	if (count > NEEDLES_MAX)
		return error_usage(error,
				   "%zu values and strings are more than the %d of one search",
				   count, NEEDLES_MAX);
	if (!settings->values.count && (form.width || form.mask || form.aligned))
		return error_usage(error, "--width, --mask and --aligned need a --value");

	for (size_t i = 0; i < settings->values.count && !ret; i++)
		ret = needle_parse_value(settings->values.items[i], &form, needle++, error);
	for (size_t i = 0; i < settings->strings.count && !ret; i++)
		ret = needle_parse_string(settings->strings.items[i], needle++, error);
	settings->needle_count = count;
	return ret;
}

/* By its contents, or, if it cannot be opened, by its name: that only chooses the message. */
static bool is_dump(const char *path)
{
	CLEANUP(close) int fd = -1;
	struct stat status;

	/* Opening and closing a named pipe would end its writer. */
	if (!stat(path, &status) && !S_ISREG(status.st_mode) && !S_ISBLK(status.st_mode))
		return false;
	fd = strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);
	if (fd >= 0)
		return dump_recognise(fd);
	return (strstr(path, "core") || strstr(path, "dump")) && !running_is_named(path);
}

static bool selects_events(const struct reading_options *options)
{
	for (size_t i = 0; i < sizeof(*options); i++)
		if (((const u8 *)options)[i])
			return true;
	return false;
}

static int run(void *data, int argc, char **argv, struct error *error)
{
	struct search_settings *settings = data;
	int ret = parse_needles(settings, error);

	if (ret)
		return ret;
	/* A reader that has left, as `head` does, is no failure, even under pipefail. */
	signal(SIGPIPE, SIG_IGN);
	if (!argc || !is_dump(argv[0]))
		return search_trace(settings, argc, argv, error);
	if (argc > 1)
		return error_usage(error, "%s is a dump, and is searched on its own", argv[0]);
	if (selects_events(&settings->reading))
		return error_usage(error, "%s is a dump, which has no events to select", argv[0]);
	if (settings->format == PRINTER_MESSAGE)
		return error_usage(error, "%s is a dump: --format is text, json or csv", argv[0]);
	return search_dump(settings, argv[0], error);
}

const struct command command_search = {
	.name = "search",
	.usage = "[TRACE... | DUMP] (--value N | --string TEXT)... [OPTIONS]",
	.summary = "Find values and strings in a trace or a crash dump",
	.details = "Examples:\n"
		   "  rubato search build.trace --string /etc/passwd --comm make\n"
		   "  rubato search vmcore --virtual --value 0xffff888004a1c000\n",
	.groups = { { NULL, options },
		    { "In a trace", reading_option_table, FIELD(reading) },
		    { "In a dump", dump_options } },
	.settings_size = sizeof(struct search_settings),
	.max_operands = -1,
	.run = run,
};
