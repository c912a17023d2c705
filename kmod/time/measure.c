// SPDX-License-Identifier: GPL-2.0-only
/*
 * The real frequency, for hardware that scales without telling the kernel.
 *
 * A traced CPU reads its own meter when it is awake anyway: as it enters and leaves idle, when a
 * timer such as the tick expires, and with an event every millisecond. There is no timer of ours.
 * What two readings differ by is a piece. Pieces that are alike join a run, and a run is reported
 * when it ends, so a steady frequency takes little room.
 */
#include <linux/hrtimer.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <trace/events/power.h>
#include <trace/events/timer.h>

#include "kmod/core/ring.h"
#include "kmod/core/tracepoint.h"
#include "kmod/rubato.h"
#include "kmod/time/frequency.h"
#include "kmod/time/measure.h"
#include "kmod/time/power.h"

#define PIECE_MIN_NS (500 * NSEC_PER_USEC)
/* A piece with this much idle time is kept apart from the bursts around it. */
#define SLEEP_NS (2 * NSEC_PER_MSEC)
#define RUN_BUSY_MIN_NS NSEC_PER_MSEC
/* A crash loses the open run, and a live reader waits for it. */
#define RUN_BUSY_MAX_NS (100 * NSEC_PER_MSEC)
#define RUN_MAX_NS NSEC_PER_SEC
/* Frequencies are alike if they differ by no more than one part in so many. */
#define ALIKE_PARTS 64
#define CYCLES_PER_NS_MAX 100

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
	if (boot_cpu_has(X86_FEATURE_APERFMPERF) && cpu_khz)
		builtin = &aperf_mperf;
#endif
}

static const struct rubato_meter *current_meter(void)
{
	/* Pairs with rubato_meter_register(). */
	return smp_load_acquire(&registered) ?: builtin;
}

int rubato_measure_init_ring(struct rubato_cpu_ring *ring)
{
	ring->measured = kzalloc_node(sizeof(*ring->measured), GFP_KERNEL, ring->node);
	if (!ring->measured)
		return -ENOMEM;
	ring->measure_at = ring->ring.has_tasks ? 0 : U64_MAX;
	rubato_backlog_init(ring);
	return 0;
}

bool rubato_measure_covers(const struct rubato_trace *trace, unsigned int cpu)
{
	return current_meter() && rubato_trace_ring(trace, cpu, RUBATO_CHANNEL_EVENTS);
}

/* Pieces and runs */

static void end_run(struct rubato_cpu_ring *ring)
{
	struct rubato_reckoning *run = &ring->measured->run;

	if (run->time)
		rubato_backlog_add(ring, run);
	run->time = 0;
}

static bool fits(const struct rubato_reckoning *run, u32 khz)
{
	u32 run_khz;

	if (run->time - run->since >= RUN_MAX_NS || run->busy_ns >= RUN_BUSY_MAX_NS)
		return false;
	if (run->busy_ns < RUN_BUSY_MIN_NS || !khz)
		return true;
	run_khz = rubato_reckoning_khz(run);
	return max(khz, run_khz) - min(khz, run_khz) <= run_khz / ALIKE_PARTS;
}

static bool is_sleep(const struct rubato_measurement *measured,
		     const struct rubato_reckoning *piece)
{
	u64 length = piece->time - piece->since;

	/* A short wake-up does not end one. */
	if (measured->run.time && measured->run_sleeps)
		return length > 2 * piece->busy_ns;
	return length >= piece->busy_ns + SLEEP_NS;
}

static void add_piece(struct rubato_cpu_ring *ring, const struct rubato_reckoning *piece)
{
	struct rubato_measurement *measured = ring->measured;
	bool sleeps = is_sleep(measured, piece);
	u32 khz = rubato_reckoning_khz(piece);

	measured->khz = khz ?: measured->khz;
	if (measured->run.time && sleeps == measured->run_sleeps && fits(&measured->run, khz)) {
		rubato_reckoning_extend(&measured->run, piece);
		return;
	}
	end_run(ring);
	measured->run = *piece;
	measured->run_sleeps = sleeps;
}

/* False if a count has gone back or leapt: it was set anew, as a hypervisor may do. */
static bool reckon(const struct rubato_measurement *last, u64 now, u64 actual, u64 reference,
		   struct rubato_reckoning *piece)
{
	u32 reference_khz = last->meter->reference_khz;
	u64 counts = reference - last->reference;
	u64 most = mul_u64_u32_div(2 * (now - last->time) + PIECE_MIN_NS, reference_khz,
				   NSEC_PER_MSEC);

	if (counts > most)
		return false;
	*piece = (struct rubato_reckoning){
		.since = last->time,
		.time = now,
		.busy_ns = mul_u64_u32_div(counts, NSEC_PER_MSEC, reference_khz),
		.cycles = actual - last->actual,
	};
	return piece->cycles <= (piece->busy_ns + NSEC_PER_USEC) * CYCLES_PER_NS_MAX;
}

static void forget(struct rubato_cpu_ring *ring)
{
	end_run(ring);
	ring->measured->meter = NULL;
	ring->measured->khz = 0;
}

/* Reads the meter, unless the last reading is younger than `gap_ns`. */
static void read_meter(struct rubato_cpu_ring *ring, s64 gap_ns, bool at_idle)
{
	const struct rubato_meter *meter = current_meter();
	struct rubato_measurement *last = ring->measured;
	struct rubato_reckoning piece;
	u64 now, actual, reference;

	if (!meter || rubato_power_frozen() || !rubato_power_online(ring->cpu)) {
		forget(ring);
		return;
	}
	now = ktime_get_boot_fast_ns();
	if (last->meter && (s64)(now - last->time) < gap_ns)
		return;

	meter->read(&actual, &reference);
	/* Readings before the start are only there for the first piece to go on from. */
	if (last->meter == meter && READ_ONCE(ring->trace->description.state) != RUBATO_STATE_NEW &&
	    reckon(last, now, actual, reference, &piece))
		add_piece(ring, &piece);
	else
		forget(ring);
	last->meter = meter;
	last->time = now;
	last->actual = actual;
	last->reference = reference;
	last->at_idle = at_idle;
}

/* False if this has interrupted a measurement. */
static bool begin(struct rubato_cpu_ring *ring)
{
	return !cmpxchg_local(&ring->measured->busy, 0, 1);
}

static void end(struct rubato_cpu_ring *ring)
{
	barrier();
	WRITE_ONCE(ring->measured->busy, 0);
}

static void measure(struct rubato_cpu_ring *ring, bool enters_idle)
{
	const struct rubato_measurement *last = ring->measured;
	bool ends_burst;

	if (!begin(ring))
		return;
	/* Or the end of a burst would be averaged into the sleep after it. */
	ends_burst = enters_idle && !last->at_idle && !last->run_sleeps;
	read_meter(ring, ends_burst ? 1 : PIECE_MIN_NS, enters_idle);
	end(ring);
}

void rubato_measure_with_event(struct rubato_cpu_ring *ring, u64 counter)
{
	ring->measure_at = counter + div_u64(ring->trace->description.counter.max_hz, MSEC_PER_SEC);
	measure(ring, false);
}

void rubato_measure_break(struct rubato_cpu_ring *ring)
{
	if (!ring->ring.has_tasks || !begin(ring))
		return;
	read_meter(ring, 1, false);
	forget(ring);
	/* No cut can flush the backlog of a CPU that is offline. */
	rubato_backlog_flush(ring);
	end(ring);
}

bool rubato_measure_flush(struct rubato_trace *trace, unsigned int cpu)
{
	struct rubato_cpu_ring *ring = rubato_trace_ring(trace, cpu, RUBATO_CHANNEL_EVENTS);

	if (!ring || cpu != smp_processor_id())
		return true;
	if (!begin(ring))
		return false;
	read_meter(ring, 1, false);
	end_run(ring);
	rubato_backlog_flush(ring);
	end(ring);
	return true;
}

struct flush_call {
	struct rubato_trace *trace;
	bool done;
};

static void flush_here(void *argument)
{
	struct flush_call *call = argument;

	call->done = rubato_measure_flush(call->trace, smp_processor_id());
}

void rubato_measure_finish(struct rubato_trace *trace)
{
	unsigned int cpu;

	for_each_online_cpu(cpu) {
		struct rubato_cpu_ring *ring = rubato_trace_ring(trace, cpu, RUBATO_CHANNEL_EVENTS);
		struct flush_call call = { trace };

		if (!ring || !READ_ONCE(ring->measured->time))
			continue;
		while (!smp_call_function_single(cpu, flush_here, &call, true) && !call.done)
			cond_resched();
	}
}

/* Occasions without an event */

static void measure_for_all(bool enters_idle)
{
	struct rubato_trace *trace;

	preempt_disable_notrace();
	rubato_for_each_trace(trace) {
		struct rubato_cpu_ring *ring =
			__this_cpu_read(trace->cpus->rings[RUBATO_CHANNEL_EVENTS]);

		if (ring)
			measure(ring, enters_idle);
	}
	preempt_enable_notrace();
}

static void on_idle(void *unused, unsigned int state, unsigned int cpu)
{
	measure_for_all(state != PWR_EVENT_EXIT);
}

static void on_timer(void *unused, struct hrtimer *timer, ktime_t now)
{
	measure_for_all(false);
}

static void on_timer_by_address(void *unused, struct hrtimer *timer, ktime_t *now)
{
	measure_for_all(false);
}

static const struct rubato_probe probes[] = {
	RUBATO_PROBE(cpu_idle, on_idle),
	RUBATO_PROBE_EITHER(hrtimer_expire_entry, on_timer, on_timer_by_address),
};

static DEFINE_MUTEX(lock);
static bool watching;
static bool attached[ARRAY_SIZE(probes)];

/* A machine without a meter pays nothing. Without one of the probes, pieces are only longer. */
static void update_probes(void)
{
	bool wanted = watching && current_meter();

	for (int i = 0; i < ARRAY_SIZE(probes); i++) {
		if (wanted && !attached[i]) {
			attached[i] = !rubato_probe_attach(&probes[i], NULL);
		} else if (!wanted && attached[i]) {
			rubato_probe_detach(&probes[i], NULL);
			attached[i] = false;
		}
	}
}

void rubato_measure_watch(bool wanted)
{
	mutex_lock(&lock);
	watching = wanted;
	update_probes();
	mutex_unlock(&lock);
}

static int replace_meter(const struct rubato_meter *old, const struct rubato_meter *new)
{
	if (cmpxchg(&registered, old, new) != old)
		return -EBUSY;
	mutex_lock(&lock);
	update_probes();
	mutex_unlock(&lock);
	/* Each trace learns where its frequencies now come from. */
	rubato_frequency_report_all(0, NULL, 0);
	return 0;
}

int rubato_meter_register(const struct rubato_meter *meter)
{
	if (!meter->read || !meter->reference_khz)
		return -EINVAL;
	return replace_meter(NULL, meter);
}
EXPORT_SYMBOL_GPL(rubato_meter_register);

void rubato_meter_unregister(const struct rubato_meter *meter)
{
	/* It is only ever used with preemption off. */
	if (!replace_meter(meter, NULL))
		synchronize_rcu();
}
EXPORT_SYMBOL_GPL(rubato_meter_unregister);
