// SPDX-License-Identifier: MIT
/* A trace's folder. The input is its files, with SEPARATOR between them. */
#include <fcntl.h>
#include <sys/stat.h>

#include "consumer/format/schema/seal.h"
#include "consumer/present/text/listing.h"
#include "tests/fuzz/fuzz.h"

#define SEPARATOR "\n--file--\n"

static const char *const files[] = { "folder/" SCHEMA_JSON_PATH, "folder/events_0",
				     "folder/events_1", "folder/frequency_0" };

size_t LLVMFuzzerMutate(u8 *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(u8 *data, size_t size, size_t room, unsigned int seed);

/* Mostly leaves the schema alone, and mends checksums, so that changes reach the decoder. */
size_t LLVMFuzzerCustomMutator(u8 *data, size_t size, size_t room, unsigned int seed)
{
	const u8 *streams = seed % 8 ? memmem(data, size, SEPARATOR, strlen(SEPARATOR)) : NULL;
	size_t kept = streams ? streams - data : 0;
	const u32 magic = RUBATO_PACKET_MAGIC;

	if (kept >= room)
		kept = 0;
	size = kept + LLVMFuzzerMutate(data + kept, size - kept, room - kept);
	for (size_t at = kept; seed % 5 && at + sizeof(struct rubato_packet_header) <= size; at++) {
		struct rubato_packet_header *header = (void *)(data + at);
		u32 length = rubato_packet_size(header);

		if (header->magic != magic)
			continue;
		if (packet_is_sealed(header) && length >= sizeof(*header) && length <= size - at)
			seal_packet(header, header + 1);
		else
			header->checksum = rubato_packet_checksum(header);
	}
	return size;
}

static void write_folder(const u8 *data, size_t size)
{
	mkdir("folder", 0700);
	mkdir("folder/rubato", 0700);
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		CLEANUP(close) int fd = open(files[i], O_WRONLY | O_CREAT, 0600);
		const u8 *end = memmem(data, size, SEPARATOR, strlen(SEPARATOR));
		size_t length = end ? end - data : size,
		       used = end ? length + strlen(SEPARATOR) : size;

		if (write(fd, data, length) != length || ftruncate(fd, length))
			abort();
		data += used;
		size -= used;
	}
}

static void check_damage(void *context, const char *damage)
{
	assert(*damage);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static const struct needle needles[] = { { "passwd", 6 }, { NULL, 4, 7, ~0ULL } };
	CLEANUP(rubato_trace_close) struct rubato_trace *trace = NULL;
	CLEANUP(rubato_selection_free) struct rubato_selection *selection = rubato_selection_new();
	CLEANUP(close) int nowhere = open("/dev/null", O_WRONLY);
	struct outbuf output = { .fd = nowhere };
	struct error error = {};

	write_folder(data, size);
	if (trace_open((const char *[]){ "folder" }, 1, &trace, &error)) {
		assert(*error.cause);
		return 0;
	}
	assert(!rubato_selection_add_events(selection, "*,frequency*"));
	for (int pass = 0; pass < 2; pass++) {
		struct listing listing = { trace,	 selection,
					   needles,	 pass * ARRAY_SIZE(needles),
					   .threads = 1, size % 3,
					   &output,	 check_damage };

		assert(!listing_run(&listing));
		selection->since = trace->start / 2 + trace->end / 2;
	}
	outbuf_release(&output);
	return 0;
}
