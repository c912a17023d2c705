// SPDX-License-Identifier: MIT
#include "daemon/recorder/ftrace/estate.h"

#include <bsd/string.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "consumer/base/error.h"
#include "daemon/events/tracefs.h"

#define ESTATES "/run/rubato-ftrace"
#define NAME_FILE "name"

struct path {
	char text[sizeof(ESTATES "/01234567")];
};

static struct path path_of(u32 tag)
{
	struct path path;

	snprintf(path.text, sizeof(path.text), ESTATES "/%08x", tag);
	return path;
}

int estate_create(u32 tag)
{
	if (mkdir(ESTATES, S_IRWXU) && errno != EEXIST)
		return -errno;
	if (mkdir(path_of(tag).text, S_IRWXU))
		return -errno;
	return estate_open(tag);
}

int estate_open(u32 tag)
{
	int folder = open(path_of(tag).text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return folder < 0 ? error_negative(-errno) : folder;
}

void estate_remove(u32 tag)
{
	CLEANUP(closedir) DIR *folder = opendir(path_of(tag).text);

	for (const struct dirent *entry; folder && (entry = readdir(folder));)
		unlinkat(dirfd(folder), entry->d_name, 0);
	rmdir(path_of(tag).text);
}

void estate_publish(int estate, const char *name)
{
	if (name)
		estate_write(estate, NAME_FILE, name, strlen(name));
	else
		unlinkat(estate, NAME_FILE, 0);
}

static bool read_name(u32 tag, char name[RUBATO_NAME_SIZE])
{
	CLEANUP(close) int estate = estate_open(tag);
	CLEANUP(free) char *text = NULL;

	if (estate < 0 || tracefs_read(estate, NAME_FILE, &text, NULL))
		return false;
	strlcpy(name, text, RUBATO_NAME_SIZE);
	return true;
}

bool estate_is_published(u32 tag)
{
	char name[RUBATO_NAME_SIZE];

	return read_name(tag, name);
}

static bool next_tag(DIR *estates, u32 *tag)
{
	for (const struct dirent *entry; estates && (entry = readdir(estates));) {
		char *end;

		*tag = strtoul(entry->d_name, &end, 16);
		if (!*end)
			return true;
	}
	return false;
}

int estate_list(u32 index, u32 *tag, char name[RUBATO_NAME_SIZE])
{
	CLEANUP(closedir) DIR *estates = opendir(ESTATES);

	while (next_tag(estates, tag))
		if (read_name(*tag, name) && !index--)
			return 0;
	return -ENOENT;
}

int estate_find(const char *name, u32 *tag)
{
	char found[RUBATO_NAME_SIZE];

	for (u32 index = 0; !estate_list(index, tag, found); index++)
		if (!strcmp(found, name))
			return 0;
	return -ENOENT;
}

void estate_sweep(bool (*is_alive)(u32 tag))
{
	CLEANUP(closedir) DIR *estates = opendir(ESTATES);
	u32 tag;

	while (next_tag(estates, &tag))
		if (!is_alive(tag))
			estate_remove(tag);
}

int estate_write(int estate, const char *file, const void *data, size_t size)
{
	char draft[64];
	CLEANUP(close) int fd = -1;
	ssize_t written;

	snprintf(draft, sizeof(draft), "%s.%d", file, gettid());
	fd = openat(estate, draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
	if (fd < 0)
		return -errno;
	written = write(fd, data, size);
	if (written != size)
		return written < 0 ? -errno : -ENOSPC;
	return renameat(estate, draft, estate, file) ? -errno : 0;
}

int estate_map(int estate, const char *file, size_t size, void **memory)
{
	int flags = estate < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
	CLEANUP(close) int fd = -1;
	void *mapped;

	if (estate >= 0) {
		fd = openat(estate, file, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
		if (fd < 0)
			return -errno;
		/* Or a full /run would kill the process at some later store. */
		if (posix_fallocate(fd, 0, size))
			return -ENOMEM;
	}
	mapped = mmap(NULL, size, PROT_READ | PROT_WRITE, flags | MAP_POPULATE, fd, 0);
	if (mapped == MAP_FAILED)
		return -errno;
	*memory = mapped;
	return 0;
}
