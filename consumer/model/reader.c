// SPDX-License-Identifier: MIT
/*
 * The reader that users get: one that also gives the spans that its selection names. Each recording
 * has a model of its own, since two that ran at once have the same events twice.
 */
#include "consumer/model/model.h"

struct pairing {
	struct span_maker maker;
	const struct rubato_trace *trace;
	unsigned int kinds;
	const struct pattern_list *events;
	bool grows;
	struct map models; /* by uuid */
	struct map *texts;
	const struct recording *recording; /* of the last item, as is the next */
	struct model *model;
	u32 given;
};

static int find_model(struct pairing *pairing, const struct recording *recording)
{
	const u8 *uuid = schema_description(recording->schema)->uuid;
	struct model **model = map_value(map_add(&pairing->models, uuid, RUBATO_UUID_SIZE));
	int ret;

	if (!model)
		return -ENOMEM;
	if (!*model) {
		ret = model_new(pairing->trace, NULL, pairing->texts, model);
		if (ret)
			return ret;
		model_keep_spans(*model, pairing->kinds);
		(*model)->spans.events = pairing->events;
		(*model)->grows = pairing->grows;
		model_start(*model);
		if (pairing->kinds & 1U << SPAN_BLOCK)
			system_read(*model); /* for the paths to disks */
	}
	pairing->recording = recording;
	pairing->model = *model;
	return (*model)->failure;
}

/* A log's loss does not say whose it is. */
static int feed_all(struct pairing *pairing, const struct rubato_item *loss)
{
	struct model **model;

	map_for_each(model, &pairing->models)
		if (*model && model_feed(*model, loss))
			return (*model)->failure;
	return 0;
}

static int feed(struct span_maker *maker, const struct rubato_item *item)
{
	struct pairing *pairing = (struct pairing *)maker;
	const struct recording *recording;

	if (unlikely(!item->stream && item->kind != RUBATO_ITEM_EVENT))
		return feed_all(pairing, item);
	recording = item->stream ? item->stream->recording : item->type->recording;
	if (unlikely(recording != pairing->recording)) {
		int ret = find_model(pairing, recording);

		if (ret)
			return ret;
	}
	pairing->given = 0;
	return model_feed(pairing->model, item);
}

static struct rubato_item *next(struct span_maker *maker)
{
	struct pairing *pairing = (struct pairing *)maker;

	if (!pairing->model || pairing->given >= pairing->model->spans.count)
		return NULL;
	return &pairing->model->spans.ended[pairing->given++].item;
}

static void reset(struct span_maker *maker)
{
	struct pairing *pairing = (struct pairing *)maker;
	struct model **model;

	map_for_each(model, &pairing->models)
		model_free(*model);
	map_release(&pairing->models);
	pairing->recording = NULL;
	pairing->model = NULL;
}

static void take_over(struct span_maker *maker, struct span_maker *earlier_maker)
{
	struct pairing *pairing = (struct pairing *)maker;
	struct pairing *earlier = (struct pairing *)earlier_maker;
	struct map *texts = pairing->texts, none = pairing->models;
	struct model **model;

	pairing->grows = true;
	if (!earlier)
		return;
	pairing->models = earlier->models;
	pairing->texts = earlier->texts;
	earlier->models = none;
	earlier->texts = texts;
	earlier->model = NULL;
	map_for_each(model, &pairing->models)
		if (*model)
			model_fail(*model, model_move(*model, pairing->trace));
}

static void destroy(struct span_maker *maker)
{
	struct pairing *pairing = (struct pairing *)maker;

	reset(maker);
	map_release(pairing->texts);
	free(pairing->texts);
	free(pairing);
}

int rubato_reader_new(const struct rubato_trace *trace, const struct rubato_selection *selection,
		      struct rubato_reader **reader)
{
	unsigned int kinds = selection ? selection_span_kinds(selection) : 0;
	CLEANUP(free) struct map *texts = NULL;
	struct pairing *pairing;

	if (!kinds)
		return reader_new(trace, selection, NULL, reader);
	texts = calloc(1, sizeof(*texts));
	pairing = texts ? malloc(sizeof(*pairing)) : NULL;
	if (!pairing)
		return -ENOMEM;
	*pairing = (struct pairing){ { feed, next, reset, take_over, destroy },
				     trace,
				     kinds,
				     &selection->events,
				     .models.value_size = sizeof(struct model *),
				     .texts = TAKE(texts) };
	return reader_new(trace, selection, &pairing->maker, reader);
}
