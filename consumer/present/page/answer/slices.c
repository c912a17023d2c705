// SPDX-License-Identifier: MIT
/* A sheet: the slices of some tracks in some stretch, and their labels. */
#include "consumer/present/page/answer/answer.h"

#define LABEL_BYTES (600 << 10) /* in a file, for each pool and tier */
#define ENTRY_BYTES 6 /* what a label costs beside its own bytes */

/* Beside a slice's openness. */
enum {
	PACKED_MERGED = 4,
	PACKED_ERROR = 8,
	PACKED_VALUE = 16
};

struct sheet {
	struct data *data;
	const struct detail *detail;
	struct map labels; /* those that are used, whose numbers count from 1 */
	size_t label_bytes[POOLS][TIERS];

	/* Of the lane that is being written. */
	const struct lane_type *type;
	struct slice_cursor cursor;
};

static u64 number_label(struct sheet *sheet, u64 label, enum tier tier)
{
	struct map_entry *entry = map_find_words(&sheet->labels, &label, 1);
	size_t *bytes = &sheet->label_bytes[sheet->type->pool][tier];
	struct label_copy copy;

	if (likely(entry))
		return entry->number + 1;
	if (*bytes > LABEL_BYTES)
		return 0;
	entry = map_add(&sheet->labels, &label, sizeof(label));
	if (!entry) {
		data_fail(sheet->data, -ENOMEM);
		return 0;
	}
	if (sheet->detail->has_zones) {
		labels_read(&sheet->data->timeline->labels, label, &copy);
		*bytes += copy.length + ENTRY_BYTES;
	}
	return entry->number + 1;
}

static void pack_level(struct data *data, u64 bits)
{
	data_pack(data, bits >> 32);
	data_pack(data, (u32)bits);
}

/* Lane's constructor, in web/lane.js, reads this. */
static void put_slice(void *context, const struct slice *slice, enum tier tier)
{
	struct sheet *sheet = context;
	struct data *data = sheet->data;
	bool has_levels = sheet->type->has_levels;
	u64 start = MAX(slice->start, sheet->cursor.time), end = MAX(start, slice->end);
	u64 head = slice->open;

	head |= slice->count > 1 ? PACKED_MERGED : 0;
	head |= slice->error != sheet->cursor.error ? PACKED_ERROR : 0;
	head += has_levels ? 0 : PACKED_VALUE * number_label(sheet, slice->value, tier);
	data_pack(data, start - sheet->cursor.time);
	data_pack(data, end - start);
	data_pack(data, head);
	sheet->cursor = (struct slice_cursor){ end, slice->error };
	if (head & PACKED_ERROR)
		data_pack(data, slice->error + 1);
	if (head & PACKED_MERGED) {
		data_pack(data, slice->count);
		data_pack(data, slice->busy);
	}
	if (!has_levels)
		return;
	if (!(head & PACKED_MERGED)) {
		pack_level(data, slice->value);
		return;
	}
	pack_level(data,
		   slice->busy ? level_bits(slice->area / (double)slice->busy) : slice->value);
	pack_level(data, level_bits(slice->low));
	pack_level(data, level_bits(slice->high));
}

static void put_lanes(struct sheet *sheet, const struct track *track, enum lane_kind kind)
{
	struct walk walk = detail_walk(sheet->detail, lane_types[kind].pool);
	struct data *data = sheet->data;

	walk.take = put_slice;
	walk.context = sheet;
	sheet->type = &lane_types[kind];
	json_open(data->json, sheet->type->name, '[');
	for (u32 depth = 0; depth < track->depths[kind]; depth++) {
		sheet->cursor = (struct slice_cursor){ data->origin };
		json_open(data->json, NULL, '"');
		lane_walk(&data->timeline->lanes, &track->lanes[kind][depth], &walk);
		json_close(data->json, '"');
	}
	json_close(data->json, ']');
}

/* For each, its link and its text. */
static void put_labels(struct sheet *sheet)
{
	struct json *json = sheet->data->json;
	struct label_copy copy;
	u64 label;

	json_open(json, "labels", '[');
	json_string(json, NULL, "");
	json_string(json, NULL, " (name left out)");
	for (u32 i = 0; i < sheet->labels.count; i++) {
		memcpy(&label, sheet->labels.entries[i]->key, sizeof(label));
		labels_read(&sheet->data->timeline->labels, label, &copy);
		json_string(json, NULL, copy.link);
		json_bytes(json, NULL, copy.text, copy.length);
	}
	json_close(json, ']');
}

void answer_slices(struct data *data, const struct cast *cast, const struct detail *detail)
{
	struct sheet sheet = { data, detail };

	json_open(data->json, "sheet", '{');
	json_open(data->json, "tracks", '{');
	for (size_t i = 0; i < cast->count; i++) {
		json_open(data->json, cast->tracks[i]->key, '{');
		for (enum lane_kind kind = 0; kind < LANES; kind++)
			if (cast->tracks[i]->depths[kind])
				put_lanes(&sheet, cast->tracks[i], kind);
		json_close(data->json, '}');
	}
	json_close(data->json, '}');
	put_labels(&sheet);
	json_close(data->json, '}');
	map_release(&sheet.labels);
}
