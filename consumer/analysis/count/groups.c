// SPDX-License-Identifier: MIT
#include "consumer/analysis/count/groups.h"

#include <math.h>

#include "consumer/base/array.h"

#define ENTRY_OVERHEAD 96 /* the map's and the allocator's, about */

/* Its key in the map is the interval and then the cells. Its figures follow it. */
struct group {
	struct key_cell *looks; /* NULL if every value is shown as it is */
	u64 memory __attribute__((aligned(sizeof(u64))));
};

static struct figures *figures_of(const struct group *group)
{
	return (struct figures *)(group + 1);
}

static u64 interval_of(const struct group *group)
{
	return *(const u64 *)map_entry_of(group)->key;
}

static const struct key_cell *key_of(const struct group *group)
{
	return (const void *)(map_entry_of(group)->key + sizeof(u64));
}

void groups_init(struct groups *groups, const struct question *question, u64 limit, bool gathers)
{
	*groups = (struct groups){ question, limit, gathers, .scratch.fd = -1 };
	groups->map.value_size = sizeof(struct group) + figures_size(question);
	groups->others.value_size = groups->map.value_size;
}

static void remove_group(struct groups *groups, struct map *map, struct group *group)
{
	if (groups->question->has_of)
		spread_release(figures_of(group)->spread);
	free(group->looks);
	groups->memory -= group->memory;
	map_remove(map, map_entry_of(group));
}

void groups_forget(struct groups *groups, u64 end)
{
	const struct question *question = groups->question;
	struct group *group;
	size_t kept = 0;

	map_for_each_back(group, &groups->map)
		if (interval_of(group) < end)
			remove_group(groups, &groups->map, group);
	map_for_each_back(group, &groups->others)
		if (interval_of(group) < end)
			remove_group(groups, &groups->others, group);
	for (size_t i = 0; end != UINT64_MAX && i < groups->loss_count; i++)
		if (groups->losses[i].until >= question->origin + end * question->every_ns)
			groups->losses[kept++] = groups->losses[i];
	groups->loss_count = kept;
}

void cleanup_groups(struct groups *groups)
{
	groups_forget(groups, UINT64_MAX);
	map_release(&groups->map);
	map_release(&groups->others);
	outbuf_release(&groups->scratch);
	free(groups->losses);
}

/* Adding */

static int keep_looks(struct group *group, const struct group_name *name, size_t cells)
{
	/* Cells of no length are none. */
	if (name->looks_size <= cells * sizeof(struct key_cell))
		return 0;
	group->looks = malloc(name->looks_size);
	if (!group->looks)
		return -ENOMEM;
	memcpy(group->looks, name->looks, name->looks_size);
	return 0;
}

/* A number that two classes of events call by different names is shown as a number. */
static void agree_on_looks(struct key_cell *ours, const struct key_cell *theirs, size_t cells)
{
	for (; ours && cells; cells--, ours = key_next(ours)) {
		if (!theirs || key_compare(ours, theirs, 1))
			ours->kind = KEY_NONE;
		if (theirs)
			theirs = key_next(theirs);
	}
}

static int add_figures(struct groups *groups, struct group *group, const struct figures *more)
{
	struct figures *figures = figures_of(group);
	size_t before;

	figures->count += more->count;
	if (!groups->question->has_of)
		return 0;
	before = spread_memory(figures->spread);
	if (spread_merge(figures->spread, more->spread))
		return -ENOMEM;
	group->memory += spread_memory(figures->spread) - before;
	groups->memory += spread_memory(figures->spread) - before;
	return 0;
}

/* Once an interval has gathered any key it takes no new one, which might be that one again. */
static bool is_full(const struct groups *groups, u64 interval)
{
	return groups->map.count >= groups->limit || groups->memory >= GROUPS_MEMORY_MAX ||
	       map_find(&groups->others, MAP_KEY(interval));
}

static int add_group(struct groups *groups, const struct group_name *name, bool is_limited,
		     const struct figures *figures)
{
	size_t cells = groups->question->by_count;
	struct outbuf *key = &groups->scratch;
	struct group *group;

	key->length = 0;
	outbuf_append(key, &name->interval, sizeof(name->interval));
	if (name->key_size)
		outbuf_append(key, name->key, name->key_size);
	if (key->failure)
		return key->failure;
	group = map_value(map_find(&groups->map, key->data, key->length));
	if (group) {
		agree_on_looks(group->looks, name->looks, cells);
	} else if (is_limited && is_full(groups, name->interval)) {
		if (!groups->gathers)
			return -E2BIG;
		group = map_value(map_add(&groups->others, MAP_KEY(name->interval)));
	} else {
		group = map_value(map_add(&groups->map, key->data, key->length));
		if (!group || keep_looks(group, name, cells))
			return -ENOMEM;
		group->memory = ENTRY_OVERHEAD + groups->map.value_size + key->length +
				name->looks_size;
		groups->memory += group->memory;
	}
	return group ? add_figures(groups, group, figures) : -ENOMEM;
}

int groups_add(struct groups *groups, const struct group_name *name, const struct figures *figures)
{
	int ret = add_group(groups, name, true, figures);

	if (!ret && !groups->gathers && groups->memory >= GROUPS_MEMORY_MAX)
		return -E2BIG;
	return ret;
}

int groups_add_loss(struct groups *groups, const struct rubato_item *loss)
{
	if (loss->kind == RUBATO_ITEM_OVERWRITTEN) {
		groups->overwritten += loss->lost;
		return 0;
	}
	groups->lost += loss->lost;
	if (!groups->question->every_ns)
		return 0;
	if (array_grow(&groups->losses, groups->loss_count, sizeof(*groups->losses)))
		return -ENOMEM;
	groups->losses[groups->loss_count++] = (struct loss){ loss->since, loss->stamp.time,
							      loss->lost };
	return 0;
}

u64 groups_lost_within(const struct groups *groups, u64 start, u64 end)
{
	u64 lost = 0;

	for (size_t i = 0; i < groups->loss_count; i++)
		if (groups->losses[i].since < end && groups->losses[i].until >= start)
			lost += groups->losses[i].count;
	return lost;
}

/* Returns whether it has any file. */
static bool copy_with_names(struct outbuf *named, const struct key_cell *cell, size_t cells,
			    const char *(*name)(void *context, struct file *file), void *context)
{
	bool found = false;

	for (named->length = 0; cells; cells--, cell = key_next(cell)) {
		struct file *file;
		const char *path;

		if (cell->kind != KEY_FILE) {
			key_put(named, cell->kind, cell->data, cell->length);
			continue;
		}
		memcpy(&file, cell->data, sizeof(void *));
		path = name(context, file);
		key_put(named, path ? KEY_TEXT : KEY_NONE, path, path ? strlen(path) : 0);
		found = true;
	}
	return found;
}

static size_t cells_size(const struct key_cell *first, size_t cells)
{
	const struct key_cell *end = first;

	for (; first && cells; cells--)
		end = key_next(end);
	return (const char *)end - (const char *)first;
}

int groups_name_files(struct groups *groups, const char *(*name)(void *context, struct file *file),
		      void *context)
{
	size_t cells = groups->question->by_count;
	struct outbuf named = { .fd = -1 };
	struct group *group;
	int ret = 0;

	map_for_each_back(group, &groups->map) {
		if (!copy_with_names(&named, key_of(group), cells, name, context))
			continue;
		ret = named.failure;
		if (!ret)
			ret = add_group(groups,
					&(struct group_name){ interval_of(group), named.data,
							      named.length, group->looks,
							      cells_size(group->looks, cells) },
					false, figures_of(group));
		if (ret)
			break;
		remove_group(groups, &groups->map, group);
	}
	outbuf_release(&named);
	return ret;
}

/* Listing */

static double weigh(const struct figures *figures, enum groups_order order)
{
	static const u64 per_mille[] = { [ORDER_P50] = 500, [ORDER_P99] = 990, [ORDER_MAX] = 1000 };
	struct amount amount;
	double sum;

	if (order == ORDER_KEY)
		return 0;
	if (order == ORDER_COUNT)
		return (double)figures->count;
	if (!spread_count(figures->spread))
		return -INFINITY;
	if (order == ORDER_SUM) {
		spread_sum(figures->spread, &amount, &sum);
		return sum;
	}
	amount = spread_percentile(figures->spread, per_mille[order]);
	return amount.negative ? -(double)amount.size : (double)amount.size;
}

static int compare_rows(const void *left, const void *right, void *cells)
{
	const struct group_row *a = left, *b = right;

	if (a->interval != b->interval)
		return a->interval < b->interval ? -1 : 1;
	if (!a->key || !b->key)
		return !a->key - !b->key;
	if (a->weight != b->weight)
		return a->weight > b->weight ? -1 : 1;
	return key_compare(a->key, b->key, *(size_t *)cells);
}

int groups_list(const struct groups *groups, u64 end, enum groups_order order,
		struct group_row **listed, size_t *count)
{
	struct group_row *rows = calloc(groups->map.count + groups->others.count + 1,
					sizeof(*rows));
	size_t cells = groups->question->by_count, used = 0;
	const struct group *group;

	if (!rows)
		return -ENOMEM;
	map_for_each(group, &groups->map)
		if (interval_of(group) < end)
			rows[used++] = (struct group_row){ interval_of(group), key_of(group),
							   group->looks, figures_of(group),
							   weigh(figures_of(group), order) };
	map_for_each(group, &groups->others)
		if (interval_of(group) < end)
			rows[used++] = (struct group_row){ interval_of(group),
							   .figures = figures_of(group) };
	qsort_r(rows, used, sizeof(*rows), compare_rows, &cells);
	*listed = rows;
	*count = used;
	return 0;
}
