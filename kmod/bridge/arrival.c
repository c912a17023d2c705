// SPDX-License-Identifier: GPL-2.0-only
/* Tells a trace's owner of a new module, in time to enable its events before any can happen. */
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/slab.h>

#include "kmod/bridge/arrival.h"
#include "kmod/bridge/bridge.h"
#include "kmod/time/incomplete.h"

struct rubato_arrivals {
	struct rubato_trace *trace;
	struct notifier_block notifier;
	wait_queue_head_t loaders;
	atomic_t arrived;
	u32 served;
	bool stopped;

	struct mutex lock; /* for what follows, and for changing `served` */
	u64 arrived_at; /* when the first that is not served came */
	bool doubts; /* a stretch is open, for modules that run without their events enabled */
	bool justified; /* and some of those events are, or may have been, the trace's */
};

static bool is_served(const struct rubato_arrivals *arrivals, u32 number)
{
	return READ_ONCE(arrivals->stopped) || READ_ONCE(arrivals->served) >= number;
}

/* With the lock held. */
static void doubt(struct rubato_arrivals *arrivals, u64 since)
{
	struct rubato_stretch stretch = { .since = since,
					  .cpu = RUBATO_ANY_CPU,
					  .cause = RUBATO_CAUSE_MODULE };

	if (!arrivals->doubts)
		rubato_incomplete_hold(arrivals->trace, stretch);
	arrivals->doubts = true;
}

static void on_coming(struct rubato_arrivals *arrivals)
{
	u32 number;

	mutex_lock(&arrivals->lock);
	number = atomic_inc_return(&arrivals->arrived);
	if (number == arrivals->served + 1)
		arrivals->arrived_at = ktime_get_boot_fast_ns();
	mutex_unlock(&arrivals->lock);

	wake_up_interruptible(&arrivals->trace->fired);
	/* A trace with no owner catches up when it has one again. */
	if (READ_ONCE(arrivals->trace->owner))
		wait_event_killable_timeout(arrivals->loaders, is_served(arrivals, number),
					    msecs_to_jiffies(RUBATO_MODULE_WAIT_MS));

	mutex_lock(&arrivals->lock);
	if (!is_served(arrivals, number))
		doubt(arrivals, 0);
	mutex_unlock(&arrivals->lock);
}

/* Nobody can tell any more whether the trace would have wanted its events. */
static void on_going(struct rubato_arrivals *arrivals)
{
	mutex_lock(&arrivals->lock);
	arrivals->justified = arrivals->doubts;
	mutex_unlock(&arrivals->lock);
}

static int on_module(struct notifier_block *block, unsigned long state, void *module)
{
	struct rubato_arrivals *arrivals = container_of(block, struct rubato_arrivals, notifier);

	if (!((struct module *)module)->num_trace_events)
		return NOTIFY_DONE;
	if (state == MODULE_STATE_COMING)
		on_coming(arrivals);
	else if (state == MODULE_STATE_GOING)
		on_going(arrivals);
	return NOTIFY_OK;
}

/* With the lock held. */
static void serve(struct rubato_arrivals *arrivals, u32 number, u32 flags)
{
	if (number <= arrivals->served)
		return;
	WRITE_ONCE(arrivals->served, number);
	/* The first number stands for modules that nothing made wait. */
	if ((flags & RUBATO_MODULES_LEFT_OUT) || (flags && atomic_read(&arrivals->arrived) == 1))
		doubt(arrivals, arrivals->arrived_at);
	if (!arrivals->doubts)
		return;
	arrivals->justified |= !!flags;
	if ((flags & RUBATO_MODULES_LEFT_OUT) || number != atomic_read(&arrivals->arrived))
		return;
	rubato_incomplete_release(arrivals->trace, RUBATO_CAUSE_MODULE, !arrivals->justified);
	arrivals->doubts = false;
	arrivals->justified = false;
}

static int allocate(struct rubato_trace *trace)
{
	struct rubato_arrivals *arrivals = kzalloc(sizeof(*arrivals), GFP_KERNEL);

	if (!arrivals)
		return -ENOMEM;
	arrivals->trace = trace;
	init_waitqueue_head(&arrivals->loaders);
	mutex_init(&arrivals->lock);
	/* Stands for those that came since the owner last looked. */
	atomic_set(&arrivals->arrived, 1);
	arrivals->arrived_at = ktime_get_boot_fast_ns();
	/* After the notifiers that add the module's events, and the names of its enums. */
	arrivals->notifier = (struct notifier_block){ on_module, .priority = INT_MIN };
	register_module_notifier(&arrivals->notifier);
	/* Pairs with rubato_arrivals_poll(). */
	smp_store_release(&trace->arrivals, arrivals);
	return 0;
}

int rubato_arrivals_watch(struct rubato_trace *trace, struct rubato_watch_modules *request)
{
	struct rubato_arrivals *arrivals;
	int error;

	if (trace->description.state == RUBATO_STATE_STOPPED)
		return -EBUSY;
	/* The bridge could not register its own notifier while a module waits in this one. */
	error = rubato_bridge_prepare(trace);
	if (!error && !trace->arrivals)
		error = allocate(trace);
	if (error)
		return error;
	arrivals = trace->arrivals;
	request->arrived = atomic_read(&arrivals->arrived);
	if (request->served > request->arrived)
		return -EINVAL;
	mutex_lock(&arrivals->lock);
	serve(arrivals, request->served, request->request.flags);
	mutex_unlock(&arrivals->lock);
	wake_up(&arrivals->loaders);
	return 0;
}

__poll_t rubato_arrivals_poll(struct rubato_trace *trace)
{
	/* Pairs with allocate(). */
	const struct rubato_arrivals *arrivals = smp_load_acquire(&trace->arrivals);

	return arrivals && !is_served(arrivals, atomic_read(&arrivals->arrived)) ? EPOLLPRI : 0;
}

void rubato_arrivals_stop(struct rubato_trace *trace)
{
	if (!trace->arrivals)
		return;
	WRITE_ONCE(trace->arrivals->stopped, true);
	wake_up(&trace->arrivals->loaders);
}

void rubato_arrivals_free(struct rubato_trace *trace)
{
	if (trace->arrivals)
		unregister_module_notifier(&trace->arrivals->notifier);
	kfree(trace->arrivals);
}
