// SPDX-License-Identifier: MIT
/*
 * Each syscall is a pair of events, its entry and then its exit, which serves both ABIs. The last
 * pair is raw_syscalls: it stands for all the calls that are not recorded by name.
 */
#include <bsd/string.h>

#include "consumer/format/schema/pattern.h"
#include "daemon/events/catalog.h"
#include "daemon/events/syscall_captures.h"
#include "consumer/format/kernel/syscalls/syscall_layout.h"
#include "consumer/format/kernel/syscalls/syscall_meanings.h"
#include "daemon/events/tracefs.h"

#define NO_NUMBER (-1)

/* An exec into the other ABI keeps its number, which there is another call's. x86 mends that. */
#if defined(__x86_64__) || defined(__i386__)
#define EXEC_KEEPS_NUMBER false
#else
#define EXEC_KEEPS_NUMBER true
#endif

enum end {
	ENTER,
	EXIT,
	ENDS
};

struct call {
	const char *name; /* in unistd.h */
	int number_64, number_32;
};

static const struct call calls[] = {
#include "daemon/events/syscall_numbers.h"
};

struct plan {
	struct catalog *catalog;
	struct schema *schema;
	struct error *error;
	int formats; /* tracefs's events, or a negative errno */
	struct tep_handle *tep;
	size_t abis;
	size_t first_class; /* of the call that is being prepared */
	bool taken[RUBATO_SYSCALL_ABIS][RUBATO_SYSCALL_OTHER + 1];
	bool noted[RUBATO_SYSCALL_ABIS][RUBATO_SYSCALL_OTHER + 1];
};

static bool has_compat(const struct catalog *catalog)
{
	return catalog->features & RUBATO_FEATURE_COMPAT_SYSCALLS;
}

static size_t word_of(const struct catalog *catalog, enum rubato_syscall_abi abi)
{
	return abi == RUBATO_SYSCALL_COMPAT ? sizeof(u32) : catalog_word(catalog);
}

static int number_of(const struct catalog *catalog, const struct call *call,
		     enum rubato_syscall_abi abi)
{
	int number = word_of(catalog, abi) == sizeof(u64) ? call->number_64 : call->number_32;

	if (abi == RUBATO_SYSCALL_COMPAT && !has_compat(catalog))
		return NO_NUMBER;
	return number < RUBATO_SYSCALL_NUMBERS ? number : NO_NUMBER;
}

static int offer_pair(struct catalog *catalog, const char *const *prefixes, const char *name,
		      const struct call *call, struct error *error)
{
	bool missing = !(catalog->features & RUBATO_FEATURE_SYSCALLS);
	int ret = catalog_add_event(catalog, prefixes[ENTER], name, call, missing, error);

	if (ret)
		return ret;
	return catalog_add_event(catalog, prefixes[EXIT], name, call, missing, error);
}

static int offer(struct catalog *catalog, struct error *error)
{
	static const char *const named[] = { "syscalls:sys_enter_", "syscalls:sys_exit_" };
	static const char *const raw[] = { "raw_syscalls:sys_enter", "raw_syscalls:sys_exit" };

	for (const struct call *call = calls; call < calls + ARRAY_SIZE(calls); call++) {
		int ret;

		if (number_of(catalog, call, RUBATO_SYSCALL_NATIVE) == NO_NUMBER &&
		    number_of(catalog, call, RUBATO_SYSCALL_COMPAT) == NO_NUMBER)
			continue;
		ret = offer_pair(catalog, named, pattern_syscall_name(call->name), call, error);
		if (ret)
			return ret;
	}
	return offer_pair(catalog, raw, "", NULL, error);
}

static bool is_same_class(const struct schema_class *a, const struct schema_class *b)
{
	if (a->field_count != b->field_count || strcmp(a->name, b->name))
		return false;
	for (u32 i = 0; i < a->field_count; i++)
		if (strcmp(a->fields[i].name, b->fields[i].name) ||
		    a->fields[i].size != b->fields[i].size)
			return false;
	return true;
}

/* The two ABIs share a class where they can. */
static int add_class(struct plan *plan, const struct catalog_event *event,
		     const struct schema_field *fields, u32 count, u32 *id)
{
	const struct schema_class class = { .name = event->name,
					    .fields = fields,
					    .field_count = count };
	int ret;

	for (size_t i = plan->first_class; i < schema_class_count(plan->schema); i++) {
		*id = schema_class_at(plan->schema, i)->id;
		if (is_same_class(schema_class_at(plan->schema, i), &class))
			return 0;
	}
	ret = catalog_add_class(plan->schema, &class, plan->error);
	if (ret < 0)
		return ret;
	*id = ret;
	return 0;
}

/* A kernel may give an argument any name. */
static bool names_clash(const struct schema_class *class, const struct syscall_captures *captures)
{
	for (u32 i = 0; i < captures->count; i++)
		for (u32 f = 0; f < captures->field_counts[i]; f++)
			if (schema_field_index(class, captures->fields[i][f].name) >= 0)
				return true;
	return false;
}

/* One for each set of captures that may yield. The fullest comes first, and is the one listed. */
static int add_capture_classes(struct plan *plan, const struct catalog_event *event,
			       const struct schema_field *own, u32 own_count,
			       struct syscall_request *enable)
{
	struct schema_field
		fields[RUBATO_SYSCALL_ARGUMENTS + RUBATO_CAPTURES * RUBATO_CAPTURE_MEMBERS_MAX];
	const struct schema_class plain = { .fields = own, .field_count = own_count };
	bool at_exit = own == &syscall_result_field;
	struct capture_request *request = at_exit ? &enable->at_exit : &enable->at_entry;
	size_t word = word_of(plan->catalog, enable->abi);
	const struct call *call = event->data;
	struct syscall_captures captures;
	int ret = 0;

	*request = (struct capture_request){ 0 };
	if (!(plan->catalog->features & RUBATO_FEATURE_CAPTURES) ||
	    !syscall_is_usual(call->name, word))
		return 0;
	syscall_captures_init(&captures, call->name, at_exit, word);
	if (names_clash(&plain, &captures))
		return 0;
	memcpy(request->captures, captures.items, sizeof(request->captures));
	memcpy(fields, own, own_count * sizeof(*own));
	for (u32 yielded = (1U << captures.count) - 1; !ret && yielded; yielded--) {
		u32 count = own_count;

		for (u32 i = 0; i < captures.count; i++)
			for (u32 f = 0; yielded & 1U << i && f < captures.field_counts[i]; f++)
				fields[count++] = captures.fields[i][f];
		ret = add_class(plan, event, fields, count, &request->ids[yielded - 1]);
	}
	return ret;
}

/* Adds those that `enable` needs and does not have yet. */
static int add_exit_classes(struct plan *plan, const struct catalog_event *event,
			    struct syscall_request *enable)
{
	struct schema_field fields[] = { syscall_number_field, syscall_result_field };
	u32 first = !enable->numbered;
	u32 count = ARRAY_SIZE(fields) - first;
	int ret = 0;

	if (!enable->numbered)
		ret = add_capture_classes(plan, event, &syscall_result_field, 1, enable);
	if (!ret && !enable->exit_id)
		ret = add_class(plan, event, fields + first, count, &enable->exit_id);
	fields[1].size = sizeof(s64);
	if (!ret && !enable->wide_exit_id && enable->abi == RUBATO_SYSCALL_NATIVE)
		ret = add_class(plan, event, fields + first, count, &enable->wide_exit_id);
	return ret;
}

static int add_request(struct plan *plan, const struct catalog_event *event,
		       const struct syscall_request *enable)
{
	struct event_request request = { REQUEST_SYSCALL, .syscall = *enable };

	request.syscall.noted = plan->noted[enable->abi][enable->number];
	/* A header may give one number two names. */
	if (plan->taken[enable->abi][enable->number])
		return 0;
	plan->taken[enable->abi][enable->number] = true;
	return catalog_add_request(plan->catalog, event, &request, plan->error);
}

/* NULL for a call that only 32-bit programs have, or that this kernel does not implement. */
static const struct tep_event *read_format(struct plan *plan, const struct catalog_event *event)
{
	const struct call *call = event->data;
	struct tep_event *format;

	if (plan->formats < 0 || number_of(plan->catalog, call, RUBATO_SYSCALL_NATIVE) == NO_NUMBER)
		return NULL;
	if (tracefs_read_fields(plan->formats, "syscalls", strchr(event->name, ':') + 1, plan->tep,
				&format))
		return NULL;
	return format;
}

static int prepare_named(struct plan *plan, const struct catalog_event *pair)
{
	const struct tep_event *format = pair[ENTER].selected ? read_format(plan, pair) : NULL;
	struct syscall_request enable = { 0 };
	const struct call *call = pair->data;
	struct syscall_layout layout, stored = { 0 };
	int ret = syscall_add_dependent_tables(plan->schema, call->name);

	if (ret)
		return error_errno(plan->error, ret, "cannot describe the event %s", pair->name);
	strlcpy(enable.name, pattern_syscall_name(call->name), sizeof(enable.name));
	plan->first_class = schema_class_count(plan->schema);
	for (; !ret && enable.abi < plan->abis; enable.abi++) {
		int number = number_of(plan->catalog, call, enable.abi);

		if (number == NO_NUMBER)
			continue;
		enable.number = number;
		if (pair[ENTER].selected) {
			syscall_layout_init(&layout, call->name, format,
					    word_of(plan->catalog, enable.abi));
			if (!enable.enter_id || !syscall_layout_holds(&stored, &layout))
				stored = layout;
			ret = add_capture_classes(plan, &pair[ENTER], stored.fields, stored.count,
						  &enable);
			if (!ret)
				ret = add_class(plan, &pair[ENTER], stored.fields, stored.count,
						&enable.enter_id);
			syscall_layout_arguments(&stored, enable.arguments);
		}
		if (!ret && pair[EXIT].selected)
			ret = add_exit_classes(plan, &pair[EXIT], &enable);
		if (!ret)
			ret = add_request(plan, pair, &enable);
	}
	return ret;
}

static int prepare_raw(struct plan *plan, const struct catalog_event *pair)
{
	struct syscall_request enable = { .numbered = true };
	const struct schema_field fields[] = { syscall_number_field, syscall_registers_field };
	int ret = 0;

	if (pair[ENTER].selected) {
		memset(enable.arguments, RUBATO_ARGUMENT_64, sizeof(enable.arguments));
		ret = add_class(plan, &pair[ENTER], fields, ARRAY_SIZE(fields), &enable.enter_id);
	}
	if (!ret && pair[EXIT].selected)
		ret = add_exit_classes(plan, &pair[EXIT], &enable);
	for (; !ret && enable.abi < plan->abis; enable.abi++)
		for (enable.number = 0; !ret && enable.number <= RUBATO_SYSCALL_OTHER;
		     enable.number++)
			ret = add_request(plan, pair, &enable);
	return ret;
}

/* A return from a signal handler wipes its number out, and x86 makes every exec an execve. */
static void find_noted(struct plan *plan, const struct call *call)
{
	bool is_exec = !strcmp(call->name, "execve") || !strcmp(call->name, "execveat");

	if (!is_exec && !strstr(call->name, "sigreturn"))
		return;
	for (size_t abi = 0; abi < plan->abis; abi++) {
		int number = number_of(plan->catalog, call, abi);

		if (number == NO_NUMBER)
			continue;
		plan->noted[abi][number] = true;
		if (is_exec && EXEC_KEEPS_NUMBER)
			plan->noted[plan->abis - 1 - abi][number] = true;
	}
}

/* Those that are not recorded are noted too, or their exits would pass for others'. */
static int prepare_noted(struct plan *plan, const struct catalog_event *event)
{
	struct syscall_request enable = { 0 };
	int ret = 0;

	for (; !ret && enable.abi < plan->abis; enable.abi++)
		for (enable.number = 0; !ret && enable.number < RUBATO_SYSCALL_NUMBERS;
		     enable.number++)
			if (plan->noted[enable.abi][enable.number])
				ret = add_request(plan, event, &enable);
	return ret;
}

static bool any_selected(const struct catalog_event *pair)
{
	return pair[ENTER].selected || pair[EXIT].selected;
}

/* Returns whether any call's arguments are wanted by name. */
static bool complete_selection(struct catalog_event *events, struct catalog_event *raw)
{
	bool arguments = false;

	/* Whoever asks for all calls also wants those that are newer than our table. */
	for (enum end end = ENTER; end < ENDS; end++) {
		bool all = true;

		for (const struct catalog_event *pair = events; pair < raw; pair += ENDS)
			all &= pair[end].selected;
		raw[end].selected |= all;
	}
	/* A call is recorded by name or by number, never half and half. */
	for (struct catalog_event *pair = events; pair < raw; pair += ENDS) {
		if (!any_selected(pair))
			continue;
		pair[ENTER].selected |= raw[ENTER].selected;
		pair[EXIT].selected |= raw[EXIT].selected;
		arguments |= pair[ENTER].selected;
	}
	return arguments;
}

static int open_formats(struct catalog *catalog)
{
	CLEANUP(close) int events = tracefs_open_events();

	if (events < 0)
		catalog_warn(catalog,
			     "syscall arguments have no names, as tracefs cannot be read: %s",
			     strerror(-events));
	else if (faccessat(events, "syscalls", F_OK, 0))
		catalog_warn(
			catalog,
			"syscall arguments have no names, as the kernel lacks CONFIG_FTRACE_SYSCALLS");
	return TAKE_FD(events);
}

static int prepare(struct catalog *catalog, struct catalog_event *events, size_t count,
		   struct schema *schema, struct error *error)
{
	struct catalog_event *raw = events + count - ENDS;
	CLEANUP(close) int formats = complete_selection(events, raw) ? open_formats(catalog) : -1;
	CLEANUP(tep_free) struct tep_handle *tep = tep_alloc();
	struct plan plan = { catalog, schema, error, formats, tep };
	const struct catalog_event *last = NULL;
	int ret = tep ? 0 : error_no_memory(error);

	plan.abis = has_compat(catalog) ? RUBATO_SYSCALL_ABIS : 1;
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		find_noted(&plan, &calls[i]);
	for (const struct catalog_event *pair = events; !ret && pair <= raw; pair += ENDS) {
		if (!any_selected(pair))
			continue;
		last = pair;
		ret = pair == raw ? prepare_raw(&plan, raw) : prepare_named(&plan, pair);
	}
	if (ret || !last)
		return ret;
	return prepare_noted(&plan, last);
}

const struct catalog_source catalog_syscalls = { .kind = "fast",
						 .offer = offer,
						 .prepare = prepare };
