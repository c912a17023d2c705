// SPDX-License-Identifier: MIT
/* Handlers, x86's vectors and softirqs, which may nest. */
#include "consumer/format/schema/symbol.h"
#include "consumer/model/parts.h"

#define TIMERS " local_timer arch_timer timer twd TIMER HRTIMER "
#define IPIS " reschedule call_function call_function_single IPI "
#define NET_RX_SOFTIRQ 3

/* The events of each kind call the number something else. */
struct source_fields {
	union {
		s64 number;
		s64 irq;
		s64 vector;
		s64 vec;
	};
	struct field_value name;
};

static const struct event_field irq_entry_fields[] = { NUMBER_FIELD(source_fields, irq),
						       TEXT_FIELD(source_fields, name),
						       { 0 } };
static const struct event_field irq_fields[] = { NUMBER_FIELD(source_fields, irq), { 0 } };
static const struct event_field vector_fields[] = { NUMBER_FIELD(source_fields, vector), { 0 } };
static const struct event_field softirq_fields[] = { NUMBER_FIELD(source_fields, vec), { 0 } };

static const char *softirq_name(const struct schema_class *class, s64 number)
{
	const struct schema_table *table = class->fields[schema_field_index(class, "vec")].table;

	return table_name_of(table, number) ?: "unnamed";
}

static void describe(struct model *model, struct interrupt *interrupt,
		     const struct schema_class *class)
{
	char title[2 * SCHEMA_NAME_MAX];

	if (interrupt->kind == INTERRUPT_IRQ) {
		snprintf(title, sizeof(title), "IRQ %d (%.*s)", interrupt->number, SCHEMA_NAME_MAX,
			 interrupt->name);
	} else if (interrupt->kind == INTERRUPT_VECTOR) {
		interrupt->name = model_text(model, class->short_name,
					     strlen(class->short_name) - strlen("_entry"));
		snprintf(title, sizeof(title), "the %s interrupt", interrupt->name);
	} else {
		interrupt->name = model_string(model, softirq_name(class, interrupt->number));
		snprintf(title, sizeof(title), "the %s softirq", interrupt->name);
	}
	interrupt->title = model_string(model, title);
	interrupt->is_timer = name_is_among(interrupt->name, TIMERS);
	interrupt->is_ipi = name_is_among(interrupt->name, IPIS);
	interrupt->is_rcu = interrupt->kind == INTERRUPT_SOFTIRQ && !strcmp(interrupt->name, "RCU");
	interrupt->is_net_rx = interrupt->kind == INTERRUPT_SOFTIRQ &&
			       interrupt->number == NET_RX_SOFTIRQ;
}

void interrupts_unwind(struct model *model, struct cpu *cpu, u32 depth, u64 time, bool blind)
{
	while (cpu->depth > depth) {
		struct handling *handling = &cpu->open[--cpu->depth].handling;

		when_give_up(model, &handling->when, time);
		if (blind)
			handling->when.extent = EXTENT_BROKEN;
		model_tell(model, handling, handling);
	}
}

/* Returns how many are open outside it, or -1. */
static int find_open(const struct cpu *cpu, enum interrupt_kind kind, s32 number)
{
	int depth = (int)cpu->depth;

	while (depth--) {
		const struct interrupt *interrupt = cpu->open[depth].handling.interrupt;

		if (interrupt->kind == kind && interrupt->number == number)
			break;
	}
	return depth;
}

/* Only a handler has a name here, which can differ for one number: that IRQ is shared. */
static void enter(struct model *model, const struct event *event, enum interrupt_kind kind,
		  s32 number, const char *name)
{
	struct interrupt *interrupt = model_row(model, &model->interrupts,
						MAP_KEY(kind, number, KEY_OF(name)));
	struct cpu *cpu = event->cpu;
	int stale = find_open(cpu, kind, number);
	struct open_handling *open;

	/* None nests within itself, so a filter has hidden that one's exit. */
	if (unlikely(stale >= 0))
		interrupts_unwind(model, cpu, stale, event->time, false);
	if (!interrupt || cpu->depth == HANDLING_DEPTH)
		return;
	if (unlikely(!interrupt->title)) {
		*interrupt = (struct interrupt){ kind, number, name };
		describe(model, interrupt, event->item->type->class);
	}
	if (!cpu->depth)
		cpu->longest_ns = 0;
	open = &cpu->open[cpu->depth];
	open->handling = (struct handling){ when_from(event), interrupt, cpu,
					    .outermost = !cpu->depth, .since = event->time };
	open->nested_ns = 0;
	if (interrupt->is_net_rx) {
		open->handling.sender = cpu->net_rx_is_raised ? cpu->sender : 0;
		cpu->net_rx_is_raised = false;
	}
	span_begin(model, 1U << SPAN_IRQ | 1U << SPAN_SOFTIRQ, &open->entry, event, event->actor);
	cpu->depth++;
}

static void leave(struct model *model, const struct event *event, enum interrupt_kind kind,
		  s32 number)
{
	struct cpu *cpu = event->cpu;
	int depth = find_open(cpu, kind, number);
	struct open_handling *open;
	struct handling *handling;
	u64 length;

	if (depth < 0)
		return;
	interrupts_unwind(model, cpu, depth + 1, event->time, false);
	open = &cpu->open[--cpu->depth];
	handling = &open->handling;
	if (when_end(model, &handling->when, event))
		span_end(model, kind == INTERRUPT_SOFTIRQ ? SPAN_SOFTIRQ : SPAN_IRQ, open->entry,
			 &handling->when, event->actor);
	length = when_length(&handling->when);
	handling->own_ns = length - MIN(open->nested_ns, length);
	if (handling->own_ns >= cpu->longest_ns) {
		cpu->open[0].handling.longest = handling->interrupt;
		cpu->longest_ns = handling->own_ns;
	}
	if (depth)
		cpu->open[depth - 1].nested_ns += length;
	if (cpu->completed_depth > cpu->depth)
		cpu->completed_time = 0;
	model_tell(model, handling, handling);
}

/* On a real-time kernel a softirq is preempted with the task that it runs in, and goes on later. */
void interrupts_switch(struct model *model, struct cpu *cpu, struct actor *next, u64 time)
{
	struct open_handling *outer = &cpu->open[0];
	struct actor *previous = cpu->current;

	if (cpu->depth == 1 && outer->handling.interrupt->kind == INTERRUPT_SOFTIRQ && previous &&
	    !previous->put_aside) {
		previous->put_aside = model_alloc(model, sizeof(*outer));
		if (!previous->put_aside)
			return;
		outer->handling.since = time;
		*previous->put_aside = *outer;
		outer->entry = NULL;
		cpu->depth = 0;
	}
	interrupts_unwind(model, cpu, 0, time, false);
	if (!next->put_aside)
		return;
	kept_event_free(outer->entry);
	*outer = *next->put_aside;
	free(TAKE(next->put_aside));
	outer->nested_ns += time - outer->handling.since;
	outer->handling.since = time;
	outer->handling.cpu = cpu;
	cpu->longest_ns = 0;
	cpu->depth = 1;
}

static s32 number_in(const void *fields)
{
	return (s32)((const struct source_fields *)fields)->number;
}

static void on_irq_entry(void *self, const struct event *event, const void *fields)
{
	const struct source_fields *irq = fields;

	enter(self, event, INTERRUPT_IRQ, number_in(fields),
	      model_text(self, irq->name.data, irq->name.length));
}

static void on_irq_exit(void *self, const struct event *event, const void *fields)
{
	leave(self, event, INTERRUPT_IRQ, number_in(fields));
}

static void on_vector_entry(void *self, const struct event *event, const void *fields)
{
	enter(self, event, INTERRUPT_VECTOR, number_in(fields), NULL);
}

static void on_vector_exit(void *self, const struct event *event, const void *fields)
{
	leave(self, event, INTERRUPT_VECTOR, number_in(fields));
}

static void on_softirq_entry(void *self, const struct event *event, const void *fields)
{
	enter(self, event, INTERRUPT_SOFTIRQ, number_in(fields), NULL);
}

/* A packet for this machine's own sockets is queued by its sender, and so is the answer to that. */
static void on_softirq_raise(void *self, const struct event *event, const void *fields)
{
	struct cpu *cpu = event->cpu;
	u64 sender = 0;

	if (number_in(fields) != NET_RX_SOFTIRQ)
		return;
	if (cpu->depth)
		sender = cpu->open[cpu->depth - 1].handling.sender;
	else if (event->actor && !actor_is_idle(event->actor))
		sender = event->actor->who.serial;
	cpu->sender = !cpu->net_rx_is_raised || cpu->sender == sender ? sender : 0;
	cpu->net_rx_is_raised = true;
}

static void on_softirq_exit(void *self, const struct event *event, const void *fields)
{
	leave(self, event, INTERRUPT_SOFTIRQ, number_in(fields));
}

/* Half of a pair would leave a CPU in an interrupt for ever. */
void interrupts_probe(struct model *model)
{
	model->has.irqs = model_has(model, "irq:irq_handler_entry", irq_entry_fields) &&
			  model_has(model, "irq:irq_handler_exit", irq_fields);
	model->has.vectors = model_has(model, "irq_vectors:*_entry", vector_fields) &&
			     model_has(model, "irq_vectors:*_exit", vector_fields);
	model->has.softirqs = model_has(model, "irq:softirq_entry", softirq_fields) &&
			      model_has(model, "irq:softirq_exit", softirq_fields);
}

void interrupts_bind(struct model *model)
{
	model->interrupts.value_size = sizeof(struct interrupt);
	if (model->has.irqs) {
		model_on(model, "irq:irq_handler_entry", irq_entry_fields, on_irq_entry, model);
		model_on(model, "irq:irq_handler_exit", irq_fields, on_irq_exit, model);
	}
	if (model->has.vectors) {
		model_on(model, "irq_vectors:*_entry", vector_fields, on_vector_entry, model);
		model_on(model, "irq_vectors:*_exit", vector_fields, on_vector_exit, model);
	}
	if (model->has.softirqs) {
		model_on(model, "irq:softirq_entry", softirq_fields, on_softirq_entry, model);
		model_on(model, "irq:softirq_exit", softirq_fields, on_softirq_exit, model);
		/* Or a card's packets would seem to come from the task that it interrupted. */
		if (model->has.irqs)
			model_on(model, "irq:softirq_raise", softirq_fields, on_softirq_raise,
				 model);
	}
}
