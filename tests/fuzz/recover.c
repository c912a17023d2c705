// SPDX-License-Identifier: MIT
#include "consumer/store/recover/recovery.h"
#include "consumer/store/recover/roots.h"
#include "consumer/store/recover/survivor.h"
#include "tests/fuzz/fuzz.h"

/* Whatever the dump holds, a sink gets only packets whose headers are sound. */
static int check_packets(struct sink *sink, const struct sink_stream *stream,
			 const struct iovec *packets, int count, struct error *error)
{
	const struct rubato_packet_header *header = packets->iov_base;

	assert(rubato_packet_size(header) == packets->iov_len);
	assert(header->checksum == rubato_packet_checksum(header));
	assert(header->channel == stream->channel && header->cpu == stream->cpu);
	return 1;
}

static void recover_reserved_ram(const u8 *data, size_t size, struct sink *sink)
{
	CLEANUP(survivor_free) struct survivor *survivor = NULL;
	struct survivor_outcome outcome;

	if (!survivor_open(data, size, &survivor, NULL))
		assert(!survivor_store(survivor, false, sink, &outcome, NULL));
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	CLEANUP(close) int fd = fuzz_file(data, size);
	CLEANUP(dump_close) struct dump *dump = NULL;
	CLEANUP(free) struct roots *roots = calloc(1, sizeof(*roots));
	struct sink sink = { &(struct sink_ops){ .append = check_packets } };

	recover_reserved_ram(data, size, &sink);
	if (!roots || dump_open(fd, &dump, NULL) || roots_find(roots, dump, false, 1))
		return 0;
	for (size_t i = 0; i < roots->count; i++) {
		CLEANUP(recovery_free) struct recovery *recovery = NULL;
		struct recovery_counts counts;

		if (!recovery_open(dump, &roots->items[i], &recovery, NULL))
			assert(!recovery_store(recovery, &sink, &counts, NULL));
	}
	return 0;
}
