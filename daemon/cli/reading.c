// SPDX-License-Identifier: MIT
#include "daemon/cli/reading.h"

#include "consumer/base/value.h"
#include "consumer/schema/pattern.h"
#include "daemon/cli/message.h"

#define FIELD(name) offsetof(struct reading_options, name)

const struct option_spec reading_option_table[] = {
	{ "events", 'e', "GLOB,...", &option_list, FIELD(events), "only these events" },
	{ "cpu", 0, "LIST", &option_cpus, FIELD(cpus), "only these CPUs, such as 0,2-5" },
	{ "pid", 0, "LIST", &option_list, FIELD(pids), "only these processes or threads" },
	{ "comm", 0, "GLOB", &option_list, FIELD(comms), "only tasks with such a name" },
	{ 0 }
};

static int add_pids(struct rubato_selection *selection, char *list, struct error *error)
{
	size_t before = selection->pid_count;

	for (char *rest, *word = strtok_r(list, ", \t\r\n", &rest); word;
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

static int select_events(struct rubato_selection *selection, const struct reading_options *options,
			 struct error *error)
{
	int ret = 0;

	selection->cpus = options->cpus;
	for (size_t i = 0; i < options->events.count && !ret; i++)
		ret = pattern_list_add(&selection->events, options->events.items[i], error);
	for (size_t i = 0; i < options->pids.count && !ret; i++) {
		CLEANUP(free) char *list = strdup(options->pids.items[i]);

		ret = list ? add_pids(selection, list, error) : error_no_memory(error);
	}
	for (size_t i = 0; i < options->comms.count && !ret; i++)
		if (rubato_selection_add_comm(selection, options->comms.items[i]))
			ret = error_no_memory(error);
	return ret;
}

int reading_open(struct reading *reading, const struct reading_options *options, int argc,
		 char **argv, struct error *error)
{
	int ret;

	reading->selection = rubato_selection_new();
	if (!reading->selection)
		return error_no_memory(error);
	ret = select_events(reading->selection, options, error);
	ret = ret ?: trace_open((const char *const *)argv, argc, &reading->trace, error);
	ret = ret ?: selection_check(reading->selection, reading->trace, error);
	if (!ret && rubato_reader_new(reading->trace, reading->selection, &reading->reader))
		return error_no_memory(error);
	return ret;
}

void cleanup_reading_close(struct reading *reading)
{
	rubato_reader_free(reading->reader);
	rubato_selection_free(reading->selection);
	rubato_trace_close(reading->trace);
}

void reading_warn(struct reading *reading, const char *damage)
{
	message("warning: %s", damage);
	reading->damaged = true;
}
