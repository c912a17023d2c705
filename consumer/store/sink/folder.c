// SPDX-License-Identifier: MIT
#include "consumer/store/sink/folder.h"

#include <bsd/stdlib.h>
#include <bsd/string.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/stat.h>

#include "consumer/base/cleanup.h"
#include "consumer/base/read_at.h"
#include "consumer/format/schema/schema.h"

/* In the side folder, since babeltrace2 takes any file beside the metadata for a stream. */
#define TEMPORARY ".new"

static const char *const stream_prefixes[STREAM_CHANNELS] = { "events_", "frequency_", "graph_" };

struct folder_owner folder_sudo_owner(void)
{
	const char *uid = getenv("SUDO_UID"), *gid = getenv("SUDO_GID"), *bad_uid, *bad_gid;
	struct folder_owner owner = { 0 };

	if (geteuid() || !uid || !gid)
		return owner;
	owner.uid = strtonum(uid, 0, UINT32_MAX, &bad_uid);
	owner.gid = strtonum(gid, 0, UINT32_MAX, &bad_gid);
	owner.set = !bad_uid && !bad_gid;
	return owner;
}

/* A file system without owners, such as FAT, may refuse; the trace is no less worth having. */
static int hand_over(int fd, const struct folder_owner *owner)
{
	if (fd >= 0 && owner->set && fchown(fd, owner->uid, owner->gid) && errno == EDQUOT) {
		close(fd);
		return -EDQUOT;
	}
	return fd;
}

int folder_open(int parent, const char *name)
{
	int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

int folder_create(int parent, const char *name, const struct folder_owner *owner)
{
	if (mkdirat(parent, name, 0700))
		return -errno;
	return hand_over(folder_open(parent, name), owner);
}

int folder_create_file(int folder, const char *name, const struct folder_owner *owner)
{
	int fd;

	unlinkat(folder, name, 0);
	fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	return hand_over(fd < 0 ? -errno : fd, owner);
}

int folder_write_file(int fd, const struct sink_file *file, bool durable)
{
	for (size_t done = 0; done < file->size;) {
		ssize_t written = write(fd, file->data + done, file->size - done);

		if (written < 0)
			return -errno;
		done += written;
	}
	return durable && fsync(fd) ? -errno : 0;
}

int folder_put(int folder, const struct sink_file *file, const struct folder_owner *owner,
	       bool durable)
{
	CLEANUP(close) int side = folder_open(folder, FOLDER_SIDE), fd = -1;
	const char *name = file->name;
	int target = folder, ret;

	if (side < 0)
		return side;
	if (!strncmp(name, FOLDER_SIDE "/", sizeof(FOLDER_SIDE))) {
		name += sizeof(FOLDER_SIDE);
		target = side;
	}
	if (strchr(name, '/'))
		return -EINVAL;
	fd = folder_create_file(side, TEMPORARY, owner);
	ret = fd < 0 ? fd : folder_write_file(fd, file, durable);
	if (!ret && (renameat(side, TEMPORARY, target, name) || (durable && fsync(target))))
		ret = -errno;
	if (ret)
		unlinkat(side, TEMPORARY, 0);
	return ret;
}

int folder_each(int folder, int (*visit)(int folder, const char *name, void *context),
		void *context)
{
	CLEANUP(close) int fd = folder_open(folder, ".");
	CLEANUP(closedir) DIR *entries = fd < 0 ? NULL : fdopendir(fd);
	struct dirent *entry;
	int ret = 0;

	if (!entries)
		return fd < 0 ? fd : -errno;
	fd = -1;
	while (!ret && (entry = readdir(entries)))
		if (strcmp(entry->d_name, ".") && strcmp(entry->d_name, ".."))
			ret = visit(folder, entry->d_name, context);
	return ret;
}

void folder_stream_name(const struct sink_stream *stream, char name[FOLDER_NAME_SIZE])
{
	snprintf(name, FOLDER_NAME_SIZE, "%s%u", stream_prefixes[stream->channel], stream->cpu);
}

static bool is_stream(const char *name)
{
	for (int channel = 0; channel < STREAM_CHANNELS; channel++) {
		size_t length = strlen(stream_prefixes[channel]);

		if (!strncmp(name, stream_prefixes[channel], length))
			return name[length] && !name[length + strspn(name + length, "0123456789")];
	}
	return false;
}

bool folder_owns(const char *name)
{
	return is_stream(name) || !strcmp(name, SCHEMA_METADATA_PATH) || !strcmp(name, FOLDER_SIDE);
}

static int survey_side_file(int side, const char *name, void *context)
{
	struct folder_survey *survey = context;
	struct stat status;

	if (!fstatat(side, name, &status, AT_SYMLINK_NOFOLLOW))
		survey->bytes += status.st_size;
	survey->is_trace |= !strcmp(name, &SCHEMA_JSON_PATH[sizeof(FOLDER_SIDE)]);
	return 0;
}

static int survey_entry(int folder, const char *name, void *context)
{
	CLEANUP(close) int side = strcmp(name, FOLDER_SIDE) ? -1 : folder_open(folder, name);
	struct folder_survey *survey = context;
	struct stat status;

	if (side >= 0)
		return folder_each(side, survey_side_file, survey);
	if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW))
		return 0;
	if (S_ISREG(status.st_mode) && folder_owns(name)) {
		survey->bytes += status.st_size;
		if (is_stream(name) && status.st_size > sizeof(struct rubato_packet_header))
			survey->has_packets = true;
	} else {
		strlcpy(survey->foreign, name, sizeof(survey->foreign));
	}
	return 0;
}

int folder_survey(int folder, struct folder_survey *survey)
{
	*survey = (struct folder_survey){ 0 };
	return folder_each(folder, survey_entry, survey);
}

static int remove_file(int folder, const char *name, void *context)
{
	return unlinkat(folder, name, 0) && errno != ENOENT && errno != EISDIR ? -errno : 0;
}

static int remove_stream(int folder, const char *name, void *context)
{
	return is_stream(name) ? remove_file(folder, name, NULL) : 0;
}

/* The side folder goes last, so that what a crash leaves is still known for ours. */
int folder_clear(int folder)
{
	CLEANUP(close) int side = folder_open(folder, FOLDER_SIDE);
	int ret = remove_file(folder, SCHEMA_METADATA_PATH, NULL);

	if (!ret)
		ret = folder_each(folder, remove_stream, NULL);
	if (!ret && side >= 0)
		ret = folder_each(side, remove_file, NULL);
	if (!ret)
		unlinkat(folder, FOLDER_SIDE, AT_REMOVEDIR);
	return ret;
}

static int mend_stream(int folder, const char *name, void *context)
{
	CLEANUP(close) int fd = -1;
	struct rubato_packet_header header;
	struct stat status;
	off_t end = 0;

	if (!is_stream(name))
		return 0;
	fd = openat(folder, name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0 || fstat(fd, &status))
		return -errno;
	while (end + (off_t)sizeof(header) <= status.st_size) {
		if (read_at(fd, &header, sizeof(header), end) != sizeof(header))
			return -EIO;
		/* Damage is not a torn tail: sound packets may follow it. */
		if (header.checksum != rubato_packet_checksum(&header) ||
		    rubato_packet_size(&header) < sizeof(header))
			return 0;
		if (end + rubato_packet_size(&header) > status.st_size)
			break;
		end += rubato_packet_size(&header);
	}
	return (end < status.st_size && ftruncate(fd, end)) || fsync(fd) ? -errno : 0;
}

int folder_mend(int folder)
{
	return folder_each(folder, mend_stream, NULL);
}

static const char *remedy_for(int code)
{
	switch (code) {
	case -ENOSPC:
	case -EDQUOT:
		return "free some space there, or bound the trace with --keep-size";
	case -EFBIG:
		return "keep its files smaller with --rotate-size";
	case -ENOENT:
		return "create the folder above it, or choose another with -o";
	case -EMFILE:
		return "raise the limit on open files (ulimit -n)";
	default:
		return "choose a folder that can be written, with -o";
	}
}

void folder_describe_error(int code, const char *path, struct error *error)
{
	error_describe_errno(error, code, "cannot write to %s", path);
	error_describe_remedy(error, "%s", remedy_for(code));
}
