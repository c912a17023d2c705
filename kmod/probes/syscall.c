// SPDX-License-Identifier: GPL-2.0-only
/* Syscall entries and exits, laid out by a table that user space fills in. */
#include <linux/compat.h>
#include <linux/ptrace.h>
#include <linux/sched/task_stack.h>
#include <linux/slab.h>
#include <trace/events/sched.h>
#include <trace/events/syscalls.h>

#include "kmod/compat.h"
#include "kmod/probes/capture.h"
#include "kmod/probes/noted.h"
#include "kmod/probes/path.h"
#include "kmod/probes/probe.h"
#include "kmod/probes/syscall_table.h"

#ifdef CONFIG_X86_64
/* Not x32: it has 64-bit arguments, and numbers beyond the table. */
#define is_32bit_call() in_ia32_syscall()

/* syscall_get_arguments() would ask again for each one whether the call is a 32-bit one. */
static __always_inline unsigned long native_argument(struct pt_regs *regs, unsigned int i)
{
	return (unsigned long[]){ regs->di, regs->si, regs->dx, regs->r10, regs->r8, regs->r9 }[i];
}
#else
#define is_32bit_call() in_compat_syscall()

static __always_inline unsigned long native_argument(struct pt_regs *regs, unsigned int i)
{
	unsigned long arguments[RUBATO_SYSCALL_ARGUMENTS];

	syscall_get_arguments(current, regs, arguments);
	return arguments[i];
}
#endif

/* The upper halves of a 32-bit caller's registers mean nothing. */
static void get_arguments(unsigned long *arguments)
{
	syscall_get_arguments(current, current_pt_regs(), arguments);
	if (!is_32bit_call())
		return;
	for (unsigned int i = 0; i < RUBATO_SYSCALL_ARGUMENTS; i++)
		arguments[i] = (u32)arguments[i];
}

static __always_inline bool is_owner(const struct rubato_syscalls *syscalls)
{
	return current->tgid == READ_ONCE(syscalls->trace->owner);
}

static __always_inline u8 *put_integer(u8 *at, u64 value, bool wide)
{
	if (wide) {
		__builtin_memcpy(at, &value, sizeof(u64));
		return at + sizeof(u64);
	}
	__builtin_memcpy(at, &(u32){ value }, sizeof(u32));
	return at + sizeof(u32);
}

/* An entry with its paths, and a record for each of them that cannot be read yet. */
static void write_entry(struct rubato_syscalls *syscalls, const struct layout *layout,
			const unsigned long *arguments, long number)
{
	struct rubato_unread_path_record unread[RUBATO_SYSCALL_PATHS];
	struct rubato_record records[1 + RUBATO_SYSCALL_PATHS];
	u8 *payload = this_cpu_ptr(syscalls->scratch), *at = payload;
	unsigned int count = 1;
	u32 id = layout->enter_id;

	if (layout->numbered)
		at = put_integer(at, number, false);
	for (unsigned int i = 0; i < layout->count; i++) {
		unsigned long value = arguments[i];
		u32 size;

		if (!(layout->paths & BIT(i))) {
			at = put_integer(at, value, layout->wide & BIT(i));
			continue;
		}
		size = rubato_path_read((char *)at, value);
		if (!size) {
			u32 ticket = value ? rubato_path_defer(&syscalls->late, value) : 0;

			unread[count - 1] = (struct rubato_unread_path_record){ i, ticket, value };
			records[count] = (struct rubato_record){ RUBATO_ID_UNREAD_PATH,
								 sizeof(*unread),
								 &unread[count - 1] };
			count++;
			at[size++] = '\0';
		}
		at += size;
	}
	if (layout->captures)
		at = rubato_captures_enter(*captures_of(syscalls, layout), arguments, at, &id);
	records[0] = (struct rubato_record){ id, at - payload, payload };
	if (count == 1)
		rubato_event_offer(&syscalls->events[id], payload, at - payload, NULL, false);
	else if (!rubato_event_submit(&syscalls->events[id], records, count, NULL))
		rubato_paths_deliver(&syscalls->late, NULL, NULL, NULL);
}

/* Like exit_generally(), it finds the call by itself, so that the probe need not hold on to it. */
static noinline void enter_generally(struct rubato_syscalls *syscalls)
{
	struct pt_regs *regs = current_pt_regs();
	long number = syscall_get_nr(current, regs);
	const struct layout *layout = layout_of(syscalls, is_32bit_call(), number);
	unsigned long arguments[RUBATO_SYSCALL_ARGUMENTS];

	if (unlikely(layout->noted))
		rubato_call_note(syscalls->noted, number, is_32bit_call());
	if ((!layout->enter_id && !layout->captures) || is_owner(syscalls) ||
	    !rubato_trace_is_running(syscalls->trace) ||
	    rubato_event_ignores_task(&syscalls->events[layout->enter_id ?: layout->exit_id]))
		return;
	get_arguments(arguments);
	if (layout->captures)
		rubato_captures_begin(*captures_of(syscalls, layout), arguments, syscalls->rooms);
	if (layout->enter_id)
		write_entry(syscalls, layout, arguments, number);
}

/*
 * For a layout with no paths. Each argument but the last is stored as 64 bits, of which the next
 * overwrites any that are too many. Beyond the last, an interrupt's record may begin.
 */
static rubato_speed_inline void put_integers(u8 *payload, const struct layout *layout,
					     struct pt_regs *regs)
{
	unsigned int count = layout->count;
	unsigned long value;

	if (!count)
		return;
#pragma GCC unroll 6
	for (unsigned int i = 0; i < RUBATO_SYSCALL_ARGUMENTS; i++) {
		value = native_argument(regs, i);
		if (i + 1 == count || i + 1 == RUBATO_SYSCALL_ARGUMENTS)
			break;
		put_integer(payload + (i ? layout->offsets[i - 1] : 0), value,
			    IS_ENABLED(CONFIG_CPU_BIG_ENDIAN) ? layout->wide & BIT(i) : true);
	}
	put_integer(payload + layout->last_offset, value, layout->ends_wide);
}

/* The usual entry with paths: they are in memory. */
static noinline void enter_with_paths(struct rubato_syscalls *syscalls, struct pt_regs *regs,
				      const struct layout *layout)
{
	const struct rubato_event *event = &syscalls->events[layout->enter_id];
	u8 *payload = this_cpu_ptr(syscalls->scratch), *at = payload;
	unsigned int count = layout->count, paths = layout->paths;
	struct rubato_claim claim = { layout->enter_id };
	struct rubato_ring *ring;
	struct rubato_slot slot;

	if (!rubato_trace_is_running(syscalls->trace) || rubato_event_ignores_task(event))
		return;
#pragma GCC unroll 6
	for (unsigned int i = 0; i < RUBATO_SYSCALL_ARGUMENTS; i++) {
		u32 size;

		if (i == count)
			break;
		if (!(paths & BIT(i))) {
			at = put_integer(at, native_argument(regs, i), layout->wide & BIT(i));
			continue;
		}
		size = rubato_path_read((char *)at, native_argument(regs, i));
		if (!size)
			return enter_generally(syscalls);
		at += size;
	}
	claim.size = at - payload;
	if (RUBATO_SMALL || !rubato_event_reserve(event->direct, &claim, &ring, &slot))
		return rubato_event_offer(event, payload, claim.size, NULL, false);
	rubato_copy_bytes(slot.payload, payload, claim.size);
	rubato_ring_commit(ring, &slot);
	if (event->watch)
		rubato_event_watch(event, payload, claim.size, NULL);
}

static void deliver_paths(struct rubato_syscalls *syscalls, const struct linux_binprm *exec)
{
	if (!atomic_read(&syscalls->late.waiting))
		return;
	preempt_disable_notrace();
	rubato_paths_deliver(&syscalls->late, __this_cpu_read(syscalls->cpus->active),
			     (char *)this_cpu_ptr(syscalls->scratch), exec);
	preempt_enable_notrace();
}

/* Returns whether it has dealt with the exit. It does so only if a capture yields. */
static noinline bool exit_capturing(struct rubato_syscalls *syscalls, const struct layout *layout,
				    long result)
{
	const struct rubato_captures *captures = *captures_of(syscalls, layout);
	unsigned long arguments[RUBATO_SYSCALL_ARGUMENTS + 1];
	u8 *payload = this_cpu_ptr(syscalls->scratch), *at;
	u32 id = 0, room;

	get_arguments(arguments);
	arguments[RUBATO_CAPTURE_RESULT] = result;
	room = rubato_captures_end(captures, arguments, syscalls->rooms);
	if (result != (s32)result || is_owner(syscalls) ||
	    rubato_event_ignores_task(&syscalls->events[layout->exit_id]))
		return false;
	at = put_integer(payload, result, false);
	at = rubato_captures_leave(captures, arguments, room, at, &id);
	if (id)
		rubato_event_offer(&syscalls->events[id], payload, at - payload, NULL, false);
	return id;
}

static noinline void exit_generally(struct rubato_syscalls *syscalls, long result)
{
	long number = syscall_get_nr(current, current_pt_regs());
	bool compat = is_32bit_call(), wide;
	const struct layout *layout = layout_of(syscalls, compat, number);
	u8 payload[sizeof(s32) + sizeof(s64)], *at = payload;
	u32 id;

	if (unlikely(layout->noted || (unsigned long)number >= RUBATO_SYSCALL_NUMBERS)) {
		rubato_call_recall(syscalls->noted, &number, &compat);
		layout = layout_of(syscalls, compat, number);
	}
	wide = result != (s32)result && layout->wide_exit_id;
	id = wide ? layout->wide_exit_id : layout->exit_id;
	deliver_paths(syscalls, NULL);
	if (id && layout->captures && exit_capturing(syscalls, layout, result))
		return;
	if (!id || is_owner(syscalls))
		return;
	if (layout->numbered)
		at = put_integer(at, number, false);
	at = put_integer(at, result, wide);
	rubato_event_offer(&syscalls->events[id], payload, at - payload, NULL, false);
}

/* An entry or an exit on the inline path. `entry` and `ruled` are constants. */
struct call {
	const struct layout *layout;
	struct pt_regs *regs;
	long result;
	bool entry;
	bool ruled;
};

static __always_inline void put_payload(u8 *at, const struct call *call)
{
	if (call->entry)
		put_integers(at, call->layout, call->regs);
	else
		put_integer(at, call->result, false);
}

static __always_inline void write_generally(struct rubato_syscalls *syscalls,
					    const struct call *call)
{
	if (call->entry)
		enter_generally(syscalls);
	else
		exit_generally(syscalls, call->result);
}

/* Not on the stack, where every event would pay for its canary. */
static __always_inline u8 *build_payload(struct rubato_syscalls *syscalls, const struct call *call)
{
	u8 *payload = this_cpu_ptr(syscalls->scratch);

	put_payload(payload, call);
	return payload;
}

/* Applies the event's filter. It builds a payload only if something will look at it. */
static __always_inline bool is_kept(struct rubato_syscalls *syscalls,
				    const struct rubato_event *event, u32 size,
				    const struct call *call, const u8 **built)
{
	if (event->selects_tasks && !rubato_task_selected(event->trace, current)) {
		if (event->watch)
			rubato_event_leave_out(event, build_payload(syscalls, call), size, NULL);
		return false;
	}
	if (!event->tests_fields)
		return true;
	*built = build_payload(syscalls, call);
	if (likely(rubato_event_passes(event, *built, size)))
		return true;
	rubato_event_leave_out(event, *built, size, NULL);
	return false;
}

/* Unless the module is small, a trace with no rules has probes that pay nothing for them. */
static __always_inline void write_call(struct rubato_syscalls *syscalls, u32 id, u32 size,
				       const struct call *call)
{
	const struct rubato_event *event = call->ruled ? &syscalls->events[id] : NULL;
	const struct rubato_claim claim = { id, size };
	struct rubato_cpu_ring *here;
	const u8 *built = NULL;
	struct rubato_slot slot;

	if (call->ruled && event->filter && !is_kept(syscalls, event, size, call, &built))
		return;
	here = __this_cpu_read(*(call->ruled ? event->accepted : &syscalls->cpus->active));
	if (unlikely(!here))
		return write_generally(syscalls, call);
	/* Finding `syscalls` again spares the probe a saved register. */
	if (unlikely(!rubato_ring_reserve_fast(&here->ring, &claim, &slot)))
		return write_generally(here->trace->syscalls, call);
	if (call->entry && built)
		rubato_copy_bytes(slot.payload, built, size);
	else
		put_payload(slot.payload, call);
	rubato_ring_commit(&here->ring, &slot);
	if (call->ruled && event->watch)
		rubato_event_watch(event, slot.payload, size, NULL);
}

/* Most calls that have captures point to nothing, such as a futex's wake or a plain send(). */
static noinline void enter_otherwise(struct rubato_syscalls *syscalls, struct pt_regs *regs,
				     const struct layout *layout)
{
	const struct call call = { layout, regs, .entry = true, .ruled = true };
	unsigned long arguments[RUBATO_SYSCALL_ARGUMENTS];

	if (RUBATO_SMALL || !layout->direct_captures)
		return enter_generally(syscalls);
#pragma GCC unroll 6
	for (unsigned int i = 0; i < RUBATO_SYSCALL_ARGUMENTS; i++)
		arguments[i] = native_argument(regs, i);
	if (rubato_captures_want_entry(*captures_of(syscalls, layout), arguments))
		enter_generally(syscalls);
	else
		write_call(syscalls, layout->enter_id, layout->size, &call);
}

static __always_inline void enter(struct rubato_syscalls *syscalls, struct pt_regs *regs,
				  long number, bool ruled)
{
	const struct layout *layout = layout_of(syscalls, false, number);
	const struct call call = { layout, regs, .entry = true, .ruled = ruled };

	rubato_syscall_pin();
	if (unlikely(is_32bit_call() || is_owner(syscalls)))
		enter_generally(syscalls);
	else if (likely(layout->direct_enter_id))
		write_call(syscalls, layout->direct_enter_id, layout->size, &call);
	else if (layout->direct_paths)
		enter_with_paths(syscalls, regs, layout);
	else
		enter_otherwise(syscalls, regs, layout);
	rubato_syscall_unpin();
}

static __always_inline void leave(struct rubato_syscalls *syscalls, struct pt_regs *regs,
				  long result, bool ruled)
{
	const struct layout *layout = layout_of(syscalls, false, syscall_get_nr(current, regs));
	const struct call call = { .result = result, .ruled = ruled };

	rubato_syscall_pin();
	if (unlikely(!layout->direct_exit_id || result != (s32)result || is_32bit_call() ||
		     is_owner(syscalls)) ||
	    unlikely(layout->paths && atomic_read(&syscalls->late.waiting)))
		exit_generally(syscalls, result);
	else
		write_call(syscalls, layout->direct_exit_id, sizeof(s32), &call);
	rubato_syscall_unpin();
}

static void on_enter(void *syscalls, struct pt_regs *regs, long number)
{
	enter(syscalls, regs, number, false);
}

static void on_ruled_enter(void *syscalls, struct pt_regs *regs, long number)
{
	enter(syscalls, regs, number, true);
}

static void on_exit(void *syscalls, struct pt_regs *regs, long result)
{
	leave(syscalls, regs, result, false);
}

static void on_ruled_exit(void *syscalls, struct pt_regs *regs, long result)
{
	leave(syscalls, regs, result, true);
}

static void on_exec(void *syscalls, struct task_struct *task, pid_t old_pid,
		    struct linux_binprm *exec)
{
	deliver_paths(syscalls, exec);
}

/* Entries last, so that every path that one defers is delivered. */
static const struct rubato_probe probes[] = { RUBATO_PROBE(sched_process_exec, on_exec),
					      RUBATO_PROBE(sys_exit, on_exit),
					      RUBATO_PROBE(sys_enter, on_enter),
					      {} };

static const struct rubato_probe ruled_probes[] = {
	RUBATO_PROBE(sched_process_exec, on_exec),
	RUBATO_PROBE(sys_exit, on_ruled_exit),
	RUBATO_PROBE(sys_enter, on_ruled_enter),
	{},
};

u64 rubato_syscalls_features(void)
{
	for (const struct rubato_probe *probe = ruled_probes; probe->name; probe++)
		if (!probe->function)
			return 0;
	return RUBATO_FEATURE_SYSCALLS | RUBATO_FEATURE_NOTED_SYSCALLS | RUBATO_FEATURE_CAPTURES |
	       (IS_ENABLED(CONFIG_COMPAT) ? RUBATO_FEATURE_COMPAT_SYSCALLS : 0);
}

int rubato_syscalls_start(struct rubato_trace *trace)
{
	struct rubato_syscalls *syscalls = trace->syscalls;
	const struct rubato_probe *table = RUBATO_SMALL ? ruled_probes : probes;
	unsigned int id;
	int error;

	if (!syscalls)
		return 0;
	kvfree(syscalls->events);
	syscalls->events = kvcalloc(find_last_bit(syscalls->ids, RUBATO_ID_WIDE) + 1,
				    sizeof(*syscalls->events), GFP_KERNEL);
	if (!syscalls->events)
		return -ENOMEM;
	for_each_set_bit(id, syscalls->ids, RUBATO_ID_WIDE) {
		rubato_event_init(&syscalls->events[id], trace, id);
		if (syscalls->events[id].filter || syscalls->events[id].watch)
			table = ruled_probes;
	}
	error = rubato_probe_attach_all(table, syscalls);
	syscalls->attached = error ? NULL : table;
	return error;
}

void rubato_syscalls_stop(struct rubato_trace *trace)
{
	if (!trace->syscalls || !trace->syscalls->attached)
		return;
	rubato_probe_detach_all(trace->syscalls->attached, trace->syscalls);
	trace->syscalls->attached = NULL;
}
