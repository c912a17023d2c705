// SPDX-License-Identifier: GPL-2.0-only
/* The effective frequency, for hardware that scales without telling the kernel. */
#include <linux/math64.h>
#include <linux/module.h>

#include "common/payload.h"
#include "frequency.h"
#include "measure.h"
#include "ring.h"

/* With fewer reference counts the ratio is mostly rounding. */
#define REFERENCE_MIN 1000
/* No CPU is 2^24 times as fast as its reference, and on x86 a quotient that overflows traps. */
#define RATIO_BITS 24

static const struct rubato_meter *builtin;
static const struct rubato_meter *registered;

#ifdef CONFIG_X86
static void read_aperf_mperf(u64 *actual, u64 *reference)
{
	/* The plain accessor: the usual one has a tracepoint. */
	*actual = __rdmsr(MSR_IA32_APERF);
	*reference = __rdmsr(MSR_IA32_MPERF);
}

static struct rubato_meter aperf_mperf = { .read = read_aperf_mperf };
#endif

void rubato_measure_init(void)
{
#ifdef CONFIG_X86
	aperf_mperf.reference_khz = cpu_khz;
	if (boot_cpu_has(X86_FEATURE_APERFMPERF))
		builtin = &aperf_mperf;
#endif
}

/* A count that goes back or leaps was set anew: by a suspend, by hotplug or by a hypervisor. */
static bool continues(const struct rubato_measurement *last, u64 actual, u64 reference)
{
	return actual >= last->actual && reference >= last->reference &&
	       (actual - last->actual) >> RATIO_BITS <= reference - last->reference;
}

static void sample(struct rubato_cpu_ring *ring, const struct rubato_meter *meter)
{
	struct rubato_measurement *last = &ring->measured;
	struct rubato_frequency_measured measured = {
		.time = ktime_get_boot_fast_ns(),
		.cpu = ring->cpu,
		.since = last->time,
	};
	u64 actual, reference;

	meter->read(&actual, &reference);
	if (last->meter == meter && continues(last, actual, reference)) {
		if (reference - last->reference < REFERENCE_MIN)
			return;
		measured.khz = mul_u64_u64_div_u64(actual - last->actual, meter->reference_khz,
						   reference - last->reference);
		last->khz = measured.khz;
		rubato_frequency_report(ring->trace, RUBATO_ID_FREQUENCY_MEASURED, &measured,
					sizeof(measured));
	}
	last->meter = meter;
	last->actual = actual;
	last->reference = reference;
	last->time = measured.time;
}

void rubato_measure(struct rubato_cpu_ring *ring)
{
	/* Pairs with the cmpxchg() that registers it. */
	const struct rubato_meter *meter = smp_load_acquire(&registered) ?: builtin;

	/* If this has interrupted a measurement, that one will do. */
	if (!meter || cmpxchg_local(&ring->measured.busy, 0, 1))
		return;
	sample(ring, meter);
	barrier();
	WRITE_ONCE(ring->measured.busy, 0);
}

int rubato_meter_register(const struct rubato_meter *meter)
{
	if (!meter->read || !meter->reference_khz)
		return -EINVAL;
	return cmpxchg(&registered, NULL, meter) ? -EBUSY : 0;
}
EXPORT_SYMBOL_GPL(rubato_meter_register);

void rubato_meter_unregister(const struct rubato_meter *meter)
{
	/* It is only ever used with preemption off. */
	if (cmpxchg(&registered, meter, NULL) == meter)
		synchronize_rcu();
}
EXPORT_SYMBOL_GPL(rubato_meter_unregister);
