/* SPDX-License-Identifier: MIT */
/* The mutator of the targets whose input is blocks. */
#ifndef RUBATO_TESTS_FUZZ_BLOCKS_H
#define RUBATO_TESTS_FUZZ_BLOCKS_H

#include "consumer/base/crc.h"
#include "consumer/format/flat/block.h"
#include "tests/fuzz/fuzz.h"

size_t LLVMFuzzerMutate(u8 *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(u8 *data, size_t size, size_t room, unsigned int seed);

static void mend_checksums(struct flat_header *header, size_t left)
{
	struct rubato_packet_header *packet = (void *)(header + 1);

	if (left >= sizeof(*packet) && packet->magic == RUBATO_PACKET_MAGIC)
		packet->checksum = rubato_packet_checksum(packet);
	if (header->size <= left)
		header->body_sum = crc32c(header + 1, header->size);
	header->header_sum = crc32c(header, offsetof(struct flat_header, header_sum));
}

/* Mostly leaves the leading side files alone, and mends checksums, so that changes reach far. */
size_t LLVMFuzzerCustomMutator(u8 *data, size_t size, size_t room, unsigned int seed)
{
	size_t kept = 0;

	while (seed % 8 && size - kept > sizeof(struct flat_header)) {
		const struct flat_header *header = (void *)(data + kept);

		if (flat_header_check(header) || header->kind == FLAT_PACKET ||
		    header->kind > FLAT_HELLO || flat_block_size(header) >= size - kept)
			break;
		kept += flat_block_size(header);
	}
	if (kept >= room)
		kept = 0;
	size = kept + LLVMFuzzerMutate(data + kept, size - kept, room - kept);
	for (size_t end = size; seed % 5 && end >= kept + sizeof(struct flat_header); end--) {
		struct flat_header *header = (struct flat_header *)(data + end) - 1;

		if (!memcmp(header->magic, FLAT_MAGIC, FLAT_MAGIC_SIZE))
			mend_checksums(header, size - end);
	}
	return size;
}

#endif
