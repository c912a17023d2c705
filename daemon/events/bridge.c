// SPDX-License-Identifier: MIT
/* The source of every event of tracefs that no fast probe records: generated or bridged. */
#include "daemon/events/bridge.h"

#include "consumer/base/map.h"
#include "consumer/format/schema/pattern.h"
#include "daemon/events/dynamic.h"
#include "daemon/events/tracefs.h"

/* What Rubato itself does there is part of the machine's story, and cannot feed the trace. */
static const char *const kept_groups[] = { "sched:", "irq:",   "irq_vectors:", "ipi:",
					   "power:", "timer:", "block:" };

static bool starts_with(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

/* Returns whether the bridge is needed for it. */
static bool stand_in(struct catalog *catalog, size_t earlier, const char *name)
{
	bool is_syscall = starts_with(name, "syscalls:") || starts_with(name, "raw_syscalls:");

	if (is_syscall && catalog->features & RUBATO_FEATURE_SYSCALLS)
		return false;
	for (struct catalog_event *event = catalog->events; event < catalog->events + earlier;
	     event++) {
		if (!is_syscall && event->source == &catalog_syscalls)
			break;
		if (!strcmp(event->name, name))
			return event->replaced = event->missing;
	}
	return true;
}

/* A line of dynamic_events starts as in "p:group/name ". */
static bool is_dynamic(const char *definitions, const char *name)
{
	size_t group = strcspn(name, ":");
	char key[PATTERN_MAX + 4];

	if (!definitions || !*definitions)
		return false;
	snprintf(key, sizeof(key), ":%.*s/%s ", (int)group, name, name + group + 1);
	return strstr(definitions, key);
}

static bool is_generated(const struct catalog *catalog, const struct tracefs_request *event)
{
	return catalog->features & RUBATO_FEATURE_GENERATED &&
	       catalog->provider->is_generated(catalog->provider, event);
}

static bool can_record(const struct catalog *catalog, const char *name)
{
	return catalog->features & RUBATO_FEATURE_BRIDGE ||
	       is_generated(catalog, &(struct tracefs_request){ .name = name });
}

static int offer(struct catalog *catalog, struct error *error)
{
	CLEANUP(close) int events = tracefs_open_events();
	CLEANUP(free) char *names = NULL, *definitions = NULL;
	size_t earlier = catalog->count;
	char *rest, *name;
	int ret = 0;

	catalog->tracefs_failure =
		events < 0 ? events : tracefs_read(events, "../available_events", &names, NULL);
	if (catalog->tracefs_failure)
		return 0;
	tracefs_read(events, "../dynamic_events", &definitions, NULL);
	for (rest = names; !ret && (name = strsep(&rest, "\n"));) {
		bool missing;

		if (!strchr(name, ':') || starts_with(name, DYNAMIC_GROUP ":") ||
		    !stand_in(catalog, earlier, name))
			continue;
		missing = !can_record(catalog, name);
		ret = catalog_add_event(catalog, "", name, NULL, missing, error);
		/* Another tracer could not remove its probe while we hold it. */
		if (!ret)
			catalog->events[catalog->count - 1].shy = missing ||
								  is_dynamic(definitions, name);
	}
	return ret;
}

int bridge_check(const struct catalog *catalog, struct error *error)
{
	if (!(catalog->features & RUBATO_FEATURE_BRIDGE))
		return error_set(error, -EOPNOTSUPP,
				 "the module was built without its bridge, which needs "
				 "RUBATO_BRIDGE=y and CONFIG_PERF_EVENTS");
	if (catalog->tracefs_failure)
		return error_errno(error, catalog->tracefs_failure, "tracefs cannot be read");
	return 0;
}

int bridge_read_layout(const struct catalog *catalog, const char *name, struct constants *constants,
		       struct bridge_layout **layout)
{
	CLEANUP(free) char *group = strndup(name, strcspn(name, ":")), *format = NULL;
	const struct kernel_words words = constants_words(constants);
	int ret = group ? tracefs_read_format(constants->events, group, name + strlen(group) + 1,
					      &format) :
			  -ENOMEM;

	if (ret)
		return ret;
	return bridge_layout_new(format, catalog_word(catalog), &words, layout);
}

/* A module that comes back unchanged gets its old ids again. */
static int find_class(const struct schema *schema, const char *name,
		      const struct bridge_layout *layout)
{
	for (size_t i = 0; i < schema_class_count(schema); i++) {
		const struct schema_class *class = schema_class_at(schema, i);

		if (class->field_count == layout->count && !strcmp(class->name, name) &&
		    bridge_layout_is(layout, class))
			return class->id;
	}
	return 0;
}

int bridge_request(struct catalog *catalog, const struct catalog_event *event, u32 id,
		   const struct bridge_layout *layout, bool is_uretprobe, struct error *error)
{
	struct event_request enable = {
		.kind = REQUEST_TRACEFS,
		.id = id,
		.tracefs.name = event->name,
		.tracefs.tracefs_id = layout->tracefs_id,
		.tracefs.copy_count = layout->count,
		.tracefs.is_uretprobe = is_uretprobe,
	};
	const char *group = event->source == &catalog_dynamic ? DYNAMIC_GROUP : event->name;

	snprintf(enable.tracefs.in_tracefs, sizeof(enable.tracefs.in_tracefs), "%.*s:%s",
		 (int)strcspn(group, ":"), group, layout->event->name);
	enable.tracefs.copies = calloc(layout->count + 1, sizeof(*layout->copies));
	if (!enable.tracefs.copies)
		return error_no_memory(error);
	memcpy(enable.tracefs.copies, layout->copies, layout->count * sizeof(*layout->copies));
	for (size_t i = 0; i < ARRAY_SIZE(kept_groups); i++)
		enable.tracefs.keeps_owner |= starts_with(event->name, kept_groups[i]);
	return catalog_add_request(catalog, event, &enable, error);
}

static int add_event(struct catalog *catalog, const struct catalog_event *event,
		     const struct bridge_layout *layout, struct schema *schema, struct error *error)
{
	const struct schema_class class = { .name = event->name,
					    .fields = layout->fields,
					    .field_count = layout->count };
	int id = find_class(schema, event->name, layout);

	if (!id)
		id = catalog_add_class(schema, &class, error);
	if (id < 0)
		return id;
	return bridge_request(catalog, event, id, layout, false, error);
}

static int prepare_event(struct catalog *catalog, const struct catalog_event *event,
			 struct constants *constants, struct schema *schema, struct error *error)
{
	CLEANUP(bridge_layout_free) struct bridge_layout *layout = NULL;
	int ret = bridge_read_layout(catalog, event->name, constants, &layout);

	if (!ret)
		return add_event(catalog, event, layout, schema, error);
	if (event->required || ret == -ENOMEM)
		return error_errno(error, ret, "cannot read the format of %s", event->name);
	catalog_warn(catalog, "left out %s, whose format cannot be read: %s", event->name,
		     strerror(-ret));
	return 0;
}

static int prepare(struct catalog *catalog, struct catalog_event *events, size_t count,
		   struct schema *schema, struct error *error)
{
	CLEANUP(close) int folder = tracefs_open_events();
	struct constants constants = { folder, CONSTANTS_BTF_PATH };
	int ret = folder < 0 ? error_errno(error, folder, "tracefs cannot be read") : 0;

	for (size_t i = 0; !ret && i < count; i++)
		if (events[i].selected)
			ret = prepare_event(catalog, &events[i], &constants, schema, error);
	constants_clear(&constants);
	return ret;
}

static const char *kind_of(const struct catalog *catalog, const struct catalog_event *event)
{
	for (size_t i = 0; i < catalog->request_count; i++)
		if (catalog->requests[i].event == event &&
		    is_generated(catalog, &catalog->requests[i].request.tracefs))
			return "generated";
	return event->source->kind;
}

const struct catalog_source catalog_bridge = {
	.kind = "bridged", .kind_of = kind_of, .offer = offer, .prepare = prepare
};

/* Steps through the events of tracefs that the trace has enabled, from NULL to NULL. */
static const struct schema_class *next_enabled(const struct catalog *catalog,
					       const struct schema *schema,
					       const struct schema_class *class, bool *hidden)
{
	u32 id = catalog->provider->next_enabled(catalog->provider, class ? class->id : 0, hidden);

	return id ? schema_class_by_id(schema, id) : NULL;
}

int bridge_drop_enabled(struct catalog *catalog, const struct schema *schema, struct error *error)
{
	CLEANUP(map) struct map enabled = { 0 };
	const struct schema_class *class = NULL;
	int remaining = 0;
	bool hidden;

	while ((class = next_enabled(catalog, schema, class, &hidden)))
		if (!map_add(&enabled, class->name, strlen(class->name)))
			return error_no_memory(error);
	for (struct catalog_event *event = catalog->events;
	     event < catalog->events + catalog->count; event++) {
		if (event->selected && map_find(&enabled, event->name, strlen(event->name)))
			event->selected = false;
		remaining += event->selected;
	}
	return remaining;
}

void bridge_warn_of_doubts(struct catalog *catalog, const struct schema *schema)
{
	const struct schema_class *class = NULL;
	bool hidden;

	while ((class = next_enabled(catalog, schema, class, &hidden)))
		if (hidden)
			catalog_warn(
				catalog,
				"%s may be incomplete: a BPF program is attached to it, and can hide events",
				class->name);
}
