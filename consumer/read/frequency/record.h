/* SPDX-License-Identifier: MIT */
/* The frequency channel's records, in one form whichever release stored them. */
#ifndef RUBATO_FREQUENCY_RECORD_H
#define RUBATO_FREQUENCY_RECORD_H

#include "common/payload.h"
#include "consumer/format/schema/stretch.h"
#include "consumer/read/item/item.h"

/* Each kind has the fields that common/payload.h gives it. The others are zero. */
struct frequency_record {
	u32 id; /* such as RUBATO_ID_PAUSE; 0 for an item that is no event */
	u64 time;
	u32 cpu;
	u32 khz; /* as stated, changed to or measured */
	u32 min_khz;
	u32 max_khz;
	u32 top_khz;
	u8 source;
	bool on; /* online, suspended or paused */
	u64 since; /* of a measurement */
	u64 busy_ns;
	u64 slept_ns;
	s64 wall_offset_ns;
	struct stretch stretch; /* `until` is 0 while it is open */
};

struct frequency_record frequency_decode(const struct rubato_item *item);

/* What the kernel has stated about one CPU. Starts zeroed. */
struct stated_frequency {
	u32 khz;
	u32 min_khz;
	u32 max_khz;
	u32 top_khz;
	u8 source; /* enum rubato_frequency_source */
	bool has_policy;
};

/* Takes a record about that CPU. Returns false if it states none of these. */
bool frequency_apply(struct stated_frequency *stated, const struct frequency_record *record);

/* 0 where the hardware need not keep to what is stated. */
static inline u32 frequency_known_khz(const struct stated_frequency *stated)
{
	return rubato_known_khz(stated->source, stated->top_khz, stated->khz);
}

#endif
