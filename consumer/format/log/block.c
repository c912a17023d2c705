// SPDX-License-Identifier: MIT
#include <stdint.h>

#include "consumer/format/log/block.h"

struct log_block *log_block_new(const struct rubato_log_block *header, u8 *records, u8 long_size)
{
	struct log_block *block = calloc(1, sizeof(*block));

	if (!block) {
		free(records);
		return NULL;
	}
	block->header = *header;
	block->records = records;
	block->long_size = long_size;
	block->base_ns = header->begin_ns;
	block->footprint = sizeof(*block) + (u32)header->fill;
	block->message.block = &block->header;
	return block;
}

void log_block_free(struct log_block *block)
{
	if (!block)
		return;
	for (size_t page = 0; page < ARRAY_SIZE(block->sites); page++) {
		for (size_t i = 0; block->sites[page] && i < LOG_SITES_PER_PAGE; i++)
			free(block->sites[page][i].template);
		free(block->sites[page]);
	}
	free(block->records);
	free(block);
}

/* Each of these returns the size of the record after its first word, or an error. */

static int read_time(struct log_block *block, const u8 *bytes, size_t size)
{
	if (size < sizeof(block->base_ns))
		return -EBADMSG;
	memcpy(&block->base_ns, bytes, sizeof(block->base_ns));
	return sizeof(block->base_ns);
}

static int read_site(struct log_block *block, const u8 *bytes, size_t size)
{
	const u8 *end = bytes + size, *file, *file_end, *format_end;
	struct rubato_log_site_record record;
	struct log_template *template;
	struct log_site **page, *site;
	int error;

	if (size < sizeof(record))
		return -EBADMSG;
	memcpy(&record, bytes, sizeof(record));
	file = bytes + sizeof(record);
	file_end = memchr(file, '\0', end - file);
	format_end = file_end ? memchr(file_end + 1, '\0', end - file_end - 1) : NULL;
	if (!format_end || record.id < RUBATO_LOG_ID_FIRST_MESSAGE || record.id >= RUBATO_LOG_IDS)
		return -EBADMSG;
	page = &block->sites[record.id / LOG_SITES_PER_PAGE];
	if (!*page) {
		*page = calloc(LOG_SITES_PER_PAGE, sizeof(**page));
		block->footprint += LOG_SITES_PER_PAGE * sizeof(**page);
	}
	if (!*page)
		return -ENOMEM;
	error = log_template_new((const char *)file_end + 1, block->long_size, &template);
	if (error)
		return error;
	block->footprint += sizeof(*template) + template->count * sizeof(*template->conversions);
	site = &(*page)[record.id % LOG_SITES_PER_PAGE];
	free(site->template);
	*site = (struct log_site){ (const char *)file, record.line, record.level, template };
	return format_end + 1 - bytes;
}

static int read_message(struct log_block *block, u32 word, const u8 *bytes, size_t size)
{
	u32 id = word % RUBATO_LOG_IDS;
	struct log_site *page = block->sites[id / LOG_SITES_PER_PAGE];
	struct log_site *site = page ? &page[id % LOG_SITES_PER_PAGE] : NULL;
	int used;

	if (!site || !site->template || block->base_ns > INT64_MAX - RUBATO_LOG_STAMP_RANGE ||
	    !log_block_unread(block))
		return -EBADMSG;
	block->message.site = site;
	block->message.time = block->base_ns + (word >> RUBATO_LOG_ID_BITS);
	used = log_template_decode(site->template, bytes, size, &block->message.values);
	/* No record starts with zeros. They are a hole in the file, which may begin in this message. */
	if (used >= 0 && size - used >= sizeof(word) &&
	    !memcmp(bytes + used, &(u32){ 0 }, sizeof(word)))
		return -EBADMSG;
	return used;
}

int log_block_next(struct log_block *block)
{
	size_t left;

	while ((left = (u32)block->header.fill - block->at)) {
		const u8 *bytes = block->records + block->at;
		u32 word;
		int size;

		if (left < sizeof(word))
			return -EBADMSG;
		memcpy(&word, bytes, sizeof(word));
		bytes += sizeof(word);
		left -= sizeof(word);
		if (word == RUBATO_LOG_ID_TIME)
			size = read_time(block, bytes, left);
		else if (word == RUBATO_LOG_ID_SITE)
			size = read_site(block, bytes, left);
		else
			size = read_message(block, word, bytes, left);
		if (size < 0)
			return size;
		block->at += sizeof(word) + size;
		if (word != RUBATO_LOG_ID_TIME && word != RUBATO_LOG_ID_SITE) {
			block->messages++;
			return 1;
		}
	}
	return log_block_unread(block) ? -EBADMSG : 0;
}
