// SPDX-License-Identifier: MIT
#include "consumer/analysis/count/question.h"

#include <bsd/string.h>
#include <ctype.h>
#include <sys/param.h>

#define CONTEXT_PREFIX "context."
#define OWN_PREFIX "fields."
#define LIST_MAX 300

static const char *const context_names[] = { "cpu",   "tid",  "pid",   "comm",	  "cgroup",
					     "event", "path", "stack", "function" };

static bool take_prefix(const char **text, const char *prefix)
{
	if (strncasecmp(*text, prefix, strlen(prefix)) != 0)
		return false;
	*text += strlen(prefix);
	return true;
}

static int parse_term(struct term *term, const char *text, size_t length, struct error *error)
{
	const char *name = term->typed;
	char *end;

	if (length > SCHEMA_NAME_MAX)
		return error_usage(error, "a field's name has at most %d bytes", SCHEMA_NAME_MAX);
	*term = (struct term){ .element = -1 };
	memcpy(term->typed, text, length);
	term->only_context = take_prefix(&name, CONTEXT_PREFIX);
	term->only_own = !term->only_context && take_prefix(&name, OWN_PREFIX);
	length = strcspn(name, "[");
	memcpy(term->name, name, length);
	if (!name[length])
		return 0;
	term->element = (int)MIN(strtoul(name + length + 1, &end, 10), UINT16_MAX);
	if (isdigit((u8)name[length + 1]) && !strcmp(end, "]"))
		return 0;
	error_usage(error, "'%s' is no element of an array", term->typed);
	return error_remedy(error, "write it like %s[0]", term->name);
}

int question_add_by(struct question *question, const char *list, struct error *error)
{
	size_t before = question->by_count, length;

	for (; *(list += strspn(list, PATTERN_SEPARATORS)); list += length) {
		struct term *term = &question->by[question->by_count];

		if (question->by_count == QUESTION_FIELDS_MAX)
			return error_usage(error, "it takes at most %d fields",
					   QUESTION_FIELDS_MAX);
		length = strcspn(list, PATTERN_SEPARATORS);
		if (parse_term(term, list, length, error))
			return error_code(error);
		for (const struct term *earlier = question->by; earlier < term; earlier++)
			if (!strcasecmp(earlier->typed, term->typed))
				return error_usage(error, "'%s' is named twice", term->typed);
		question->by_count++;
	}
	return question->by_count > before ? 0 : error_usage(error, "the list of fields is empty");
}

int question_set_of(struct question *question, const char *text, struct error *error)
{
	const char *name = text + strspn(text, PATTERN_SEPARATORS);
	size_t length = strcspn(name, PATTERN_SEPARATORS);

	if (!length || name[length + strspn(name + length, PATTERN_SEPARATORS)])
		return error_usage(error, "it takes one field");
	question->has_of = true;
	return parse_term(&question->of, name, length, error);
}

/* Finding */

enum term_source term_context(const struct term *term)
{
	if (term->only_own || term->element >= 0)
		return TERM_ABSENT;
	for (size_t i = 0; i < ARRAY_SIZE(context_names); i++)
		if (!strcasecmp(term->name, context_names[i]))
			return i;
	return TERM_ABSENT;
}

bool question_names(const struct question *question, enum term_source source)
{
	for (size_t i = 0; i < question->by_count; i++)
		if (term_context(&question->by[i]) == source)
			return true;
	return false;
}

static bool is_array(const struct schema_field *field)
{
	return field->type == SCHEMA_ARRAY || field->type == SCHEMA_SEQUENCE;
}

static bool is_call(const struct schema_class *class)
{
	return !strncmp(class->name, "syscalls:", strlen("syscalls:")) ||
	       !strcmp(class->name, span_kinds[SPAN_SYSCALL].name);
}

struct term_place term_find(const struct term *term, const struct schema_class *class)
{
	enum term_source source = term_context(term);

	/* One call's argument called `path` must not set it apart from the others. */
	if (source == TERM_PATH && is_call(class))
		return (struct term_place){ source };
	for (u32 i = 0; !term->only_context && i < class->field_count; i++)
		if (!strcasecmp(term->name, class->fields[i].name) &&
		    (term->element < 0 || is_array(&class->fields[i])))
			return (struct term_place){ TERM_FIELD, i, term->element };
	return (struct term_place){ source == TERM_PATH ? TERM_ABSENT : source };
}

bool term_is_integer(struct term_place place, const struct schema_class *class)
{
	const struct schema_field *field;

	if (place.source != TERM_FIELD)
		return place.source <= TERM_PID;
	field = &class->fields[place.field];
	return (field->type == SCHEMA_INTEGER || place.element >= 0) &&
	       field->display != SCHEMA_REAL;
}

/* Checking */

struct classes {
	const struct schema_class **items;
	size_t count;
};

static int list_classes(const struct rubato_trace *trace, const struct rubato_selection *selection,
			struct classes *classes)
{
	struct selector selector;
	int ret = selector_init(&selector, selection, trace);

	classes->items = calloc(trace->type_count + 1, sizeof(void *));
	if (!classes->items)
		ret = -ENOMEM;
	/* From the last: the marks, which every trace has, come first. */
	for (u32 i = trace->type_count; !ret && i-- > 0;) {
		const struct schema_class *class = trace->types[i]->class;
		struct expr_program program = { 0 };

		if (!selector.types[i] || class->id == RUBATO_ID_LATE_PATH)
			continue;
		if (selection->where)
			expr_compile(selection->where, class, &program);
		if (program.first != RUBATO_STEP_REJECT)
			classes->items[classes->count++] = class;
	}
	selector_release(&selector);
	return ret;
}

static int refuse_term(const struct term *term, struct classes classes, struct error *error)
{
	struct nearest nearest = { .typed = term->name };
	char list[LIST_MAX] = "", all[LIST_MAX + 100];

	for (size_t i = 0; !term->only_own && i < ARRAY_SIZE(context_names); i++)
		nearest_offer(&nearest, context_names[i]);
	for (size_t i = 0; !term->only_context && i < classes.count; i++) {
		for (u32 f = 0; f < classes.items[i]->field_count; f++) {
			nearest_offer(&nearest, classes.items[i]->fields[f].name);
			field_list_add(list, LIST_MAX, classes.items[i]->fields[f].name);
		}
	}
	error_usage(error, "none of the selected events has %s '%s'",
		    term->element < 0 ? "a field" : "an array", term->name);
	if (term_context(term) == TERM_PATH)
		return error_remedy(error,
				    "syscalls have one: select them, as with -e span:syscall");
	if (!strcasecmp(term->name, "duration"))
		return error_remedy(error,
				    "spans have one: select a kind, as with -e span:syscall");
	if (!strcasecmp(term->name, "time"))
		return error_remedy(error, "to count by time, use --every");
	snprintf(all, sizeof(all), "the fields are%s and cpu, tid, pid, comm, cgroup, event, stack",
		 list);
	return nearest_remedy(&nearest, all, error);
}

static void respell(struct term *term, const char *name)
{
	char *at = term->typed +
		   (term->only_context || term->only_own ? strcspn(term->typed, ".") + 1 : 0);

	for (char *letter = term->typed; letter < at; letter++)
		*letter = (char)tolower((u8)*letter);
	put_bytes(at, name, strlen(name));
}

static int check_term(struct question *question, struct term *term, struct classes classes,
		      struct error *error)
{
	bool found = term_context(term) != TERM_ABSENT && term_context(term) != TERM_PATH;

	if (term_context(term) != TERM_ABSENT)
		respell(term, context_names[term_context(term)]);
	for (size_t i = 0; i < classes.count; i++) {
		struct term_place place = term_find(term, classes.items[i]);

		if (place.source == TERM_FIELD)
			respell(term, classes.items[i]->fields[place.field].name);
		term->is_own |= place.source == TERM_FIELD;
		question->needs_paths |= place.source == TERM_PATH;
		found |= place.source != TERM_ABSENT;
	}
	return found ? 0 : refuse_term(term, classes, error);
}

static bool is_time(const char *name, const struct schema_class *class)
{
	size_t length = strlen(name);

	if (!strcasecmp(name, "duration"))
		return span_kinds_matching(class->name);
	return length > 3 && !strcasecmp(name + length - 3, "_ns");
}

static int check_of(struct question *question, struct classes classes, struct error *error)
{
	const struct term *term = &question->of;
	bool found = false;

	if (check_term(question, &question->of, classes, error))
		return error_code(error);
	question->of_is_time = true;
	for (size_t i = 0; i < classes.count; i++) {
		const struct schema_class *class = classes.items[i];
		struct term_place place = term_find(term, class);

		if (!term_is_integer(place, class))
			continue;
		found = true;
		question->of_is_time &= is_time(term->name, class);
		if (place.source == TERM_FIELD)
			question->of_has_errors |= class->fields[place.field].display ==
						   SCHEMA_ERRNO;
	}
	if (found)
		return 0;
	error_usage(error, "'%s' is no integer, so it has no sum", term->typed);
	return error_remedy(error, "to count each of its values, use --by %s", term->typed);
}

static int check_terms(struct question *question, struct classes classes, struct error *error)
{
	for (size_t i = 0; i < question->by_count; i++)
		if (check_term(question, &question->by[i], classes, error))
			return error_prefix(error, "--by");
	if (question->has_of && check_of(question, classes, error))
		return error_prefix(error, "--of");
	return 0;
}

int question_check(struct question *question, const struct rubato_trace *trace,
		   const struct rubato_selection *selection, struct error *error)
{
	struct classes classes = { 0 };
	int ret = list_classes(trace, selection, &classes);

	ret = ret ? error_no_memory(error) : check_terms(question, classes, error);
	free(classes.items);
	return ret;
}
