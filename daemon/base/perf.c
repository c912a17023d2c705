// SPDX-License-Identifier: MIT
#include "daemon/base/perf.h"

#include <errno.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "consumer/base/clock.h"

static int (*privileged_opener)(const struct perf_request *request);

static void describe_mappings(struct perf_event_attr *attributes)
{
	attributes->config = PERF_COUNT_SW_DUMMY;
	attributes->sample_type = PERF_SAMPLE_TIME;
	attributes->mmap = true;
	attributes->mmap2 = true;
	attributes->comm = true;
	attributes->comm_exec = true;
	attributes->task = true;
	attributes->ksymbol = true;
	attributes->sample_id_all = true;
}

static void describe_samples(struct perf_event_attr *attributes, const struct perf_request *request)
{
	attributes->disabled = true;
	attributes->read_format = PERF_FORMAT_LOST;
	attributes->sample_type = PERF_SAMPLE_PARTS;
	attributes->sample_regs_user = PERF_REGISTERS;
	attributes->sample_stack_user = request->stack_size;
	if (request->kind == PERF_TIMER) {
		attributes->config = PERF_COUNT_SW_CPU_CLOCK;
		attributes->sample_period = NS_PER_SECOND / MAX(request->value, 1);
		attributes->exclude_idle = true;
		return;
	}
	attributes->type = PERF_TYPE_TRACEPOINT;
	attributes->config = request->value;
	attributes->sample_period = 1;
	attributes->sample_type |= PERF_SAMPLE_RAW;
	/* The kernel refuses CLOCK_BOOTTIME to what may fire in an NMI. */
	attributes->clockid = CLOCK_MONOTONIC;
}

int perf_open_directly(const struct perf_request *request)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attributes),
		.use_clockid = true,
		.clockid = CLOCK_BOOTTIME,
		.watermark = true,
		.wakeup_watermark = request->watermark,
	};
	int fd;

	if (request->kind == PERF_MAPPINGS)
		describe_mappings(&attributes);
	else
		describe_samples(&attributes, request);
	fd = syscall(SYS_perf_event_open, &attributes, -1, request->cpu, -1, PERF_FLAG_FD_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

int perf_open(const struct perf_request *request)
{
	int fd = perf_open_directly(request);

	return fd == -EACCES && privileged_opener ? privileged_opener(request) : fd;
}

void perf_set_opener(int (*opener)(const struct perf_request *request))
{
	privileged_opener = opener;
}

/* Asking an event would interrupt its CPU. But this folder is made anew as the CPU comes online. */
u64 perf_cpu_life(u32 cpu)
{
	struct stat status;
	char path[64];

	snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%u/topology", cpu);
	return stat(path, &status) ? 0 : status.st_ino;
}

void perf_copy_out(const struct perf_event_mmap_page *page, u64 position, void *to, size_t size)
{
	const u8 *data = (const u8 *)page + page->data_offset;
	size_t at = position & (page->data_size - 1);
	size_t first = MIN(size, page->data_size - at);

	memcpy(mempcpy(to, data + at, first), data, size - first);
}
