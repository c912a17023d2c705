/* SPDX-License-Identifier: MIT */
/* Applies --where and --trigger to the programs' marks, which never pass through the recorder. */
#ifndef RUBATO_PROGRAMS_JUDGE_H
#define RUBATO_PROGRAMS_JUDGE_H

#include "consumer/format/log/pieces.h"
#include "daemon/recorder/recorder.h"
#include "daemon/trace/rules/rules.h"

struct judge;

/* It refers to both. *judge stays NULL if no rule is about marks. Fails only for memory. */
int judge_new(const struct rules *rules, struct recorder *recorder, struct judge **judge);
void judge_free(struct judge *judge);

/* Whether a mark may fire a trigger, so that none should wait for long. */
bool judge_has_triggers(const struct judge *judge);

/* Returns whether it is to be recorded. `begun` is when the span that it ends began, or 0. */
bool judge_mark(struct judge *judge, const struct piece_thread *thread, const struct log_mark *mark,
		u64 begun);
/* Why the recorder could not fire a trigger, or 0. */
int judge_failure(const struct judge *judge);

#endif
