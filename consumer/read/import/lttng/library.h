/* SPDX-License-Identifier: MIT */
/* libbabeltrace2 brings GLib with it, so it is loaded only when a trace needs it. */
#ifndef RUBATO_LTTNG_LIBRARY_H
#define RUBATO_LTTNG_LIBRARY_H

#include <babeltrace2/babeltrace.h>

#include "consumer/base/error.h"

/* Without their "bt_". */
#define LIBRARY_FUNCTIONS(X)                                            \
	X(clock_class_get_frequency)                                    \
	X(clock_class_get_offset)                                       \
	X(clock_snapshot_get_value)                                     \
	X(component_sink_borrow_input_port_by_index_const)              \
	X(component_source_borrow_output_port_by_index_const)           \
	X(component_source_get_output_port_count)                       \
	X(current_thread_take_error)                                    \
	X(error_borrow_cause_by_index)                                  \
	X(error_cause_get_message)                                      \
	X(error_get_cause_count)                                        \
	X(error_release)                                                \
	X(event_borrow_class_const)                                     \
	X(event_borrow_common_context_field_const)                      \
	X(event_borrow_payload_field_const)                             \
	X(event_class_borrow_payload_field_class_const)                 \
	X(event_class_get_id)                                           \
	X(event_class_get_name)                                         \
	X(field_array_borrow_element_field_by_index_const)              \
	X(field_array_get_length)                                       \
	X(field_class_array_borrow_element_field_class_const)           \
	X(field_class_array_static_get_length)                          \
	X(field_class_get_type)                                         \
	X(field_class_integer_get_field_value_range)                    \
	X(field_class_integer_get_preferred_display_base)               \
	X(field_class_structure_borrow_member_by_index_const)           \
	X(field_class_structure_get_member_count)                       \
	X(field_class_structure_member_borrow_field_class_const)        \
	X(field_class_structure_member_get_name)                        \
	X(field_integer_signed_get_value)                               \
	X(field_integer_unsigned_get_value)                             \
	X(field_string_get_length)                                      \
	X(field_string_get_value)                                       \
	X(field_structure_borrow_member_field_by_index_const)           \
	X(graph_add_simple_sink_component)                              \
	X(graph_add_source_component)                                   \
	X(graph_connect_ports)                                          \
	X(graph_create)                                                 \
	X(graph_put_ref)                                                \
	X(graph_run_once)                                               \
	X(logging_set_global_level)                                     \
	X(message_discarded_events_get_count)                           \
	X(message_event_borrow_default_clock_snapshot_const)            \
	X(message_event_borrow_event_const)                             \
	X(message_get_type)                                             \
	X(message_iterator_next)                                        \
	X(message_packet_beginning_borrow_default_clock_snapshot_const) \
	X(message_packet_beginning_borrow_packet_const)                 \
	X(message_packet_end_borrow_default_clock_snapshot_const)       \
	X(message_put_ref)                                              \
	X(message_stream_beginning_borrow_stream_const)                 \
	X(packet_borrow_context_field_const)                            \
	X(plugin_borrow_source_component_class_by_name_const)           \
	X(plugin_find)                                                  \
	X(stream_borrow_class_const)                                    \
	X(stream_borrow_trace_const)                                    \
	X(stream_class_borrow_default_clock_class_const)                \
	X(stream_class_borrow_event_class_by_index_const)               \
	X(stream_class_borrow_event_common_context_field_class_const)   \
	X(stream_class_borrow_packet_context_field_class_const)         \
	X(stream_class_get_event_class_count)                           \
	X(stream_class_get_id)                                          \
	X(stream_class_packets_have_beginning_default_clock_snapshot)   \
	X(stream_class_packets_have_end_default_clock_snapshot)         \
	X(stream_get_name)                                              \
	X(trace_borrow_environment_entry_value_by_name_const)           \
	X(value_array_append_string_element)                            \
	X(value_get_type)                                               \
	X(value_integer_signed_get)                                     \
	X(value_map_create)                                             \
	X(value_map_insert_empty_array_entry)                           \
	X(value_put_ref)                                                \
	X(value_string_get)

struct babeltrace {
#define DECLARE(name) __typeof__(bt_##name) *name;
	LIBRARY_FUNCTIONS(DECLARE)
#undef DECLARE
	const bt_plugin *plugin;
	const bt_component_class_source *ctf_source;
};

/* Is filled in by library_load(), and stays. */
extern struct babeltrace bt;

int library_load(struct error *error);

/* Describes the library's last failure in this thread, and has it forget that. */
int library_failure(struct error *error);

/* In version 2.0, a string that is empty still points to the one that was there before. */
static inline const char *library_string(const bt_field *field)
{
	return bt.field_string_get_length(field) ? bt.field_string_get_value(field) : "";
}

/* Of a structure's class, which may be NULL. Returns -1 unless it has one of this name and type. */
int library_find_member(const bt_field_class *structure, const char *name,
			bt_field_class_type type);

#endif
