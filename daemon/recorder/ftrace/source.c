// SPDX-License-Identifier: MIT
#include "daemon/recorder/ftrace/source.h"

#include <fcntl.h>

struct stats {
	u64 overwritten;
	u64 dropped;
	u64 read;
};

static size_t page_room(void)
{
	return getpagesize() + KERNEL_RECORD_SLACK;
}

size_t source_size(void)
{
	return sizeof(struct source) + 2 * page_room();
}

static u64 figure(const char *text, const char *label)
{
	const char *at = strstr(text, label);

	return at ? strtoull(at + strlen(label), NULL, 10) : 0;
}

static bool read_stats(const struct source *source, struct stats *stats)
{
	char text[512];
	ssize_t size = pread(source->stats, text, sizeof(text) - 1, 0);

	if (size <= 0)
		return false;
	text[size] = '\0';
	*stats = (struct stats){
		.overwritten = figure(text, "\noverrun:"),
		.dropped = figure(text, "\ncommit overrun:") + figure(text, "\ndropped events:"),
		.read = figure(text, "\nread events:"),
	};
	return true;
}

/* Raises `counted` to one of the kernel's counts, which are longs and may have wrapped. */
static u64 catch_up(u64 *counted, u64 total)
{
	long rise = total - *counted;

	if (rise <= 0)
		return 0;
	*counted += rise;
	return rise;
}

static bool read_page(struct source *source, u8 index, struct kernel_page *page)
{
	ssize_t size = read(source->fd, source->pages[index], getpagesize());

	if (size <= 0)
		return false;
	source->pages_read++;
	return page_open(page, source->pages[index], size, sizeof(long), false);
}

/*
 * A full page has no room to say how many were lost before it. The CPU's total does, unless it has
 * a later loss in it already. The next page shows whether so; then that loss gets the rest.
 */
static void count_loss(struct source *source)
{
	u64 count = source->page.lost == PAGE_LOST_UNKNOWN ? 1 : source->page.lost;
	struct kernel_page ahead;
	struct stats stats;

	source->is_short |= source->page.lost == PAGE_LOST_UNKNOWN;
	source->overwritten += count;
	source->lost += count;
	if (!source->is_short || !read_stats(source, &stats))
		return;
	source->has_ahead = read_page(source, !source->current, &ahead);
	if (source->has_ahead && ahead.lost)
		return;
	source->lost += catch_up(&source->overwritten, stats.overwritten);
	source->is_short = false;
}

static bool turn_page(struct source *source)
{
	if (!source->has_ahead)
		return read_page(source, source->current, &source->page);
	source->has_ahead = false;
	source->current = !source->current;
	return page_open(&source->page, source->pages[source->current], getpagesize(), sizeof(long),
			 false);
}

void source_refill(struct source *source)
{
	while (source->next.time == SOURCE_DRY && turn_page(source)) {
		if (source->page.lost)
			count_loss(source);
		page_next(&source->page, &source->next, false);
	}
}

void source_count_dropped(struct source *source)
{
	struct stats stats;

	if (read_stats(source, &stats))
		source->lost += catch_up(&source->dropped, stats.dropped);
}

/* Gives up the pages in hand. What the kernel has handed out, and was not taken, is lost. */
static void mend(struct source *source)
{
	struct stats stats;

	source->next.time = SOURCE_DRY;
	source->has_ahead = false;
	if (read_stats(source, &stats))
		source->lost += catch_up(&source->taken, stats.read);
	/* One of them may have told of a loss. */
	source->is_short = true;
}

static int open_file(const struct instance *instance, u32 cpu, const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "per_cpu/cpu%u/%s", cpu, name);
	return instance_open(instance, path, O_RDONLY | O_NONBLOCK);
}

int source_open(struct source *source, const struct instance *instance, u32 cpu, bool is_torn)
{
	uintptr_t shift = (uintptr_t)source - source->address;

	source->cpu = cpu;
	source->pages[0] = (u8 *)(source + 1);
	source->pages[1] = source->pages[0] + page_room();
	if (!source->address)
		source->next.time = SOURCE_DRY;
	if (source->next.time != SOURCE_DRY) {
		source->next.data = (const u8 *)((uintptr_t)source->next.data + shift);
		source->page.at = (const u8 *)((uintptr_t)source->page.at + shift);
		source->page.end = (const u8 *)((uintptr_t)source->page.end + shift);
	}
	source->address = (uintptr_t)source;

	source->fd = open_file(instance, cpu, "trace_pipe_raw");
	source->stats = open_file(instance, cpu, "stats");
	if (source->fd < 0)
		return source->fd;
	if (source->stats < 0)
		return source->stats;
	if (is_torn)
		mend(source);
	return 0;
}

void source_close(struct source *source)
{
	cleanup_close(&source->fd);
	cleanup_close(&source->stats);
}
