/* SPDX-License-Identifier: GPL-2.0-only */
/* The events of the driver module, and with DRIVER_CHANGED those of its next version. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM driver

#if !defined(DRIVER_EVENTS_H) || defined(TRACE_HEADER_MULTI_READ)
#define DRIVER_EVENTS_H

#include <linux/tracepoint.h>

/* clang-format off */
#ifdef DRIVER_CHANGED
TRACE_EVENT(driver_state,
	TP_PROTO(int number),
	TP_ARGS(number),
	TP_STRUCT__entry(__field(u8, version) __field(s64, number)),
	TP_fast_assign(__entry->version = 2; __entry->number = number;),
	TP_printk("version=%u number=%lld", __entry->version, __entry->number));
#else
TRACE_EVENT(driver_state,
	TP_PROTO(int number),
	TP_ARGS(number),
	TP_STRUCT__entry(__field(int, number)),
	TP_fast_assign(__entry->number = number;),
	TP_printk("number=%d", __entry->number));
#endif

TRACE_EVENT(driver_numbers,
	TP_PROTO(int number),
	TP_ARGS(number),
	TP_STRUCT__entry(__field(u64, a) __field(u64, b) __field(int, c) __field(int, d)),
	TP_fast_assign(__entry->a = __entry->b = __entry->c = __entry->d = number;),
	TP_printk("%llu %llu %d %d", __entry->a, __entry->b, __entry->c, __entry->d));

TRACE_EVENT(driver_text,
	TP_PROTO(const char *text, int number),
	TP_ARGS(text, number),
	TP_STRUCT__entry(__dynamic_array(char, text, strlen(text) + 1) __field(int, number)),
	TP_fast_assign(strcpy(__get_str(text), text); __entry->number = number;),
	TP_printk("%s %d", __get_str(text), __entry->number));

/* One field of each kind, with holes between them. */
TRACE_EVENT(driver_kinds,
	TP_PROTO(int count, const struct cpumask *cpus, void *function),
	TP_ARGS(count, cpus, function),
	TP_STRUCT__entry(
		__field(s8, small)
		__field(u64, large)
		__field(u16, flags)
		__field(int, colour)
		__field(void *, function)
		__array(char, name, 12)
		__array(s16, fixed, 3)
		__dynamic_array(u32, squares, count)
		__dynamic_array(char, bytes, 3)
		__bitmask(cpus, nr_cpumask_bits)),
	TP_fast_assign(
		u32 *squares = __get_dynamic_array(squares);

		/* Perf is busy with this event, and drops that one. */
		if (count == 999)
			trace_driver_state(count);
		__entry->small = -5;
		__entry->large = U64_MAX;
		__entry->flags = 0x105;
		__entry->colour = -2;
		__entry->function = function;
		memcpy(__entry->name, "twelve bytes", 12);
		for (int i = 0; i < 3; i++)
			__entry->fixed[i] = i - 1;
		for (int i = 0; i < count; i++)
			squares[i] = i * i;
		memcpy(__get_dynamic_array(bytes), "\1\0\377", 3);
		__assign_bitmask(cpus, cpumask_bits(cpus), nr_cpumask_bits);),
	TP_printk("%d %llu %s %s %ps %.12s %d %s %s %s", __entry->small, __entry->large,
		__print_flags(__entry->flags, "|", { 1, "ONE" }, { 2, "TWO" }, { 1 << 2, "FOUR" }),
		__print_symbolic(__entry->colour, { 0, "red" }, { -2, "green" }),
		__entry->function, __entry->name, __entry->fixed[0],
		__print_array(__get_dynamic_array(squares), __get_dynamic_array_len(squares) / 4, 4),
		__print_hex(__get_dynamic_array(bytes), 3), __get_bitmask(cpus)));

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH tests/modules
#define TRACE_INCLUDE_FILE driver_events
#include <trace/define_trace.h>
/* clang-format on */
