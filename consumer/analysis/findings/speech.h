/* SPDX-License-Identifier: MIT */
/* A stall in words: the phrases that the causes share. */
#ifndef RUBATO_FINDINGS_SPEECH_H
#define RUBATO_FINDINGS_SPEECH_H

#include "consumer/analysis/findings/findings.h"

struct speech {
	struct findings *findings;
	const struct stall *stall;
	const struct origin *origin;
	FILE *out;
};

/* The report owns them. */
const char *stall_sentences(struct findings *findings, const struct stall *stall);

#define say(speech, ...) fprintf((speech)->out, __VA_ARGS__)
#define LENGTH(ns) (report_length(ns).text)

void say_task(const struct speech *speech, const struct who *task);
/* "VICTIM waited 20 ms", after the sum of its like stalls if there were more. */
void say_lead(const struct speech *speech, const char *verb);
/* " in read of /a/b" */
void say_call(const struct speech *speech, const struct wait *wait);
/* The same, and then " for mmap_lock" or whatever else the model knows. */
void say_purpose(const struct speech *speech, const struct wait *wait);
/* " That was the doing of bash (7).", if it was. */
void say_author(const struct speech *speech, const struct wait *wait);
/* ", until IRQ 8 (rtc0) woke it" */
void say_woken(const struct speech *speech, const struct wait *wait);
/* " That took 300 interrupts within 30 ms." */
void say_rounds(const struct speech *speech, const char *what);
/* Names the events that the trace lacks, of those that could tell more. */
void say_remedy(const struct speech *speech);

/* These two go on from "waited 20 ms", about the origin's wait. */
void say_runnable(const struct speech *speech);
void say_request(const struct speech *speech);
/* What the origin's task was doing. Goes on from its name. */
void say_origin(const struct speech *speech);
/* The same about a stretch of the victim's, from `subject` on. */
void say_largest_part(const struct speech *speech, const char *subject);
/* Sentences on the zone and the task behind the origin's thermal cap. */
void say_heat(const struct speech *speech);
/* ", until WAKER woke it. That task was running…" */
void say_chain(const struct speech *speech);

#endif
