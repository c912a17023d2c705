// SPDX-License-Identifier: MIT
/*
 * An item points into its lane's packet, which the next few replace. So each is copied into a batch
 * with all that it points to. Every byte has to cross between two CPUs' caches, so a plain event
 * has only a short head, and anything else has the whole item as well.
 */
#include "consumer/model/ahead.h"

#include <pthread.h>
#include <sys/param.h>

#include "consumer/base/host.h"
#include "consumer/base/text/outbuf.h"

#define BATCHES 8
#define BATCH_SIZE (512 << 10)
#define CACHE_LINE 64
#define ALIGNED(size) roundup(size, sizeof(u64))

/* Then its task, the tasks that it names, its payload and, if it is not plain, the rest. */
struct head {
	const struct record_type *type;
	const struct trace_stream *stream;
	struct rubato_stamp stamp;
	u64 counter;
	u64 sequence;
	u32 position;
	u32 size;
	u32 attached_size;
	u16 named_count;
	bool is_plain;
};

struct ahead {
	struct rubato_reader *reader;
	pthread_t thread;
	pthread_mutex_t lock; /* for the next six */
	pthread_cond_t changed;
	u64 filled; /* batches, so far */
	u64 used;
	bool finished;
	int result; /* with which the reader has */
	bool stopping;
	struct outbuf batches[BATCHES];

	/* The user's. */
	_Alignas(CACHE_LINE) const char *at;
	const char *end;
	bool has_batch;
	struct rubato_item plain;
	struct rubato_item whole;
	struct task_table named;
};

/* Filling */

static size_t size_of_text(const char *text)
{
	return text ? strlen(text) + 1 : 0;
}

static void put_rest(struct outbuf *batch, const struct rubato_item *item)
{
	size_t size = sizeof(*item) + size_of_text(item->message);
	char *start, *to;

	size += item->text ? item->text_length + 1 : 0;
	for (u32 i = 0; i < item->unread_count; i++)
		size += size_of_text(item->unread[i].path);
	start = outbuf_reserve(batch, size);
	if (!start)
		return;
	to = put_bytes(start, item, sizeof(*item));
	if (item->message)
		to = stpcpy(to, item->message) + 1;
	if (item->text)
		to = put_bytes(put_bytes(to, item->text, item->text_length), "", 1);
	for (u32 i = 0; i < item->unread_count; i++)
		if (item->unread[i].path)
			to = stpcpy(to, item->unread[i].path) + 1;
	outbuf_commit(batch, start + ALIGNED(size));
}

/* Returns how many there are. */
static inline u16 put_named(struct task *to, const struct rubato_item *event)
{
	const struct schema_class *class = event->type->class;
	u16 count = 0;

	for (u32 i = 0; i < class->field_count; i++) {
		int index = class->fields[i].task_index;
		const struct task *task;

		if (class->fields[i].type != SCHEMA_COMM || index < 0)
			continue;
		task = task_table_find(event->tasks, (s32)field_number(event, index));
		if (task)
			to[count++] = *task;
	}
	return count;
}

static inline void put_item(struct outbuf *batch, const struct rubato_item *item)
{
	bool is_event = item->kind == RUBATO_ITEM_EVENT;
	size_t bytes = is_event ? item->size + (size_t)item->attached_size : 0;
	size_t tasks = 1 + (is_event ? item->type->class->field_count : 0);
	struct head *head =
		(void *)outbuf_reserve(batch, sizeof(*head) + bytes + tasks * sizeof(struct task));
	struct task *task;

	if (unlikely(!head))
		return;
	*head = (struct head){
		.type = item->type,
		.stream = item->stream,
		.stamp = item->stamp,
		.counter = item->counter,
		.sequence = item->sequence,
		.position = item->position,
		.size = is_event ? item->size : 0,
		.attached_size = is_event ? item->attached_size : 0,
		.is_plain = is_event && item->stream && !item->text && !item->unread_count,
	};
	task = (struct task *)(head + 1);
	*task++ = *item->task;
	if (is_event && item->tasks && item->type->names_tasks) {
		head->named_count = put_named(task, item);
		task += head->named_count;
	}
	if (bytes)
		memcpy(task, item->payload, bytes);
	outbuf_commit(batch, (char *)task + ALIGNED(bytes));
	if (unlikely(!head->is_plain))
		put_rest(batch, item);
}

/* Returns 1 if there is more. */
static int fill(struct rubato_reader *reader, struct outbuf *place)
{
	struct outbuf batch = *place;
	const struct rubato_item *item;
	int ret = 1;

	batch.length = 0;
	while (batch.length < BATCH_SIZE && !batch.failure &&
	       (ret = rubato_reader_next(reader, &item)) > 0)
		put_item(&batch, item);
	if (batch.failure) {
		ret = batch.failure;
		batch.length = 0;
	}
	*place = batch;
	return ret;
}

static void *serve(void *context)
{
	struct ahead *ahead = context;
	int ret;

	pthread_mutex_lock(&ahead->lock);
	while (!ahead->finished && !ahead->stopping) {
		if (ahead->filled - ahead->used == BATCHES) {
			pthread_cond_wait(&ahead->changed, &ahead->lock);
			continue;
		}
		pthread_mutex_unlock(&ahead->lock);
		ret = fill(ahead->reader, &ahead->batches[ahead->filled % BATCHES]);
		pthread_mutex_lock(&ahead->lock);
		ahead->filled++;
		ahead->finished = ret <= 0;
		ahead->result = ret;
		pthread_cond_signal(&ahead->changed);
	}
	pthread_mutex_unlock(&ahead->lock);
	return NULL;
}

int ahead_new(struct rubato_reader *reader, struct ahead **made)
{
	CLEANUP(free) struct ahead *ahead = aligned_alloc(CACHE_LINE, sizeof(*ahead));
	int ret;

	if (!ahead)
		return -ENOMEM;
	*ahead = (struct ahead){ reader, .lock = PTHREAD_MUTEX_INITIALIZER,
				 .changed = PTHREAD_COND_INITIALIZER };
	for (int i = 0; i < BATCHES; i++)
		ahead->batches[i].fd = -1;
	ahead->plain.tasks = &ahead->named;
	ret = host_start_thread(&ahead->thread, serve, ahead, NULL);
	if (ret)
		return ret;
	*made = TAKE(ahead);
	return 0;
}

void ahead_free(struct ahead *ahead)
{
	if (!ahead)
		return;
	pthread_mutex_lock(&ahead->lock);
	ahead->stopping = true;
	pthread_cond_signal(&ahead->changed);
	pthread_mutex_unlock(&ahead->lock);
	pthread_join(ahead->thread, NULL);
	for (int i = 0; i < BATCHES; i++)
		outbuf_release(&ahead->batches[i]);
	free(ahead);
}

/* Using */

/* Gives back the batch that has been used, and returns 1 with the next. */
static int next_batch(struct ahead *ahead)
{
	const struct outbuf *batch;
	int ret = 1;

	pthread_mutex_lock(&ahead->lock);
	ahead->used += ahead->has_batch;
	/* Waking the other thread for each batch would cost both a switch. */
	if (ahead->filled - ahead->used <= BATCHES / 2)
		pthread_cond_signal(&ahead->changed);
	while (ahead->used == ahead->filled && !ahead->finished)
		pthread_cond_wait(&ahead->changed, &ahead->lock);
	ahead->has_batch = ahead->used < ahead->filled;
	if (!ahead->has_batch)
		ret = ahead->result;
	pthread_mutex_unlock(&ahead->lock);
	if (!ahead->has_batch)
		return ret;
	batch = &ahead->batches[ahead->used % BATCHES];
	ahead->at = ahead->end = batch->data;
	if (batch->length)
		ahead->end += batch->length;
	return 1;
}

static const struct rubato_item *take_rest(struct ahead *ahead)
{
	struct rubato_item *item = &ahead->whole;
	const char *at = ahead->at + sizeof(*item);

	memcpy(item, ahead->at, sizeof(*item));
	item->task = ahead->plain.task;
	item->payload = ahead->plain.payload;
	item->tasks = item->tasks ? &ahead->named : NULL;
	if (item->message) {
		item->message = at;
		at += size_of_text(at);
	}
	if (item->text) {
		item->text = at;
		at += item->text_length + 1;
	}
	for (u32 i = 0; i < item->unread_count; i++) {
		if (item->unread[i].path) {
			item->unread[i].path = at;
			at += size_of_text(at);
		}
	}
	ahead->at += ALIGNED(at - ahead->at);
	return item;
}

int ahead_next(struct ahead *ahead, const struct rubato_item **next)
{
	struct rubato_item *item = &ahead->plain;
	const struct head *head;

	while (unlikely(ahead->at == ahead->end)) {
		int ret = next_batch(ahead);

		if (ret <= 0)
			return ret;
	}
	head = (const void *)ahead->at;
	__builtin_prefetch(ahead->at + 8 * CACHE_LINE);
	__builtin_prefetch(ahead->at + 9 * CACHE_LINE);
	item->type = head->type;
	item->stream = head->stream;
	item->stamp = head->stamp;
	item->counter = head->counter;
	item->sequence = head->sequence;
	item->position = head->position;
	item->size = head->size;
	item->attached_size = head->attached_size;
	item->task = (const struct task *)(head + 1);
	ahead->named.few = item->task + 1;
	ahead->named.few_count = head->named_count;
	item->payload = (const u8 *)(ahead->named.few + head->named_count);
	ahead->at = (const char *)item->payload + ALIGNED(head->size + (size_t)head->attached_size);
	if (likely(head->is_plain))
		item->cpu = (int)head->stream->cpu;
	*next = likely(head->is_plain) ? item : take_rest(ahead);
	return 1;
}
