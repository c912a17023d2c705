// SPDX-License-Identifier: GPL-2.0-only
/*
 * Records any event of tracefs with no knowledge of its prototype, through a perf counter on each
 * CPU that overflows at every hit. The profiler is the same with a counter of CPU time.
 *
 * Perf withholds some events and keeps no count of them. A tracepoint has a witness for that. For
 * any other event, the times at which it can happen are marked.
 */
#include <linux/module.h>
#include <linux/slab.h>

#include "common/rules.h"
#include "kmod/bridge/bridged.h"
#include "kmod/bridge/reaper.h"
#include "kmod/bridge/repack.h"
#include "kmod/core/tracepoint.h"

/* What perf withholds */

/* Once it has its counters. Witnesses are attached by then, where they can be. */
static void start_watching(struct bridged *bridged)
{
	struct rubato_bridge *bridge = bridged->bridge;

	WRITE_ONCE(bridged->witness.armed, true);
	if (bridged->witness.call)
		return;
	bridged->unwitnessed = true;
	WRITE_ONCE(bridge->unwitnessed_id,
		   bridge->unwitnessed ? RUBATO_ANY_EVENT : bridged->event.id);
	WRITE_ONCE(bridge->unwitnessed, bridge->unwitnessed + 1);
}

static void stop_watching(struct bridged *bridged)
{
	struct rubato_bridge *bridge = bridged->bridge;

	rubato_witness_detach(&bridged->witness);
	rubato_lookout_remove(&bridge->lookout, &bridged->watched);
	WRITE_ONCE(bridge->unwitnessed, bridge->unwitnessed - bridged->unwitnessed);
	bridged->unwitnessed = false;
	bridged->call = NULL;
}

static void watch_call(struct bridged *bridged, const struct trace_event_call *call)
{
	if (!call || bridged->call)
		return;
	bridged->call = call;
	if (!rubato_witness_attach(&bridged->witness, call))
		rubato_lookout_add(&bridged->bridge->lookout, &bridged->watched, call,
				   bridged->event.id);
}

void rubato_bridge_look(struct rubato_trace *trace)
{
	if (trace->bridge)
		rubato_lookout_look(&trace->bridge->lookout);
}

/* Counters */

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
int rubato_bridged_open(struct bridged *bridged, unsigned int cpu)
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
	watch_call(bridged, counter->tp_event);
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

/* Modules */

static void free_bridged(struct bridged *bridged)
{
	rubato_witness_free(&bridged->witness);
	free_percpu(bridged->throttled_at);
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
		stop_watching(bridged);
		close_counters(bridged);
		/* Another counter may keep the tracepoint, and then perf does not wait. */
		rubato_probes_wait();
		free_bridged(bridged);
	}
	rcu_unexpedite_gp();
	mutex_unlock(&bridge->lock);
	return NOTIFY_OK;
}

/* Requests */

static void free_bridge(struct rubato_bridge *bridge)
{
	free_cpumask_var(bridge->doubted);
	free_cpumask_var(bridge->absent);
	free_cpumask_var(bridge->returned);
	kfree(bridge);
}

int rubato_bridge_prepare(struct rubato_trace *trace)
{
	struct rubato_bridge *bridge;

	if (trace->bridge)
		return 0;
	bridge = kzalloc(sizeof(*bridge), GFP_KERNEL);
	if (!bridge)
		return -ENOMEM;
	if (!zalloc_cpumask_var(&bridge->returned, GFP_KERNEL) ||
	    !zalloc_cpumask_var(&bridge->absent, GFP_KERNEL) ||
	    !zalloc_cpumask_var(&bridge->doubted, GFP_KERNEL)) {
		free_bridge(bridge);
		return -ENOMEM;
	}
	bridge->trace = trace;
	mutex_init(&bridge->lock);
	xa_init(&bridge->events);
	INIT_WORK(&bridge->revive, rubato_bridge_revive);
	rubato_lookout_init(&bridge->lookout, trace);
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
			error = rubato_bridged_open(bridged, cpu);
	if (error) {
		stop_watching(bridged);
		close_counters(bridged);
		rubato_probes_wait();
		return error;
	}
	start_watching(bridged);
	return 0;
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
	if (!error && bridged->type == PERF_TYPE_TRACEPOINT)
		error = rubato_scratch_alloc(&trace->bridge->scratch, RUBATO_BRIDGE_PAYLOAD_MAX);
	if (!error)
		error = rubato_witness_init(&bridged->witness);
	bridged->counters = kzalloc(struct_size(bridged->counters, on, nr_cpu_ids), GFP_KERNEL);
	if (error || !bridged->counters) {
		free_bridged(bridged);
		return error ?: -ENOMEM;
	}
	bridged->bridge = trace->bridge;
	rubato_event_init(&bridged->event, trace, id);
	bridged->witness.event = &bridged->event;
	bridged->witness.absent = trace->bridge->absent;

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
	bridged->witness.keeps_owner = request->request.flags & RUBATO_BRIDGE_KEEP_OWNER;
	bridged->handler = rubato_bridged_record;
	if (request->request.flags & RUBATO_BRIDGE_USER_RETURN)
		bridged->handler = rubato_bridged_user_return;
	else if (bridged->fixed_end != U32_MAX && request->id < RUBATO_ID_WIDE)
		bridged->handler = rubato_bridged_record_fixed;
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
	bridged->throttled_at = alloc_percpu(u64);
	if (!bridged->throttled_at) {
		free_bridged(bridged);
		return -ENOMEM;
	}
	bridged->handler = rubato_bridged_sample;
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
		next->id = id;
		next->doubts = bridged->call && rubato_has_bpf(bridged->call) ? RUBATO_DOUBT_BPF :
										0;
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
		stop_watching(bridged);
		if (!bridged->built_in) {
			close_counters(bridged);
		} else if (bridged->counters) {
			rubato_reaper_take(bridged->counters);
			bridged->counters = NULL;
		}
	}
	rubato_lookout_stop(&trace->bridge->lookout);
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
	free_bridge(bridge);
}
