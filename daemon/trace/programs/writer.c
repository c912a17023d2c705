// SPDX-License-Identifier: MIT
#include "daemon/trace/programs/writer.h"

#include <signal.h>
#include <sys/mman.h>
#include <stdint.h>
#include <sys/param.h>

#include "consumer/base/cleanup.h"

/* Room goes back to the thread in steps, so that the two do not fight over a cache line. */
#define RELEASE_SIZE (64U << 10)

struct span_writer *span_writer_new(const struct visitor *visitor, u64 since)
{
	struct span_writer *writer = malloc(sizeof(*writer));
	const struct gather_hello *hello = &visitor->hello;

	if (!writer) {
		munmap(visitor->ring, sizeof(*visitor->ring));
		return NULL;
	}
	/* Most threads never touch the memory for deep spans. */
	memset(writer, 0, offsetof(struct span_writer, open));
	writer->thread = (struct piece_thread){ hello->pid, hello->tid };
	memcpy(writer->thread.comm, hello->comm, strnlen(hello->comm, sizeof(hello->comm) - 1));
	writer->ring = visitor->ring;
	writer->shift_ns = hello->shift_ns;
	writer->last_ns = since;
	return writer;
}

void span_writer_free(struct span_writer *writer)
{
	__atomic_store_n(&writer->ring->is_dropped, true, __ATOMIC_RELAXED);
	munmap(writer->ring, sizeof(*writer->ring));
	free(writer);
}

bool span_writer_has_ended(const struct span_writer *writer, bool thoroughly)
{
	if (writer->is_spoiled || __atomic_load_n(&writer->ring->has_ended, __ATOMIC_ACQUIRE))
		return true;
	return thoroughly && writer->thread.pid > 0 && kill(writer->thread.pid, 0) &&
	       errno == ESRCH;
}

bool span_writer_look(struct span_writer *writer)
{
	/* Pairs with the thread's release. */
	writer->head = gather_wrap(__atomic_load_n(&writer->ring->head, __ATOMIC_ACQUIRE));
	return writer->head != writer->tail && !writer->is_spoiled;
}

static void release(struct span_writer *writer)
{
	__atomic_store_n(&writer->ring->tail, writer->tail, __ATOMIC_RELEASE);
}

static u32 size_of(const struct gather_record *record)
{
	return sizeof(*record) + (rubato_log_mark_has_value(record->kind) ? sizeof(s64) : 0) +
	       record->length;
}

/* Copies the record at the tail, and moves past it. */
static bool take_record(struct span_writer *writer, u64 until, struct log_mark *mark)
{
	const u8 *at = writer->ring->records + writer->tail;
	u32 tail = writer->tail, end;
	struct gather_record record;

	if (tail == writer->head || writer->is_spoiled)
		return false;
	memcpy(&record, at, sizeof(record));
	/* The compiler must not read the shared bytes again in the copy's place. */
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	end = tail + size_of(&record);
	writer->is_spoiled = record.kind > GATHER_RENAMED ||
			     (tail < writer->head && end > writer->head);
	*mark = (struct log_mark){ record.kind,
				   MAX(record.time - writer->shift_ns, writer->last_ns), 0,
				   writer->name };
	if (writer->is_spoiled || mark->time > until)
		return false;
	if (rubato_log_mark_has_value(record.kind))
		memcpy(&mark->value, at + sizeof(record), sizeof(mark->value));
	if (record.length) {
		memcpy(writer->name, at + size_of(&record) - record.length, record.length);
		mark->length = strnlen(writer->name, record.length);
	}
	writer->last_ns = mark->time;
	writer->tail = gather_wrap(end);
	if (tail / RELEASE_SIZE != writer->tail / RELEASE_SIZE)
		release(writer);
	return true;
}

/* Returns when the span that it ends began, or 0. */
static u64 follow_spans(struct span_writer *writer, struct log_mark *mark)
{
	struct open_span *span;

	if (mark->kind == RUBATO_LOG_BEGIN) {
		span = &writer->open[writer->depth++ % SPAN_WRITER_DEPTH];
		span->time = mark->time;
		span->length = mark->length;
		memcpy(span->name, mark->name, mark->length);
		writer->known = MIN(writer->known + 1, SPAN_WRITER_DEPTH);
	}
	if (mark->kind == RUBATO_LOG_LOST)
		writer->known = 0;
	if (mark->kind != RUBATO_LOG_END || !writer->known)
		return 0;
	writer->known--;
	span = &writer->open[--writer->depth % SPAN_WRITER_DEPTH];
	mark->name = span->name;
	mark->length = span->length;
	return span->time;
}

bool span_writer_next(struct span_writer *writer, u64 until, struct log_mark *mark, u64 *begun)
{
	while (take_record(writer, until, mark)) {
		char *comm = writer->thread.comm;

		if (mark->kind == GATHER_RENAMED) {
			memset(comm, 0, sizeof(writer->thread.comm));
			memcpy(comm, mark->name,
			       MIN(mark->length, sizeof(writer->thread.comm) - 1));
		} else if (mark->kind != RUBATO_LOG_LOST ||
			   (mark->value > 0 && mark->value <= UINT32_MAX)) {
			*begun = follow_spans(writer, mark);
			return true;
		}
	}
	release(writer);
	return false;
}

bool span_writer_last_loss(struct span_writer *writer, struct log_mark *mark)
{
	u32 lost = __atomic_exchange_n(&writer->ring->lost, 0, __ATOMIC_SEQ_CST);

	*mark = (struct log_mark){ RUBATO_LOG_LOST, writer->last_ns, lost, "" };
	return lost;
}
