/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The words in which the kernel's headers describe an event's fields. A class that uses any other
 * does not compile, and so is left to the bridge.
 *
 * The fields become a sequence, (FORM, type, name, length, source)(FORM, ...)..., and each form has
 * a macro for each step of the probe in define.h:
 *
 *   MEMBER   what the event's own code assigns to
 *   PREPARE  runs before that code
 *   PACK     adds the field to the payload, as the bridge would
 *   SHAPE    says how it does so
 *   BOUND    the most bytes that it adds, or more than RUBATO_STACKED_MAX
 *   NAME     for the check against the running kernel
 */
#include "kmod/generated/class.h"

#define TP_STRUCT__entry(...) __VA_ARGS__
#define TP_fast_assign(...) __VA_ARGS__
#define __entry entry

#define RUBATO_IS_CHAR(type) __builtin_types_compatible_p(type, char)

/* A number, a pointer or a struct */

#define __field(type, name) (VALUE, type, name, , )
#define __field_ext(type, name, filter) __field(type, name)
#define __field_struct __field
#define __field_struct_ext __field_ext

/* A compiler that cannot clear a struct's padding leaves its class to the bridge. */
#if __has_builtin(__builtin_clear_padding)
#define RUBATO_CLEAR_PADDING(value) __builtin_clear_padding(&(value))
#else
#define RUBATO_CLEAR_PADDING(value) \
	BUILD_BUG_ON(__builtin_classify_type(value) == __builtin_classify_type((atomic_t){}))
#endif

#define RUBATO_PUT(value)                                     \
	__builtin_memcpy(rubato_at, &(value), sizeof(value)); \
	rubato_at += sizeof(value);

#define RUBATO_MEMBER_VALUE(type, name, ...) type name;
#define RUBATO_PREPARE_VALUE(...)
#define RUBATO_PACK_VALUE(type, name, ...)        \
	RUBATO_CLEAR_PADDING(rubato_fields.name); \
	RUBATO_PUT(rubato_fields.name)
#define RUBATO_SHAPE_VALUE(type, ...) { RUBATO_COPY_BYTES, sizeof(type) },
#define RUBATO_BOUND_VALUE(type, ...) +sizeof(type)
#define RUBATO_NAME_VALUE(type, name, ...) #name " "

/* An array of fixed length */

#define __array(type, name, length) (ARRAY, type, name, length, )

#define RUBATO_MEMBER_ARRAY(type, name, length, ...) type name[length];
#define RUBATO_PREPARE_ARRAY(...)
#define RUBATO_PACK_ARRAY(type, name, length, ...)                                     \
	if (RUBATO_IS_CHAR(type)) {                                                    \
		rubato_at = rubato_put_text(rubato_at, rubato_limit,                   \
					    (const char *)rubato_fields.name, length); \
	} else {                                                                       \
		RUBATO_PACK_VALUE(type, name)                                          \
	}
#define RUBATO_SHAPE_ARRAY(type, name, length, ...) \
	{ RUBATO_IS_CHAR(type) ? RUBATO_COPY_CHARS : RUBATO_COPY_BYTES, sizeof(type[length]) },
#define RUBATO_BOUND_ARRAY(type, name, length, ...) +sizeof(type[length]) + RUBATO_IS_CHAR(type)
#define RUBATO_NAME_ARRAY RUBATO_NAME_VALUE

/* A string, which stays where it is until it is packed */

#define __string(name, source) (STRING, char, name, SIZE_MAX, source)
#define __string_len(name, source, length) (STRING, char, name, length, source)

/* Older kernels name the source a second time. */
#define RUBATO_SECOND(first, second, ...) second
#define __assign_str(name, source...)                                                     \
	rubato_fields.text_##name =                                                       \
		(const char *)(RUBATO_SECOND(, ##source, rubato_fields.source_##name)) ?: \
											 "(null)";
#define __assign_str_len(name, source, length) \
	(rubato_fields.text_##name = (const char *)(source), rubato_fields.length_##name = (length))

#define RUBATO_MEMBER_STRING(type, name, ...)    \
	const char *source_##name, *text_##name; \
	size_t length_##name;
#define RUBATO_PREPARE_STRING(type, name, length, source)     \
	rubato_fields.source_##name = (const char *)(source); \
	rubato_fields.text_##name = "";                       \
	rubato_fields.length_##name = (length);
#define RUBATO_PACK_STRING(type, name, ...)                                             \
	rubato_at = rubato_put_text(rubato_at, rubato_limit, rubato_fields.text_##name, \
				    rubato_fields.length_##name);
#define RUBATO_SHAPE_STRING(...) { RUBATO_COPY_STRING, sizeof(u32) },
#define RUBATO_BOUND_STRING(...) +RUBATO_STACKED_MAX + 1
#define RUBATO_NAME_STRING RUBATO_NAME_VALUE

/* An array whose length the event computes. It is in the room. */

#define __dynamic_array(type, name, length) (DYNAMIC, type, name, length, )
#define __bitmask(name, bits) __dynamic_array(unsigned long, name, BITS_TO_LONGS(bits))
#define __cpumask(name) __bitmask(name, nr_cpumask_bits)
#define __sockaddr(name, length) __dynamic_array(u8, name, length)

#define __get_dynamic_array(name) ((void *)rubato_room->arrays + rubato_fields.offset_##name)
#define __get_dynamic_array_len(name) (rubato_fields.size_##name)
#define __get_str(name) ((char *)__get_dynamic_array(name))
#define __get_bitmask __get_str
#define __get_cpumask __get_str
#define __get_sockaddr(name) ((struct sockaddr *)__get_dynamic_array(name))
#define __assign_sockaddr(name, source, size) memcpy(__get_dynamic_array(name), source, size)
#define __assign_bitmask(name, source, bits) \
	memcpy(__get_dynamic_array(name), source, BITS_TO_LONGS(bits) * sizeof(long))
#define __assign_cpumask(name, source) __assign_bitmask(name, source, nr_cpumask_bits)

#define RUBATO_MEMBER_DYNAMIC(type, name, ...) u32 offset_##name, count_##name, size_##name;
#define RUBATO_PREPARE_DYNAMIC(type, name, length, ...)                        \
	rubato_fields.offset_##name = rubato_array_bytes;                      \
	rubato_fields.count_##name = (length);                                 \
	rubato_fields.size_##name = rubato_fields.count_##name * sizeof(type); \
	rubato_array_bytes += ALIGN((u64)rubato_fields.count_##name * sizeof(type), sizeof(u64));
#define RUBATO_PACK_DYNAMIC(type, name, ...)                                                     \
	if (RUBATO_IS_CHAR(type))                                                                \
		rubato_at = rubato_put_text(rubato_at, rubato_limit, __get_str(name),            \
					    rubato_fields.size_##name);                          \
	else                                                                                     \
		rubato_at = rubato_put_array(rubato_at, rubato_limit, __get_dynamic_array(name), \
					     rubato_fields.size_##name,                          \
					     rubato_fields.count_##name);
#define RUBATO_SHAPE_DYNAMIC(type, ...)                                  \
	{ RUBATO_IS_CHAR(type) ? RUBATO_COPY_STRING : RUBATO_COPY_ARRAY, \
	  RUBATO_IS_CHAR(type) ? sizeof(u32) : sizeof(type) },
#define RUBATO_BOUND_DYNAMIC RUBATO_BOUND_STRING
#define RUBATO_NAME_DYNAMIC RUBATO_NAME_VALUE

/* The end of the sequence */

#define RUBATO_MEMBER_END(...)
#define RUBATO_PREPARE_END(...)
#define RUBATO_PACK_END(...)
#define RUBATO_SHAPE_END(...)
#define RUBATO_BOUND_END(...)
#define RUBATO_NAME_END(...)

/* Expands one step for each field. A macro cannot name itself, so two take turns. */
#define RUBATO_EACH(step, fields) RUBATO_EXPAND(RUBATO_##step##_ODD fields(END, , ))
#define RUBATO_EXPAND(...) __VA_ARGS__
#define RUBATO_AFTER_VALUE(next) next
#define RUBATO_AFTER_ARRAY(next) next
#define RUBATO_AFTER_STRING(next) next
#define RUBATO_AFTER_DYNAMIC(next) next
#define RUBATO_AFTER_END(next)
#define RUBATO_TURN(step, next, form, ...) \
	RUBATO_##step##_##form(__VA_ARGS__) RUBATO_AFTER_##form(RUBATO_##step##_##next)

#define RUBATO_MEMBER_ODD(...) RUBATO_TURN(MEMBER, EVEN, __VA_ARGS__)
#define RUBATO_MEMBER_EVEN(...) RUBATO_TURN(MEMBER, ODD, __VA_ARGS__)
#define RUBATO_PREPARE_ODD(...) RUBATO_TURN(PREPARE, EVEN, __VA_ARGS__)
#define RUBATO_PREPARE_EVEN(...) RUBATO_TURN(PREPARE, ODD, __VA_ARGS__)
#define RUBATO_PACK_ODD(...) RUBATO_TURN(PACK, EVEN, __VA_ARGS__)
#define RUBATO_PACK_EVEN(...) RUBATO_TURN(PACK, ODD, __VA_ARGS__)
#define RUBATO_SHAPE_ODD(...) RUBATO_TURN(SHAPE, EVEN, __VA_ARGS__)
#define RUBATO_SHAPE_EVEN(...) RUBATO_TURN(SHAPE, ODD, __VA_ARGS__)
#define RUBATO_BOUND_ODD(...) RUBATO_TURN(BOUND, EVEN, __VA_ARGS__)
#define RUBATO_BOUND_EVEN(...) RUBATO_TURN(BOUND, ODD, __VA_ARGS__)
#define RUBATO_NAME_ODD(...) RUBATO_TURN(NAME, EVEN, __VA_ARGS__)
#define RUBATO_NAME_EVEN(...) RUBATO_TURN(NAME, ODD, __VA_ARGS__)
