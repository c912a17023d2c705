/* SPDX-License-Identifier: MIT */
/*
 * What the module does in kmod/rules/, for the recorder that has none: filters, the selection of
 * tasks and triggers run on events as they are converted, and stacks and samples come from perf.
 * They are in rules/.
 */
#ifndef RUBATO_FTRACE_RULES_H
#define RUBATO_FTRACE_RULES_H

#include "daemon/recorder/ftrace/ftrace.h"

#define FTRACE_RULE_FEATURES (RUBATO_FEATURE_RULES | RUBATO_FEATURE_ORIGINS | RUBATO_FEATURE_WAITS)

/* For REQUEST_SAMPLES and REQUEST_WAITS. The caller has the lock. */
int ftrace_rules_enable(struct ftrace *ftrace, const struct event_request *request);

/* As in struct recorder_ops. */
int ftrace_rules_follow(struct recorder *recorder, pid_t pid);
int ftrace_rules_add(struct recorder *recorder, const struct rubato_add_rule *rule);
int ftrace_rules_arm(struct recorder *recorder, u64 not_before, u32 keep, bool at_oops);
int ftrace_rules_fire(struct recorder *recorder, u8 trigger, u32 id, u64 duration_ns);
int ftrace_rules_triggers(struct recorder *recorder, struct rubato_trigger_status *status);
int ftrace_rules_enable_origins(struct recorder *recorder);
int ftrace_rules_open_copies(struct recorder *recorder, u32 queue_size);
int ftrace_rules_know_stack(struct recorder *recorder, const struct rubato_know_stack *stack);
int ftrace_rules_sweep_waits(struct recorder *recorder, struct rubato_sweep_waits *sweep);

#endif
