// SPDX-License-Identifier: MIT
#include "daemon/trace/rules/tasks.h"

#include "consumer/read/item/selection.h"
#include "daemon/trace/rules/table.h"

bool tasks_are_narrowed(const struct rule_options *options)
{
	return options->pids.count || options->only_command || options->comms.count ||
	       options->cgroups.count;
}

static int follow(struct recorder *recorder, pid_t pid, struct error *error)
{
	int ret = recorder->ops->follow(recorder, pid);

	if (ret != -ESRCH)
		return ret ? error_errno(error, ret, "the recorder cannot follow process %d", pid) :
			     0;
	error_set(error, ret, "--pid: there is no process %d", pid);
	return error_remedy(error, "to wait for a program, select it with --comm or --cgroup");
}

/* The options mean what they do when reading. */
static int parse(const struct rule_options *options, struct rubato_selection *tasks,
		 struct error *error)
{
	int ret = 0;

	for (size_t i = 0; !ret && i < options->pids.count; i++)
		ret = selection_add_pids(tasks, options->pids.items[i], error);
	for (size_t i = 0; !ret && i < options->comms.count; i++)
		if (rubato_selection_add_comm(tasks, options->comms.items[i]))
			ret = error_no_memory(error);
	for (size_t i = 0; !ret && i < options->cgroups.count; i++)
		if (selection_add_cgroup(tasks, options->cgroups.items[i]))
			ret = error_no_memory(error);
	return ret;
}

/* A cgroup is matched by its path, which holds for one that is made later, or made again. */
static int require_cgroups(struct table *table, const struct rubato_selection *tasks)
{
	size_t count = 2 * tasks->cgroup_count;
	CLEANUP(free) char **globs = calloc(count + 1, sizeof(char *));
	int ret = globs ? 0 : -ENOMEM;

	for (size_t i = 0; !ret && i < count; i++) {
		if (asprintf(&globs[i], i % 2 ? "%s/*" : "%s", tasks->cgroups[i / 2]) < 0) {
			globs[i] = NULL;
			ret = -ENOMEM;
		}
	}
	if (!ret)
		table_require_any(table, RUBATO_SOURCE_CGROUP, globs, count);
	for (size_t i = 0; globs && i < count; i++)
		free(globs[i]);
	return ret;
}

int tasks_select(const struct rule_options *options, struct recorder *recorder, pid_t command,
		 struct error *error)
{
	static const struct expr_test followed = { RUBATO_SOURCE_FOLLOWED, .mask = 1, .low = 1 };
	CLEANUP(rubato_selection_free) struct rubato_selection *tasks = rubato_selection_new();
	CLEANUP(free) struct table *table = malloc(sizeof(*table));
	int ret = tasks && table ? parse(options, tasks, error) : error_no_memory(error);

	if (ret || !recorder || !tasks_are_narrowed(options))
		return ret;
	if (options->only_command && !command) {
		error_usage(error, "--only-command needs a command");
		return error_remedy(error,
				    "use 'rubato record --only-command -- COMMAND', or --pid");
	}
	if (options->only_command)
		ret = follow(recorder, command, error);
	for (size_t i = 0; !ret && i < tasks->pid_count; i++)
		ret = follow(recorder, tasks->pids[i], error);
	if (ret)
		return ret;

	table_init(table, NULL, RUBATO_ACTION_SELECT, 0);
	if (options->only_command || tasks->pid_count)
		table_require_test(table, &followed, false);
	table_require_any(table, RUBATO_SOURCE_COMM, tasks->comms, tasks->comm_count);
	return require_cgroups(table, tasks) ? error_no_memory(error) :
					       table_send(table, recorder, error);
}
