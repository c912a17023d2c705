// SPDX-License-Identifier: MIT
#include "consumer/read/import/dat/losses.h"

#include <sys/param.h>

#include "consumer/base/text/value.h"

static void doubt(const struct dat_stream *stream, u64 since, u64 until, enum rubato_cause cause,
		  bool counted)
{
	const struct rubato_stretch stretch = { since, MAX(until, since + 1), stream->piece->cpu,
						.cause = cause, .counted = counted };

	import_doubt(stream->file->import, &stretch);
}

/* A full page has no room for its count, but the kernel's total says what is left for those. */
static int find_remainder(struct dat_losses *losses, const struct dat_stream *stream)
{
	const struct dat_stats *stats = dat_file_stats(stream->file, stream->piece);
	u64 counted;

	losses->is_summed = true;
	if (!stats || !stats->overrun)
		return 0;
	if (dat_stream_sum_losses(stream, &counted, &losses->places))
		return -ENOMEM;
	losses->places_left = losses->places;
	if (stats->overrun >= counted + losses->places && !stream->pages.is_cut)
		losses->remainder = stats->overrun - counted;
	return 0;
}

/* One such place gets the remainder. Of several, each is marked, and the last gets it. */
static int tell_uncounted(struct dat_losses *losses, struct dat_stream *stream, u64 time)
{
	if (!losses->is_summed && find_remainder(losses, stream))
		return -ENOMEM;
	if (!losses->remainder || losses->places > 1)
		doubt(stream, losses->last, time, RUBATO_CAUSE_OVERRUN, losses->remainder);
	if (losses->places_left && !--losses->places_left)
		stream->lost += losses->remainder;
	return 0;
}

int dat_losses_tell(struct dat_losses *losses, struct dat_stream *stream,
		    struct converter *converter, u64 time)
{
	if (stream->lost_more && tell_uncounted(losses, stream, time))
		return -ENOMEM;
	if (stream->is_damaged)
		doubt(stream, losses->last, time, RUBATO_CAUSE_DAMAGE, false);
	/* No stack after a hole belongs to an event before it. */
	converter_lose(converter, stream->lost);
	stream->lost = 0;
	stream->lost_more = stream->is_damaged = false;
	return 0;
}

void dat_losses_finish(const struct dat_stream *stream, struct converter *converter)
{
	const struct dat_stats *stats = dat_file_stats(stream->file, stream->piece);
	const struct dat_piece *piece = stream->piece;
	struct import *import = stream->file->import;
	char whose[DAT_NAME_SIZE + 64];

	if (stats && stats->dropped) {
		doubt(stream, 0, UINT64_MAX, RUBATO_CAUSE_OVERRUN, true);
		converter_lose(converter, stats->dropped);
	}
	snprintf(whose, sizeof(whose), *piece->instance ? "CPU %u in the instance '%s'" : "CPU %u",
		 piece->cpu, piece->instance);
	if (stream->damaged_pages)
		import_damage(import, "%s: skipped the events of %s in %s damaged place%s",
			      import->path, whose, value_count(stream->damaged_pages).text,
			      stream->damaged_pages == 1 ? "" : "s");
	if (stream->pages.is_cut)
		import_damage(import, "%s is cut short: %s of %s are missing", import->path,
			      stream->last_time ? "the last events" : "the events", whose);
}
