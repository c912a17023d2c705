// SPDX-License-Identifier: MIT
/*
 * Learns which runs of four syscalls each program makes, and alerts when a thread makes a call that
 * its program never did, or several unknown runs close together. A call that repeats counts once,
 * so that the size of the input does not matter.
 */
#include <ctype.h>
#include <errno.h>
#include <search.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rubato/plugin.h>
#include <rubato/rubato.h>

#define MODEL_HEADING "rubato-detector 1"
#define RUN 4
#define NAME_SIZE 32
#define LINE_SIZE ((RUN + 1) * NAME_SIZE + 8)
#define LINES_MAX 1000000
#define THREADS 32749 /* a newcomer takes the place of whichever has its slot */
#define QUIET_NS 1000000000ULL /* after an alert for one thread */

struct thread {
	int tid;
	uint64_t started;
	uint64_t losses; /* when it was last seen */
	uint64_t quiet_until;
	uint32_t surprises; /* a bit for each of its last 32 runs */
	char program[NAME_SIZE]; /* as at its exec, since a task can rename itself */
	char calls[RUN][NAME_SIZE];
};

static const char *model_path;
static int learns;
static uint64_t threshold = 4;

/* The model is a set of lines: "PROGRAM", "PROGRAM CALL" and "PROGRAM CALL CALL CALL CALL". */
static void *model;
static size_t lines;
static struct thread threads[THREADS];
static uint64_t losses, alerts;
static FILE *draft;

static int compare(const void *a, const void *b)
{
	return strcmp(a, b);
}

static bool is_known(const char *line)
{
	return tfind(line, &model, compare);
}

static int learn(const char *line)
{
	char *copy;

	if (is_known(line))
		return 0;
	if (++lines > LINES_MAX)
		return rubato_plugin_fail("a model holds at most %d lines", LINES_MAX);
	copy = strdup(line);
	return copy && tsearch(copy, &model, compare) ? 0 : rubato_plugin_fail("out of memory");
}

static struct thread *find_thread(const struct rubato_item *event, bool has_execed)
{
	struct thread *thread = &threads[(unsigned int)rubato_item_tid(event) % THREADS];

	if (has_execed || thread->tid != rubato_item_tid(event) ||
	    thread->started != rubato_item_task_start(event)) {
		*thread = (struct thread){ .tid = rubato_item_tid(event),
					   .started = rubato_item_task_start(event) };
		snprintf(thread->program, NAME_SIZE, "%s", rubato_item_comm(event));
		for (char *at = thread->program; *at; at++)
			*at = isgraph((unsigned char)*at) ? *at : '?';
	}
	/* Calls on either side of a loss did not follow each other. */
	if (thread->losses != losses)
		memset(thread->calls, 0, sizeof(thread->calls));
	thread->losses = losses;
	return thread;
}

static void alert(struct thread *thread, uint64_t now, const char *what, const char *line)
{
	char text[2 * LINE_SIZE];

	thread->surprises = 0;
	if (now < thread->quiet_until)
		return;
	thread->quiet_until = now + QUIET_NS;
	alerts++;
	snprintf(text, sizeof(text), "%s (thread %d) %s:%s", thread->program, thread->tid, what,
		 strchr(line, ' '));
	rubato_plugin_advise(&(struct rubato_advice){ .kind = RUBATO_ADVICE_ALERT, .text = text });
}

static int follow(struct thread *thread, const char *name, uint64_t now)
{
	char(*calls)[NAME_SIZE] = thread->calls, call[LINE_SIZE], run[LINE_SIZE];

	if (!strcmp(calls[RUN - 1], name))
		return 0;
	memmove(calls, calls + 1, (RUN - 1) * sizeof(*calls));
	snprintf(calls[RUN - 1], NAME_SIZE, "%s", name);
	snprintf(call, sizeof(call), "%s %s", thread->program, calls[RUN - 1]);
	snprintf(run, sizeof(run), "%s %.31s %.31s %.31s %.31s", thread->program, calls[0],
		 calls[1], calls[2], calls[3]);
	if (learns)
		return learn(thread->program) ?: learn(call) ?: *calls[0] ? learn(run) : 0;
	if (!is_known(thread->program))
		return 0;
	thread->surprises = thread->surprises << 1 | (*calls[0] && !is_known(run));
	if (!is_known(call))
		alert(thread, now, "made a call that it never has", call);
	else if (__builtin_popcount(thread->surprises) >= (int)threshold)
		alert(thread, now, "has left its usual order of calls", run);
	return 0;
}

static int run(const struct rubato_item *event)
{
	const char *name = rubato_item_name(event), *call = name ? strstr(name, "_enter_") : NULL;
	int64_t result = -1;

	losses += !name;
	if (!name || !*rubato_item_comm(event))
		return 0;
	if (call)
		return follow(find_thread(event, false), call + strlen("_enter_"),
			      rubato_item_time(event));
	rubato_field_integer(event, rubato_field_find(event, "ret"), &result);
	find_thread(event, result == 0);
	return 0;
}

static int read_model(FILE *file)
{
	char line[LINE_SIZE];
	int ret = 0, number = 0;

	while (!ret && fgets(line, sizeof(line), file)) {
		size_t end = strlen(line),
		       start = !number && !strncmp(line, "\xef\xbb\xbf", 3) ? 3 : 0;

		while (end && isspace((unsigned char)line[end - 1]))
			line[--end] = '\0';
		start += strspn(line + start, " \t");
		if (line[start] && number++)
			ret = learn(line + start);
		else if (line[start] && strcmp(line + start, MODEL_HEADING))
			ret = rubato_plugin_fail("%s does not begin with '" MODEL_HEADING "'",
						 model_path);
	}
	fclose(file);
	return ret;
}

static int init(void)
{
	FILE *file = model_path ? fopen(model_path, "r") : NULL;

	if (!model_path)
		return rubato_plugin_fail("name a file, as in detector,model=FILE,learn");
	if (!threshold || threshold > 32)
		return rubato_plugin_fail("the threshold is from 1 to 32");
	if (!file && !(learns && errno == ENOENT))
		return rubato_plugin_fail("cannot open %s: %s", model_path, strerror(errno));
	if (file && read_model(file))
		return -1;
	return learns || lines ? 0 : rubato_plugin_fail("%s has learnt nothing yet", model_path);
}

static void write_line(const void *node, VISIT visit, int depth)
{
	(void)depth;
	if (visit == postorder || visit == leaf)
		fprintf(draft, "%s\n", *(char *const *)node);
}

static int cleanup(void)
{
	char path[4200];

	if (!learns) {
		rubato_plugin_print("%llu alerts", (unsigned long long)alerts);
		return 0;
	}
	snprintf(path, sizeof(path), "%s.new", model_path);
	draft = fopen(path, "w");
	if (draft && fputs(MODEL_HEADING "\n", draft) >= 0)
		twalk(model, write_line);
	if (!draft || fclose(draft) || rename(path, model_path))
		return rubato_plugin_fail("cannot write %s: %s", model_path, strerror(errno));
	rubato_plugin_print("%s has %zu lines", model_path, lines);
	return 0;
}

const struct rubato_plugin rubato_plugin = {
	.version = RUBATO_PLUGIN_VERSION,
	.summary = "learns each program's syscall sequences, and alerts on departures",
	.events = "syscalls:sys_enter_*,syscalls:sys_exit_execve*",
	.options =
		(const struct rubato_option[]){
			{ "model", RUBATO_OPTION_TEXT, &model_path,
			  "the file of what is normal (required)" },
			{ "learn", RUBATO_OPTION_FLAG, &learns,
			  "add all that is seen to it, at the end" },
			{ "threshold", RUBATO_OPTION_NUMBER, &threshold,
			  "alert at so many unknown runs among 32 (default: 4)" },
			{ 0 },
		},
	.init = init,
	.run = run,
	.cleanup = cleanup,
};
