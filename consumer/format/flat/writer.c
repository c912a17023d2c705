// SPDX-License-Identifier: MIT
#include "consumer/format/flat/writer.h"

void flat_writer_note(struct flat_writer *writer, const struct flat_header *header,
		      const void *lead)
{
	if (header->kind == FLAT_INDEX || writer->since_index)
		writer->since_index = (header->kind == FLAT_INDEX ? 0 : writer->since_index) +
				      flat_block_size(header);
	if (header->kind == FLAT_INDEX) {
		writer->count = 0;
	} else if (writer->count < FLAT_INDEX_ENTRIES) {
		struct flat_summary *summary = &writer->pending[writer->count++];

		*summary = (struct flat_summary){ *header };
		memset(summary->header.magic, 0, FLAT_MAGIC_SIZE);
		memcpy(summary->lead, lead, flat_lead_size(header));
	}
}

static int put(struct flat_writer *writer, const struct flat_block *block)
{
	int ret = writer->write(writer->context, block);

	if (!ret && !writer->unindexed)
		flat_writer_note(writer, &block->header, block->body);
	return ret;
}

static int put_index(struct flat_writer *writer)
{
	struct flat_block block;

	if (writer->unindexed)
		return 0;
	block = flat_block_make(FLAT_INDEX, 0, writer->since_index, writer->pending,
				writer->count * sizeof(*writer->pending));
	return put(writer, &block);
}

int flat_write_block(struct flat_writer *writer, const struct flat_block *block)
{
	int ret = writer->count == FLAT_INDEX_ENTRIES ? put_index(writer) : 0;

	return ret ?: put(writer, block);
}

int flat_write_unit(struct flat_writer *writer, const struct flat_unit *unit)
{
	int ret = 0;

	for (size_t i = 0; !ret && i < unit->count; i++)
		ret = flat_write_block(writer, &unit->blocks[i]);
	return ret;
}

int flat_write_end(struct flat_writer *writer, u64 part, const struct flat_end *end)
{
	int ret = put_index(writer);
	struct flat_block block = flat_block_make(
		FLAT_END, part, writer->unindexed ? 0 : writer->since_index, end, sizeof(*end));

	return ret ?: put(writer, &block);
}
