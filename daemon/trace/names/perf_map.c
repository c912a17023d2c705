// SPDX-License-Identifier: MIT
#include "daemon/trace/names/perf_map.h"

#include <ctype.h>
#include <sys/param.h>

#include "consumer/base/array.h"
#include "consumer/read/symbols/symbols.h"

#define PAGE_SHIFT 12
#define CODE_SIZE_MAX (16 << 20)
#define LINE_MAX_LENGTH (16 << 10)
/* Bounds the work for a line or an address. A page that has had more gives no names. */
#define PAGE_LINES_MAX 1024
/* With the allocator's and the map's own. */
#define LINE_BYTES (sizeof(struct perf_line) + 16)
#define PAGE_BYTES 128

struct page {
	const struct perf_line **lines;
	size_t count;
};

void perf_map_release(struct perf_map *map)
{
	struct page *page;

	map_for_each(page, &map->pages)
		free(page->lines);
	map_release(&map->pages);
	for (struct perf_line *line; (line = map->last); free(line))
		map->last = line->earlier;
	*map = (struct perf_map){ 0 };
}

/* Leaves *at after the blanks that must follow it. */
static bool take_number(const char **at, const char *end, u64 *number)
{
	const char *text = *at, *digits;

	if (end - text > 2 && text[0] == '0' && tolower((u8)text[1]) == 'x')
		text += 2;
	*number = 0;
	for (digits = text; text < end && isxdigit((u8)*text); text++) {
		if (*number >> 60)
			return false;
		*number *= 16;
		*number += isdigit((u8)*text) ? *text - '0' : tolower((u8)*text) - 'a' + 10;
	}
	if (text == digits || text == end || !isblank((u8)*text))
		return false;
	while (text < end && isblank((u8)*text))
		text++;
	*at = text;
	return true;
}

static const struct page *find_page(const struct perf_map *map, u64 number)
{
	return map_value(map_find(&map->pages, MAP_KEY(number)));
}

/* Gives the line its layer. Returns false if it only repeats the latest one there. */
static bool place(const struct perf_map *map, struct perf_line *line)
{
	const struct perf_line *top = NULL;
	u64 last = line->start + line->size - 1;

	for (u64 number = line->start >> PAGE_SHIFT; number <= last >> PAGE_SHIFT; number++) {
		const struct page *page = find_page(map, number);

		for (size_t i = 0; page && page->count < PAGE_LINES_MAX && i < page->count; i++) {
			const struct perf_line *other = page->lines[i];

			if (other->start <= last && line->start < other->start + other->size &&
			    (!top || other->layer > top->layer))
				top = other;
		}
	}
	line->layer = top ? top->layer + 1 : 0;
	return !top || top->start != line->start || top->size != line->size ||
	       strcmp(top->name, line->name);
}

static int enter(struct perf_map *map, const struct perf_line *line)
{
	u64 last = line->start + line->size - 1;

	for (u64 number = line->start >> PAGE_SHIFT; number <= last >> PAGE_SHIFT; number++) {
		struct page *page = map_value(map_add(&map->pages, MAP_KEY(number)));

		if (!page)
			return -ENOMEM;
		map->bytes += page->count ? 2 * sizeof(line) : PAGE_BYTES;
		if (page->count == PAGE_LINES_MAX)
			continue;
		if (array_grow(&page->lines, page->count, sizeof(line)))
			return -ENOMEM;
		page->lines[page->count++] = line;
	}
	return 0;
}

static int add_line(struct perf_map *map, const char *at, const char *end, u64 after, u64 by)
{
	struct perf_line *line;
	u64 start, size;
	size_t length;

	while (at < end && isspace((u8)*at))
		at++;
	while (at < end && isspace((u8)end[-1]))
		end--;
	if (!take_number(&at, end, &start) || !take_number(&at, end, &size))
		return 0;
	if (!size || size > CODE_SIZE_MAX || start + size < start || memchr(at, 0, end - at))
		return 0;
	length = MIN(end - at, SYMBOLS_NAME_MAX);
	line = calloc(1, sizeof(*line) + length + 1);
	if (!line)
		return -ENOMEM;
	*line = (struct perf_line){ start, size, after, by, .earlier = map->last };
	memcpy(line->name, at, length);
	if (!place(map, line)) {
		/* Counted all the same, since the limit on memory is also the limit on work. */
		map->bytes += size >> PAGE_SHIFT;
		free(line);
		return 0;
	}
	map->last = line;
	map->bytes += LINE_BYTES + length;
	return enter(map, line);
}

ssize_t perf_map_add(struct perf_map *map, const char *text, size_t size, u64 after, u64 by,
		     size_t bytes_max)
{
	const char *at = text, *end;

	map->pages.value_size = sizeof(struct page);
	for (; (end = memchr(at, '\n', text + size - at)); at = end + 1) {
		if (!map->skipping && add_line(map, at, end, after, by))
			return -ENOMEM;
		if (map->bytes > bytes_max)
			return -ENOMEM;
		map->skipping = false;
	}
	if (text + size - at <= LINE_MAX_LENGTH)
		return at - text;
	map->skipping = true;
	return size;
}

const struct perf_line *perf_map_next(const struct perf_map *map, u64 address, size_t *cursor)
{
	const struct page *page = find_page(map, address >> PAGE_SHIFT);

	while (page && page->count < PAGE_LINES_MAX && *cursor < page->count) {
		const struct perf_line *line = page->lines[(*cursor)++];

		if (address - line->start < line->size)
			return line;
	}
	return NULL;
}
