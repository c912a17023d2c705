// SPDX-License-Identifier: MIT
/* Events as `print` shows them, in CTF: each with its time, task, names and completed paths. */
#include "consumer/present/export/ctf_writer.h"

/* By record_type.index: a class's id plus one, once it is declared. */
struct ids {
	u32 *slots;
	size_t count;
};

static int find_id(struct ctf_writer *writer, struct ids *ids, const struct record_type *type,
		   u32 *id)
{
	if (type->index >= ids->count) {
		u32 *slots = reallocarray(ids->slots, type->index + 1, sizeof(*slots));

		if (!slots)
			return -ENOMEM;
		ids->slots = slots;
		while (ids->count <= type->index)
			slots[ids->count++] = 0;
	}
	if (!ids->slots[type->index])
		ids->slots[type->index] = ctf_declare(writer, type->class) + 1;
	*id = ids->slots[type->index] - 1;
	return 0;
}

static void put_event(struct ctf_writer *writer, const struct rubato_item *event, u32 id)
{
	const struct schema_class *class = event->type->class;
	const u8 *at = event->payload;

	ctf_begin_item(writer, event, id);
	for (u32 i = 0; i < class->field_count; i++)
		at = ctf_put_field(writer, event, &class->fields[i], at);
}

static int copy_items(struct export_job *job, struct rubato_reader *reader,
		      struct ctf_writer *writer, struct ids *ids, struct error *error)
{
	const struct rubato_item *item;
	int ret;
	u32 id;

	while ((ret = export_next(job, reader, &item, error)) > 0) {
		if (item->kind == RUBATO_ITEM_LOST)
			ctf_loss(writer, item);
		if (item->kind != RUBATO_ITEM_EVENT)
			continue;
		if (find_id(writer, ids, item->type, &id))
			return error_no_memory(error);
		put_event(writer, item, id);
		ret = ctf_check(writer, error);
		if (ret)
			break;
	}
	return ret;
}

int export_ctf(struct export_job *job, struct error *error)
{
	CLEANUP(rubato_reader_free) struct rubato_reader *reader = NULL;
	CLEANUP(ctf_writer_free) struct ctf_writer *writer = NULL;
	struct ids ids = { 0 };
	int ret;

	if (rubato_reader_new(job->trace, job->selection, &reader))
		return error_no_memory(error);
	ret = ctf_writer_new(job, &writer, error);
	if (ret)
		return ret;
	ret = copy_items(job, reader, writer, &ids, error);
	free(ids.slots);
	return ret ?: ctf_finish(writer, error);
}
