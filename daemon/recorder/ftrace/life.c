// SPDX-License-Identifier: MIT
/* A trace from its creation, or its taking over, to its end. */
#include <fcntl.h>
#include <linux/membarrier.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/random.h>
#include <sys/syscall.h>

#include "daemon/events/catalog.h"
#include "daemon/recorder/ftrace/estate.h"
#include "daemon/recorder/ftrace/graph.h"
#include "daemon/recorder/ftrace/kallsyms.h"
#include "daemon/recorder/ftrace/open.h"
#include "daemon/recorder/ftrace/parts.h"

#define SIDE "-side"
/* Raise it when anything in the estate changes its meaning but not its size. */
#define LAYOUT_VERSION 1

/* A flight recorder has its history in user space. The kernel only bridges the pump's delays. */
#define KERNEL_BUFFER_OF_FLIGHT_RECORDER (4 << 20)
#define KERNEL_BUFFER_MIN (64 << 10)
#define SIDE_BUFFER_MIN (512 << 10)

static u32 layout(void)
{
	u64 hash = map_mix(LAYOUT_VERSION, sizeof(struct ftrace_ledger));

	hash = map_mix(hash, sizeof(struct ftrace_ring));
	hash = map_mix(hash, sizeof(struct source));
	return map_mix(hash, journal_layout());
}

static u64 events_ring_size(const struct rubato_trace_description *trace)
{
	const struct rubato_geometry *events = &trace->geometry[RUBATO_CHANNEL_EVENTS];

	return (u64)events->subbuf_size * events->subbuf_count;
}

static u64 kernel_buffer_size(enum rubato_mode mode, u64 ring_size)
{
	if (mode == RUBATO_MODE_OVERWRITE)
		return KERNEL_BUFFER_OF_FLIGHT_RECORDER;
	return MAX(ring_size, KERNEL_BUFFER_MIN);
}

static u64 side_buffer_size(u64 kernel_buffer)
{
	return MAX(kernel_buffer / 2, SIDE_BUFFER_MIN);
}

u64 ftrace_extra_memory(enum rubato_mode mode, u64 ring_size)
{
	u64 size = kernel_buffer_size(mode, ring_size);

	return size + side_buffer_size(size);
}

/* Touching more memory than there is would call the OOM killer. */
static int check_room(const struct rubato_trace_description *trace, const struct cpu_list *cpus)
{
	u64 ring = events_ring_size(trace), available, needed;
	CLEANUP(free) char *memory = NULL;
	struct cpu_list present = { 0 };
	const char *line = NULL;

	cpu_list_read("/sys/devices/system/cpu/present", &present);
	for (u32 cpu = 0; cpu < CPU_LIST_MAX; cpu++)
		if (cpu_list_has(cpus, cpu) && !cpu_list_has(&present, cpu))
			return -ENXIO;
	if (!tracefs_read(AT_FDCWD, "/proc/meminfo", &memory, NULL))
		line = strstr(memory, "MemAvailable:");
	if (!line)
		return 0;
	available = 1024 * strtoull(line + strlen("MemAvailable:"), NULL, 10);
	needed = ring * (cpus->count ?: present.count);
	needed += ftrace_extra_memory(trace->mode, ring) * present.count;
	if (needed > available)
		return -ENOMEM;
	return 0;
}

static int check_name(const char *name)
{
	char last[RUBATO_NAME_SIZE];
	u32 tag;

	if (!*name)
		return 0;
	if (ftrace_has_trace(name))
		return -EEXIST;
	/* A daemon takes over no more than that. */
	return estate_list(RUBATO_TRACES_MAX - 1, &tag, last) ? 0 : -EMFILE;
}

static int make_uuid(u8 uuid[RUBATO_UUID_SIZE])
{
	if (getrandom(uuid, RUBATO_UUID_SIZE, GRND_INSECURE) != RUBATO_UUID_SIZE)
		return error_negative(-errno);
	uuid[6] = (uuid[6] & 0x0f) | 0x40;
	uuid[8] = (uuid[8] & 0x3f) | 0x80;
	return 0;
}

static int map_ledger(struct ftrace *ftrace)
{
	return estate_map(ftrace->estate, "ledger", sizeof(*ftrace->ledger),
			  (void **)&ftrace->ledger);
}

/* All that lives in this process only. */
static int equip(struct ftrace *ftrace)
{
	int ret;

	ftrace->owner = getpid();
	ftrace->roster = roster_new();
	ftrace->traits = calloc(UINT16_MAX + 1, sizeof(*ftrace->traits));
	if (!ftrace->roster || !ftrace->traits)
		return -ENOMEM;
	ftrace->news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (ftrace->news_fd < 0)
		return -errno;
	ftrace->recorder.marks = instance_open(&ftrace->instance, "trace_marker", O_WRONLY);
	ret = ftrace_add_lanes(ftrace);
	if (ret < 0)
		return ret;
	ftrace->ledger->in_round = false;
	ret = instance_set(&ftrace->side, "tracing_on", "1");
	if (!ret && !ftrace->graph)
		ret = events_start_marks(ftrace);
	if (!ret)
		ret = tasks_watch(ftrace);
	if (!ret)
		ret = machine_watch(ftrace);
	if (!ret && ftrace->estate >= 0)
		ret = journal_begin(ftrace);
	return ret;
}

static int make_instances(struct ftrace *ftrace, const struct rubato_trace_description *trace,
			  const struct cpu_list *cpus)
{
	u64 size = kernel_buffer_size(trace->mode, events_ring_size(trace));
	int ret = ftrace->graph ? graph_tracer_make_instance(ftrace, size) :
				  instance_create(&ftrace->instance, ftrace->tag, "", size);

	if (!ret && cpus->count && !ftrace->graph)
		ret = instance_narrow(&ftrace->instance, cpus);
	if (ret)
		return ret;
	return instance_create(&ftrace->side, ftrace->tag, SIDE, side_buffer_size(size));
}

int ftrace_create(struct recorder *recorder, struct rubato_trace_description *trace,
		  const struct cpu_list *cpus)
{
	struct ftrace *ftrace = ftrace_of(recorder);
	FTRACE_LOCKED(ftrace);
	int ret = check_name(trace->name);

	if (!ret)
		ret = check_room(trace, cpus);
	if (!ret && !ftrace->graph)
		ret = make_uuid(trace->uuid);
	if (ret)
		return ret;
	ftrace->tag = ftrace->graph ? ~catalog_tag(trace->uuid) : catalog_tag(trace->uuid);
	trace->state = RUBATO_STATE_NEW;
	recorder->ops->list_counter(recorder, 0, &trace->counter);
	ret = make_instances(ftrace, trace, cpus);
	if (ret)
		return ret;
	if (*trace->name) {
		ftrace->estate = estate_create(ftrace->tag);
		if (ftrace->estate < 0)
			return ftrace->estate;
	}
	ret = map_ledger(ftrace);
	if (ret)
		return ret;
	*ftrace->ledger = (struct ftrace_ledger){ layout(), *trace, *cpus };
	return equip(ftrace);
}

static void tell_hook(struct ftrace *ftrace, enum rubato_state state)
{
	if (ftrace->hook && ftrace->hook->state)
		ftrace->hook->state(ftrace->hook, state);
}

static int leave_new(struct ftrace *ftrace, enum rubato_state state)
{
	tasks_survey(ftrace);
	ftrace->state = state;
	return pump_start(ftrace);
}

static int take_over(struct ftrace *ftrace, const char *name)
{
	FTRACE_LOCKED(ftrace);
	int ret = estate_find(name, &ftrace->tag);

	/* So that no failure here removes it. */
	ftrace->persists = true;
	if (!ret)
		ret = instance_attach(&ftrace->instance, ftrace->tag, "");
	if (!ret)
		ret = instance_attach(&ftrace->side, ftrace->tag, SIDE);
	if (ret)
		return ret;
	ftrace->estate = estate_open(ftrace->tag);
	if (ftrace->estate < 0)
		return ftrace->estate;
	ret = map_ledger(ftrace);
	if (ret)
		return ret;
	/* Another version left it, and no rubatod will ever be able to go on with it. */
	if (ftrace->ledger->layout != layout()) {
		ftrace->persists = false;
		return -EPROTO;
	}
	return equip(ftrace);
}

static int carry_on(struct ftrace *ftrace, struct rubato_trace_description *trace)
{
	FTRACE_LOCKED(ftrace);

	*trace = ftrace->ledger->trace;
	if (trace->state == RUBATO_STATE_STOPPED)
		instance_set(&ftrace->instance, "events/enable", "0");
	else
		tell_hook(ftrace, trace->state);
	return leave_new(ftrace, trace->state);
}

int ftrace_attach(struct recorder *recorder, struct rubato_trace_description *trace)
{
	struct ftrace *ftrace = ftrace_of(recorder);
	int ret = take_over(ftrace, trace->name);

	if (!ret)
		ret = journal_replay(ftrace);
	if (ret)
		return ret;
	return carry_on(ftrace, trace);
}

/*
 * Programs write to the top trace_marker, of which newer kernels give an instance a copy. Only
 * while it records, or their writes would fail.
 */
static void copy_markers(struct ftrace *ftrace, bool on)
{
	if (!ftrace->graph)
		instance_set(&ftrace->instance, "options/copy_trace_marker", on ? "1" : "0");
}

static int run(struct ftrace *ftrace)
{
	int ret;

	tell_hook(ftrace, RUBATO_STATE_RUNNING);
	ftrace_round(ftrace);
	machine_report_pause(ftrace, false);
	ret = instance_set(&ftrace->instance, "tracing_on", "1");
	copy_markers(ftrace, !ret);
	return ret;
}

static int halt(struct ftrace *ftrace, enum rubato_state state)
{
	int ret;

	copy_markers(ftrace, false);
	ret = instance_set(&ftrace->instance, "tracing_on", "0");
	if (ret)
		return ret;
	/* A grace period, which no writer outlasts. */
	syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0);
	tell_hook(ftrace, state);
	ftrace_round(ftrace);
	paths_flush(ftrace, true);
	machine_report_pause(ftrace, true);
	if (state != RUBATO_STATE_STOPPED)
		return 0;
	instance_set(&ftrace->side, "tracing_on", "0");
	if (ftrace->graph)
		return 0;
	/* Dynamic probes can be removed only once they are not in use. */
	return instance_set(&ftrace->instance, "events/enable", "0");
}

int ftrace_set_state(struct recorder *recorder, enum rubato_state state)
{
	struct ftrace *ftrace = ftrace_of(recorder);
	FTRACE_LOCKED(ftrace);
	int ret = 0;

	if (ftrace->state == RUBATO_STATE_STOPPED)
		return -EBUSY;
	if (ftrace->state == RUBATO_STATE_NEW)
		ret = leave_new(ftrace, RUBATO_STATE_PAUSED);
	if (!ret)
		ret = state == RUBATO_STATE_RUNNING ? run(ftrace) : halt(ftrace, state);
	if (ret)
		return ret;
	ftrace->state = state;
	ftrace->ledger->trace.state = state;
	return 0;
}

static void free_tables(struct ftrace *ftrace)
{
	while (ftrace->specials) {
		struct special *special = ftrace->specials;

		ftrace->specials = special->next;
		free(special);
	}
	map_release(&ftrace->open_calls);
	map_release(&ftrace->calls.named);
	recipe_book_release(&ftrace->book);
	recipe_book_release(&ftrace->side_book);
	roster_free(ftrace->roster);
	tasks_free(ftrace->tasks);
	own_fields_free(ftrace->own_fields);
	kallsyms_free(ftrace->kallsyms);
	journal_free(ftrace->journal);
	free(ftrace->machine);
	free(ftrace->enabled);
	free(ftrace->traits);
	free(ftrace->lanes);
}

/* The kernel removes an instance only once none of its files is open. */
static void leave_kernel(struct ftrace *ftrace)
{
	bool had_trace = ftrace->instance.handle;

	instance_remove(&ftrace->pulse);
	if (ftrace->persists) {
		instance_close(&ftrace->instance);
		instance_close(&ftrace->side);
		return;
	}
	if (ftrace->estate >= 0)
		estate_remove(ftrace->tag);
	instance_remove(&ftrace->side);
	instance_remove(&ftrace->instance);
	if (had_trace)
		ftrace_sweep();
}

void ftrace_free(struct recorder *recorder)
{
	struct ftrace *ftrace = ftrace_of(recorder);

	pump_free(ftrace->pump);
	if (ftrace->hook && ftrace->hook->free)
		ftrace->hook->free(ftrace->hook);
	if (ftrace->lanes)
		ftrace_free_lanes(ftrace);
	cleanup_close(&recorder->marks);
	leave_kernel(ftrace);
	graph_tracer_free(ftrace->graph);
	free_tables(ftrace);
	if (ftrace->ledger)
		munmap(ftrace->ledger, sizeof(*ftrace->ledger));
	cleanup_close(&ftrace->estate);
	cleanup_close(&ftrace->news_fd);
	free(ftrace);
}
