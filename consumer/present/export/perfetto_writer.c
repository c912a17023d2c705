// SPDX-License-Identifier: MIT
#include "common/terminal.h"
#include "consumer/present/export/perfetto_writer.h"

#include "consumer/read/frequency/history.h"

#define BUNDLE_SIZE 32768 /* the event that passes it is the bundle's last */

/* Field numbers, message by message. */
/* clang-format off */
enum { TRACE_PACKET = 1 };
enum { PACKET_BUNDLE = 1, PACKET_TREE = 2, PACKET_CLOCKS = 6, PACKET_TIME = 8, PACKET_SEQUENCE = 10,
       PACKET_EVENT = 11, PACKET_DEFINITIONS, PACKET_SYSTEM = 45, PACKET_TRACK = 60,
       PACKET_SAMPLE = 66 };
enum { BUNDLE_CPU = 1, BUNDLE_EVENT, BUNDLE_LOST };
enum { KERNEL_TIME = 1, KERNEL_TID };
enum { TREE_PROCESS = 1, TREE_THREAD };
enum { PROCESS_PID = 1, PROCESS_COMMAND = 3 };
enum { THREAD_TID = 1, THREAD_NAME, THREAD_PID };
enum { CLOCKS_CLOCK = 1 };
enum { CLOCK_ID = 1, CLOCK_TIME };
enum { ID_REALTIME = 1, ID_BOOTTIME = 6 };
enum { SYSTEM_UTSNAME = 1 };
enum { UTSNAME_SYSTEM = 1, UTSNAME_RELEASE = 3, UTSNAME_MACHINE };
enum { TRACK_UUID = 1, TRACK_NAME, TRACK_PROCESS, TRACK_THREAD, TRACK_PARENT, TRACK_COUNTER = 8 };
enum { COUNTER_UNIT = 6 };
enum { OWNER_PID = 1, OWNER_TID };
enum { EVENT_TYPE = 9, EVENT_TRACK = 11 };
/* clang-format on */

/* A packet that starts sequence 1 afresh. Every file opens with it. */
static const char opening[] = { 0x0a, 4, 0x50, 1, 0x68, 1 };

static bool is_earlier(const char *head, size_t size)
{
	return size >= sizeof(opening) && !memcmp(head, opening, sizeof(opening));
}

static struct outbuf *packet_begin(struct perfetto_writer *writer, const u64 *time, u32 kind)
{
	struct outbuf *out = &writer->packet;

	out->length = 0;
	if (time)
		proto_number(out, PACKET_TIME, *time);
	proto_number(out, PACKET_SEQUENCE, 1);
	writer->open[0] = proto_begin(out, kind);
	return out;
}

static void packet_end(struct perfetto_writer *writer)
{
	struct outbuf *out = &writer->packet, *file = &writer->file.output;

	proto_end(out, writer->open[0]);
	file->failure = file->failure ?: out->failure;
	proto_bytes(file, TRACE_PACKET, out->data, out->length);
}

static void put_clock(struct outbuf *out, u32 id, u64 time)
{
	size_t clock = proto_begin(out, CLOCKS_CLOCK);

	proto_number(out, CLOCK_ID, id);
	proto_number(out, CLOCK_TIME, time);
	proto_end(out, clock);
}

/* Without the kernel's release, Perfetto reads task states as those of Linux 4.4. */
static void put_system(struct perfetto_writer *writer, const struct rubato_trace *trace)
{
	for (size_t i = 0; i < trace->recording_count; i++) {
		const struct schema_description *about =
			schema_description(trace->recordings[i]->schema);
		struct outbuf *out;
		size_t utsname;

		if (!*about->kernel)
			continue;
		out = packet_begin(writer, NULL, PACKET_SYSTEM);
		utsname = proto_begin(out, SYSTEM_UTSNAME);
		proto_string(out, UTSNAME_SYSTEM, "Linux");
		proto_string(out, UTSNAME_RELEASE, about->kernel);
		proto_string(out, UTSNAME_MACHINE, about->machine);
		proto_end(out, utsname);
		packet_end(writer);
		return;
	}
}

int perfetto_open(struct perfetto_writer *writer, const struct export_job *job, struct error *error)
{
	CLEANUP(history) struct history history = { 0 };
	struct outbuf *file = &writer->file.output, *out;
	const struct rubato_trace *trace = job->trace;
	int ret = history_read(trace, &history);
	char *to;

	if (ret)
		return error_errno(error, ret, "cannot read the trace");
	writer->packet.fd = -1;
	writer->bundles = calloc(history.cpu_count, sizeof(*writer->bundles));
	if (!writer->bundles)
		return error_no_memory(error);
	while (writer->bundle_count < history.cpu_count)
		writer->bundles[writer->bundle_count++].fd = -1;
	if (export_file_open(&writer->file, job, is_earlier, error))
		return error_code(error);
	if (terminal_changes_output(file->fd)) {
		error_usage(error, "a Perfetto trace is binary, and would garble this terminal");
		return error_remedy(error, "give -o a file's name, or pipe it");
	}

	to = outbuf_reserve(file, sizeof(opening));
	if (to)
		outbuf_commit(file, put_bytes(to, opening, sizeof(opening)));
	out = packet_begin(writer, NULL, PACKET_CLOCKS);
	put_clock(out, ID_BOOTTIME, trace->start);
	put_clock(out, ID_REALTIME, wall_from_boot(&history.wall, trace->start));
	packet_end(writer);
	put_system(writer, trace);
	return export_file_check(&writer->file, error);
}

static void flush_bundle(struct perfetto_writer *writer, u32 cpu)
{
	struct outbuf *bundle = &writer->bundles[cpu], *out;
	char *to;

	writer->packet.failure = writer->packet.failure ?: bundle->failure;
	if (!bundle->length && !bundle->failure)
		return;
	out = packet_begin(writer, NULL, PACKET_BUNDLE);
	proto_number(out, BUNDLE_CPU, cpu);
	to = out->failure ? NULL : outbuf_reserve(out, bundle->length);
	if (to)
		outbuf_commit(out, put_bytes(to, bundle->data, bundle->length));
	packet_end(writer);
	bundle->length = 0;
}

int perfetto_finish(struct perfetto_writer *writer, struct error *error)
{
	for (size_t cpu = 0; cpu < writer->bundle_count; cpu++)
		flush_bundle(writer, cpu);
	return export_file_finish(&writer->file, error);
}

void cleanup_perfetto_writer(struct perfetto_writer *writer)
{
	for (size_t cpu = 0; cpu < writer->bundle_count; cpu++)
		outbuf_release(&writer->bundles[cpu]);
	free(writer->bundles);
	outbuf_release(&writer->packet);
	cleanup_export_file(&writer->file);
}

struct outbuf *perfetto_kernel_begin(struct perfetto_writer *writer, u32 cpu, u64 time, s32 tid,
				     u32 kind)
{
	struct outbuf *out = &writer->bundles[cpu];

	writer->open[1] = proto_begin(out, BUNDLE_EVENT);
	proto_number(out, KERNEL_TIME, time);
	proto_number(out, KERNEL_TID, tid > 0 ? tid : 0);
	writer->open[2] = proto_begin(out, kind);
	return out;
}

void perfetto_kernel_end(struct perfetto_writer *writer, u32 cpu)
{
	struct outbuf *out = &writer->bundles[cpu];

	proto_end(out, writer->open[2]);
	proto_end(out, writer->open[1]);
	if (out->length >= BUNDLE_SIZE)
		flush_bundle(writer, cpu);
}

/* The flag says that events were lost before those of its bundle. */
void perfetto_kernel_loss(struct perfetto_writer *writer, u32 cpu)
{
	flush_bundle(writer, cpu);
	proto_number(&writer->bundles[cpu], BUNDLE_LOST, true);
}

void perfetto_name_task(struct perfetto_writer *writer, u64 time, const struct task *task,
			bool and_process)
{
	struct outbuf *out = packet_begin(writer, &time, PACKET_TREE);
	size_t part;

	if (and_process) {
		part = proto_begin(out, TREE_PROCESS);
		proto_number(out, PROCESS_PID, task->pid);
		proto_text(out, PROCESS_COMMAND, task->comm, task->comm_length);
		proto_end(out, part);
	}
	part = proto_begin(out, TREE_THREAD);
	proto_number(out, THREAD_TID, task->tid);
	proto_text(out, THREAD_NAME, task->comm, task->comm_length);
	proto_number(out, THREAD_PID, task->pid);
	proto_end(out, part);
	packet_end(writer);

	out = packet_begin(writer, &time, PACKET_TRACK);
	proto_number(out, TRACK_UUID, perfetto_thread_track(task));
	part = proto_begin(out, TRACK_THREAD);
	proto_number(out, OWNER_PID, task->pid);
	proto_number(out, OWNER_TID, task->tid);
	proto_end(out, part);
	packet_end(writer);
}

void perfetto_name_track(struct perfetto_writer *writer, u64 track, const char *name)
{
	struct outbuf *out = packet_begin(writer, NULL, PACKET_TRACK);

	proto_number(out, TRACK_UUID, track);
	proto_string(out, TRACK_NAME, name);
	packet_end(writer);
}

/* No thread has that tid. */
static u64 name_process_track(struct perfetto_writer *writer, s32 pid)
{
	u64 track = perfetto_thread_track(&(struct task){ .pid = pid, .tid = -1 });
	struct outbuf *out = packet_begin(writer, NULL, PACKET_TRACK);
	size_t part;

	proto_number(out, TRACK_UUID, track);
	part = proto_begin(out, TRACK_PROCESS);
	proto_number(out, OWNER_PID, pid);
	proto_end(out, part);
	packet_end(writer);
	return track;
}

void perfetto_name_counter(struct perfetto_writer *writer, u64 track,
			   const struct counter_track *counter)
{
	u64 parent = counter->pid > 0 ? name_process_track(writer, counter->pid) : 0;
	struct outbuf *out = packet_begin(writer, NULL, PACKET_TRACK);
	size_t part;

	proto_number(out, TRACK_UUID, track);
	proto_string(out, TRACK_NAME, counter->name);
	if (parent)
		proto_number(out, TRACK_PARENT, parent);
	part = proto_begin(out, TRACK_COUNTER);
	if (*counter->unit)
		proto_string(out, COUNTER_UNIT, counter->unit);
	proto_end(out, part);
	packet_end(writer);
}

void perfetto_name_child_track(struct perfetto_writer *writer, u64 track, u64 parent,
			       const char *name)
{
	struct outbuf *out = packet_begin(writer, NULL, PACKET_TRACK);

	proto_number(out, TRACK_UUID, track);
	proto_string(out, TRACK_NAME, name);
	proto_number(out, TRACK_PARENT, parent);
	packet_end(writer);
}

void perfetto_define(struct perfetto_writer *writer, const struct outbuf *definitions)
{
	struct outbuf *out = packet_begin(writer, NULL, PACKET_DEFINITIONS);

	if (!out->failure)
		outbuf_append(out, definitions->data, definitions->length);
	packet_end(writer);
}

struct outbuf *perfetto_sample_begin(struct perfetto_writer *writer, u64 time)
{
	return packet_begin(writer, &time, PACKET_SAMPLE);
}

void perfetto_sample_end(struct perfetto_writer *writer)
{
	packet_end(writer);
}

struct outbuf *perfetto_track_begin(struct perfetto_writer *writer, u64 track, u64 time,
				    enum perfetto_type type)
{
	struct outbuf *out = packet_begin(writer, &time, PACKET_EVENT);

	proto_number(out, EVENT_TYPE, type);
	proto_number(out, EVENT_TRACK, track);
	return out;
}

void perfetto_track_end(struct perfetto_writer *writer)
{
	packet_end(writer);
}
