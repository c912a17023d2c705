// SPDX-License-Identifier: MIT
/*
 * make_trace FOLDER EVENTS [CPUS [PACKET_SIZE [SEED [LOAD]]]] writes a seeded trace in the stored
 * format. Its counter is shared and ticks 2.5 times a nanosecond. tests/host/traces.py builds on
 * its schema. The load is 40 tasks' syscalls and scheduling, or else:
 *
 *   short       tasks that live for six events each
 *   runnable=N  N tasks on each CPU, that take turns
 *   paths       a new path every five events, which a task waits to open
 *   forks=N     a process opens N descriptors, from 60,000 down, and forks every ten events
 *   stayers=N   the same, but the children stay alive
 */
#include <err.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <linux/close_range.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/payload.h"
#include "consumer/base/cleanup.h"
#include "consumer/format/schema/layout.h"
#include "consumer/format/schema/seal.h"

#define TASKS 40
#define FIRST_TID 1000
#define START_COUNTER 250000000000ULL
#define ANCHOR_TICKS 25000000
#define SLOW 200 /* times: the other loads have waits that are long enough to be judged */
#define TOP_DESCRIPTOR 60000
#define STATE_DEAD 0x20
#define STEP_MAX 512 /* the most bytes that one event and its bookkeeping take */

enum {
	SWITCH = RUBATO_ID_FIRST_FREE,
	WAKING,
	ENTER_READ,
	EXIT_READ,
	ENTER_OPENAT,
	EXIT_OPENAT,
	FORK, /* only the loads that fork have these */
	EXEC,
	ENTER_CLOSE_RANGE,
	EXIT_CLOSE_RANGE
};

struct enter_read {
	u32 fd;
	u64 buf;
	u64 count;
} __packed;

struct enter_openat {
	s32 dfd;
	char filename[];
} __packed;

struct enter_close_range {
	u32 fd;
	u32 max_fd;
	u32 flags;
} __packed;

struct fork {
	s32 child_pid;
} __packed;

struct exit {
	s32 ret;
} __packed;

static const struct schema_symbol state_symbols[] = { { "R", 0, 0xff },
						      LAYOUT_BIT("S", 1),
						      LAYOUT_BIT("D", 2) };
static const struct schema_table states = LAYOUT_TABLE("task_state", state_symbols);

static const struct schema_field switch_fields[] = {
	LAYOUT_COMM("prev_comm", "prev_pid"),
	LAYOUT_INTEGER(rubato_sched_switch, prev_pid),
	LAYOUT_INTEGER(rubato_sched_switch, prev_prio),
	LAYOUT_INTEGER(rubato_sched_switch, prev_state, .display = SCHEMA_FLAGS, .table = &states),
	LAYOUT_COMM("next_comm", "next_pid"),
	LAYOUT_INTEGER(rubato_sched_switch, next_pid),
	LAYOUT_INTEGER(rubato_sched_switch, next_prio),
};
static const struct schema_field wake_fields[] = {
	LAYOUT_COMM("comm", "pid"),
	LAYOUT_INTEGER(rubato_sched_wake, pid),
	LAYOUT_INTEGER(rubato_sched_wake, prio),
	LAYOUT_INTEGER(rubato_sched_wake, target_cpu),
};
static const struct schema_field read_fields[] = {
	LAYOUT_INTEGER(enter_read, fd),
	LAYOUT_INTEGER(enter_read, buf, .display = SCHEMA_HEX),
	LAYOUT_INTEGER(enter_read, count),
};
static const struct schema_field openat_fields[] = {
	LAYOUT_INTEGER(enter_openat, dfd),
	{ .name = "filename", .type = SCHEMA_STRING, .is_path = true, .argument = 1 },
};
static const struct schema_field close_range_fields[] = {
	LAYOUT_INTEGER(enter_close_range, fd),
	LAYOUT_INTEGER(enter_close_range, max_fd),
	LAYOUT_INTEGER(enter_close_range, flags),
};
static const struct schema_field fork_fields[] = { LAYOUT_COMM("child_comm", "child_pid"),
						   LAYOUT_INTEGER(fork, child_pid) };
static const struct schema_field exit_fields[] = {
	LAYOUT_INTEGER(exit, ret, .display = SCHEMA_ERRNO),
};

#define CLASS(number, text, record, list, ...)                                           \
	{                                                                                \
		.id = (number), .name = (text), LAYOUT_FIELDS(record, list), __VA_ARGS__ \
	}

static const struct schema_class classes[] = {
	CLASS(SWITCH, "sched:sched_switch", rubato_sched_switch, switch_fields,
	      .context = "next_pid"),
	CLASS(WAKING, "sched:sched_waking", rubato_sched_wake, wake_fields),
	CLASS(ENTER_READ, "syscalls:sys_enter_read", enter_read, read_fields),
	CLASS(EXIT_READ, "syscalls:sys_exit_read", exit, exit_fields),
	CLASS(ENTER_OPENAT, "syscalls:sys_enter_openat", enter_openat, openat_fields),
	CLASS(EXIT_OPENAT, "syscalls:sys_exit_openat", exit, exit_fields),
	CLASS(FORK, "sched:sched_process_fork", fork, fork_fields),
	{ .id = EXEC, .name = "sched:sched_process_exec" },
	CLASS(ENTER_CLOSE_RANGE, "syscalls:sys_enter_close_range", enter_close_range,
	      close_range_fields),
	CLASS(EXIT_CLOSE_RANGE, "syscalls:sys_exit_close_range", exit, exit_fields),
};

static const u8 uuid[RUBATO_UUID_SIZE] = { 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16 };

struct writer {
	FILE *file;
	struct rubato_packet_header header;
	u8 *records;
	u8 *at;
	u64 counter;
	u64 anchored;
	u64 *named; /* for each task of this CPU: the last packet that named it, from 1 */
	u32 first_tid;
	u64 step;
	u32 task;
	u32 exit_id; /* of the call in progress, or 0 */
};

static struct {
	void (*put_event)(struct writer *writer);
	u32 tasks; /* on each CPU */
	bool is_mixed; /* then all CPUs have the same tasks */
	u32 descriptors; /* that the process holds, if it forks */
	u16 child_state; /* that its children end in */
} load;

static struct rubato_anchor anchor_at(u64 counter)
{
	return (struct rubato_anchor){ counter, counter * 2 / 5, counter * 2 / 5, 20, 2500000 };
}

static void put(struct writer *writer, u32 id, const void *payload, size_t size)
{
	writer->at = mempcpy(rubato_record_put_short(writer->at, id, writer->counter), payload,
			     size);
	writer->header.events += id >= RUBATO_ID_FIRST_EVENT;
}

static s32 name_task(struct writer *writer, u32 task)
{
	s32 tid = (s32)(writer->first_tid + task);
	struct rubato_task_record record = { tid, load.descriptors ? tid : tid / 4 * 4, task + 1,
					     1 };

	if (writer->named[task] != writer->header.sequence + 1) {
		snprintf(record.comm, sizeof(record.comm), "worker-%u", task % TASKS);
		put(writer, RUBATO_ID_TASK, &record, sizeof(record));
		writer->named[task] = writer->header.sequence + 1;
	}
	return record.tid;
}

static void seal(struct writer *writer, u16 flags)
{
	struct rubato_packet_header *header = &writer->header;
	size_t size = writer->at - writer->records;

	header->flags = flags;
	header->sequence += !flags;
	header->written += header->events;
	header->end = anchor_at(writer->counter);
	rubato_packet_set_size(header, sizeof(*header) + size);
	seal_packet(header, writer->records);
	fwrite(header, sizeof(*header), 1, writer->file);
	fwrite(writer->records, 1, size, writer->file);
	header->events = 0;
	header->begin = header->end;
	writer->at = writer->records;
	writer->anchored = writer->counter;
}

static void put_switch(struct writer *writer, u16 state, u32 next)
{
	struct rubato_sched_switch event = { name_task(writer, writer->task), 120, state,
					     name_task(writer, next), 120 };

	put(writer, SWITCH, &event, sizeof(event));
	writer->task = next;
}

static void put_waking(struct writer *writer, u32 task)
{
	struct rubato_sched_wake event = { name_task(writer, task), 120, writer->header.cpu };

	put(writer, WAKING, &event, sizeof(event));
}

static void put_open(struct writer *writer, const char *path)
{
	char call[128];

	memcpy(call, &(s32){ AT_FDCWD }, sizeof(s32));
	put(writer, ENTER_OPENAT, call, stpcpy(call + sizeof(s32), path) + 1 - call);
}

static void put_read(struct writer *writer, u32 fd)
{
	put(writer, ENTER_READ, &(struct enter_read){ fd }, sizeof(struct enter_read));
}

static void put_exit(struct writer *writer, u32 id, s32 result)
{
	put(writer, id, &result, sizeof(result));
}

/* Task 0 starts the others, and sleeps until each has made one call. */
static void put_short_life(struct writer *writer)
{
	u32 child = 1 + writer->step / 6;

	switch (writer->step % 6) {
	case 0:
		return put_waking(writer, child);
	case 1:
		return put_switch(writer, 1, child);
	case 2:
		return put_read(writer, 0);
	case 3:
		return put_exit(writer, EXIT_READ, 0);
	case 4:
		return put_waking(writer, 0);
	default:
		return put_switch(writer, STATE_DEAD, 0);
	}
}

static void put_path(struct writer *writer)
{
	u64 number = writer->step / 5;
	char path[96];

	switch (writer->step % 5) {
	case 0:
		sprintf(path, "/home/someone/projects/archive/folder-%llu/document-%llu.txt",
			number / 100, number);
		return put_open(writer, path);
	case 1:
		return put_switch(writer, 2, 1);
	case 2:
		return put_waking(writer, 0);
	case 3:
		return put_switch(writer, 0, 0);
	default:
		return put_exit(writer, EXIT_OPENAT, 3);
	}
}

/* Each child reads what it has inherited, opens a file of its own, and runs a program. */
static void put_fork(struct writer *writer)
{
	static const struct enter_close_range all = { 3, -1, CLOSE_RANGE_CLOEXEC };
	u64 step = writer->step - 2ULL * load.descriptors;
	u32 child = 1 + step / 10;

	if (writer->step / 2 < load.descriptors && writer->step % 2)
		return put_exit(writer, EXIT_OPENAT, TOP_DESCRIPTOR - (s32)(writer->step / 2));
	if (writer->step / 2 < load.descriptors)
		return put_open(writer, "/inherited");
	switch (step % 10) {
	case 0:
		return put(writer, FORK, &(struct fork){ name_task(writer, child) }, sizeof(s32));
	case 1:
		return put_switch(writer, 0, child);
	case 2:
		return put_read(writer, TOP_DESCRIPTOR);
	case 3:
		return put_exit(writer, EXIT_READ, 1);
	case 4:
		return put_open(writer, "/own");
	case 5:
		return put_exit(writer, EXIT_OPENAT, 0);
	case 6:
		return put(writer, ENTER_CLOSE_RANGE, &all, sizeof(all));
	case 7:
		return put_exit(writer, EXIT_CLOSE_RANGE, 0);
	case 8:
		return put(writer, EXEC, "", 0);
	default:
		return put_switch(writer, load.child_state, 0);
	}
}

static void put_turn(struct writer *writer)
{
	put_switch(writer, 0, (writer->task + 1) % load.tasks);
}

static void put_mixed(struct writer *writer)
{
	u32 choice = random() % 100, other = random() % TASKS;
	char path[64];

	if (writer->exit_id) {
		put_exit(writer, writer->exit_id, choice < 10 ? -2 : (s32)other * 100);
		writer->exit_id = 0;
	} else if (choice < 15) {
		put_switch(writer, choice % 3, other);
	} else if (choice < 30) {
		put_waking(writer, other);
	} else if (choice < 40) {
		sprintf(path, "/usr/lib/file-%u.so", other);
		put_open(writer, path);
		writer->exit_id = EXIT_OPENAT;
	} else {
		put(writer, ENTER_READ,
		    &(struct enter_read){ other, 0x7ffd00001000 + choice, 4096 },
		    sizeof(struct enter_read));
		writer->exit_id = EXIT_READ;
	}
}

static FILE *create(const char *name)
{
	FILE *file = fopen(name, "w");

	if (!file)
		err(1, "%s", name);
	return file;
}

static void finish(FILE *file)
{
	if (ferror(file) || fclose(file))
		err(1, "cannot write the trace");
}

static void write_stream(u32 cpu, u64 events, size_t packet_size)
{
	struct writer writer = {
		.counter = START_COUNTER,
		.named = calloc(load.tasks, sizeof(u64)),
		.first_tid = FIRST_TID + (load.is_mixed ? 0 : cpu * load.tasks),
		.task = load.is_mixed ? cpu % TASKS : 0,
	};
	char name[32];

	snprintf(name, sizeof(name), "events_%u", cpu);
	writer.file = create(name);
	writer.at = writer.records = malloc(packet_size);
	if (!writer.records || !writer.named)
		err(1, "malloc");
	writer.header = (struct rubato_packet_header){ .magic = RUBATO_PACKET_MAGIC,
						       .cpu = cpu,
						       .begin = anchor_at(writer.counter) };
	memcpy(writer.header.uuid, uuid, sizeof(uuid));
	seal(&writer, RUBATO_PACKET_OPENING);
	while (events--) {
		writer.counter += 5 * (1 + random() % 1000) * (load.is_mixed ? 1 : SLOW);
		if (writer.counter - writer.anchored > ANCHOR_TICKS) {
			struct rubato_anchor anchor = anchor_at(writer.anchored = writer.counter);

			rubato_record_put_wide(writer.at, RUBATO_ID_ANCHOR, writer.counter);
			writer.at = mempcpy(writer.at + sizeof(u32), &anchor, sizeof(anchor));
		}
		if (!writer.header.events)
			put(&writer, RUBATO_ID_CONTEXT, &(s32){ name_task(&writer, writer.task) },
			    sizeof(s32));
		load.put_event(&writer);
		writer.step++;
		if (!events || writer.at - writer.records + STEP_MAX > packet_size)
			seal(&writer, 0);
	}
	seal(&writer, RUBATO_PACKET_CLOSING);
	finish(writer.file);
	free(writer.records);
	free(writer.named);
}

static void write_form(const struct schema *schema, const char *path,
		       int (*render)(const struct schema *, char **, size_t *))
{
	CLEANUP(free) char *text = NULL, *sealed = NULL;
	FILE *file = create(path);
	size_t length;

	if (!render(schema, &text, &length))
		sealed = seal_file(path, text, length, &length);
	if (!sealed)
		errx(1, "cannot make %s", path);
	fwrite(sealed, 1, length, file);
	finish(file);
}

static void write_schema(u32 cpu_count, u32 packet_size)
{
	u32 *cpus = calloc(cpu_count, sizeof(*cpus));
	struct schema *schema = schema_new();
	struct schema_description description = {
		.host = "generated",
		.boot_id = "00000000-0000-4000-8000-000000000001",
		.geometry = { { packet_size, 4 }, { RUBATO_SUBBUF_MIN, 4 } },
		.cpus = cpus,
		.cpu_count = cpu_count,
		.counter = { "tsc", 2500000000, 64, RUBATO_COUNTER_SHARED },
		.wall_offset_ns = 1700000000000000000,
		.anchor_counter = START_COUNTER,
		.anchor_boot_ns = anchor_at(START_COUNTER).boot_ns,
	};

	if (!cpus || !schema)
		err(1, "malloc");
	memcpy(description.uuid, uuid, sizeof(uuid));
	for (u32 i = 0; i < cpu_count; i++)
		cpus[i] = i;
	if (schema_describe(schema, &description))
		errx(1, "the schema refuses its description");
	for (size_t i = 0; i < ARRAY_SIZE(classes); i++)
		if ((classes[i].id < FORK || load.descriptors) &&
		    schema_add_class(schema, &classes[i]))
			errx(1, "the schema refuses %s", classes[i].name);
	write_form(schema, SCHEMA_JSON_PATH, schema_to_json);
	write_form(schema, SCHEMA_METADATA_PATH, schema_to_metadata);
	schema_free(schema);
	free(cpus);
}

static void choose_load(const char *name, u64 events_per_cpu)
{
	const char *equals = name ? strchr(name, '=') : NULL;
	u32 number = equals ? strtoul(equals + 1, NULL, 0) : 0;

	load.is_mixed = !name;
	if (!name) {
		load.put_event = put_mixed;
		load.tasks = TASKS;
	} else if (!strcmp(name, "short")) {
		load.put_event = put_short_life;
		load.tasks = events_per_cpu / 6 + 2;
	} else if (!fnmatch("runnable=*", name, 0)) {
		load.put_event = put_turn;
		load.tasks = number;
	} else if (!strcmp(name, "paths")) {
		load.put_event = put_path;
		load.tasks = 2;
	} else if (number && (!fnmatch("forks=*", name, 0) || !fnmatch("stayers=*", name, 0))) {
		load.put_event = put_fork;
		load.tasks = events_per_cpu / 10 + 2;
		load.descriptors = number;
		load.child_state = !fnmatch("forks=*", name, 0) ? STATE_DEAD : 1;
	}
	if (!load.tasks)
		errx(2, "%s is no load", name);
}

int main(int argc, char **argv)
{
	u64 events = argc > 2 ? strtoull(argv[2], NULL, 0) : 0;
	u32 cpus = argc > 3 ? strtoul(argv[3], NULL, 0) : 2;
	u32 packet_size = argc > 4 ? strtoul(argv[4], NULL, 0) : 1 << 18;

	if (argc < 3 || !cpus || packet_size < RUBATO_SUBBUF_MIN)
		errx(2, "usage: FOLDER EVENTS [CPUS [PACKET_SIZE [SEED [LOAD]]]]");
	choose_load(argc > 6 ? argv[6] : NULL, events / cpus);
	srandom(argc > 5 ? strtoul(argv[5], NULL, 0) : 1);
	if (mkdir(argv[1], 0777) || chdir(argv[1]) || mkdir("rubato", 0777))
		err(1, "%s", argv[1]);
	write_schema(cpus, packet_size);
	for (u32 cpu = 0; cpu < cpus; cpu++)
		write_stream(cpu, events / cpus + (cpu < events % cpus), packet_size);
	return 0;
}
