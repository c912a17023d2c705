// SPDX-License-Identifier: MIT
#include "daemon/rubatod/traces/snapshots.h"

#include <sys/param.h>

#include "consumer/store/sink/output.h"
#include "daemon/rubatod/process/state.h"

static u64 largest_ring(const struct ring_set *set)
{
	u64 largest = 0;

	for (size_t i = 0; i < set->count; i++)
		largest = MAX(largest, ring_size(&set->rings[i]));
	return largest;
}

/* If the user's share has no room for a copy of all rings, they are copied in turns. */
static int charge_copy(struct trace *trace, uid_t uid, struct charge *charge,
		       enum snapshot_copy *copy, struct error *error)
{
	*copy = SNAPSHOT_COPY_ALL;
	if (!share_charge(charge, uid, trace_memory(trace), "", NULL))
		return 0;
	*copy = SNAPSHOT_COPY_IN_TURNS;
	return share_charge(charge, uid, largest_ring(trace_rings(trace)),
			    "a copy of one CPU's buffer", error);
}

static int open_output(struct live *live, struct folder_owner user, char path[PATH_MAX],
		       struct output **output, struct error *error)
{
	struct output_config config = { path, user, .series = true, .continues = true };
	int ret = share_of_disk(user.uid, &config.space.share, error);

	config.space.use = SPACE_SNAPSHOT;
	ret = ret ?: state_place(live->name, user.uid, path, error);
	ret = ret ?: output_new(&config, output, error);
	ret = ret ?: output_claim(*output, error);
	if (ret)
		return ret;
	return output_check_room(*output, SPACE_SNAPSHOT, trace_files(live->trace),
				 trace_window_size(live->trace), error);
}

int snapshots_store_for(struct live *live, struct folder_owner user, char path[PATH_MAX],
			struct error *error)
{
	CLEANUP(output_free) struct output *output = NULL;
	CLEANUP(charge) struct charge charge = { 0 };
	struct snapshot_counts counts;
	enum snapshot_copy copy;
	struct sink *sink;
	int ret = trace_check_snapshot(live->trace, error);

	ret = ret ?: charge_copy(live->trace, user.uid, &charge, &copy, error);
	ret = ret ?: open_output(live, user, path, &output, error);
	ret = ret ?: output_begin(output, SERIES_SNAPSHOT, trace_files(live->trace), &sink, error);
	if (ret)
		return ret;
	snprintf(path, PATH_MAX, "%s", sink->path);
	ret = trace_snapshot_to(live->trace, copy, sink, &counts, error);
	return ret ?: output_finish(output, sink, error);
}

static int fill_spool(struct live *live, uid_t uid, struct spool *spool, struct error *error)
{
	CLEANUP(charge) struct charge charge = { 0 };
	struct snapshot_counts counts;
	enum snapshot_copy copy;
	int ret = charge_copy(live->trace, uid, &charge, &copy, error);

	return ret ?: trace_snapshot_to(live->trace, copy, &spool->sink, &counts, error);
}

int snapshots_spool_for(struct live *live, uid_t uid, struct spool *spool, struct error *error)
{
	CLEANUP(charge) struct charge charge = { 0 };
	int ret = trace_check_snapshot(live->trace, error);

	ret = ret ?: spool_init(spool, error);
	ret = ret ?: share_charge(&charge, uid, trace_memory(live->trace), "the snapshot", error);
	if (!ret) {
		pthread_mutex_lock(&live->fetch_lock);
		ret = fill_spool(live, uid, spool, error);
		pthread_mutex_unlock(&live->fetch_lock);
	}
	if (ret == -EDQUOT)
		error_describe_remedy(error, "leave out -o, which takes less memory, or use sudo");
	return ret ?: share_lend(&charge, spool->packets, error);
}
