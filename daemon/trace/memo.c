// SPDX-License-Identifier: MIT
#include "daemon/trace/memo.h"

#include "daemon/trace/survival.h"

#define MEMO_VERSION 3

/*
 * A newer rubatod reads this after an upgrade. There follow a drain_memo for each ring, the
 * output's path and the note with their NULs, and the packed options.
 */
struct memo {
	u32 version;
	u32 rings;
	u64 started_ns;
	u64 chunks;
	u32 uid;
	u32 gid;
	u32 has_owner;
	u32 continues;
	struct retention_toll removed; /* not in version 1 */
	struct trace_survivor survivor; /* from version 3 */
};

static_assert(sizeof(struct memo) == 152 && sizeof(struct drain_memo) == 160, "kept by the module");

static size_t head_size(u32 version)
{
	if (version > 2)
		return sizeof(struct memo);
	return version > 1 ? offsetof(struct memo, survivor) : offsetof(struct memo, removed);
}

static int keep(const struct trace *trace, enum recorder_note note, const void *data, size_t size,
		struct error *error)
{
	int ret = trace->recorder->ops->keep(trace->recorder, note, data, size);

	if (ret == -ENOSPC && trace->options.survives)
		return survival_explain_size(trace, error);
	return ret ? error_errno(error, ret, "cannot keep the trace's description") : 0;
}

static int recall(const struct trace *trace, enum recorder_note note, char **data, size_t *size,
		  struct error *error)
{
	int ret = trace->recorder->ops->recall(trace->recorder, note, data, size);

	return ret ? error_errno(error, ret, "cannot read the trace's description") : 0;
}

int memo_save_schema(struct trace *trace, struct error *error)
{
	return keep(trace, RECORDER_SCHEMA, trace_files(trace)[0].data, trace_files(trace)[0].size,
		    error);
}

int memo_save(const struct trace *trace, struct error *error)
{
	/* An older rubatod can still take over a trace that needs nothing newer. */
	u32 version = trace->options.survives ? MEMO_VERSION : 2;
	size_t size = head_size(version) + trace->rings.count * sizeof(struct drain_memo), length;
	CLEANUP(free) struct memo *memo = NULL;
	CLEANUP(free) char *options = NULL;
	char *end;
	int ret;

	if (!trace_is_named(trace))
		return 0;
	ret = option_pack(trace_option_table, &trace->options, &options, &length, error);
	if (ret)
		return ret;
	memo = malloc(sizeof(*memo) + size + strlen(trace->path) + 1 + strlen(trace->note) + 1 +
		      length);
	if (!memo)
		return error_no_memory(error);
	*memo = (struct memo){
		.version = version,
		.rings = trace->rings.count,
		.started_ns = trace->started_ns,
		.chunks = trace->chunks,
		.uid = trace->owner.uid,
		.gid = trace->owner.gid,
		.has_owner = trace->owner.set,
		.continues = trace->continues,
		.removed = output_toll(trace->output),
		.survivor = trace->survivor,
	};
	drain_save(trace->drain, (struct drain_memo *)((char *)memo + head_size(version)));
	end = stpcpy((char *)memo + size, trace->path) + 1;
	end = stpcpy(end, trace->note) + 1;
	end = mempcpy(end, options, length);
	return keep(trace, RECORDER_MEMO, memo, end - (char *)memo, error);
}

static int load_schema(struct trace *trace, struct error *error)
{
	CLEANUP(free) char *json = NULL;
	char cause[SCHEMA_ERROR_SIZE];
	size_t size;
	int ret = recall(trace, RECORDER_SCHEMA, &json, &size, error);

	if (ret)
		return ret;
	ret = schema_from_json(json, size, &trace->schema, cause);
	return ret ? error_set(error, ret, "%s", cause) : 0;
}

static int not_ours(struct error *error)
{
	error_set(error, -EPROTO,
		  "it was started by a newer rubatod than this one, " RUBATO_VERSION);
	return error_remedy(error,
			    "its events wait in the buffers: go back to that version to stop it");
}

int memo_load(struct trace *trace, struct drain_memo **rings, struct retention_toll *removed,
	      struct error *error)
{
	size_t rings_size, size;
	const char *path, *note, *options;
	CLEANUP(free) char *blob = NULL;
	size_t head = head_size(1);
	struct memo memo = { 0 };
	int ret = recall(trace, RECORDER_MEMO, &blob, &size, error);

	if (ret)
		return ret;
	if (size >= head)
		memcpy(&memo, blob, head);
	head = head_size(memo.version);
	/* A CPU that was plugged in meanwhile has rings, but no memo yet. A graph has no rings. */
	rings_size = memo.rings * sizeof(**rings);
	if (memo.rings > trace->rings.capacity || size < head + rings_size)
		return not_ours(error);
	memcpy(&memo, blob, head);
	path = blob + head + rings_size;
	note = path + strlen(path) + 1;
	if (memo.version > MEMO_VERSION || note >= blob + size)
		return not_ours(error);
	options = note + strlen(note) + 1;
	if (options > blob + size)
		return not_ours(error);

	trace->started_ns = memo.started_ns;
	trace->chunks = memo.chunks;
	*removed = memo.removed;
	trace->survivor = memo.survivor;
	trace->owner = (struct folder_owner){ memo.has_owner, memo.uid, memo.gid };
	trace->continues = memo.continues;
	trace->path = strdup(path);
	trace->note = strdup(note);
	*rings = calloc(trace->rings.capacity, sizeof(**rings));
	if (!trace->path || !trace->note || !*rings)
		return error_no_memory(error);
	memcpy(*rings, blob + head, rings_size);
	ret = option_unpack(trace_option_table, &trace->options, options, blob + size - options,
			    error);
	if (ret)
		return ret == -EINVAL ? not_ours(error) : ret;
	return load_schema(trace, error);
}
