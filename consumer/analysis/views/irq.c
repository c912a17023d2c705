// SPDX-License-Identifier: MIT
/* The view `irq`: handlers, x86's vectors and softirqs, which may nest. */
#include "consumer/model/descriptors.h"

struct interrupt_on_cpu {
	const struct interrupt *interrupt;
	u32 cpu;
	struct tally time;
};

static const char *name_of(struct analysis *analysis, const struct event *event)
{
	const struct schema_class *class = event->item->type->class;
	const struct schema_table *table = class->fields[event->binding->fields[0]].table;

	if (event->binding->kind == EVENT_IRQ)
		return event_text(analysis, event, 1);
	if (event->binding->kind == EVENT_VECTOR)
		return report_intern(analysis->report, class->short_name,
				     strlen(class->short_name) - strlen("_entry"));
	for (u32 i = 0; table && i < table->count; i++)
		if (table->symbols[i].value == event_number(event, 0))
			return analysis_text(analysis, table->symbols[i].name);
	return "unnamed";
}

static struct interrupt *interrupt_get(struct analysis *analysis, const struct event *event)
{
	enum event_kind kind = event->binding->kind;
	s32 number = (s32)event_number(event, 0);
	/* Only a handler's name can differ for one number: that IRQ is shared. */
	const char *name = kind == EVENT_IRQ ? name_of(analysis, event) : NULL;
	struct interrupt *interrupt;

	if (!ROW(analysis, interrupts, interrupt, kind, number, KEY_OF(name)) || interrupt->name)
		return interrupt;
	name = name ?: name_of(analysis, event);
	*interrupt = (struct interrupt){ kind, name, number };
	interrupt->is_timer = call_is_among(name,
					    " local_timer arch_timer timer twd TIMER HRTIMER ");
	interrupt->is_ipi = call_is_among(name,
					  " reschedule call_function call_function_single IPI ");
	return interrupt;
}

const char *interrupt_title(struct analysis *analysis, const struct interrupt *interrupt)
{
	if (!interrupt)
		return "interrupts";
	if (interrupt->kind == EVENT_IRQ)
		return report_printf(analysis->report, "IRQ %d (%s)", interrupt->number,
				     interrupt->name);
	return report_printf(analysis->report, "the %s %s", interrupt->name,
			     interrupt->kind == EVENT_SOFTIRQ ? "softirq" : "interrupt");
}

void on_interrupt_entry(struct analysis *analysis, const struct event *event)
{
	struct interrupt *interrupt = interrupt_get(analysis, event);
	struct cpu *cpu = event->cpu;

	if (!interrupt || cpu->depth == INTERRUPT_DEPTH)
		return;
	if (!cpu->depth)
		cpu->longest_ns = 0;
	cpu->open[cpu->depth++] = (struct open_interrupt){ interrupt, event->time, event->error, 0,
							   event_counts(analysis, event) };
	if (cpu->idle_exit.pending && !cpu->idle_exit.interrupt)
		cpu->idle_exit.interrupt = interrupt;
	if (unlikely(analysis->suspends.count) && interrupt->kind == EVENT_IRQ)
		power_note_interrupt(analysis, interrupt, event->time);
}

/* The outermost interrupt is over: its time was not the task's. */
static void take_from_task(struct analysis *analysis, const struct event *event, u64 start,
			   struct length length)
{
	struct cpu *cpu = event->cpu;
	struct actor *actor = cpu->current;
	struct length inside = { within_window(analysis, start, event->time), length.error };
	struct wait wait = { .start = start,
			     .end = event->time,
			     .error = length.error,
			     .kind = WAIT_INTERRUPTED,
			     .cpu = cpu->number,
			     .khz = cpu->khz,
			     .interrupt = cpu->longest };

	if (inside.ns && cpu->selected) {
		length_add(&cpu->interrupted, inside);
		if (actor && actor->selected)
			length_add(&actor->interrupted, inside);
	}
	if (!actor)
		return;
	if (length.ns >= analysis->notable_ns)
		sched_cut_slice(analysis, cpu, start);
	cpu->slice.stolen += length.ns;
	cpu->slice.interrupt = cpu->longest;
	if (length.ns >= analysis->notable_ns)
		sched_cut_slice(analysis, cpu, event->time);
	wait.prio = actor->prio;
	if (!actor_is_idle(actor))
		past_note(analysis, actor, &wait);
	stall_judge_interrupt(analysis, cpu, &wait);
}

static void count(struct analysis *analysis, struct interrupt *interrupt, const struct event *event,
		  struct length own)
{
	struct interrupt_on_cpu *row;

	tally_add(&interrupt->time, own, event->time);
	if (!ROW(analysis, interrupt_cpus, row, KEY_OF(interrupt), event->cpu->number))
		return;
	row->interrupt = interrupt;
	row->cpu = event->cpu->number;
	tally_add(&row->time, own, event->time);
}

void on_interrupt_exit(struct analysis *analysis, const struct event *event)
{
	struct cpu *cpu = event->cpu;
	const struct open_interrupt *open;
	struct length length, own;
	u32 depth = cpu->depth;

	while (depth && (cpu->open[depth - 1].interrupt->kind != event->binding->kind ||
			 cpu->open[depth - 1].interrupt->number != (s32)event_number(event, 0)))
		depth--;
	if (!depth)
		return;
	cpu->depth = depth - 1;
	open = &cpu->open[cpu->depth];
	length = (struct length){ event->time - open->start, error_sum(event->error, open->error) };
	own = (struct length){ length.ns - MIN(open->nested, length.ns), length.error };
	if (open->counted || event_counts(analysis, event))
		count(analysis, open->interrupt, event, own);
	if (own.ns >= cpu->longest_ns) {
		cpu->longest = open->interrupt;
		cpu->longest_ns = own.ns;
	}
	if (cpu->completed_depth > cpu->depth)
		cpu->completed_time = 0;
	if (cpu->depth)
		cpu->open[cpu->depth - 1].nested += length.ns;
	else
		take_from_task(analysis, event, open->start, length);
}

static const char *kind_name(const struct interrupt *interrupt)
{
	return interrupt->kind == EVENT_IRQ    ? "irq" :
	       interrupt->kind == EVENT_VECTOR ? "vector" :
						 "softirq";
}

/* clang-format off */
#define INTERRUPT_COLUMNS \
	{ "name", "Interrupt", REPORT_TEXT }, { "kind", "Kind", REPORT_TEXT }, \
	{ "number", "Number", REPORT_ID }, { "count", "Count", REPORT_COUNT }, TALLY_COLUMNS
#define INTERRUPT_CELLS(interrupt, tally) \
	cell_text((interrupt)->name), cell_text(kind_name(interrupt)), \
	cell_number((interrupt)->number), cell_number((tally)->count), TALLY_CELLS(tally)
/* clang-format on */

void view_irq(struct analysis *analysis, struct report_view *view)
{
	static const struct report_column all[] = { INTERRUPT_COLUMNS };
	static const struct report_column by_cpu[] = { { "cpu", "CPU", REPORT_ID },
						       INTERRUPT_COLUMNS };
	const struct interrupt_on_cpu *row;
	const struct interrupt *interrupt;
	struct report_table *table;

	if (!has_interrupts(analysis)) {
		view->needs = "-e 'irq_handler_*,softirq_*'";
		return;
	}
	table = TABLE_NEW(view, "irq", "Interrupts", all);
	map_for_each(interrupt, &analysis->interrupts)
		if (interrupt->time.count)
			TABLE_ADD(analysis->report, table,
				  INTERRUPT_CELLS(interrupt, &interrupt->time));
	table_sort(table, "total_ns");

	table = TABLE_NEW(view, "irq.cpus", "Interrupts by CPU", by_cpu);
	table->detail = true;
	map_for_each(row, &analysis->interrupt_cpus)
		TABLE_ADD(analysis->report, table, cell_number(row->cpu),
			  INTERRUPT_CELLS(row->interrupt, &row->time));
	table_sort(table, "total_ns");
}
