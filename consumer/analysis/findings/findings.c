// SPDX-License-Identifier: MIT
#include "consumer/analysis/findings/findings.h"

#include "consumer/model/files/files.h"

#define NOTABLE_NS (100 * US)

#define CAUSE_ENTRY(name) &cause_##name,
static const struct cause *const causes[] = { CAUSES(CAUSE_ENTRY) };

struct trigger {
	s64 duration_ns;
};

/* Whoever set a trigger on a span has said what is too long. */
static void on_trigger(void *self, const struct event *event, const void *fields)
{
	u64 duration = ((const struct trigger *)fields)->duration_ns;
	struct findings *findings = self;

	if (duration && (!findings->trigger_ns || duration < findings->trigger_ns))
		findings->trigger_ns = duration;
}

struct findings *findings_start(struct model *model, struct report *report,
				const struct report_request *request)
{
	static const struct event_field trigger[] = { NUMBER_FIELD(trigger, duration_ns), { 0 } };
	struct findings *findings = malloc(sizeof(*findings));

	if (!findings)
		return NULL;
	*findings = (struct findings){ model, report, request, NOTABLE_NS };
	if (request->around)
		findings->notable_ns = 0;
	else if (request->threshold_ns)
		findings->notable_ns = MIN(NOTABLE_NS, request->threshold_ns - 1);
	/* To name the file that a task waited in. */
	files_follow(model);
	stalls_listen(findings);
	past_listen(findings);
	history_listen(findings);
	for (size_t i = 0; i < ARRAY_SIZE(causes); i++)
		causes[i]->listen(findings);
	model_on(model, "rubato:trigger", trigger, on_trigger, findings);
	if (request->around)
		around_start(findings);
	return findings;
}

void findings_finish(struct findings *findings)
{
	if (findings->around)
		around_finish(findings);
	else
		findings_rank(findings);
}

void findings_free(struct findings *findings)
{
	if (!findings)
		return;
	around_free(findings->around);
	stalls_release(findings);
	past_release(findings);
	histories_release(findings);
	free(findings);
}

const struct stall_kind *stall_kind_of(const struct wait *wait)
{
	const struct stall_kind *kind = NULL;

	for (size_t i = 0; !kind && i < ARRAY_SIZE(causes); i++)
		if (causes[i]->kind_of)
			kind = causes[i]->kind_of(wait);
	return kind;
}
