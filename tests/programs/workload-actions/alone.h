/* SPDX-License-Identifier: MIT */
/* Actions that need no other thread: they compute, sleep, or use memory and files. */
#ifndef RUBATO_WORKLOAD_ALONE_H
#define RUBATO_WORKLOAD_ALONE_H

#include <stdint.h>
#include <sys/syscall.h>

#include "thread.h"

INLINED void map_and_unmap(long size, int flags)
{
	if (munmap(map(size, MAP_ANONYMOUS | flags, -1), size))
		err(1, "munmap");
}

/* These three compute for AMOUNT ms. */
NAMED void crunch(struct thread *thread)
{
	compute(thread->amount);
}

NAMED void generate_code(struct thread *thread)
{
	compute(thread->amount);
}

NAMED void plan_route(struct thread *thread)
{
	compute(thread->amount);
}

/* Sleeps for AMOUNT ms. */
NAMED void back_off(struct thread *thread)
{
	nap(thread->amount);
}

/* These two map AMOUNT MiB and unmap it. The second fills it, under mmap_lock. */
NAMED void map_scratch(struct thread *thread)
{
	map_and_unmap(thread->amount * MIB, 0);
}

NAMED void load_index(struct thread *thread)
{
	map_and_unmap(thread->amount * MIB, MAP_POPULATE);
}

/* These two write to PATH in one call: AMOUNT bytes to its end, and AMOUNT MiB to its start. */
NAMED void append_record(struct thread *thread)
{
	if (lseek(thread->fd, 0, SEEK_END) < 0 ||
	    write(thread->fd, thread->memory, thread->amount) < 0)
		err(1, "write");
}

NAMED void dump_state(struct thread *thread)
{
	if (pwrite(thread->fd, thread->memory, thread->amount * MIB, 0) < 0)
		err(1, "pwrite");
}

/* These two read here and there in AMOUNT MiB: of the heap, and of PATH, which is mapped. */
NAMED void walk_heap(struct thread *thread)
{
	read_random_pages(thread);
}

NAMED void search_index(struct thread *thread)
{
	read_random_pages(thread);
}

/* Reads a page of the disk PATH through an io_uring, whose one entry open_ring has filled in. */
NAMED void reap_reads(struct thread *thread)
{
	atomic_uint *tail = (atomic_uint *)(thread->rings + thread->ring.sq_off.tail);
	atomic_uint *head = (atomic_uint *)(thread->rings + thread->ring.cq_off.head);
	struct io_uring_cqe *results = (void *)(thread->rings + thread->ring.cq_off.cqes);

	++*tail;
	if (syscall(SYS_io_uring_enter, thread->ring_fd, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) < 0)
		err(1, "io_uring_enter");
	if (results[*head % thread->ring.cq_entries].res != PAGE)
		errx(1, "%s cannot read", thread->name);
	++*head;
}

static void *map_ring(struct thread *thread, off_t part)
{
	void *memory = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, thread->ring_fd, part);

	if (memory == MAP_FAILED)
		err(1, "mmap");
	return memory;
}

static void open_ring(struct thread *thread)
{
	struct io_uring_sqe *entry;

	bypass_cache(thread);
	thread->ring_fd = syscall(SYS_io_uring_setup, 1, &thread->ring);
	if (thread->ring_fd < 0)
		err(1, "io_uring_setup");
	thread->rings = map_ring(thread, IORING_OFF_SQ_RING);
	entry = map_ring(thread, IORING_OFF_SQES);
	*entry = (struct io_uring_sqe){ .opcode = IORING_OP_READ,
					.fd = thread->fd,
					.addr = (uintptr_t)thread->memory,
					.len = PAGE };
}

#endif
