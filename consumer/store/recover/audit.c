// SPDX-License-Identifier: MIT
/*
 * The checks alone say what is sound, and give the state that the ring had at the newest of them.
 * The ring's own state may be decayed or stale. It counts only as a claim that more was committed,
 * which the records of that TAIL then have to bear out.
 */
#include "consumer/store/recover/audit.h"

#include <sys/param.h>

#include "consumer/base/crc.h"
#include "consumer/store/recover/manifest.h"

#define HEADER_SIZE ((u32)sizeof(struct rubato_packet_header))

static u32 index_at(const struct audit *audit, u32 position)
{
	return position % (u32)audit->ring.size / audit->subbuf_size;
}

static u32 start_at(const struct audit *audit, u32 position)
{
	return position - position % audit->subbuf_size;
}

static const struct rubato_packet_header *packet_at(const struct audit *audit, u32 position)
{
	return (const void *)(audit->data + index_at(audit, position) * audit->subbuf_size);
}

static bool is_packet_size(const struct audit *audit, u32 size)
{
	return size >= HEADER_SIZE && size < audit->subbuf_size;
}

static u64 sum_records(const struct audit *audit, const struct rubato_packet_header *packet,
		       u32 size)
{
	size = rubato_summed_size(size) - HEADER_SIZE;
	if (audit->sum_kind == RUBATO_SUM_CRC32C)
		return ~crc32c_extend(~RUBATO_SUM_SEED, packet + 1, size);
	return rubato_mix(RUBATO_SUM_SEED, packet + 1, size);
}

/* These two fill in the counts of `state`, whose `committed` is the check's position. */
static bool verify_sealed(const struct audit *audit, u32 sum, struct rubato_ring_state *state)
{
	const struct rubato_packet_header *packet = packet_at(audit, state->committed - 1);
	struct rubato_checked checked = { packet->sequence, 0, rubato_packet_size(packet), true };

	if (!is_packet_size(audit, checked.size) ||
	    (u32)(packet->sequence * audit->subbuf_size) != state->committed)
		return false;
	state->sealed = packet->sequence;
	state->sealed_written = packet->written;
	state->written = packet->written;
	return sum == rubato_check_sum(packet, &checked, sum_records(audit, packet, checked.size));
}

/* Its header lacks its place in the stream. The sum tells which of three claims is right. */
static bool verify_open(const struct audit *audit, u32 sum, struct rubato_ring_state *state)
{
	const struct rubato_packet_header *packet = packet_at(audit, state->committed);
	const struct rubato_packet_header *before =
		packet_at(audit, state->committed - audit->subbuf_size);
	u32 size = state->committed % audit->subbuf_size;
	const struct rubato_checked claims[] = {
		{ before->sequence + 1, before->written, size },
		{ audit->found->sealed + 1, audit->found->sealed_written, size },
		{ packet->sequence, packet->written - packet->events, size },
	};
	u64 records;
	int events;

	if (!is_packet_size(audit, size))
		return false;
	records = sum_records(audit, packet, size);
	events = salvage_count_events(audit->ring.recording, packet, size);
	for (const struct rubato_checked *claim = claims; claim < claims + ARRAY_SIZE(claims);
	     claim++) {
		state->sealed = claim->sequence - 1;
		state->sealed_written = claim->earlier;
		state->written = claim->earlier + events;
		if (sum == rubato_check_sum(packet, claim, records))
			return events >= 0 &&
			       (u32)(state->sealed * audit->subbuf_size) + size == state->committed;
	}
	return false;
}

static void verify(struct audit *audit, u32 index)
{
	u64 check = audit->checklist->checks[index];
	struct rubato_ring_state state = audit->checked;
	bool is_open = (u32)check % audit->subbuf_size;

	state.committed = check;
	if (check == RUBATO_CHECK_NONE || index_at(audit, state.committed - 1) != index)
		return;
	if (!(is_open ? verify_open : verify_sealed)(audit, check >> 32, &state))
		return;
	audit->usable[index] = true;
	state.lost = packet_at(audit, state.committed - 1)->lost;
	if (state.sealed + is_open > audit->checked.sealed)
		audit->checked = state;
}

/* Whether the ring's own state could be one that followed the newest check. */
static bool is_plausible(const struct audit *audit)
{
	const struct rubato_ring_state *found = audit->found, *checked = &audit->checked;
	u32 start = start_at(audit, checked->committed);

	return found->size == checked->size && found->subbuf_size == checked->subbuf_size &&
	       checked->committed - start <= found->committed - start &&
	       found->committed - start <= found->head - start &&
	       found->head - start <= checked->size &&
	       found->written - checked->written <=
		       (found->head - checked->committed) / RUBATO_SHORT_HEADER;
}

/* A check may fail only because the writer has come round to its sealed packet. */
static bool has_failed_check(const struct audit *audit)
{
	u32 size = audit->ring.size;

	for (u32 index = 0; index < size / audit->subbuf_size; index++) {
		u64 check = audit->checklist->checks[index];
		u32 start = (u32)check - audit->subbuf_size;

		if (audit->usable[index] || check == RUBATO_CHECK_NONE)
			continue;
		if (start % size != index * audit->subbuf_size ||
		    audit->checked.head - start - size - 1 >= size)
			return true;
	}
	return false;
}

/* Fills in `whole`. Returns whether the tail's records are as many as the ring has counted. */
static bool walk_tail(struct audit *audit)
{
	const struct recording *recording = audit->ring.recording;
	const struct rubato_ring_state *found = audit->found;
	struct rubato_ring_state *whole = &audit->whole;
	u32 at = start_at(audit, audit->checked.committed);
	int events = 0;

	*whole = audit->checked;
	for (; at != start_at(audit, found->committed); at += audit->subbuf_size) {
		const struct rubato_packet_header *packet = packet_at(audit, at);

		whole->sealed++;
		whole->sealed_written += packet->events;
		if (packet->checksum != rubato_packet_checksum(packet) ||
		    packet->sequence != whole->sealed || packet->written != whole->sealed_written)
			return false;
	}
	if (found->committed != at)
		events = salvage_count_events(recording, packet_at(audit, at),
					      found->committed - at);
	whole->committed = found->committed;
	whole->written = whole->sealed_written + events;
	whole->lost = found->lost;
	/* The count includes events that were being written. */
	return events >= 0 && whole->written >= audit->checked.written &&
	       found->written - whole->written <=
		       (found->head - found->committed) / RUBATO_SHORT_HEADER;
}

static bool is_unused_part_intact(const struct audit *audit)
{
	u32 head = audit->checked.head, size = audit->ring.size;

	return audit->checked.sealed >= size / audit->subbuf_size || head >= size ||
	       is_fill(audit->data + head, size - head);
}

static void examine(struct audit *audit)
{
	struct rubato_ring_state *checked = &audit->checked;
	bool plausible, consistent;

	for (u32 index = 0; index < checked->size / checked->subbuf_size; index++)
		verify(audit, index);
	plausible = is_plausible(audit);
	checked->head = plausible ? audit->found->head : checked->committed;
	consistent = plausible && walk_tail(audit);
	if (plausible)
		audit->unchecked = (consistent ? audit->whole.written : audit->found->written) -
				   checked->written;
	audit->flawed = !consistent || has_failed_check(audit) || !is_unused_part_intact(audit) ||
			(s32)(audit->checklist->witness - checked->committed) < 0;
}

static int read_state(const struct stopped_ring *ring, struct rubato_ring_state *state)
{
	*state = *((const struct audit *)ring)->chosen;
	return 0;
}

static int read_data(const struct stopped_ring *ring, u32 offset, void *buffer, size_t size)
{
	const struct audit *audit = (const struct audit *)ring;

	if (!audit->usable[index_at(audit, offset)])
		return -EBADMSG;
	memcpy(buffer, audit->data + offset, size);
	return 0;
}

static bool lies_within(const struct rubato_manifest *manifest, u32 offset, u64 size)
{
	return !(offset % sizeof(u64)) && offset + size <= manifest->rings_end;
}

int audit_ring(struct audit *audit, const u8 *image, const struct rubato_manifest *manifest,
	       const struct rubato_manifest_ring *place, const struct recording *recording)
{
	u64 count = place->geometry.subbuf_count, size = count * place->geometry.subbuf_size;

	if (place->channel >= RUBATO_CHANNELS || place->cpu >= SCHEMA_CPUS_MAX ||
	    !salvage_geometry_is_possible(size, place->geometry.subbuf_size) ||
	    !lies_within(manifest, place->state, sizeof(*audit->found)) ||
	    !lies_within(manifest, place->checklist,
			 sizeof(*audit->checklist) + count * sizeof(u64)) ||
	    !lies_within(manifest, place->data, size))
		return -EBADMSG;
	audit->usable = calloc(count, sizeof(*audit->usable));
	if (!audit->usable)
		return -ENOMEM;
	audit->ring = (struct stopped_ring){ recording, place->channel, place->cpu,
					     size,	read_state,	read_data };
	audit->sum_kind = manifest->sum_kind;
	audit->data = image + place->data;
	audit->checklist = (const void *)(image + place->checklist);
	audit->found = (const void *)(image + place->state);
	audit->subbuf_size = place->geometry.subbuf_size;
	audit->checked.size = size;
	audit->checked.subbuf_size = audit->subbuf_size;
	audit->checked.overwrites = place->channel == RUBATO_CHANNEL_EVENTS &&
				    schema_description(recording->schema)->mode ==
					    RUBATO_MODE_OVERWRITE;
	examine(audit);
	return 0;
}

void audit_decide(struct audit *audit, bool keeps_unchecked)
{
	u32 start = start_at(audit, audit->checked.committed);

	if (!keeps_unchecked) {
		audit->checked.lost += audit->unchecked;
		audit->chosen = &audit->checked;
		return;
	}
	for (u32 at = 0; at < audit->whole.committed - start; at += audit->subbuf_size)
		audit->usable[index_at(audit, start + at)] = true;
	audit->chosen = &audit->whole;
}

void audit_release(struct audit *audit)
{
	free(audit->usable);
}
