/* SPDX-License-Identifier: MIT */
/*
 * librubato reads Rubato's traces. Build with `pkg-config --cflags --libs rubato`.
 *
 * Functions that can fail return a negative errno, leave their outputs untouched, and print
 * nothing. Destructors accept NULL. An open trace never changes, so threads may share it, each with
 * a reader of its own. Times are nanoseconds on CLOCK_BOOTTIME. Names and text fields are bytes
 * that the traced programs chose: escape them before showing them.
 */
#ifndef RUBATO_RUBATO_H
#define RUBATO_RUBATO_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

struct rubato_trace;
struct rubato_selection;
struct rubato_reader;
struct rubato_item;

/*
 * Opens traces of one boot, folders of them and logs, as one trace. It reads no events but those
 * of logs. On failure `message` gets the cause, cut to `size` bytes. Damage is no failure here:
 * readers report it.
 */
int rubato_trace_open(const char *const *paths, size_t count, struct rubato_trace **trace,
		      char *message, size_t size);
/* After its readers are freed. */
void rubato_trace_close(struct rubato_trace *trace);

/* As the packet headers state them, for one CPU or, with -1, for all. */
uint64_t rubato_trace_events(const struct rubato_trace *trace, int cpu);
uint64_t rubato_trace_lost(const struct rubato_trace *trace, int cpu);
uint64_t rubato_trace_overwritten(const struct rubato_trace *trace, int cpu);
/* The CPUs that were traced, ascending. -ENOENT past the last. */
int rubato_trace_cpu(const struct rubato_trace *trace, size_t index);
uint64_t rubato_trace_start(const struct rubato_trace *trace);
uint64_t rubato_trace_end(const struct rubato_trace *trace);

/*
 * Convert between a CPU's counter, as rubato_item_counter() gives it, and time, in O(log packets).
 * `error_ns` may be NULL. The second gives the first counter value at or after the time.
 * -ENOENT: that CPU was not traced. -ERANGE: it is outside the trace. -ENOTUNIQ: the trace joins
 * several recordings, each with its own counter. -EBADMSG: the packet there is damaged.
 */
int rubato_trace_cycles_to_time(const struct rubato_trace *trace, unsigned int cpu, uint64_t cycles,
				uint64_t *time, uint64_t *error_ns);
int rubato_trace_time_to_cycles(const struct rubato_trace *trace, unsigned int cpu, uint64_t time,
				uint64_t *cycles);

/*
 * An event is selected if it meets every kind of condition given, and any one of each kind.
 * Events of the frequency channel are selected only by a glob that starts with "frequency".
 */
struct rubato_selection *rubato_selection_new(void);
void rubato_selection_free(struct rubato_selection *selection);
/* Globs, separated by commas, with or without the group: "sched_*,syscalls:*_openat". */
int rubato_selection_add_events(struct rubato_selection *selection, const char *globs);
int rubato_selection_add_cpu(struct rubato_selection *selection, unsigned int cpu);
/* A process, with its threads, or one thread. */
int rubato_selection_add_pid(struct rubato_selection *selection, int pid);
int rubato_selection_add_comm(struct rubato_selection *selection, const char *glob);

/* The selection may be NULL for all events. If not, it must stay as it is while the reader lives. */
int rubato_reader_new(const struct rubato_trace *trace, const struct rubato_selection *selection,
		      struct rubato_reader **reader);
void rubato_reader_free(struct rubato_reader *reader);
/*
 * Returns 1 with the next item in time order, or 0 at the end. The item, and all that it points
 * to, is valid until the next call of this function or the two below.
 */
int rubato_reader_next(struct rubato_reader *reader, const struct rubato_item **item);
/* Carries on from the first item at or after `time`, in O(log packets). */
int rubato_reader_seek(struct rubato_reader *reader, uint64_t time);
/*
 * Adds the selected events that remain to *count, faster than reading them. It stops early to
 * return 1 with an item of damage: call it again until it returns 0. Seek before reading on.
 */
int rubato_reader_count(struct rubato_reader *reader, uint64_t *count,
			const struct rubato_item **damage);
/* A record attached to the current event, or NULL past the last. Valid until the next call. */
const struct rubato_item *rubato_reader_attached(struct rubato_reader *reader, size_t index);

/* Later versions may add kinds: skip those that you do not know. */
enum rubato_item_kind {
	RUBATO_ITEM_EVENT,
	RUBATO_ITEM_LOST, /* events that were dropped, or whose packets are missing or damaged */
	RUBATO_ITEM_OVERWRITTEN, /* events that a flight recorder replaced with newer ones */
	RUBATO_ITEM_DAMAGE /* bytes that could not be read; it has only a message */
};

enum rubato_item_kind rubato_item_kind(const struct rubato_item *item);
/* For a loss, the end of the stretch in which it happened. */
uint64_t rubato_item_time(const struct rubato_item *item);
/* How far the time can be wrong, either way. UINT64_MAX if that is unknown. */
uint64_t rubato_item_error_ns(const struct rubato_item *item);
uint64_t rubato_item_counter(const struct rubato_item *item);
/* These three are -1 where there is none. Thread 0 is each CPU's own idle task. */
int rubato_item_cpu(const struct rubato_item *item);
int rubato_item_tid(const struct rubato_item *item);
int rubato_item_pid(const struct rubato_item *item);
/* Never NULL. */
const char *rubato_item_comm(const struct rubato_item *item);
uint64_t rubato_item_cgroup(const struct rubato_item *item);
/* When the task started, which tells apart the tasks that have had one tid. */
uint64_t rubato_item_task_start(const struct rubato_item *item);
/* An event's "group:name", valid while the trace is open. NULL for other kinds. */
const char *rubato_item_name(const struct rubato_item *item);
/* For a loss: the number of events, and the start of the stretch. */
uint64_t rubato_item_lost(const struct rubato_item *item);
uint64_t rubato_item_lost_since(const struct rubato_item *item);
/* For damage: the file, the bytes and the cause. NULL for other kinds. */
const char *rubato_item_message(const struct rubato_item *item);
/* What printf gave for a message of a log or of rubato_printk(). NULL for other items. */
const char *rubato_item_text(const struct rubato_item *item, size_t *length);

enum rubato_field_type {
	RUBATO_FIELD_SIGNED,
	RUBATO_FIELD_UNSIGNED,
	RUBATO_FIELD_TEXT,
	RUBATO_FIELD_SIGNED_ARRAY,
	RUBATO_FIELD_UNSIGNED_ARRAY,
	RUBATO_FIELD_REAL
};

/*
 * An event's fields, by index. -ENOENT: there is no such field, so the result of a failed
 * rubato_field_find() may be passed on. -EINVAL: it has another type.
 */
int rubato_field_count(const struct rubato_item *item);
int rubato_field_find(const struct rubato_item *item, const char *name);
const char *rubato_field_name(const struct rubato_item *item, int index);
int rubato_field_type(const struct rubato_item *item, int index);
/* Cast an unsigned field's value to uint64_t. */
int rubato_field_integer(const struct rubato_item *item, int index, int64_t *value);
int rubato_field_real(const struct rubato_item *item, int index, double *value);
/* The text need not end in a NUL. -ENODATA: a path that could not be read, or an unnamed task. */
int rubato_field_text(const struct rubato_item *item, int index, const char **text, size_t *length);
/* Stores at most `capacity` elements, and returns how many the array has. */
int rubato_field_array(const struct rubato_item *item, int index, int64_t *values, size_t capacity);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
