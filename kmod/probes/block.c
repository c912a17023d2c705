// SPDX-License-Identifier: GPL-2.0-only
/* Fast probes for block requests. */
#include "kmod/probes/probe.h"

#ifdef CONFIG_BLOCK
#include <linux/blk-mq.h>
#include <linux/blktrace_api.h>
#include <trace/events/block.h>

/* Above what any kernel's blk_fill_rwbs() writes. */
#define RWBS_SIZE 16

static u32 device_of(const struct request *request)
{
	return request->q->disk ? disk_devt(request->q->disk) : 0;
}

static void write_request(void *event, const void *data, u32 size, const struct request *request)
{
	char rwbs[RWBS_SIZE];

	blk_fill_rwbs(rwbs, request->cmd_flags);
	rubato_event_write_text(event, data, size, rwbs, sizeof(rwbs) - 1);
}

static void on_issue(void *event, struct request *request)
{
	struct rubato_block_rq_issue issue = {
		.dev = device_of(request),
		.sector = blk_rq_trace_sector(request),
		.nr_sector = blk_rq_trace_nr_sectors(request),
		.bytes = blk_rq_bytes(request),
	};

	write_request(event, &issue, sizeof(issue), request);
}

static void on_complete(void *event, struct request *request, blk_status_t status,
			unsigned int bytes)
{
	struct rubato_block_rq_complete complete = {
		.dev = device_of(request),
		.sector = blk_rq_pos(request),
		.nr_sector = bytes >> SECTOR_SHIFT,
		.error = blk_status_to_errno(status),
	};

	write_request(event, &complete, sizeof(complete), request);
}
#endif

const struct rubato_probe rubato_block_probes[] = {
#ifdef CONFIG_BLOCK
	RUBATO_PROBE(block_rq_issue, on_issue),
	RUBATO_PROBE(block_rq_complete, on_complete),
#endif
	{}
};
