// SPDX-License-Identifier: MIT
#include <signal.h>

#include "consumer/present/text/one_field.h"
#include "daemon/base/message.h"
#include "daemon/cli/read/count.h"
#include "daemon/cli/read/listing.h"

#define TERMINAL_TOP 30
#define EVERY_MIN_NS 1000

static int parse_fields(struct question *question, const struct count_settings *settings,
			struct error *error)
{
	for (size_t i = 0; i < settings->by.count; i++)
		if (question_add_by(question, settings->by.items[i], error))
			return error_prefix(error, "--by");
	if (settings->of && question_set_of(question, settings->of, error))
		return error_prefix(error, "--of");
	return 0;
}

static enum groups_order choose_order(const struct count_settings *settings)
{
	if (settings->sort)
		return settings->sort - 1;
	return settings->of ? ORDER_SUM : ORDER_COUNT;
}

int answer_parse(struct answer *answer, const struct count_settings *settings, struct error *error)
{
	enum groups_order order = choose_order(settings);

	answer->settings = settings;
	answer->output.fd = STDOUT_FILENO;
	answer->question.spell = one_field_write;
	answer->question.every_ns = settings->every_ns;
	answer->style = (struct counts_style){ settings->format, order, settings->top,
					       settings->histogram };
	if (!settings->top && settings->format == ROWS_TEXT && isatty(STDOUT_FILENO))
		answer->style.top = TERMINAL_TOP;
	if (!settings->of &&
	    (settings->histogram || (order != ORDER_COUNT && order != ORDER_KEY))) {
		error_usage(error, "%s needs a field's values",
			    settings->histogram ? "--histogram" : "that --sort");
		return error_remedy(error, "name the field with --of, as in --of duration");
	}
	if (settings->every_ns && settings->every_ns < EVERY_MIN_NS)
		return error_usage(error, "--every is at least %s", value_time(EVERY_MIN_NS).text);
	return parse_fields(&answer->question, settings, error);
}

int answer_begin(struct answer *answer, const struct reading *reading, struct error *error)
{
	struct question *question = &answer->question;

	if (question_check(question, reading->trace, reading->selection, error))
		return error_code(error);
	question->origin = MAX(reading->start, reading->selection->since);
	/* What runs now cannot be counted again with a higher limit. */
	groups_init(&answer->groups, question, answer->settings->max_groups ?: GROUPS_DEFAULT_MAX,
		    reading->live);
	/* A reader that has left, as `head` does, is no failure, even under pipefail. */
	signal(SIGPIPE, SIG_IGN);
	return 0;
}

int answer_write(struct answer *answer, u64 end)
{
	int ret;

	if (!answer->counts) {
		/* A table that is written in parts cannot gain the column later. */
		answer->style.lost = answer->groups.lost || end != UINT64_MAX;
		answer->counts = counts_new(&answer->groups, &answer->style, &answer->output);
	}
	ret = answer->counts ? counts_write(answer->counts, end) : -ENOMEM;
	groups_forget(&answer->groups, end);
	return ret;
}

static void tell_caveats(const struct answer *answer)
{
	const struct counts_totals *totals = counts_totals(answer->counts);
	const struct question *question = &answer->question;
	const char *of = question->of.typed;

	if (question->has_of && totals->values < totals->events)
		message("%s of the %s events have no %s, and are only in the count",
			value_count(totals->events - totals->values).text,
			value_count(totals->events).text, of);
	if (question->of_has_errors && totals->negative)
		message("%s is negative for errors, here %s; --where '%s >= 0' leaves those out",
			of, value_count(totals->negative).text, of);
	if (totals->gathered)
		message("warning: the groups reached their limit, so %s events are counted as (other); "
			"see --max-groups",
			value_count(totals->gathered).text);
	if (answer->groups.overwritten)
		message("%s older events had been overwritten, and are not counted",
			value_count(answer->groups.overwritten).text);
	if (answer->groups.lost)
		message("warning: %s events were lost, so the counts may be too low%s",
			value_count(answer->groups.lost).text,
			answer->settings->live ? "; try a larger --buffer, or fewer events" : "");
}

static int refuse_groups(const struct groups *groups, struct error *error)
{
	const char *fewer = groups->question->every_ns ? "a longer --every" :
							 "fewer fields in --by";

	if (groups->map.count < groups->limit) {
		error_set(error, -E2BIG, "the groups take more than the limit of %s",
			  value_size(GROUPS_MEMORY_MAX).text);
		return error_remedy(error, "select fewer events, or use %s", fewer);
	}
	error_set(error, -E2BIG, "there are more groups than the limit of %s",
		  value_count(groups->limit).text);
	return error_remedy(error, "select fewer events, use %s, or raise --max-groups", fewer);
}

int answer_end(struct answer *answer, int ret, struct error *error)
{
	if (ret == -E2BIG && !error->code)
		return refuse_groups(&answer->groups, error);
	if (!ret)
		ret = answer_write(answer, UINT64_MAX);
	if (!ret)
		tell_caveats(answer);
	return reading_end_output(&answer->output, ret, error);
}

void cleanup_answer(struct answer *answer)
{
	counts_free(answer->counts);
	if (answer->groups.question)
		cleanup_groups(&answer->groups);
	outbuf_release(&answer->output);
}
