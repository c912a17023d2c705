// SPDX-License-Identifier: MIT
/* A packet's stored bytes, checked against their seal without decoding a record. */
#include <sys/param.h>

#include "consumer/base/crc.h"
#include "consumer/format/schema/seal.h"
#include "consumer/read/trace/trace.h"

#define HEADER_SIZE sizeof(struct rubato_packet_header)
#define PIECE_MAX (256U << 10)

static int read_piece(const struct rubato_trace *trace, const struct packet_entry *packet,
		      u32 offset, void *buffer, size_t size)
{
	struct source *source = trace->sources[packet->source];
	ssize_t got = source->ops->read(source, &source->streams[packet->source_stream],
					packet->offset + offset, buffer, size);

	if (got < 0)
		return got;
	return got < size ? -EIO : 0;
}

int trace_read_packet(const struct rubato_trace *trace, const struct packet_entry *packet,
		      void *buffer, size_t size)
{
	struct rubato_packet_header *header = buffer;
	int ret = read_piece(trace, packet, 0, buffer, size);

	if (ret)
		return ret;
	if (header->checksum != rubato_packet_checksum(header))
		return -EBADMSG;
	if (!packet_is_sealed(header))
		return 0;
	if (size == packet->size &&
	    crc32c(header + 1, size - HEADER_SIZE) != packet_records_sum(header))
		return -EBADMSG;
	unseal_packet(header);
	return 0;
}

/* A flat file's packets have no seal. Reading them checks their blocks. */
int trace_check_packet(const struct rubato_trace *trace, const struct packet_entry *packet,
		       const struct rubato_packet_header *header)
{
	CLEANUP(free) u8 *piece = malloc(MIN(packet->size, PIECE_MAX));
	u32 sum = 0;

	if (!piece)
		return -ENOMEM;
	for (u32 at = HEADER_SIZE; at < packet->size; at += PIECE_MAX) {
		u32 size = MIN(packet->size - at, PIECE_MAX);
		int ret = read_piece(trace, packet, at, piece, size);

		if (ret)
			return ret;
		sum = crc32c_extend(sum, piece, size);
	}
	return packet_is_sealed(header) && sum != packet_records_sum(header) ? -EBADMSG : 0;
}
