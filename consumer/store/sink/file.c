// SPDX-License-Identifier: MIT
#include "consumer/store/sink/file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include "consumer/base/cleanup.h"
#include "consumer/format/flat/index.h"
#include "consumer/format/flat/writer.h"

struct file {
	struct sink sink;
	struct file_sink_config config;
	struct flat_encoder *encoder;
	struct flat_end end;
	pthread_mutex_t lock; /* of the writer; compressing needs none */
	struct flat_writer writer;
	char path[];
};

static struct file *file_of(struct sink *sink)
{
	return (struct file *)sink;
}

static int failure(const struct sink *sink, int code, struct error *error)
{
	if (code == -EPIPE)
		return error_set(error, code, "nobody reads %s any more", sink->path);
	return folder_error(code, sink->path, error);
}

/* A terminal whose other end has gone is like a pipe with no reader. */
static int write_error(int fd)
{
	struct pollfd state = { fd };
	int code = -errno;

	return code == -EIO && poll(&state, 1, 0) > 0 && state.revents & POLLHUP ? -EPIPE : code;
}

static int write_fully(int fd, struct iovec *parts, int count)
{
	while (count) {
		ssize_t written = writev(fd, parts, count);

		if (written < 0 && errno == EAGAIN)
			poll(&(struct pollfd){ fd, POLLOUT }, 1, -1);
		else if (written < 0 && errno != EINTR)
			return write_error(fd);
		for (; count && written >= (ssize_t)parts->iov_len; count--)
			written -= parts++->iov_len;
		if (count && written > 0)
			*parts = (struct iovec){ (u8 *)parts->iov_base + written,
						 parts->iov_len - written };
	}
	return 0;
}

static int cut_back(const struct file *file)
{
	off_t end = file->sink.stored;

	return ftruncate(file->config.fd, end) || lseek(file->config.fd, end, SEEK_SET) < 0 ?
		       -errno :
		       0;
}

static int write_block(void *context, const struct flat_block *block)
{
	struct file *file = context;
	struct iovec parts[] = { { (void *)&block->header, sizeof(block->header) },
				 { (void *)block->body, block->header.size } };
	int ret = write_fully(file->config.fd, parts, ARRAY_SIZE(parts));

	if (!ret)
		file->sink.stored += flat_block_size(&block->header);
	else if (file->config.own)
		cut_back(file);
	return ret;
}

static int write_unit(struct file *file, const struct flat_unit *unit)
{
	int ret;

	pthread_mutex_lock(&file->lock);
	ret = flat_write_unit(&file->writer, unit);
	pthread_mutex_unlock(&file->lock);
	return ret;
}

static int sync_file(const struct file *file)
{
	return file->config.durable && fdatasync(file->config.fd) ? -errno : 0;
}

static int file_put(struct sink *sink, const struct sink_file *side, struct error *error)
{
	CLEANUP(flat_unit_release) struct flat_unit unit = { 0 };
	struct file *file = file_of(sink);
	int ret = flat_encode_file(file->encoder, side->name, side->data, side->size, &unit);

	ret = ret ?: write_unit(file, &unit) ?: sync_file(file);
	return ret ? failure(sink, ret, error) : 0;
}

static int file_append(struct sink *sink, const struct sink_stream *stream,
		       const struct iovec *packets, int count, struct error *error)
{
	u64 offset = stream->offset;

	for (int i = 0; i < count; offset += packets[i++].iov_len) {
		CLEANUP(flat_unit_release) struct flat_unit unit = { 0 };
		int ret = flat_encode_packet(file_of(sink)->encoder, offset, packets[i].iov_base,
					     &unit);

		ret = ret ?: write_unit(file_of(sink), &unit);
		if (ret)
			return i ?: failure(sink, ret, error);
	}
	return count;
}

static int file_check(struct sink *sink, const struct sink_stream *stream, struct error *error)
{
	const struct file_sink_config *config = &file_of(sink)->config;
	struct stat status;

	if (!config->own || fstat(config->fd, &status) || status.st_nlink)
		return 0;
	return error_set(error, -ESTALE, "%s was removed while it was being written", sink->path);
}

static int file_finish(struct sink *sink, struct error *error)
{
	struct file *file = file_of(sink);
	/* The end says that all before it is on the disk. */
	int ret = sync_file(file);

	ret = ret ?: flat_write_end(&file->writer, flat_encoder_part(file->encoder), &file->end);
	ret = ret ?: sync_file(file);
	if (close(TAKE_FD(file->config.fd)) && !ret)
		ret = -errno;
	return ret ? failure(sink, ret, error) : 0;
}

static void file_free(struct sink *sink)
{
	cleanup_close(&file_of(sink)->config.fd);
	flat_encoder_free(file_of(sink)->encoder);
	free(sink);
}

DEFINE_CLEANUP(struct sink *, file_free)

static const struct sink_ops file_ops = {
	.put = file_put,
	.append = file_append,
	.check = file_check,
	.finish = file_finish,
	.free = file_free,
};

static int new_file(const struct file_sink_config *config, u64 part, u64 size, struct sink **out,
		    struct error *error)
{
	struct file *file = calloc(1, sizeof(*file) + strlen(config->path) + 1);
	CLEANUP(file_free) struct sink *sink = file ? &file->sink : NULL;

	if (!file)
		return error_no_memory(error);
	sink->ops = &file_ops;
	sink->path = memcpy(file->path, config->path, strlen(config->path));
	sink->stored = size;
	pthread_mutex_init(&file->lock, NULL);
	file->writer.write = write_block;
	file->writer.context = file;
	/* The size is above the number of every side file that is there. */
	file->encoder = flat_encoder_new(part, size, config->compress);
	file->config = *config;
	file->config.fd = fcntl(config->fd, F_DUPFD_CLOEXEC, 0);
	if (!file->encoder || file->config.fd < 0)
		return folder_error(-errno, config->path, error);
	*out = TAKE(sink);
	return 0;
}

int file_sink_new(const struct file_sink_config *config, struct sink **sink, struct error *error)
{
	return new_file(config, 0, 0, sink, error);
}

int file_sink_resume(const struct file_sink_config *config, struct sink **out, bool *has_packets,
		     struct error *error)
{
	CLEANUP(file_free) struct sink *sink = NULL;
	struct flat_index index = { 0 };
	int ret = flat_index_walk(&index, config->fd);
	CLEANUP(free) struct flat_entry *entries = index.entries;
	u64 part = 0;

	if (ret)
		return error_errno(error, ret, "cannot read %s", config->path);
	for (size_t i = 0; i < index.count && !part; i++)
		part = entries[i].header.part;
	if (!part)
		return error_set(error, -ESTALE, "%s was emptied", config->path);
	ret = new_file(config, part, index.end, &sink, error);
	if (ret)
		return ret;
	*has_packets = false;
	for (const struct flat_entry *entry = entries; entry < entries + index.count; entry++) {
		flat_writer_note(&file_of(sink)->writer, &entry->header, entry->lead);
		*has_packets |= entry->header.kind == FLAT_PACKET && entry->header.offset;
	}
	ret = cut_back(file_of(sink));
	if (ret)
		return failure(sink, ret, error);
	*out = TAKE(sink);
	return 0;
}

void file_sink_date(struct sink *sink, const struct series_time *time)
{
	struct flat_end *end = &file_of(sink)->end;

	*end = (struct flat_end){ time->wall_ns, time->boot_ns };
	memcpy(end->boot_id, time->boot_id, strnlen(time->boot_id, sizeof(time->boot_id)));
}
