// SPDX-License-Identifier: MIT
#include "daemon/events/selection.h"

#include <sys/ioctl.h>

#include "consumer/schema/pattern.h"
#include "daemon/events/catalog.h"

struct selection {
	struct catalog catalog;
};

static const struct event_set *find_set(const char *name)
{
	for (const struct event_set *set = event_sets; set->name; set++)
		if (!strcasecmp(name, set->name))
			return set;
	return NULL;
}

/* Returns whether it selected any. A missing event is selected too, for drop_missing() to report. */
static bool select_matches(struct catalog *catalog, const char *pattern, const char **missing)
{
	bool found = false;

	for (size_t i = 0; i < catalog->count; i++) {
		struct catalog_event *event = &catalog->events[i];

		if (!pattern_matches(pattern, event->name))
			continue;
		event->selected = true;
		if (!event->missing)
			found = true;
		else if (!*missing)
			*missing = event->name;
	}
	return found;
}

static int refuse_unknown(const struct catalog *catalog, const char *pattern, struct error *error)
{
	struct nearest nearest = { .typed = pattern };

	for (const struct event_set *set = event_sets; set->name; set++)
		nearest_offer(&nearest, set->name);
	for (size_t i = 0; i < catalog->count; i++)
		if (!catalog->events[i].missing)
			pattern_offer(&nearest, catalog->events[i].name);
	error_usage(error, "no event matches '%s'", pattern);
	return nearest_remedy(&nearest, "'rubato list' shows them all", error);
}

static int select_pattern(struct catalog *catalog, const char *pattern, struct error *error)
{
	__attribute__((cleanup(pattern_list_clear))) struct pattern_list members = { 0 };
	const struct event_set *set = find_set(pattern);
	const char *missing = NULL;
	bool found = false;
	int ret = pattern_list_add(&members, set ? set->patterns : pattern, error);

	if (ret)
		return ret;
	for (size_t i = 0; i < members.count; i++)
		found |= select_matches(catalog, members.patterns[i], &missing);
	if (found)
		return 0;
	if (!missing)
		return refuse_unknown(catalog, pattern, error);
	error_set(error, -EOPNOTSUPP, "this kernel lacks %s, or has changed it", missing);
	return error_remedy(error, "'rubato list' shows what can be recorded here");
}

static void drop_missing(struct catalog *catalog)
{
	const char *first = NULL;
	size_t count = 0;

	for (size_t i = 0; i < catalog->count; i++) {
		struct catalog_event *event = &catalog->events[i];

		if (!event->selected || !event->missing)
			continue;
		event->selected = false;
		if (!count++)
			first = event->name;
	}
	if (count == 1)
		catalog_warn(catalog, "left out %s, which this kernel does not offer", first);
	else if (count)
		catalog_warn(catalog, "left out %s and %zu more, which this kernel does not offer",
			     first, count - 1);
}

int selection_resolve(int module, const char *const *lists, size_t count,
		      struct selection **selection, struct error *error)
{
	__attribute__((cleanup(pattern_list_clear))) struct pattern_list wanted = { 0 };
	CLEANUP(selection_free) struct selection *made = calloc(1, sizeof(*made));
	int ret;

	if (!made)
		return error_no_memory(error);
	ret = catalog_fill(&made->catalog, module, error);
	if (!ret && !count)
		ret = pattern_list_add(&wanted, "default", error);
	for (size_t i = 0; !ret && i < count; i++)
		ret = pattern_list_add(&wanted, lists[i], error);
	for (size_t i = 0; !ret && i < wanted.count; i++)
		ret = select_pattern(&made->catalog, wanted.patterns[i], error);
	if (ret)
		return ret;
	drop_missing(&made->catalog);
	*selection = TAKE(made);
	return 0;
}

void selection_free(struct selection *selection)
{
	if (!selection)
		return;
	catalog_clear(&selection->catalog);
	free(selection);
}

int selection_add_to_schema(struct selection *selection, struct schema *schema, struct error *error)
{
	return catalog_prepare(&selection->catalog, schema, error);
}

int selection_enable(const struct selection *selection, int module, struct error *error)
{
	for (size_t i = 0; i < selection->catalog.request_count; i++) {
		const struct catalog_request *request = &selection->catalog.requests[i];

		if (ioctl(module, request->number, request->argument) < 0)
			return error_errno(error, -errno, "cannot enable %s", request->event);
	}
	return 0;
}

const char *selection_warning(const struct selection *selection)
{
	return *selection->catalog.warning ? selection->catalog.warning : NULL;
}

const char *selection_kind(const struct selection *selection, const char *event)
{
	for (size_t i = 0; i < selection->catalog.count; i++) {
		const struct catalog_event *found = &selection->catalog.events[i];

		if (found->selected && !strcmp(found->name, event))
			return found->source->kind;
	}
	return NULL;
}
