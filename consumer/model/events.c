// SPDX-License-Identifier: MIT
#include <assert.h>
#include <fnmatch.h>

#include "consumer/model/model.h"

static bool fits(const struct schema_field *field, enum field_need need)
{
	if (need == NEED_TEXT)
		return field->type == SCHEMA_STRING || field->type == SCHEMA_CHARS;
	if (need == NEED_BYTES)
		return field->type == SCHEMA_ARRAY && field->size == 1;
	return field->type == SCHEMA_INTEGER;
}

static bool match(const char *glob, const struct event_field *fields,
		  const struct schema_class *class, struct binding *binding)
{
	if (*glob != *class->name || fnmatch(glob, class->name, 0))
		return false;
	for (binding->field_count = 0; fields && fields->name; fields++) {
		struct bound_field *bound = &binding->fields[binding->field_count++];
		int index = schema_field_index(class, fields->name);

		assert(binding->field_count <= EVENT_FIELDS_MAX);
		if (index < 0 ? fields->need != NEED_NUMBER_IF_ANY :
				!fits(&class->fields[index], fields->need))
			return false;
		*bound = (struct bound_field){ .index = (s16)MAX(index, -1), .to = fields->offset };
		if (index < 0)
			continue;
		bound->field = class->fields[index];
		bound->is_fixed_number = bound->field.type == SCHEMA_INTEGER &&
					 bound->field.offset != SCHEMA_OFFSET_VARIES;
	}
	return true;
}

void binding_read_slowly(const struct bound_field *bound, const struct rubato_item *item, void *to)
{
	struct field_value value = { .number = FIELD_ABSENT };

	if (bound->index >= 0)
		value = field_get(item, bound->index);
	if (bound->field.type == SCHEMA_INTEGER)
		memcpy(to, &value.number, sizeof(value.number));
	else
		memcpy(to, &value, sizeof(value));
}

bool model_has(const struct model *model, const char *glob, const struct event_field *fields)
{
	struct binding binding;

	for (u32 i = 0; i < model->trace->type_count; i++)
		if (match(glob, fields, model->trace->types[i]->class, &binding))
			return true;
	return false;
}

bool model_on(struct model *model, const char *glob, const struct event_field *fields,
	      event_handler *handle, void *self)
{
	struct binding binding = { .handle = handle, .self = self };
	bool found = false;

	for (u32 i = 0; i < model->binding_count; i++) {
		struct binding *copy;

		if (!match(glob, fields, model->trace->types[i]->class, &binding))
			continue;
		copy = model_alloc(model, sizeof(*copy));
		if (!copy)
			break;
		/* The model's own come last, and so go first: the others see what they have done. */
		*copy = binding;
		copy->next = model->bindings[i];
		model->bindings[i] = copy;
		found = true;
	}
	return found;
}

void model_unbind(struct model *model)
{
	for (u32 i = 0; i < model->binding_count; i++) {
		while (model->bindings[i]) {
			struct binding *binding = model->bindings[i];

			model->bindings[i] = binding->next;
			free(binding);
		}
	}
	free(TAKE(model->bindings));
	model->binding_count = 0;
}
