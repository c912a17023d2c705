// SPDX-License-Identifier: MIT
#include "consumer/present/text/strace/values.h"

#include <signal.h>

#include "consumer/base/text/address.h"
#include "consumer/format/schema/syscall_fields.h"
#include "consumer/present/text/hint.h"

#define CUT "..."
#define POLLED_MAX 16 /* that are shown */
#define STATUS_CONTINUED 0xffff
#define STATUS_STOPPED 0x7f
#define STATUS_DUMPED 0x80

unsigned int pointed_arguments(const struct schema_class *class)
{
	unsigned int arguments = 0;

	for (u32 i = 0; i < class->field_count; i++)
		if (class->fields[i].pointer)
			arguments |= 1U << (class->fields[i].pointer - 1);
	return arguments;
}

size_t arguments_size(const struct schema_class *class)
{
	size_t size = DESCRIPTOR_SIZE + ESCAPE_GROWTH * ADDRESS_TEXT_MAX;

	for (u32 i = 0; i < class->field_count; i++) {
		const struct schema_field *field = &class->fields[i];
		size_t one = SCHEMA_NAME_MAX + DESCRIPTOR_SIZE + hint_size(field);

		size += field->type == SCHEMA_SEQUENCE ? POLLED_MAX * one : one;
	}
	return size;
}

char *put_signal_name(char *to, s64 number)
{
	const char *name = number > 0 && number < NSIG ? sigabbrev_np((int)number) : NULL;

	if (!name)
		return put_signed(to, number);
	/* The C library prefers its other name. */
	return stpcpy(put_literal(to, "SIG"), number == SIGIO ? "IO" : name);
}

static char *put_quoted(char *to, const void *text, size_t length)
{
	return put_literal(escape_text(put_literal(to, "\""), text, length), "\"");
}

static char *put_pointer(char *to, u64 value)
{
	return value ? put_hex(to, value) : put_literal(to, "NULL");
}

static char *put_descriptor(char *to, const struct call_event *event,
			    const struct schema_field *field, u64 value)
{
	/* Older traces have some of them unsigned. */
	to = field->table ? put_hinted(to, field, value) : put_signed(to, (s32)value);
	return put_descriptor_name(to, event->model, event->actor, (s32)value);
}

static char *put_integer(char *to, const struct schema_field *field, u64 value)
{
	if (field->display == SCHEMA_DECIMAL)
		return field->is_signed ? put_signed(to, (s64)value) : put_unsigned(to, value);
	return field->display == SCHEMA_HEX ? put_pointer(to, value) : put_hinted(to, field, value);
}

char *put_argument(char *to, const struct call_event *event, const struct arguments *arguments,
		   u32 index)
{
	const struct schema_field *field = &arguments->fields[index];
	struct field_value text;

	if (field->type == SCHEMA_STRING) {
		text = field_get(event->item, index);
		return text.data ? put_quoted(to, text.data, text.length) :
				   put_pointer(to, text.number);
	}
	if (arguments->is_descriptor[index])
		return put_descriptor(to, event, field, arguments->values[index]);
	return put_integer(to, field, arguments->values[index]);
}

/* What pointers lead to */

/* Undoes the quoting of one word. Returns where the next begins. */
static const char *put_word(char **to, const char *at, const char *end)
{
	bool quoted = false;

	*(*to)++ = '"';
	while (at < end && (quoted || *at != ' ')) {
		size_t plain = MIN(strcspn(at, quoted ? "'" : "' \\"), (size_t)(end - at));

		*to = escape_text(*to, at, plain);
		at += plain;
		if (*at == '\'') {
			quoted = !quoted;
			at++;
		} else if (*at == '\\' && ++at < end) {
			*to = escape_text(*to, at++, 1);
		}
	}
	*(*to)++ = '"';
	return at + (at < end);
}

static char *put_command_line(char *to, struct field_value line)
{
	const char *start = (const char *)line.data, *end = start + line.length;

	*to++ = '[';
	for (const char *at = start; at < end;) {
		if (at != start)
			to = put_literal(to, ", ");
		if (!strcmp(at, CUT))
			return put_literal(to, CUT "]");
		at = put_word(&to, at, end);
	}
	return put_literal(to, "]");
}

static char *put_local_address(char *to, const struct socket_address *address)
{
	char text[ADDRESS_TEXT_MAX];
	size_t length = put_socket_address(text, address) - text;
	bool abstract = length && !*address->local.sun_path;

	to = put_literal(to, "AF_UNIX");
	if (!length)
		return to;
	to = stpcpy(to, abstract ? ", sun_path=@" : ", sun_path=");
	return put_quoted(to, text + abstract, length - abstract);
}

static char *put_address(char *to, struct field_value bytes)
{
	const struct socket_address address = socket_address_from(bytes.data, bytes.length);

	to = put_literal(to, "{sa_family=");
	if (!address.family) {
		to = put_literal(to, "AF_UNSPEC");
	} else if (!address.is_whole) {
		to = put_literal(put_unsigned(to, address.family), ", " CUT);
	} else if (address.family == AF_UNIX) {
		to = put_local_address(to, &address);
	} else if (address.family == AF_NETLINK) {
		to += sprintf(to, "AF_NETLINK, nl_pid=%d, nl_groups=%#08x",
			      (int)address.netlink.pid, address.netlink.groups);
	} else if (address.family == AF_INET) {
		to = put_literal(to, "AF_INET, sin_port=htons(");
		to = put_unsigned(to, ntohs(address.in.sin_port));
		to = put_literal(to, "), sin_addr=inet_addr(\"");
		to = put_literal(put_host(to, &address.in.sin_addr, sizeof(struct in_addr)), "\")");
	} else {
		to += sprintf(to,
			      "AF_INET6, sin6_port=htons(%u), sin6_flowinfo=htonl(%u), "
			      "inet_pton(AF_INET6, \"",
			      ntohs(address.in6.sin6_port), ntohl(address.in6.sin6_flowinfo));
		to = put_host(to, &address.in6.sin6_addr, sizeof(struct in6_addr));
		to += sprintf(to, "\", &sin6_addr), sin6_scope_id=%u", address.in6.sin6_scope_id);
	}
	return put_literal(to, "}");
}

static char *put_time(char *to, u64 ns, bool in_microseconds)
{
	to = put_unsigned(put_literal(to, "{tv_sec="), ns / NS_PER_SECOND);
	if (in_microseconds)
		to = put_unsigned(put_literal(to, ", tv_usec="), ns % NS_PER_SECOND / US);
	else
		to = put_unsigned(put_literal(to, ", tv_nsec="), ns % NS_PER_SECOND);
	return put_literal(to, "}");
}

static char *put_status(char *to, u32 status)
{
	u32 low = status & 0x7f, high = status >> 8 & 0xff;

	if (status == STATUS_CONTINUED)
		return put_literal(to, "[{WIFCONTINUED(s)}]");
	if (!low)
		to = put_unsigned(put_literal(to, "[{WIFEXITED(s) && WEXITSTATUS(s) == "), high);
	else if (low == STATUS_STOPPED)
		to = put_signal_name(put_literal(to, "[{WIFSTOPPED(s) && WSTOPSIG(s) == "), high);
	else
		to = put_signal_name(put_literal(to, "[{WIFSIGNALED(s) && WTERMSIG(s) == "), low);
	if (low != STATUS_STOPPED && status & STATUS_DUMPED)
		to = put_literal(to, " && WCOREDUMP(s)");
	return put_literal(to, "}]");
}

/* The field after that of the descriptors has their events. */
static char *put_polled(char *to, const struct call_event *event, u32 index)
{
	const struct schema_field *field = &event->item->type->class->fields[index];
	struct field_value fds = field_get(event->item, index);
	struct field_value events = field_get(event->item, index + 1);
	u32 count = MIN(MIN(fds.length, events.length), POLLED_MAX);

	*to++ = '[';
	for (size_t i = 0; i < count; i++) {
		u64 fd = field_load(field, fds.data + i * field->size);

		to = put_descriptor(stpcpy(to, i ? ", {fd=" : "{fd="), event, field, fd);
		if ((s32)fd >= 0)
			to = put_hinted(put_literal(to, ", events="), field + 1,
					field_load(field + 1, events.data + i * field[1].size));
		*to++ = '}';
	}
	return stpcpy(to, event->elements > count ? ", " CUT "]" : "]");
}

static bool ends_with(const char *name, const char *end)
{
	return strlen(name) >= strlen(end) && !strcmp(name + strlen(name) - strlen(end), end);
}

static char *put_member(char *to, const struct call_event *event, const struct schema_field *field,
			u64 value)
{
	if (ends_with(field->name, "_ns"))
		return put_time(to, value, event->habit->in_microseconds);
	if (ends_with(field->name, "sa_handler") && value <= (uintptr_t)SIG_IGN)
		return stpcpy(to, value ? "SIG_IGN" : "SIG_DFL");
	if (ends_with(field->name, "_size") && !value)
		return put_literal(to, "0");
	if (syscall_field_is_descriptor(field))
		return put_descriptor(to, event, field, value);
	return put_integer(to, field, value);
}

/* A member has strace's name, but for "old_" before it and "_ns" after it. */
static char *put_label(char *to, const char *name)
{
	if (!strncmp(name, "old_", strlen("old_")))
		name += strlen("old_");
	to = put_bytes(to, name, strlen(name) - (ends_with(name, "_ns") ? strlen("_ns") : 0));
	return put_literal(to, "=");
}

static char *put_members(char *to, const struct call_event *event, u32 first)
{
	const struct schema_class *class = event->item->type->class;
	const struct schema_field *fields = class->fields;
	bool is_list = name_is_among(fields[first].name, " first_fd value ");

	*to++ = is_list ? '[' : '{';
	for (u32 i = first; i < class->field_count; i++) {
		if (fields[i].pointer != fields[first].pointer || fields[i].type != SCHEMA_INTEGER)
			break;
		if (i != first)
			to = put_literal(to, ", ");
		if (!is_list)
			to = put_label(to, fields[i].name);
		to = put_member(to, event, &fields[i], field_number(event->item, i));
	}
	return stpcpy(to, is_list ? "]" : "}");
}

char *put_pointed(char *to, const struct call_event *event, u32 index)
{
	const struct schema_class *class = event->item->type->class;
	const struct schema_field *field = class->fields;
	struct field_value value;
	u32 first;

	while (field->pointer != index + 1)
		field++;
	first = field - class->fields;
	value = field_get(event->item, first);
	if (field->type == SCHEMA_STRING && value.data)
		return put_command_line(to, value);
	if (field->display == SCHEMA_SOCKADDR && event->habit->has_message)
		return put_literal(put_address(put_literal(to, "{msg_name="), value), ", " CUT "}");
	if (field->display == SCHEMA_SOCKADDR)
		return put_address(to, value);
	if (field->type == SCHEMA_SEQUENCE && first + 1 < class->field_count &&
	    field[1].type == SCHEMA_SEQUENCE)
		return put_polled(to, event, first);
	if (!strcmp(field->name, "status"))
		return put_status(to, value.number);
	if (field->type == SCHEMA_INTEGER &&
	    name_is_among(field->name, " old_signals signals timeout_ns "))
		return put_member(to, event, field, value.number);
	return put_members(to, event, first);
}
