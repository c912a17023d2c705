// SPDX-License-Identifier: MIT
#include "consumer/analysis/watch/news.h"

#include "consumer/analysis/make.h"

#define FINDINGS_AT_ONCE 3
#define PATIENCE_NS (250 * MS)

static void release_item(struct news_item *item)
{
	free(item->text);
	free(item->advice);
	free(item->story);
}

void cleanup_news(struct news *news)
{
	while (news->count)
		release_item(&news->items[--news->count]);
}

static void put_first(struct news *news, const struct news_item *item)
{
	size_t place = 0;

	while (place < news->count && strcmp(news->items[place].story, item->story))
		place++;
	place = MIN(place, NEWS_MAX - 1);
	if (place < news->count)
		release_item(&news->items[place]);
	else
		news->count++;
	memmove(news->items + 1, news->items, place * sizeof(*item));
	news->items[0] = *item;
}

static int add(struct news *news, const struct report_finding *finding)
{
	struct news_item item = {
		.serial = ++news->serials,
		.time = finding->time,
		.text = strdup(finding->text),
		.advice = finding->advice ? strdup(finding->advice) : NULL,
		.victim = finding->victim.tid,
		.culprit = finding->culprit.tid,
	};

	if (asprintf(&item.story, "%s\n%s\n%s", finding->victim.comm, finding->cause,
		     finding->culprit.comm) < 0)
		item.story = NULL;
	if (!item.text || !item.story || (finding->advice && !item.advice)) {
		release_item(&item);
		return -ENOMEM;
	}
	put_first(news, &item);
	return 0;
}

static bool blames_watcher(const struct watch *watch, const struct report_finding *finding)
{
	const struct actor *culprit = actor_latest(watch->model, finding->culprit.tid);

	return culprit && watch_is_own(watch, culprit);
}

/* A stall that has only just begun is told better once it is over. */
static bool is_premature(const struct report_finding *finding, u64 until)
{
	return finding->count == 1 && finding->duration_ns < PATIENCE_NS &&
	       finding->time + finding->duration_ns + MS >= until;
}

int news_gather(struct news *news, const struct watch *watch, const struct rubato_trace *recent,
		u64 since, u64 until)
{
	const struct rubato_selection window = { .since = since,
						 .until = until,
						 .has_until = true };
	const struct report_request request = { recent, &window, .findings = FINDINGS_AT_ONCE };
	CLEANUP(report_free) struct report *report = NULL;
	int ret = report_make(&request, &report);

	/* The worst comes last, and so stands first. */
	for (size_t i = ret ? 0 : report->finding_count; !ret && i--;)
		if (!blames_watcher(watch, &report->findings[i]) &&
		    !is_premature(&report->findings[i], until))
			ret = add(news, &report->findings[i]);
	return ret;
}
