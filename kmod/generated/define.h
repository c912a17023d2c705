/* SPDX-License-Identifier: GPL-2.0-only */
/* Before the second reading of the events' headers, which turns each class into a probe. */
#include "kmod/generated/fields.h"

#undef CREATE_TRACE_POINTS
#undef RUBATO_CLASS
#undef RUBATO_INSTANCE
#define TRACE_HEADER_MULTI_READ

/* The first reading has defined the functions of events that this kernel leaves out. */
#undef TRACE_EVENT_NOP
#undef DEFINE_EVENT_NOP
#define TRACE_EVENT_NOP(...)
#define DEFINE_EVENT_NOP(...)

/* Recording takes locks that lockdep would report, each of which would be recorded in turn. */
#ifdef CONFIG_LOCKDEP
#define RUBATO_WITHOUT_lock_acquire 1
#define RUBATO_WITHOUT_lock 1
#endif

/* In a trial, generate-probes finds these marks in the preprocessor's output. */
#ifdef RUBATO_TRIAL
#define RUBATO_INSTANCE(class, name) rubato_instance(class, TRACE_SYSTEM, name)
#define RUBATO_BEGIN_CLASS(name) rubato_region(class, name)
#define RUBATO_END_CLASS(name) rubato_fence(class, name, after) rubato_region(group, RUBATO_GROUP)
#define RUBATO_KEPT __used
#else
#define RUBATO_INSTANCE(class, name)
#define RUBATO_BEGIN_CLASS(name)
#define RUBATO_END_CLASS(name)
#define RUBATO_KEPT __maybe_unused
#endif

#define RUBATO_CLASS(name, ...) \
	__PASTE(RUBATO_CLASS_, __is_defined(RUBATO_WITHOUT_##name))(name, __VA_ARGS__)
#define RUBATO_CLASS_1(...)

/*
 * The probe has the class's own prototype, as control-flow integrity demands. Its fields start as
 * zero, since the event's code may skip some, and only they are packed: no padding is.
 */
#define RUBATO_CLASS_0(name, proto, fields, ...)                                              \
	RUBATO_BEGIN_CLASS(name)                                                              \
	static void probe_of_##name(void *rubato_data, PARAMS proto)                          \
	{                                                                                     \
		enum {                                                                        \
			rubato_bound = 0 RUBATO_EACH(BOUND, fields),                          \
			rubato_stacked = rubato_bound <= RUBATO_STACKED_MAX                   \
		};                                                                            \
		struct {                                                                      \
			RUBATO_EACH(MEMBER, fields)                                           \
		} rubato_fields = {}, *entry = &rubato_fields;                                \
		long rubato_stack[rubato_stacked ? rubato_bound / sizeof(long) + 2 : 1];      \
		u8 *rubato_start = (u8 *)rubato_stack, *rubato_at = rubato_start;             \
		u8 *rubato_limit = rubato_start + sizeof(rubato_stack);                       \
		struct rubato_room *rubato_room = NULL;                                       \
		u64 rubato_array_bytes = 0;                                                   \
                                                                                              \
		static_assert(sizeof(rubato_fields) <= RUBATO_FIELDS_MAX);                    \
		preempt_disable_notrace();                                                    \
		RUBATO_EACH(PREPARE, fields)                                                  \
		if (!rubato_stacked) {                                                        \
			rubato_room = rubato_room_enter(rubato_data, rubato_array_bytes);     \
			if (!rubato_room)                                                     \
				return;                                                       \
			rubato_at = rubato_start = rubato_room->payload;                      \
			rubato_limit = rubato_room->overrun;                                  \
		}                                                                             \
		{                                                                             \
			__VA_ARGS__;                                                          \
			RUBATO_EACH(PACK, fields)                                             \
		}                                                                             \
		if (rubato_stacked)                                                           \
			rubato_generated_write(rubato_data, rubato_start,                     \
					       rubato_at - rubato_start);                     \
		else                                                                          \
			rubato_room_leave(rubato_data, rubato_start, rubato_at);              \
	}                                                                                     \
	static const struct rubato_class class_of_##name RUBATO_KEPT = {                      \
		probe_of_##name, "" RUBATO_EACH(NAME, fields), { RUBATO_EACH(SHAPE, fields) } \
	};                                                                                    \
	RUBATO_END_CLASS(name)
