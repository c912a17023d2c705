// SPDX-License-Identifier: MIT
#include "consumer/read/import/text/events.h"

#include "consumer/read/import/named/groups.h"
#include "consumer/read/import/text/scan.h"

#define EVENT_NAME_MAX 127
#define KINDS_MAX 8192
#define LAYOUTS_MAX 32768
/* An event of free text could have a new layout on every line. Past this it has only `text`. */
#define KIND_LAYOUTS_MAX 64
#define LAST_WORD_SIZE 32

/* All events of one name. */
struct kind {
	const char *group;
	const char *const *forms;
	u32 layout_count;
	char last_word[LAST_WORD_SIZE]; /* of the latest */
};

struct layout {
	bool is_refused;
	struct named_class named;
};

struct heading {
	char name[EVENT_NAME_MAX + sizeof("sys_enter_")];
	const char *body;
};

static const struct schema_field plain_types[] = {
	[FIELD_SIGNED] = { .size = sizeof(s64), .is_signed = true },
	[FIELD_UNSIGNED] = { .size = sizeof(u64) },
	[FIELD_HEX] = { .size = sizeof(u64), .display = SCHEMA_HEX },
	[FIELD_DEVICE] = { .size = sizeof(u32), .display = SCHEMA_DEVICE },
	[FIELD_TEXT] = { .type = SCHEMA_STRING },
	[FIELD_IPV4] = { .type = SCHEMA_ARRAY, .size = 1, .length = 4 },
	[FIELD_IPV6] = { .type = SCHEMA_ARRAY, .size = 1, .length = 16 },
	[FIELD_ARGUMENTS] = { .type = SCHEMA_ARRAY,
			      .display = SCHEMA_HEX,
			      .size = sizeof(u64),
			      .length = RUBATO_SYSCALL_ARGUMENTS },
};

void text_events_release(struct text_events *events)
{
	map_release(&events->kinds);
	map_release(&events->layouts);
}

const char *text_stack_event(const char *rest)
{
	if (scan_text(&rest, "<stack trace>") || scan_text(&rest, "kernel_stack:"))
		return "kernel_stack";
	if (scan_text(&rest, "<user stack trace>") || scan_text(&rest, "user_stack:"))
		return "user_stack";
	return NULL;
}

static void set_heading(struct heading *heading, const char *prefix, const char *name,
			size_t length, const char *body)
{
	*(char *)mempcpy(stpcpy(heading->name, prefix), name, length) = '\0';
	heading->body = body;
}

/* After "print:", trace-cmd has the function that wrote the text, or with -R the fields. */
static const char *printed_text(const char *body)
{
	const char *at = body + strspn(body, " "), *start = at;

	if (scan_text(&at, "ip=") && scan_word(&at) && scan_text(&at, " buf="))
		return at;
	at = start;
	if (!scan_word(&at) || !scan_text(&at, ":"))
		return start;
	return at + (*at == ' ');
}

/* "name: body". But the kernel prints syscalls and traced functions in their own ways. */
static bool read_heading(const char *start, struct heading *heading)
{
	const char *at = start, *call = start, *mark = start;
	bool is_call = scan_text(&call, "sys_");
	size_t length = scan_word(&at);

	if (!length || length > EVENT_NAME_MAX)
		return false;
	/* The kernel names the function that wrote a mark, or gives "0" if it hides addresses. */
	if (scan_text(&mark, "tracing_mark_write:") || scan_text(&mark, "0:"))
		set_heading(heading, "print", "", 0, mark + (*mark == ' '));
	else if (scan_text(&mark, "print:"))
		set_heading(heading, "print", "", 0, printed_text(mark));
	else if (scan_text(&at, ":"))
		set_heading(heading, "", start, length, at + strspn(at, " \t"));
	else if (is_call && scan_text(&at, "(") && strchr(at, ')'))
		set_heading(heading, "sys_enter_", call, start + length - call, at);
	else if (is_call && scan_text(&at, " -> "))
		set_heading(heading, "sys_exit_", call, start + length - call, at);
	else if (!strncmp(start + strcspn(start, " "), " <-", strlen(" <-")))
		set_heading(heading, "function", "", 0, start);
	else
		return false;
	return true;
}

static struct kind *find_kind(struct text_events *events, const char *name)
{
	struct kind *kind;

	events->kinds.value_size = sizeof(*kind);
	kind = map_value(map_find(&events->kinds, name, strlen(name)));
	if (kind || events->kinds.count == KINDS_MAX)
		return kind;
	kind = map_value(map_add(&events->kinds, name, strlen(name)));
	if (kind)
		*kind = (struct kind){ group_of_event(name), forms_find(name) };
	return kind;
}

/* Returns whether the body is one of those that the event is known to have. */
static bool read_fields(struct text_fields *fields, const struct kind *kind, const char *body)
{
	fields->count = 0;
	for (const char *const *form = kind->forms; *form; form++)
		if (form_read(fields, *form, body))
			return true;
	if (!strncmp(fields->event, "sys_enter_", strlen("sys_enter_")) &&
	    pairs_read_arguments(fields, body))
		return true;
	fields->count = 0;
	pairs_read(fields, body);
	return false;
}

static void add_layout(struct text_events *events, struct layout *layout)
{
	const struct text_fields *from = &events->fields;
	char names[NAMED_FIELDS_MAX][FIELD_NAME_MAX + sizeof("_255")];
	struct schema_field fields[NAMED_FIELDS_MAX];

	for (u32 i = 0; i < from->count; i++) {
		const struct schema_class earlier = { .fields = fields, .field_count = i };
		char *end = mempcpy(names[i], from->at[i].name, from->at[i].length);

		*end = '\0';
		if (schema_field_index(&earlier, names[i]) >= 0)
			sprintf(end, "_%u", (u8)i);
		fields[i] = plain_types[from->at[i].kind];
		fields[i].name = names[i];
	}
	layout->is_refused = named_add_class(events->import, from->event, fields, from->count,
					     &layout->named);
}

/* NULL if it is new and may not be. */
static const struct layout *find_layout(struct text_events *events, struct kind *kind, bool may_add)
{
	char key[sizeof(u32) + (size_t)NAMED_FIELDS_MAX * (FIELD_NAME_MAX + 1)];
	const struct text_fields *fields = &events->fields;
	char *end = mempcpy(key, &map_entry_of(kind)->number, sizeof(u32));
	struct layout *layout;

	for (u32 i = 0; i < fields->count; i++) {
		end = mempcpy(end, fields->at[i].name, fields->at[i].length);
		*end++ = (char)fields->at[i].kind;
	}
	events->layouts.value_size = sizeof(*layout);
	layout = map_value(map_find(&events->layouts, key, end - key));
	if (layout || !may_add || events->layouts.count == LAYOUTS_MAX)
		return layout;
	layout = map_value(map_add(&events->layouts, key, end - key));
	if (layout) {
		kind->layout_count++;
		add_layout(events, layout);
	}
	return layout;
}

/* Returns whether the last word is only the start of the one on the kind's line before. */
static bool swap_last_word(struct kind *kind, const char *body)
{
	const char *word = strrchr(body, ' ') ?: body;
	size_t length = strnlen(word, LAST_WORD_SIZE - 1);
	bool is_shorter = !strncmp(kind->last_word, word, length) && kind->last_word[length];

	*(char *)mempcpy(kind->last_word, word, length) = '\0';
	return is_shorter;
}

static const struct layout *read_body(struct text_events *events, const struct columns *columns,
				      const struct heading *heading, bool may_be_cut)
{
	struct kind *kind = find_kind(events, heading->name);
	struct text_fields *fields = &events->fields;
	const char *body = heading->body;
	const struct layout *layout;
	bool is_known;

	if (!kind)
		return NULL;
	fields->group = kind->group;
	fields->event = heading->name;
	fields->is_old_kernel = events->is_old_kernel;
	fields->values = events->event.values;
	is_known = read_fields(fields, kind, body);
	if (columns->context >= 0 && !strcmp(heading->name, "sched_waking"))
		fields_add(fields, "waker_context", strlen("waker_context"), FIELD_SIGNED,
			   (struct named_value){ columns->context });
	if (swap_last_word(kind, body) && may_be_cut)
		return NULL;
	if (may_be_cut && !is_known)
		return find_layout(events, kind, !kind->layout_count && !*kind->forms);
	layout = find_layout(events, kind, is_known || kind->layout_count < KIND_LAYOUTS_MAX);
	if (layout)
		return layout;
	fields->count = 0;
	fields_add(fields, "text", strlen("text"), FIELD_TEXT,
		   (struct named_value){ 0, body, strlen(body) });
	return find_layout(events, kind, true);
}

/* The column has a task's last name, as of when the file was written. Fields tell better. */
static void name_task(struct text_events *events, const struct columns *columns)
{
	struct roster *roster = events->import->roster;
	struct roster_entry *entry = roster_get(roster, columns->tid, columns->time);
	const struct rubato_task_record *known = &roster_at(entry, columns->time)->record;

	if (columns->comm_length && (!*known->comm || !events->names_tasks))
		roster_name(roster, entry, columns->time, columns->comm, columns->comm_length);
	if (columns->pid > 0)
		roster_set_pid(roster, entry, columns->time, columns->pid);
}

bool text_events_put(struct text_events *events, const struct columns *columns, bool may_be_cut)
{
	struct named_event *event = &events->event;
	const struct layout *layout;
	struct heading heading;

	if (!read_heading(columns->rest, &heading))
		return false;
	events->ends_in_text = !strcmp(heading.name, "print") || !strcmp(heading.name, "console");
	layout = read_body(events, columns, &heading, may_be_cut);
	if (!layout || layout->is_refused)
		return false;
	event->time = columns->time;
	event->cpu = columns->cpu;
	event->tid = columns->tid;
	if (columns->tid)
		name_task(events, columns);
	events->names_tasks |= layout->named.role && layout->named.role != NAMED_FREQUENCY;
	return named_put(events->import, &layout->named, event);
}
