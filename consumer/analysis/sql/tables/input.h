/* SPDX-License-Identifier: MIT */
/* The trace that tables are read from, and what they share while a statement runs. */
#ifndef RUBATO_TABLES_INPUT_H
#define RUBATO_TABLES_INPUT_H

#include <signal.h>

#include "consumer/analysis/profile/stacks.h"
#include "consumer/analysis/sql/tables/cell.h"
#include "consumer/read/item/selection.h"

struct sql_request {
	const struct rubato_trace *trace;
	const struct rubato_selection *selection;
	u64 start; /* of the whole trace, of which only a part may be open */
	u64 end;
	const char *const *paths; /* of the trace, as they go into a command */
	size_t path_count;
	const volatile sig_atomic_t *interrupted; /* a statement fails with EINTR while it is set */

	/* Adds a field as `print` shows it. */
	void (*show)(struct outbuf *output, const struct rubato_item *event, u32 field);
	/* Each text comes once a statement. */
	void (*warn)(void *context, const char *text, bool is_damage);
	void *context;
};

struct sql_input {
	struct sql_request request;
	struct selector selector;
	struct stacks stacks;
	struct map said; /* the warnings and losses of this statement */
	u64 lost;
	u64 overwritten;
};

/* It needs releasing after a failure too. */
int sql_input_init(struct sql_input *input, const struct sql_request *request);
void sql_input_release(struct sql_input *input);

void sql_input_warn(struct sql_input *input, const char *format, ...) PRINTF_LIKE(2);
void sql_input_damage(struct sql_input *input, const char *damage);
/* Takes a loss or damage, however often scans meet it. */
void sql_input_note(struct sql_input *input, const struct rubato_item *item);
/* Ends a statement: tells how many events its rows may lack. */
void sql_input_sum_up(struct sql_input *input);

struct sql_cell sql_comm(const struct task *task);
struct sql_cell sql_cgroup(struct sql_input *input, const struct task *task);

/* NULL if it has no stack, or if memory is short, which fails `stacks`. */
const struct path *sql_path(struct sql_input *input, const struct rubato_item *item);
/* The frames from the outermost, with ';' between them. It replaces what `space` holds. */
struct sql_cell sql_stack(struct sql_input *input, const struct path *path, struct outbuf *space);

/* About how many events a reader decodes between those times. */
u64 sql_input_work(const struct sql_input *input, u64 since, u64 until);

#endif
