// SPDX-License-Identifier: MIT
#include "daemon/recorder/ftrace/rules/stacks.h"

#include <elf.h>
#include <sys/param.h>
#include <sys/socket.h>

/* Stacks wait while their tasks do. Past this, new ones keep no bytes to unwind. */
#define BYTES_MAX (128U << 20)
/* The unwinder lets copies gather for a part of this. */
#define ROOM_WAIT_MS 50

/* Where one kind of program's registers are among those of PERF_REGISTERS. */
struct register_map {
	u16 machine;
	u8 ip;
	u8 sp;
	u8 count;
	bool is_in_order;
	u8 by_dwarf[16];
};

#if defined(__x86_64__) || defined(__i386__)
static const struct register_map wide = {
	EM_X86_64, 8, 7, 16, false, { 0, 3, 2, 1, 4, 5, 6, 7, 9, 10, 11, 12, 13, 14, 15, 16 }
};
static const struct register_map narrow = { EM_386, 8, 7, 8, false, { 0, 2, 3, 1, 7, 6, 4, 5 } };
#else
static const struct register_map wide = { EM_AARCH64, 32, 31, 32, true };
static const struct register_map narrow = { EM_ARM, 15, 13, 16, true };
#endif

int stack_maker_open_queue(struct stack_maker *maker, u32 size)
{
	int ends[2];

	if (!maker->tickets)
		maker->tickets = calloc(maker->ftrace->recorder.cpus, sizeof(*maker->tickets));
	if (!maker->tickets)
		return -ENOMEM;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends))
		return -errno;
	if (setsockopt(ends[0], SOL_SOCKET, SO_SNDBUFFORCE, &size, sizeof(size)))
		setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &size, sizeof(size));
	cleanup_close(&maker->queue);
	maker->queue = ends[0];
	return ends[1];
}

void stack_maker_release(struct stack_maker *maker)
{
	cleanup_close(&maker->queue);
	free(maker->tickets);
	map_release(&maker->tracer_code);
}

static bool is_tracer_code(struct stack_maker *maker, u64 address)
{
	static const char *const prefixes[] = { "perf_trace_", "perf_syscall_", "__traceiter_" };
	struct recorder *recorder = &maker->ftrace->recorder;
	char name[RUBATO_SYMBOL_TEXT_SIZE] = "";
	bool *verdict;

	maker->tracer_code.value_size = sizeof(*verdict);
	verdict = map_value(map_find_words(&maker->tracer_code, &address, 1));
	if (verdict)
		return *verdict;
	verdict = map_value(map_add(&maker->tracer_code, MAP_KEY(address)));
	if (!verdict)
		return false;
	recorder->ops->name_address(recorder, address, name);
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		*verdict |= !strncmp(name, prefixes[i], strlen(prefixes[i]));
	return *verdict;
}

struct frames {
	const u64 *first;
	u32 count;
};

static struct frames find_frames(const struct sample *sample, u64 context)
{
	const u64 *at = sample->chain, *end = at + sample->chain_count;
	struct frames frames = { end };

	while (at < end && *at++ != context)
		continue;
	frames.first = at;
	while (at < end && *at++ < (u64)PERF_CONTEXT_MAX && frames.count < RUBATO_STACK_DEPTH)
		frames.count++;
	return frames;
}

static size_t record_size(u32 count)
{
	return sizeof(struct rubato_stack_record) + count * sizeof(u64);
}

static u8 *put_frames(u8 *to, struct frames frames, struct rubato_stack_record **record)
{
	*record = (void *)to;
	(*record)->count = frames.count;
	return mempcpy(*record + 1, frames.first, frames.count * sizeof(u64));
}

static void put_copy(struct rubato_stack_copy *copy, const struct sample *sample, u32 size)
{
	const struct register_map *map = sample->abi == PERF_SAMPLE_REGS_ABI_64 ? &wide : &narrow;

	*copy = (struct rubato_stack_copy){
		.size = sizeof(*copy) + size,
		.local_pid = sample->local_pid,
		.machine = map->machine,
		.time = sample->time,
		.ip = sample->registers[map->ip],
		.parts = { { sample->registers[map->sp], .size = size } },
	};
	for (u32 i = 0; i < map->count; i++)
		copy->registers[i] = sample->registers[map->is_in_order ? i : map->by_dwarf[i]];
	memcpy(copy + 1, sample->stack, size);
}

static bool can_copy(const struct stack_maker *maker, const struct sample *sample)
{
	/* Each copy wakes the unwinder, and that may be an event with a stack. */
	if (sample->local_pid == maker->ftrace->owner)
		return false;
	return sample->abi && maker->queue >= 0 && sample->local_pid > 0 &&
	       maker->bytes < BYTES_MAX;
}

struct stacks *stacks_new(struct stack_maker *maker, const struct sample *sample, bool with_user)
{
	struct frames kernel = find_frames(sample, PERF_CONTEXT_KERNEL);
	struct frames user = find_frames(sample, PERF_CONTEXT_USER);
	u32 stack_size = sample->stack_size / sizeof(u64) * sizeof(u64);
	size_t copy_size = 0, size;
	struct stacks *stacks;
	u8 *to;

	while (sample->record && kernel.count && is_tracer_code(maker, *kernel.first)) {
		kernel.first++;
		kernel.count--;
	}
	/* A worker of io_uring's belongs to a program, but never runs its code. */
	if (!with_user || (user.count && !*user.first))
		user.count = 0;
	if (user.count && can_copy(maker, sample))
		copy_size = sizeof(*stacks->copy) + stack_size;
	size = sizeof(*stacks) + copy_size + record_size(kernel.count) + record_size(user.count);
	stacks = malloc(size);
	if (!stacks)
		return NULL;
	*stacks = (struct stacks){ sample->time, size, sample->local_pid };
	to = (u8 *)(stacks + 1);
	if (copy_size) {
		stacks->copy = (void *)to;
		put_copy(stacks->copy, sample, stack_size);
	}
	to = put_frames(to + copy_size, kernel, &stacks->kernel);
	put_frames(to, user, &stacks->user);
	maker->bytes += size;
	return stacks;
}

void stacks_free(struct stack_maker *maker, struct stacks *stacks)
{
	if (stacks)
		maker->bytes -= stacks->size;
	free(stacks);
}

/* A round brings copies in a burst, so it is worth waiting for room; but not for each of them. */
static bool send_copy(struct stack_maker *maker, const struct rubato_stack_copy *copy)
{
	struct pollfd room = { maker->queue, POLLOUT };
	bool sent = send(maker->queue, copy, copy->size, MSG_NOSIGNAL) >= 0;

	if (!sent && errno == EAGAIN && !maker->is_choked && poll(&room, 1, ROOM_WAIT_MS) >= 0)
		sent = send(maker->queue, copy, copy->size, MSG_NOSIGNAL) >= 0;
	maker->is_choked = !sent;
	return sent;
}

/* Returns 0 if there was no room. */
static u32 queue_copy(struct stack_maker *maker, struct rubato_stack_copy *copy, u32 cpu, s32 pid)
{
	copy->cpu = cpu;
	copy->pid = pid;
	copy->ticket = maker->tickets[cpu] + 1 ?: 1;
	if (!send_copy(maker, copy))
		return 0;
	maker->tickets[cpu] = copy->ticket;
	return copy->ticket;
}

static struct attachment attach(u32 id, const struct rubato_stack_record *record)
{
	return (struct attachment){ id, record_size(record->count), record };
}

u32 stacks_attach(struct stack_maker *maker, struct stacks *stacks, u32 cpu, s32 pid,
		  struct attachment records[STACK_RECORDS])
{
	static const struct rubato_stack_record no_frames;
	struct rubato_stack_origin *origin = &maker->origin;
	u32 count = 0;

	if (stacks && stacks->kernel->count)
		records[count++] = attach(RUBATO_ID_KERNEL_STACK, stacks->kernel);
	if (stacks && !stacks->user->count)
		return count;
	records[count++] = attach(RUBATO_ID_USER_STACK, stacks ? stacks->user : &no_frames);
	if (!maker->has_origins)
		return count;
	*origin = (struct rubato_stack_origin){ RUBATO_STACK_NO_BYTES, pid };
	if (stacks) {
		origin->end = RUBATO_STACK_NOT_UNWOUND;
		origin->local_pid = stacks->local_pid;
		origin->pid = pid < 0 ? stacks->local_pid : pid;
	}
	if (stacks && stacks->copy)
		origin->ticket = queue_copy(maker, stacks->copy, cpu, origin->pid);
	records[count++] = (struct attachment){ RUBATO_ID_STACK_ORIGIN, sizeof(*origin), origin };
	return count;
}
