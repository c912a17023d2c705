// SPDX-License-Identifier: MIT
#include "daemon/events/dynamic.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/file.h>

#include "consumer/format/schema/pattern.h"
#include "daemon/events/bridge.h"
#include "daemon/events/places/place.h"
#include "daemon/events/tracefs.h"

#define NAME_SIZE 32
#define RESULT_SIZE 48
/* The kernel's own limit on the calls that one kretprobe has in flight. */
#define RETURNS_MAX 4096

/* A trigger names a probe that -e has defined, without its file. */
static bool refers_to(const char *pattern, const struct catalog_event *event)
{
	struct probe_parts probe;

	if (!strcmp(event->data, pattern))
		return true;
	pattern_probe_split(pattern, &probe);
	if (*probe.path || *probe.arguments)
		return false;
	if (probe.kind < PROBE_UPROBE)
		return !strcasecmp(event->name, pattern) &&
		       !strcmp(strchr(event->name, ':') + 1, probe.name);
	return pattern_matches(pattern, event->name) ||
	       (probe.kind == PROBE_USDT && pattern_matches(event->name, pattern));
}

int dynamic_select(struct catalog *catalog, const char *pattern, struct error *error)
{
	char name[PATTERN_MAX + 1];
	struct catalog_event *event;
	int ret;

	pattern_probe_name(pattern, name);
	for (event = catalog->events; event < catalog->events + catalog->count; event++)
		if (event->source == &catalog_dynamic && refers_to(pattern, event))
			return 0;
	ret = probe_place_check(pattern, error);
	if (ret)
		return ret;
	ret = catalog_add_event(catalog, "", name, pattern, false, error);
	if (ret)
		return ret;
	event = &catalog->events[catalog->count - 1];
	event->source = &catalog_dynamic;
	event->selected = event->required = true;
	return 0;
}

/* Never O_TRUNC, which would remove every tracer's probes. */
static int command(int events, const char *file, const char *line)
{
	CLEANUP(close) int fd = openat(events, file, O_WRONLY | O_APPEND | O_CLOEXEC);

	if (fd < 0)
		return errno == ENOENT ? -EOPNOTSUPP : error_negative(-errno);
	return write(fd, line, strlen(line)) < 0 ? error_negative(-errno) : 0;
}

/* An entry of the log is: "[time] where: error: why", "  Command: line", and a line with a '^'. */
static int explain(const struct catalog *catalog, const char *own_name, const char *pattern,
		   int code, struct error *error)
{
	CLEANUP(free) char *log = NULL;
	char *rest, *line, *why = NULL;

	if (code == -EOPNOTSUPP)
		return error_set(error, code, "cannot make %s: this kernel has no such probes",
				 pattern);
	tracefs_read(catalog->probe_lock, "../error_log", &log, NULL);
	for (rest = log; (line = strsep(&rest, "\n"));) {
		if (strstr(line, ": error: "))
			why = strstr(line, ": error: ") + strlen(": error: ");
		else if (why && strstr(line, own_name))
			break;
	}
	if (pattern_probe_kind(pattern) < PROBE_UPROBE &&
	    (code == -ENOENT || (line && strstr(why, "symbol"))) &&
	    probe_place_check_function(pattern, catalog->kallsyms, error))
		return error_code(error);
	return error_set(error, code, "the kernel refuses '%s': %s", pattern,
			 line ? why : strerror(-code));
}

/* A narrow result leaves the rest of its register undefined. */
static void fetch_result(const struct catalog *catalog, struct constants *constants,
			 const char *function, char result[RESULT_SIZE])
{
	bool is_signed = true;
	size_t size = function ? constants_result_size(constants, function, &is_signed) : 0;

	if (!size || size > catalog_word(catalog))
		size = catalog_word(catalog);
	snprintf(result, RESULT_SIZE, " ret=$retval:%c%zu", is_signed ? 's' : 'u', 8 * size);
}

static int define(const struct catalog *catalog, struct constants *constants, const char *pattern,
		  const struct probe_place *place, const char *own_name, struct error *error)
{
	enum probe_kind kind = pattern_probe_kind(pattern);
	const char *function = strchr(place->event, ':') + 1;
	char result[RESULT_SIZE] = "", instances[16] = "";
	CLEANUP(free) char *line = NULL;
	int ret;

	if (place->wants_result)
		fetch_result(catalog, constants, kind == PROBE_KRETPROBE ? function : NULL, result);
	if (kind == PROBE_KRETPROBE)
		snprintf(instances, sizeof(instances), "%d", RETURNS_MAX);
	if (asprintf(&line, "%c%s:" DYNAMIC_GROUP "/%s %s%s%s\n",
		     place->moment == PROBE_AFTER_RETURN ? 'r' : 'p', instances, own_name,
		     place->where, place->arguments, result) < 0) {
		line = NULL;
		return error_no_memory(error);
	}
	ret = command(catalog->probe_lock,
		      kind < PROBE_UPROBE ? "../kprobe_events" : "../uprobe_events", line);
	return ret ? explain(catalog, own_name, pattern, ret, error) : 0;
}

/* The probe's own address says no more than the event's name. */
static void tidy_fields(struct bridge_layout *layout, enum probe_kind kind)
{
	u32 kept = 0;

	for (u32 i = 0; i < layout->count; i++) {
		struct schema_field field = layout->fields[i];

		if (!strcmp(field.name, "__probe_ip") || !strcmp(field.name, "__probe_func"))
			continue;
		if (!strcmp(field.name, PROBE_RETURN_ADDRESS))
			field.name = "__probe_ret_ip";
		if (!strcmp(field.name, "__probe_ret_ip") && kind == PROBE_KRETPROBE)
			field.display = SCHEMA_SYMBOL;
		if (!strcmp(field.name, "ret") && field.type == SCHEMA_INTEGER && field.is_signed)
			field.display = SCHEMA_ERRNO;
		layout->copies[kept] = layout->copies[i];
		layout->fields[kept++] = field;
	}
	layout->count = kept;
}

static int prepare_place(struct catalog *catalog, const struct catalog_event *event,
			 const struct probe_place *place, struct constants *constants,
			 struct schema *schema, struct error *error)
{
	enum probe_kind kind = pattern_probe_kind(event->data);
	CLEANUP(bridge_layout_free) struct bridge_layout *layout = NULL;
	struct schema_class class = { .name = place->event };
	char name[sizeof(DYNAMIC_GROUP) + NAME_SIZE];
	int ret, id;

	snprintf(name, sizeof(name), DYNAMIC_GROUP ":t%08x_%u_", catalog->tag,
		 schema_next_id(schema));
	ret = define(catalog, constants, event->data, place, strchr(name, ':') + 1, error);
	if (ret)
		return ret;
	ret = bridge_read_layout(catalog, name, constants, &layout);
	if (ret)
		return error_errno(error, ret, "cannot read the format of %s", place->event);
	tidy_fields(layout, kind);
	class.fields = layout->fields;
	class.field_count = layout->count;
	id = catalog_add_class(schema, &class, error);
	if (id < 0)
		return id;
	return bridge_request(catalog, event, id, layout,
			      kind == PROBE_URETPROBE && place->moment == PROBE_AFTER_RETURN,
			      error);
}

/* Adds only its class, which takes neither the kernel nor root. */
static int describe_place(const struct probe_place *place, struct schema *schema,
			  struct error *error)
{
	struct schema_field fields[PROBE_VALUES_MAX];
	struct schema_class class = { .name = place->event, .fields = fields };
	char names[PROBE_VALUES_MAX][NAME_SIZE];
	int id;

	for (int i = 0; i < PROBE_VALUES_MAX; i++) {
		const struct probe_value *value = &place->values[i];

		snprintf(names[i], NAME_SIZE, "arg%d", i + 1);
		if (value->size)
			fields[class.field_count++] = (struct schema_field){
				.name = names[i], .size = value->size, .is_signed = value->is_signed
			};
	}
	id = catalog_add_class(schema, &class, error);
	return id < 0 ? id : 0;
}

/* A list of USDT probes comes from their file alone. */
static bool needs_kernel(const struct catalog *catalog, const struct catalog_event *event)
{
	struct probe_parts probe;

	pattern_probe_split(event->data, &probe);
	return catalog->is_for_trace || probe.kind != PROBE_USDT || *probe.arguments;
}

/* Each place is an event of its own: one with several could be taken apart while it is in use. */
static int prepare_places(struct catalog *catalog, const struct catalog_event *event,
			  const struct probe_places *places, struct constants *constants,
			  struct schema *schema, struct error *error)
{
	bool in_kernel = pattern_probe_kind(event->data) < PROBE_UPROBE;
	size_t refused = 0;

	for (const struct probe_place *at = places->items; at < places->items + places->count;
	     at++) {
		int ret = prepare_place(catalog, event, at, constants, schema, error);

		/* Of the kernel's functions of one name, some may be closed to probes. */
		if (ret == -EINVAL && in_kernel && ++refused < places->count)
			catalog_warn(catalog, "left out %s at %s, which the kernel refuses",
				     at->event, at->where);
		else if (ret)
			return ret;
	}
	return 0;
}

static int prepare_probe(struct catalog *catalog, const struct catalog_event *event,
			 struct constants *constants, struct schema *schema, struct error *error)
{
	__attribute__((cleanup(probe_places_clear))) struct probe_places places = { .file = -1 };
	bool defines = needs_kernel(catalog, event);
	int ret = probe_places_find(event->data, defines, &catalog->kallsyms, &places, error);

	if (ret)
		return ret;
	if (*places.remarks)
		catalog_warn(catalog, "%s", places.remarks);
	if (defines)
		return prepare_places(catalog, event, &places, constants, schema, error);
	for (size_t i = 0; !ret && i < places.count; i++)
		ret = describe_place(&places.items[i], schema, error);
	return ret;
}

static void remove_unused(int events)
{
	CLEANUP(free) char *definitions = NULL;
	char *rest, *line, removal[sizeof(DYNAMIC_GROUP) + 2 * NAME_SIZE];

	tracefs_read(events, "../dynamic_events", &definitions, NULL);
	for (rest = definitions; (line = strsep(&rest, "\n"));) {
		const char *name = strchr(strsep(&line, " "), ':');

		if (!name || strncmp(name, ":" DYNAMIC_GROUP "/", sizeof(DYNAMIC_GROUP) + 1))
			continue;
		snprintf(removal, sizeof(removal), "-%s\n", name);
		command(events, "../dynamic_events", removal);
	}
}

static int lock_tracefs(struct catalog *catalog, const struct catalog_event *event,
			struct error *error)
{
	if (bridge_check(catalog, error))
		return error_prefix(error, "cannot make %s", event->name);
	catalog->probe_lock = tracefs_open_events();
	if (catalog->probe_lock < 0)
		return error_errno(error, catalog->probe_lock, "tracefs cannot be read");
	flock(catalog->probe_lock, LOCK_EX);
	remove_unused(catalog->probe_lock);
	return 0;
}

static int prepare(struct catalog *catalog, struct catalog_event *events, size_t count,
		   struct schema *schema, struct error *error)
{
	struct constants constants = { .btf_path = CONSTANTS_BTF_PATH };
	int ret = 0;

	for (size_t i = 0; !ret && i < count; i++) {
		if (catalog->probe_lock < 0 && needs_kernel(catalog, &events[i]))
			ret = lock_tracefs(catalog, &events[i], error);
		constants.events = catalog->probe_lock;
		if (!ret)
			ret = prepare_probe(catalog, &events[i], &constants, schema, error);
	}
	free(TAKE(catalog->kallsyms));
	constants_clear(&constants);
	return ret;
}

const struct catalog_source catalog_dynamic = { .kind = "dynamic", .prepare = prepare };

void dynamic_unlock(struct catalog *catalog)
{
	cleanup_close(&catalog->probe_lock);
	catalog->probe_lock = -1;
}

/* A line of kprobe_profile has the name, the hits and the misses. */
u64 dynamic_missed(const u8 uuid[RUBATO_UUID_SIZE])
{
	CLEANUP(close) int events = tracefs_open_events();
	CLEANUP(free) char *profile = NULL;
	char start[NAME_SIZE];
	u64 missed = 0;

	snprintf(start, sizeof(start), " t%08x_", catalog_tag(uuid));
	tracefs_read(events, "../kprobe_profile", &profile, NULL);
	for (char *at = profile; at && (at = strstr(at, start));) {
		at += 1 + strcspn(at + 1, " ");
		strtoull(at, &at, 10);
		missed += strtoull(at, &at, 10);
	}
	return missed;
}

void dynamic_sweep(bool wait)
{
	CLEANUP(close) int events = tracefs_open_events();

	if (events >= 0 && !flock(events, LOCK_EX | (wait ? 0 : LOCK_NB)))
		remove_unused(events);
}
