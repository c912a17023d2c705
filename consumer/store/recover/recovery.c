// SPDX-License-Identifier: MIT
#include "consumer/store/recover/recovery.h"

#include "consumer/store/recover/area.h"
#include "consumer/store/recover/salvage.h"

static int load(const struct recovery *recovery, u64 name, u64 limit, void *data, size_t *size)
{
	CLEANUP(area_close) struct area area = { recovery->reader, recovery->root.page_size };
	int ret = area_open(&area, name, limit) ?: area_load(&area, data);

	*size = area.size;
	return ret;
}

static int unreadable(int code, const char *part, struct error *error)
{
	if (code == -ENODATA)
		return error_set(error, code, "the dump is truncated before its %s", part);
	if (code == -EBADMSG)
		return error_set(error, code, "its %s is damaged", part);
	return error_errno(error, code, "cannot read its %s", part);
}

static int load_schema(struct recovery *recovery, struct error *error)
{
	struct sink_file *json = &recovery->trace.files[0];
	int ret;

	if (!recovery->root.schema)
		return error_set(error, -ENOENT, "it had not started yet");
	ret = load(recovery, recovery->root.schema, SCHEMA_JSON_MAX, &json->data, &json->size);
	if (ret)
		return unreadable(ret, "schema", error);
	return recovered_describe(&recovery->trace, recovery->root.uuid, error);
}

static int compare_rings(const void *left, const void *right)
{
	const struct rubato_root_ring *a = left, *b = right;

	if (a->cpu != b->cpu)
		return a->cpu < b->cpu ? -1 : 1;
	return (a->channel > b->channel) - (a->channel < b->channel);
}

static int load_rings(struct recovery *recovery, struct error *error)
{
	size_t size, entry = sizeof(*recovery->rings);
	s64 last = -1;
	int ret = load(recovery, recovery->root.rings, SCHEMA_CPUS_MAX * RUBATO_CHANNELS * entry,
		       &recovery->rings, &size);

	recovery->ring_count = size / entry;
	/* Those of a CPU that was plugged in later come last. */
	if (!ret)
		qsort(recovery->rings, recovery->ring_count, entry, compare_rings);
	for (size_t i = 0; !ret && i < recovery->ring_count; i++) {
		const struct rubato_root_ring *ring = &recovery->rings[i];
		s64 place = (s64)ring->cpu * RUBATO_CHANNELS + ring->channel;

		if (ring->channel >= RUBATO_CHANNELS || ring->cpu >= SCHEMA_CPUS_MAX ||
		    place <= last)
			ret = -EBADMSG;
		last = place;
	}
	return ret ? unreadable(ret, "list of rings", error) : 0;
}

int recovery_open(const struct dump *dump, const struct rubato_root *root, struct recovery **opened,
		  struct error *error)
{
	CLEANUP(recovery_free) struct recovery *recovery = calloc(1, sizeof(*recovery));
	int ret;

	if (!recovery || dump_reader_new(dump, &recovery->reader))
		return error_no_memory(error);
	recovery->root = *root;
	ret = load_schema(recovery, error) ?: load_rings(recovery, error);
	if (ret)
		return error_prefix(error, "the trace at %#llx", root->physical);
	*opened = TAKE(recovery);
	return 0;
}

void recovery_free(struct recovery *recovery)
{
	if (!recovery)
		return;
	free(recovery->rings);
	recovered_release(&recovery->trace);
	dump_reader_free(recovery->reader);
	free(recovery);
}

struct dumped_ring {
	struct stopped_ring ring;
	u64 state;
	struct area data;
};

static int read_state(const struct stopped_ring *ring, struct rubato_ring_state *state)
{
	const struct dumped_ring *dumped = (const struct dumped_ring *)ring;

	return dump_read(dumped->data.reader, dumped->state, state, sizeof(*state));
}

static int read_data(const struct stopped_ring *ring, u32 offset, void *buffer, size_t size)
{
	return area_read(&((const struct dumped_ring *)ring)->data, offset, buffer, size);
}

static int store_ring(const struct recovery *recovery, const struct rubato_root_ring *entry,
		      struct sink *sink, struct recovery_counts *counts, struct error *error)
{
	struct dumped_ring dumped = {
		.ring = { &recovery->trace.recording, entry->channel, entry->cpu, 0, read_state,
			  read_data },
		.state = entry->state,
		.data = { recovery->reader, recovery->root.page_size },
	};
	int ret = area_open(&dumped.data, entry->data, RUBATO_RING_MAX);

	dumped.ring.size = dumped.data.size;
	if (!ret) {
		ret = salvage_ring(&dumped.ring, sink, counts, error);
	} else if (ret == -ENOMEM) {
		ret = error_no_memory(error);
	} else {
		counts->damaged_rings++;
		ret = 0;
	}
	area_close(&dumped.data);
	return ret;
}

int recovery_store(const struct recovery *recovery, struct sink *sink,
		   struct recovery_counts *counts, struct error *error)
{
	int ret = 0;

	*counts = (struct recovery_counts){};
	for (size_t i = 0; i < recovery->ring_count && !ret; i++)
		ret = store_ring(recovery, &recovery->rings[i], sink, counts, error);
	return ret;
}
