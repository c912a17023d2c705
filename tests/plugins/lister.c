// SPDX-License-Identifier: MIT
/* Prints all that it is given, so that two ways of giving it can be compared. It can also misbehave. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rubato/plugin.h>
#include <rubato/rubato.h>

static const char *fault = "";
static const char *where = "run";
static uint64_t after;
static int quiet;
static unsigned long long events, lost;

static int misbehave(const char *here)
{
	if (strcmp(where, here) || events < after)
		return 0;
	if (!strcmp(fault, "crash"))
		raise(SIGTRAP);
	if (!strcmp(fault, "exit"))
		_exit(7);
	while (!strcmp(fault, "hang"))
		pause();
	return strcmp(fault, "fail") ? 0 : rubato_plugin_fail("told to fail in %s", here);
}

static int init(void)
{
	return misbehave("init");
}

static int run(const struct rubato_item *item)
{
	char fields[1024] = "";

	events += rubato_item_kind(item) == RUBATO_ITEM_EVENT;
	lost += rubato_item_kind(item) == RUBATO_ITEM_LOST ? rubato_item_lost(item) : 0;
	for (int i = 0, at = 0; !quiet && i < rubato_field_count(item) && at < 700; i++) {
		const char *text;
		int64_t number;
		size_t length;

		if (!rubato_field_integer(item, i, &number))
			at += sprintf(fields + at, " %lld", (long long)number);
		else if (!rubato_field_text(item, i, &text, &length))
			at += sprintf(fields + at, " %.*s", length < 200 ? (int)length : 200, text);
	}
	if (!quiet)
		rubato_plugin_print("%llu %d %s %s%s", (unsigned long long)rubato_item_time(item),
				    rubato_item_cpu(item), rubato_item_comm(item),
				    rubato_item_name(item) ?: "loss", fields);
	return misbehave("run");
}

static int tick(uint64_t time)
{
	if (!quiet)
		rubato_plugin_print("%llu tick", (unsigned long long)time);
	return 0;
}

static int cleanup(void)
{
	rubato_plugin_print("%llu events, %llu lost", events, lost);
	return misbehave("cleanup");
}

const struct rubato_plugin rubato_plugin = {
	.version = RUBATO_PLUGIN_VERSION,
	.summary = "prints what it is given",
	.events = "sched:*,syscalls:*,rubato:*,span:wakeup,span:syscall",
	.options =
		(const struct rubato_option[]){
			{ "quiet", RUBATO_OPTION_FLAG, &quiet, "print only the totals" },
			{ "fault", RUBATO_OPTION_TEXT, &fault, "crash, exit, hang or fail" },
			{ "in", RUBATO_OPTION_TEXT, &where, "init, run or cleanup" },
			{ "after", RUBATO_OPTION_NUMBER, &after, "so many events" },
			{ 0 },
		},
	.init = init,
	.run = run,
	.tick = tick,
	.cleanup = cleanup,
};
