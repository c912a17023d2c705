// SPDX-License-Identifier: MIT
#include "daemon/cli/read/count_events.h"

#include "daemon/events/selection.h"

/* All that changes what a descriptor stands for. */
#define PATH_EVENTS \
	"syscalls,sched:sched_process_fork,sched:sched_process_exec,sched:sched_process_exit"

static struct option_strings strings_of(const struct pattern_list *list)
{
	return (struct option_strings){ list->patterns, list->count };
}

/* Without -e, they are the samples of --profile, or else those that --where names. */
static int list_asked(struct pattern_list *asked, const struct count_settings *settings,
		      struct error *error)
{
	const struct reading_options *select = &settings->reading;
	CLEANUP(expr_free) struct expr *where = NULL;
	int ret = 0;

	for (size_t i = 0; !ret && i < select->events.count; i++)
		ret = pattern_list_add(asked, select->events.items[i], error);
	if (!ret && settings->record.profile_hz)
		ret = pattern_list_add(asked, SELECTION_SAMPLE, error);
	if (ret || asked->count)
		return ret;
	if (select->where && expr_parse(select->where, &where, error))
		return error_prefix(error, "--where");
	for (u32 i = 0; !ret && where && i < where->leaf_count; i++)
		if (where->leaves[i]->kind == EXPR_EVENT)
			ret = pattern_list_add(asked, where->leaves[i]->name.text, error);
	if (ret || asked->count)
		return ret;
	error_usage(error, "--live needs to know which events to record");
	return error_remedy(error,
			    "name them with -e, as in -e syscalls; 'rubato list' shows them");
}

static bool has_spans(const struct pattern_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		if (span_kinds_matching(list->patterns[i]))
			return true;
	return false;
}

/*
 * A reader knows no sets, and would refuse those of their events that this kernel lacks. So it
 * takes all that is recorded, unless that would include events which were not asked for.
 */
static int list_selected(struct live_events *events, bool records_more, struct error *error)
{
	int ret = 0;

	for (size_t i = 0; !ret && i < events->asked.count; i++) {
		const char *pattern = events->asked.patterns[i];
		bool is_set = event_set_find(pattern);

		if (is_set && !records_more) {
			pattern_list_clear(&events->selected);
			return 0;
		}
		if (is_set && strcasecmp(pattern, "syscalls") != 0) {
			error_usage(error, "the set '%s' cannot be counted beside spans or by path",
				    pattern);
			return error_remedy(error, "name its events; 'rubato list %s' shows them",
					    pattern);
		}
		ret = pattern_list_add(&events->selected, pattern, error);
	}
	return ret;
}

/* The kernel leaves out what it can, as long as every span and path can still be worked out. */
static void narrow_in_kernel(struct live_events *events, bool spans, bool paths)
{
	const struct reading_options *select = &events->select;
	struct trace_options *record = &events->record;

	if (paths)
		return;
	record->rules.pids = select->pids;
	record->rules.cgroups = select->cgroups;
	if (spans)
		return;
	record->rules.comms = select->comms;
	record->rules.where = select->where;
	record->cpus = select->cpus;
}

int live_events_choose(struct live_events *events, const struct count_settings *settings,
		       const struct question *question, struct error *error)
{
	bool paths = question_names(question, TERM_PATH), spans;
	int ret = list_asked(&events->asked, settings, error);

	spans = has_spans(&events->asked);
	for (size_t i = 0; !ret && i < events->asked.count; i++)
		ret = pattern_list_add(&events->recorded, events->asked.patterns[i], error);
	if (!ret && paths)
		ret = pattern_list_add(&events->recorded, PATH_EVENTS, error);
	if (!ret)
		ret = list_selected(events, spans || paths, error);
	if (ret)
		return ret;
	events->select = settings->reading;
	events->select.events = strings_of(&events->selected);
	events->record = settings->record;
	events->record.events = strings_of(&events->recorded);
	/* Samples have their stacks anyway. */
	if ((question_names(question, TERM_STACK) || question_names(question, TERM_FUNCTION)) &&
	    events->asked.count > !!settings->record.profile_hz)
		events->record.rules.stacks = strings_of(&events->asked);
	narrow_in_kernel(events, spans, paths);
	return trace_options_check(&events->record, error);
}

void cleanup_live_events(struct live_events *events)
{
	pattern_list_clear(&events->asked);
	pattern_list_clear(&events->recorded);
	pattern_list_clear(&events->selected);
}
