// SPDX-License-Identifier: GPL-2.0-only
/* Events that programs and drivers write into every running trace. */
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "common/payload.h"
#include "kmod/core/event.h"
#include "kmod/core/mark.h"
#include "kmod/rubato.h"

static void write_everywhere(u32 id, const void *data, u32 size, const char *text)
{
	struct rubato_trace *trace;

	preempt_disable_notrace();
	rubato_for_each_trace(trace)
		if (rubato_trace_is_running(trace))
			rubato_event_write_text(&trace->marks[id - RUBATO_ID_MARK], data, size,
						text, RUBATO_MARK_MAX);
	preempt_enable_notrace();
}

void rubato_mark(const char *text)
{
	struct rubato_mark mark = { RUBATO_MARK_POINT };

	write_everywhere(RUBATO_ID_MARK, &mark, sizeof(mark), text);
}
EXPORT_SYMBOL_GPL(rubato_mark);

void rubato_value(const char *name, s64 value)
{
	struct rubato_value event = { value };

	write_everywhere(RUBATO_ID_VALUE, &event, sizeof(event), name);
}
EXPORT_SYMBOL_GPL(rubato_value);

void rubato_mark_written(const char *text)
{
	struct rubato_mark mark = { RUBATO_MARK_POINT };

	if (text[0] == RUBATO_MARK_BEGIN_BYTE)
		mark.kind = RUBATO_MARK_BEGIN;
	if (text[0] == RUBATO_MARK_END_BYTE)
		mark.kind = RUBATO_MARK_END;
	write_everywhere(RUBATO_ID_MARK, &mark, sizeof(mark),
			 text + (mark.kind != RUBATO_MARK_POINT));
}

ssize_t rubato_mark_write(struct file *file, const char __user *text, size_t size, loff_t *offset)
{
	size_t length = size;
	char *copy;

	if (!size)
		return 0;
	if (size > RUBATO_MARK_MAX)
		return -EMSGSIZE;
	copy = memdup_user_nul(text, size);
	if (IS_ERR(copy))
		return PTR_ERR(copy);

	if (copy[length - 1] == '\n' || copy[length - 1] == '\0')
		copy[--length] = '\0';
	if (strlen(copy) != length) {
		kfree(copy);
		return -EINVAL;
	}
	rubato_mark_written(copy);
	kfree(copy);
	return size;
}
