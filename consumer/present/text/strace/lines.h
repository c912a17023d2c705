/* SPDX-License-Identifier: MIT */
/* What the files of this folder share. */
#ifndef RUBATO_STRACE_LINES_H
#define RUBATO_STRACE_LINES_H

#include "consumer/present/text/strace/strace.h"
#include "consumer/present/text/strace/values.h"

/* The most that a line takes, its arguments and what explains its result apart. */
#define LINE_SIZE (1024 + ESCAPE_GROWTH * SCHEMA_NAME_MAX)

enum form_kind {
	FORM_OTHER,
	FORM_ENTRY,
	FORM_RAW_ENTRY
};

/* The last value of an argument that was shown by name, which is often the next one too. */
struct recent {
	const struct schema_table *table;
	u64 value;
	u32 length; /* or 0 */
	char text[OUTBUF_SLACK];
};

/* What is prepared once for a class of events. */
struct form {
	enum form_kind kind;
	struct habit habit;
	struct arguments arguments;
	unsigned int pointed; /* a bit for each argument whose target it has */
	size_t size; /* the most that all arguments take, their payload apart */
	struct recent recent[RUBATO_SYSCALL_ARGUMENTS];
};

struct strace {
	struct model *model;
	struct printer *printer;
	struct outbuf *output;
	struct place place;
	struct form **forms; /* by record_type.index */
	size_t form_count;
	struct outbuf scratch; /* has room for the longest text that there might be */
	bool has_deliveries;
	bool has_exits;
};

/* With each actor: its call in progress, as far as the entry tells. */
struct caller {
	bool has_called;
	bool is_told;
	bool lacks_command_line;
	u16 status; /* that it asks to exit with, as wait(2) gives it */
	enum result_kind result;
	const struct schema_table *result_flags;
	struct rubato_stamp stamp;
	u64 counter;
	int cpu;
	struct task task;
	struct outbuf text; /* "name(a, b", and then perhaps a remark */
	u32 remark; /* where that begins */
	u32 starts[RUBATO_SYSCALL_ARGUMENTS], ends[RUBATO_SYSCALL_ARGUMENTS]; /* or both 0 */
};

static inline struct caller *caller_of(const struct strace *strace, const struct actor *actor)
{
	return actor_data(actor, strace->place);
}

/* entries.c */
/* Both give NULL on failure. */
struct form *form_make(struct strace *strace, const struct rubato_item *item);

static inline struct form *form_of(struct strace *strace, const struct rubato_item *item)
{
	u32 index = item->type->index;

	if (likely(index < strace->form_count && strace->forms[index]))
		return strace->forms[index];
	return form_make(strace, item);
}

void forms_release(struct strace *strace);
/* The most that the event's arguments take. */
size_t form_size(const struct form *form, const struct rubato_item *item);
/* "name(" */
char *put_opening(char *to, const char *call);
/* Fills in the task's `struct caller`. Returns false on failure. */
bool entry_keep(struct strace *strace, struct form *form, const struct event *entry);

/* notices.c */
void notices_bind(struct strace *strace);
void notices_tell_exit(struct strace *strace, const struct event *event, s64 status);

#endif
