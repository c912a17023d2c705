/* SPDX-License-Identifier: MIT */
/* The answer to a question, as it grows: a group for each interval and key, and the losses. */
#ifndef RUBATO_COUNT_GROUPS_H
#define RUBATO_COUNT_GROUPS_H

#include "consumer/analysis/count/key.h"
#include "consumer/analysis/count/spread.h"

#define GROUPS_DEFAULT_MAX 1000000
#define GROUPS_MEMORY_MAX (1U << 30)

struct figures {
	u64 count;
	struct spread spread[]; /* if the question has `of` */
};

static inline size_t figures_size(const struct question *question)
{
	return sizeof(struct figures) + (question->has_of ? sizeof(struct spread) : 0);
}

/* A key and how it is shown, on their way into a table. */
struct group_name {
	u64 interval;
	const void *key;
	size_t key_size;
	const void *looks; /* a cell for each of the key's */
	size_t looks_size;
};

struct loss {
	u64 since;
	u64 until;
	u64 count;
};

struct groups {
	const struct question *question;
	u64 limit;
	bool gathers; /* beyond the limits, new keys go into one group; else they are refused */

	struct map map;
	struct map others; /* by interval */
	size_t memory;
	struct outbuf scratch;

	struct loss *losses;
	size_t loss_count;
	u64 lost;
	u64 overwritten;
};

void groups_init(struct groups *groups, const struct question *question, u64 limit, bool gathers);
void cleanup_groups(struct groups *groups);

/* E2BIG: a limit is passed. */
int groups_add(struct groups *groups, const struct group_name *name, const struct figures *figures);
int groups_add_loss(struct groups *groups, const struct rubato_item *loss);
/* All that were lost in gaps which touch this time. `end` is not part of it. */
u64 groups_lost_within(const struct groups *groups, u64 start, u64 end);

/* Gives each KEY_FILE its path, or none for NULL, and joins the groups that become one. */
int groups_name_files(struct groups *groups, const char *(*name)(void *context, struct file *file),
		      void *context);

struct group_row {
	u64 interval;
	const struct key_cell *key; /* NULL for the keys that were gathered */
	const struct key_cell *looks;
	const struct figures *figures;
	double weight;
};

enum groups_order {
	ORDER_COUNT,
	ORDER_SUM,
	ORDER_P50,
	ORDER_P99,
	ORDER_MAX,
	ORDER_KEY
};

/*
 * Those of the intervals before `end`: by interval, then the largest first, then by key. The caller
 * frees *rows, which last until the groups change.
 */
int groups_list(const struct groups *groups, u64 end, enum groups_order order,
		struct group_row **rows, size_t *count);
void groups_forget(struct groups *groups, u64 end);

#endif
