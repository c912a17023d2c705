// SPDX-License-Identifier: MIT
#include "consumer/read/import/lttng/mend.h"

#include <fcntl.h>
#include <ftw.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "consumer/base/scratch.h"

/* The static functions return -1 and leave errno. */

static int link_file(const char *from, int to, const char *name)
{
	char path[2 * PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", from, name);
	return symlinkat(path, to, name);
}

static int copy_bytes(const char *from, const char *name, off_t offset, u64 size, int to)
{
	const u64 end = offset + size;
	CLEANUP(close) int fd = -1;
	char path[2 * PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", from, name);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	while (fd >= 0 && offset < end) {
		ssize_t sent = sendfile(to, fd, &offset, end - offset);

		if (!sent)
			errno = ESTALE;
		if (sent <= 0)
			return -1;
	}
	return fd < 0 ? -1 : 0;
}

/* Pads the packet that was just copied, and has its header say how much is left of it. */
static int shorten_packet(int to, const struct surveyed_packet *packet)
{
	u64 sizes[] = { MIN(packet->content_bits, 8 * packet->size),
			8 * roundup(packet->size, PACKET_ALIGNMENT) };
	off_t start = lseek(to, 0, SEEK_CUR) - (off_t)packet->size;
	off_t end = start + (off_t)(sizes[1] / 8);

	for (size_t i = 0; packet->is_swapped && i < ARRAY_SIZE(sizes); i++)
		sizes[i] = __builtin_bswap64(sizes[i]);
	if (pwrite(to, sizes, sizeof(sizes), start + packet->sizes_at) < 0 || ftruncate(to, end))
		return -1;
	return lseek(to, end, SEEK_SET) < 0 ? -1 : 0;
}

static int create(int folder, const char *name)
{
	return openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

static int copy_stream(const char *from, int to, const struct surveyed_stream *stream, size_t first)
{
	CLEANUP(close) int fd = create(to, stream->packets->file);

	for (size_t i = first; i < stream->count; i++) {
		const struct surveyed_packet *packet = &stream->packets[i];

		if (fd < 0 ||
		    copy_bytes(from, packet->file, (off_t)packet->offset, packet->size, fd))
			return -1;
		if (packet->is_cut && shorten_packet(fd, packet))
			return -1;
	}
	return 0;
}

static int put_metadata(const struct survey *survey, int to)
{
	CLEANUP(close) int fd = create(to, "metadata");

	return fd < 0 || dprintf(fd, "%s", survey->metadata) < 0 ? -1 : 0;
}

static int fill_folder(const struct survey *survey, const char *path,
		       const struct surveyed_stream *only, size_t first)
{
	CLEANUP(free) char *from = realpath(survey->folder, NULL);
	CLEANUP(close) int to = -1;
	struct surveyed_stream *stream, **file;

	if (!from || mkdir(path, 0700))
		return -1;
	to = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (to < 0 || put_metadata(survey, to))
		return -1;
	if (only)
		return copy_stream(from, to, only, first);
	map_for_each(stream, &survey->streams)
		if (stream->is_damaged && copy_stream(from, to, stream, 0))
			return -1;
	map_for_each(file, &survey->files) {
		bool is_sound = *file ? !(*file)->is_damaged : !survey->streams.count;

		if (is_sound && link_file(from, to, map_entry_of(file)->key))
			return -1;
	}
	return 0;
}

int mend(struct mending *mending, const struct survey *survey, const struct surveyed_stream *only,
	 size_t first, char **folder, struct error *error)
{
	static const char what[] = "the trace's sound packets";
	CLEANUP(free) char *path = NULL;
	int ret = mending->scratch ? 0 : scratch_make_folder(what, &mending->scratch, error);

	if (ret)
		return ret;
	if (asprintf(&path, "%s/%u", mending->scratch, mending->count++) < 0) {
		path = NULL;
		return error_no_memory(error);
	}
	if (fill_folder(survey, path, only, first))
		return error_errno(error, -errno, "cannot hold %s in %s", what, mending->scratch);
	*folder = TAKE(path);
	return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	remove(path);
	return 0;
}

void mending_release(struct mending *mending)
{
	if (mending->scratch)
		nftw(mending->scratch, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
	free(TAKE(mending->scratch));
}
