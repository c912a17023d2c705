/* SPDX-License-Identifier: MIT */
/* --pid, --only-command, --comm and --cgroup, as the recorder's selection of tasks. */
#ifndef RUBATO_RULES_TASKS_H
#define RUBATO_RULES_TASKS_H

#include "daemon/trace/rules/rules.h"

bool tasks_are_narrowed(const struct rule_options *options);
/* With no recorder it only checks the options. */
int tasks_select(const struct rule_options *options, struct recorder *recorder, pid_t command,
		 struct error *error);

#endif
