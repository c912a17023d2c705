// SPDX-License-Identifier: MIT
#include "consumer/read/item/selection.h"

#include <fnmatch.h>
#include <strings.h>

#include "consumer/base/array.h"
#include "consumer/base/text/value.h"
#include "consumer/read/trace/cgroups.h"

struct rubato_selection *rubato_selection_new(void)
{
	return calloc(1, sizeof(struct rubato_selection));
}

void rubato_selection_free(struct rubato_selection *selection)
{
	if (!selection)
		return;
	pattern_list_clear(&selection->events);
	for (size_t i = 0; i < selection->comm_count; i++)
		free(selection->comms[i]);
	free(selection->comms);
	for (size_t i = 0; i < selection->cgroup_count; i++)
		free(selection->cgroups[i]);
	free(selection->cgroups);
	expr_free(selection->where);
	free(selection->pids);
	free(selection);
}

int rubato_selection_add_events(struct rubato_selection *selection, const char *globs)
{
	return pattern_list_add(&selection->events, globs, NULL);
}

int rubato_selection_add_cpu(struct rubato_selection *selection, unsigned int cpu)
{
	if (cpu >= CPU_LIST_MAX)
		return -ERANGE;
	cpu_list_add(&selection->cpus, cpu);
	return 0;
}

int rubato_selection_add_pid(struct rubato_selection *selection, int pid)
{
	int *pids;

	if (pid < 0)
		return -EINVAL;
	pids = reallocarray(selection->pids, selection->pid_count + 1, sizeof(pid));
	if (!pids)
		return -ENOMEM;
	pids[selection->pid_count++] = pid;
	selection->pids = pids;
	return 0;
}

int selection_add_pids(struct rubato_selection *selection, const char *list, struct error *error)
{
	CLEANUP(free) char *copy = strdup(list);
	size_t before = selection->pid_count;

	if (!copy)
		return error_no_memory(error);
	for (char *rest, *word = strtok_r(copy, ", \t\r\n", &rest); word;
	     word = strtok_r(NULL, ", \t\r\n", &rest)) {
		u64 pid;

		if (value_parse_number(word, &pid, NULL) || pid > INT_MAX) {
			error_usage(error, "--pid: '%s' is not a process id", word);
			return error_remedy(error, "give numbers, or select by name with --comm");
		}
		if (rubato_selection_add_pid(selection, pid))
			return error_no_memory(error);
	}
	return selection->pid_count > before ? 0 : error_usage(error, "--pid: the list is empty");
}

int rubato_selection_add_comm(struct rubato_selection *selection, const char *glob)
{
	char **comms = reallocarray(selection->comms, selection->comm_count + 1, sizeof(*comms));

	if (!comms)
		return -ENOMEM;
	selection->comms = comms;
	/* The kernel keeps only the start of a long name. */
	comms[selection->comm_count] = strpbrk(glob, "*?[\\") ? strdup(glob) :
								strndup(glob, RUBATO_COMM_SIZE - 1);
	if (!comms[selection->comm_count])
		return -ENOMEM;
	selection->comm_count++;
	return 0;
}

int selection_add_cgroup(struct rubato_selection *selection, const char *path)
{
	if (array_grow(&selection->cgroups, selection->cgroup_count, sizeof(char *)) ||
	    !(selection->cgroups[selection->cgroup_count] = cgroup_glob(path)))
		return -ENOMEM;
	selection->cgroup_count++;
	return 0;
}

/* Spans and the frequency channel are selected only by their group's name. */
static bool glob_takes(const char *glob, const struct schema_class *class)
{
	static const char group[] = "frequency";

	if (class->id < RUBATO_ID_FIRST_EVENT && class->id != RUBATO_ID_LATE_PATH)
		return false;
	if (class->channel == RUBATO_CHANNEL_FREQUENCY && strncasecmp(glob, group, strlen(group)))
		return false;
	if (span_graph_glob(glob))
		return !strcmp(class->name, span_kinds[SPAN_FUNCTION].name);
	if (!strncmp(class->name, "span:", strlen("span:")) && !span_kinds_matching(glob))
		return false;
	return pattern_matches(glob, class->name);
}

static int check_glob(const char *glob, const struct rubato_trace *trace, struct error *error)
{
	struct nearest nearest = { .typed = glob };

	for (u32 i = 0; i < trace->type_count; i++) {
		const struct schema_class *class = trace->types[i]->class;

		if (glob_takes(glob, class))
			return 0;
		if (class->id >= RUBATO_ID_FIRST_EVENT)
			pattern_offer(&nearest, class->name);
	}
	if (span_kinds_matching(glob)) {
		const struct span_kind *kind =
			&span_kinds[__builtin_ctz(span_kinds_matching(glob))];

		error_usage(error, "this trace lacks the events that %s is made of", kind->name);
		return error_remedy(error, "record with -e %s",
				    kind->needs ? kind->name : "graph:FUNCTION");
	}
	error_usage(error, "no event that this trace recorded matches '%s'", glob);
	return nearest_remedy(&nearest, "'rubato info --events' lists those that it holds", error);
}

unsigned int selection_span_kinds(const struct rubato_selection *selection)
{
	unsigned int kinds = selection->events.count ? 0 : condition_span_kinds(selection->where);

	kinds |= selection->more_spans;
	for (size_t i = 0; i < selection->events.count; i++)
		kinds |= span_kinds_matching(selection->events.patterns[i]);
	return kinds;
}

struct rubato_selection *selection_widen(const struct rubato_selection *narrow, bool spans)
{
	CLEANUP(rubato_selection_free) struct rubato_selection *wide = rubato_selection_new();
	unsigned int kinds = spans ? selection_span_kinds(narrow) : 0;
	int ret = wide ? rubato_selection_add_events(wide, "*") : -ENOMEM;

	for (size_t i = 0; !ret && i < narrow->events.count; i++)
		if (!span_kinds_matching(narrow->events.patterns[i]))
			ret = rubato_selection_add_events(wide, narrow->events.patterns[i]);
	for (int kind = 0; !ret && kind < SPAN_KINDS; kind++)
		if (kinds & 1U << kind)
			ret = rubato_selection_add_events(wide, span_kinds[kind].name);
	if (ret)
		return NULL;
	wide->until = narrow->until;
	wide->has_until = narrow->has_until;
	return TAKE(wide);
}

int selection_check(const struct rubato_selection *selection, const struct rubato_trace *trace,
		    struct error *error)
{
	for (size_t i = 0; i < selection->events.count; i++) {
		int ret = check_glob(selection->events.patterns[i], trace, error);

		if (ret)
			return ret;
	}
	if (selection->where &&
	    condition_check(selection->where, trace, selection_span_kinds(selection), error))
		return error_prefix(error, "--where");
	if (!selection->cpus.count)
		return 0;
	for (size_t i = 0; i < trace->stream_count; i++)
		if (cpu_list_has(&selection->cpus, trace->streams[i]->cpu))
			return 0;
	error_usage(error, "this trace has none of those CPUs");
	return error_remedy(error, "'rubato info' lists its CPUs");
}

static bool takes_class(const struct rubato_selection *selection, const struct schema_class *class)
{
	for (size_t i = 0; i < selection->events.count; i++)
		if (glob_takes(selection->events.patterns[i], class))
			return true;
	return !selection->events.count && channel_has_events(class->channel);
}

static void select_types(struct selector *selector, const struct recording *recording)
{
	for (size_t i = 0; i < schema_class_count(recording->schema); i++) {
		const struct schema_class *class = schema_class_at(recording->schema, i);

		if (!takes_class(selector->selection, class))
			continue;
		selector->types[recording->types[class->id].index] = true;
		selector->channels[class->channel] = true;
		/* A late path that stands by itself may be this event's. */
		for (u32 f = 0; f < class->field_count; f++)
			if (class->fields[f].is_path)
				selector->types[recording->types[RUBATO_ID_LATE_PATH].index] = true;
	}
}

static void select_spans(struct selector *selector, const struct recording *recording)
{
	unsigned int kinds = selection_span_kinds(selector->selection);

	for (size_t i = 0; kinds && i < recording->spans.count; i++)
		selector->types[recording->span_types[i].index] =
			kinds & 1U << recording->spans.shapes[i].kind;
	selector->span_kinds = kinds;
	selector->channels[RUBATO_CHANNEL_EVENTS] |= kinds;
	selector->channels[CHANNEL_GRAPH] |= kinds & 1U << SPAN_FUNCTION;
}

static bool takes_cgroup(const struct rubato_selection *selection, const char *path)
{
	for (size_t i = 0; i < selection->cgroup_count; i++)
		if (cgroup_is_within(path, selection->cgroups[i]))
			return true;
	return false;
}

static bool takes_comm(const struct rubato_selection *selection, const char *comm)
{
	for (size_t i = 0; i < selection->comm_count; i++)
		if (!strcmp(selection->comms[i], comm) || !fnmatch(selection->comms[i], comm, 0))
			return true;
	return false;
}

int selector_init(struct selector *selector, const struct rubato_selection *selection,
		  const struct rubato_trace *trace)
{
	static const struct rubato_selection everything;

	selection = selection ?: &everything;
	*selector = (struct selector){
		.selection = selection,
		.types = calloc(trace->type_count + 1, sizeof(bool)),
		.all_types = !selection->events.count && !selection->where,
		.where = selection->where ? condition_new(selection->where, trace) : NULL,
		.cgroups = trace->cgroups,
		.by_task = selection->pid_count || selection->comm_count || selection->cgroup_count,
		.comm_matched = takes_comm(selection, ""),
	};
	selector->only_types = !selection->cpus.count && !selector->by_task && !selection->where &&
			       !selection->accepts;
	if (!selector->types || (selection->where && !selector->where))
		return -ENOMEM;
	for (size_t i = 0; i < trace->recording_count; i++) {
		select_types(selector, trace->recordings[i]);
		select_spans(selector, trace->recordings[i]);
	}
	return 0;
}

void selector_release(struct selector *selector)
{
	free(selector->types);
	condition_free(selector->where);
}

bool selector_takes_task(struct selector *selector, const struct task *task)
{
	const struct rubato_selection *selection = selector->selection;
	bool found = !selection->pid_count;

	for (size_t i = 0; i < selection->pid_count && !found; i++)
		found = selection->pids[i] == task->pid || selection->pids[i] == task->tid;
	if (found && selection->cgroup_count) {
		if (!task->cgroup || task->cgroup != selector->cgroup)
			selector->cgroup_matched =
				takes_cgroup(selection, cgroups_path(selector->cgroups, task));
		selector->cgroup = task->cgroup;
		found = selector->cgroup_matched;
	}
	if (!found || !selection->comm_count)
		return found;
	if (memcmp(selector->comm, task->comm, RUBATO_COMM_SIZE)) {
		memcpy(selector->comm, task->comm, RUBATO_COMM_SIZE);
		selector->comm_matched = takes_comm(selection, selector->comm);
	}
	return selector->comm_matched;
}
