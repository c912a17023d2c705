// SPDX-License-Identifier: GPL-2.0-only
/*
 * Each write to a trace_marker becomes a mark. Ftrace hands a copy to whoever has asked for one, so
 * none of its settings changes, and another tracer still gets the write.
 */
#include <linux/percpu.h>
#include <linux/trace.h>
#include <linux/trace_events.h>

#include "common/own_task.h"
#include "kmod/core/mark.h"
#include "kmod/core/part.h"

/* As the format of ftrace:print describes it. */
struct marker_entry {
	struct trace_entry common;
	unsigned long ip;
	char text[];
};

/* For the text without its newline. Only tasks write markers, and with preemption off. */
static char __percpu *texts;

static void on_marker(struct trace_export *export, const void *data, unsigned int size)
{
	const struct marker_entry *entry = data;
	char *text = this_cpu_ptr(texts);
	u32 length;

	/* Rubato writes to the files of the other recorder what it has given us already. */
	if (size <= sizeof(*entry) || rubato_is_own_task(current->comm))
		return;
	length = strnlen(entry->text, size - sizeof(*entry));
	if (length && entry->text[length - 1] == '\n')
		length--;
	length = min_t(u32, length, RUBATO_MARK_MAX);
	memcpy(text, entry->text, length);
	text[length] = '\0';
	rubato_mark_written(text);
}

static struct trace_export export = { .write = on_marker, .flags = TRACE_EXPORT_MARKER };

/* Once and for all, since it patches the kernel's code and so interrupts every CPU. */
static void marker_init(void)
{
	texts = __alloc_percpu(RUBATO_MARK_MAX + 1, sizeof(long));
	if (texts)
		register_ftrace_export(&export);
	else
		pr_warn("rubato: no memory, so writes to trace_marker are not recorded\n");
}

static void marker_exit(void)
{
	if (!texts)
		return;
	unregister_ftrace_export(&export);
	/* Ftrace walks its list with preemption off, and waits for nobody. */
	synchronize_rcu();
	free_percpu(texts);
}

const struct rubato_part rubato_marker_part = { .init = marker_init, .exit = marker_exit };
