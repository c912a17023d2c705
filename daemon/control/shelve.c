// SPDX-License-Identifier: MIT
#include "daemon/control/shelve.h"

#include "daemon/control/spool.h"

int shelve_files(json_object *files, struct shelves *shelves)
{
	CLEANUP(free) struct sink_file *list = spool_files(files);
	int ret = list ? 0 : -ENOMEM;

	for (const struct sink_file *file = list; !ret && file->name; file++)
		if (file->data)
			ret = shelves_put_file(shelves, file->name, file->data, file->size);
	return ret;
}

struct shelver {
	struct sink sink;
	struct shelves *shelves;
};

static int shelve_packet(struct sink *sink, const struct sink_stream *stream,
			 const struct iovec *packets, int count, struct error *error)
{
	const struct rubato_packet_header *header = packets->iov_base;
	void *records;
	int ret = shelves_put_packet(((struct shelver *)sink)->shelves, header, &records);

	if (ret)
		return error_errno(error, ret, "cannot hold the snapshot");
	memcpy(records, header + 1, packets->iov_len - sizeof(*header));
	return 1;
}

int shelve_snapshot(json_object *files, int packets, struct shelves *shelves, struct error *error)
{
	static const struct sink_ops ops = { .append = shelve_packet };
	struct shelver shelver = { { &ops }, shelves };

	if (shelve_files(files, shelves))
		return error_no_memory(error);
	return spool_replay(packets, &shelver.sink, error);
}
