// SPDX-License-Identifier: MIT
#define LIBBSD_OPENBSD_VIS /* or it warns, of functions that are not used here */
#include <bsd/vis.h>
#include <fcntl.h>

#include "consumer/base/array.h"
#include "consumer/format/schema/system_file.h"
#include "consumer/model/parts.h"

#define MINOR_BITS 20

/* Returns false at the end. A line that has been cut short is none. */
static bool next_line(char **rest, struct system_line *line)
{
	char *at = strsep(rest, "\n"), *text = at;

	if (!*rest)
		return false;
	at = strsep(&text, "\t");
	*line = (struct system_line){ strsep(&at, " "), .text = "" };
	for (int i = 0; at && i < SYSTEM_NUMBERS_MAX; i++)
		line->numbers[i] = strtoull(at, &at, 10);
	if (text && strunvis(text, text) >= 0)
		line->text = text;
	return true;
}

static bool is(const struct system_line *line, const char *word)
{
	return !strcmp(line->word, word);
}

/* The caller frees *data. Returns what follows the heading, or NULL. */
static char *open_listing(struct listing *listing, char **data)
{
	struct source *source = listing->source;
	struct system_line heading;
	size_t size;
	char *rest;

	if (source->ops->side_file(source, listing->path, SYSTEM_FILE_MAX, data, &size) < 0 ||
	    !size)
		return NULL;
	rest = realloc(*data, size + 1);
	if (!rest)
		return NULL;
	*data = rest;
	rest[size] = '\0';
	if (!next_line(&rest, &heading) || !is(&heading, SYSTEM_HEADING) ||
	    heading.numbers[0] != SYSTEM_VERSION)
		return NULL;
	listing->start = heading.numbers[1];
	listing->end = heading.numbers[2];
	return rest;
}

static void take_fact(void *self, const struct system_line *line)
{
	struct model *model = self;
	struct cpu *cpu = model_cpu(model, line->numbers[0]);
	const char *text = model_string(model, line->text), **name = NULL;
	struct system *system = &model->system;
	const u64 *numbers = line->numbers;
	struct quota *quota = NULL;

	if (is(line, "cpu") && cpu)
		cpu->top_khz = numbers[1];
	else if (is(line, "idle"))
		name = model_row(model, &system->idle_names, MAP_KEY(numbers[0], numbers[1]));
	else if (is(line, "disk"))
		name = model_row(model, &system->disks,
				 MAP_KEY(numbers[0] << MINOR_BITS | numbers[1]));
	else if (is(line, "quota") && numbers[1])
		quota = model_row(model, &system->quotas, MAP_KEY(KEY_OF(text)));
	if (is(line, "command") && !system->command) {
		system->knows_command = true;
		system->command = (s32)numbers[0];
	}
	if (quota)
		*quota = (struct quota){ text, numbers[0] * US, numbers[1] * US };
	if (name)
		*name = text;
}

/* The facts come before the processes. Returns whether it lists any of those. */
static bool read_facts(struct listing *listing, system_taker *take, void *self)
{
	CLEANUP(free) char *data = NULL;
	char *rest = open_listing(listing, &data);
	struct system_line line;

	while (rest && next_line(&rest, &line)) {
		if (is(&line, "process"))
			return true;
		take(self, &line);
	}
	return false;
}

void system_each_fact(const struct model *model, system_taker *take, void *self)
{
	for (size_t i = 0; i < model->trace->source_count; i++) {
		struct source *source = model->trace->sources[i];

		read_facts(&(struct listing){ source, SYSTEM_START_PATH }, take, self);
		read_facts(&(struct listing){ source, SYSTEM_END_PATH }, take, self);
	}
}

static void read_file(struct model *model, struct source *source, const char *path)
{
	struct system *system = &model->system;
	struct listing listing = { source, path };

	if (!read_facts(&listing, take_fact, model))
		return;
	if (array_grow(&system->listings, system->listing_count, sizeof(listing)))
		model_fail(model, -ENOMEM);
	else
		system->listings[system->listing_count++] = listing;
}

static int compare_ends(const void *left, const void *right)
{
	const struct listing *a = left, *b = right;

	return (a->end > b->end) - (a->end < b->end);
}

void system_read(struct model *model)
{
	struct system *system = &model->system;

	system->disks.value_size = system->idle_names.value_size = sizeof(char *);
	system->quotas.value_size = sizeof(struct quota);
	for (size_t i = 0; i < model->trace->source_count; i++) {
		read_file(model, model->trace->sources[i], SYSTEM_START_PATH);
		read_file(model, model->trace->sources[i], SYSTEM_END_PATH);
	}
	if (system->listing_count)
		qsort(system->listings, system->listing_count, sizeof(*system->listings),
		      compare_ends);
}

void system_release(struct system *system)
{
	map_release(&system->disks);
	map_release(&system->idle_names);
	map_release(&system->quotas);
	free(system->listings);
}

const char *system_disk_name(struct model *model, u32 device)
{
	const char **name = map_value(map_find(&model->system.disks, MAP_KEY(device)));
	char numbers[32];

	if (name)
		return *name;
	snprintf(numbers, sizeof(numbers), "%u:%u", device >> MINOR_BITS,
		 device & ((1U << MINOR_BITS) - 1));
	return model_string(model, numbers);
}

const char *system_idle_name(const struct system *system, u32 cpu, u32 state)
{
	const char **name = map_value(map_find(&system->idle_names, MAP_KEY(cpu, state)));

	return name ? *name : NULL;
}

/*
 * A trace that does not name the command may still show it. The recorder forks it before the trace
 * begins, and then lets it call exec. No other process of that age gives up the name "rubato".
 */
bool system_finds_command(struct model *model, const struct actor *actor, const struct task *task)
{
	struct system *system = &model->system;

	if (!system->knows_command && actor->of_rubato && task->tid == task->pid &&
	    task->start_ns < model->trace->start && !actor->creator &&
	    !strcmp(actor->task.comm, "rubato") &&
	    strncmp(task->comm, "rubato", strlen("rubato")) != 0) {
		system->knows_command = true;
		system->command = task->pid;
	}
	return system->command > 0 && task->tid == system->command;
}

static double share(const struct quota *quota)
{
	return (double)quota->quota_ns / (double)quota->period_ns;
}

const struct quota *system_quota(const struct system *system, const char *cgroup)
{
	const struct quota *quota, *tightest = NULL;

	map_for_each(quota, &system->quotas) {
		size_t length = strlen(quota->cgroup);

		if (!strncmp(cgroup, quota->cgroup, length) &&
		    (!cgroup[length] || cgroup[length] == '/') &&
		    (!tightest || share(quota) < share(tightest)))
			tightest = quota;
	}
	return tightest;
}

static void apply_listing(struct model *model, struct listing *listing)
{
	CLEANUP(free) char *data = NULL;
	char *rest = open_listing(listing, &data);
	s32 pid = -1;
	struct system_line line;

	while (rest && next_line(&rest, &line)) {
		if (is(&line, "process")) {
			pid = (s32)line.numbers[0];
			model->on_files->list(model, pid, AT_FDCWD, line.text, false,
					      listing->start);
		} else if (is(&line, "fd") && pid >= 0 && line.numbers[0] <= INT32_MAX) {
			model->on_files->list(model, pid, (s32)line.numbers[0], line.text,
					      line.numbers[1], listing->start);
		} else if (MODEL_EXPLAINS) {
			sockets_list(model, line.word, line.numbers, line.text);
		}
	}
}

void system_apply_listings(struct model *model, u64 time)
{
	struct system *system = &model->system;

	system->listing_due = UINT64_MAX;
	for (; system->listings_done < system->listing_count; system->listings_done++) {
		struct listing *listing = &system->listings[system->listings_done];

		if (listing->end > time) {
			system->listing_due = listing->end;
			break;
		}
		if (listing->start >= model->whole_since)
			apply_listing(model, listing);
	}
}
