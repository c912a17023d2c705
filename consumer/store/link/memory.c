// SPDX-License-Identifier: MIT
/*
 * The wire through shared memory: docs/link.md is the specification.
 *
 * Each side has a line of control words and a ring, and writes nothing else. It keeps its own
 * words in private memory as well, and believes only those. Each of the other's is loaded once and
 * checked before it is used, and bytes are copied out before anything looks at them.
 *
 * A connection is a pair of random sessions, each side having repeated the other's. A side that
 * starts over takes a new session, which is the only time that its indexes go back to zero.
 */
#include <bsd/stdlib.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "common/sync.h"
#include "consumer/base/cleanup.h"
#include "consumer/base/clock.h"
#include "consumer/base/text/value.h"
#include "consumer/store/link/wire.h"

#define MAGIC 0x4b4e4c52 /* "RLNK" */
#define VERSION 1
#define LINE_STRIDE 256
#define CONTROL_SIZE 4096
#define RETURN_SIZE (60 << 10)
#define SIZE_MIN (128 << 10)
#define SIZE_USED (64 << 20) /* at most */
#define SILENCE_NS (5 * NS_PER_SECOND)

struct line {
	u32 magic;
	u32 version;
	u32 size;
	u32 session; /* 0 while there is none */
	u32 echo; /* the other side's session */
	u32 head; /* where this side will write next, in its own ring */
	u32 tail; /* where it will read next, in the other's */
	u32 beat;
};

struct circle {
	u8 *bytes;
	u32 size;
};

struct memory {
	struct wire wire;
	int fd; /* locked */
	u8 *base;
	struct line own;
	struct line *mine;
	const struct line *theirs;
	struct circle out;
	struct circle in;
	u32 their_head;
	u32 their_tail;
	u32 their_beat;
	u64 heard_at;
	const char *peer;
	char name[];
};

/* Orders all accesses as a device sees them, those to write-combining memory too. */
static inline void full_barrier(void)
{
#if defined(__x86_64__)
	__asm__ volatile("mfence" ::: "memory");
#elif defined(__ARM_ARCH) && __ARM_ARCH >= 7
	__asm__ volatile("dmb sy" ::: "memory");
#else
	__sync_synchronize();
#endif
}

static u32 distance(const struct circle *circle, u32 from, u32 to)
{
	return to >= from ? to - from : circle->size - from + to;
}

/* The session comes last. Pairs with the barriers in read_line(). */
static void publish(struct memory *memory)
{
	const struct line *own = &memory->own;
	struct line *mine = memory->mine;

	WRITE_ONCE(mine->magic, own->magic);
	WRITE_ONCE(mine->version, own->version);
	WRITE_ONCE(mine->size, own->size);
	WRITE_ONCE(mine->head, own->head);
	WRITE_ONCE(mine->tail, own->tail);
	WRITE_ONCE(mine->echo, own->echo);
	full_barrier();
	WRITE_ONCE(mine->session, own->session);
	full_barrier();
}

/* The old session is withdrawn before anything that belonged to it is overwritten. */
static int memory_hang_up(struct wire *wire, u64 patience_ns, struct error *error)
{
	struct memory *memory = (struct memory *)wire;

	WRITE_ONCE(memory->mine->session, 0);
	full_barrier();
	memory->own = (struct line){ MAGIC, VERSION, memory->own.size, arc4random() | 1 };
	publish(memory);
	return 0;
}

/* Its session is 0 if that changed meanwhile. */
static struct line read_line(const struct line *shared)
{
	struct line line = { .session = READ_ONCE(shared->session) };

	full_barrier();
	line.magic = READ_ONCE(shared->magic);
	line.version = READ_ONCE(shared->version);
	line.size = READ_ONCE(shared->size);
	line.echo = READ_ONCE(shared->echo);
	line.head = READ_ONCE(shared->head);
	line.tail = READ_ONCE(shared->tail);
	line.beat = READ_ONCE(shared->beat);
	/* Also puts the loads of `head` and `tail` before our accesses to the rings. */
	full_barrier();
	if (READ_ONCE(shared->session) != line.session)
		line.session = 0;
	return line;
}

static int memory_connect(struct wire *wire, struct error *error)
{
	struct memory *memory = (struct memory *)wire;
	struct line line = read_line(memory->theirs);
	bool present = line.magic == MAGIC && line.session;
	bool agreed = present && line.version == VERSION && line.size == memory->own.size;

	memory->own.echo = agreed ? line.session : 0;
	publish(memory);
	if (present && !agreed) {
		error_set(error, -EPROTO,
			  "the %s on %s has link version %u and %u bytes, not version %u and %u",
			  memory->peer, memory->name, line.version, line.size, VERSION,
			  memory->own.size);
		return error_remedy(error, "run one version of Rubato on both sides, and give the "
					   "receiver the memory's --size");
	}
	if (!present || line.echo != memory->own.session)
		return error_set(error, -EAGAIN, "no %s answers on %s", memory->peer, memory->name);
	memory->their_head = memory->their_tail = 0;
	memory->heard_at = clock_ns(CLOCK_MONOTONIC_COARSE);
	return 0;
}

static int garbage(const struct memory *memory, const char *what, struct error *error)
{
	return error_set(error, -EPROTO, "the shared memory of %s holds %s", memory->name, what);
}

static int gone(const struct memory *memory, struct error *error)
{
	return error_set(error, -ECONNRESET, "the %s on %s has left or started over", memory->peer,
			 memory->name);
}

/* An index may only move forward, and only over what this side has made available. */
static bool is_plausible(const struct circle *circle, u32 old, u32 new, u32 room)
{
	return new < circle->size &&distance(circle, old, new) <= room;
}

static int look(struct memory *memory, struct error *error)
{
	struct line line = read_line(memory->theirs), *own = &memory->own;
	u32 unread = distance(&memory->in, own->tail, memory->their_head);
	u64 now = clock_ns(CLOCK_MONOTONIC_COARSE);

	WRITE_ONCE(memory->mine->beat, ++own->beat);
	if (line.magic != MAGIC || line.version != VERSION || line.size != own->size)
		return garbage(memory, "garbage in place of its control words", error);
	if (line.session != own->echo || line.echo != own->session)
		return gone(memory, error);
	if (!is_plausible(&memory->in, memory->their_head, line.head,
			  memory->in.size - 1 - unread) ||
	    !is_plausible(&memory->out, memory->their_tail, line.tail,
			  distance(&memory->out, memory->their_tail, own->head)))
		return garbage(memory, "an impossible index", error);
	memory->their_head = line.head;
	memory->their_tail = line.tail;
	if (line.beat != memory->their_beat)
		memory->heard_at = now;
	memory->their_beat = line.beat;
	if (now - memory->heard_at < SILENCE_NS)
		return 0;
	return error_set(error, -ETIMEDOUT, "the %s on %s has been silent for %s", memory->peer,
			 memory->name, value_time(SILENCE_NS).text);
}

static ssize_t memory_send(struct wire *wire, const void *data, size_t size, struct error *error)
{
	struct memory *memory = (struct memory *)wire;
	const struct circle *out = &memory->out;
	u32 head = memory->own.head, first;
	int ret = look(memory, error);

	if (ret)
		return ret;
	size = MIN(size, out->size - 1 - distance(out, memory->their_tail, head));
	first = MIN(size, out->size - head);
	memcpy(out->bytes + head, data, first);
	memcpy(out->bytes, (const u8 *)data + first, size - first);
	/* The bytes before the index. Pairs with the second barrier in read_line(). */
	full_barrier();
	memory->own.head = (head + size) % out->size;
	WRITE_ONCE(memory->mine->head, memory->own.head);
	full_barrier();
	return size;
}

static ssize_t memory_receive(struct wire *wire, void *data, size_t size, struct error *error)
{
	struct memory *memory = (struct memory *)wire;
	const struct circle *in = &memory->in;
	u32 tail = memory->own.tail, first;
	int ret = look(memory, error);

	if (ret)
		return ret;
	size = MIN(size, distance(in, tail, memory->their_head));
	if (!size)
		return 0;
	first = MIN(size, in->size - tail);
	memcpy(data, in->bytes + tail, first);
	memcpy((u8 *)data + first, in->bytes, size - first);
	/*
	 * The copy before the index that gives its place back, and before the proof that it was of
	 * this session. Pairs with read_line(), and with the barrier in memory_hang_up().
	 */
	full_barrier();
	if (READ_ONCE(memory->theirs->session) != memory->own.echo)
		return gone(memory, error);
	memory->own.tail = (tail + size) % in->size;
	WRITE_ONCE(memory->mine->tail, memory->own.tail);
	return size;
}

static void memory_free(struct wire *wire)
{
	struct memory *memory = (struct memory *)wire;

	WRITE_ONCE(memory->mine->session, 0);
	full_barrier();
	munmap(memory->base, memory->own.size);
	close(memory->fd);
	free(memory);
}

static struct line *line_of(u8 *base, enum wire_side side)
{
	return (struct line *)(base + (size_t)side * LINE_STRIDE);
}

static bool may_use(const struct wire_memory *wanted, u8 *base)
{
	if (wanted->use == WIRE_REGARDLESS || READ_ONCE(line_of(base, WIRE_HOST)->magic) == MAGIC ||
	    READ_ONCE(line_of(base, WIRE_BOARD)->magic) == MAGIC)
		return true;
	for (const u32 *word = (u32 *)base; word < (u32 *)(base + CONTROL_SIZE); word++)
		if (wanted->use == WIRE_IF_KNOWN || READ_ONCE(*word))
			return false;
	return true;
}

/* Each side locks its own line, since in a test both have the same file. */
static int open_memory(const struct wire_memory *wanted, u64 *size, struct error *error)
{
	CLEANUP(close) int fd = open(wanted->path, O_RDWR | O_NOCTTY | O_CLOEXEC);
	struct flock lock = { F_WRLCK, .l_start = (off_t)wanted->side * LINE_STRIDE, .l_len = 1 };
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return error_errno(error, -errno, "cannot open %s", wanted->path);
	*size = MIN(wanted->size ?: (u64)status.st_size, SIZE_USED);
	if (*size < SIZE_MIN || (S_ISREG(status.st_mode) && *size > status.st_size)) {
		error_set(error, -ERANGE, "%s is too small: the link needs %s of shared memory",
			  wanted->name, value_size(MAX(*size, SIZE_MIN)).text);
		return error_remedy(error, S_ISREG(status.st_mode) ?
						   "make it larger" :
						   "a device's size must be given, with --size");
	}
	if (fcntl(fd, F_OFD_SETLK, &lock) && (errno == EAGAIN || errno == EACCES)) {
		error_set(error, -EBUSY, "another %s is using %s",
			  wanted->side == WIRE_HOST ? "trace" : "receiver", wanted->name);
		return error_remedy(error, "stop that one first");
	}
	return TAKE_FD(fd);
}

int wire_to_memory(const struct wire_memory *wanted, struct wire **wire, struct error *error)
{
	static const struct wire_ops ops = { memory_connect, memory_send, memory_receive,
					     memory_hang_up, memory_free };
	CLEANUP(free) struct memory *memory = calloc(1, sizeof(*memory) + strlen(wanted->name) + 1);
	u64 size = 0;
	CLEANUP(close) int fd = open_memory(wanted, &size, error);
	bool host = wanted->side == WIRE_HOST;
	struct circle up, down;
	u8 *base;

	if (fd < 0 || !memory)
		return fd < 0 ? fd : error_no_memory(error);
	/* Faults would otherwise fall on the workload, one page at a time. */
	base = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0);
	if (base == MAP_FAILED)
		return error_errno(error, -errno, "cannot map %s", wanted->path);
	if (!may_use(wanted, base)) {
		munmap(base, size);
		return error_set(error, -EMEDIUMTYPE, "%s is not the shared memory of a link",
				 wanted->name);
	}
	up = (struct circle){ base + CONTROL_SIZE, RETURN_SIZE };
	down = (struct circle){ up.bytes + up.size, size - CONTROL_SIZE - RETURN_SIZE };
	*memory = (struct memory){
		.wire = { &ops, .polled = true, .expects_answer = true, -1, -1 },
		.fd = TAKE_FD(fd),
		.base = base,
		.own.size = size,
		.mine = line_of(base, wanted->side),
		.theirs = line_of(base, host ? WIRE_BOARD : WIRE_HOST),
		.out = host ? down : up,
		.in = host ? up : down,
		.peer = host ? "receiver" : "recorder",
	};
	memcpy(memory->name, wanted->name, strlen(wanted->name));
	*wire = &TAKE(memory)->wire;
	return memory_hang_up(*wire, 0, error);
}
