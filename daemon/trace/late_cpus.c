// SPDX-License-Identifier: MIT
#include "daemon/trace/late_cpus.h"

#include "daemon/trace/describe.h"
#include "daemon/trace/memo.h"

static int publish_cpus(struct trace *trace, struct error *error)
{
	int ret = describe_cpus(trace, error);

	if (!ret)
		ret = describe_files(trace, error);
	if (!ret)
		ret = memo_save_schema(trace, error);
	if (!ret && trace->current)
		ret = sink_put_all(trace->current, trace_files(trace), error);
	return ret;
}

int late_cpus_adopt(struct trace *trace, struct error *error)
{
	int ret = ring_set_extend(&trace->rings, &trace->description, error), drained;

	/* First, since a live reader passes over the packets of a CPU that the schema lacks. */
	trace->cpus_unpublished |= !describe_has_every_cpu(trace);
	if (!ret && trace->cpus_unpublished)
		ret = publish_cpus(trace, error);
	if (!ret)
		trace->cpus_unpublished = false;
	drained = drain_extend(trace->drain, trace->current, ret ? NULL : error);
	return ret ?: drained;
}
