/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_TRIGGER_H
#define RUBATO_KMOD_TRIGGER_H

#include <linux/poll.h>

#include "kmod/rules/match.h"

/* With trace->lock held, or by the trace's last user. Wait between stopping and freeing. */
int rubato_trigger_prepare(struct rubato_trace *trace, struct rubato_rule *rule, u32 id);
int rubato_trigger_arm(struct rubato_trace *trace, const struct rubato_arm *arm);
void rubato_trigger_status(struct rubato_trace *trace, struct rubato_trigger_status *status);
void rubato_triggers_stop(struct rubato_trace *trace);
void rubato_triggers_free(struct rubato_trace *trace);

__poll_t rubato_triggers_poll(struct rubato_trace *trace);
/* After a pause or a suspend, which would count towards the open spans. In any context. */
void rubato_triggers_forget(struct rubato_trace *trace);
/* Makes whoever polls look again. With preemption off. */
void rubato_triggers_wake(struct rubato_trace *trace);

/* Runs an event's list of trigger and span rules, with preemption off. */
void rubato_triggers_watch(const struct rubato_rule *rule, const struct rubato_subject *subject);

#endif
