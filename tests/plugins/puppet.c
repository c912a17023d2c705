// SPDX-License-Identifier: MIT
/*
 * Does what marks tell it: "do TIMES KIND CPU VALUE OFFSET [TEXT]" advises that, and "crash" crashes.
 * With `resume` it ends a pause after so long, since no mark gets through one.
 */
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include <rubato/plugin.h>
#include <rubato/rubato.h>

static uint64_t resume_ns, resume_at;

static int run(const struct rubato_item *mark)
{
	unsigned long long value, offset;
	int times, kind, cpu, used;
	const char *text;
	char line[1100];
	size_t length;

	if (rubato_field_text(mark, rubato_field_find(mark, "text"), &text, &length))
		return 0;
	snprintf(line, sizeof(line), "%.*s", (int)length, text);
	if (!strcmp(line, "crash"))
		raise(SIGTRAP);
	if (sscanf(line, "do %d %d %d %llu %llu %n", &times, &kind, &cpu, &value, &offset, &used) <
	    5)
		return 0;
	if (kind == RUBATO_ADVICE_PAUSE && resume_ns)
		resume_at = rubato_item_time(mark) + resume_ns;
	while (times--)
		if (rubato_plugin_advise(
			    &(struct rubato_advice){ kind, cpu, value, offset, line + used }))
			rubato_plugin_print("malformed: %s", line);
	return 0;
}

static int tick(uint64_t now)
{
	if (!resume_at || now < resume_at)
		return 0;
	resume_at = 0;
	return rubato_plugin_advise(&(struct rubato_advice){ .kind = RUBATO_ADVICE_RESUME });
}

const struct rubato_plugin rubato_plugin = {
	.version = RUBATO_PLUGIN_VERSION,
	.summary = "advises what marks tell it to",
	.events = "rubato:mark",
	.options =
		(const struct rubato_option[]){
			{ "resume", RUBATO_OPTION_TIME, &resume_ns, "end a pause after so long" },
			{ 0 },
		},
	.run = run,
	.tick = tick,
};
