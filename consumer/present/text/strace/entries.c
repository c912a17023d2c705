// SPDX-License-Identifier: MIT
/* A call's arguments are written at its entry, while its descriptors still mean what they did. */
#include "consumer/present/text/strace/lines.h"

#define ENTRY_PREFIX "syscalls:sys_enter_"
#define EXIT_PREFIX "syscalls:sys_exit_"
/* By a table that stands in for an argument's own. Only the pages that are used cost memory. */
#define TABLE_SIZE_MAX ((size_t)SCHEMA_SYMBOLS_MAX * (SCHEMA_NAME_MAX + 1))

static void prepare(struct form *form, const struct rubato_item *item)
{
	const struct schema_class *class = item->type->class;

	if (!strncmp(class->name, ENTRY_PREFIX, strlen(ENTRY_PREFIX))) {
		form->kind = FORM_ENTRY;
		habit_find(class->name + strlen(ENTRY_PREFIX), class, &form->habit,
			   &form->arguments);
	} else if (!strncmp(class->name, EXIT_PREFIX, strlen(EXIT_PREFIX))) {
		habit_find(class->name + strlen(EXIT_PREFIX), NULL, &form->habit, &form->arguments);
	} else if (!strcmp(class->name, "raw_syscalls:sys_enter")) {
		form->kind = FORM_RAW_ENTRY;
	}
	form->arguments.schema = item->stream->recording->schema;
	form->pointed = pointed_arguments(class);
	form->size = LINE_SIZE + arguments_size(class) + TABLE_SIZE_MAX;
}

struct form *form_make(struct strace *strace, const struct rubato_item *item)
{
	size_t index = item->type->index;

	if (index >= strace->form_count) {
		struct form **forms = model_alloc(strace->model, (2 * index + 1) * sizeof(void *));

		if (!forms)
			return NULL;
		if (strace->forms)
			memcpy(forms, strace->forms, strace->form_count * sizeof(void *));
		free(strace->forms);
		strace->forms = forms;
		strace->form_count = 2 * index + 1;
	}
	strace->forms[index] = model_alloc(strace->model, sizeof(struct form));
	if (strace->forms[index])
		prepare(strace->forms[index], item);
	return strace->forms[index];
}

void forms_release(struct strace *strace)
{
	while (strace->form_count)
		free(strace->forms[--strace->form_count]);
	free(TAKE(strace->forms));
}

size_t form_size(const struct form *form, const struct rubato_item *item)
{
	size_t size = form->size + ARGUMENT_GROWTH * (size_t)item->size;

	for (u32 i = 0; i < item->unread_count; i++)
		if (item->unread[i].path)
			size += strlen(item->unread[i].path) * ESCAPE_GROWTH *
				RUBATO_SYSCALL_ARGUMENTS;
	return size;
}

/* A class's name needs no escaping. */
char *put_opening(char *to, const char *call)
{
	for (; *call; call++)
		*to++ = (char)(*call == ' ' ? '_' : *call);
	return put_literal(to, "(");
}

static char *put_registers(char *to, const struct rubato_item *entry)
{
	const struct schema_class *class = entry->type->class;
	int index = schema_field_index(class, "args");
	const struct schema_field *field;
	struct field_value registers;

	if (index < 0 || class->fields[index].type != SCHEMA_ARRAY)
		return to;
	field = &class->fields[index];
	registers = field_get(entry, index);
	for (size_t i = 0; i < registers.length; i++) {
		u64 value = field_load(field, registers.data + i * field->size);

		to = put_hex(i ? put_literal(to, ", ") : to, value);
	}
	return to;
}

static char *put_named(char *to, struct recent *recent, const struct call_event *event,
		       const struct arguments *arguments, u32 index)
{
	const struct schema_table *table = arguments->fields[index].table;
	u64 value = arguments->values[index];
	char *end;

	if (recent->length && recent->value == value && recent->table == table) {
		memcpy(to, recent->text, sizeof(recent->text));
		return to + recent->length;
	}
	end = put_argument(to, event, arguments, index);
	recent->table = table;
	recent->value = value;
	recent->length = (size_t)(end - to) <= sizeof(recent->text) ? end - to : 0;
	memcpy(recent->text, to, sizeof(recent->text));
	return end;
}

static char *put_arguments(char *to, struct strace *strace, struct form *form,
			   const struct arguments *arguments, const struct event *entry)
{
	const struct call_event event = { strace->model, entry->actor, entry->item, &form->habit,
					  (u32)arguments->values[1] };
	struct caller *caller = caller_of(strace, entry->actor);
	const char *first = to;

	for (u32 i = 0; i < arguments->count; i++) {
		if (!arguments->fields[i].name)
			continue;
		if (to != first)
			to = put_literal(to, ", ");
		caller->starts[i] = to - strace->scratch.data;
		if (form->pointed & 1U << i)
			to = put_pointed(to, &event, i);
		else if (arguments->fields[i].table && !arguments->is_descriptor[i])
			to = put_named(to, &form->recent[i], &event, arguments, i);
		else
			to = put_argument(to, &event, arguments, i);
		caller->ends[i] = to - strace->scratch.data;
	}
	return to;
}

static char *put_entry(char *to, struct strace *strace, struct form *form,
		       const struct event *entry)
{
	struct caller *caller = caller_of(strace, entry->actor);
	struct arguments varied, *arguments = &form->arguments;
	const char *start = to;

	for (u32 i = 0; i < arguments->count; i++)
		if (arguments->fields[i].type == SCHEMA_INTEGER)
			arguments->values[i] = field_number(entry->item, i);
	if (form->habit.vary) {
		varied = *arguments;
		arguments = &varied;
		form->habit.vary(arguments);
	}
	to = put_literal(stpcpy(to, form->habit.name), "(");
	to = put_arguments(to, strace, form, arguments, entry);
	caller->result = arguments->result;
	caller->result_flags = arguments->result_flags;
	caller->status = (arguments->values[0] & 0xff) << 8;
	caller->lacks_command_line = form->habit.is_exec &&
				     (!form->pointed || memmem(start, to - start, "...], ", 6));
	return to;
}

bool entry_keep(struct strace *strace, struct form *form, const struct event *entry)
{
	struct caller *caller = caller_of(strace, entry->actor);
	char *to = outbuf_reserve(&strace->scratch, form_size(form, entry->item));

	if (!to)
		return false;
	caller->has_called = true;
	caller->is_told = false;
	caller->stamp = entry->item->stamp;
	caller->counter = entry->item->counter;
	caller->cpu = entry->item->cpu;
	caller->task = entry->actor->task;
	memset(caller->ends, 0, sizeof(caller->ends));
	if (form->kind == FORM_RAW_ENTRY) {
		caller->result = RESULT_NUMBER;
		to = put_opening(to, entry->actor->call.syscall->name);
		to = put_registers(to, entry->item);
	} else {
		to = put_entry(to, strace, form, entry);
	}
	caller->text.fd = -1;
	caller->text.length = 0;
	caller->remark = to - strace->scratch.data;
	outbuf_append(&caller->text, strace->scratch.data, caller->remark);
	return !caller->text.failure;
}
