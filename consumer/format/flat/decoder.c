// SPDX-License-Identifier: MIT
#include "consumer/format/flat/decoder.h"

#include "consumer/base/cleanup.h"

void flat_decoder_reset(struct flat_decoder *decoder)
{
	free(TAKE(decoder->data));
	decoder->capacity = decoder->start = decoder->end = 0;
	decoder->blocks = decoder->done = 0;
}

u8 *flat_decoder_room(struct flat_decoder *decoder, size_t *size)
{
	if (decoder->start) {
		decoder->end -= decoder->start;
		memmove(decoder->input, decoder->input + decoder->start, decoder->end);
		decoder->start = 0;
	}
	*size = sizeof(decoder->input) - decoder->end;
	return decoder->input + decoder->end;
}

static int skip_damage(struct flat_decoder *decoder)
{
	decoder->start++;
	decoder->start += flat_header_find(decoder->input + decoder->start,
					   decoder->end - decoder->start);
	decoder->done = 0;
	return -EBADMSG;
}

/* A unit that was never finished gives way to the next: its writer met a full disk. */
static int begin_unit(struct flat_decoder *decoder, const struct flat_header *header)
{
	decoder->unit = *header;
	decoder->done = 0;
	if (header->total < decoder->capacity)
		return 0;
	free(decoder->data);
	decoder->data = malloc(header->total + 1);
	decoder->capacity = decoder->data ? header->total + 1 : 0;
	return decoder->data ? 0 : -ENOMEM;
}

static bool continues(const struct flat_decoder *decoder, const struct flat_header *header)
{
	const struct flat_header *unit = &decoder->unit;

	return header->start == decoder->done && header->total == unit->total &&
	       header->kind == unit->kind && header->part == unit->part &&
	       header->offset == unit->offset && header->cpu == unit->cpu &&
	       header->channel == unit->channel;
}

static int take_block(struct flat_decoder *decoder, const struct flat_header *header)
{
	const u8 *body = (const u8 *)(header + 1);
	int ret;

	if (header->kind == FLAT_INDEX)
		return flat_body_is_sound(header, body) ? 0 : -EBADMSG;
	if (header->start && !continues(decoder, header))
		return -EBADMSG;
	ret = header->start ? 0 : begin_unit(decoder, header);
	ret = ret ?: flat_block_decode(header, body, decoder->data + header->start);
	if (ret)
		return ret;
	if (!header->start && (header->kind == FLAT_PACKET || header->kind == FLAT_FILE) &&
	    !flat_lead_is_sound(header, decoder->data))
		return -EBADMSG;
	decoder->done += header->length;
	return decoder->done == header->total;
}

int flat_decoder_next(struct flat_decoder *decoder, struct flat_block *unit)
{
	int ret = 0;

	while (!ret) {
		const struct flat_header *header = (const void *)(decoder->input + decoder->start);
		size_t held = decoder->end - decoder->start;

		if (held < sizeof(*header))
			return 0;
		ret = flat_header_check(header);
		if (!ret && header->total > decoder->limit)
			ret = -EBADMSG;
		if (!ret && held < flat_block_size(header))
			return 0;
		ret = ret ?: take_block(decoder, header);
		if (ret < 0)
			return ret == -EBADMSG ? skip_damage(decoder) : ret;
		decoder->start += flat_block_size(header);
		decoder->blocks++;
	}
	decoder->done = 0;
	*unit = (struct flat_block){ decoder->unit, decoder->data };
	return 1;
}
