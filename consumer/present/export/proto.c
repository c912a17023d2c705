// SPDX-License-Identifier: MIT
#include "consumer/present/export/proto.h"

#include "consumer/base/text/escape.h"

void proto_double(struct outbuf *out, u32 field, u64 bits)
{
	char *to = proto_tag(out, field, WIRE_FIXED64, 0);

	if (to)
		outbuf_commit(out, put_bytes(to, &bits, sizeof(bits)));
}

void proto_bytes(struct outbuf *out, u32 field, const void *bytes, size_t size)
{
	char *to = proto_tag(out, field, WIRE_SIZED, size);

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

void proto_end_long(struct outbuf *out, size_t begin)
{
	size_t size = out->length - begin, more;
	char length[VARINT_MAX];

	if (out->failure || !outbuf_reserve(out, VARINT_MAX))
		return;
	more = put_varint(length, size) - length - 1;
	memmove(out->data + begin + more, out->data + begin, size);
	memcpy(out->data + begin - 1, length, more + 1);
	out->length += more;
}
