// SPDX-License-Identifier: GPL-2.0-only
/* The pulse by which user space reads the machine's counters, and the events that it makes. */
#include <linux/anon_inodes.h>
#include <linux/hrtimer.h>
#include <linux/module.h>
#include <linux/sched/task.h>
#include <linux/slab.h>
#include <trace/events/timer.h>

#include "common/readings.h"
#include "kmod/core/event.h"
#include "kmod/core/part.h"
#include "kmod/core/tracepoint.h"

struct pulse {
	unsigned long last; /* in jiffies, like the next */
	unsigned long interval;
	struct task_struct *reader;
	struct work_struct work;
	wait_queue_head_t beats;
	bool has_beaten;
	unsigned long cpus[];
};

/* A tracepoint for timers has no locks of theirs held, so it may queue work. */
static void on_timer(void *context, struct hrtimer *timer)
{
	struct pulse *pulse = context;
	unsigned long last = READ_ONCE(pulse->last), now = jiffies;
	unsigned int cpu = raw_smp_processor_id();

	if (likely(now - last < pulse->interval) || is_idle_task(current) || !in_hardirq())
		return;
	if (cpumask_test_cpu(cpu, to_cpumask(pulse->cpus)) &&
	    cmpxchg(&pulse->last, last, now) == last)
		queue_work_on(cpu, system_highpri_wq, &pulse->work);
}

static const struct rubato_probe hook = RUBATO_PROBE(hrtimer_expire_exit, on_timer);

/* The worker is bound to the CPU of the beat. If that is going offline, the reader stays put. */
static void beat(struct work_struct *work)
{
	struct pulse *pulse = container_of(work, struct pulse, work);
	unsigned int cpu = raw_smp_processor_id();

	if (cpumask_test_cpu(cpu, to_cpumask(pulse->cpus)))
		set_cpus_allowed_ptr(pulse->reader, cpumask_of(cpu));
	WRITE_ONCE(pulse->has_beaten, true);
	wake_up_interruptible(&pulse->beats);
}

static __poll_t pulse_poll(struct file *file, poll_table *wait)
{
	struct pulse *pulse = file->private_data;

	/* The queue's lock orders what follows against beat(). */
	poll_wait(file, &pulse->beats, wait);
	return READ_ONCE(pulse->has_beaten) ? EPOLLIN | EPOLLRDNORM : 0;
}

static ssize_t pulse_read(struct file *file, char __user *unused, size_t size, loff_t *offset)
{
	struct pulse *pulse = file->private_data;

	WRITE_ONCE(pulse->has_beaten, false);
	return 0;
}

static void pulse_free(struct pulse *pulse)
{
	rubato_probe_detach(&hook, pulse);
	rubato_probes_wait();
	cancel_work_sync(&pulse->work);
	put_task_struct(pulse->reader);
	kfree(pulse);
}

static int pulse_close(struct inode *inode, struct file *file)
{
	pulse_free(file->private_data);
	return 0;
}

static const struct file_operations pulse_operations = {
	.owner = THIS_MODULE,
	.poll = pulse_poll,
	.read = pulse_read,
	.release = pulse_close,
};

static int open_pulse(void *trace, void *data)
{
	const struct rubato_open_pulse *request = data;
	struct pulse *pulse;
	int result;

	if (request->reserved)
		return -E2BIG;
	if (!request->interval_ms)
		return -EINVAL;
	pulse = kzalloc(sizeof(*pulse) + cpumask_size(), GFP_KERNEL);
	if (!pulse)
		return -ENOMEM;
	pulse->last = jiffies;
	pulse->interval = msecs_to_jiffies(request->interval_ms);
	pulse->reader = current;
	cpumask_copy(to_cpumask(pulse->cpus), current->cpus_ptr);
	INIT_WORK(&pulse->work, beat);
	init_waitqueue_head(&pulse->beats);

	result = rubato_probe_attach(&hook, pulse);
	if (result) {
		kfree(pulse);
		return result;
	}
	get_task_struct(current);
	result = anon_inode_getfd("[rubato-pulse]", &pulse_operations, pulse, O_RDONLY | O_CLOEXEC);
	if (result < 0)
		pulse_free(pulse);
	return result;
}

/* The trace's lock keeps its rules and its state as they are meanwhile. */
static int put_reading(void *context, void *data)
{
	const struct rubato_put_reading *request = data;
	const struct rubato_gauge_reading *reading = &request->reading;
	struct rubato_trace *trace = context;
	struct rubato_event event;
	bool is_traced;

	if (request->id < RUBATO_ID_FIRST_FREE || request->id >= RUBATO_ID_WIDE ||
	    !rubato_is_string(reading->name))
		return -EINVAL;
	if (!rubato_trace_is_running(trace))
		return 0;
	rubato_event_init(&event, trace, request->id);

	preempt_disable();
	is_traced = __this_cpu_read(trace->cpus->active);
	rubato_event_write_text(&event, reading, offsetof(struct rubato_gauge_reading, name),
				reading->name, sizeof(reading->name));
	preempt_enable();
	return is_traced ? 0 : -ENXIO;
}

static u64 features(void)
{
	return RUBATO_FEATURE_READINGS;
}

static const struct rubato_request_type trace_requests[] = {
	RUBATO_REQUEST(RUBATO_IOC_PUT_READING, rubato_put_reading, put_reading),
	RUBATO_REQUEST(RUBATO_IOC_OPEN_PULSE, rubato_open_pulse, open_pulse),
	{},
};

const struct rubato_part rubato_readings_part = {
	.features = features,
	.trace_requests = trace_requests,
};
