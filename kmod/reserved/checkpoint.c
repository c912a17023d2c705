// SPDX-License-Identifier: GPL-2.0-only
/*
 * A checkpoint makes a ring's committed bytes safe from a reset. It carries the packet's sum on
 * over what is new, writes that back from the caches, and only then stores the check. So memory
 * never has a check without its bytes, and each byte is summed once.
 *
 * It is a reader of the ring, as common/ring.h describes one, and so may run on any CPU: one that
 * hangs is served by the others. Nobody waits for `busy`. What is skipped is done the next time.
 */
#include <linux/cpufeature.h>

#include "kmod/core/ring.h"
#include "kmod/reserved/checkpoint.h"
#include "kmod/reserved/region.h"

#define HEADER_SIZE ((u32)sizeof(struct rubato_packet_header))
#define RUN 32 /* the words that one turn of a loop takes, with no instruction for counting */

#if defined(CONFIG_X86_64)
#define OWN_KIND RUBATO_SUM_CRC32C
#define has_own_step() boot_cpu_has(X86_FEATURE_XMM4_2)

static __always_inline u64 own_step(u64 sum, const unsigned long *word)
{
	asm("crc32q %1, %0" : "+r"(sum) : "m"(*word));
	return sum;
}
#elif defined(CONFIG_ARM64)
#define OWN_KIND RUBATO_SUM_CRC32C
#define has_own_step() cpu_have_named_feature(CRC32)

static __always_inline u64 own_step(u64 sum, const unsigned long *word)
{
	asm(".arch_extension crc\n\tcrc32cx %w0, %w0, %1" : "+r"(sum) : "r"(*word));
	return sum;
}
#elif defined(CONFIG_ARM) && __LINUX_ARM_ARCH__ >= 6
#define OWN_KIND RUBATO_SUM_MIX
#define has_own_step() true

static __always_inline u64 own_step(u64 sum, const unsigned long *word)
{
	u32 low = *word, high = sum >> 32;

	asm("umaal %0, %1, %2, %3" : "+r"(low), "+r"(high) : "r"((u32)sum), "r"(RUBATO_MIX_FACTOR));
	return (u64)high << 32 | low;
}
#else
#define OWN_KIND RUBATO_SUM_MIX
#define has_own_step() false
#define own_step(sum, word) (sum)
#endif

enum rubato_sum_kind rubato_checkpoint_sum_kind(void)
{
	return has_own_step() ? OWN_KIND : RUBATO_SUM_MIX;
}

static u64 sum_words(u64 sum, const void *start, size_t size)
{
	const unsigned long *word = start, *end = start + size;

	if (!has_own_step())
		return rubato_mix(sum, start, size);
	for (; end - word >= RUN; word += RUN) {
#pragma GCC unroll 32
		for (int i = 0; i < RUN; i++)
			sum = own_step(sum, word + i);
	}
	for (; word < end; word++)
		sum = own_step(sum, word);
	return sum;
}

static void begin_packet(struct rubato_kept_ring *kept, u64 sequence)
{
	kept->size = HEADER_SIZE;
	kept->sum = RUBATO_SUM_SEED;
	kept->sequence = sequence;
}

void rubato_checkpoint_init(struct rubato_kept_ring *kept, struct rubato_cpu_ring *ring,
			    struct rubato_checklist *checklist)
{
	kept->ring = ring;
	kept->checklist = checklist;
	checklist->witness = 0;
	begin_packet(kept, 1);
}

static void store_check(struct rubato_kept_ring *kept, u32 index, u32 position, u32 sum)
{
	u64 *check = &kept->checklist->checks[index];

	WRITE_ONCE(kept->checklist->witness, position);
	/* The next boot finds the witness no older than the check, unless the caches were lost. */
	smp_wmb();
	atomic64_set((atomic64_t *)check, (u64)sum << 32 | position);
	rubato_region_write_back(check, sizeof(*check));
}

/* `open_size` is 0 for a sealed packet. Returns false if the writer has come round to it. */
static bool check_packet(struct rubato_kept_ring *kept, u32 open_size)
{
	const struct rubato_ring *ring = &kept->ring->ring;
	u32 subbuf_size = ring->state.subbuf_size;
	u32 start = (kept->sequence - 1) * subbuf_size, done = rubato_summed_size(kept->size);
	const u8 *packet = ring->data + (start & ring->mask);
	const struct rubato_packet_header *header = (const void *)packet;
	struct rubato_checked checked = {
		.sequence = kept->sequence,
		.earlier = open_size ? kept->earlier : 0,
		.size = open_size ?: READ_ONCE(header->packet_bits) / 8,
		.sealed = !open_size,
	};
	struct rubato_ring_view view;
	u64 records, written;
	u32 sum;

	if (checked.size < kept->size || checked.size >= subbuf_size)
		return false;
	records = sum_words(kept->sum, packet + done, rubato_summed_size(checked.size) - done);
	sum = rubato_check_sum(header, &checked, records);
	written = open_size ? kept->earlier : header->written;
	rubato_ring_view(ring, &view);
	if (view.intact > kept->sequence)
		return false;

	rubato_region_write_back(header, HEADER_SIZE);
	rubato_region_write_back(packet + done, checked.size - done);
	store_check(kept, (start & ring->mask) / subbuf_size, start + (open_size ?: subbuf_size),
		    sum);
	kept->size = checked.size;
	kept->sum = records;
	kept->earlier = written;
	if (!open_size)
		begin_packet(kept, kept->sequence + 1);
	return true;
}

static void catch_up(struct rubato_kept_ring *kept)
{
	struct rubato_ring_view view;

	rubato_ring_view(&kept->ring->ring, &view);
	if (kept->sequence < view.intact)
		begin_packet(kept, view.intact);
	while (kept->sequence <= view.sealed)
		if (!check_packet(kept, 0))
			return;
	if (view.open_size > kept->size)
		check_packet(kept, view.open_size);
}

void rubato_checkpoint(struct rubato_kept_ring *kept)
{
	preempt_disable_notrace();
	/* Pairs with the release below, on whichever CPU took the last checkpoint. */
	if (!atomic_xchg_acquire(&kept->busy, true)) {
		catch_up(kept);
		atomic_set_release(&kept->busy, false);
	}
	preempt_enable_notrace();
}

void rubato_checkpoint_last(struct rubato_kept_ring *kept, u64 ending)
{
	/* A panic may have stopped a CPU in the middle of a checkpoint. */
	if (ending == RUBATO_ENDING_PANIC) {
		atomic_set(&kept->busy, true);
		begin_packet(kept, kept->sequence);
		catch_up(kept);
	} else {
		rubato_checkpoint(kept);
	}
	kept->checklist->ending = ending;
	rubato_region_write_back(kept->checklist, sizeof(*kept->checklist));
	rubato_region_write_back(&kept->ring->ring.state, sizeof(kept->ring->ring.state));
}
