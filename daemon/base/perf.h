/* SPDX-License-Identifier: MIT */
/* The few kinds of perf event that Rubato opens, and their rings. */
#ifndef RUBATO_BASE_PERF_H
#define RUBATO_BASE_PERF_H

#include <linux/perf_event.h>

#include "common/types.h"

enum perf_kind {
	PERF_MAPPINGS, /* counts nothing: it tells of mmap, fork, exec, exit and BPF programs */
	PERF_TIMER, /* a sample `value` times a second, by CLOCK_BOOTTIME */
	PERF_TRACEPOINT /* a sample of each event with the id `value`, by CLOCK_MONOTONIC */
};

/* A sample has these, and that of a tracepoint PERF_SAMPLE_RAW too. */
#define PERF_SAMPLE_PARTS                                                              \
	(PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN | \
	 PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)

/* The general registers and the instruction pointer, by perf's numbers. */
#if defined(__x86_64__)
#define PERF_REGISTERS 0xff01ffULL
#elif defined(__i386__)
#define PERF_REGISTERS 0x1ffULL
#elif defined(__aarch64__)
#define PERF_REGISTERS 0x1ffffffffULL
#elif defined(__arm__)
#define PERF_REGISTERS 0xffffULL
#else
#define PERF_REGISTERS 0ULL
#endif

struct perf_request {
	u32 kind;
	u32 cpu;
	u32 value;
	u32 stack_size; /* to copy of a user stack */
	u32 watermark; /* the bytes in its ring that make it poll readable */
};

/* Returns a descriptor or a negative errno. One that takes samples starts disabled. */
int perf_open(const struct perf_request *request);
/* The same, with no privilege but the caller's own. */
int perf_open_directly(const struct perf_request *request);
/* Before the first trace: a function that does the same, for where the kernel refuses us. */
void perf_set_opener(int (*opener)(const struct perf_request *request));

/* An event dies silently when its CPU goes offline. This changes then; it is 0 while it is. */
u64 perf_cpu_life(u32 cpu);

void perf_copy_out(const struct perf_event_mmap_page *page, u64 position, void *to, size_t size);

#endif
