// SPDX-License-Identifier: MIT
#include "consumer/store/receive/intake.h"

#include "consumer/format/schema/symbols_file.h"

#define FILES_MAX 1024
#define FILE_BYTES_MAX (128 << 20)

static void forget_files(struct intake *intake)
{
	while (intake->file_count)
		free((char *)intake->files[--intake->file_count].name);
	free(TAKE(intake->files));
	intake->file_bytes = 0;
	intake->begun = false;
}

static void stop_observing(struct intake *intake)
{
	if (intake->observing && intake->observer.end)
		intake->observer.end(intake->observer.context);
	intake->observing = false;
	map_release(&intake->observed);
	intake->observed = (struct map){ sizeof(u64) };
}

int intake_await_end(struct intake *intake, struct error *error)
{
	return intake->begun ? store_await_end(intake->store, intake->files, error) : 0;
}

void intake_release(struct intake *intake)
{
	stop_observing(intake);
	forget_files(intake);
}

static struct sink_file *find_file(const struct intake *intake, const char *name)
{
	for (size_t i = 0; i < intake->file_count; i++)
		if (!strcmp(intake->files[i].name, name))
			return &intake->files[i];
	return NULL;
}

static struct sink_file *add_file(struct intake *intake)
{
	struct sink_file *files = reallocarray(intake->files, intake->file_count + 2,
					       sizeof(*files));

	if (!files)
		return NULL;
	intake->files = files;
	memset(&files[intake->file_count], 0, 2 * sizeof(*files));
	return &files[intake->file_count++];
}

static int store_file(struct intake *intake, const struct sink_file *file, struct error *error)
{
	if (store_put(intake->store, file, error))
		return error_code(error);
	if (intake->observer.file)
		intake->observer.file(intake->observer.context, file);
	return 0;
}

static int take_file(struct intake *intake, const struct flat_block *unit, struct error *error)
{
	size_t name_size = strlen(unit->body) + 1, size = unit->header.total - name_size;
	struct sink_file given = { unit->body, (char *)unit->body + name_size, size };
	struct sink_file *file = find_file(intake, given.name);
	size_t others = intake->file_bytes - (file ? file->size : 0);
	CLEANUP(free) char *copy = NULL;

	if (series_owns(given.name) ||
	    (file && file->size == size && !memcmp(file->data, given.data, size)))
		return 0;
	/* It is about packets that have come, so later chunks do not need it. */
	if (intake->begun && is_mappings_file(given.name))
		return store_file(intake, &given, error);
	if (others + size > FILE_BYTES_MAX || (!file && intake->file_count == FILES_MAX))
		return error_set(error, -EBADMSG, "a trace has more than %d side files, or %d MiB",
				 FILES_MAX, FILE_BYTES_MAX >> 20);
	if (intake->begun && store_file(intake, &given, error))
		return error_code(error);
	copy = calloc(1, unit->header.total + 1);
	file = copy ? file ?: add_file(intake) : NULL;
	if (!file)
		return error_no_memory(error);
	free((char *)file->name);
	memcpy(copy, unit->body, unit->header.total);
	*file = (struct sink_file){ NULL, copy + name_size, size };
	file->name = TAKE(copy);
	intake->file_bytes = others + size;
	return 0;
}

static void observe(struct intake *intake, const struct schema_description *trace)
{
	char text[256];

	if (intake->observing && !memcmp(intake->uuid, trace->uuid, sizeof(intake->uuid)))
		return;
	stop_observing(intake);
	memcpy(intake->uuid, trace->uuid, sizeof(intake->uuid));
	intake->observing = true;
	snprintf(text, sizeof(text), "receiving %s%s from %s",
		 *trace->name ? "the trace " : "a trace", trace->name,
		 *trace->host ? trace->host : "an unnamed host");
	intake->notice("", text);
	if (intake->observer.begin)
		intake->observer.begin(intake->observer.context, intake->files);
}

static int begin(struct intake *intake, struct error *error)
{
	const struct sink_file *json = find_file(intake, SCHEMA_JSON_PATH);
	CLEANUP(schema_free) struct schema *schema = NULL;
	char why[SCHEMA_ERROR_SIZE] = "it is missing";
	int ret;

	if (!json || schema_from_json(json->data, json->size, &schema, why))
		return error_set(error, -EBADMSG, "cannot read a trace's schema: %s", why);
	ret = store_begin(intake->store, schema_description(schema), error);
	for (size_t i = 0; !ret && i < intake->file_count; i++)
		ret = store_put(intake->store, &intake->files[i], error);
	if (ret)
		return ret;
	observe(intake, schema_description(schema));
	intake->snapshot = schema_description(schema)->mode == RUBATO_MODE_OVERWRITE;
	intake->begun = true;
	return 0;
}

/* Snapshots overlap. Each is stored whole, but the observer sees no packet twice. */
static bool is_unseen(struct intake *intake, const struct rubato_packet_header *packet)
{
	u32 slot = packet->cpu * STREAM_CHANNELS + packet->channel;
	u64 *last = map_value(map_add(&intake->observed, &slot, sizeof(slot)));
	bool empty = rubato_packet_size(packet) == sizeof(*packet);

	if (!last || packet->sequence + empty <= *last)
		return false;
	*last = packet->sequence;
	return true;
}

static int take_packet(struct intake *intake, const struct rubato_packet_header *packet,
		       struct error *error)
{
	int ret = intake->begun ? 0 : begin(intake, error);

	if (ret)
		return ret;
	if (memcmp(packet->uuid, intake->uuid, sizeof(packet->uuid)) != 0)
		return error_set(error, -EBADMSG, "a packet belongs to another trace");
	ret = store_packet(intake->store, packet, intake->files, error);
	if (ret <= 0 || !is_unseen(intake, packet))
		return ret < 0 ? ret : 0;
	if (channel_has_events(packet->channel))
		intake->events += packet->events;
	if (intake->observer.packet)
		intake->observer.packet(intake->observer.context, packet);
	return 0;
}

static int take_end(struct intake *intake, struct error *error)
{
	int ret = store_close(intake->store, false, error);

	if (ret)
		return ret;
	if (!intake->snapshot)
		stop_observing(intake);
	forget_files(intake);
	intake->ended = true;
	return 0;
}

int intake_take(struct intake *intake, const struct flat_block *unit, struct error *error)
{
	const struct flat_header *header = &unit->header;

	if (header->kind == FLAT_LINE && intake->observing && intake->observer.line)
		intake->observer.line(intake->observer.context, header->offset);
	if (header->kind == FLAT_END)
		return take_end(intake, error);
	if (header->kind != FLAT_FILE && header->kind != FLAT_PACKET)
		return 0;
	if (header->part != intake->part) {
		if (intake_await_end(intake, error))
			return error_code(error);
		forget_files(intake);
	}
	intake->part = header->part;
	intake->ended = false;
	return header->kind == FLAT_FILE ? take_file(intake, unit, error) :
					   take_packet(intake, unit->body, error);
}
