/* SPDX-License-Identifier: MIT */
/* The tables of common/rules.h, run on converted events. */
#ifndef RUBATO_FTRACE_MATCH_H
#define RUBATO_FTRACE_MATCH_H

#include "common/rules.h"
#include "consumer/format/pack/packer.h"

#define PID_LIMIT (1U << 22) /* the most that pid_max can be */
#define FOLLOWED_SIZE (PID_LIMIT / 8)
#define VERDICTS 256

struct rule {
	struct rule *next;
	struct rubato_add_rule head;
	const char *globs;
	struct rubato_step steps[];
};

/* Which tasks a trace selects. It starts zeroed. */
struct selected_tasks {
	struct rule *rule; /* or NULL for all */
	u8 *followed; /* a mapping with a bit for each pid, or NULL */
	struct {
		u64 key;
		bool is_selected;
	} verdicts[VERDICTS];
};

struct subject {
	struct selected_tasks *tasks;
	u32 cpu;
	const struct packed_event *event;

	/* At the end of a span. */
	u64 duration_ns;
	u32 notes;
};

/* A copy, which the caller frees. NULL if memory is short. */
struct rule *rule_new(const struct rubato_add_rule *request);
void rule_free_list(struct rule *rule);

bool rule_passes(const struct rule *rule, const struct subject *subject);
bool rule_reads_strings(const struct rule *rule);
/* Part 0 or 1 of a span's key; of a text, its hash. False if the event does not have it. */
bool rule_key(const struct rule *rule, int part, const struct subject *subject, u64 *value);

bool selected_has(struct selected_tasks *tasks, const struct packed_task *task);
/* Once `followed` is there. */
int selected_follow(struct selected_tasks *tasks, s32 pid);
void selected_note_birth(struct selected_tasks *tasks, const struct packed_task *parent,
			 const struct packed_task *child);
void selected_release(struct selected_tasks *tasks);

#endif
