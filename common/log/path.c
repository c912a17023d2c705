// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/log/path.h"

/* The bytes that are locked. */
#define LIVE 0
#define STARTING 1

#define TRIES 1000
#define SUFFIX_MAX sizeof(".old.4294967295")
#define OPEN_FLAGS (O_CLOEXEC | O_NOCTTY)

/* Appends to a string, as snprintf() may not in a signal handler. */
static char *put_number(char *at, size_t number, unsigned int base)
{
	if (number >= base)
		at = put_number(at, number / base, base);
	*at++ = "0123456789abcdef"[number % base];
	*at = '\0';
	return at;
}

static struct flock one_byte(off_t byte, short type)
{
	return (struct flock){ .l_type = type, .l_start = byte, .l_len = 1 };
}

static void lock_byte(int fd, int command, off_t byte, short type)
{
	struct flock lock = one_byte(byte, type);

	while (fcntl(fd, command, &lock) && errno == EINTR)
		;
}

void log_mark_live(int fd)
{
	lock_byte(fd, F_OFD_SETLK, LIVE, F_RDLCK);
}

bool log_is_live(int fd)
{
	struct flock lock = one_byte(LIVE, F_WRLCK);

	return !fcntl(fd, F_OFD_GETLK, &lock) && lock.l_type != F_UNLCK;
}

/* A log that cannot be opened, such as another user's, cannot be asked. */
static bool may_be_live(const char *path)
{
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | OPEN_FLAGS);
	bool live;

	if (fd < 0)
		return errno == EACCES || errno == EMFILE || errno == ENFILE;
	live = log_is_live(fd);
	close(fd);
	return live;
}

int log_path_rename(const char *from, const char *to)
{
	if (may_be_live(to))
		return -EBUSY;
	return rename(from, to) ? -errno : 0;
}

/* Makes an empty PATH.old.N with the first free number, and returns its descriptor. */
static int create_numbered(const char *path, char *numbered)
{
	char *end = stpcpy(mempcpy(numbered, path, strlen(path)), ".old.");

	for (u32 number = 1;; number++) {
		int fd;

		put_number(end, number, 10);
		fd = open(numbered, O_RDWR | O_CREAT | O_EXCL | OPEN_FLAGS, 0600);
		if (fd >= 0 || errno != EEXIST)
			return fd < 0 ? -errno : fd;
	}
}

static int keep_under_number(const char *path, const char *old)
{
	char numbered[strlen(path) + SUFFIX_MAX];
	int error, fd = create_numbered(path, numbered);

	if (fd < 0)
		return fd;
	close(fd);
	if (!rename(old, numbered))
		return 0;
	error = -errno;
	unlink(numbered);
	return error == -ENOENT ? 0 : error;
}

/* Truncating instead would destroy the log of a crash. */
static int move_aside(const char *path)
{
	char old[strlen(path) + SUFFIX_MAX];
	int error = 0;

	strcpy(stpcpy(old, path), ".old");
	if (may_be_live(old))
		error = keep_under_number(path, old);
	if (!error && rename(path, old) && errno != ENOENT)
		error = -errno;
	return error;
}

static int step_aside(char *path)
{
	char numbered[strlen(path) + SUFFIX_MAX];
	int fd = create_numbered(path, numbered);

	if (fd >= 0) {
		log_mark_live(fd);
		strcpy(path, numbered);
	}
	return fd;
}

/* -EAGAIN: the path now names another file, or none. */
static int take_if_unused(int fd, const char *path, enum log_if_taken if_taken)
{
	struct log_identity identity;
	struct stat named;

	if (log_identify(fd, &identity) || stat(path, &named) ||
	    !log_identity_is(&identity, &named))
		return -EAGAIN;
	if (!named.st_size && !log_is_live(fd)) {
		log_mark_live(fd);
		return 0;
	}
	if (if_taken == LOG_STEP_ASIDE)
		return -EEXIST;
	return move_aside(path) ?: -EAGAIN;
}

static int try_create(char *path, enum log_if_taken if_taken)
{
	int error, fd = open(path, O_RDWR | O_CREAT | OPEN_FLAGS, 0600);

	if (fd < 0)
		return -errno;
	/* Of two programs that start at once, only one may find the file unused, or move it. */
	lock_byte(fd, F_OFD_SETLKW, STARTING, F_WRLCK);
	error = take_if_unused(fd, path, if_taken);
	lock_byte(fd, F_OFD_SETLK, STARTING, F_UNLCK);
	if (!error)
		return fd;
	close(fd);
	return error == -EEXIST ? step_aside(path) : error;
}

int log_path_resolve(const char *path, char *real)
{
	/* Another program that is starting may move the file at any time. */
	for (int tries = 0; !realpath(path, real); tries++) {
		int fd;

		if (errno != ENOENT || tries == TRIES)
			return -errno;
		fd = open(path, O_RDWR | O_CREAT | OPEN_FLAGS, 0600);
		if (fd < 0)
			return -errno;
		close(fd);
	}
	return 0;
}

int log_path_create(char *path, enum log_if_taken if_taken)
{
	int fd = -EAGAIN;

	if (strlen(path) + SUFFIX_MAX > PATH_MAX)
		return -ENAMETOOLONG;
	for (int tries = 0; fd == -EAGAIN && tries < TRIES; tries++)
		fd = try_create(path, if_taken);
	return fd;
}

int log_path_identify_folder(const char *path, struct log_identity *identity)
{
	size_t length = strrchr(path, '/') + 1 - path;
	char folder[length + 1];
	struct stat status;

	*(char *)mempcpy(folder, path, length) = '\0';
	if (stat(folder, &status))
		return -errno;
	*identity = (struct log_identity){ status.st_dev, status.st_ino };
	return 0;
}

int log_path_open(const char *path, const struct log_identity *identity)
{
	int copy = -EBADF, fd = open(path, O_RDWR | O_NONBLOCK | OPEN_FLAGS);

	if (fd < 0)
		return -EBADF;
	if (log_descriptor_is(identity, fd))
		copy = log_descriptor_copy(fd);
	close(fd);
	return copy;
}

#define DESCRIPTORS "/proc/self/fd/"
#define MAPPINGS "/proc/self/map_files/"
#define LINK_MAX_SIZE 64

int log_path_reopen(int fd, const char *path)
{
	char link[LINK_MAX_SIZE];
	struct log_identity identity;
	int result = log_identify(fd, &identity);

	if (result)
		return result;
	put_number(stpcpy(link, DESCRIPTORS), fd, 10);
	result = log_path_open(link, &identity);
	return result < 0 ? log_path_open(path, &identity) : result;
}

/* Returns false, with an empty path, for a file that has been deleted. */
static bool read_link(const char *link, char *path)
{
	static const char deleted[] = " (deleted)";
	ssize_t length = readlink(link, path, PATH_MAX - 1);

	length = MAX(length, 0);
	path[length] = '\0';
	if (length < strlen(deleted) || strcmp(path + length - strlen(deleted), deleted))
		return true;
	path[0] = '\0';
	return false;
}

void log_path_of_descriptor(int fd, char *path)
{
	char link[LINK_MAX_SIZE];

	put_number(stpcpy(link, DESCRIPTORS), fd, 10);
	read_link(link, path);
}

/* Anyone may read these links, but only root may open them. */
int log_path_open_mapped(const void *start, size_t size, const struct log_identity *identity)
{
	char link[LINK_MAX_SIZE], *path = log_map(PATH_MAX), *at;
	int fd;

	if (!path)
		return -ENOMEM;
	at = put_number(stpcpy(link, MAPPINGS), (size_t)start, 16);
	put_number(stpcpy(at, "-"), (size_t)start + roundup(size, getpagesize()), 16);
	fd = read_link(link, path) ? log_path_open(path, identity) : -ESTALE;
	munmap(path, PATH_MAX);
	return fd;
}
