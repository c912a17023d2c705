// SPDX-License-Identifier: MIT
#include "daemon/trace/programs/door.h"

#include <bsd/stdlib.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "consumer/base/cleanup.h"

/* So that no flood of datagrams keeps the rings from being emptied. */
#define PASSED_MAX 256

void door_make_key(struct gather_key *key)
{
	u8 *digits = (u8 *)key;

	arc4random_buf(key, sizeof(*key));
	for (size_t i = 0; i < sizeof(*key); i++)
		digits[i] = "0123456789abcdef"[digits[i] % 16];
}

static int open_way(const struct gather_key *key, enum gather_way way)
{
	CLEANUP(close) int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct sockaddr_un address;
	socklen_t size = gather_address(key, way, &address);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int)) ||
	    bind(fd, (struct sockaddr *)&address, size))
		return -errno;
	/* For a program that drops its privileges. The secret is what keeps others out. */
	if (way == GATHER_FILE)
		fchmodat(AT_FDCWD, address.sun_path, 0666, AT_SYMLINK_NOFOLLOW);
	return TAKE_FD(fd);
}

int door_open(struct door *door, const struct gather_key *key, struct error *error)
{
	int ret = open_way(key, GATHER_ABSTRACT);

	*door = (struct door){ *key, { -1, -1 } };
	if (ret < 0)
		return error_errno(error, ret, "cannot make a socket for the programs' spans");
	door->sockets[GATHER_ABSTRACT] = ret;
	ret = open_way(key, GATHER_FILE);
	if (ret >= 0)
		door->sockets[GATHER_FILE] = ret;
	return 0;
}

void door_close(struct door *door)
{
	struct sockaddr_un address;

	gather_address(&door->key, GATHER_FILE, &address);
	if (door->sockets[GATHER_FILE] >= 0)
		unlink(address.sun_path);
	for (int way = 0; way < GATHER_WAYS; way++) {
		int fd = TAKE_FD(door->sockets[way]);

		cleanup_close(&fd);
	}
}

/* Keeps the first descriptor, and closes any others. */
static void read_control(struct msghdr *message, pid_t *pid, int *fd)
{
	for (struct cmsghdr *part = CMSG_FIRSTHDR(message); part;
	     part = CMSG_NXTHDR(message, part)) {
		const int *numbers = (const void *)CMSG_DATA(part);

		if (part->cmsg_type == SCM_CREDENTIALS)
			*pid = ((const struct ucred *)numbers)->pid;
		if (part->cmsg_type != SCM_RIGHTS)
			continue;
		for (size_t i = 0; CMSG_LEN((i + 1) * sizeof(int)) <= part->cmsg_len; i++) {
			if (*fd < 0)
				*fd = numbers[i];
			else
				close(numbers[i]);
		}
	}
}

/* A thread in a pid namespace is known by its file's owner, but only while it lives. */
static void translate_ids(struct gather_hello *hello, pid_t pid, int fd)
{
	struct f_owner_ex owner = { 0 };

	if (hello->tid == hello->pid)
		hello->tid = pid;
	else if (hello->pid != pid)
		hello->tid = fcntl(fd, F_GETOWN_EX, &owner) ? 0 : owner.pid;
	hello->pid = pid;
}

/* Without the seal, its maker could have us fault. */
static int map_ring(int fd, struct gather_ring **ring)
{
	int seals = fcntl(fd, F_GET_SEALS);
	struct stat status;
	void *memory;

	if (fd < 0)
		return -ENOBUFS;
	if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, &status) ||
	    status.st_size != sizeof(**ring))
		return -EPROTO;
	memory = mmap(NULL, sizeof(**ring), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (memory == MAP_FAILED)
		return -errno;
	*ring = memory;
	return 0;
}

/* Returns 1 with a visitor, 0 for any other datagram, or -1 if there is none. */
static int receive(const struct door *door, int socket, struct visitor *visitor)
{
	struct gather_hello *hello = &visitor->hello;
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(struct ucred)) + CMSG_SPACE(sizeof(int))];
	} control;
	struct msghdr message = { .msg_iov = &(struct iovec){ hello, sizeof(*hello) },
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };
	CLEANUP(close) int fd = -1;
	pid_t pid = 0;

	*visitor = (struct visitor){ 0 };
	if (socket < 0 || recvmsg(socket, &message, MSG_CMSG_CLOEXEC) < 0)
		return -1;
	read_control(&message, &pid, &fd);
	if (memcmp(hello->secret, door->key.secret, sizeof(hello->secret)) != 0)
		return 0;
	translate_ids(hello, pid, fd);
	visitor->failure = hello->version == GATHER_VERSION ? map_ring(fd, &visitor->ring) :
							      -EPROTO;
	return 1;
}

bool door_admit(struct door *door, struct visitor *visitor)
{
	for (int way = 0; way < GATHER_WAYS; way++) {
		int ret = 0;

		for (int passed = 0; !ret && passed < PASSED_MAX; passed++)
			ret = receive(door, door->sockets[way], visitor);
		if (ret > 0)
			return true;
	}
	return false;
}
