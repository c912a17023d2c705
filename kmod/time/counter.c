// SPDX-License-Identifier: GPL-2.0-only
/* The counters that traces can choose from, and which of them is the default. */
#include <linux/cpufreq.h>
#include <linux/ctype.h>
#include <linux/delay.h>
#include <linux/module.h>
#include <linux/mutex.h>

#include "kmod/compat.h"
#include "kmod/time/counter.h"

#define WIDTH_MIN 16
#define HZ_MIN 1000
#define HZ_MAX (100ULL * NSEC_PER_SEC)
/* A wrap is noticed because jiffies has moved, and a tick may be late. */
#define JIFFIES_PER_WRAP_MIN 4

static u64 read_native(void)
{
	return rubato_native_read_ordered();
}

struct rubato_counter rubato_native_counter = { .read = read_native, .width = 64 };

struct rubato_counter rubato_clock_counter = {
	.name = "clock",
	.read = ktime_get_boot_fast_ns,
	.max_hz = NSEC_PER_SEC,
	.width = 64,
	.shared = true,
};

static DEFINE_MUTEX(counters_lock);
static LIST_HEAD(counters); /* in order of preference */

#if defined(CONFIG_X86_TSC)
/* The kernel distrusts a TSC that it has seen stop, drift or differ between CPUs. */
static void inspect_native(struct rubato_counter *tsc)
{
	bool trusted = !check_tsc_unstable();
	unsigned int khz = tsc_khz, cpu;

	if (!boot_cpu_has(X86_FEATURE_TSC) || !khz)
		return;
	tsc->name = "tsc";
	tsc->scales = !boot_cpu_has(X86_FEATURE_CONSTANT_TSC);
	tsc->shared = trusted && !tsc->scales;
	tsc->stops_in_idle = !tsc->shared && !boot_cpu_has(X86_FEATURE_NONSTOP_TSC);
	if (tsc->scales)
		for_each_online_cpu(cpu)
			khz = max(khz, cpufreq_get_hw_max_freq(cpu));
	tsc->max_hz = khz * 1000ULL;
}
#elif defined(CONFIG_ARM_ARCH_TIMER)
/* Where firmware leaves each CPU's virtual count at random, the kernel reads the physical one. */
static void compare_with_kernel(void *timer)
{
	u64 before = rubato_native_read(), kernels = arch_timer_read_counter();

	if (kernels < before || kernels > rubato_native_read())
		((struct rubato_counter *)timer)->shared = false;
}

/* Firmware may state the rate wrongly too, and the kernel's own figure is not exported. */
static u64 timer_hz(const struct rubato_clock_reading *start)
{
	u64 stated = arch_timer_get_cntfrq(), used;
	struct rubato_clock_reading end;

	usleep_range(1000, 2000);
	end = rubato_read_clock_source();
	used = mul_u64_u64_div_u64(end.cycles - start->cycles, NSEC_PER_SEC, end.raw - start->raw);
	return abs((s64)(used - stated)) <= stated >> 14 ? stated : used;
}

static void inspect_native(struct rubato_counter *timer)
{
	struct rubato_clock_reading now = rubato_read_clock_source();

	if (timer->name || now.source != CSID_ARM_ARCH_COUNTER)
		return;
#ifdef CONFIG_ARM
	/* The kernel's timer may be a memory-mapped one, beside a CPU that has none. */
	if (cpuid_feature_extract(CPUID_EXT_PFR1, 16) <= 0)
		return;
#endif
	timer->name = "arch";
	timer->max_hz = timer_hz(&now);
	timer->shared = true;
	on_each_cpu(compare_with_kernel, timer, true);
}
#else
static void inspect_native(struct rubato_counter *none)
{
}
#endif

/* A native counter that is constant and shared is the cheapest of all; any other is a risk. */
static void rank_native(void)
{
	struct rubato_counter *native = &rubato_native_counter;

	inspect_native(native);
	if (!native->name)
		return;
	if (native->shared)
		list_move(&native->node, &counters);
	else
		list_move_tail(&native->node, &counters);
}

/*
 * Only trying it tells whether there is a PMU, and its rate. It comes last: the clock costs no
 * more, and needs nothing that perf might want.
 */
static void offer_cycles(void)
{
#ifdef CONFIG_ARM_PMU
	struct rubato_counter *cycles = &rubato_cycles_counter;

	if (!list_empty(&cycles->node) || cycles->enable())
		return;
	cycles->disable();
	list_add_tail(&cycles->node, &counters);
#endif
}

void rubato_counter_init(void)
{
	INIT_LIST_HEAD(&rubato_native_counter.node);
	list_add(&rubato_clock_counter.node, &counters);
	rank_native();
}

static void describe(const struct rubato_counter *counter, struct rubato_counter_description *out)
{
	*out = (struct rubato_counter_description){
		.max_hz = counter->max_hz,
		.width = counter->width,
	};
	strscpy(out->name, counter->name, sizeof(out->name));
	if (counter->scales)
		out->properties |= RUBATO_COUNTER_SCALES;
	if (counter->stops_in_idle)
		out->properties |= RUBATO_COUNTER_STOPS_IN_IDLE;
	if (counter->shared)
		out->properties |= RUBATO_COUNTER_SHARED;
	if (counter->announced)
		out->properties |= RUBATO_COUNTER_ANNOUNCED;
	if (counter == &rubato_clock_counter)
		out->properties |= RUBATO_COUNTER_IS_CLOCK;
	if (counter == &rubato_native_counter && !counter->shared)
		out->properties |= RUBATO_COUNTER_UNTRUSTED;
}

int rubato_counter_describe(unsigned int index, struct rubato_counter_description *description)
{
	struct rubato_counter *counter;
	int error = -ENOENT;

	mutex_lock(&counters_lock);
	rank_native();
	if (!index)
		offer_cycles();
	list_for_each_entry(counter, &counters, node) {
		if (!index--) {
			describe(counter, description);
			error = 0;
			break;
		}
	}
	mutex_unlock(&counters_lock);
	return error;
}

/* A module whose init goes on to fail is freed, whoever holds it. */
static bool is_ready(const struct rubato_counter *counter)
{
	return !counter->owner || READ_ONCE(counter->owner->state) == MODULE_STATE_LIVE;
}

static struct rubato_counter *find(const char *name)
{
	struct rubato_counter *counter;

	list_for_each_entry(counter, &counters, node)
		if (*name ? !strcasecmp(name, counter->name) : is_ready(counter))
			return counter;
	return NULL;
}

static int use(struct rubato_counter *counter)
{
	int error = 0;

	if (!counter || !is_ready(counter) || !try_module_get(counter->owner))
		return -ENODEV;
	if (!counter->users && counter->enable)
		error = counter->enable();
	if (error)
		module_put(counter->owner);
	else
		counter->users++;
	return error;
}

struct rubato_counter *rubato_counter_get(struct rubato_counter_description *description)
{
	struct rubato_counter *counter;
	int error;

	mutex_lock(&counters_lock);
	rank_native();
	if (*description->name)
		offer_cycles();
	counter = find(description->name);
	error = use(counter);
	if (!error)
		describe(counter, description);
	mutex_unlock(&counters_lock);
	return error ? ERR_PTR(error) : counter;
}

void rubato_counter_put(struct rubato_counter *counter)
{
	mutex_lock(&counters_lock);
	if (!--counter->users && counter->disable)
		counter->disable();
	module_put(counter->owner);
	mutex_unlock(&counters_lock);
}

static bool valid_name(const char *name)
{
	if (!name || !*name || strlen(name) >= RUBATO_COUNTER_NAME_SIZE)
		return false;
	for (; *name; name++)
		if (!isascii(*name) || (!isalnum(*name) && *name != '-' && *name != '_'))
			return false;
	return true;
}

static bool valid(const struct rubato_counter *counter)
{
	if (!valid_name(counter->name) || !counter->read)
		return false;
	if (counter->max_hz < HZ_MIN || counter->max_hz > HZ_MAX)
		return false;
	if (counter->width < WIDTH_MIN || counter->width > 64)
		return false;
	if (counter->shared && (counter->scales || counter->stops_in_idle))
		return false;
	return GENMASK_ULL(counter->width - 1, 0) >=
	       div_u64(counter->max_hz * JIFFIES_PER_WRAP_MIN, HZ);
}

int rubato_counter_register(struct rubato_counter *counter)
{
	int error = 0;

	if (!valid(counter))
		return -EINVAL;
	mutex_lock(&counters_lock);
	if (find(counter->name)) {
		error = -EEXIST;
	} else {
		counter->users = 0;
		/* Ahead of the clock: being cheaper is the reason to register one. */
		list_add_tail(&counter->node, &rubato_clock_counter.node);
	}
	mutex_unlock(&counters_lock);
	return error;
}
EXPORT_SYMBOL_GPL(rubato_counter_register);

void rubato_counter_unregister(struct rubato_counter *counter)
{
	mutex_lock(&counters_lock);
	WARN_ON(counter->users);
	list_del(&counter->node);
	mutex_unlock(&counters_lock);
}
EXPORT_SYMBOL_GPL(rubato_counter_unregister);
