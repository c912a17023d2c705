// SPDX-License-Identifier: MIT
/* The view `irq`: handlers, x86's vectors and softirqs, each without those nested in it. */
#include "consumer/analysis/views/view.h"

struct irq_view {
	struct view view;
	struct table *all;
	struct table *by_cpu;
};

struct handlings {
	const struct interrupt *interrupt;
	u32 cpu;
	struct tally time;
};

static void add(struct handlings *row, const struct handling *handling)
{
	if (!row)
		return;
	row->interrupt = handling->interrupt;
	row->cpu = handling->cpu->number;
	tally_add(&row->time, (struct length){ handling->own_ns, handling->when.error },
		  handling->when.end);
}

static void on_handling(void *self, const struct handling *handling)
{
	struct irq_view *view = self;

	if (view_leaves_out(&view->view, &handling->when) ||
	    handling->when.extent != EXTENT_WHOLE || !handling->when.counts)
		return;
	add(table_row(view->all, KEY_OF(handling->interrupt)), handling);
	add(table_row(view->by_cpu, KEY_OF(handling->interrupt), handling->cpu->number), handling);
}

static const char *const kind_names[] = {
	[INTERRUPT_IRQ] = "irq",
	[INTERRUPT_VECTOR] = "vector",
	[INTERRUPT_SOFTIRQ] = "softirq",
};

/* clang-format off */
#define INTERRUPT_COLUMNS \
	{ "name", "Interrupt", REPORT_TEXT }, { "kind", "Kind", REPORT_TEXT }, \
	{ "number", "Number", REPORT_ID }, { "count", "Count", REPORT_COUNT }, TALLY_COLUMNS
#define INTERRUPT_CELLS(row) \
	cell_text((row)->interrupt->name), cell_text(kind_names[(row)->interrupt->kind]), \
	cell_number((row)->interrupt->number), cell_number((row)->time.count), \
	TALLY_CELLS(&(row)->time)
/* clang-format on */

static void list_interrupt(struct table *table, const struct who *task, const void *row)
{
	const struct handlings *handlings = row;

	ADD_CELLS(table, INTERRUPT_CELLS(handlings));
}

static void list_on_cpu(struct table *table, const struct who *task, const void *row)
{
	const struct handlings *handlings = row;

	ADD_CELLS(table, cell_number(handlings->cpu), INTERRUPT_CELLS(handlings));
}

static const struct table_type all = {
	"irq",
	"Interrupts",
	"total_ns",
	COLUMNS(INTERRUPT_COLUMNS),
	ROWS(struct handlings, list_interrupt),
};

static const struct table_type by_cpu = {
	"irq.cpus",	"Interrupts by CPU",
	"total_ns",	COLUMNS({ "cpu", "CPU", REPORT_ID }, INTERRUPT_COLUMNS),
	.detail = true, ROWS(struct handlings, list_on_cpu),
};

static const char *start(struct view *base)
{
	struct irq_view *view = (struct irq_view *)base;

	if (!has_interrupts(base->model))
		return "-e 'irq_handler_*,softirq_*'";
	view->all = view_table(base, &all);
	view->by_cpu = view_table(base, &by_cpu);
	model_listen(base->model, handling, on_handling, view);
	return NULL;
}

const struct view_type view_irq = { sizeof(struct irq_view), start };
