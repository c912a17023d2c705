// SPDX-License-Identifier: MIT
/* The flat file's framing, through both of its readers: the source, and the decoder of streams. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <sys/mman.h>

#include "consumer/base/cleanup.h"
#include "consumer/format/flat/decoder.h"
#include "consumer/format/flat/index.h"
#include "consumer/format/flat/source.h"
#include "consumer/format/flat/writer.h"

#include <cmocka.h>

#define PACKETS 4
#define PACKET_SIZE 256
#define MANY 100000

struct file {
	int fd;
	char path[32];
	size_t size;
	size_t ends[PACKETS]; /* of the first packets' blocks */
	struct flat_writer writer;
};

/* What a reader made of it. */
struct reading {
	unsigned int packets; /* a bit for each sequence number that read back as written */
	unsigned int complaints;
};

static const struct rubato_packet_header *make_packet(u64 sequence)
{
	static u8 bytes[PACKET_SIZE];
	struct rubato_packet_header *packet = (void *)bytes;

	memset(bytes, 'a' + sequence, sizeof(bytes));
	*packet = (struct rubato_packet_header){ RUBATO_PACKET_MAGIC, .sequence = sequence };
	rubato_packet_set_size(packet, PACKET_SIZE);
	packet->checksum = rubato_packet_checksum(packet);
	return packet;
}

static int append(void *context, const struct flat_block *block)
{
	struct file *file = context;

	file->size += write(file->fd, &block->header, sizeof(block->header));
	file->size += write(file->fd, block->body, block->header.size);
	return 0;
}

/* Backwards, which is the worst order for an index that is kept sorted as it grows. */
static struct file *make_file(size_t count, bool compress)
{
	struct flat_encoder *encoder = flat_encoder_new(0, 0, compress);
	struct file *file = calloc(1, sizeof(*file));

	file->fd = memfd_create("flat", 0);
	snprintf(file->path, sizeof(file->path), "/proc/self/fd/%d", file->fd);
	file->writer.write = append;
	file->writer.context = file;
	for (size_t i = count; i--;) {
		CLEANUP(flat_unit_release) struct flat_unit unit = { 0 };

		assert_false(flat_encode_packet(encoder, i * PACKET_SIZE, make_packet(i), &unit));
		assert_false(flat_write_unit(&file->writer, &unit));
		file->ends[i % PACKETS] = file->size;
	}
	assert_false(flat_write_end(&file->writer, 1, &(struct flat_end){ 0 }));
	flat_encoder_free(encoder);
	return file;
}

static void free_file(struct file *file)
{
	close(file->fd);
	free(file);
}

DEFINE_CLEANUP(struct file *, free_file)

static void note_packet(struct reading *reading, const struct rubato_packet_header *packet)
{
	assert_memory_equal(packet, make_packet(packet->sequence), PACKET_SIZE);
	reading->packets |= 1U << packet->sequence % PACKETS;
}

static int read_source(void *context, struct source *source, struct error *error)
{
	struct reading *reading = context;
	u8 bytes[PACKET_SIZE];

	for (u64 at = 0; at < source->streams->size && at < PACKETS * sizeof(bytes);
	     at += sizeof(bytes)) {
		if (source->ops->read(source, source->streams, at, bytes, sizeof(bytes)) < 0)
			reading->complaints++;
		else
			note_packet(reading, (void *)bytes);
	}
	source->ops->free(source);
	return 0;
}

static void complain(void *context, const char *text)
{
	((struct reading *)context)->complaints++;
}

static struct reading open_file(const struct file *file)
{
	struct reading reading = { 0 };
	struct flat_visitor visitor = { read_source, complain, &reading };

	reading.complaints += flat_open(file->path, &visitor, &(struct error){ 0 }) != 0;
	return reading;
}

/* In pieces that end anywhere in a block. */
static struct reading decode_file(const struct file *file)
{
	static struct flat_decoder decoder = { FLAT_UNIT_MAX };
	struct reading reading = { 0 };
	struct flat_block unit;
	size_t room;

	for (ssize_t at = 0, got, ret;
	     (got = pread(file->fd, flat_decoder_room(&decoder, &room), 37, at)); at += got) {
		for (decoder.end += got; (ret = flat_decoder_next(&decoder, &unit));) {
			reading.complaints += ret < 0;
			if (ret > 0 && unit.header.kind == FLAT_PACKET)
				note_packet(&reading, unit.body);
		}
	}
	reading.complaints += flat_decoder_is_torn(&decoder);
	flat_decoder_reset(&decoder);
	return reading;
}

static unsigned int ended_by(const struct file *file, size_t position)
{
	unsigned int packets = 0;

	for (size_t i = 0; i < PACKETS; i++)
		packets |= (file->ends[i] <= position) << i;
	return packets;
}

static void a_cut_at_any_byte_gives_all_blocks_before_it(void **state)
{
	for (int compress = 0; compress <= !flat_check_compression(NULL); compress++) {
		CLEANUP(free_file) struct file *file = make_file(PACKETS, compress);

		for (size_t size = file->size + 1; size--;) {
			assert_false(ftruncate(file->fd, size));
			assert_int_equal(open_file(file).packets, ended_by(file, size));
			assert_int_equal(decode_file(file).packets, ended_by(file, size));
		}
	}
}

static void a_flip_in_any_byte_costs_its_block_and_is_reported(void **state)
{
	const unsigned int all = (1 << PACKETS) - 1;

	for (int compress = 0; compress <= !flat_check_compression(NULL); compress++) {
		CLEANUP(free_file) struct file *file = make_file(PACKETS, compress);
		u8 *bytes = mmap(NULL, file->size, PROT_WRITE, MAP_SHARED, file->fd, 0);

		assert_int_equal(open_file(file).complaints + decode_file(file).complaints, 0);
		for (size_t at = 0; at < file->size; at++) {
			unsigned int later = all & ~ended_by(file, at);
			unsigned int hit = later ? 1U << (31 - __builtin_clz(later)) : 0;
			struct reading readings[2];

			bytes[at] ^= 1 << at % 7;
			readings[0] = open_file(file);
			readings[1] = decode_file(file);
			bytes[at] ^= 1 << at % 7;
			for (size_t i = 0; i < ARRAY_SIZE(readings); i++) {
				assert_int_equal(readings[i].packets, all & ~hit);
				assert_true(readings[i].complaints);
			}
		}
		munmap(bytes, file->size);
	}
}

static unsigned long count_reads(void)
{
	CLEANUP(fclose) FILE *io = fopen("/proc/self/io", "re");
	char line[64];

	while (io && fgets(line, sizeof(line), io))
		if (!strncmp(line, "syscr:", strlen("syscr:")))
			return strtoul(line + strlen("syscr:"), NULL, 10);
	return 0;
}

/* Quadratic work would be 5 * 10^9 steps here, and outlast the test's time. */
static void many_blocks_open_from_the_stored_index_or_without(void **state)
{
	CLEANUP(free_file) struct file *file = make_file(MANY, false);
	unsigned long before = count_reads();
	struct reading reading = open_file(file);

	assert_in_range(count_reads() - before, 0, MANY / 100);
	assert_int_equal(reading.packets, (1 << PACKETS) - 1);
	assert_int_equal(reading.complaints, 0);

	assert_false(ftruncate(file->fd, file->size - 1));
	reading = open_file(file);
	assert_int_equal(reading.packets, (1 << PACKETS) - 1);
	assert_int_equal(reading.complaints, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_cut_at_any_byte_gives_all_blocks_before_it),
		cmocka_unit_test(a_flip_in_any_byte_costs_its_block_and_is_reported),
		cmocka_unit_test(many_blocks_open_from_the_stored_index_or_without),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
