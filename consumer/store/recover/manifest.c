// SPDX-License-Identifier: MIT
/* Without the schema no event can be read, so each block is taken from whichever copy has it. */
#include "consumer/store/recover/manifest.h"

#include <errno.h>
#include <limits.h>
#include <sys/param.h>

#include "consumer/base/cleanup.h"

#define BLOCK_SIZE sizeof(struct rubato_manifest_block)
#define BLOCK_BYTES offsetof(struct rubato_manifest_block, edition)
#define MAGIC_FLIPS_MAX 8
/* Each doubles the tries, and so the chance of one in 2^32 that a wrong block passes. */
#define DISPUTED_BITS_MAX 10

struct reading {
	const u8 *image;
	size_t size;
	unsigned int preferred; /* of the copies */
	bool flawed;
};

bool manifest_recognise(const void *start)
{
	u64 magic;

	memcpy(&magic, start, sizeof(magic));
	return __builtin_popcountll(magic ^ RUBATO_RESERVED_MAGIC) <= MAGIC_FLIPS_MAX;
}

bool is_fill(const u8 *bytes, size_t size)
{
	return !size || (*bytes == RUBATO_RESERVED_FILL && !memcmp(bytes, bytes + 1, size - 1));
}

static bool is_sound(const struct rubato_manifest_block *block, u32 index)
{
	return block->sum == rubato_manifest_block_sum(block, index);
}

/* Where the copies differ, one of them is right. This tries each choice, one flip at a time. */
static bool mend(struct rubato_manifest_block *block, const u8 *other, u32 index)
{
	unsigned int disputed[DISPUTED_BITS_MAX], count = 0;
	u8 *bytes = (u8 *)block;

	for (unsigned int bit = 0; bit < BLOCK_SIZE * CHAR_BIT; bit++) {
		if (!((bytes[bit / CHAR_BIT] ^ other[bit / CHAR_BIT]) >> bit % CHAR_BIT & 1))
			continue;
		if (count == DISPUTED_BITS_MAX)
			return false;
		disputed[count++] = bit;
	}
	for (unsigned int choice = 1; choice < 1U << count; choice++) {
		unsigned int bit = disputed[__builtin_ctz(choice)];

		bytes[bit / CHAR_BIT] ^= 1 << bit % CHAR_BIT;
		if (is_sound(block, index))
			return true;
	}
	return false;
}

static bool read_block(struct reading *reading, u32 index, struct rubato_manifest_block *block)
{
	const u8 *first = reading->image +
			  rubato_manifest_offset(reading->size, reading->preferred, index);
	const u8 *other = reading->image +
			  rubato_manifest_offset(reading->size, !reading->preferred, index);

	reading->flawed |= !!memcmp(first, other, BLOCK_SIZE);
	memcpy(block, first, BLOCK_SIZE);
	if (is_sound(block, index))
		return true;
	reading->flawed = true;
	memcpy(block, other, BLOCK_SIZE);
	return is_sound(block, index) || mend(block, first, index);
}

static int assemble(struct reading *reading, struct rubato_manifest **assembled)
{
	struct rubato_manifest_block first, block;
	CLEANUP(free) u8 *text = NULL;
	struct rubato_manifest manifest;
	u64 blocks, length;

	if (!read_block(reading, 0, &first))
		return -EBADMSG;
	memcpy(&manifest, first.bytes, sizeof(manifest));
	if (manifest.version > RUBATO_RESERVED_VERSION)
		return -EPROTONOSUPPORT;
	blocks = howmany(sizeof(manifest) +
				 (u64)manifest.ring_count * sizeof(struct rubato_manifest_ring) +
				 manifest.schema_size,
			 BLOCK_BYTES);
	length = blocks * BLOCK_SIZE;
	if (manifest.rings_start < length || manifest.rings_start > manifest.rings_end ||
	    manifest.rings_end + length > reading->size)
		return -EBADMSG;

	text = malloc(blocks * BLOCK_BYTES);
	if (!text)
		return -ENOMEM;
	for (u32 i = 0; i < blocks; i++) {
		if (!read_block(reading, i, &block) || block.edition != first.edition)
			return -EBADMSG;
		memcpy(text + i * BLOCK_BYTES, block.bytes, BLOCK_BYTES);
	}
	if (!is_fill(reading->image + length, manifest.rings_start - length) ||
	    !is_fill(reading->image + manifest.rings_end,
		     reading->size - length - manifest.rings_end))
		reading->flawed = true;
	*assembled = (void *)TAKE(text);
	return 0;
}

int manifest_read(const u8 *image, size_t size, struct rubato_manifest **manifest, bool *flawed)
{
	struct reading reading = { image, size };
	int ret = -EBADMSG;

	if (size < RUBATO_RESERVED_MIN ||
	    (!manifest_recognise(image) &&
	     !manifest_recognise(image + rubato_manifest_offset(size, 1, 0))))
		return -ENOENT;
	/* A reset while the schema was being replaced leaves one copy with two editions. */
	for (; reading.preferred < RUBATO_MANIFEST_COPIES && ret == -EBADMSG; reading.preferred++)
		ret = assemble(&reading, manifest);
	*flawed |= reading.flawed;
	return ret;
}
