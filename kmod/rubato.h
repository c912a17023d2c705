/* SPDX-License-Identifier: GPL-2.0-only */
/* What other modules and platform code can ask of Rubato. */
#ifndef RUBATO_H
#define RUBATO_H

#include <linux/list.h>
#include <linux/stdarg.h>
#include <linux/types.h>

struct module;

/**
 * struct rubato_counter - a source of timestamps
 * @name: for --counter: up to 31 letters, digits, '-' and '_'
 * @owner: THIS_MODULE; a trace that uses the counter holds it
 * @read: returns this CPU's count. Runs in any context, NMI too, with preemption off, so it
 *	must take no lock and hit no tracepoint.
 * @enable: optional; runs before the first trace uses the counter, and may sleep
 * @disable: optional; runs after the last one has ended
 * @max_hz: its rate, or the highest that it ever has. Error bounds rest on this.
 * @width: 16 to 64 bits, and enough to last four jiffies at @max_hz
 * @scales: it counts at the frequency that cpufreq reports for its CPU
 * @stops_in_idle: it may stop or be reset while its CPU is idle
 * @shared: it reads the same on every CPU; it then neither scales nor stops
 * @announced: its rate changes only between cpufreq's PRECHANGE and POSTCHANGE notifications,
 *	and the driver has no fast switch. That makes error bounds much tighter.
 */
struct rubato_counter {
	const char *name;
	struct module *owner;
	u64 (*read)(void);
	int (*enable)(void);
	void (*disable)(void);
	u64 max_hz;
	unsigned int width;
	bool scales;
	bool stops_in_idle;
	bool shared;
	bool announced;

	/* private: */
	struct list_head node;
	unsigned int users;
};

/* Returns -EINVAL if the description cannot be right, or -EEXIST if the name is taken. */
int rubato_counter_register(struct rubato_counter *counter);
/* From the owner's exit function, when no trace can be using the counter. */
void rubato_counter_unregister(struct rubato_counter *counter);

/**
 * struct rubato_meter - measures the frequency where the hardware picks it by itself
 * @read: gives two counts of this CPU that run only while it is busy, @actual at its real
 *	frequency and @reference at @reference_khz. Runs in any context, NMI too, up to
 *	4,000 times a second.
 * @reference_khz: see @read
 */
struct rubato_meter {
	void (*read)(u64 *actual, u64 *reference);
	u32 reference_khz;
};

/* Takes the place of x86's APERF and MPERF. Returns -EBUSY if another is registered. */
int rubato_meter_register(const struct rubato_meter *meter);
void rubato_meter_unregister(const struct rubato_meter *meter);

/* Both write an event into every running trace, from any context. Text is cut at 1,024 bytes. */
void rubato_mark(const char *text);
void rubato_value(const char *name, s64 value);

/**
 * rubato_printk() - write a message into every running trace, from any context
 * @...: a format and its arguments, as for printk() but with no level
 *
 * Integers and strings are stored raw, and formatted when the trace is read. A message with any
 * other conversion is formatted at once. Either is cut at about 600 bytes.
 */
#define rubato_printk(...) rubato_printk_at(__FILE__, __LINE__, __VA_ARGS__)
#define rubato_vprintk(format, arguments) rubato_vprintk_at(__FILE__, __LINE__, format, arguments)

__printf(3, 4) void rubato_printk_at(const char *file, unsigned int line, const char *format, ...);
__printf(3, 0) void rubato_vprintk_at(const char *file, unsigned int line, const char *format,
				      va_list arguments);

#endif
