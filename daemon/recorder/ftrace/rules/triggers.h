/* SPDX-License-Identifier: MIT */
/*
 * Pairs events into spans and fires triggers, as events are converted. That is a little after they
 * have happened, but in their order: the rings are pinned just where the module would pin them.
 */
#ifndef RUBATO_FTRACE_TRIGGERS_H
#define RUBATO_FTRACE_TRIGGERS_H

#include "daemon/recorder/ftrace/ftrace.h"
#include "daemon/recorder/ftrace/rules/match.h"

struct triggers;

/* NULL if memory is short. */
struct triggers *triggers_new(struct ftrace *ftrace);
void triggers_free(struct triggers *triggers);

/* Runs a list of the rules from RUBATO_ACTION_FIRE on. */
void triggers_watch(struct triggers *triggers, const struct rule *rules, struct subject *subject);
/* Unless it is held off. The subject gives the time, the task and the CPU. */
void triggers_fire(struct triggers *triggers, struct rubato_trigger payload,
		   const struct subject *subject);
/* Events are missing, so the spans that are open could seem longer than they were. */
void triggers_forget(struct triggers *triggers);

/* As common/rules.h describes them. */
void triggers_rearm(struct triggers *triggers, u64 not_before, u32 keep);
struct rubato_trigger_status triggers_report(const struct triggers *triggers);

#endif
