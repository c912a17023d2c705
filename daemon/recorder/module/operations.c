// SPDX-License-Identifier: MIT
/* The recorder's operations, as requests to the device. */
#include <stdint.h>

#include "daemon/recorder/module/module.h"
#include "daemon/recorder/module/request.h"

static int device(const struct recorder *recorder)
{
	return ((const struct module *)recorder)->fd;
}

static int list_counter(struct recorder *recorder, u32 index,
			struct rubato_counter_description *counter)
{
	struct rubato_counter_info info = { .index = index };
	int ret = module_call(device(recorder), RUBATO_IOC_COUNTER_INFO, &info);

	*counter = info.counter;
	return ret;
}

static int list_trace(struct recorder *recorder, u32 index, char name[RUBATO_NAME_SIZE])
{
	struct rubato_trace_info info = { .index = index };
	int ret = module_call(device(recorder), RUBATO_IOC_TRACE_INFO, &info);

	snprintf(name, RUBATO_NAME_SIZE, "%s", info.persistent ? info.trace.name : "");
	return ret;
}

static int name_address(struct recorder *recorder, u64 address, char text[RUBATO_SYMBOL_TEXT_SIZE])
{
	struct rubato_name_address request = { .address = address, .text = (uintptr_t)text };

	return module_call(device(recorder), RUBATO_IOC_NAME_ADDRESS, &request);
}

static int limit_frequency(struct recorder *recorder, u32 cpu, u32 khz, bool cap)
{
	struct rubato_limit_frequency limit = { .cpu = cpu, .khz = khz };

	limit.request.flags = cap ? RUBATO_LIMIT_CAP : 0;
	return module_call(device(recorder), RUBATO_IOC_LIMIT_FREQUENCY, &limit);
}

static int create(struct recorder *recorder, struct rubato_trace_description *trace,
		  const struct cpu_list *cpus)
{
	struct rubato_create request = { .trace = *trace };
	int ret;

	if (cpus->count) {
		request.cpu_mask = (uintptr_t)cpus->bits;
		request.cpu_mask_size = sizeof(cpus->bits);
	}
	ret = module_call(device(recorder), RUBATO_IOC_CREATE, &request);
	if (ret)
		return ret;
	*trace = request.trace;
	/* An older module refuses, and records what it can. */
	module_call_bare(device(recorder), RUBATO_IOC_ENABLE_POLICIES, 0);
	module_call_bare(device(recorder), RUBATO_IOC_ENABLE_SIGHTINGS, 0);
	return 0;
}

static int attach(struct recorder *recorder, struct rubato_trace_description *trace)
{
	struct rubato_attach request = { .trace = *trace };
	int ret = module_call(device(recorder), RUBATO_IOC_ATTACH, &request);

	*trace = request.trace;
	return ret;
}

static int set_state(struct recorder *recorder, enum rubato_state state)
{
	struct rubato_set_state request = { .state = state };

	return module_call(device(recorder), RUBATO_IOC_SET_STATE, &request);
}

static void persist(struct recorder *recorder, bool persists)
{
	module_call_bare(device(recorder), RUBATO_IOC_PERSIST, persists ? RUBATO_PERSIST_ON : 0);
}

static const enum rubato_blob_kind blobs[] = {
	[RECORDER_SCHEMA] = RUBATO_BLOB_SCHEMA,
	[RECORDER_MEMO] = RUBATO_BLOB_OWNER,
};

static int keep(struct recorder *recorder, enum recorder_note note, const void *data, size_t size)
{
	struct rubato_blob blob = { .kind = blobs[note],
				    .length = size,
				    .address = (uintptr_t)data };

	return module_call(device(recorder), RUBATO_IOC_SET_BLOB, &blob);
}

static int recall(struct recorder *recorder, enum recorder_note note, char **data, size_t *size)
{
	struct rubato_blob blob = { .kind = blobs[note] };
	int ret = module_call(device(recorder), RUBATO_IOC_GET_BLOB, &blob);

	if (ret)
		return ret;
	*size = blob.length;
	*data = calloc(1, blob.length + 1);
	if (!*data)
		return -ENOMEM;
	blob.address = (uintptr_t)*data;
	return module_call(device(recorder), RUBATO_IOC_GET_BLOB, &blob);
}

static int claim_reserved(struct recorder *recorder, struct rubato_claim_reserved *claim)
{
	return module_call(device(recorder), RUBATO_IOC_CLAIM_RESERVED, claim);
}

static int read_reserved(struct recorder *recorder, void *copy)
{
	struct rubato_read_reserved request = { .address = (uintptr_t)copy };

	return module_call(device(recorder), RUBATO_IOC_READ_RESERVED, &request);
}

static void clear_reserved(struct recorder *recorder)
{
	module_call_bare(device(recorder), RUBATO_IOC_CLEAR_RESERVED, 0);
}

static int follow(struct recorder *recorder, pid_t pid)
{
	struct rubato_follow request = { .pid = pid };

	return module_call(device(recorder), RUBATO_IOC_FOLLOW, &request);
}

static int add_rule(struct recorder *recorder, const struct rubato_add_rule *rule)
{
	struct rubato_add_rule request = *rule;

	return module_call(device(recorder), RUBATO_IOC_ADD_RULE, &request);
}

static int arm(struct recorder *recorder, u64 not_before, u32 keep, bool at_oops)
{
	struct rubato_arm request = { .not_before = not_before, .keep = keep };

	request.request.flags = at_oops ? RUBATO_ARM_OOPS : 0;
	return module_call(device(recorder), RUBATO_IOC_ARM, &request);
}

static int triggers(struct recorder *recorder, struct rubato_trigger_status *status)
{
	return module_call(device(recorder), RUBATO_IOC_TRIGGER_STATUS, status);
}

static int fire(struct recorder *recorder, u8 trigger, u32 id, u64 duration_ns)
{
	struct rubato_fire request = { .duration_ns = duration_ns, .id = id, .trigger = trigger };

	return module_call(device(recorder), RUBATO_IOC_FIRE, &request);
}

static int enable_origins(struct recorder *recorder)
{
	return module_call_bare(device(recorder), RUBATO_IOC_ENABLE_ORIGINS, 0);
}

static int open_copies(struct recorder *recorder, u32 queue_size)
{
	struct rubato_open_copies request = { .queue_size = queue_size };

	return module_call(device(recorder), RUBATO_IOC_OPEN_COPIES, &request);
}

static int know_stack(struct recorder *recorder, const struct rubato_know_stack *stack)
{
	struct rubato_know_stack request = *stack;

	return module_call(device(recorder), RUBATO_IOC_KNOW_STACK, &request);
}

static int sweep_waits(struct recorder *recorder, struct rubato_sweep_waits *sweep)
{
	if (!(recorder->events.features & RUBATO_FEATURE_WAITS))
		return -ENOENT;
	return module_call(device(recorder), RUBATO_IOC_SWEEP_WAITS, sweep);
}

static int open_pulse(struct recorder *recorder, u64 interval_ns)
{
	struct rubato_open_pulse request = { .interval_ms = interval_ns / 1000000 };

	return module_call(device(recorder), RUBATO_IOC_OPEN_PULSE, &request);
}

static int take_beat(struct recorder *recorder, int pulse)
{
	char none;

	return read(pulse, &none, sizeof(none)) < 0 ? -errno : 0;
}

static int put_reading(struct recorder *recorder, u32 id,
		       const struct rubato_gauge_reading *reading)
{
	struct rubato_put_reading request = { .id = id, .reading = *reading };

	return module_call(device(recorder), RUBATO_IOC_PUT_READING, &request);
}

static int watch_modules(struct recorder *recorder)
{
	struct rubato_watch_modules watch = { 0 };

	return module_call(device(recorder), RUBATO_IOC_WATCH_MODULES, &watch);
}

static void serve_modules(struct recorder *recorder, int (*enable)(void *context), void *context)
{
	struct rubato_watch_modules watch = { 0 };
	int ret;

	if (module_call(device(recorder), RUBATO_IOC_WATCH_MODULES, &watch))
		return;
	ret = enable(context);
	if (ret && recorder->events.features & RUBATO_FEATURE_INCOMPLETE)
		watch.request.flags = ret > 0 ? RUBATO_MODULES_ENABLED : RUBATO_MODULES_LEFT_OUT;
	watch.served = watch.arrived;
	module_call(device(recorder), RUBATO_IOC_WATCH_MODULES, &watch);
}

static void count_missed(struct recorder *recorder, u64 total, const struct ring *ring)
{
	struct rubato_missed_kprobes missed = { .total = total };
	struct rubato_count_lost lost = { 0 };

	if (module_call(device(recorder), RUBATO_IOC_MISSED_KPROBES, &missed) || !missed.rise)
		return;
	lost.count = missed.rise;
	module_call(ring->fd, RUBATO_IOC_RING_COUNT_LOST, &lost);
}

static int withheld(struct recorder *recorder, enum rubato_cause cause, struct rubato_stretch *all,
		    u64 *lost)
{
	struct rubato_incomplete_status answer = { .all.cause = cause };
	int ret = module_call(device(recorder), RUBATO_IOC_INCOMPLETE, &answer);

	*all = answer.all;
	*lost = answer.lost;
	return ret;
}

static const struct {
	enum recorder_news news;
	short event;
} signals[] = {
	{ RECORDER_FIRED, POLLIN },
	{ RECORDER_NEW_MODULE, POLLPRI },
	{ RECORDER_NEW_CPU, POLLRDBAND },
};

static struct pollfd await(struct recorder *recorder, unsigned int news)
{
	struct pollfd source = { .fd = news ? device(recorder) : -1 };

	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		if (news & signals[i].news)
			source.events |= signals[i].event;
	return source;
}

static unsigned int read_news(struct recorder *recorder, const struct pollfd *polled)
{
	unsigned int news = 0;

	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		if (polled->revents & signals[i].event)
			news |= signals[i].news;
	return news;
}

static void free_module(struct recorder *recorder)
{
	close(device(recorder));
	free(recorder);
}

const struct recorder_ops module_ops = {
	.list_counter = list_counter,
	.list_trace = list_trace,
	.name_address = name_address,
	.limit_frequency = limit_frequency,
	.create = create,
	.attach = attach,
	.set_state = set_state,
	.persist = persist,
	.keep = keep,
	.recall = recall,
	.claim_reserved = claim_reserved,
	.read_reserved = read_reserved,
	.clear_reserved = clear_reserved,
	.follow = follow,
	.add_rule = add_rule,
	.arm = arm,
	.triggers = triggers,
	.fire = fire,
	.enable_origins = enable_origins,
	.open_copies = open_copies,
	.know_stack = know_stack,
	.sweep_waits = sweep_waits,
	.open_pulse = open_pulse,
	.take_beat = take_beat,
	.put_reading = put_reading,
	.watch_modules = watch_modules,
	.serve_modules = serve_modules,
	.count_missed = count_missed,
	.withheld = withheld,
	.await = await,
	.news = read_news,
	.explain = module_explain_refusal,
	.free = free_module,
};
