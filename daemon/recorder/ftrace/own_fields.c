// SPDX-License-Identifier: MIT
/*
 * The fields that Rubato adds to two of the kernel's events. Each comes last in its payload, and
 * from a kprobe that the same task passes shortly before the event.
 */
#include <sys/param.h>

#include "common/command_line.c"
#include "consumer/format/kernel/steps.h"
#include "daemon/recorder/ftrace/parts.h"

#define EXIT_EVENT "sched:sched_process_exit"
#define EXEC_EVENT "sched:sched_process_exec"

/* Elsewhere start_thread() is inline. */
#if defined(__x86_64__) || defined(__i386__)
#define READS_ARGUMENTS true
#else
#define READS_ARGUMENTS false
#endif

#define SLOTS 4096

/* By tid, so that nothing piles up for tasks whose events are not recorded. */
struct slot {
	s32 tid;
	u32 size;
	void *value;
};

struct own_fields {
	struct slot codes[SLOTS];
	struct slot arguments[SLOTS];
};

struct extended {
	struct special special;
	const struct recipe *recipe;
	struct slot *slots;
	const char *otherwise; /* without it, an event that lacks its value counts as lost */
};

static void keep(struct slot *slots, const struct packed_task *task, const void *value, u32 size)
{
	struct slot *slot = &slots[task->record.tid % SLOTS];

	free(slot->value);
	*slot = (struct slot){ task->record.tid, size, malloc(size) };
	if (slot->value)
		memcpy(slot->value, value, size);
}

static void take_event(struct lane *lane, const struct special *special,
		       const struct kernel_record *record)
{
	const struct extended *extended = (const struct extended *)special;
	const struct recipe *recipe = extended->recipe;
	s32 tid = ((const struct kernel_common *)record->data)->pid;
	const struct packed_task *task = ftrace_task(lane->ftrace, lane->cpu, tid, record->time);
	struct packed_event event = { record->time, task, recipe->refers ? task : NULL,
				      .id = recipe->id };
	struct slot *slot = &extended->slots[tid % SLOTS];
	CLEANUP(free) void *kept = slot->tid == tid ? TAKE(slot->value) : NULL;
	const void *value = kept ?: (const void *)extended->otherwise;
	struct draft draft;
	u32 size;

	if (!value || !steps_follow(recipe, record, &draft)) {
		converter_lose(&lane->converter, 1);
		return;
	}
	size = kept ? slot->size : strlen(value) + 1;
	memcpy(draft.payload + draft.size, value, size);
	event.payload = draft.payload;
	event.size = draft.size + size;
	lane_emit(lane, &event, RUBATO_WAKER_TASK);
}

/* exit_code */

struct dying {
	u16 code;
} __packed;

static void take_code(struct lane *lane, const struct packed_event *event)
{
	keep(lane->ftrace->own_fields->codes, event->task, event->payload, sizeof(struct dying));
}

static int watch_codes(struct ftrace *ftrace)
{
	static const struct schema_field fields[] = { LAYOUT_INTEGER(dying, code) };
	static const struct side_event dying = { "exit", take_code, SIDE_FIELDS(fields) };

	return side_probe(ftrace, &dying, "p", "do_exit code=$arg1");
}

/* args */

struct starting {
	u32 count;
	char words[];
} __packed;

/* clang-format off */
#define WORD(name) { #name, SCHEMA_STRING }
/* clang-format on */

static const struct schema_field starting_fields[] = {
	LAYOUT_INTEGER(starting, count),
	/* clang-format off */
	WORD(a), WORD(b), WORD(c), WORD(d), WORD(e), WORD(f), WORD(g), WORD(h),
	WORD(i), WORD(j), WORD(k), WORD(l), WORD(m), WORD(n), WORD(o), WORD(p),
	/* clang-format on */
};

#define WORDS_MAX (ARRAY_SIZE(starting_fields) - 1)

/* A probe cannot stop at the last argument. What it has read beyond is left behind here. */
static void take_arguments(struct lane *lane, const struct packed_event *event)
{
	const struct starting *starting = event->payload;
	char text[RUBATO_ARGS_MAX + 1];
	size_t size = 0;
	u32 length;

	for (u32 i = 0; i < MIN(starting->count, WORDS_MAX); i++)
		size += strlen(starting->words + size) + 1;
	length = rubato_command_line(text, starting->words, size, starting->count > WORDS_MAX);
	keep(lane->ftrace->own_fields->arguments, event->task, text, length + 1);
}

/* A new program's stack starts with the count of its arguments, and then their addresses. */
static int watch_arguments(struct ftrace *ftrace)
{
	static const struct side_event starting = { "exec", take_arguments,
						    SIDE_FIELDS(starting_fields) };
	char definition[32 * (WORDS_MAX + 2)];
	char *at = stpcpy(definition, "start_thread count=+0($arg3):u32");

	for (size_t i = 1; i <= WORDS_MAX; i++)
		at += sprintf(at, " %s=+0(+%zu($arg3)):ustring", starting_fields[i].name,
			      i * sizeof(long));
	return side_probe(ftrace, &starting, "p", definition);
}

bool own_fields_can_add(const struct ftrace *ftrace, const char *event)
{
	if (!ftrace->has_kprobes)
		return false;
	return !strcmp(event, EXIT_EVENT) || (READS_ARGUMENTS && !strcmp(event, EXEC_EVENT));
}

int own_fields_add(struct ftrace *ftrace, const char *event, struct recipe *recipe)
{
	struct extended *extended = events_add_special(ftrace, recipe, sizeof(*extended));

	if (!ftrace->own_fields)
		ftrace->own_fields = calloc(1, sizeof(*ftrace->own_fields));
	if (!extended || !ftrace->own_fields)
		return -ENOMEM;
	extended->special.take = take_event;
	extended->recipe = recipe;
	if (!strcmp(event, EXIT_EVENT)) {
		extended->slots = ftrace->own_fields->codes;
		return watch_codes(ftrace);
	}
	extended->slots = ftrace->own_fields->arguments;
	extended->otherwise = CUT;
	/* If the kernel refuses, every exec says that its arguments could not be read. */
	watch_arguments(ftrace);
	return 0;
}

void own_fields_free(struct own_fields *fields)
{
	for (size_t i = 0; fields && i < SLOTS; i++) {
		free(fields->codes[i].value);
		free(fields->arguments[i].value);
	}
	free(fields);
}
