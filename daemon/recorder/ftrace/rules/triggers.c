// SPDX-License-Identifier: MIT
#include "daemon/recorder/ftrace/rules/triggers.h"

#include "common/atrace.h"
#include "consumer/base/map.h"

#define SPANS_MAX (16 * RUBATO_SPANS) /* open ones, of all triggers; and as many marks */

struct span {
	u64 begin;
	u32 notes;
};

struct open_mark {
	struct open_mark *earlier; /* of the same text */
	struct span span;
	s32 tid;
	bool may_fire;
};

struct triggers {
	struct ftrace *ftrace;
	struct map spans; /* by trigger and key */
	struct map marks; /* the latest that is open, by trigger and text */
	u32 mark_count;

	bool is_armed;
	u64 not_before;
	u32 keep;
	struct rubato_trigger_status status;
};

struct triggers *triggers_new(struct ftrace *ftrace)
{
	struct triggers *triggers = calloc(1, sizeof(*triggers));

	if (!triggers)
		return NULL;
	triggers->ftrace = ftrace;
	triggers->spans.value_size = sizeof(struct span);
	triggers->marks.value_size = sizeof(struct open_mark *);
	return triggers;
}

static void forget_marks(struct triggers *triggers)
{
	struct open_mark **latest;

	map_for_each(latest, &triggers->marks) {
		while (*latest) {
			struct open_mark *mark = *latest;

			*latest = mark->earlier;
			free(mark);
		}
	}
	map_release(&triggers->marks);
	triggers->mark_count = 0;
}

void triggers_forget(struct triggers *triggers)
{
	if (!triggers)
		return;
	map_release(&triggers->spans);
	forget_marks(triggers);
}

void triggers_free(struct triggers *triggers)
{
	triggers_forget(triggers);
	free(triggers);
}

static void pin_rings(struct triggers *triggers, bool pins)
{
	for (u32 cpu = 0; cpu < triggers->ftrace->recorder.cpus; cpu++) {
		struct packer *packer = ftrace_packer(triggers->ftrace, cpu);

		if (packer && pins)
			rubato_ring_pin(&packer->ring, triggers->keep);
		else if (packer)
			rubato_ring_unpin(&packer->ring);
	}
	triggers->status.pending = pins;
	ftrace_announce(triggers->ftrace, RECORDER_FIRED, pins);
}

void triggers_rearm(struct triggers *triggers, u64 not_before, u32 keep)
{
	pin_rings(triggers, false);
	triggers->is_armed = true;
	triggers->not_before = not_before;
	triggers->keep = keep;
}

struct rubato_trigger_status triggers_report(const struct triggers *triggers)
{
	return triggers ? triggers->status : (struct rubato_trigger_status){ 0 };
}

void triggers_fire(struct triggers *triggers, struct rubato_trigger payload,
		   const struct subject *subject)
{
	const struct packed_event *cause = subject->event;
	const struct packed_event event = { cause->time, cause->task, .id = RUBATO_ID_TRIGGER,
					    sizeof(payload), &payload };
	struct rubato_trigger_status *status = &triggers->status;

	if (!triggers->is_armed || cause->time < triggers->not_before) {
		status->held_off++;
		return;
	}
	triggers->is_armed = false;
	ftrace_write(triggers->ftrace, subject->cpu, &event);
	status->fired++;
	status->time = cause->time;
	status->duration_ns = payload.duration_ns;
	status->id = payload.event;
	status->cpu = subject->cpu;
	status->tid = cause->task->record.tid;
	status->trigger = payload.trigger;
	pin_rings(triggers, true);
}

static void fire(struct triggers *triggers, const struct rule *rule, const struct subject *subject,
		 u64 duration_ns)
{
	triggers_fire(triggers,
		      (struct rubato_trigger){ rule->head.trigger, rule->head.id, duration_ns },
		      subject);
}

static void end_span(struct triggers *triggers, const struct rule *rule, struct subject *subject,
		     struct span span)
{
	u64 time = subject->event->time;

	subject->duration_ns = time > span.begin ? time - span.begin : 0;
	subject->notes = span.notes;
	if (rule->head.action == RUBATO_ACTION_SPAN_END && rule_passes(rule, subject))
		fire(triggers, rule, subject, subject->duration_ns);
}

static void begin_span(struct triggers *triggers, const u64 key[3], struct span begun)
{
	struct map *spans = &triggers->spans;
	struct span *span;

	if (spans->count == SPANS_MAX) {
		map_remove(spans, spans->entries[triggers->status.evicted % SPANS_MAX]);
		triggers->status.evicted++;
	}
	span = map_value(map_add(spans, key, 3 * sizeof(*key)));
	if (span)
		*span = begun;
	else
		triggers->status.evicted++;
}

static void watch_span(struct triggers *triggers, const struct rule *rule, struct subject *subject,
		       u32 notes)
{
	u64 key[3] = { rule->head.trigger };
	struct map_entry *open;

	if (!rule_key(rule, 0, subject, &key[1]) || !rule_key(rule, 1, subject, &key[2]))
		return;
	key[1] = (u32)key[1];
	open = map_find_words(&triggers->spans, key, ARRAY_SIZE(key));
	if (rule->head.action == RUBATO_ACTION_SPAN_END) {
		if (!open)
			return;
		end_span(triggers, rule, subject, *(struct span *)map_value(open));
		map_remove(&triggers->spans, open);
		return;
	}
	if ((open && rule->head.request.flags & RUBATO_RULE_KEEP_EARLIER) ||
	    !rule_passes(rule, subject))
		return;
	if (open)
		map_remove(&triggers->spans, open);
	if (rule->head.action == RUBATO_ACTION_SPAN_BEGIN)
		begin_span(triggers, key, (struct span){ subject->event->time, notes });
}

/* One that cannot fire is kept too, or its end would close another thread's. */
static void begin_mark(struct triggers *triggers, const struct rule *rule,
		       const struct subject *subject, u64 text, u32 notes)
{
	struct open_mark **latest, *mark;

	if (triggers->mark_count == SPANS_MAX) {
		triggers->status.evicted += SPANS_MAX;
		forget_marks(triggers);
	}
	mark = malloc(sizeof(*mark));
	latest = map_value(map_add(&triggers->marks, MAP_KEY(rule->head.trigger, text)));
	if (!mark || !latest) {
		free(mark);
		triggers->status.evicted++;
		return;
	}
	*mark = (struct open_mark){ *latest,
				    { subject->event->time, notes },
				    subject->event->task->record.tid,
				    rule_passes(rule, subject) };
	*latest = mark;
	triggers->mark_count++;
}

/* It closes its thread's latest beginning, or if there is none, any thread's. */
static void end_mark(struct triggers *triggers, const struct rule *rule, struct subject *subject,
		     u64 text)
{
	struct map_entry *entry = map_find(&triggers->marks, MAP_KEY(rule->head.trigger, text));
	struct open_mark **latest = map_value(entry), **place = latest, *mark;

	if (!latest || !*latest)
		return;
	while (*place && (*place)->tid != subject->event->task->record.tid)
		place = &(*place)->earlier;
	if (!*place)
		place = latest;
	mark = *place;
	*place = mark->earlier;
	if (mark->may_fire)
		end_span(triggers, rule, subject, mark->span);
	free(mark);
	triggers->mark_count--;
	if (!*latest)
		map_remove(&triggers->marks, entry);
}

static void watch_mark(struct triggers *triggers, const struct rule *rule, struct subject *subject,
		       u32 notes, bool nests)
{
	const struct rubato_mark *mark = subject->event->payload;
	bool begins = rule->head.action == RUBATO_ACTION_SPAN_BEGIN;
	u64 text;

	if (mark->kind != (begins ? RUBATO_MARK_BEGIN : RUBATO_MARK_END) ||
	    !rule_key(rule, 0, subject, &text))
		return;
	/* All of a thread's have one key. */
	if (nests)
		text = ~(u64)subject->event->task->record.tid;
	if (begins)
		begin_mark(triggers, rule, subject, text, notes);
	else
		end_mark(triggers, rule, subject, text);
}

/* `nests`: the subject stands in for atrace's text, and is there only for spans. */
static void run_rules(struct triggers *triggers, const struct rule *rules, struct subject *subject,
		      bool nests)
{
	u32 notes = 0;

	for (const struct rule *rule = rules; rule; rule = rule->next) {
		u8 action = rule->head.action;

		if (action == RUBATO_ACTION_SPAN_NOTE)
			notes |= (u32)rule_passes(rule, subject) << rule->head.bit;
		else if (action == RUBATO_ACTION_FIRE && !nests && rule_passes(rule, subject))
			fire(triggers, rule, subject, 0);
		else if (action != RUBATO_ACTION_FIRE && rule->head.id == RUBATO_ID_MARK)
			watch_mark(triggers, rule, subject, notes, nests);
		else if (action != RUBATO_ACTION_FIRE)
			watch_span(triggers, rule, subject, notes);
		if (action == RUBATO_ACTION_SPAN_BEGIN)
			notes = 0;
	}
}

static void watch_atrace(struct triggers *triggers, const struct rule *rules,
			 const struct subject *subject)
{
	const struct rubato_mark *mark = subject->event->payload;
	u8 payload[sizeof(*mark) + RUBATO_MARK_MAX + 1] = { 0 };
	struct packed_event plain = *subject->event;
	struct atrace found;

	if (mark->kind != RUBATO_MARK_POINT ||
	    !atrace_parse(mark->text, strnlen(mark->text, RUBATO_MARK_MAX), &found) ||
	    (found.letter != 'B' && found.letter != 'E'))
		return;
	payload[0] = found.letter == 'B' ? RUBATO_MARK_BEGIN : RUBATO_MARK_END;
	memcpy(payload + sizeof(*mark), found.name, found.name_length);
	plain.payload = payload;
	plain.size = sizeof(*mark) + found.name_length + 1;
	run_rules(triggers, rules, &(struct subject){ subject->tasks, subject->cpu, &plain }, true);
}

void triggers_watch(struct triggers *triggers, const struct rule *rules, struct subject *subject)
{
	run_rules(triggers, rules, subject, false);
	if (subject->event->id == RUBATO_ID_MARK)
		watch_atrace(triggers, rules, subject);
}
