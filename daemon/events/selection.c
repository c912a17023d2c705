// SPDX-License-Identifier: MIT
#include "daemon/events/selection.h"

#include "consumer/format/schema/pattern.h"
#include "daemon/events/awaited.h"
#include "daemon/events/bridge.h"
#include "daemon/events/dynamic.h"

struct selection {
	struct catalog catalog;
	struct pattern_list wanted;
	struct pattern_list refused; /* events that the user has been told of */
	bool awaits;
	bool made_probes;
};

struct matches {
	bool found;
	const struct catalog_event *missing; /* the first */
};

/* A missing event is selected too, for drop_missing() to report. */
static void select_matches(struct catalog *catalog, const char *pattern, bool required,
			   struct matches *matches)
{
	size_t group = pattern_group_length(pattern);
	bool any = false;

	for (int shy = 0; shy < 2 && !any; shy++) {
		for (size_t i = 0; i < catalog->count; i++) {
			struct catalog_event *event = &catalog->events[i];

			/* A set tries dozens of patterns on thousands of events. */
			if (group && (*pattern ^ *event->name) & ~('a' ^ 'A'))
				continue;
			if (event->shy != shy || event->replaced ||
			    !pattern_matches(pattern, event->name))
				continue;
			any = event->selected = true;
			event->required |= required &&
					   strcasestr(pattern, strchr(event->name, ':') + 1);
			if (!event->missing)
				matches->found = true;
			else if (!matches->missing)
				matches->missing = event;
		}
	}
}

static int refuse_unknown(const struct catalog *catalog, const char *pattern, struct error *error)
{
	struct nearest nearest = { .typed = pattern };
	struct error why;

	for (const struct event_set *set = event_sets; set->name; set++)
		nearest_offer(&nearest, set->name);
	for (size_t i = 0; i < catalog->count; i++)
		if (!catalog->events[i].missing)
			pattern_offer(&nearest, catalog->events[i].name);
	error_usage(error, "no event matches '%s'", pattern);
	if (!nearest.count && bridge_check(catalog, &why))
		return error_remedy(error, "'rubato list' shows only some, as %s", why.cause);
	return nearest_remedy(
		&nearest, "'rubato list' shows them all, and 'GROUP*:*' waits for a module", error);
}

static int select_pattern(struct catalog *catalog, const char *pattern, struct matches *matches,
			  struct error *error)
{
	__attribute__((cleanup(pattern_list_clear))) struct pattern_list members = { 0 };
	const struct event_set *set = event_set_find(pattern);
	int ret = pattern_list_add(&members, set ? set->patterns : pattern, error);

	for (size_t i = 0; !ret && i < members.count; i++)
		select_matches(catalog, members.patterns[i], !set, matches);
	return ret;
}

static const char *recorder_name(const struct catalog *catalog)
{
	return catalog->provider ? catalog->provider->name : NULL;
}

static int refuse_own_event(const struct catalog *catalog, const struct catalog_event *event,
			    struct error *error)
{
	if (!recorder_name(catalog))
		return error_set(error, -ENOTTY, "the loaded module cannot record %s", event->name);
	error_set(error, -EOPNOTSUPP, "the %s recorder cannot record %s", recorder_name(catalog),
		  event->name);
	return error_remedy(error, "leave it out, or use --recorder module");
}

static int select_or_refuse(struct selection *selection, const char *pattern, struct error *error)
{
	struct catalog *catalog = &selection->catalog;
	struct matches matches = { 0 };
	int ret = select_pattern(catalog, pattern, &matches, error);

	if (ret || matches.found)
		return ret;
	/* One configuration must serve every build and every machine. */
	if (event_set_find(pattern) && selection->wanted.count > 1) {
		catalog_warn(catalog, "left out the set %s, of which nothing can be recorded here",
			     pattern);
		return 0;
	}
	if (matches.missing && (pattern_matches("rubato:*", matches.missing->name) ||
				matches.missing->source == &catalog_gauges))
		return refuse_own_event(catalog, matches.missing, error);
	if (matches.missing && matches.missing->source == &catalog_bridge)
		return bridge_check(catalog, error);
	if (matches.missing) {
		error_set(error, -EOPNOTSUPP, "this kernel lacks %s, or has changed it",
			  matches.missing->name);
		return error_remedy(error, "'rubato list' shows what can be recorded here");
	}
	if (!awaited_pattern(catalog, pattern))
		return refuse_unknown(catalog, pattern, error);
	catalog_warn(catalog, "no event matches '%s' yet: waiting for a module that has one",
		     pattern);
	selection->awaits = true;
	return 0;
}

static void drop_missing(struct catalog *catalog)
{
	const char *first = NULL, *why = "this kernel does not offer";
	size_t count = 0;

	for (size_t i = 0; i < catalog->count; i++) {
		struct catalog_event *event = &catalog->events[i];

		if (!event->selected || !event->missing)
			continue;
		event->selected = false;
		/* A set is what each recorder can make of it. */
		if (recorder_name(catalog) && !strcmp(event->name, "rubato:steal"))
			continue;
		if (!count++)
			first = event->name;
		if (event->source == &catalog_bridge)
			why = "this build of the module cannot record";
	}
	if (count == 1)
		catalog_warn(catalog, "left out %s, which %s", first, why);
	else if (count)
		catalog_warn(catalog, "left out %s and %zu more, which %s", first, count - 1, why);
}

static int parse(struct selection *selection, const char *const *lists, size_t count,
		 struct error *error)
{
	int ret = count ? 0 : pattern_list_add(&selection->wanted, "default", error);

	selection->catalog.probe_lock = -1;
	for (size_t i = 0; !ret && i < count; i++)
		ret = pattern_list_add(&selection->wanted, lists[i], error);
	return ret;
}

int selection_resolve(struct event_provider *provider, const char *const *lists, size_t count,
		      struct selection **selection, struct error *error)
{
	CLEANUP(selection_free) struct selection *made = calloc(1, sizeof(*made));
	int ret = made ? parse(made, lists, count, error) : error_no_memory(error);

	if (!ret)
		ret = catalog_fill(&made->catalog, provider, error);
	for (size_t i = 0; !ret && i < made->wanted.count; i++)
		if (pattern_probe_kind(made->wanted.patterns[i]) < 0)
			ret = select_or_refuse(made, made->wanted.patterns[i], error);
	for (size_t i = 0; !ret && i < made->wanted.count; i++)
		if (pattern_probe_kind(made->wanted.patterns[i]) >= 0)
			ret = dynamic_select(&made->catalog, made->wanted.patterns[i], error);
	if (ret)
		return ret;
	drop_missing(&made->catalog);
	*selection = TAKE(made);
	return 0;
}

int selection_resume(struct event_provider *provider, const char *const *lists, size_t count,
		     struct selection **selection, struct error *error)
{
	CLEANUP(selection_free) struct selection *made = calloc(1, sizeof(*made));
	int ret = made ? parse(made, lists, count, error) : error_no_memory(error);

	if (ret)
		return ret;
	made->catalog.provider = provider;
	*selection = TAKE(made);
	return 0;
}

bool selection_has_probes(const struct selection *selection)
{
	for (size_t i = 0; i < selection->wanted.count; i++)
		if (pattern_probe_kind(selection->wanted.patterns[i]) >= 0)
			return true;
	return false;
}

void selection_free(struct selection *selection)
{
	if (!selection)
		return;
	catalog_clear(&selection->catalog);
	if (selection->made_probes)
		dynamic_sweep(true);
	pattern_list_clear(&selection->wanted);
	pattern_list_clear(&selection->refused);
	free(selection);
}

static void drop_implied_samples(struct catalog *catalog)
{
	for (size_t i = 0; i < catalog->count; i++)
		if (catalog->events[i].source == &catalog_profile)
			catalog->events[i].selected &= catalog->events[i].required;
}

int selection_configure(struct selection *selection, const u8 uuid[RUBATO_UUID_SIZE], u32 hz,
			struct error *error)
{
	struct matches matches = { 0 };

	selection->catalog.tag = catalog_tag(uuid);
	selection->catalog.is_for_trace = true;
	if (hz == SELECTION_NO_SAMPLES) {
		drop_implied_samples(&selection->catalog);
		return 0;
	}
	selection->catalog.profile_hz = hz;
	if (!hz)
		return 0;
	select_matches(&selection->catalog, SELECTION_SAMPLE, true, &matches);
	return matches.found ? 0 : bridge_check(&selection->catalog, error);
}

void selection_set_waits(struct selection *selection, const struct waits_request *waits)
{
	selection->catalog.waits = *waits;
}

int selection_add_to_schema(struct selection *selection, struct schema *schema, struct error *error)
{
	selection->made_probes = selection_has_probes(selection);
	return catalog_prepare(&selection->catalog, schema, error);
}

static int refuse_request(struct selection *selection, const struct catalog_event *event, int code,
			  struct error *error)
{
	/* Perf's interrupt would set off irq_work_exit for ever. */
	const char *why = code == -EPERM ? "the kernel does not let perf sample it" :
					   strerror(-code);
	bool dispensable = event->source == &catalog_bridge || event->source == &catalog_profile ||
			   event->source == &catalog_waits;

	if (event->source == &catalog_syscalls && code == -ENODEV)
		return event->required ?
			       error_set(error, code, "this kernel has no event %s", event->name) :
			       0;
	if (event->required && event->source == &catalog_waits && code == -EOPNOTSUPP) {
		error_set(error, code, "the stacks of waits need a CPU that can interrupt itself");
		return error_remedy(error, "--stacks sched_switch takes those of every switch");
	}
	if (event->required || !dispensable || code == -ENOMEM)
		return error_set(error, code, "cannot enable %s: %s", event->name, why);
	catalog_warn(&selection->catalog, "left out %s: %s", event->name, why);
	return pattern_list_add(&selection->refused, event->name, error);
}

int selection_enable(struct selection *selection, const struct schema *schema, struct error *error)
{
	struct catalog *catalog = &selection->catalog;
	int ret = 0;

	for (size_t i = 0; !ret && i < catalog->request_count; i++) {
		const struct catalog_request *request = &catalog->requests[i];

		ret = catalog->provider->enable(catalog->provider, &request->request);
		if (ret)
			ret = refuse_request(selection, request->event, ret, error);
	}
	dynamic_unlock(catalog);
	if (catalog->request_count)
		bridge_warn_of_doubts(catalog, schema);
	return ret;
}

bool selection_awaits_module(const struct selection *selection)
{
	return selection->awaits;
}

bool selection_follows_modules(const struct selection *selection)
{
	if (!(selection->catalog.features & RUBATO_FEATURE_BRIDGE))
		return false;
	for (size_t i = 0; i < selection->catalog.count; i++)
		if (selection->catalog.events[i].selected &&
		    selection->catalog.events[i].source == &catalog_bridge)
			return true;
	return selection->awaits;
}

static bool was_refused(const struct selection *selection, const char *event)
{
	for (size_t i = 0; i < selection->refused.count; i++)
		if (!strcmp(selection->refused.patterns[i], event))
			return true;
	return false;
}

int selection_renew(struct selection *selection, const struct schema *schema, struct error *error)
{
	struct catalog *catalog = &selection->catalog;
	u32 tag = catalog->tag;
	int ret;

	catalog_clear(catalog);
	ret = catalog_fill(catalog, catalog->provider, error);
	if (!ret)
		ret = bridge_check(catalog, error);
	catalog->tag = tag;
	for (size_t i = 0; !ret && i < selection->wanted.count; i++)
		ret = select_pattern(catalog, selection->wanted.patterns[i], &(struct matches){ 0 },
				     error);
	for (struct catalog_event *event = catalog->events;
	     event < catalog->events + catalog->count; event++) {
		event->selected &= event->source == &catalog_bridge &&
				   !was_refused(selection, event->name);
		event->required = false;
	}
	if (ret)
		return ret;
	return bridge_drop_enabled(catalog, schema, error);
}

void selection_finish(struct selection *selection)
{
	if (selection_has_probes(selection))
		dynamic_sweep(true);
	selection->made_probes = false;
}

const char *selection_warning(const struct selection *selection)
{
	return selection->catalog.warning;
}

int selection_check_bridge(const struct selection *selection, struct error *error)
{
	return bridge_check(&selection->catalog, error);
}

bool selection_may_probe(const char *text)
{
	return strcasestr(text, "probe:") || strcasestr(text, "usdt:") ||
	       strcasestr(text, "graph:");
}

static const char *kind_of(const struct catalog *catalog, const struct catalog_event *event)
{
	bool is_tracepoint = event->source == &catalog_probes ||
			     event->source == &catalog_syscalls || event->source == &catalog_bridge;

	if (is_tracepoint && recorder_name(catalog))
		return recorder_name(catalog);
	if (event->source->kind_of)
		return event->source->kind_of(catalog, event);
	return event->source->kind;
}

const char *selection_kind(const struct selection *selection, const char *event)
{
	for (size_t i = 0; i < selection->catalog.count; i++) {
		const struct catalog_event *found = &selection->catalog.events[i];

		if (found->selected && !strcmp(found->name, event))
			return kind_of(&selection->catalog, found);
		/* One pattern may stand for many USDT probes. */
		if (found->source == &catalog_dynamic && pattern_probe_kind(event) == PROBE_USDT)
			return found->source->kind;
	}
	return NULL;
}
