// SPDX-License-Identifier: MIT
/*
 * makedumpfile's compressed format, in blocks of a page: a header, a sub-header with the notes,
 * a bitmap of the pages that exist, one of those that are stored, a descriptor for each stored
 * page, and their data. The headers are C structures of the machine that crashed.
 */
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/param.h>

#include "consumer/read/dump/codec.h"
#include "consumer/read/dump/format.h"

#define STATUS_INCOMPLETE 0x8
#define DESCRIPTOR_BATCH 64
#define WINDOW_SIZE (2 * DUMP_PAGE_MAX)

struct header {
	char signature[8];
	u32 version;
	char names[4][65];
	char machine[65];
	char domain[65];
	u8 padding[2];
	u32 rest[12]; /* a timeval of either width, then the layout */
};

struct layout {
	u32 status;
	u32 page_size;
	u32 sub_header_blocks;
	u32 bitmap_blocks;
	u32 pages;
};

/* What matters of the sub-header. */
struct details {
	u64 phys_base;
	bool split;
	u64 info_offset;
	u64 info_size;
	u64 pages;
};

struct descriptor {
	u64 offset;
	u32 size;
	u32 flags;
	u64 page_flags;
};

struct kdump_reader {
	const struct dump *dump;
	struct codec *codec;

	u64 first_descriptor;
	size_t descriptor_count;
	struct descriptor descriptors[DESCRIPTOR_BATCH];

	u64 window_offset;
	size_t window_size;
	u8 window[WINDOW_SIZE];

	struct descriptor cached; /* what `page` holds */
	u8 page[];
};

static bool find_layout(const struct header *header, struct layout *layout, bool *wide)
{
	for (int i = 0; i < 2; i++) {
		*wide = !i;
		memcpy(layout, &header->rest[*wide ? 5 : 2], sizeof(*layout));
		if (layout->page_size >= DUMP_PAGE_MIN && layout->page_size <= DUMP_PAGE_MAX &&
		    powerof2(layout->page_size))
			return true;
	}
	return false;
}

static bool find_machine(const struct header *header, bool wide, enum dump_machine *machine)
{
	const char *name = header->machine;
	/* QEMU names no machine for an ARM guest. */
	bool unnamed = !*name || !strncmp(name, "Unknown", sizeof(header->machine));

	if (!strncmp(name, "x86_64", sizeof(header->machine)))
		*machine = DUMP_X86_64;
	else if (!strncmp(name, "aarch64", sizeof(header->machine)) || (unnamed && wide))
		*machine = DUMP_ARM64;
	else if (!strncmp(name, "arm", strlen("arm")) || unnamed)
		*machine = DUMP_ARM;
	else
		return false;
	return true;
}

static u64 pair(const u32 *words)
{
	return words[0] | (u64)words[1] << 32;
}

static int read_details(const struct dump *dump, u32 version, const struct layout *layout,
			struct details *details)
{
	u64 end = (1ULL + layout->sub_header_blocks) * layout->page_size;
	u32 words[26];
	int ret = image_read(&dump->image, layout->page_size, words, sizeof(words));

	if (ret)
		return ret;
	if (dump->machine == DUMP_ARM) {
		/* QEMU packs the structure; ARM's own compilers align the offset. */
		const u32 *info = &words[pair(&words[5]) && pair(&words[5]) < end ? 5 : 6];

		*details = (struct details){ words[0], words[2], pair(info), info[2],
					     layout->pages };
	} else {
		*details = (struct details){ pair(words), words[3], pair(&words[8]),
					     pair(&words[10]),
					     version >= 6 ? pair(&words[24]) : layout->pages };
	}
	details->split &= version >= 2;
	if (version < 3)
		details->info_size = 0;
	return 0;
}

static int cut_off_from(struct dump *dump, u64 address)
{
	dump->truncated = true;
	return extents_add(&dump->cut_off, address, UINT64_MAX - address, 0);
}

static int index_pages(struct dump *dump, u64 bitmap, u64 pages, u64 base)
{
	u64 limit = MIN(dump->image.size - MIN(dump->image.size, dump->descriptors),
			dump->image.file_size) /
		    sizeof(struct descriptor);
	u64 words[512], stored = 0;

	for (u64 first = 0; first < pages; first += 64) {
		size_t index = first / 64 % (sizeof(words) / sizeof(*words));

		if (!index) {
			int ret = image_read(&dump->image, bitmap + first / 8, words,
					     sizeof(words));

			if (ret == -ENODATA && first)
				return cut_off_from(dump, base + first * dump->page_size);
			if (ret)
				return ret;
		}
		for (u64 bits = words[index]; bits; bits &= bits - 1) {
			u64 page = first + __builtin_ctzll(bits);
			u64 address = base + page * dump->page_size;
			int ret;

			if (page >= pages)
				break;
			if (stored == limit)
				return cut_off_from(dump, address);
			ret = extents_add(&dump->spaces[DUMP_PHYSICAL], address, dump->page_size,
					  stored++ * dump->page_size);
			if (ret)
				return ret;
		}
	}
	return 0;
}

/* On 32-bit ARM makedumpfile numbers pages from the start of RAM, and QEMU from address 0. */
static u64 first_address(const struct dump *dump, const struct details *details, u64 bitmaps)
{
	u8 exists;

	if (dump->machine != DUMP_ARM || image_read(&dump->image, bitmaps, &exists, 1))
		return 0;
	return exists & 1 ? details->phys_base : 0;
}

int kdump_open(struct dump *dump, struct error *error)
{
	u64 bitmaps, bitmap_size;
	struct details details;
	struct header header;
	struct layout layout;
	bool wide, sound;
	int ret;

	ret = image_read(&dump->image, 0, &header, sizeof(header));
	if (ret)
		return ret;
	sound = find_layout(&header, &layout, &wide);
	if (!find_machine(&header, wide, &dump->machine))
		return dump_unsupported(error);
	if (!sound || !layout.sub_header_blocks || !layout.bitmap_blocks ||
	    layout.bitmap_blocks % 2)
		return -EBADMSG;
	if (codec_missing(layout.status))
		return dump_refuse(error, -EOPNOTSUPP, "this build lacks the dump's compression",
				   "build Rubato with -D%s=enabled", codec_missing(layout.status));

	ret = read_details(dump, header.version, &layout, &details);
	if (!ret && details.info_size)
		ret = dump_load_info(dump, details.info_offset, details.info_size);
	if (ret)
		return ret;
	if (details.split)
		return dump_refuse(error, -EOPNOTSUPP, "one part of a split dump",
				   "join the parts with makedumpfile --reassemble");

	bitmaps = (1ULL + layout.sub_header_blocks) * layout.page_size;
	bitmap_size = (u64)layout.bitmap_blocks / 2 * layout.page_size;
	if (bitmap_size > dump->image.file_size)
		return -ENODATA;
	dump->truncated |= layout.status & STATUS_INCOMPLETE;
	dump->page_size = layout.page_size;
	dump->descriptors = bitmaps + 2 * bitmap_size;
	return index_pages(dump, bitmaps + bitmap_size, MIN(details.pages, bitmap_size * 8),
			   first_address(dump, &details, bitmaps));
}

int kdump_reader_new(const struct dump *dump, struct kdump_reader **created)
{
	struct kdump_reader *reader = calloc(1, sizeof(*reader) + dump->page_size);

	if (!reader)
		return -ENOMEM;
	reader->dump = dump;
	reader->codec = codec_new();
	if (!reader->codec) {
		free(reader);
		return -ENOMEM;
	}
	*created = reader;
	return 0;
}

void kdump_reader_free(struct kdump_reader *reader)
{
	if (reader)
		codec_free(reader->codec);
	free(reader);
}

static int find_descriptor(struct kdump_reader *reader, u64 index, const struct descriptor **found)
{
	if (index - reader->first_descriptor >= reader->descriptor_count) {
		u64 offset = reader->dump->descriptors + index * sizeof(**found);
		ssize_t got = image_read_some(&reader->dump->image, offset, reader->descriptors,
					      sizeof(reader->descriptors));

		reader->first_descriptor = index;
		reader->descriptor_count = MAX(got, 0) / sizeof(**found);
		if (!reader->descriptor_count)
			return got < 0 ? got : -ENODATA;
	}
	*found = &reader->descriptors[index - reader->first_descriptor];
	/* The writer stopped before it came to this one. */
	if (!(*found)->size)
		return -ENODATA;
	return (*found)->size <= DUMP_PAGE_MAX ? 0 : -EBADMSG;
}

/* Reads the page's data together with that of the `ahead` pages after it, if that is adjacent. */
static int fill_window(struct kdump_reader *reader, const struct descriptor *page, size_t ahead)
{
	const struct descriptor *end = reader->descriptors + reader->descriptor_count;
	size_t size = page->size;
	ssize_t got;

	for (const struct descriptor *next = page + 1; next < end && ahead; next++, ahead--) {
		if (next->offset == page->offset + size && next->size <= WINDOW_SIZE - size)
			size += next->size;
	}
	got = image_read_some(&reader->dump->image, page->offset, reader->window, size);
	reader->window_offset = page->offset;
	reader->window_size = MAX(got, 0);
	if (got < 0)
		return got;
	return got < page->size ? -ENODATA : 0;
}

static int expand(struct kdump_reader *reader, const struct descriptor *page, size_t ahead, u8 *out)
{
	u64 at = page->offset - reader->window_offset;

	if (at > reader->window_size || page->size > reader->window_size - at) {
		int ret = fill_window(reader, page, ahead);

		if (ret)
			return ret;
		at = 0;
	}
	if (!codec_expand(reader->codec, page->flags, reader->window + at, page->size, out,
			  reader->dump->page_size))
		return -EBADMSG;
	return 0;
}

static int read_page(struct kdump_reader *reader, u64 offset, u8 *out, size_t size, size_t ahead)
{
	u32 page_size = reader->dump->page_size;
	const struct descriptor *page = NULL;
	int ret = find_descriptor(reader, offset / page_size, &page);

	if (ret)
		return ret;
	if (memcmp(page, &reader->cached, offsetof(struct descriptor, page_flags))) {
		/* Data that lies behind us is the one page that stands for all pages of zeros. */
		if (size == page_size && page->offset >= reader->window_offset)
			return expand(reader, page, ahead, out);
		reader->cached.size = 0;
		ret = expand(reader, page, ahead, reader->page);
		if (ret)
			return ret;
		reader->cached = *page;
	}
	memcpy(out, reader->page + offset % page_size, size);
	return 0;
}

ssize_t kdump_read_some(struct kdump_reader *reader, u64 offset, u8 *buffer, size_t size)
{
	u32 page_size = reader->dump->page_size;
	size_t done = 0;

	while (done < size) {
		size_t part = MIN(size - done, page_size - (offset + done) % page_size);
		int ret = read_page(reader, offset + done, buffer + done, part,
				    howmany(size - done - part, page_size));

		if (ret)
			return done ? (ssize_t)done : ret;
		done += part;
	}
	return done;
}
