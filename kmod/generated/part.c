// SPDX-License-Identifier: GPL-2.0-only
/* The generated probes as a part of the module: finds an event's probe, and attaches it. */
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/trace_events.h>

#include "common/generated.h"
#include "common/rules.h"
#include "kmod/core/part.h"
#include "kmod/core/tracepoint.h"
#include "kmod/generated/attachment.h"

static bool generated_probes = true;
module_param(generated_probes, bool, 0644);
MODULE_PARM_DESC(generated_probes, "With 0, the bridge records their events in new traces");

/* Of all traces. A module's end waits for the lock, so its tracepoints last while that is held. */
static LIST_HEAD(attachments);
static DEFINE_MUTEX(lock);

/* Finding a probe */

static const struct rubato_class *class_of(const char *name)
{
	const char *each = rubato_generated_names;

	for (unsigned int i = 0; *each && READ_ONCE(generated_probes); i++) {
		if (!strcmp(each, name))
			return rubato_generated_classes[i];
		each += strlen(each) + 1;
	}
	return NULL;
}

/* Whether the probe has the running kernel's fields, and makes the payload of these copies. */
static int check_fields(const struct rubato_class *class, const struct trace_event_call *call,
			const struct rubato_generated *request)
{
	const struct rubato_copy __user *copies = u64_to_user_ptr(request->copies);
	const struct trace_event_fields *field = call->class->fields_array;
	const char *names = class->names;
	u32 i;

	for (i = 0; *names && field->type && i < request->copy_count; i++, field++) {
		size_t length = str_has_prefix(names, field->name);
		struct rubato_copy copy;

		if (copy_from_user(&copy, copies + i, sizeof(copy)))
			return -EFAULT;
		if (names[length] != ' ' || copy.kind != class->shapes[i].kind ||
		    copy.size != class->shapes[i].size)
			return -ENOENT;
		names += length + 1;
	}
	return *names || field->type || i < request->copy_count ? -ENOENT : 0;
}

/* A module from elsewhere may have an event of the same name and fields, with other arguments. */
static bool is_the_kernels(const struct trace_event_call *call)
{
	const struct module *module = call->module;

	if (!(call->flags & TRACE_EVENT_FL_TRACEPOINT))
		return false;
	return !module || !test_bit(TAINT_OOT_MODULE, &module->taints);
}

/* Fills in the class, the tracepoint and the module. With the lock held. */
static int find(const struct rubato_generated *request, struct rubato_attachment *found)
{
	char group[sizeof(request->name)], *name = group;
	struct trace_event_file *file;
	int error = 0;

	if (!rubato_is_string(request->name))
		return -EINVAL;
	found->class = class_of(request->name);
	if (!found->class)
		return -ENOENT;
	memcpy(group, request->name, sizeof(group));
	strsep(&name, ":");
	file = trace_get_event_file(NULL, group, name);
	if (IS_ERR(file))
		return -ENOENT;

	if (!is_the_kernels(file->event_call))
		error = -ENOENT;
	else if (request->copies)
		error = check_fields(found->class, file->event_call, request);
	found->tracepoint = file->event_call->tp;
	found->module = file->event_call->module;
	trace_put_event_file(file);
	return error;
}

static int find_generated(void *unused, void *request)
{
	struct rubato_attachment found;
	int error;

	mutex_lock(&lock);
	error = find(request, &found);
	mutex_unlock(&lock);
	return error;
}

/* Attachments */

/* The trace's lowest id from `id` on, or 0. With the lock held. */
static u32 next_id(const struct rubato_trace *trace, u32 id)
{
	const struct rubato_attachment *each;
	u32 next = 0;

	list_for_each_entry(each, &attachments, node)
		if (each->event.trace == trace && each->event.id >= id)
			next = min_not_zero(next, each->event.id);
	return next;
}

/* With the lock held. */
static void free_idle_rooms(void)
{
	if (list_empty(&attachments))
		rubato_scratch_free(&rubato_rooms);
}

/* Only the bridge tells a trace that a module has come back. Without it, the module has to stay. */
static struct module *module_to_hold(const struct rubato_attachment *attachment)
{
	return __is_defined(RUBATO_HAS_BRIDGE) ? NULL : attachment->module;
}

static int attach(struct rubato_trace *trace, const struct rubato_generated *request,
		  struct rubato_attachment *attachment)
{
	int error = find(request, attachment);

	if (error)
		return error;
	if (next_id(trace, request->id) == request->id)
		return -EEXIST;
	error = rubato_scratch_alloc(&rubato_rooms, sizeof(struct rubato_room));
	if (error)
		return error;
	rubato_event_init(&attachment->event, trace, request->id);
	attachment->keeps_owner = request->request.flags & RUBATO_BRIDGE_KEEP_OWNER;
	error = -ENOENT;
	if (!try_module_get(module_to_hold(attachment)))
		goto free_rooms;
	error = tracepoint_probe_register(attachment->tracepoint, attachment->class->probe,
					  attachment);
	if (error)
		goto put_module;
	list_add(&attachment->node, &attachments);
	return 0;

put_module:
	module_put(module_to_hold(attachment));
free_rooms:
	free_idle_rooms();
	return error;
}

static void detach(struct rubato_attachment *attachment)
{
	if (!attachment->attached)
		return;
	tracepoint_probe_unregister(attachment->tracepoint, attachment->class->probe, attachment);
	module_put(module_to_hold(attachment));
	attachment->attached = false;
}

static int enable_generated(void *context, void *data)
{
	const struct rubato_generated *request = data;
	struct rubato_trace *trace = context;
	struct rubato_attachment *attachment;
	int error;

	if (request->id < RUBATO_ID_FIRST_FREE || request->id >= RUBATO_RULE_IDS ||
	    !request->copies)
		return -EINVAL;
	if (trace->description.state == RUBATO_STATE_STOPPED)
		return -EBUSY;
	attachment = kzalloc(sizeof(*attachment), GFP_KERNEL);
	if (!attachment)
		return -ENOMEM;
	attachment->attached = true;
	mutex_lock(&lock);
	error = attach(trace, request, attachment);
	mutex_unlock(&lock);
	if (error)
		kfree(attachment);
	return error;
}

static int next_generated(void *trace, void *request)
{
	struct rubato_next_bridged *next = request;

	mutex_lock(&lock);
	next->id = next_id(trace, next->id);
	mutex_unlock(&lock);
	next->doubts = 0;
	return next->id ? 0 : -ENOENT;
}

static bool uses_id(const struct rubato_trace *trace, u32 id)
{
	u32 next;

	mutex_lock(&lock);
	next = next_id(trace, id);
	mutex_unlock(&lock);
	return next && next == id;
}

static void stop(struct rubato_trace *trace)
{
	struct rubato_attachment *each;

	mutex_lock(&lock);
	list_for_each_entry(each, &attachments, node)
		if (each->event.trace == trace)
			detach(each);
	mutex_unlock(&lock);
}

static void free_attachment(struct rubato_attachment *attachment)
{
	list_del(&attachment->node);
	kfree(attachment);
	free_idle_rooms();
}

static void free_trace(struct rubato_trace *trace)
{
	struct rubato_attachment *each, *next;

	mutex_lock(&lock);
	list_for_each_entry_safe(each, next, &attachments, node)
		if (each->event.trace == trace)
			free_attachment(each);
	mutex_unlock(&lock);
}

/* A module that is not held may be unloaded while it is traced. */
static int on_module(struct notifier_block *block, unsigned long state, void *module)
{
	struct rubato_attachment *each, *next;
	bool any = false;

	if (state != MODULE_STATE_GOING)
		return NOTIFY_DONE;
	mutex_lock(&lock);
	list_for_each_entry(each, &attachments, node) {
		if (each->module == module) {
			detach(each);
			any = true;
		}
	}
	if (any)
		rubato_probes_wait();
	list_for_each_entry_safe(each, next, &attachments, node)
		if (each->module == module)
			free_attachment(each);
	mutex_unlock(&lock);
	return NOTIFY_OK;
}

/* Before the notifiers that take the module's tracepoints away. */
static struct notifier_block modules = { on_module, .priority = INT_MAX };

static void start_part(void)
{
	register_module_notifier(&modules);
}

static void end_part(void)
{
	unregister_module_notifier(&modules);
}

static u64 features(void)
{
	return RUBATO_FEATURE_GENERATED;
}

static const struct rubato_request_type module_requests[] = {
	RUBATO_REQUEST(RUBATO_IOC_FIND_GENERATED, rubato_generated, find_generated,
		       .flags = RUBATO_BRIDGE_KEEP_OWNER),
	{},
};

static const struct rubato_request_type trace_requests[] = {
	RUBATO_REQUEST(RUBATO_IOC_ENABLE_GENERATED, rubato_generated, enable_generated,
		       .flags = RUBATO_BRIDGE_KEEP_OWNER),
	RUBATO_REQUEST(RUBATO_IOC_NEXT_GENERATED, rubato_next_bridged, next_generated,
		       .answers = true),
	{},
};

const struct rubato_part rubato_generated_part = {
	.features = features,
	.module_requests = module_requests,
	.trace_requests = trace_requests,
	.init = start_part,
	.exit = end_part,
	.stop = stop,
	.free = free_trace,
	.uses_id = uses_id,
};
