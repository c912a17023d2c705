// SPDX-License-Identifier: GPL-2.0-only
/* /dev/rubato: who may open it, and the requests that it takes. common/abi.h is its contract. */
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/nospec.h>
#include <linux/security.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "common/version.h"
#include "kmod/core/device.h"
#include "kmod/core/limit.h"
#include "kmod/core/mark.h"
#include "kmod/core/part.h"
#include "kmod/core/reserved.h"
#include "kmod/core/ring.h"
#include "kmod/core/ring_file.h"

#define CPU_MASK_MAX 65536

/* An open descriptor. */
struct client {
	struct file *file;
	struct mutex lock; /* held while binding */
	struct rubato_trace *trace; /* set once */
	struct rubato_limit limit;
	struct rubato_region *region; /* that it has claimed */
};

/* Requests that need no trace */

static int module_info(void *client, void *request)
{
	struct rubato_module_info *info = request;

	info->abi_version = RUBATO_ABI_VERSION;
	info->format_version = RUBATO_FORMAT_VERSION;
	info->features = RUBATO_FEATURE_LIMITS;
	rubato_for_each_part(part)
		if (part->features)
			info->features |= part->features();
	info->cpus = nr_cpu_ids;
	strscpy_pad(info->version, RUBATO_VERSION, sizeof(info->version));
	return 0;
}

static int trace_info(void *client, void *request)
{
	return rubato_trace_describe(request);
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
		trace = creates ? rubato_trace_create(description, cpus, client->region) :
				  rubato_trace_attach(description);
	if (!IS_ERR(trace)) {
		trace->file = client->file;
		/* Pairs with device_ioctl(). */
		smp_store_release(&client->trace, trace);
	}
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

#ifdef RUBATO_HAS_RESERVED
static int claim_reserved(void *context, void *request)
{
	struct client *client = context;
	int error = security_locked_down(LOCKDOWN_TRACEFS);

	if (error)
		return error;
	mutex_lock(&client->lock);
	error = client->trace ? -EBUSY : rubato_region_claim(request, &client->region);
	mutex_unlock(&client->lock);
	return error;
}

/* Copies the region, or with no request clears it. Once a trace is there, it is the trace's. */
static int use_reserved(struct client *client, const struct rubato_read_reserved *read)
{
	int error = 0;

	mutex_lock(&client->lock);
	if (client->trace || !client->region)
		error = -EBUSY;
	else if (read)
		error = rubato_region_read(client->region, u64_to_user_ptr(read->address));
	else
		rubato_region_clear(client->region);
	mutex_unlock(&client->lock);
	return error;
}

static int read_reserved(void *client, void *request)
{
	return use_reserved(client, request);
}

static int clear_reserved(void *client, void *request)
{
	return use_reserved(client, NULL);
}
#endif

static const struct rubato_request_type module_requests[] = {
	RUBATO_REQUEST(RUBATO_IOC_MODULE_INFO, rubato_module_info, module_info, .answers = true),
	RUBATO_REQUEST(RUBATO_IOC_TRACE_INFO, rubato_trace_info, trace_info, .answers = true),
	RUBATO_REQUEST(RUBATO_IOC_LIMIT_FREQUENCY, rubato_limit_frequency, limit_frequency,
		       .flags = RUBATO_LIMIT_CAP),
	RUBATO_REQUEST(RUBATO_IOC_CREATE, rubato_create, create, .answers = true),
	RUBATO_REQUEST(RUBATO_IOC_ATTACH, rubato_attach, attach, .answers = true),
#ifdef RUBATO_HAS_RESERVED
	RUBATO_REQUEST(RUBATO_IOC_CLAIM_RESERVED, rubato_claim_reserved, claim_reserved,
		       .answers = true),
	RUBATO_REQUEST(RUBATO_IOC_READ_RESERVED, rubato_read_reserved, read_reserved),
	RUBATO_REQUEST(RUBATO_IOC_CLEAR_RESERVED, rubato_request, clear_reserved),
#endif
	{}
};

/* Requests on the client's trace, with its lock held */

static int persist(void *trace, void *request)
{
	const struct rubato_request *persist = request;

	return rubato_trace_persist(trace, persist->flags & RUBATO_PERSIST_ON);
}

static int set_state(void *trace, void *request)
{
	const struct rubato_set_state *set = request;

	return set->reserved ? -E2BIG : rubato_trace_set_state(trace, set->state);
}

static int set_blob(void *trace, void *request)
{
	return rubato_trace_set_blob(trace, request);
}

static int get_blob(void *trace, void *request)
{
	return rubato_trace_get_blob(trace, request);
}

static int open_ring(void *context, void *request)
{
	struct rubato_open_ring *open = request;
	struct rubato_trace *trace = context;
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
	ring = rubato_trace_ring(trace, cpu, array_index_nospec(open->channel, RUBATO_CHANNELS));
	if (!ring)
		return -ENOENT;
	clear_bit(open->channel, &per_cpu_ptr(trace->cpus, cpu)->unopened);
	open->node = ring->node;
	return rubato_ring_file_open(trace->file, ring);
}

static const struct rubato_request_type trace_requests[] = {
	RUBATO_REQUEST(RUBATO_IOC_PERSIST, rubato_request, persist, .flags = RUBATO_PERSIST_ON),
	RUBATO_REQUEST(RUBATO_IOC_SET_STATE, rubato_set_state, set_state),
	RUBATO_REQUEST(RUBATO_IOC_SET_BLOB, rubato_blob, set_blob),
	RUBATO_REQUEST(RUBATO_IOC_GET_BLOB, rubato_blob, get_blob, .answers = true),
	RUBATO_REQUEST(RUBATO_IOC_OPEN_RING, rubato_open_ring, open_ring, .answers = true),
	{}
};

static const struct rubato_request_type *find_request(unsigned int command, bool of_trace)
{
	const struct rubato_request_type *type =
		rubato_request_find(of_trace ? trace_requests : module_requests, command);

	rubato_for_each_part(part)
		if (!type)
			type = rubato_request_find(
				of_trace ? part->trace_requests : part->module_requests, command);
	return type;
}

static long device_ioctl(struct file *file, unsigned int command, unsigned long address)
{
	const struct rubato_request_type *type = find_request(command, true);
	struct client *client = file->private_data;
	/* Pairs with bind(). */
	struct rubato_trace *trace = smp_load_acquire(&client->trace);
	long result;

	/* A descriptor for writing marks may be in anybody's hands. */
	if (!(file->f_mode & FMODE_READ))
		return -EPERM;
	if (!type)
		return rubato_request_serve(find_request(command, false), client, address);
	if (!trace)
		return -EBADFD;
	if (mutex_lock_killable(&trace->lock))
		return -EINTR;
	result = rubato_request_serve(type, trace, address);
	mutex_unlock(&trace->lock);
	return result;
}

static __poll_t device_poll(struct file *file, poll_table *wait)
{
	struct client *client = file->private_data;
	/* Pairs with bind(). */
	struct rubato_trace *trace = smp_load_acquire(&client->trace);
	__poll_t events = EPOLLOUT | EPOLLWRNORM;
	unsigned int cpu;

	if (!trace)
		return events;
	/* The queue's lock orders what follows against those who wake it. */
	poll_wait(file, &trace->fired, wait);
	for_each_possible_cpu(cpu)
		if (READ_ONCE(per_cpu_ptr(trace->cpus, cpu)->unopened))
			events |= EPOLLRDBAND;
	rubato_for_each_part(part)
		if (part->poll)
			events |= part->poll(trace);
	return events;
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
	if (rubato_is_reserved(client->region))
		rubato_region_put(client->region);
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
