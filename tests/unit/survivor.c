// SPDX-License-Identifier: MIT
/*
 * Damages an image of reserved RAM, from an x86-64 guest that was stopped while the module
 * `numbered` wrote on two CPUs. Whatever comes back must be what the intact image gives, or less.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "common/ring.h"
#include "consumer/store/recover/manifest.h"
#include "consumer/store/recover/survivor.h"

#define SIZE (256 << 10)
#define SAMPLE_EVENTS 1510
#define SAMPLE_UNCHECKED 250
#define SUBBUF_MAX (16 << 10)
#define PACKETS_MAX 32
#define HEADER_SIZE sizeof(struct rubato_packet_header)

struct stored {
	struct sink sink;
	int code;
	struct survivor_outcome outcome;
	u64 happened; /* by the closing packets: recorded, overwritten or lost */
	size_t count;
	struct packet {
		struct rubato_packet_header header;
		u8 records[SUBBUF_MAX];
	} packets[PACKETS_MAX];
};

static _Alignas(16) u8 intact[SIZE], image[SIZE];
static struct stored whole, checked, got;
static struct rubato_manifest *manifest;
static const struct rubato_manifest_ring *first_ring;
static size_t first_tail; /* a byte of that ring's that has no checksum */

static int take_packet(struct sink *sink, const struct sink_stream *stream,
		       const struct iovec *packets, int count, struct error *error)
{
	const struct rubato_packet_header *header = packets->iov_base;
	struct stored *stored = (struct stored *)sink;

	if (header->flags & RUBATO_PACKET_CLOSING && header->channel == RUBATO_CHANNEL_EVENTS)
		stored->happened += header->written + header->lost;
	if (packets->iov_len == HEADER_SIZE)
		return 1;
	assert_true(stored->count < PACKETS_MAX && packets->iov_len <= SUBBUF_MAX);
	memcpy(&stored->packets[stored->count++], header, packets->iov_len);
	return 1;
}

/* Makes the image intact again afterwards. */
static void recover(struct stored *stored, bool checked_only)
{
	static const struct sink_ops ops = { .append = take_packet };
	CLEANUP(survivor_free) struct survivor *survivor = NULL;

	memset(stored, 0, offsetof(struct stored, packets));
	stored->sink.ops = &ops;
	stored->code = survivor_open(image, SIZE, &survivor, NULL);
	if (!stored->code)
		assert_int_equal(survivor_store(survivor, checked_only, &stored->sink,
						&stored->outcome, NULL),
				 0);
	memcpy(image, intact, SIZE);
}

static bool begins(const struct packet *part, const struct packet *packet)
{
	const struct rubato_packet_header *a = &part->header, *b = &packet->header;

	return a->cpu == b->cpu && a->channel == b->channel && a->sequence == b->sequence &&
	       a->written - a->events == b->written - b->events && a->lost == b->lost &&
	       !memcmp(&a->begin, &b->begin, sizeof(a->begin)) &&
	       a->packet_bits <= b->packet_bits &&
	       !memcmp(part->records, packet->records, rubato_packet_size(a) - HEADER_SIZE);
}

static bool is_right(const struct stored *stored)
{
	size_t found = 0;

	for (size_t i = 0; i < stored->count; i++)
		for (size_t k = 0; k < whole.count; k++)
			found += begins(&stored->packets[i], &whole.packets[k]);
	return found == stored->count;
}

static void flip(size_t at)
{
	image[at] ^= 1 << random() % 8;
}

static int load(void **state)
{
	CLEANUP(fclose) FILE *file = fopen(SAMPLES "/reserved-1", "re");
	const struct rubato_ring_state *ring;
	bool flawed = false;

	assert_true(file && fread(intact, SIZE, 1, file));
	memcpy(image, intact, SIZE);
	recover(&whole, false);
	recover(&checked, true);
	assert_int_equal(manifest_read(intact, SIZE, &manifest, &flawed), 0);
	first_ring = (const void *)(manifest + 1);
	ring = (const void *)(intact + first_ring->state);
	first_tail = first_ring->data + (ring->committed - 1) % ring->size;
	return 0;
}

static int unload(void **state)
{
	free(manifest);
	return 0;
}

static void intact_memory_gives_every_committed_event(void **state)
{
	assert_false(whole.code || whole.outcome.damaged || checked.outcome.damaged);
	assert_int_equal(whole.outcome.events, SAMPLE_EVENTS);
	assert_int_equal(whole.outcome.unchecked, SAMPLE_UNCHECKED);
	assert_int_equal(checked.outcome.events, whole.outcome.events - whole.outcome.unchecked);
	assert_int_equal(checked.happened, whole.happened);
	assert_true(is_right(&checked));
}

static void flip_each(size_t start, size_t end, size_t step)
{
	for (size_t at = start; at < end; at += step) {
		flip(at);
		recover(&got, true);
		assert_int_equal(got.code, 0);
		assert_true(is_right(&got));
		assert_true(got.count + 1 >= checked.count);
		assert_true(got.outcome.damaged || got.outcome.events == checked.outcome.events);
	}
}

static void a_flipped_bit_costs_a_packet_at_most(void **state)
{
	size_t checks = first_ring->checklist + offsetof(struct rubato_checklist, checks);

	flip_each(0, SIZE, 211);
	flip_each(0, sizeof(*manifest), 5);
	flip_each(first_ring->state, first_ring->state + sizeof(struct rubato_ring_state), 1);
	flip_each(checks, checks + first_ring->geometry.subbuf_count * sizeof(u64), 1);
	flip_each(first_ring->data, first_ring->data + HEADER_SIZE, 4);
}

static void an_open_packet_has_a_checksum_too(void **state)
{
	const struct rubato_manifest_ring *frequency = first_ring + 1;

	flip(frequency->data + HEADER_SIZE + RUBATO_SHORT_HEADER);
	recover(&got, true);
	assert_true(got.outcome.damaged);
	assert_int_equal(got.count, checked.count - 1);
}

static void assert_tails_are_lost(void)
{
	recover(&got, false);
	assert_true(got.outcome.damaged && is_right(&got));
	assert_int_equal(got.outcome.events, checked.outcome.events);
	assert_int_equal(got.happened, whole.happened);
}

static void a_sign_of_decay_anywhere_drops_the_unchecked_events(void **state)
{
	const struct rubato_manifest_ring *frequency = first_ring + 1;
	const size_t places[] = {
		1000,
		SIZE - 1000,
		manifest->rings_start - 1,
		manifest->rings_end,
		frequency->data + frequency->geometry.subbuf_size,
	};

	for (size_t i = 0; i < sizeof(places) / sizeof(*places); i++) {
		flip(first_tail);
		flip(places[i]);
		assert_tails_are_lost();
	}
}

static void so_does_a_reset_that_lost_the_caches(void **state)
{
	struct rubato_checklist *checklist = (void *)(image + first_ring->checklist);

	flip(first_tail);
	checklist->witness -= first_ring->geometry.subbuf_size;
	assert_tails_are_lost();

	/* The ring's state too is as it was long before. */
	memset(image + first_ring->state, 0, 2 * sizeof(u32));
	recover(&got, false);
	assert_true(got.outcome.damaged && is_right(&got));
	assert_int_equal(got.outcome.events, checked.outcome.events);
}

static void decay_gives_no_wrong_event(void **state)
{
	for (int flips = 8; flips <= 4096; flips *= 2) {
		for (int round = 0; round < 8; round++) {
			for (int i = 0; i < flips; i++)
				flip(random() % SIZE);
			recover(&got, false);
			assert_true(is_right(&got));
			assert_true(!got.code || (flips > 512 && got.code == -EBADMSG));
		}
	}
}

static void overwritten_stretches_give_no_wrong_event(void **state)
{
	for (size_t at = 0; at < SIZE; at += 4096) {
		memset(image + at, at & 4096 ? 0xff : 0, 4096);
		recover(&got, false);
		assert_true(!got.code && is_right(&got));
		assert_true(got.outcome.damaged || got.outcome.events == whole.outcome.events);
	}
}

static void memory_that_lost_power_holds_nothing(void **state)
{
	for (int kind = 0; kind < 3; kind++) {
		for (size_t at = 0; at < SIZE; at++)
			image[at] = kind < 2 ? -kind : random();
		recover(&got, false);
		assert_int_equal(got.code, -ENOENT);
	}
}

static void the_manifest_is_mended_from_two_damaged_copies(void **state)
{
	for (size_t block = 0; block < 8; block++) {
		flip(rubato_manifest_offset(SIZE, 0, block) + block);
		flip(rubato_manifest_offset(SIZE, 1, block) + 255 - block);
	}
	assert_tails_are_lost();
}

static void rewrite_block(size_t index, u32 version)
{
	struct rubato_manifest_block *block =
		(void *)(image + rubato_manifest_offset(SIZE, 0, index));

	memcpy(block->bytes + offsetof(struct rubato_manifest, version), &version, sizeof(version));
	block->edition++;
	block->sum = rubato_manifest_block_sum(block, index);
}

static void a_schema_that_was_being_replaced_is_the_old_one(void **state)
{
	rewrite_block(0, RUBATO_RESERVED_VERSION);
	rewrite_block(1, 0);
	assert_tails_are_lost();

	rewrite_block(0, RUBATO_RESERVED_VERSION + 1);
	recover(&got, false);
	assert_int_equal(got.code, -EPROTONOSUPPORT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(intact_memory_gives_every_committed_event),
		cmocka_unit_test(a_flipped_bit_costs_a_packet_at_most),
		cmocka_unit_test(an_open_packet_has_a_checksum_too),
		cmocka_unit_test(a_sign_of_decay_anywhere_drops_the_unchecked_events),
		cmocka_unit_test(so_does_a_reset_that_lost_the_caches),
		cmocka_unit_test(decay_gives_no_wrong_event),
		cmocka_unit_test(overwritten_stretches_give_no_wrong_event),
		cmocka_unit_test(memory_that_lost_power_holds_nothing),
		cmocka_unit_test(the_manifest_is_mended_from_two_damaged_copies),
		cmocka_unit_test(a_schema_that_was_being_replaced_is_the_old_one),
	};

	return cmocka_run_group_tests(tests, load, unload);
}
