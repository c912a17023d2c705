// SPDX-License-Identifier: MIT
#include "consumer/present/text/fields.h"

#include <sys/param.h>

#include "consumer/base/text/address.h"
#include "consumer/base/text/json_write.h"
#include "consumer/format/schema/address_fields.h"
#include "consumer/present/text/frames.h"
#include "consumer/present/text/hint.h"
#include "consumer/read/item/message.h"

static char *make_label(char *to, const struct schema_field *field, bool json, bool first)
{
	if (!json)
		return put_literal(stpcpy(put_literal(to, " "), field->name), "=");
	return put_literal(stpcpy(stpcpy(to, first ? "\"" : ",\""), field->name), "\":");
}

struct class_form *class_form_new(const struct schema_class *class, bool json)
{
	size_t head = sizeof(struct class_form) + class->field_count * sizeof(struct field_form);
	size_t text_size = ESCAPE_GROWTH * strlen(class->name) + PIECE_BLOCK;
	int message = message_field(class);
	struct class_form *form;
	char *to;

	for (u32 i = 0; i < class->field_count; i++)
		text_size += strlen(class->fields[i].name) + sizeof(",\"\":");
	form = calloc(1, head + text_size);
	if (!form)
		return NULL;
	*form = (struct class_form){ .json = json,
				     .fixed_size = text_size,
				     .element_size = ESCAPE_GROWTH };
	form->shown = json || message < 0 ? class->field_count : message + 1;
	form->name.text = to = (char *)form + head;
	to = (json ? escape_json : escape_text)(to, class->name, strlen(class->name));
	form->name.length = to - form->name.text;
	for (u32 i = 0; i < class->field_count; i++) {
		const struct schema_field *field = &class->fields[i];
		char *end = make_label(to, field, json, !i);

		form->fields[i].label = (struct piece){ to, end - to };
		form->fields[i].plain = field->type == SCHEMA_INTEGER &&
					(json ? field->display != SCHEMA_REAL :
						field->display == SCHEMA_DECIMAL);
		form->fixed_size += hint_size(field) + ESCAPE_GROWTH * RUBATO_COMM_SIZE;
		if (field->display == SCHEMA_SYMBOL)
			form->fixed_size += FRAMES_SYMBOL_SIZE;
		if (field->display == SCHEMA_SOCKADDR)
			form->fixed_size += ESCAPE_GROWTH * ADDRESS_TEXT_MAX;
		if (field->type == SCHEMA_ARRAY || field->type == SCHEMA_SEQUENCE)
			form->element_size = OUTBUF_NUMBER_MAX;
		to = end;
	}
	return form;
}

size_t fields_size(const struct class_form *form, const struct rubato_item *event)
{
	size_t size = form->fixed_size + form->element_size * event->size;

	for (u32 i = 0; i < event->unread_count; i++)
		if (event->unread[i].path)
			size += event->type->class->field_count * ESCAPE_GROWTH *
				strlen(event->unread[i].path);
	return size;
}

static inline char *put_plain(char *to, const struct schema_field *field, u64 value)
{
	return field->is_signed ? put_signed(to, value) : put_unsigned(to, value);
}

static char *put_remembered(char *to, struct field_form *form, const struct schema_field *field,
			    const struct rubato_item *event, u64 value)
{
	char *end;

	if (form->recent == value && form->recent_length)
		return put_piece(to, (struct piece){ form->recent_text, form->recent_length });
	end = field->display == SCHEMA_SYMBOL ? frames_put_symbol(to, event, value) :
						put_hinted(to, field, value);
	form->recent = value;
	form->recent_length = end - to <= PIECE_BLOCK ? end - to : 0;
	memcpy(form->recent_text, to, PIECE_BLOCK);
	return end;
}

static char *put_address(char *to, enum address_form form, struct field_value value)
{
	struct socket_address address;
	char text[ADDRESS_TEXT_MAX];

	if (form == ADDRESS_HOST)
		return put_host(to, value.data, value.length);
	address = socket_address_from(value.data, value.length);
	return escape_text(to, text, put_socket_address(text, &address) - text);
}

static char *put_array(char *to, const struct schema_field *field, struct field_value value,
		       bool json)
{
	/* Names could make an element any length. */
	bool hinted = !json && !field->table;
	enum address_form form = json ? ADDRESS_NONE : field_address_form(field);

	if (form)
		return put_address(to, form, value);
	*to++ = '[';
	for (size_t i = 0; i < value.length; i++) {
		u64 element = field_load(field, value.data + i * field->size);

		*to = ',';
		to = (hinted ? put_hinted : put_plain)(to + !!i, field, element);
	}
	return put_literal(to, "]");
}

static char *put_text(char *to, const struct schema_field *field, struct field_value value,
		      bool json)
{
	if (json)
		return put_json_string(to, value.data, value.length);
	if (!value.data)
		return field->is_path ? put_hex(to, value.number) : put_literal(to, "?");
	*to++ = '"';
	return put_literal(escape_text(to, value.data, value.length), "\"");
}

static char *put_sockaddr(char *to, const struct schema_field *field, struct field_value value,
			  bool json)
{
	struct socket_address address = socket_address_from(value.data, value.length);
	char text[ADDRESS_TEXT_MAX];

	value.data = (const u8 *)text;
	value.length = put_socket_address(text, &address) - text;
	return put_text(to, field, value, json);
}

char *put_fields(char *to, struct class_form *form, const struct rubato_item *event)
{
	const struct schema_field *field = event->type->class->fields;
	struct field_form *shape = form->fields;
	const u8 *at = event->payload;

	for (u32 left = form->shown; left; left--, field++, shape++) {
		struct field_value value;

		to = put_piece(to, shape->label);
		if (likely(field->type == SCHEMA_INTEGER)) {
			u64 number = field_load(field, at);

			at += field->size;
			to = shape->plain ? put_plain(to, field, number) :
					    put_remembered(to, shape, field, event, number);
			continue;
		}
		at = field_read(event, field, at, &value);
		if (field->display == SCHEMA_SOCKADDR)
			to = put_sockaddr(to, field, value, form->json);
		else if (field->type == SCHEMA_ARRAY || field->type == SCHEMA_SEQUENCE)
			to = put_array(to, field, value, form->json);
		else
			to = put_text(to, field, value, form->json);
	}
	return to;
}
