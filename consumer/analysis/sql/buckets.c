// SPDX-License-Identifier: MIT
#include "consumer/analysis/sql/buckets.h"

#include <sys/param.h>

#include "consumer/analysis/sql/database.h"

#define BLOCK_MAX (32 << 10)
#define MALLOC_OVERHEAD 16
#define GROUP_OVERHEAD (sizeof(struct map_entry) + 4 * sizeof(void *) + MALLOC_OVERHEAD)

/* Whole rows of one group. */
struct block {
	struct block *next;
	u64 rows;
	u32 size;
	u32 capacity;
	char data[];
};

struct group {
	struct block *first;
	struct block *last;
};

struct buckets {
	struct sql_taker taker;
	const struct plan *plan;
	int *others; /* the columns that are used, and not in the key */
	int other_count;
	struct map map; /* by the packed key */
	struct map_entry *latest; /* or NULL; a row often has the key of the one before */
	size_t memory;
	struct outbuf packed;
	sqlite3 *db; /* or NULL, if all fitted */
	sqlite3_stmt *statement; /* inserts blocks, and later selects them */

	/* Where the next row is. */
	u32 groups_given;
	const struct block *block;
	const char *at;
	u64 rows_left;
	struct sql_cell cells[]; /* by column + 1 */
};

DEFINE_CLEANUP(struct buckets *, buckets_free)

static void forget_groups(struct buckets *buckets)
{
	struct group *group;

	map_for_each(group, &buckets->map) {
		for (struct block *block = group->first, *next; block; block = next) {
			next = block->next;
			free(block);
		}
	}
	map_release(&buckets->map);
	buckets->latest = NULL;
	buckets->memory = 0;
}

void buckets_free(struct buckets *buckets)
{
	if (!buckets)
		return;
	sqlite3_finalize(buckets->statement);
	sqlite3_close(buckets->db);
	forget_groups(buckets);
	outbuf_release(&buckets->packed);
	free(buckets->others);
	free(buckets);
}

const struct sql_cell *buckets_row(const struct buckets *buckets)
{
	return buckets->cells + 1;
}

/* No key is the start of another. */
static int compare_keys(const void *a, const void *b)
{
	const struct map_entry *one = *(struct map_entry *const *)a;
	const struct map_entry *other = *(struct map_entry *const *)b;

	return memcmp(one->key, other->key, MIN(one->size, other->size));
}

/* After this the map can only be walked and released. */
static void sort_groups(struct buckets *buckets)
{
	if (buckets->map.count)
		qsort(buckets->map.entries, buckets->map.count, sizeof(void *), compare_keys);
}

static int open_spill(struct buckets *buckets)
{
	int ret = database_open("", &buckets->db);

	if (!ret)
		ret = database_errno(sqlite3_exec(buckets->db, "CREATE TABLE t (key, rows, data)",
						  NULL, NULL, NULL));
	if (!ret)
		ret = database_prepare_insert(buckets->db, "t", 3, &buckets->statement);
	return ret;
}

static int spill_group(struct buckets *buckets, const struct group *group)
{
	const struct map_entry *entry = map_entry_of(group);
	sqlite3_stmt *insert = buckets->statement;
	int ret = 0;

	for (const struct block *block = group->first; !ret && block; block = block->next) {
		sqlite3_bind_blob(insert, 1, entry->key, (int)entry->size, SQLITE_STATIC);
		sqlite3_bind_int64(insert, 2, (s64)block->rows);
		sqlite3_bind_blob(insert, 3, block->data, (int)block->size, SQLITE_STATIC);
		ret = database_step(insert);
	}
	return ret;
}

static int spill(struct buckets *buckets)
{
	int ret = buckets->db ? 0 : open_spill(buckets);
	const struct group *group;

	map_for_each(group, &buckets->map)
		if (!ret)
			ret = spill_group(buckets, group);
	forget_groups(buckets);
	return ret;
}

/* Each is twice the last, so that a small group takes little. */
static struct block *add_block(struct buckets *buckets, struct group *group, size_t needed)
{
	size_t doubled = group->last ? MIN(2 * (size_t)group->last->capacity, BLOCK_MAX) : 0;
	size_t capacity = MAX(needed, doubled);
	struct block *block = malloc(sizeof(*block) + capacity);

	if (!block)
		return NULL;
	*block = (struct block){ .capacity = capacity };
	if (group->last) {
		group->last->next = block;
	} else {
		group->first = block;
		buckets->memory += GROUP_OVERHEAD + sizeof(*group) + map_entry_of(group)->size;
	}
	group->last = block;
	buckets->memory += sizeof(*block) + capacity + MALLOC_OVERHEAD;
	return block;
}

/* From there to the end. Packed cells then compare the other way round. */
static void invert(struct outbuf *packed, size_t from)
{
	for (; from < packed->length; from++)
		packed->data[from] = (char)~packed->data[from];
}

static inline int pack_key(struct outbuf *packed, struct sql_scan *scan, const struct plan *plan)
{
	int ret = 0;

	packed->length = 0;
	for (int i = 0; !ret && i < plan->order_count; i++) {
		size_t start = packed->length;

		ret = sql_scan_pack(scan, plan->order[i], packed);
		if (plan->descends[i])
			invert(packed, start);
	}
	return ret;
}

static inline struct group *find_group(struct buckets *buckets, const char *key, size_t size)
{
	const struct map_entry *latest = buckets->latest;

	if (!latest || latest->size != size || memcmp(latest->key, key, size) != 0)
		buckets->latest = map_add(&buckets->map, key, size);
	return map_value(buckets->latest);
}

static int add_row(struct sql_taker *taker, struct sql_scan *scan)
{
	struct buckets *buckets = (struct buckets *)taker;
	struct outbuf *packed = &buckets->packed;
	size_t key_size, size;
	struct group *group;
	struct block *block;
	int ret;

	ret = pack_key(packed, scan, buckets->plan);
	key_size = packed->length;
	for (int i = 0; !ret && i < buckets->other_count; i++)
		ret = sql_scan_pack(scan, buckets->others[i], packed);
	if (ret)
		return ret;
	size = packed->length - key_size;
	group = find_group(buckets, packed->data, key_size);
	if (!group)
		return -ENOMEM;
	block = group->last;
	if (unlikely(!block || block->capacity - block->size < size))
		block = add_block(buckets, group, size);
	if (!block)
		return -ENOMEM;
	if (size)
		memcpy(block->data + block->size, packed->data + key_size, size);
	block->size += size;
	block->rows++;
	return likely(buckets->memory < BUCKETS_MEMORY) ? 0 : spill(buckets);
}

static int list_others(struct buckets *buckets)
{
	const struct plan *plan = buckets->plan;

	buckets->others = calloc(plan->table->column_count + 1, sizeof(*buckets->others));
	if (!buckets->others)
		return -ENOMEM;
	for (int column = COLUMN_ROWID; column < plan->table->column_count; column++) {
		bool is_other = plan->used[column];

		for (int i = 0; i < plan->order_count; i++)
			is_other &= plan->order[i] != column;
		if (is_other)
			buckets->others[buckets->other_count++] = column;
	}
	return 0;
}

static int select_spilled(struct buckets *buckets)
{
	static const char select[] = "SELECT key, rows, data FROM t ORDER BY key, rowid";
	int ret = spill(buckets);

	if (ret)
		return ret;
	sqlite3_finalize(TAKE(buckets->statement));
	return database_errno(
		sqlite3_prepare_v2(buckets->db, select, -1, &buckets->statement, NULL));
}

int buckets_new(const struct plan *plan, struct sql_scan *scan, struct buckets **made)
{
	size_t cells = (plan->table->column_count + 1) * sizeof(struct sql_cell);
	CLEANUP(buckets_free) struct buckets *buckets = calloc(1, sizeof(*buckets) + cells);
	int ret;

	if (!buckets)
		return -ENOMEM;
	buckets->plan = plan;
	buckets->map.value_size = sizeof(struct group);
	buckets->packed.fd = -1;
	buckets->taker.take = add_row;
	if (plan->takes_any_order)
		scan->taker = &buckets->taker;
	ret = list_others(buckets);
	while (!ret && (ret = sql_scan_next(scan)) > 0)
		ret = add_row(&buckets->taker, scan);
	if (!ret && buckets->db)
		ret = select_spilled(buckets);
	if (ret)
		return ret;
	sort_groups(buckets);
	*made = TAKE(buckets);
	return 0;
}

/* The buffer has held this key before, so it has the room. */
static void take_key(struct buckets *buckets, const char *key, size_t size)
{
	const struct plan *plan = buckets->plan;
	struct outbuf *packed = &buckets->packed;
	const char *at = packed->data;

	memcpy(packed->data, key, size);
	packed->length = size;
	for (int i = 0; i < plan->order_count; i++) {
		if (plan->descends[i] != (i && plan->descends[i - 1]))
			invert(packed, at - packed->data);
		at = sql_unpack(at, &buckets->cells[plan->order[i] + 1]);
	}
}

static int next_spilled_block(struct buckets *buckets)
{
	int code = sqlite3_step(buckets->statement);
	struct sql_cell key;

	if (code != SQLITE_ROW)
		return database_errno(code);
	key = database_cell(buckets->statement, 0);
	take_key(buckets, key.text, key.length);
	buckets->rows_left = sqlite3_column_int64(buckets->statement, 1);
	buckets->at = database_cell(buckets->statement, 2).text;
	return 1;
}

static int next_block(struct buckets *buckets)
{
	if (buckets->block && buckets->block->next) {
		buckets->block = buckets->block->next;
	} else if (buckets->groups_given < buckets->map.count) {
		struct map_entry *entry = buckets->map.entries[buckets->groups_given++];

		take_key(buckets, entry->key, entry->size);
		buckets->block = ((const struct group *)map_value(entry))->first;
	} else {
		return 0;
	}
	buckets->rows_left = buckets->block->rows;
	buckets->at = buckets->block->data;
	return 1;
}

int buckets_next(struct buckets *buckets)
{
	if (unlikely(!buckets->rows_left)) {
		int ret = buckets->db ? next_spilled_block(buckets) : next_block(buckets);

		if (ret <= 0)
			return ret;
	}
	buckets->rows_left--;
	for (int i = 0; i < buckets->other_count; i++)
		buckets->at = sql_unpack(buckets->at, &buckets->cells[buckets->others[i] + 1]);
	return 1;
}
