// SPDX-License-Identifier: MIT
/* Counts the samples of --profile by function, and writes the hot ones in an order for the linker. */
#include <errno.h>
#include <fnmatch.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rubato/plugin.h>
#include <rubato/rubato.h>

#define FUNCTIONS_MAX 65536
#define UNKNOWN "[unknown]"

struct function {
	const char *object;
	const char *symbol;
	uint64_t samples;
};

static uint64_t every_ns = 5000000000;
static uint64_t top = 10;
static const char *order_path;
static const char *object_glob;
static int as_sections;

static struct function functions[FUNCTIONS_MAX], *ranking[FUNCTIONS_MAX];
static size_t count;
static void *tree;
static uint64_t samples, reported, report_at;

static int by_name(const void *left, const void *right)
{
	const struct function *a = left, *b = right;

	return strcmp(a->symbol, b->symbol) ?: strcmp(a->object, b->object);
}

static int hottest_first(const void *left, const void *right)
{
	const struct function *a = *(void *const *)left, *b = *(void *const *)right;

	return (a->samples < b->samples) - (a->samples > b->samples) ?: by_name(a, b);
}

static const char *base_name(const char *path)
{
	return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

static int run(const struct rubato_item *sample)
{
	struct rubato_frame frame = { 0 };
	struct function key, *new, **found;

	if (rubato_item_kind(sample) != RUBATO_ITEM_EVENT)
		return 0;
	rubato_plugin_stack(sample, &frame, 1);
	key = (struct function){ frame.object ?: UNKNOWN, frame.symbol ?: UNKNOWN, 0 };
	if (object_glob && fnmatch(object_glob, base_name(key.object), 0))
		return 0;
	samples++;
	found = tfind(&key, &tree, by_name);
	if (!found && count < FUNCTIONS_MAX) {
		new = ranking[count] = &functions[count];
		*new = (struct function){ strdup(key.object), strdup(key.symbol), 0 };
		if (!new->object || !new->symbol || !(found = tsearch(new, &tree, by_name)))
			return rubato_plugin_fail("out of memory");
		count++;
	}
	if (found)
		(*found)->samples++;
	return 0;
}

/* Only a plain name is written: the linker would take anything else for a pattern or a comment. */
static int is_plain(const char *symbol)
{
	return !symbol[strspn(symbol, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				      "0123456789_.$")];
}

/* A build that reads it meanwhile gets the old file or the new one. */
static int write_order(void)
{
	char draft[4200];
	FILE *file;

	snprintf(draft, sizeof(draft), "%s.new", order_path);
	file = fopen(draft, "w");
	for (size_t i = 0; file && i < count; i++)
		if (is_plain(ranking[i]->symbol))
			fprintf(file, "%s%s\n", as_sections ? ".text." : "", ranking[i]->symbol);
	if (!file || fclose(file) || rename(draft, order_path))
		return rubato_plugin_fail("cannot write %s: %s", order_path, strerror(errno));
	return 0;
}

static int report(void)
{
	qsort(ranking, count, sizeof(*ranking), hottest_first);
	rubato_plugin_print("%llu samples in %zu functions", (unsigned long long)samples, count);
	for (size_t i = 0; i < count && i < top; i++)
		rubato_plugin_print("%5.1f%%  %s  (%s)", 100.0 * ranking[i]->samples / samples,
				    ranking[i]->symbol, base_name(ranking[i]->object));
	reported = samples;
	return order_path && count ? write_order() : 0;
}

static int init(void)
{
	if (order_path && !object_glob)
		return rubato_plugin_fail("an order is for one program: name it with object=");
	return 0;
}

static int tick(uint64_t now)
{
	int is_due = report_at && every_ns && now >= report_at;

	if (is_due || !report_at)
		report_at = now + every_ns;
	return is_due && samples != reported ? report() : 0;
}

const struct rubato_plugin rubato_plugin = {
	.version = RUBATO_PLUGIN_VERSION,
	.summary = "shows the hottest functions, and orders them for the linker",
	.events = "rubato:sample",
	.options =
		(const struct rubato_option[]){
			{ "every", RUBATO_OPTION_TIME, &every_ns,
			  "report this often; 0 for only at the end (default: 5s)" },
			{ "top", RUBATO_OPTION_NUMBER, &top,
			  "show so many functions (default: 10)" },
			{ "object", RUBATO_OPTION_TEXT, &object_glob,
			  "count only in files with such a name, or 'kernel'" },
			{ "order", RUBATO_OPTION_TEXT, &order_path,
			  "write that object's functions here, hottest first" },
			{ "sections", RUBATO_OPTION_FLAG, &as_sections,
			  "write them as .text.NAME, for gold" },
			{ 0 },
		},
	.init = init,
	.run = run,
	.tick = tick,
	.cleanup = report,
};
