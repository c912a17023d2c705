// SPDX-License-Identifier: MIT
/* The hook through which the rules see each event. */
#include "daemon/recorder/ftrace/rules/ruler.h"

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "daemon/recorder/ftrace/kallsyms.h"
#include "daemon/recorder/ftrace/rules/triggers.h"
#include "daemon/recorder/ftrace/rules/waits.h"

/* How late a trigger may be noticed. */
#define TIMER_NS (NS_PER_SECOND / 10)
#define TEND_NS (NS_PER_SECOND / 4)

static bool has_unread_path(const struct packed_event *event)
{
	for (u32 i = 0; i < event->attachment_count; i++)
		if (event->attachments[i].id == RUBATO_ID_UNREAD_PATH)
			return true;
	return false;
}

static bool keeps(const struct rule *filter, const struct subject *subject)
{
	if (filter->head.request.flags & RUBATO_RULE_SELECTED_ONLY &&
	    !selected_has(subject->tasks, subject->event->task))
		return false;
	if (has_unread_path(subject->event) && rule_reads_strings(filter))
		return true;
	return rule_passes(filter, subject);
}

static void write_with_stacks(struct ruler *ruler, u32 cpu, const struct packed_event *bare,
			      struct stacks *stacks)
{
	struct attachment all[RUBATO_SYSCALL_PATHS + STACK_RECORDS];
	struct packed_event event = *bare;
	s32 pid = event.task->record.pid;

	for (u32 i = 0; i < event.attachment_count; i++)
		all[i] = event.attachments[i];
	event.attachments = all;
	event.attachment_count += stacks_attach(&ruler->maker, stacks, cpu, pid,
						all + event.attachment_count);
	ftrace_write(ruler->ftrace, cpu, &event);
}

void ruler_offer(struct ruler *ruler, u32 cpu, const struct packed_event *event,
		 struct stacks *stacks)
{
	const struct event_rules *rules = &ruler->rules[event->id];
	struct subject subject = { &ruler->tasks, cpu, event };

	if (!rules->filter || keeps(rules->filter, &subject)) {
		if (rules->filter && rules->filter->head.request.flags & BOTH_STACKS)
			write_with_stacks(ruler, cpu, event, stacks);
		else
			ftrace_write(ruler->ftrace, cpu, event);
	}
	if (rules->watch)
		triggers_watch(ruler->triggers, rules->watch, &subject);
}

static void on_event(struct ftrace_hook *hook, u32 cpu, const struct packed_event *event,
		     enum rubato_waker_context context)
{
	struct ruler *ruler = (struct ruler *)hook;
	struct stacks *stacks = NULL;

	if (event->id >= RUBATO_RULE_IDS) {
		ftrace_write(ruler->ftrace, cpu, event);
		return;
	}
	if (unlikely(ruler->rules[event->id].tapped))
		stacks = event_stacks_take(ruler, cpu, event);
	else if (unlikely(ruler->uprobe))
		stacks = stacks_new(&ruler->maker, ruler->uprobe, true);
	ruler_offer(ruler, cpu, event, stacks);
	if (unlikely(stacks))
		stacks_free(&ruler->maker, stacks);
	if (ruler->waits && event->id == ruler->switch_id)
		waits_see_switch(ruler->waits, cpu, event);
	else if (ruler->waits && event->id == ruler->waking_id)
		waits_see_waking(ruler->waits, event);
}

static void take_sample(struct ruler *ruler, const struct sample *sample)
{
	struct packed_event event = { sample->time, .id = ruler->sample_id, sizeof(sample->ip),
				      &sample->ip };
	struct stacks *stacks;

	/* Perf has no number for a task that is nearly gone. */
	if (sample->tid <= 0)
		return;
	event.task = ftrace_task(ruler->ftrace, sample->cpu, sample->tid, sample->time);
	stacks = stacks_new(&ruler->maker, sample, true);
	ruler_offer(ruler, sample->cpu, &event, stacks);
	stacks_free(&ruler->maker, stacks);
}

static void take_uprobe(struct ruler *ruler, const struct sample *sample)
{
	const struct kernel_record record = { .time = sample->time,
					      .data = sample->record,
					      .size = sample->record_size };

	ruler->uprobe = sample;
	converter_take(&ruler->ftrace->lanes[sample->cpu]->converter, &record);
	ruler->uprobe = NULL;
}

/* From a tap whose samples are events. */
static void take_all(struct ruler *ruler, struct tap *tap, u64 time,
		     void (*take)(struct ruler *ruler, const struct sample *sample))
{
	const struct sample *sample;

	while ((sample = tap_next(tap, time))) {
		struct packer *packer = ftrace_packer(ruler->ftrace, sample->cpu);

		if (packer && sample->lost)
			packer_lose(packer, sample->lost);
		else if (packer)
			take(ruler, sample);
	}
}

static void for_each_tap(struct ruler *ruler, void (*visit)(struct tap *tap))
{
	struct tap *taps[] = { ruler->samples, ruler->uprobes, ruler->event_stacks,
			       waits_tap(ruler->waits) };

	for (size_t i = 0; i < ARRAY_SIZE(taps); i++)
		if (taps[i])
			visit(taps[i]);
}

/* Setting it also takes back that it has run out. */
static void set_timer(struct ruler *ruler)
{
	struct itimerspec setting = { .it_value = clock_timespec(TIMER_NS) };

	ruler->timer_due = clock_ns(CLOCK_BOOTTIME) + TIMER_NS / 2;
	timerfd_settime(ruler->timer, 0, &setting, NULL);
}

static void on_reach(struct ftrace_hook *hook, u64 time)
{
	struct ruler *ruler = (struct ruler *)hook;

	if (unlikely(time >= ruler->tend_due) && !ruler->uprobe) {
		ruler->tend_due = time + TEND_NS;
		for_each_tap(ruler, tap_tend);
	}
	if (unlikely(time >= ruler->timer_due))
		set_timer(ruler);
	/* Converting each of these comes here again, for the other taps. */
	if (ruler->uprobes && !ruler->uprobe)
		take_all(ruler, ruler->uprobes, time, take_uprobe);
	if (ruler->samples)
		take_all(ruler, ruler->samples, time, take_sample);
	if (ruler->event_stacks)
		event_stacks_reach(ruler, time);
	if (ruler->waits)
		waits_reach(ruler->waits, time);
}

static void on_birth(struct ftrace_hook *hook, const struct packed_task *parent,
		     const struct packed_task *child)
{
	struct ruler *ruler = (struct ruler *)hook;

	selected_note_birth(&ruler->tasks, parent, child);
	if (ruler->waits)
		waits_see_birth(ruler->waits, child->record.tid);
}

static void on_loss(struct ftrace_hook *hook, u32 cpu)
{
	struct ruler *ruler = (struct ruler *)hook;

	triggers_forget(ruler->triggers);
	event_stacks_forget(ruler);
	waits_forget(ruler->waits);
}

static int on_enabling(struct ftrace_hook *hook, u32 id, u32 tracefs_id, const char *name)
{
	struct ruler *ruler = (struct ruler *)hook;
	const struct rule *filter = id < RUBATO_RULE_IDS ? ruler->rules[id].filter : NULL;

	if (!strcmp(name, "sched:sched_switch"))
		ruler->switch_id = id;
	if (!strcmp(name, "sched:sched_waking"))
		ruler->waking_id = id;
	if (!filter || !(filter->head.request.flags & BOTH_STACKS))
		return 0;
	return event_stacks_enable(ruler, id, tracefs_id, name);
}

static void count_untold(struct ruler *ruler, struct tap *tap)
{
	for (u32 cpu = 0; tap && cpu < ruler->ftrace->recorder.cpus; cpu++) {
		struct packer *packer = ftrace_packer(ruler->ftrace, cpu);

		if (packer)
			packer_lose(packer, tap_take_untold(tap, cpu));
	}
}

static void on_state(struct ftrace_hook *hook, enum rubato_state state)
{
	struct ruler *ruler = (struct ruler *)hook;

	if (state == RUBATO_STATE_RUNNING) {
		on_loss(hook, 0);
		for_each_tap(ruler, tap_start);
		ruler->tapped_since = clock_ns(CLOCK_BOOTTIME);
		return;
	}
	for_each_tap(ruler, tap_stop);
	ftrace_round(ruler->ftrace);
	count_untold(ruler, ruler->samples);
	count_untold(ruler, ruler->uprobes);
	if (state != RUBATO_STATE_STOPPED)
		return;
	/* Dynamic probes can be removed only once they are not in use. */
	tap_free(TAKE(ruler->uprobes));
	tap_free(TAKE(ruler->event_stacks));
}

static void free_ruler(struct ftrace_hook *hook)
{
	struct ruler *ruler = (struct ruler *)hook;

	waits_free(ruler->waits);
	event_stacks_forget(ruler);
	tap_free(ruler->event_stacks);
	tap_free(ruler->uprobes);
	tap_free(ruler->samples);
	triggers_free(ruler->triggers);
	stack_maker_release(&ruler->maker);
	selected_release(&ruler->tasks);
	for (u32 id = 0; ruler->rules && id < RUBATO_RULE_IDS; id++) {
		free(ruler->rules[id].filter);
		rule_free_list(ruler->rules[id].watch);
	}
	free(ruler->rules);
	cleanup_close(&ruler->timer);
	cleanup_close(&hook->fd);
	free(ruler);
}

struct ruler *ruler_get(struct ftrace *ftrace)
{
	struct ruler *ruler = ruler_of(ftrace);

	if (ruler)
		return ruler;
	ruler = malloc(sizeof(*ruler));
	if (!ruler)
		return NULL;
	*ruler = (struct ruler){
		.hook = { on_event, on_reach, on_birth, on_loss, on_enabling, on_state, free_ruler,
			  epoll_create1(EPOLL_CLOEXEC) },
		.ftrace = ftrace,
		.rules = calloc(RUBATO_RULE_IDS, sizeof(*ruler->rules)),
		.maker = { ftrace, .queue = -1 },
		.held.value_size = sizeof(struct stacks *),
		.timer = -1,
		.timer_due = CLOCK_NEVER,
	};
	if (ruler->hook.fd < 0 || !ruler->rules) {
		free_ruler(&ruler->hook);
		return NULL;
	}
	ftrace->hook = &ruler->hook;
	return ruler;
}

struct tap *ruler_new_tap(struct ruler *ruler, enum perf_kind kind, u32 stack_size,
			  const struct cpu_list *only)
{
	const struct tap_config config = { kind, stack_size, ruler->ftrace->recorder.cpus, only,
					   ruler->hook.fd };
	struct tap *tap = tap_new(&config);

	/* Reading the symbols takes long, so that is done before there are events to hold up. */
	kallsyms_address(ruler->ftrace->kallsyms, "_stext");
	if (tap && ruler->ftrace->state == RUBATO_STATE_RUNNING)
		tap_start(tap);
	return tap;
}

int ruler_start_timer(struct ruler *ruler)
{
	struct epoll_event readable = { EPOLLIN };

	if (ruler->timer >= 0)
		return 0;
	ruler->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	if (ruler->timer < 0 || epoll_ctl(ruler->hook.fd, EPOLL_CTL_ADD, ruler->timer, &readable))
		return -errno;
	set_timer(ruler);
	return 0;
}
