// SPDX-License-Identifier: MIT
#include "daemon/cli/read/print_stretches.h"

#include <stdint.h>
#include <sys/param.h>

#include "daemon/base/message.h"

void cleanup_print_stretches(struct print_stretches *stretches)
{
	cleanup_stretches(&stretches->found);
	cleanup_stretches(&stretches->shown);
}

static bool was_shown(const struct stretches *shown, const struct stretch *stretch)
{
	for (size_t i = 0; i < shown->count; i++)
		if (shown->items[i].since == stretch->since &&
		    shown->items[i].cause == stretch->cause && shown->items[i].cpu == stretch->cpu)
			return true;
	return false;
}

static bool is_selected(const struct rubato_selection *selection, const struct stretch *stretch)
{
	return stretch->cpu < 0 || !selection->cpus.count ||
	       cpu_list_has(&selection->cpus, stretch->cpu);
}

static void advance(struct print_stretches *stretches, const struct rubato_selection *selection)
{
	for (; stretches->next < stretches->found.count; stretches->next++) {
		const struct stretch *stretch = &stretches->found.items[stretches->next];

		stretches->due = stretch->since;
		if (is_selected(selection, stretch) && !was_shown(&stretches->shown, stretch))
			return;
	}
	stretches->due = UINT64_MAX;
}

int print_stretches_find(struct print_stretches *stretches, const struct reading *reading,
			 bool grows)
{
	const struct rubato_selection *selection = reading->selection;
	struct stretches earlier = stretches->shown;
	u64 end = grows ? UINT64_MAX : reading->trace->end;
	int ret;

	if (!stretches->selection)
		stretches->start = MAX(reading->trace->start, selection->since);
	if (selection->has_until)
		end = MIN(end, selection->until);
	stretches->selection = selection;
	stretches->shown = stretches->found;
	stretches->found = earlier;
	stretches->next = 0;
	ret = stretches_find(reading->trace, stretches->start, end, &stretches->found);
	advance(stretches, selection);
	return ret;
}

int print_stretches_until(struct print_stretches *stretches, u64 time, struct printer *printer)
{
	while (stretches->next < stretches->found.count && stretches->due <= time) {
		const struct stretch *stretch = &stretches->found.items[stretches->next++];
		int ret = 0;

		if (printer && printer_shows_losses(printer))
			ret = printer_put_stretch(printer, stretch);
		else
			message("warning: %s", stretch_sentence(stretch).text);
		if (ret)
			return ret;
		advance(stretches, stretches->selection);
	}
	return 0;
}
