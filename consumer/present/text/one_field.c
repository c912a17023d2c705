// SPDX-License-Identifier: MIT
#include "consumer/present/text/one_field.h"

#include "consumer/present/text/fields.h"

/* It prints an event that has only this field, and takes the label off. */
void one_field_write(struct outbuf *output, const struct rubato_item *event, u32 index, bool json)
{
	const struct schema_field *field = &event->type->class->fields[index];
	const struct schema_class class = { RUBATO_ID_FIRST_FREE, .name = "", .fields = field, 1,
					    .short_name = "" };
	CLEANUP(free) struct class_form *form = class_form_new(&class, json);
	struct rubato_item alone = *event;
	char *start, *value, *end;

	if (!form) {
		output->failure = -ENOMEM;
		return;
	}
	alone.type = &(struct record_type){ &class };
	alone.payload = field_get(event, index).data;
	if (field->type == SCHEMA_SEQUENCE)
		alone.payload -= sizeof(u16);
	start = outbuf_reserve(output, fields_size(form, &alone));
	if (!start)
		return;
	value = start + form->fields->label.length;
	end = put_fields(start, form, &alone);
	memmove(start, value, end - value);
	outbuf_commit(output, start + (end - value));
}
