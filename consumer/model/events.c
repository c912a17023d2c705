// SPDX-License-Identifier: MIT
#include <assert.h>
#include <fnmatch.h>

#include "consumer/model/model.h"

static bool fits(const struct schema_field *field, enum field_need need)
{
	if (need == NEED_TEXT)
		return field->type == SCHEMA_STRING || field->type == SCHEMA_CHARS;
	return field->type == SCHEMA_INTEGER;
}

static bool match(const char *glob, const struct event_field *fields,
		  const struct schema_class *class, int *indexes)
{
	if (*glob != *class->name || fnmatch(glob, class->name, 0))
		return false;
	for (int i = 0; fields && fields[i].name; i++) {
		assert(i < EVENT_FIELDS_MAX);
		indexes[i] = schema_field_index(class, fields[i].name);
		if (indexes[i] >= 0 && !fits(&class->fields[indexes[i]], fields[i].need))
			return false;
		if (indexes[i] < 0 && fields[i].need != NEED_NUMBER_IF_ANY)
			return false;
	}
	return true;
}

bool model_has(const struct model *model, const char *glob, const struct event_field *fields)
{
	int indexes[EVENT_FIELDS_MAX];

	for (u32 i = 0; i < model->trace->type_count; i++)
		if (match(glob, fields, model->trace->types[i]->class, indexes))
			return true;
	return false;
}

bool model_on(struct model *model, const char *glob, const struct event_field *fields,
	      event_handler *handle, void *self)
{
	static const struct event_field none[] = { { 0 } };
	struct binding binding = { .handle = handle, .self = self, .fields = fields ?: none };
	bool found = false;

	for (u32 i = 0; i < model->binding_count; i++) {
		struct binding *copy;

		if (!match(glob, fields, model->trace->types[i]->class, binding.indexes))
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
