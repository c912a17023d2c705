// SPDX-License-Identifier: MIT
#include "daemon/events/dynamic.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/file.h>

#include "consumer/format/schema/pattern.h"
#include "daemon/events/bridge.h"
#include "daemon/events/probe_place.h"
#include "daemon/events/tracefs.h"

#define NAME_SIZE 32
#define RESULT_SIZE 48
/* The kernel's own limit on the calls that one kretprobe has in flight. */
#define RETURNS_MAX 4096

static const char *arguments_of(const char *pattern)
{
	return pattern + strcspn(pattern, " \t");
}

int dynamic_select(struct catalog *catalog, const char *pattern, struct error *error)
{
	char name[PATTERN_MAX + 1];
	struct catalog_event *event;
	int ret;

	pattern_probe_name(pattern, name);
	/* A trigger names a probe that -e has defined. */
	for (event = catalog->events; event < catalog->events + catalog->count; event++)
		if (event->source == &catalog_dynamic &&
		    (!strcmp(event->data, pattern) ||
		     (!strcmp(event->name, name) && !strcasecmp(name, pattern))))
			return 0;
	ret = probe_place_check(pattern, error);
	ret = ret ?: catalog_add_event(catalog, "", name, pattern, false, error);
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
static int explain(int events, const char *own_name, const char *pattern, int code,
		   struct error *error)
{
	CLEANUP(free) char *log = NULL;
	char *rest, *line, *why = NULL;

	if (code == -EOPNOTSUPP)
		return error_set(error, code, "cannot make %s: this kernel has no such probes",
				 pattern);
	tracefs_read(events, "../error_log", &log, NULL);
	for (rest = log; (line = strsep(&rest, "\n"));) {
		if (strstr(line, ": error: "))
			why = strstr(line, ": error: ") + strlen(": error: ");
		else if (why && strstr(line, own_name))
			break;
	}
	if (pattern_probe_kind(pattern) < PROBE_UPROBE &&
	    (code == -ENOENT || (line && strstr(why, "symbol"))) &&
	    probe_place_check_function(pattern, error))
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

/* `place` is as the kernel wants it. */
static int define(const struct catalog *catalog, struct constants *constants, const char *pattern,
		  const char *place, const char *own_name, struct error *error)
{
	enum probe_kind kind = pattern_probe_kind(pattern);
	bool returns = kind == PROBE_KRETPROBE || kind == PROBE_URETPROBE;
	const char *arguments = arguments_of(pattern);
	char line[2 * PATTERN_PROBE_MAX + PATH_MAX], result[RESULT_SIZE] = "", instances[16] = "";
	int ret;

	if (returns && !strstr(arguments, "$retval") && !strstr(arguments, " ret="))
		fetch_result(catalog, constants, kind == PROBE_KRETPROBE ? place : NULL, result);
	if (kind == PROBE_KRETPROBE)
		snprintf(instances, sizeof(instances), "%d", RETURNS_MAX);
	snprintf(line, sizeof(line), "%c%s:" DYNAMIC_GROUP "/%s %s%s%s\n", returns ? 'r' : 'p',
		 instances, own_name, place, arguments, result);
	ret = command(catalog->probe_lock,
		      kind < PROBE_UPROBE ? "../kprobe_events" : "../uprobe_events", line);
	return ret ? explain(catalog->probe_lock, own_name, pattern, ret, error) : 0;
}

/* The probe's own address says no more than the event's name. */
static void tidy_fields(struct bridge_layout *layout, enum probe_kind kind)
{
	u32 kept = 0;

	for (u32 i = 0; i < layout->count; i++) {
		struct schema_field field = layout->fields[i];

		if (!strcmp(field.name, "__probe_ip") || !strcmp(field.name, "__probe_func"))
			continue;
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
			 const char *place, struct constants *constants, struct schema *schema,
			 struct error *error)
{
	CLEANUP(bridge_layout_free) struct bridge_layout *layout = NULL;
	char name[sizeof(DYNAMIC_GROUP) + NAME_SIZE];
	int ret;

	snprintf(name, sizeof(name), DYNAMIC_GROUP ":t%08x_%u_", catalog->tag,
		 schema_next_id(schema));
	ret = define(catalog, constants, event->data, place, strchr(name, ':') + 1, error);
	if (ret)
		return ret;
	ret = bridge_read_layout(catalog, name, constants, &layout);
	if (ret)
		return error_errno(error, ret, "cannot read the format of %s", event->name);
	tidy_fields(layout, pattern_probe_kind(event->data));
	return bridge_add(catalog, event, layout, schema, error);
}

/* Each place is an event of its own: one with several could be taken apart while it is in use. */
static int prepare_probe(struct catalog *catalog, const struct catalog_event *event,
			 struct constants *constants, struct schema *schema, struct error *error)
{
	struct probe_place place;
	char text[PATH_MAX + 24];
	int ret = probe_place_find(event->data, &place, error);

	if (!ret && pattern_probe_kind(event->data) < PROBE_UPROBE)
		return prepare_place(catalog, event, place.target, constants, schema, error);
	for (size_t i = 0; !ret && i < place.count; i++) {
		snprintf(text, sizeof(text), "%s:0x%llx", place.target, place.offsets[i]);
		ret = prepare_place(catalog, event, text, constants, schema, error);
	}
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

static int prepare(struct catalog *catalog, struct catalog_event *events, size_t count,
		   struct schema *schema, struct error *error)
{
	struct constants constants = { .btf_path = CONSTANTS_BTF_PATH };
	int ret = bridge_check(catalog, error);

	if (ret)
		return error_prefix(error, "cannot make %s", events->name);
	constants.events = catalog->probe_lock = tracefs_open_events();
	if (catalog->probe_lock < 0)
		return error_errno(error, catalog->probe_lock, "tracefs cannot be read");
	flock(catalog->probe_lock, LOCK_EX);
	remove_unused(catalog->probe_lock);
	for (size_t i = 0; !ret && i < count; i++)
		ret = prepare_probe(catalog, &events[i], &constants, schema, error);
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
