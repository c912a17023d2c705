// SPDX-License-Identifier: MIT
/* From stalls to a report's findings. */
#include "consumer/analysis/findings/speech.h"

static struct report_task publish_task(struct who task, const struct spot *spot)
{
	if (!task.serial)
		return (struct report_task){ -1, "" };
	return (struct report_task){ task.tid, task.comm, spot_function(spot) };
}

static void publish_path(struct report *report, const struct stall *stall,
			 struct report_finding *finding)
{
	finding->path = report_own(report, calloc(stall->path.count + 1, sizeof(*finding->path)));
	for (u32 i = 0; finding->path && i < stall->path.count; i++) {
		/* The origin has the same, but may have been examined since. */
		const struct share *share = i == stall->blamed ? &stall->origin.share :
								 &stall->path.shares[i];

		finding->path[finding->path_length++] =
			(struct report_part){ publish_task(share->task, share->winner.spot),
					      cause_words[share->cause].word, share->ns };
		finding->path_ns += share->ns;
	}
}

static void publish(struct findings *findings, const struct stall *stall,
		    struct report_finding *finding)
{
	const struct spot *blamed = stall_blame(stall).spot;
	struct who culprit = stall_culprit(stall);
	bool blames_itself = !culprit.serial && !stall->origin.depth && blamed;
	struct report *report = findings->report;

	*finding = (struct report_finding){
		.text = stall_sentences(findings, stall),
		.advice = stall_advice(stall),
		.cause = stall_word(stall),
		.time = stall->wait.when.start,
		.duration_ns = stall->duration,
		.total_ns = stall->account.total_ns,
		.error_ns = stall->wait.when.error,
		.count = MAX(stall->account.count, 1),
		.cpu = (int)stall->wait.cpu,
		.khz = stall->khz,
		.victim = publish_task(stall->victim, blames_itself ? blamed : stall->spot),
		.culprit = publish_task(culprit, blamed),
		.chain = report_own(report, calloc(CHAIN_MAX, sizeof(*finding->chain))),
	};
	for (u32 link = 0; finding->chain && link < stall->origin.depth; link++)
		finding->chain[finding->chain_length++] = publish_task(stall->origin.chain[link],
								       NULL);
	publish_path(report, stall, finding);
	moment_describe(findings, stall, finding);
}

void findings_publish(struct findings *findings, struct stall *const *stalls, size_t count)
{
	struct report *report = findings->report;
	size_t shown = MIN(count, findings->request->findings);

	report->findings = report_own(report, calloc(shown + 1, sizeof(*report->findings)));
	report->findings_omitted = count - shown;
	stalls_find_speeds(findings, stalls, shown);
	for (size_t i = 0; report->findings && i < shown; i++)
		publish(findings, stalls[i], &report->findings[report->finding_count++]);
}
