// SPDX-License-Identifier: GPL-2.0-only
/*
 * Records any event of tracefs with no knowledge of its prototype, through a perf counter on each
 * CPU that overflows at every hit. The profiler is the same with a counter of CPU time.
 */
#include <linux/cpu.h>
#include <linux/module.h>
#include <linux/perf_event.h>
#include <linux/slab.h>
#include <linux/trace_events.h>
#include <linux/xarray.h>

#include "bridge.h"
#include "compat.h"
#include "event.h"
#include "reaper.h"
#include "repack.h"
#include "rule.h"

struct rubato_bridge {
	struct rubato_trace *trace;
	struct rubato_scratch scratch;
	struct work_struct revive;
	struct notifier_block unloads;
	cpumask_var_t returned; /* CPUs that have lost their counters by going offline */

	struct mutex lock; /* against `revive` and `unloads`, which cannot take the trace's */
	struct xarray events; /* by id */
	bool stopped;
};

struct bridged {
	struct rubato_event event;
	struct rubato_bridge *bridge;
	struct rubato_perf_set *counters; /* NULL once the reaper has them */
	struct module *module; /* that has the event, or NULL */
	perf_overflow_handler_t handler;
	u32 type;
	u64 config;
	u64 period;
	u32 doubts;
	bool keeps_owner;
	bool built_in; /* a tracepoint that nobody can want to remove */
	u32 fixed_size; /* of the payload, if it has no strings or dynamic arrays */
	u32 fixed_end; /* of its last field in the record; U32_MAX if it has any */
	unsigned int copy_count;
	struct rubato_copy copies[];
};

/* The inline path of a fast probe, for a payload that `copies` gathers from `record`. */
static __always_inline bool write_directly(const struct rubato_event *event, u32 size,
					   const u8 *record, const struct rubato_copy *copies,
					   unsigned int count)
{
	const struct rubato_claim claim = { event->id, size };
	struct rubato_slot slot;
	struct rubato_ring *ring;
	u8 *at;

	if (event->id >= RUBATO_ID_WIDE ||
	    !rubato_event_reserve(event->direct, &claim, &ring, &slot))
		return false;
	for (at = slot.payload; count; count--, copies++)
		at = rubato_copy_bytes(at, record + copies->offset, copies->size);
	rubato_ring_commit(ring, &slot);
	if (unlikely(event->watch))
		rubato_event_watch(event, slot.payload, size, NULL);
	return true;
}

static noinline void write_repacked(const struct bridged *bridged, const struct perf_raw_frag *raw,
				    struct pt_regs *regs)
{
	const struct rubato_event *event = &bridged->event;
	u8 *payload = rubato_scratch_get(&bridged->bridge->scratch);
	int size = payload ? rubato_repack(payload, raw->data, raw->size, bridged->copies,
					   bridged->copy_count) :
			     -ENOBUFS;

	if (unlikely(size < 0)) {
		struct rubato_cpu_ring *ring = __this_cpu_read(event->trace->cpus->active);

		if (ring)
			rubato_ring_drop(&ring->ring, 1);
	} else if (!write_directly(event, size, payload, &(struct rubato_copy){ .size = size },
				   1)) {
		rubato_event_submit(event, &(struct rubato_record){ event->id, size, payload }, 1,
				    regs);
	}
	rubato_scratch_put(&bridged->bridge->scratch);
}

/* The drain's own writes would otherwise feed it for ever. No owner is 0, like the idle task. */
static __always_inline bool is_owners(const struct bridged *bridged)
{
	pid_t owner = READ_ONCE(bridged->event.trace->owner);

	return unlikely(current->tgid == owner) && owner && in_task() && !bridged->keeps_owner;
}

static void on_record(struct perf_event *counter, struct perf_sample_data *sample,
		      struct pt_regs *regs)
{
	const struct bridged *bridged = counter->overflow_handler_context;
	const struct perf_raw_frag *raw = &sample->raw->frag;
	const struct rubato_event *event = &bridged->event;

	if (is_owners(bridged))
		return;
	if (bridged->fixed_end <= raw->size && write_directly(event, bridged->fixed_size, raw->data,
							      bridged->copies, bridged->copy_count))
		return;
	/* Until the trace runs, its rules may still be on their way. */
	if (rubato_trace_is_running(event->trace) && !rubato_event_ignores_task(event))
		write_repacked(bridged, raw, regs);
}

static void on_sample(struct perf_event *counter, struct perf_sample_data *sample,
		      struct pt_regs *regs)
{
	const struct bridged *bridged = counter->overflow_handler_context;
	u64 address = instruction_pointer(regs);
	const struct rubato_record record = { bridged->event.id, sizeof(address), &address };

	rubato_event_submit(&bridged->event, &record, 1, regs);
}

/* Counters */

static void note_bpf(struct bridged *bridged)
{
	unsigned int cpu;

	if (!bridged->counters)
		return;
	for_each_possible_cpu(cpu) {
		struct perf_event *counter = bridged->counters->on[cpu];

		if (counter && counter->tp_event &&
		    rcu_access_pointer(counter->tp_event->prog_array))
			bridged->doubts |= RUBATO_DOUBT_BPF;
	}
}

/*
 * A counter holds its event's module, which could then not be unloaded while a trace runs. So the
 * bridge gives that reference back, and closes the counters when the module goes. Both happen
 * under the bridge's lock, which on_unload() needs before the module can be freed.
 */
static void lend_module(struct bridged *bridged, const struct perf_event *counter)
{
	const struct trace_event_call *call = counter->tp_event;

	if (call && !(call->flags & TRACE_EVENT_FL_DYNAMIC)) {
		bridged->module = call->module;
		bridged->built_in = !call->module;
	}
	module_put(bridged->module);
}

static void release_counter(struct bridged *bridged, struct perf_event *counter)
{
	if (!counter)
		return;
	__module_get(bridged->module);
	perf_event_release_kernel(counter);
}

/* Replaces the CPU's counter. The old one goes last, so that the tracepoint stays registered. */
static int open_counter(struct bridged *bridged, unsigned int cpu)
{
	struct perf_event_attr attributes = {
		.type = bridged->type,
		.size = sizeof(attributes),
		.config = bridged->config,
		.sample_period = bridged->period,
		/* With PERIOD, a hit that carries a count is still one overflow, and is never throttled. */
		.sample_type = PERF_SAMPLE_RAW | PERF_SAMPLE_PERIOD,
		.exclude_idle = bridged->type == PERF_TYPE_SOFTWARE,
		.pinned = true,
		.disabled = true,
	};
	struct perf_event *counter, *old = bridged->counters->on[cpu];

	if (!cpu_online(cpu))
		return 0;
	counter = perf_event_create_kernel_counter(&attributes, cpu, NULL, bridged->handler,
						   bridged);
	/* Perf lets go of a CPU that still counts as online. It gets its counter when it returns. */
	if (IS_ERR(counter))
		return PTR_ERR(counter) == -ENODEV && !cpu_active(cpu) ? 0 : PTR_ERR(counter);
	bridged->counters->on[cpu] = counter;
	lend_module(bridged, counter);
	release_counter(bridged, old);
	perf_event_enable(counter);
	return 0;
}

static void close_counters(struct bridged *bridged)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu) {
		release_counter(bridged, bridged->counters->on[cpu]);
		bridged->counters->on[cpu] = NULL;
	}
}

/* Counters cannot be made from the hotplug callback itself: that needs the hotplug lock. */
static void revive(struct work_struct *work)
{
	struct rubato_bridge *bridge = container_of(work, struct rubato_bridge, revive);
	struct bridged *bridged;
	unsigned long id;
	unsigned int cpu;

	mutex_lock(&bridge->lock);
	for_each_possible_cpu(cpu) {
		if (!cpumask_test_and_clear_cpu(cpu, bridge->returned) || bridge->stopped)
			continue;
		xa_for_each(&bridge->events, id, bridged)
			bridged->doubts |= open_counter(bridged, cpu) ? RUBATO_DOUBT_HOTPLUG :
									RUBATO_DOUBT_LATE;
	}
	mutex_unlock(&bridge->lock);
}

void rubato_bridge_cpu_returned(struct rubato_trace *trace, unsigned int cpu)
{
	/* Pairs with rubato_bridge_prepare(). */
	struct rubato_bridge *bridge = smp_load_acquire(&trace->bridge);

	if (bridge && rubato_trace_ring(trace, cpu, RUBATO_CHANNEL_EVENTS)) {
		cpumask_set_cpu(cpu, bridge->returned);
		queue_work(rubato_unbound_wq, &bridge->revive);
	}
}

static void free_bridged(struct bridged *bridged)
{
	kfree(bridged->counters);
	kfree(bridged);
}

static int on_unload(struct notifier_block *block, unsigned long state, void *module)
{
	struct rubato_bridge *bridge = container_of(block, struct rubato_bridge, unloads);
	struct bridged *bridged;
	unsigned long id;

	if (state != MODULE_STATE_GOING)
		return NOTIFY_DONE;
	mutex_lock(&bridge->lock);
	rcu_expedite_gp();
	xa_for_each(&bridge->events, id, bridged) {
		if (bridged->module != module)
			continue;
		xa_erase(&bridge->events, id);
		close_counters(bridged);
		/* Another counter may keep the tracepoint, and then perf does not wait. */
		synchronize_rcu();
		free_bridged(bridged);
	}
	rcu_unexpedite_gp();
	mutex_unlock(&bridge->lock);
	return NOTIFY_OK;
}

/* Requests */

int rubato_bridge_prepare(struct rubato_trace *trace)
{
	struct rubato_bridge *bridge;

	if (trace->bridge)
		return 0;
	bridge = kzalloc(sizeof(*bridge), GFP_KERNEL);
	if (!bridge || !zalloc_cpumask_var(&bridge->returned, GFP_KERNEL)) {
		kfree(bridge);
		return -ENOMEM;
	}
	bridge->trace = trace;
	mutex_init(&bridge->lock);
	xa_init(&bridge->events);
	INIT_WORK(&bridge->revive, revive);
	/* Before the notifiers that take the module's events away. */
	bridge->unloads = (struct notifier_block){ on_unload, .priority = INT_MAX };
	register_module_notifier(&bridge->unloads);
	smp_store_release(&trace->bridge, bridge);
	return 0;
}

static int open_counters(struct rubato_trace *trace, struct bridged *bridged)
{
	unsigned int cpu;
	int error = 0;

	for_each_possible_cpu(cpu)
		if (!error && rubato_trace_ring(trace, cpu, RUBATO_CHANNEL_EVENTS))
			error = open_counter(bridged, cpu);
	if (error) {
		close_counters(bridged);
		synchronize_rcu();
	}
	note_bpf(bridged);
	return error;
}

/* Takes over `bridged`, also if it fails. */
static int add(struct rubato_trace *trace, struct bridged *bridged, u32 id)
{
	int error = 0;

	if (id < RUBATO_ID_FIRST_FREE || id >= RUBATO_RULE_IDS)
		error = -EINVAL;
	else if (trace->description.state == RUBATO_STATE_STOPPED)
		error = -EBUSY;
	else
		error = rubato_bridge_prepare(trace);
	if (!error && bridged->handler == on_record)
		error = rubato_scratch_alloc(&trace->bridge->scratch, RUBATO_BRIDGE_PAYLOAD_MAX);
	bridged->counters = kzalloc(struct_size(bridged->counters, on, nr_cpu_ids), GFP_KERNEL);
	if (error || !bridged->counters) {
		free_bridged(bridged);
		return error ?: -ENOMEM;
	}
	bridged->bridge = trace->bridge;
	rubato_event_init(&bridged->event, trace, id);

	mutex_lock(&trace->bridge->lock);
	error = xa_insert(&trace->bridge->events, id, bridged, GFP_KERNEL);
	if (error) {
		error = error == -EBUSY ? -EEXIST : error;
	} else {
		error = open_counters(trace, bridged);
		if (error)
			xa_erase(&trace->bridge->events, id);
	}
	mutex_unlock(&trace->bridge->lock);
	if (error)
		free_bridged(bridged);
	return error;
}

int rubato_bridge_enable(struct rubato_trace *trace, const struct rubato_enable_bridge *request)
{
	struct bridged *bridged;
	int count = -EFAULT;

	if (request->copy_count > RUBATO_COPIES_MAX)
		return -EINVAL;
	bridged = kzalloc(struct_size(bridged, copies, request->copy_count), GFP_KERNEL);
	if (!bridged)
		return -ENOMEM;
	if (!copy_from_user(bridged->copies, u64_to_user_ptr(request->copies),
			    request->copy_count * sizeof(*bridged->copies)))
		count = rubato_repack_prepare(bridged->copies, request->copy_count);
	if (count < 0) {
		free_bridged(bridged);
		return count;
	}
	bridged->copy_count = count;
	bridged->fixed_end = rubato_repack_fixed(bridged->copies, count, &bridged->fixed_size);
	bridged->keeps_owner = request->request.flags & RUBATO_BRIDGE_KEEP_OWNER;
	bridged->handler = on_record;
	bridged->type = PERF_TYPE_TRACEPOINT;
	bridged->config = request->tracefs_id;
	bridged->period = 1;
	return add(trace, bridged, request->id);
}

int rubato_bridge_profile(struct rubato_trace *trace, const struct rubato_enable_profile *request)
{
	struct bridged *bridged;

	if (!request->hz || request->hz > RUBATO_PROFILE_HZ_MAX)
		return -EINVAL;
	bridged = kzalloc(sizeof(*bridged), GFP_KERNEL);
	if (!bridged)
		return -ENOMEM;
	bridged->handler = on_sample;
	bridged->type = PERF_TYPE_SOFTWARE;
	bridged->config = PERF_COUNT_SW_CPU_CLOCK;
	bridged->period = (u32)NSEC_PER_SEC / request->hz;
	return add(trace, bridged, request->id);
}

bool rubato_bridge_has(const struct rubato_trace *trace, u32 id)
{
	return trace->bridge && xa_load(&trace->bridge->events, id);
}

int rubato_bridge_next(struct rubato_trace *trace, struct rubato_next_bridged *next)
{
	unsigned long id = next->id;
	struct bridged *bridged;

	if (!trace->bridge)
		return -ENOENT;
	mutex_lock(&trace->bridge->lock);
	bridged = xa_find(&trace->bridge->events, &id, ULONG_MAX, XA_PRESENT);
	if (bridged) {
		note_bpf(bridged);
		next->id = id;
		next->doubts = bridged->doubts;
	}
	mutex_unlock(&trace->bridge->lock);
	return bridged ? 0 : -ENOENT;
}

void rubato_bridge_stop(struct rubato_trace *trace)
{
	struct bridged *bridged;
	unsigned long id;

	if (!trace->bridge)
		return;
	mutex_lock(&trace->bridge->lock);
	trace->bridge->stopped = true;
	rcu_expedite_gp();
	xa_for_each(&trace->bridge->events, id, bridged) {
		note_bpf(bridged);
		if (!bridged->built_in) {
			close_counters(bridged);
		} else if (bridged->counters) {
			rubato_reaper_take(bridged->counters);
			bridged->counters = NULL;
		}
	}
	rcu_unexpedite_gp();
	mutex_unlock(&trace->bridge->lock);
	rubato_reaper_wake();
}

void rubato_bridge_free(struct rubato_trace *trace)
{
	struct rubato_bridge *bridge = trace->bridge;
	struct bridged *bridged;
	unsigned long id;

	if (!bridge)
		return;
	unregister_module_notifier(&bridge->unloads);
	cancel_work_sync(&bridge->revive);
	xa_for_each(&bridge->events, id, bridged)
		free_bridged(bridged);
	xa_destroy(&bridge->events);
	rubato_scratch_free(&bridge->scratch);
	free_cpumask_var(bridge->returned);
	kfree(bridge);
}
