// SPDX-License-Identifier: MIT
#include "daemon/cli/read/print_strace.h"

#include "consumer/present/text/strace/strace.h"
#include "daemon/cli/read/follow.h"

#if HAVE_ANALYSIS

static int feed_model(struct reading *reading, struct print_stretches *stretches,
		      struct printer *printer, const struct outbuf *output, struct model *model)
{
	const struct rubato_item *item;
	int ret = 0;

	while (!ret && (ret = rubato_reader_next(reading->reader, &item)) > 0) {
		ret = 0;
		if (unlikely(item->stamp.time >= stretches->due))
			ret = print_stretches_until(stretches, item->stamp.time, printer);
		if (unlikely(item->kind == RUBATO_ITEM_DAMAGE))
			reading_warn(reading, item->message);
		else if (unlikely(item->kind != RUBATO_ITEM_EVENT) && !ret &&
			 item->stamp.time >= reading->selection->since)
			ret = printer_put(printer, item);
		if (!ret)
			ret = model_feed(model, item);
		if (!ret)
			ret = output->failure;
	}
	if (ret)
		return ret;
	return print_stretches_until(stretches, UINT64_MAX, printer);
}

static int move(struct reading *reading, struct model *model, struct strace *strace,
		bool is_reopened)
{
	int ret;

	selector_release(&model->selector);
	ret = selector_init(&model->selector, reading->selection, reading->trace);
	if (!ret)
		ret = model_move(model, reading->trace);
	if (!ret)
		strace_move(strace, is_reopened);
	return ret;
}

int print_strace(struct reading *reading, struct print_stretches *stretches,
		 struct printer *printer, struct outbuf *output, struct error *error)
{
	__attribute__((cleanup(map_release))) struct map texts = { 0 };
	CLEANUP(model_free) struct model *model = NULL;
	CLEANUP(strace_free) struct strace *strace = NULL;
	int ret = model_new(reading->trace, reading->selection, &texts, &model);

	if (ret)
		return ret;
	if (!model->has.call_entries && !model->has.call_exits) {
		error_usage(error, "this trace has no syscalls");
		return error_remedy(error, "record one with -e strace");
	}
	model->grows = reading->grows;
	strace = strace_new(model, printer, output);
	ret = strace ? model_start(model) : -ENOMEM;
	if (ret)
		return ret;
	system_read(model);
	ret = feed_model(reading, stretches, printer, output, model);
	while (!ret && reading->live) {
		ret = outbuf_flush(output);
		if (!ret)
			ret = follow_wait(reading, error);
		if (ret <= 0)
			break;
		ret = move(reading, model, strace, ret == LIVE_REOPENED);
		if (!ret)
			ret = print_stretches_find(stretches, reading, true);
		if (!ret)
			ret = feed_model(reading, stretches, printer, output, model);
	}
	if (!ret)
		ret = model_finish(model);
	if (!ret)
		ret = outbuf_flush(output);
	return ret;
}

#else

int print_strace(struct reading *reading, struct print_stretches *stretches,
		 struct printer *printer, struct outbuf *output, struct error *error)
{
	error_usage(error, "this build of Rubato leaves out --format strace");
	return error_remedy(error, "read the trace on a machine with a full build");
}

#endif
