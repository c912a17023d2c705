// SPDX-License-Identifier: MIT
#include "consumer/query/span/kinds.h"

#include <string.h>
#include <strings.h>

#include "consumer/format/schema/channel.h"
#include "consumer/format/schema/pattern.h"

#define SWITCH "sched:sched_switch"
#define WAKES "sched:sched_waking,sched:sched_wakeup,sched:sched_wakeup_new," SWITCH
#define BLOCK "block:block_rq_*,block:block_bio_queue,block:block_bio_complete"

/*
 * A task can be woken while it still runs; then it never waits, and leaving the CPU cancels that.
 * It can also be woken on its way off the CPU, and then sched_wakeup begins the span again.
 */
static const struct span_edge wakeup[] = {
	{ "sched:sched_waking", SPAN_BEGINS, { "pid" }, .waiter_is_key = true },
	{ "sched:sched_wakeup", SPAN_BEGINS_UNLESS_OPEN, { "pid" }, .waiter_is_key = true },
	{ "sched:sched_wakeup_new", SPAN_BEGINS, { "pid" }, .waiter_is_key = true },
	{ SWITCH, SPAN_CANCELS, { "prev_pid" } },
	{ SWITCH, SPAN_ENDS, { "next_pid" } },
	{ 0 },
};

static const struct span_edge runnable[] = {
	{ "sched:sched_waking", SPAN_BEGINS_UNLESS_OPEN, { "pid" }, .waiter_is_key = true },
	{ "sched:sched_wakeup", SPAN_BEGINS_UNLESS_OPEN, { "pid" }, .waiter_is_key = true },
	{ "sched:sched_wakeup_new", SPAN_BEGINS_UNLESS_OPEN, { "pid" }, .waiter_is_key = true },
	{ SWITCH, SPAN_CANCELS, { "prev_pid" } },
	{ SWITCH, SPAN_BEGINS, { "prev_pid" }, "(prev_state & 0xff) == 0 && prev_pid != 0" },
	{ SWITCH, SPAN_ENDS, { "next_pid" } },
	{ 0 },
};

static const struct span_edge blocked[] = {
	{ SWITCH, SPAN_BEGINS, { "prev_pid" }, "prev_state & 2" },
	{ SWITCH, SPAN_CANCELS, { "next_pid" } },
	{ "sched:sched_waking", SPAN_ENDS, { "pid" } },
	{ "sched:sched_wakeup", SPAN_ENDS, { "pid" } },
	{ 0 },
};

/* A task that has ended, X or Z, never comes back. */
static const struct span_edge offcpu[] = {
	{ SWITCH, SPAN_BEGINS, { "prev_pid" }, "(prev_state & 0x30) == 0 && prev_pid != 0" },
	{ SWITCH, SPAN_ENDS, { "next_pid" } },
	{ 0 },
};

static const struct span_edge syscall[] = {
	{ "syscalls:sys_enter_*", SPAN_BEGINS, { "context.tid" } },
	{ "syscalls:sys_exit_*", SPAN_ENDS, { "context.tid" } },
	{ "sched:sched_process_exit", SPAN_CANCELS, { "context.tid" } },
	{ 0 },
};

static const struct span_edge irq[] = {
	{ "irq:irq_handler_entry", SPAN_BEGINS, { "irq", "context.cpu" } },
	{ "irq:irq_handler_exit", SPAN_ENDS, { "irq", "context.cpu" } },
	{ "irq_vectors:*_entry", SPAN_BEGINS, { "vector", "context.cpu" } },
	{ "irq_vectors:*_exit", SPAN_ENDS, { "vector", "context.cpu" } },
	{ 0 },
};

static const struct span_edge softirq[] = {
	{ "irq:softirq_entry", SPAN_BEGINS, { "vec", "context.cpu" } },
	{ "irq:softirq_exit", SPAN_ENDS, { "vec", "context.cpu" } },
	{ 0 },
};

/*
 * These keys do not tell all requests apart. The model goes by more events, and the fast probes by
 * the request's address. Without them, a beginning that is filtered out must still end a stale span.
 */
static const struct span_edge block[] = {
	{ "block:block_rq_issue", SPAN_CANCELS, { "dev", "sector" } },
	{ "block:block_rq_issue", SPAN_BEGINS, { "dev", "sector" } },
	{ "block:block_rq_complete", SPAN_ENDS, { "dev", "sector" } },
	{ "block:block_bio_queue", SPAN_CANCELS, { "dev", "sector" } },
	{ "block:block_bio_queue", SPAN_BEGINS, { "dev", "sector" } },
	{ "block:block_bio_complete", SPAN_ENDS, { "dev", "sector" } },
	{ 0 },
};

static const struct span_edge mark[] = {
	{ "rubato:mark", SPAN_ENDS, { "text" }, "kind == end" },
	{ "rubato:mark", SPAN_BEGINS, { "text" }, "kind == begin" },
	{ 0 },
};

static const struct span_edge function[] = {
	{ GRAPH_ENTRY, SPAN_BEGINS, { "depth", "context.tid" } },
	{ GRAPH_EXIT, SPAN_ENDS, { "depth", "context.tid" } },
	{ 0 },
};

static const struct span_edge frame[] = {
	{ DISPLAY_DELIVERY, SPAN_ENDS, { "file", "crtc" } },
	{ DISPLAY_DELIVERY, SPAN_BEGINS, { "file", "crtc" } },
	{ 0 },
};

/* The model alone knows which events state counters. */
static const struct span_edge counter[] = { { 0 } };

const struct span_kind span_kinds[SPAN_KINDS] = {
	[SPAN_WAKEUP] = { "span:wakeup", WAKES, NULL, wakeup },
	[SPAN_RUNNABLE] = { "span:runnable", WAKES, NULL, runnable },
	[SPAN_BLOCKED] = { "span:blocked", WAKES, NULL, blocked },
	[SPAN_SYSCALL] = { "span:syscall", "syscalls", "syscall", syscall },
	[SPAN_IRQ] = { "span:irq", "irq:irq_handler_*", "name", irq },
	[SPAN_SOFTIRQ] = { "span:softirq", "irq:softirq_entry,irq:softirq_exit", NULL, softirq },
	[SPAN_BLOCK] = { "span:block", BLOCK, NULL, block },
	[SPAN_MARK] = { "span:mark", "rubato:mark", NULL, mark },
	[SPAN_FRAME] = { "span:frame", DISPLAY_DELIVERY, NULL, frame },
	[SPAN_OFFCPU] = { "span:offcpu", WAKES, NULL, offcpu },
	[SPAN_FUNCTION] = { "span:function", NULL, "name", function },
	[SPAN_COUNTER] = { "span:counter", "rubato:mark,rubato:value", NULL, counter },
};

const char *span_graph_glob(const char *pattern)
{
	static const char prefix[] = "graph:";

	return strncasecmp(pattern, prefix, strlen(prefix)) ? NULL : pattern + strlen(prefix);
}

unsigned int span_kinds_matching(const char *glob)
{
	unsigned int kinds = 0;

	if (span_graph_glob(glob))
		return 1U << SPAN_FUNCTION;
	for (int i = 0; i < SPAN_KINDS && !strncasecmp(glob, "span", strlen("span")); i++)
		kinds |= (unsigned int)pattern_matches(glob, span_kinds[i].name) << i;
	/* It is no stretch in which something went on, so only its own name selects it. */
	return kinds == 1U << SPAN_COUNTER ? kinds : kinds & ~(1U << SPAN_COUNTER);
}
