// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/log/courier.h"
#include "common/log/system.h"

/* A socket queues only a few datagrams, and many threads may start at once. */
#define PATIENCE_SECONDS 2

static struct gather_key key;
static s64 shift_ns;

/* The file has a line for each clock: its name, seconds and nanoseconds. */
static s64 read_shift(void)
{
	int fd = open("/proc/self/timens_offsets", O_RDONLY | O_CLOEXEC);
	char text[128] = "", *at;
	s64 seconds;

	if (fd < 0)
		return 0;
	at = read(fd, text, sizeof(text) - 1) > 0 ? strstr(text, "boottime") : NULL;
	close(fd);
	if (!at)
		return 0;
	seconds = strtoll(at + strlen("boottime"), &at, 10);
	return seconds * 1000000000 + strtoll(at, NULL, 10);
}

bool log_courier_setup(void)
{
	/* A set-user-ID program tells its caller nothing. */
	const char *value = secure_getenv(GATHER_VARIABLE);

	if (!value || strlen(value) != sizeof(key))
		return false;
	memcpy(&key, value, sizeof(key));
	shift_ns = read_shift();
	return true;
}

static int send_either_way(const struct msghdr *content, int flags)
{
	const struct timeval patience = { PATIENCE_SECONDS };
	int error = -ECONNREFUSED, fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct msghdr message = *content;
	struct sockaddr_un address;

	if (fd < 0)
		return -errno;
	if (!(flags & MSG_DONTWAIT))
		setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	message.msg_name = &address;
	for (int way = 0; way < GATHER_WAYS && error == -ECONNREFUSED; way++) {
		message.msg_namelen = gather_address(&key, way, &address);
		if (sendmsg(fd, &message, flags | MSG_NOSIGNAL) >= 0)
			error = 0;
		else if (errno != ENOENT && errno != ENOTDIR && errno != EACCES)
			error = -errno;
	}
	close(fd);
	return error;
}

void log_courier_ring_bell(void)
{
	LOG_SECTION(section);

	send_either_way(&(struct msghdr){ 0 }, MSG_DONTWAIT);
}

/* `fd` may be negative. */
static int send_hello(const char comm[16], u32 lost, int fd)
{
	struct gather_hello hello = { .version = GATHER_VERSION,
				      .pid = getpid(),
				      .tid = log_tid(),
				      .lost = lost,
				      .shift_ns = shift_ns };
	struct msghdr message = { .msg_iov = &(struct iovec){ &hello, sizeof(hello) },
				  .msg_iovlen = 1 };
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(int))];
	} control = { .bytes = "" };

	memcpy(hello.secret, key.secret, sizeof(hello.secret));
	memcpy(hello.comm, comm, sizeof(hello.comm));
	if (fd >= 0) {
		/* The kernel then tells the recorder our tid as its own namespace has it. */
		fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){ F_OWNER_TID, hello.tid });
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		control.header.cmsg_len = CMSG_LEN(sizeof(fd));
		memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
		message.msg_control = &control;
		message.msg_controllen = sizeof(control);
	}
	return send_either_way(&message, 0);
}

static int map_ring(int fd, struct gather_ring **ring)
{
	void *memory;

	if (ftruncate(fd, sizeof(**ring))) {
		int error = -errno;

		log_drop_signal(error);
		return error;
	}
	if (fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW))
		return -errno;
	memory = mmap(NULL, sizeof(**ring), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (memory == MAP_FAILED)
		return -errno;
	madvise(memory, sizeof(**ring), MADV_DONTFORK);
	madvise(memory, sizeof(**ring), MADV_DONTDUMP);
	*ring = memory;
	return 0;
}

int log_courier_deliver(const char comm[16], u32 *lost, struct gather_ring **delivered)
{
	LOG_SECTION(section);
	int fd = memfd_create("rubato-spans", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	struct gather_ring *ring = NULL;
	int made = fd < 0 ? -errno : map_ring(fd, &ring);
	/* Without a ring, the event at hand is lost too. */
	int sent = send_hello(comm, *lost + !ring, ring ? fd : -1);

	if (fd >= 0)
		close(fd);
	if (!sent) {
		*lost = 0;
		*delivered = ring;
		return made;
	}
	if (ring)
		munmap(ring, sizeof(*ring));
	++*lost;
	return sent;
}
