/* SPDX-License-Identifier: MIT */
/*
 * A plug-in is a shared object that defines `rubato_plugin`. It reads events with the rubato_item_
 * and rubato_field_ functions of <rubato/rubato.h>, and links with nothing: its host has them all.
 *
 *	cc -shared -fPIC -o mine.so mine.c && rubato analyse --plugin ./mine.so
 *
 * Each plug-in has a process to itself, so static variables are all the state that it needs. Call
 * the functions below only from the thread that called you.
 */
#ifndef RUBATO_PLUGIN_H
#define RUBATO_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* A host runs plug-ins of its own version and of every earlier one. */
#define RUBATO_PLUGIN_VERSION 1

#define RUBATO_PLUGIN_TICK_NS 10000000

struct rubato_item;

enum rubato_option_type {
	RUBATO_OPTION_TEXT, /* const char * */
	RUBATO_OPTION_FLAG, /* int */
	RUBATO_OPTION_NUMBER, /* uint64_t, as are the rest */
	RUBATO_OPTION_SIZE, /* bytes */
	RUBATO_OPTION_TIME, /* nanoseconds */
	RUBATO_OPTION_FREQUENCY /* kHz */
};

struct rubato_option {
	const char *name;
	enum rubato_option_type type;
	void *value; /* set before init(), if the user gave the option */
	const char *help;
};

/* Only run() is required. A function that returns a negative number ends the plug-in. */
struct rubato_plugin {
	unsigned int version; /* RUBATO_PLUGIN_VERSION */
	const char *summary;
	const char *events; /* globs, as for `rubato print -e`; NULL for all events */
	const struct rubato_option *options; /* ends with one that has no name */
	int (*init)(void);
	/* Gets each event, and each loss, in time order. The item is valid until it returns. */
	int (*run)(const struct rubato_item *item);
	/* Every RUBATO_PLUGIN_TICK_NS of the trace's time, with or without events. */
	int (*tick)(uint64_t time);
	/* At the end, or when the plug-in is unloaded; not after a failure. */
	int (*cleanup)(void);
};

extern const struct rubato_plugin rubato_plugin;

/* For the three settings, a `value` of 0 puts back what the machine had. */
enum rubato_advice_kind {
	RUBATO_ADVICE_MARK = 1, /* puts `text` into the trace */
	RUBATO_ADVICE_ALERT, /* the same, and into the recorder's log */
	RUBATO_ADVICE_SNAPSHOT, /* of the flight recorder that `text` names */
	RUBATO_ADVICE_PAUSE,
	RUBATO_ADVICE_RESUME,
	RUBATO_ADVICE_FREQUENCY_FLOOR, /* `value` kHz for `cpu` */
	RUBATO_ADVICE_FREQUENCY_CAP,
	RUBATO_ADVICE_READAHEAD, /* `value` bytes; `text` is a device, or a file on it */
	RUBATO_ADVICE_PREFETCH, /* `value` bytes from `offset` of the file `text` */
	RUBATO_ADVICE_DROP_CACHE /* the same, where a `value` of 0 reaches the file's end */
};

#define RUBATO_ALL_CPUS (-1)
#define RUBATO_ADVICE_TEXT_MAX 768

/* What a kind does not use is zero. Paths are absolute. */
struct rubato_advice {
	enum rubato_advice_kind kind;
	int cpu;
	uint64_t value;
	uint64_t offset;
	const char *text;
};

/*
 * Sends advice to the traced machine, which may refuse it: the verdict is a mark in the trace.
 * On a stored trace the advice is only printed. -EINVAL: it is malformed, or its text too long.
 */
int rubato_plugin_advise(const struct rubato_advice *advice);

/* Prints a line of results after the plug-in's name, with control characters escaped. */
void rubato_plugin_print(const char *format, ...) __attribute__((__format__(__printf__, 1, 2)));
/* Says why the plug-in cannot go on. Return its result, which is negative. */
int rubato_plugin_fail(const char *format, ...) __attribute__((__format__(__printf__, 1, 2)));

struct rubato_frame {
	uint64_t address;
	const char *symbol; /* or NULL */
	const char *object; /* "kernel", a module's name, a file's path, or NULL */
};

/*
 * Stores at most `capacity` frames of the event's stack, the innermost first, and returns how many.
 * Their names are valid as long as the item.
 */
size_t rubato_plugin_stack(const struct rubato_item *item, struct rubato_frame *frames,
			   size_t capacity);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
