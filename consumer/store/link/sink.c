// SPDX-License-Identifier: MIT
/*
 * One part on a link. Side files and empty packets wait for nobody, and every connection gets them
 * again: so a trace can start with no receiver, and a new one learns all that it needs.
 */
#include "consumer/base/cleanup.h"
#include "consumer/store/link/link.h"
#include "consumer/store/link/queue.h"

struct remote {
	struct sink sink;
	struct link *link;
	struct flat_encoder *encoder;
};

static void count_stored(struct sink *sink, const struct flat_unit *unit)
{
	for (size_t i = 0; i < unit->count; i++)
		sink->stored += flat_block_size(&unit->blocks[i].header);
}

static int keep(struct remote *remote, int encoded, struct flat_unit *unit, struct error *error)
{
	int ret;

	count_stored(&remote->sink, unit);
	ret = encoded ?:
			queue_keep(link_queue(remote->link), flat_encoder_part(remote->encoder),
				   unit);
	return ret ? error_errno(error, ret, "cannot write to %s", remote->sink.path) : 0;
}

static int remote_put(struct sink *sink, const struct sink_file *file, struct error *error)
{
	CLEANUP(flat_unit_release) struct flat_unit unit = { 0 };
	struct remote *remote = (struct remote *)sink;

	return keep(remote,
		    flat_encode_file(remote->encoder, file->name, file->data, file->size, &unit),
		    &unit, error);
}

static int remote_append(struct sink *sink, const struct sink_stream *stream,
			 const struct iovec *packets, int count, struct error *error)
{
	struct remote *remote = (struct remote *)sink;
	struct parcel parcels[SINK_BATCH];
	u64 offset = stream->offset;
	int used = 0, ret = 0;

	do {
		parcels[used] = (struct parcel){ flat_encoder_part(remote->encoder) };
		ret = flat_encode_packet(remote->encoder, offset, packets[used].iov_base,
					 &parcels[used].unit);
		offset += packets[used++].iov_len;
	} while (!ret && used < count && packets->iov_len > FLAT_LEAD);

	if (ret || packets->iov_len == FLAT_LEAD)
		ret = keep(remote, ret, &parcels[used - 1].unit, error) ?: 1;
	else
		ret = queue_send(link_queue(remote->link), parcels, used, error);
	for (int i = 0; i < used; i++) {
		if (i < ret)
			count_stored(sink, &parcels[i].unit);
		flat_unit_release(&parcels[i].unit);
	}
	return ret;
}

static void remote_line(struct sink *sink, u64 boot_ns)
{
	link_draw_line(((struct remote *)sink)->link, boot_ns);
}

static int remote_finish(struct sink *sink, struct error *error)
{
	struct remote *remote = (struct remote *)sink;
	struct parcel end = { flat_encoder_part(remote->encoder) };
	int ret = queue_send(link_queue(remote->link), &end, 1, error);

	return ret < 0 ? ret : 0;
}

static void remote_free(struct sink *sink)
{
	struct remote *remote = (struct remote *)sink;

	queue_forget(link_queue(remote->link), flat_encoder_part(remote->encoder));
	flat_encoder_free(remote->encoder);
	free(remote);
}

static const struct sink_ops remote_ops = {
	.put = remote_put,
	.append = remote_append,
	.line = remote_line,
	.finish = remote_finish,
	.free = remote_free,
};

int link_sink_new(struct link *link, bool compress, struct sink **sink, struct error *error)
{
	CLEANUP(free) struct remote *remote = calloc(1, sizeof(*remote));

	if (remote)
		remote->encoder = flat_encoder_new(0, 0, compress);
	if (!remote || !remote->encoder)
		return error_no_memory(error);
	remote->sink.ops = &remote_ops;
	remote->sink.path = link_target(link);
	remote->link = link;
	*sink = &TAKE(remote)->sink;
	return 0;
}
