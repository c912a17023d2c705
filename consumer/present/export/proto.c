// SPDX-License-Identifier: MIT
#include "consumer/present/export/proto.h"

#include "consumer/base/text/escape.h"

#define VARINT_MAX 10

enum wire_type {
	WIRE_VARINT,
	WIRE_FIXED64,
	WIRE_SIZED
};

static char *put_varint(char *to, u64 value)
{
	for (; value >= 0x80; value >>= 7)
		*to++ = value | 0x80;
	*to = value;
	return to + 1;
}

/* Also makes room for `size` bytes more. */
static char *put_tag(struct outbuf *out, u32 field, enum wire_type type, size_t size)
{
	char *to = out->failure ? NULL : outbuf_reserve(out, 2 * VARINT_MAX + size);

	return to ? put_varint(to, field << 3 | type) : NULL;
}

void proto_number(struct outbuf *out, u32 field, u64 value)
{
	char *to = put_tag(out, field, WIRE_VARINT, 0);

	if (to)
		outbuf_commit(out, put_varint(to, value));
}

void proto_double(struct outbuf *out, u32 field, u64 bits)
{
	char *to = put_tag(out, field, WIRE_FIXED64, 0);

	if (to)
		outbuf_commit(out, put_bytes(to, &bits, sizeof(bits)));
}

void proto_bytes(struct outbuf *out, u32 field, const void *bytes, size_t size)
{
	char *to = put_tag(out, field, WIRE_SIZED, size);

	if (to)
		outbuf_commit(out, put_bytes(put_varint(to, size), bytes, size));
}

void proto_text(struct outbuf *out, u32 field, const void *bytes, size_t size)
{
	size_t begin = proto_begin(out, field);
	char *to = out->failure ? NULL : outbuf_reserve(out, ESCAPE_GROWTH * size);

	if (to && size)
		outbuf_commit(out, escape_text(to, bytes, size));
	proto_end(out, begin);
}

/* Most messages are short enough for a length of one byte. The others are moved up. */
size_t proto_begin(struct outbuf *out, u32 field)
{
	char *to = put_tag(out, field, WIRE_SIZED, 0);

	if (to)
		outbuf_commit(out, to + 1);
	return out->length;
}

void proto_end(struct outbuf *out, size_t begin)
{
	size_t size = out->length - begin, more;
	char length[VARINT_MAX];

	if (out->failure || !outbuf_reserve(out, VARINT_MAX))
		return;
	more = put_varint(length, size) - length - 1;
	if (more)
		memmove(out->data + begin + more, out->data + begin, size);
	memcpy(out->data + begin - 1, length, more + 1);
	out->length += more;
}
