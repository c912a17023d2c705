// SPDX-License-Identifier: GPL-2.0-only
/* /dev/rubato: who may open it, and the requests that it takes. common/abi.h is its contract. */
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/nospec.h>
#include <linux/security.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "common/version.h"
#include "kmod/bridge/arrival.h"
#include "kmod/bridge/bridge.h"
#include "kmod/core/device.h"
#include "kmod/core/limit.h"
#include "kmod/core/mark.h"
#include "kmod/core/request.h"
#include "kmod/core/ring_file.h"
#include "kmod/probes/probe.h"
#include "kmod/probes/syscall.h"
#include "kmod/rules/follow.h"
#include "kmod/rules/stack.h"
#include "kmod/rules/trigger.h"
#include "kmod/time/frequency.h"
#include "kmod/time/incomplete.h"
#include "kmod/time/plug.h"

#define CPU_MASK_MAX 65536

/* An open descriptor. */
struct client {
	struct file *file;
	struct mutex lock; /* held while binding */
	struct rubato_trace *trace; /* set once */
	struct rubato_limit limit;
};

/* Requests that need no trace */

static int module_info(void *client, void *request)
{
	struct rubato_module_info *info = request;

	info->abi_version = RUBATO_ABI_VERSION;
	info->format_version = RUBATO_FORMAT_VERSION;
	info->features = rubato_syscalls_features() | RUBATO_FEATURE_RULES | RUBATO_FEATURE_LIMITS |
			 RUBATO_FEATURE_INCOMPLETE | RUBATO_FEATURE_LATE_RINGS |
			 (IS_ENABLED(CONFIG_PERF_EVENTS) ? RUBATO_FEATURE_BRIDGE : 0);
	info->cpus = nr_cpu_ids;
	strscpy_pad(info->version, RUBATO_VERSION, sizeof(info->version));
	return 0;
}

static int counter_info(void *client, void *request)
{
	struct rubato_counter_info *info = request;

	return rubato_counter_describe(info->index, &info->counter);
}

static int probe_info(void *client, void *request)
{
	return rubato_probe_describe(request);
}

static int trace_info(void *client, void *request)
{
	return rubato_trace_describe(request);
}

static int name_address(void *client, void *request)
{
	return rubato_stack_name_address(request);
}

static int limit_frequency(void *client, void *request)
{
	return rubato_limit_set(&((struct client *)client)->limit, request);
}

static int read_cpus(struct cpumask *cpus, const struct rubato_create *create)
{
	const u8 __user *mask = u64_to_user_ptr(create->cpu_mask);

	if (create->cpu_mask_size > CPU_MASK_MAX)
		return -EINVAL;

	for (unsigned int at = 0; at < create->cpu_mask_size; at++) {
		u8 byte;

		if (get_user(byte, mask + at))
			return -EFAULT;
		for (; byte; byte &= byte - 1) {
			unsigned int cpu = at * BITS_PER_BYTE + __ffs(byte);

			if (cpu >= nr_cpu_ids)
				return -ENXIO;
			cpumask_set_cpu(array_index_nospec(cpu, nr_cpu_ids), cpus);
		}
	}
	return 0;
}

/* Binds the client to a new trace on `cpus`, or else to the trace that has this name. */
static int bind(struct client *client, struct rubato_trace_description *description, bool creates,
		const struct cpumask *cpus)
{
	struct rubato_trace *trace = ERR_PTR(-EBUSY);
	/* The kernel may have been locked down since the device was opened. */
	int error = security_locked_down(LOCKDOWN_TRACEFS);

	if (error)
		return error;
	if (!rubato_is_string(description->name) || !rubato_is_string(description->counter.name))
		return -EINVAL;

	mutex_lock(&client->lock);
	if (!client->trace)
		trace = creates ? rubato_trace_create(description, cpus) :
				  rubato_trace_attach(description);
	if (!IS_ERR(trace)) /* Pairs with device_ioctl(). */
		smp_store_release(&client->trace, trace);
	mutex_unlock(&client->lock);
	return PTR_ERR_OR_ZERO(trace);
}

static int create(void *client, void *request)
{
	struct rubato_create *create = request;
	cpumask_var_t cpus;
	int error;

	if (create->reserved)
		return -E2BIG;
	if (!zalloc_cpumask_var(&cpus, GFP_KERNEL))
		return -ENOMEM;
	error = read_cpus(cpus, create);
	if (!error)
		error = bind(client, &create->trace, true, create->cpu_mask_size ? cpus : NULL);
	free_cpumask_var(cpus);
	return error;
}

static int attach(void *client, void *request)
{
	struct rubato_attach *attach = request;

	return bind(client, &attach->trace, false, NULL);
}

static const struct rubato_request_type module_requests[] = {
	{ RUBATO_IOC_MODULE_INFO, sizeof(struct rubato_module_info), 0, true, module_info },
	{ RUBATO_IOC_COUNTER_INFO, sizeof(struct rubato_counter_info), 0, true, counter_info },
	{ RUBATO_IOC_PROBE_INFO, sizeof(struct rubato_probe_info), 0, true, probe_info },
	{ RUBATO_IOC_TRACE_INFO, sizeof(struct rubato_trace_info), 0, true, trace_info },
	{ RUBATO_IOC_NAME_ADDRESS, sizeof(struct rubato_name_address), 0, false, name_address },
	{ RUBATO_IOC_LIMIT_FREQUENCY, sizeof(struct rubato_limit_frequency), RUBATO_LIMIT_CAP,
	  false, limit_frequency },
	{ RUBATO_IOC_CREATE, sizeof(struct rubato_create), 0, true, create },
	{ RUBATO_IOC_ATTACH, sizeof(struct rubato_attach), 0, true, attach },
	{}
};

/* Requests on the client's trace, with its lock held */

static struct rubato_trace *trace_of(void *client)
{
	return ((struct client *)client)->trace;
}

static int persist(void *client, void *request)
{
	const struct rubato_request *persist = request;

	return rubato_trace_persist(trace_of(client), persist->flags & RUBATO_PERSIST_ON);
}

static int enable_probe(void *client, void *request)
{
	const struct rubato_enable_probe *enable = request;

	if (!rubato_is_string(enable->name))
		return -EINVAL;
	return rubato_probe_enable(trace_of(client), enable);
}

static int enable_syscall(void *client, void *request)
{
	const struct rubato_enable_syscall *enable = request;

	if (memchr_inv(enable->reserved, 0, sizeof(enable->reserved)))
		return -E2BIG;
	return rubato_syscall_enable(trace_of(client), enable);
}

static int set_state(void *client, void *request)
{
	const struct rubato_set_state *set = request;

	return set->reserved ? -E2BIG : rubato_trace_set_state(trace_of(client), set->state);
}

static int set_blob(void *client, void *request)
{
	return rubato_trace_set_blob(trace_of(client), request);
}

static int get_blob(void *client, void *request)
{
	return rubato_trace_get_blob(trace_of(client), request);
}

static int restate(void *client, void *request)
{
	u32 state = trace_of(client)->description.state;

	if (state != RUBATO_STATE_RUNNING && state != RUBATO_STATE_PAUSED)
		return -EBUSY;
	rubato_bridge_look(trace_of(client));
	rubato_incomplete_end_leases(trace_of(client));
	rubato_frequency_restate(trace_of(client));
	return 0;
}

static int enable_policies(void *client, void *request)
{
	if (trace_of(client)->description.state != RUBATO_STATE_NEW)
		return -EBUSY;
	trace_of(client)->has_policies = true;
	return 0;
}

static int open_ring(void *context, void *request)
{
	struct rubato_open_ring *open = request;
	struct client *client = context;
	struct rubato_cpu_ring *ring;
	unsigned int cpu;

	if (open->reserved)
		return -E2BIG;
	if (open->channel >= RUBATO_CHANNELS)
		return -EINVAL;
	if (open->cpu >= nr_cpu_ids)
		return -ENOENT;
	cpu = array_index_nospec(open->cpu, nr_cpu_ids);
	if (!cpu_possible(cpu))
		return -ENOENT;
	ring = rubato_trace_ring(client->trace, cpu,
				 array_index_nospec(open->channel, RUBATO_CHANNELS));
	if (!ring)
		return -ENOENT;
	rubato_plug_found(client->trace, cpu, open->channel);
	open->node = ring->node;
	return rubato_ring_file_open(client->file, ring);
}

static int add_rule(void *client, void *request)
{
	return rubato_rule_add(trace_of(client), request);
}

static int follow(void *client, void *request)
{
	const struct rubato_follow *follow = request;

	return follow->reserved ? -E2BIG : rubato_follow(trace_of(client), follow->pid);
}

static int arm(void *client, void *request)
{
	const struct rubato_arm *arm = request;

	return arm->reserved ? -E2BIG : rubato_trigger_arm(trace_of(client), arm);
}

static int trigger_status(void *client, void *request)
{
	rubato_trigger_status(trace_of(client), request);
	return 0;
}

static int enable_bridge(void *client, void *request)
{
	const struct rubato_enable_bridge *enable = request;

	return enable->reserved ? -E2BIG : rubato_bridge_enable(trace_of(client), enable);
}

static int enable_profile(void *client, void *request)
{
	return rubato_bridge_profile(trace_of(client), request);
}

static int next_bridged(void *client, void *request)
{
	return rubato_bridge_next(trace_of(client), request);
}

static int watch_modules(void *client, void *request)
{
	return rubato_arrivals_watch(trace_of(client), request);
}

static int incomplete(void *client, void *request)
{
	struct rubato_incomplete_status *status = request;

	if (memchr_inv(status->reserved, 0, sizeof(status->reserved)))
		return -E2BIG;
	return rubato_incomplete_status(trace_of(client), status);
}

static int missed_kprobes(void *client, void *request)
{
	rubato_incomplete_kprobes(trace_of(client), request);
	return 0;
}

#define BRIDGE_FLAGS (RUBATO_BRIDGE_KEEP_OWNER | RUBATO_BRIDGE_USER_RETURN)
#define MODULES_FLAGS (RUBATO_MODULES_ENABLED | RUBATO_MODULES_LEFT_OUT)
#define RULE_FLAGS (RUBATO_RULE_SELECTED_ONLY | RUBATO_RULE_STACKS | RUBATO_RULE_KEEP_EARLIER)

static const struct rubato_request_type trace_requests[] = {
	{ RUBATO_IOC_PERSIST, sizeof(struct rubato_request), RUBATO_PERSIST_ON, false, persist },
	{ RUBATO_IOC_ENABLE_PROBE, sizeof(struct rubato_enable_probe), 0, false, enable_probe },
	{ RUBATO_IOC_ENABLE_SYSCALL, sizeof(struct rubato_enable_syscall), RUBATO_SYSCALL_NUMBERED,
	  false, enable_syscall },
	{ RUBATO_IOC_SET_STATE, sizeof(struct rubato_set_state), 0, false, set_state },
	{ RUBATO_IOC_SET_BLOB, sizeof(struct rubato_blob), 0, false, set_blob },
	{ RUBATO_IOC_GET_BLOB, sizeof(struct rubato_blob), 0, true, get_blob },
	{ RUBATO_IOC_RESTATE, sizeof(struct rubato_request), 0, false, restate },
	{ RUBATO_IOC_ENABLE_POLICIES, sizeof(struct rubato_request), 0, false, enable_policies },
	{ RUBATO_IOC_OPEN_RING, sizeof(struct rubato_open_ring), 0, true, open_ring },
	{ RUBATO_IOC_ADD_RULE, sizeof(struct rubato_add_rule), RULE_FLAGS, false, add_rule },
	{ RUBATO_IOC_FOLLOW, sizeof(struct rubato_follow), 0, false, follow },
	{ RUBATO_IOC_ARM, sizeof(struct rubato_arm), RUBATO_ARM_OOPS, false, arm },
	{ RUBATO_IOC_TRIGGER_STATUS, sizeof(struct rubato_trigger_status), 0, true,
	  trigger_status },
	{ RUBATO_IOC_ENABLE_BRIDGE, sizeof(struct rubato_enable_bridge), BRIDGE_FLAGS, false,
	  enable_bridge },
	{ RUBATO_IOC_ENABLE_PROFILE, sizeof(struct rubato_enable_profile), 0, false,
	  enable_profile },
	{ RUBATO_IOC_NEXT_BRIDGED, sizeof(struct rubato_next_bridged), 0, true, next_bridged },
	{ RUBATO_IOC_WATCH_MODULES, sizeof(struct rubato_watch_modules), MODULES_FLAGS, true,
	  watch_modules },
	{ RUBATO_IOC_INCOMPLETE, sizeof(struct rubato_incomplete_status), 0, true, incomplete },
	{ RUBATO_IOC_MISSED_KPROBES, sizeof(struct rubato_missed_kprobes), 0, true,
	  missed_kprobes },
	{}
};

static long device_ioctl(struct file *file, unsigned int command, unsigned long address)
{
	const struct rubato_request_type *type = rubato_request_find(trace_requests, command);
	struct client *client = file->private_data;
	/* Pairs with bind(). */
	struct rubato_trace *trace = smp_load_acquire(&client->trace);
	long result;

	/* A descriptor for writing marks may be in anybody's hands. */
	if (!(file->f_mode & FMODE_READ))
		return -EPERM;
	if (!type)
		return rubato_request_serve(rubato_request_find(module_requests, command), client,
					    address);
	if (!trace)
		return -EBADFD;
	if (mutex_lock_killable(&trace->lock))
		return -EINTR;
	result = rubato_request_serve(type, client, address);
	mutex_unlock(&trace->lock);
	return result;
}

static __poll_t device_poll(struct file *file, poll_table *wait)
{
	struct client *client = file->private_data;
	/* Pairs with bind(). */
	struct rubato_trace *trace = smp_load_acquire(&client->trace);
	__poll_t events = EPOLLOUT | EPOLLWRNORM;

	if (!trace)
		return events;
	events |= rubato_trigger_poll(trace, file, wait);
	if (rubato_plug_pending(trace))
		events |= EPOLLRDBAND;
	return rubato_arrivals_pending(trace) ? events | EPOLLPRI : events;
}

static int device_open(struct inode *inode, struct file *file)
{
	struct client *client;
	int error;

	if (!perfmon_capable())
		return -EPERM;
	/* Attaching to tracepoints from inside the kernel is not checked by anyone else. */
	error = security_locked_down(LOCKDOWN_TRACEFS);
	if (error)
		return error;

	client = kzalloc(sizeof(*client), GFP_KERNEL);
	if (!client)
		return -ENOMEM;
	client->file = file;
	mutex_init(&client->lock);
	file->private_data = client;
	return stream_open(inode, file);
}

/* Ring descriptors and their mappings hold this file, so they are gone by now. */
static int device_release(struct inode *inode, struct file *file)
{
	struct client *client = file->private_data;

	rubato_limit_lift(&client->limit);
	if (client->trace)
		rubato_trace_detach(client->trace);
	kfree(client);
	return 0;
}

static const struct file_operations device_operations = {
	.owner = THIS_MODULE,
	.open = device_open,
	.release = device_release,
	.write = rubato_mark_write,
	.poll = device_poll,
	.unlocked_ioctl = device_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
};

static struct miscdevice device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "rubato",
	.fops = &device_operations,
	.mode = 0600,
};

int rubato_device_register(void)
{
	return misc_register(&device);
}

void rubato_device_unregister(void)
{
	misc_deregister(&device);
}
