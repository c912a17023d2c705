// SPDX-License-Identifier: GPL-2.0-only
/* A trace's life: created, attached to, started, paused, stopped and freed. */
#include <linux/cpu.h>
#include <linux/module.h>
#include <linux/nospec.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <linux/uuid.h>

#include "kmod/core/event.h"
#include "kmod/core/part.h"
#include "kmod/core/reserved.h"
#include "kmod/core/ring.h"
#include "kmod/core/root.h"
#include "kmod/core/tracepoint.h"

LIST_HEAD(rubato_traces);
static DEFINE_MUTEX(traces_lock);
static unsigned int trace_count;

static bool valid_geometry(const struct rubato_geometry *geometry, u32 least)
{
	u32 size = geometry->subbuf_size, count = geometry->subbuf_count;

	return is_power_of_2(size) && size >= max_t(u32, least, PAGE_SIZE) &&
	       size <= RUBATO_SUBBUF_MAX && is_power_of_2(count) && count >= 2 &&
	       count <= RUBATO_SUBBUFS_MAX && (u64)size * count <= RUBATO_RING_MAX;
}

static int check(const struct rubato_trace_description *description, const struct cpumask *cpus,
		 bool is_reserved)
{
	const struct rubato_geometry *events = &description->geometry[RUBATO_CHANNEL_EVENTS];
	const struct rubato_geometry *frequency = &description->geometry[RUBATO_CHANNEL_FREQUENCY];
	u64 size;

	if (description->mode > RUBATO_MODE_OVERWRITE ||
	    !valid_geometry(events, RUBATO_SUBBUF_MIN) ||
	    !valid_geometry(frequency, nr_cpu_ids * RUBATO_FREQUENCY_BYTES_PER_CPU))
		return -EINVAL;
	if (cpumask_empty(cpus) || !cpumask_subset(cpus, cpu_present_mask))
		return -ENXIO;

	size = (u64)events->subbuf_size * events->subbuf_count * cpumask_weight(cpus) +
	       (u64)frequency->subbuf_size * frequency->subbuf_count * num_present_cpus();
	return is_reserved || rubato_pages_fit(size) ? 0 : -ENOMEM;
}

static int add_rings(struct rubato_trace *trace, const struct cpumask *cpus)
{
	unsigned int cpu, channel;

	for_each_present_cpu(cpu) {
		for (channel = 0; channel < RUBATO_CHANNELS; channel++) {
			struct rubato_cpu_ring *ring;

			if (channel == RUBATO_CHANNEL_EVENTS && !cpumask_test_cpu(cpu, cpus))
				continue;
			ring = rubato_cpu_ring_create(trace, cpu, channel);
			if (IS_ERR(ring))
				return PTR_ERR(ring);
			per_cpu_ptr(trace->cpus, cpu)->rings[channel] = ring;
		}
	}
	return 0;
}

/* Nothing refers to the trace any more, or nothing has yet. */
static void free_trace(struct rubato_trace *trace)
{
	unsigned int cpu, i;

	rubato_root_free(trace);
	for (i = 0; i < RUBATO_BLOBS; i++)
		rubato_pages_free(&trace->blobs[i].pages);
	rubato_parts_call(free, trace);
	if (trace->cpus)
		for_each_possible_cpu(cpu)
			for (i = 0; i < RUBATO_CHANNELS; i++)
				rubato_cpu_ring_free(rubato_trace_ring(trace, cpu, i));
	if (rubato_is_reserved(trace->reserved))
		rubato_reserved_end(trace);
	free_percpu(trace->cpus);
	kfree(trace);
}

static struct rubato_trace *find(const char *name)
{
	struct rubato_trace *trace;

	list_for_each_entry(trace, &rubato_traces, node)
		if (*name && !strcmp(name, trace->description.name))
			return trace;
	return NULL;
}

static void delist(struct rubato_trace *trace)
{
	rubato_parts_call(leave, trace);
	cpus_read_lock();
	list_del_rcu(&trace->node);
	cpus_read_unlock();
	trace_count--;
}

static int enlist(struct rubato_trace *trace)
{
	int error;

	if (find(trace->description.name))
		return -EEXIST;
	if (trace_count == RUBATO_TRACES_MAX)
		return -EMFILE;
	trace_count++;
	cpus_read_lock();
	list_add_tail_rcu(&trace->node, &rubato_traces);
	cpus_read_unlock();

	error = rubato_parts_ask(join, trace);
	if (error)
		delist(trace);
	return error;
}

struct rubato_trace *rubato_trace_create(struct rubato_trace_description *description,
					 const struct cpumask *cpus, struct rubato_region *region)
{
	struct rubato_trace *trace;
	bool every_cpu = !cpus;
	int error;

	if (every_cpu)
		cpus = cpu_present_mask;
	error = check(description, cpus, region);
	if (error)
		return ERR_PTR(error);
	trace = kzalloc(sizeof(*trace), GFP_KERNEL);
	if (!trace)
		return ERR_PTR(-ENOMEM);
	mutex_init(&trace->lock);
	INIT_LIST_HEAD(&trace->probes);
	init_waitqueue_head(&trace->fired);
	trace->takes_every_cpu = every_cpu;
	trace->attached = true;
	trace->owner = current->tgid;
	trace->description = *description;
	trace->description.state = RUBATO_STATE_NEW;
	generate_random_uuid(trace->description.uuid);

	trace->cpus = alloc_percpu(struct rubato_trace_cpu);
	error = trace->cpus ? rubato_parts_ask(create, trace) : -ENOMEM;
	if (!error && rubato_is_reserved(region))
		error = rubato_reserved_begin(trace, region, cpus);
	if (!error)
		error = add_rings(trace, cpus);
	if (!error)
		error = rubato_root_create(trace);
	if (error)
		goto free;

	mutex_lock(&traces_lock);
	error = enlist(trace);
	mutex_unlock(&traces_lock);
	if (error) {
		rubato_probes_wait();
		goto free;
	}
	*description = trace->description;
	return trace;

free:
	free_trace(trace);
	return ERR_PTR(error);
}

struct rubato_trace *rubato_trace_attach(struct rubato_trace_description *description)
{
	struct rubato_trace *trace;

	mutex_lock(&traces_lock);
	trace = find(description->name);
	if (!trace) {
		trace = ERR_PTR(-ENOENT);
	} else if (trace->attached) {
		trace = ERR_PTR(-EBUSY);
	} else {
		trace->attached = true;
		WRITE_ONCE(trace->owner, current->tgid);
		*description = trace->description;
	}
	mutex_unlock(&traces_lock);
	return trace;
}

void rubato_trace_detach(struct rubato_trace *trace)
{
	bool persistent;

	mutex_lock(&traces_lock);
	persistent = trace->persistent;
	WRITE_ONCE(trace->owner, 0);
	trace->attached = false;
	if (!persistent)
		delist(trace);
	mutex_unlock(&traces_lock);
	if (persistent)
		return;

	rubato_parts_call(stop, trace);
	rubato_probes_wait();
	free_trace(trace);
}

int rubato_trace_describe(struct rubato_trace_info *info)
{
	struct rubato_trace *trace;
	unsigned int index = info->index;
	int error = -ENOENT;

	mutex_lock(&traces_lock);
	list_for_each_entry(trace, &rubato_traces, node) {
		if (!index--) {
			info->trace = trace->description;
			info->attached = trace->attached;
			info->persistent = trace->persistent;
			error = 0;
			break;
		}
	}
	mutex_unlock(&traces_lock);
	return error;
}

int rubato_trace_persist(struct rubato_trace *trace, bool persistent)
{
	if (persistent && !trace->description.name[0])
		return -EINVAL;

	mutex_lock(&traces_lock);
	/* The caller's descriptor holds the module too, so neither can be the first or last. */
	if (persistent && !trace->persistent)
		__module_get(THIS_MODULE);
	if (!persistent && trace->persistent)
		module_put(THIS_MODULE);
	trace->persistent = persistent;
	mutex_unlock(&traces_lock);
	return 0;
}

/* Probes find the events rings through these pointers alone. */
void rubato_trace_expose(struct rubato_trace *trace, unsigned int cpu, bool running)
{
	struct rubato_trace_cpu *here = per_cpu_ptr(trace->cpus, cpu);
	struct rubato_cpu_ring *ring = running ? here->rings[RUBATO_CHANNEL_EVENTS] : NULL;

	/* A probe that finds the ring finds the trace set up. */
	smp_store_release(&here->active, ring);
}

void rubato_trace_expose_all(struct rubato_trace *trace, bool running)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu)
		rubato_trace_expose(trace, cpu, running);
}

void rubato_traces_freeze(void)
{
	struct rubato_trace *trace;

	rubato_for_each_trace(trace)
		rubato_trace_expose_all(trace, false);
}

int rubato_trace_set_state(struct rubato_trace *trace, u32 state)
{
	u32 old = trace->description.state;
	int error;

	if (state == RUBATO_STATE_NEW || state > RUBATO_STATE_STOPPED)
		return -EINVAL;
	if (state == old)
		return 0;
	if (old == RUBATO_STATE_STOPPED)
		return -EBUSY;

	error = rubato_parts_ask(change_state, trace, old, state);
	if (error)
		return error;
	for (int i = 0; old == RUBATO_STATE_NEW && i < ARRAY_SIZE(trace->marks); i++)
		rubato_event_init(&trace->marks[i], trace, RUBATO_ID_MARK + i);

	/* A new CPU exposes its ring by the state that it finds. */
	cpus_read_lock();
	/* Pairs with rubato_trace_is_running(). */
	smp_store_release(&trace->description.state, state);
	if (old == RUBATO_STATE_NEW)
		rubato_parts_call(started, trace);
	rubato_trace_expose_all(trace, state == RUBATO_STATE_RUNNING);
	cpus_read_unlock();

	if (state == RUBATO_STATE_STOPPED)
		rubato_parts_call(stop, trace);
	if (state != RUBATO_STATE_RUNNING && old != RUBATO_STATE_NEW)
		rubato_probes_wait();
	return 0;
}

int rubato_trace_set_blob(struct rubato_trace *trace, const struct rubato_blob *blob)
{
	struct rubato_kept_blob new = { .length = blob->length };
	u32 kind = array_index_nospec(blob->kind, RUBATO_BLOBS);
	int error = 0;

	if (blob->kind >= RUBATO_BLOBS)
		return -EINVAL;
	if (blob->length > RUBATO_BLOB_MAX)
		return -EFBIG;
	if (blob->length)
		error = rubato_pages_alloc(&new.pages, blob->length, NUMA_NO_NODE);
	if (error)
		return error;

	if (copy_from_user(new.pages.address, u64_to_user_ptr(blob->address), blob->length))
		error = -EFAULT;
	if (!error && blob->kind == RUBATO_BLOB_SCHEMA && rubato_is_reserved(trace->reserved))
		error = rubato_reserved_set_schema(trace, &new);
	if (!error && blob->kind == RUBATO_BLOB_SCHEMA)
		error = rubato_root_set_schema(trace, &new);
	if (!error)
		swap(trace->blobs[kind], new);
	rubato_pages_free(&new.pages);
	return error;
}

int rubato_trace_get_blob(struct rubato_trace *trace, struct rubato_blob *blob)
{
	const struct rubato_kept_blob *kept;

	if (blob->kind >= RUBATO_BLOBS)
		return -EINVAL;
	kept = &trace->blobs[array_index_nospec(blob->kind, RUBATO_BLOBS)];
	if (copy_to_user(u64_to_user_ptr(blob->address), kept->pages.address,
			 min(blob->length, kept->length)))
		return -EFAULT;
	blob->length = kept->length;
	return 0;
}
