// SPDX-License-Identifier: MIT
#include "consumer/read/item/log_source.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "consumer/format/log/file.h"
#include "consumer/read/item/log_class.h"
#include "consumer/read/item/log_mark.h"

struct log_source {
	struct source source;
	int fd;
	struct rubato_log_header header;
	const struct recording *recording;
	struct log_classes classes;
	struct log_totals totals;
	u64 messages;
	u64 threads_lost; /* as told by marks */
	u64 not_before; /* earlier ones count as overwritten, as do these: */
	u64 overwritten;
	struct trace_counts counts;
	u64 bytes;
	u64 start, end;
	struct log_file *followed;
	u64 overwritten_before; /* the last poll */
	bool has_news; /* from the last poll */
};

struct log_lane {
	struct lane lane;
	const struct log_source *log;
	struct log_file *file;
	bool owns_file; /* unless it is the followed one */
	struct task task;
	struct message_space space;
	u8 mark[LOG_MARK_PAYLOAD_MAX];
	u64 overwritten; /* as told so far */
};

bool log_source_identify(const char *path, u64 *id)
{
	CLEANUP(close) int fd = -1;
	struct stat status;

	if (!stat(path, &status) && S_ISREG(status.st_mode))
		fd = open(path, O_RDONLY | O_CLOEXEC);
	return fd >= 0 && log_file_detect(fd, id);
}

bool log_source_detect(const char *path)
{
	return log_source_identify(path, NULL);
}

#define TERMINATED(text) strndupa(text, sizeof(text))

static int give_schema(struct source *source, const char *path, size_t limit, char **data,
		       size_t *size)
{
	const struct log_source *log = (struct log_source *)source;
	const struct rubato_log_header *header = &log->header;
	CLEANUP(schema_free) struct schema *schema = NULL;
	struct schema_description about = {
		.host = TERMINATED(header->host),
		.boot_id = TERMINATED(header->boot_id),
		.kernel = TERMINATED(header->kernel),
		.mode = header->ring_size ? RUBATO_MODE_OVERWRITE : RUBATO_MODE_DISCARD,
		.counter = { "clock", 1000000000, 64,
			     RUBATO_COUNTER_SHARED | RUBATO_COUNTER_IS_CLOCK },
		.wall_offset_ns = header->wall_offset_ns,
	};

	if (strcmp(path, SCHEMA_JSON_PATH))
		return -ENOENT;
	memcpy(about.uuid, &header->id, sizeof(header->id));
	schema = schema_new();
	if (!schema)
		return -ENOMEM;
	return schema_describe(schema, &about)			  ?:
		       log_classes_declare(&log->classes, schema) ?:
		       schema_to_json(schema, data, size);
}

static void free_source(struct source *source)
{
	struct log_source *log = (struct log_source *)source;

	log_file_free(log->followed);
	cleanup_close(&log->fd);
	free(log->classes.keys);
	free(source->name);
	free(log);
}

static const struct source_ops log_ops = { .side_file = give_schema, .free = free_source };

static bool source_is_log(const struct source *source)
{
	return source->ops == &log_ops;
}

static struct log_source *log_at(const struct rubato_trace *trace, size_t index)
{
	return source_is_log(trace->sources[index]) ? (struct log_source *)trace->sources[index] :
						      NULL;
}

static int count_message(struct log_source *log, const struct log_item *item)
{
	struct log_site *site = item->message->site;
	struct log_mark mark;
	bool is_mark = log_mark_read(item->message, &mark);
	bool is_loss = is_mark && mark.kind == RUBATO_LOG_LOST;

	if (item->time < log->not_before) {
		log->overwritten += is_loss ? mark.value : 1;
		return 0;
	}
	if (is_loss)
		log->threads_lost += mark.value;
	else if (!log->messages++)
		log->start = item->time;
	if (is_mark || site->cache)
		return 0;
	site->cache = log;
	return log_classes_add(&log->classes, site->template);
}

static int survey(struct log_source *log, struct error *error)
{
	CLEANUP(log_file_free) struct log_file *file = NULL;
	struct log_item item;
	struct stat status;
	int ret;

	if (log_file_open(log->fd, false, &file, error))
		return error_prefix(error, "%s", log->source.name);
	log->header = *log_file_header(file);
	log->start = log->end = MIN(log->header.start_ns, INT64_MAX);
	while ((ret = log_file_next(file, &item)) > 0) {
		log->end = item.time;
		if (item.message && count_message(log, &item))
			return error_no_memory(error);
	}
	log->start = MIN(log->start, log->end);
	log->totals = log_file_totals(file);
	log->bytes = fstat(log->fd, &status) ? 0 : status.st_size;
	return ret ? error_no_memory(error) : 0;
}

static struct log_source *find_log(const struct rubato_trace *trace, u64 id)
{
	for (size_t i = 0; i < trace->source_count; i++) {
		struct log_source *log = log_at(trace, i);

		if (log && log->header.id == id)
			return log;
	}
	return NULL;
}

static void count_log(struct rubato_trace *trace, struct log_source *log)
{
	const struct log_totals *totals = &log->totals;
	const char *name = log->source.name;

	log->counts = (struct trace_counts){
		.events = log->messages,
		.lost = totals->lost + totals->missing + log->threads_lost,
		.overwritten = totals->overwritten + log->overwritten,
		.bytes = log->bytes,
	};
	trace->log_counts.events += log->counts.events;
	trace->log_counts.lost += log->counts.lost;
	trace->log_counts.overwritten += log->counts.overwritten;
	trace->log_counts.bytes += log->counts.bytes;
	if (totals->damaged_bytes)
		trace_note_damage(trace, "%s: skipped %llu damaged bytes, the first at %llu", name,
				  totals->damaged_bytes, totals->first_damage);
	if (totals->missing)
		trace_note_damage(trace, "%s is damaged or cut short: %llu messages are missing",
				  name, totals->missing);
}

int trace_add_log(struct rubato_trace *trace, const char *path, struct error *error)
{
	struct log_source *log = calloc(1, sizeof(*log));
	size_t recordings;
	int ret;

	if (!log)
		return error_no_memory(error);
	log->source = (struct source){ .ops = &log_ops, .name = strdup(path) };
	log->fd = open(path, O_RDONLY | O_CLOEXEC);
	if (log->fd < 0)
		ret = error_errno(error, -errno, "cannot open %s", path);
	else
		ret = log->source.name ? survey(log, error) : error_no_memory(error);
	if (ret || find_log(trace, log->header.id)) {
		free_source(&log->source);
		return ret;
	}
	recordings = trace->recording_count;
	ret = trace_add_source(trace, &log->source, error);
	if (ret)
		return ret;
	log->recording = trace->schema_owner;
	/* Only a forged trace could have the same uuid, and so a schema that is not ours. */
	if (trace->recording_count == recordings)
		return error_set(error, -EXDEV, "%s has the identity of another trace", path);
	trace->log_count++;
	count_log(trace, log);
	return 0;
}

int trace_add_gathered(struct rubato_trace *trace, const struct gathered_log *gathered,
		       struct error *error)
{
	struct log_source *log = calloc(1, sizeof(*log));
	u64 found;
	int ret;

	if (!log) {
		close(gathered->fd);
		return error_no_memory(error);
	}
	*log = (struct log_source){ { &log_ops },
				    gathered->fd,
				    .recording = gathered->recording,
				    .not_before = gathered->not_before };
	if (asprintf(&log->source.name, "the log of spans in %s", gathered->name) < 0)
		log->source.name = NULL;
	ret = log->source.name ? survey(log, error) : error_no_memory(error);
	if (ret) {
		free_source(&log->source);
		return ret;
	}
	/* Unlike any other stream, it knows how many there should be. */
	found = log->messages + log->threads_lost + log->overwritten + log->totals.lost;
	log->totals.missing = gathered->expected - MIN(found, gathered->expected);
	log->overwritten += gathered->overwritten;
	gathered->recording->gathered = &log->source;
	count_log(trace, log);
	if (log->messages) {
		trace->start = MIN(trace->start, log->start);
		trace->end = MAX(trace->end, log->end);
	}
	return 0;
}

void trace_drop_gathered(struct rubato_trace *trace, struct recording *recording)
{
	struct log_source *log = (struct log_source *)TAKE(recording->gathered);

	if (!log)
		return;
	trace->log_counts.events -= log->counts.events;
	trace->log_counts.lost -= log->counts.lost;
	trace->log_counts.overwritten -= log->counts.overwritten;
	trace->log_counts.bytes -= log->counts.bytes;
	free_source(&log->source);
}

void trace_span_logs(struct rubato_trace *trace)
{
	for (size_t i = 0; i < trace->source_count; i++) {
		const struct log_source *log = log_at(trace, i);

		if (!log)
			continue;
		trace->start = trace->end ? MIN(trace->start, log->start) : log->start;
		trace->end = MAX(trace->end, log->end);
	}
}

bool log_source_is_selected(const struct source *source, const bool *types)
{
	const struct log_source *log = (const struct log_source *)source;
	const struct record_type *all;

	if (!source || !source_is_log(source))
		return false;
	all = log->recording->types;
	if (!types || types[all[RUBATO_ID_MARK].index] || types[all[RUBATO_ID_VALUE].index])
		return true;
	return log->recording->gathered != source && types[all[RUBATO_ID_FIRST_FREE].index];
}

static void reset_item(struct log_lane *lane, enum rubato_item_kind kind, u64 time, u64 lost)
{
	lane->lane.item = (struct rubato_item){
		.kind = kind,
		.cpu = -1,
		.stamp = { time, RUBATO_ERROR_UNKNOWN },
		.counter = time,
		.task = &task_none,
		.lost = lost,
	};
}

static void give_mark(struct log_lane *lane, const struct log_mark *mark)
{
	struct rubato_item *event = &lane->lane.item;

	if (mark->kind == RUBATO_LOG_LOST) {
		event->kind = RUBATO_ITEM_LOST;
		event->lost = mark->value;
		event->since = event->stamp.time;
		return;
	}
	event->type = &lane->log->recording->types[log_mark_id(mark)];
	event->payload = lane->mark;
	event->size = log_mark_pack(mark, lane->mark);
}

/* Returns 0 for one that has no place in its trace. */
static int give_message(struct log_lane *lane, const struct log_item *next)
{
	const struct rubato_log_block *block = next->message->block;
	const struct log_source *log = lane->log;
	struct log_site *site = next->message->site;
	struct rubato_item *event = &lane->lane.item;
	struct log_mark mark;

	lane->task = (struct task){ .tid = block->tid, .pid = block->pid, .used = true };
	lane->task.comm_length = strnlen(block->comm, sizeof(block->comm));
	memcpy(lane->task.comm, block->comm, lane->task.comm_length);
	reset_item(lane, RUBATO_ITEM_EVENT, next->time, 0);
	event->task = &lane->task;
	if (log_mark_read(next->message, &mark)) {
		give_mark(lane, &mark);
		return 1;
	}
	if (log->recording->gathered == &log->source)
		return 0;
	if (!site->cache)
		site->cache =
			&log->recording->types[log_classes_find(&log->classes, site->template)];
	event->type = site->cache;
	return log_event_fill(event, next->message, &lane->space) ?: 1;
}

static int lane_next(struct lane *base)
{
	struct log_lane *lane = (struct log_lane *)base;
	struct log_item next;
	u64 overwritten;
	int ret;

	overwritten = log_file_totals(lane->file).overwritten + lane->log->overwritten;
	if (overwritten > lane->overwritten) {
		reset_item(lane, RUBATO_ITEM_OVERWRITTEN,
			   MAX(base->item.stamp.time, lane->log->start),
			   overwritten - lane->overwritten);
		lane->overwritten = overwritten;
		return 1;
	}
	while ((ret = log_file_next(lane->file, &next)) > 0 && next.message) {
		ret = give_message(lane, &next);
		if (ret)
			return ret;
	}
	if (ret <= 0)
		return ret;
	reset_item(lane, RUBATO_ITEM_LOST, next.time, next.lost);
	return 1;
}

static void lane_seek(struct lane *base, u64 time)
{
	struct log_lane *lane = (struct log_lane *)base;

	log_file_seek(lane->file, MAX(time, lane->log->not_before));
	lane->overwritten = lane->log->overwritten_before;
	base->item.stamp.time = 0;
}

static void lane_free(struct lane *base)
{
	struct log_lane *lane = (struct log_lane *)base;

	if (lane->owns_file)
		log_file_free(lane->file);
	message_space_release(&lane->space);
	free(lane);
}

static const struct lane_ops lane_ops = { .next = lane_next, .seek = lane_seek, .free = lane_free };

struct lane *log_lane_new(const struct source *source)
{
	struct log_lane *lane = calloc(1, sizeof(*lane));

	if (!lane)
		return NULL;
	lane->lane.ops = &lane_ops;
	lane->log = (const struct log_source *)source;
	lane->file = lane->log->followed;
	lane->owns_file = !lane->file;
	if (lane->owns_file && log_file_open(lane->log->fd, false, &lane->file, NULL)) {
		free(lane);
		return NULL;
	}
	return &lane->lane;
}

int trace_inherit_logs(struct rubato_trace *trace, struct rubato_trace *before)
{
	for (size_t i = 0; i < before->source_count; i++) {
		const struct log_source *old = log_at(before, i);

		if (old && old->has_news && !find_log(trace, old->header.id))
			return -ESTALE;
	}
	for (size_t i = 0; i < trace->source_count; i++) {
		struct log_source *log = log_at(trace, i);
		struct log_source *old = log ? find_log(before, log->header.id) : NULL;

		if (old) {
			log->followed = TAKE(old->followed);
			log->overwritten_before = old->overwritten_before;
		} else if (log && log_file_open(log->fd, true, &log->followed, NULL)) {
			return -ENOMEM;
		}
	}
	return 0;
}

static int poll_log(struct log_source *log)
{
	int ret, news = LOG_NO_NEWS;
	struct log_item item;

	if (log->followed)
		log->overwritten_before = log_file_totals(log->followed).overwritten;
	ret = log->followed ? log_file_refresh(log->followed) :
			      log_file_open(log->fd, true, &log->followed, NULL);
	while (ret >= 0 && (ret = log_file_next(log->followed, &item)) > 0) {
		struct log_site *site = item.message ? item.message->site : NULL;

		news = MAX(news, LOG_MORE);
		log->end = MAX(log->end, item.time);
		if (!site || site->cache || log_mark_read(item.message, &(struct log_mark){ 0 }))
			continue;
		site->cache = log;
		if (site->template->signature.count && log->classes.count < LOG_CLASSES_MAX &&
		    log_classes_find(&log->classes, site->template) == RUBATO_ID_FIRST_FREE)
			news = LOG_NEW_CLASSES;
	}
	log->has_news = news;
	return ret ?: news;
}

int trace_poll_logs(struct rubato_trace *trace)
{
	int news = LOG_NO_NEWS;

	for (size_t i = 0; i < trace->source_count; i++) {
		int ret = log_at(trace, i) ? poll_log(log_at(trace, i)) : 0;

		if (ret < 0)
			return ret;
		news = MAX(news, ret);
	}
	trace_span_logs(trace);
	return news;
}
