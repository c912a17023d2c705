// SPDX-License-Identifier: GPL-2.0-only
/*
 * What a machine with test_cpufreq.ko's CPUs would draw, shown as the battery "BAT0" and as the
 * RAPL zone "package-0". /proc/test_meter has the truth: the microjoules that the CPUs used to run
 * the tasks of each name, above what they would have used in idle.
 *
 * A running CPU draws C·V²·f and leaks, at voltages that follow no formula. An idle one draws a
 * little, and leaving idle has a price. The battery also feeds a display, whose draw wanders.
 */
#include <linux/module.h>
#include <linux/power_supply.h>
#include <linux/powercap.h>
#include <linux/prandom.h>
#include <linux/proc_fs.h>
#include <linux/seq_file.h>
#include <linux/tracepoint.h>

#include "test_cpufreq.h"

#define IDLE_MW 25
#define UNCORE_MW 180
#define DISPLAY_MW 700
#define DISPLAY_SWING_MW 60
#define DISPLAY_STEADY_NS (100 * NSEC_PER_MSEC)
#define WAKE_UP_PJ 15000000
#define PJ_PER_UJ 1000000
#define UJ_PER_UWH 3600
#define RAPL_STEP_UJ 61
#define FULL_UWH 20000000
#define MICROVOLTS 3800000
#define NAMES_MAX 64

static bool battery = true, rapl = true, charging;
module_param(battery, bool, 0444);
module_param(rapl, bool, 0444);
module_param(charging, bool, 0644);

static uint range_uj = 10000000;
module_param(range_uj, uint, 0444);
MODULE_PARM_DESC(range_uj, "where the RAPL zone's count wraps");

/* A milliwatt for a nanosecond is a picojoule. */
struct account {
	char comm[TASK_COMM_LEN];
	u64 pj;
};

struct core {
	u64 since;
	unsigned int running_mw;
	struct task_struct *task; /* NULL while it is idle */
};

static DEFINE_RAW_SPINLOCK(lock);
static DEFINE_PER_CPU(struct core, cores);
static struct account accounts[NAMES_MAX];
static u64 package_pj, display_pj, settled;
static unsigned int display_mw = DISPLAY_MW;
static struct rnd_state dice;

static unsigned int running_mw(unsigned int khz)
{
	unsigned int mhz = khz / 1000;
	u64 mv = mhz <= 600 ? 720 : mhz <= 1000 ? 810 : mhz <= 1400 ? 960 : 1130;

	return div_u64(mv * mv * mhz, 1700000) + div_u64(mv * mv, 9000);
}

/* The last account takes all names that find no room. */
static struct account *account_of(const char *comm)
{
	struct account *account = accounts;

	while (account < &accounts[NAMES_MAX - 1] && *account->comm && strcmp(account->comm, comm))
		account++;
	if (!*account->comm)
		strscpy(account->comm, comm, sizeof(account->comm));
	return account;
}

static void settle_core(struct core *core, u64 now)
{
	u64 pj = (now - core->since) * (core->task ? core->running_mw : IDLE_MW);

	if (core->task)
		account_of(core->task->comm)->pj += pj - (now - core->since) * IDLE_MW;
	package_pj += pj;
	core->since = now;
}

/* Returns what the package draws now. The lock is held. */
static unsigned int settle(void)
{
	u64 now = max(ktime_get_mono_fast_ns(), settled);
	unsigned int cpu, mw = UNCORE_MW;

	for_each_online_cpu(cpu) {
		struct core *core = &per_cpu(cores, cpu);

		settle_core(core, now);
		mw += core->task ? core->running_mw : IDLE_MW;
	}
	package_pj += (now - settled) * UNCORE_MW;
	display_pj += (now - settled) * display_mw;
	if (div_u64(now, DISPLAY_STEADY_NS) != div_u64(settled, DISPLAY_STEADY_NS))
		display_mw = DISPLAY_MW - DISPLAY_SWING_MW +
			     prandom_u32_state(&dice) % (2 * DISPLAY_SWING_MW);
	settled = now;
	return mw;
}

static void on_switch(void *unused, bool preempted, struct task_struct *prev,
		      struct task_struct *next, unsigned int prev_state)
{
	raw_spin_lock(&lock);
	settle();
	if (is_idle_task(prev))
		package_pj += WAKE_UP_PJ;
	this_cpu_ptr(&cores)->task = is_idle_task(next) ? NULL : next;
	raw_spin_unlock(&lock);
}

static void on_frequency(unsigned int cpu, unsigned int khz)
{
	raw_spin_lock(&lock);
	settle();
	per_cpu(cores, cpu).running_mw = running_mw(khz);
	raw_spin_unlock(&lock);
}

struct reading {
	u64 package_uj;
	u64 all_uj;
	unsigned int all_mw;
};

static struct reading read_meter(void)
{
	struct reading reading;
	unsigned long flags;

	raw_spin_lock_irqsave(&lock, flags);
	reading.all_mw = settle();
	reading.all_mw += display_mw;
	reading.package_uj = div_u64(package_pj, PJ_PER_UJ);
	reading.all_uj = div_u64(package_pj + display_pj, PJ_PER_UJ);
	raw_spin_unlock_irqrestore(&lock, flags);
	return reading;
}

static int show_truth(struct seq_file *file, void *unused)
{
	struct reading reading = read_meter();

	seq_printf(file, "%llu (package)\n%llu (battery)\n", reading.package_uj, reading.all_uj);
	for (int i = 0; i < NAMES_MAX && *accounts[i].comm; i++)
		seq_printf(file, "%llu %s\n", div_u64(accounts[i].pj, PJ_PER_UJ), accounts[i].comm);
	return 0;
}

static int get_property(struct power_supply *supply, enum power_supply_property property,
			union power_supply_propval *value)
{
	struct reading reading = read_meter();
	int left_uwh = FULL_UWH - div_u64(reading.all_uj, UJ_PER_UWH);

	switch (property) {
	case POWER_SUPPLY_PROP_STATUS:
		value->intval = charging ? POWER_SUPPLY_STATUS_CHARGING :
					   POWER_SUPPLY_STATUS_DISCHARGING;
		return 0;
	case POWER_SUPPLY_PROP_CAPACITY:
		value->intval = left_uwh / (FULL_UWH / 100);
		return 0;
	case POWER_SUPPLY_PROP_ENERGY_NOW:
		value->intval = left_uwh;
		return 0;
	case POWER_SUPPLY_PROP_CHARGE_NOW:
		value->intval = div_u64(left_uwh * 1000000ULL, MICROVOLTS);
		return 0;
	case POWER_SUPPLY_PROP_VOLTAGE_NOW:
		value->intval = MICROVOLTS;
		return 0;
	case POWER_SUPPLY_PROP_CURRENT_NOW:
		value->intval = -div_u64(reading.all_mw * 1000000000ULL, MICROVOLTS);
		return 0;
	case POWER_SUPPLY_PROP_POWER_NOW:
		value->intval = reading.all_mw * 1000;
		return 0;
	default:
		return -EINVAL;
	}
}

static const enum power_supply_property properties[] = {
	POWER_SUPPLY_PROP_STATUS,     POWER_SUPPLY_PROP_CAPACITY,    POWER_SUPPLY_PROP_ENERGY_NOW,
	POWER_SUPPLY_PROP_CHARGE_NOW, POWER_SUPPLY_PROP_VOLTAGE_NOW, POWER_SUPPLY_PROP_CURRENT_NOW,
	POWER_SUPPLY_PROP_POWER_NOW,
};

static const struct power_supply_desc description = {
	.name = "BAT0",
	.type = POWER_SUPPLY_TYPE_BATTERY,
	.properties = properties,
	.num_properties = ARRAY_SIZE(properties),
	.get_property = get_property,
};

#ifdef CONFIG_POWERCAP
static struct powercap_control_type *control;
static struct powercap_zone *zone;

static int get_range(struct powercap_zone *unused, u64 *uj)
{
	*uj = range_uj;
	return 0;
}

static int get_energy(struct powercap_zone *unused, u64 *uj)
{
	*uj = rounddown(read_meter().package_uj, RAPL_STEP_UJ) % range_uj;
	return 0;
}

/* The kernel wants these even of a zone that has no limits. */
static int set_no_limit(struct powercap_zone *unused, int index, u64 value)
{
	return -EINVAL;
}

static int get_no_limit(struct powercap_zone *unused, int index, u64 *value)
{
	return -EINVAL;
}

static int add_rapl(void)
{
	static const struct powercap_zone_ops ops = { .get_max_energy_range_uj = get_range,
						      .get_energy_uj = get_energy };
	static const struct powercap_zone_constraint_ops limits = {
		.set_power_limit_uw = set_no_limit,
		.get_power_limit_uw = get_no_limit,
		.set_time_window_us = set_no_limit,
		.get_time_window_us = get_no_limit,
	};

	control = powercap_register_control_type(NULL, "intel-rapl", NULL);
	if (IS_ERR(control))
		return PTR_ERR(control);
	zone = powercap_register_zone(NULL, control, "package-0", NULL, &ops, 0, &limits);
	return PTR_ERR_OR_ZERO(zone);
}

static void remove_rapl(void)
{
	if (!IS_ERR_OR_NULL(zone))
		powercap_unregister_zone(control, zone);
	if (!IS_ERR_OR_NULL(control))
		powercap_unregister_control_type(control);
}
#else
static int add_rapl(void)
{
	return 0;
}

static void remove_rapl(void)
{
}
#endif

static struct tracepoint *switches;
static struct power_supply *supply;
static void (*watch)(void (*watcher)(unsigned int cpu, unsigned int khz));

static void find_switches(struct tracepoint *tracepoint, void *unused)
{
	if (!strcmp(tracepoint->name, "sched_switch"))
		switches = tracepoint;
}

static void test_meter_exit(void)
{
	remove_proc_entry("test_meter", NULL);
	remove_rapl();
	if (!IS_ERR_OR_NULL(supply))
		power_supply_unregister(supply);
	watch(NULL);
	symbol_put(test_cpufreq_watch);
	tracepoint_probe_unregister(switches, on_switch, NULL);
	tracepoint_synchronize_unregister();
}

static int __init test_meter_init(void)
{
	unsigned int cpu;
	int error;

	watch = symbol_get(test_cpufreq_watch);
	if (!watch)
		return -ENODEV;
	prandom_seed_state(&dice, 1);
	settled = ktime_get_mono_fast_ns();
	for_each_possible_cpu(cpu)
		per_cpu(cores, cpu).since = settled;
	watch(on_frequency);
	proc_create_single("test_meter", 0444, NULL, show_truth);
	for_each_kernel_tracepoint(find_switches, NULL);
	error = tracepoint_probe_register(switches, on_switch, NULL);
	if (!error && battery) {
		supply = power_supply_register(NULL, &description, NULL);
		error = PTR_ERR_OR_ZERO(supply);
	}
	if (!error && rapl)
		error = add_rapl();
	if (error)
		test_meter_exit();
	return error;
}

module_init(test_meter_init);
module_exit(test_meter_exit);
MODULE_DESCRIPTION("A battery and a RAPL zone for Rubato's tests");
MODULE_LICENSE("GPL");
