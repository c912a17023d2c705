/* SPDX-License-Identifier: MIT */
/*
 * How a program's spans and counters get to `rubato record`.
 *
 * The recorder binds two datagram sockets, and names them in COMMAND's environment along with a
 * secret. One is abstract, and so outlasts a chroot. The other is a file, and so outlasts a new
 * network namespace. Neither needs any privilege or an inherited descriptor.
 *
 * Each thread makes a ring in sealed memory of its own, and sends that with its first event. So no
 * program can see or spoil another's events, and a ring outlives a thread that is killed.
 *
 * The thread moves `head` and the recorder `tail`, each after it is done with the bytes. They are
 * equal if the ring is empty. A record may run past GATHER_RING_SIZE, and the next then starts at
 * zero. The thread never waits: without room it counts the event in `lost`. It rings the bell, with
 * a datagram, each time that it has filled an eighth.
 */
#ifndef RUBATO_COMMON_LOG_GATHER_H
#define RUBATO_COMMON_LOG_GATHER_H

#include <sys/socket.h>
#include <sys/un.h>

#include "common/log/layout.h"

/* Its value is a `struct gather_key`. */
#define GATHER_VARIABLE "RUBATO_SPANS"
#define GATHER_VERSION 1

/* Hexadecimal digits. Anybody can learn a socket's name. */
struct gather_key {
	char name[16];
	char secret[32];
};

enum gather_way {
	GATHER_ABSTRACT,
	GATHER_FILE,
	GATHER_WAYS
};

/* Returns its size. */
static inline socklen_t gather_address(const struct gather_key *key, enum gather_way way,
				       struct sockaddr_un *address)
{
	char *end;

	*address = (struct sockaddr_un){ AF_UNIX };
	end = way == GATHER_FILE ? stpcpy(address->sun_path, "/dev/shm/.") : address->sun_path + 1;
	end = mempcpy(stpcpy(end, "rubato-spans-"), key->name, sizeof(key->name));
	return end - (char *)address;
}

/* A thread's first datagram, with its ring if it could make one. A bell is an empty one. */
struct gather_hello {
	char secret[sizeof(((struct gather_key *)0)->secret)];
	u32 version;
	s32 pid; /* both in its own namespace */
	s32 tid;
	u32 lost; /* before it had a ring */
	s64 shift_ns; /* how far its time namespace has CLOCK_BOOTTIME ahead */
	char comm[16];
};

/* One more kind beside `enum rubato_log_mark`: the thread's new name. */
#define GATHER_RENAMED RUBATO_LOG_MARKS

/* Then an s64 if the kind has a value, and the name, without a NUL. */
struct gather_record {
	u64 time;
	u8 kind;
	u8 length; /* of the name */
} __packed;

#define GATHER_RING_SIZE (4U << 20)
/* The most that a thread adds at once: a loss, its new name and an event. */
#define GATHER_STEP_MAX 384

struct gather_ring {
	u32 head;
	u32 lost; /* whoever takes them out tells of them */
	u32 has_ended;
	u8 writers_line[52];

	u32 tail;
	u32 wants_bell; /* with the next event */
	u32 is_dropped; /* the recorder reads no more of it */
	u8 readers_line[52];

	u8 records[GATHER_RING_SIZE + GATHER_STEP_MAX];
};

static inline u32 gather_wrap(u32 offset)
{
	return offset < GATHER_RING_SIZE ? offset : 0;
}

static_assert(sizeof(struct gather_hello) == 72, "shared by 32-bit and 64-bit programs");

#endif
