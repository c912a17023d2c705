// SPDX-License-Identifier: MIT
#include "daemon/trace/names/processes.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "consumer/base/clock.h"
#include "consumer/base/host.h"
#include "consumer/base/map.h"
#include "daemon/trace/names/mappings.h"

#define RING_SIZE (256 << 10)

/* As perf_event_open(2) has them. Each ends with its time. */
union record {
	struct perf_event_header header;
	struct {
		struct perf_event_header header;
		s32 pid, parent_pid, tid;
	} task; /* FORK and EXIT; COMM starts with `pid` too */
	struct {
		struct perf_event_header header;
		s32 pid, tid;
		u64 start, size, offset;
		u32 major, minor;
		u64 inode, generation;
		u32 protection, flags;
		char path[PATH_MAX + 2 * sizeof(u64)];
	} map;
};

struct file {
	u64 inode;
	u64 size;
};

struct processes {
	pthread_mutex_t lock;
	struct mappings *mappings;
	struct map files; /* by path: a struct file */
	int handicap;
	pthread_t thread;
	bool started;
	u32 count; /* of rings */
	struct perf_event_mmap_page **rings;
	struct pollfd sources[]; /* the one that ends the thread, and then the rings' */
};

static int (*privileged_opener)(u32 cpu);

static size_t mapped_size(void)
{
	return getpagesize() + RING_SIZE;
}

static void copy_out(const struct perf_event_mmap_page *ring, u64 position, void *to, size_t size)
{
	const u8 *data = (const u8 *)ring + ring->data_offset;
	size_t at = position % RING_SIZE, first = MIN(size, RING_SIZE - at);

	memcpy(mempcpy(to, data + at, first), data, size - first);
}

/* Of the ring's first record, or CLOCK_NEVER. */
static u64 first_time(const struct perf_event_mmap_page *ring, struct perf_event_header *header)
{
	u64 time;

	/* Pairs with the kernel's perf_output_put_handle(). */
	if (__atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE) == ring->data_tail)
		return CLOCK_NEVER;
	copy_out(ring, ring->data_tail, header, sizeof(*header));
	copy_out(ring, ring->data_tail + header->size - sizeof(time), &time, sizeof(time));
	return time;
}

static void apply_map(struct mappings *mappings, const union record *record, u64 time)
{
	const char *path = strcmp(record->map.path, "//anon") ? record->map.path : "[anonymous]";
	const struct symbol_object object = { path, .inode = record->map.inode };

	mappings_add(mappings, &(struct symbol_mapping){ &object, record->map.pid, time,
							 record->map.start, record->map.size,
							 *path == '/' ? record->map.offset : 0 });
}

static void apply(struct mappings *mappings, const union record *record, u64 time)
{
	u32 type = record->header.type;
	s32 pid = record->task.pid;

	if (type == PERF_RECORD_MMAP2)
		apply_map(mappings, record, time);
	else if (type == PERF_RECORD_FORK && pid != record->task.parent_pid)
		mappings_fork(mappings, record->task.parent_pid, pid, time);
	else if ((type == PERF_RECORD_EXIT && pid == record->task.tid) ||
		 (type == PERF_RECORD_COMM && record->header.misc & PERF_RECORD_MISC_COMM_EXEC))
		mappings_end(mappings, pid, time);
}

/* In the order of time, across CPUs. What comes meanwhile may follow from a record not yet seen. */
void processes_update(struct processes *processes)
{
	u64 now = clock_ns(CLOCK_BOOTTIME);

	pthread_mutex_lock(&processes->lock);
	for (;;) {
		struct perf_event_mmap_page *first = NULL;
		struct perf_event_header header;
		union record record;
		u64 earliest = now;

		for (u32 i = 0; i < processes->count; i++) {
			u64 time = first_time(processes->rings[i], &header);

			if (time > earliest)
				continue;
			earliest = time;
			first = processes->rings[i];
			record.header = header;
		}
		if (!first)
			break;
		copy_out(first, first->data_tail, &record, MIN(record.header.size, sizeof(record)));
		/* Pairs with the kernel's perf_output_begin(). */
		__atomic_store_n(&first->data_tail, first->data_tail + record.header.size,
				 __ATOMIC_RELEASE);
		apply(processes->mappings, &record, earliest);
	}
	pthread_mutex_unlock(&processes->lock);
}

static void *follow(void *argument)
{
	struct processes *processes = argument;

	pthread_setname_np(pthread_self(), "rubato-maps");
	while (!processes->sources[0].revents) {
		poll(processes->sources, processes->count + 1, -1);
		processes_update(processes);
	}
	return NULL;
}

int processes_open_event(u32 cpu)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attributes),
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.mmap = true,
		.mmap2 = true,
		.comm = true,
		.comm_exec = true,
		.task = true,
		.sample_id_all = true,
		.use_clockid = true,
		.clockid = CLOCK_BOOTTIME,
		.watermark = true,
		.wakeup_watermark = RING_SIZE / 4,
	};
	int fd = syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

void processes_set_opener(int (*opener)(u32 cpu))
{
	privileged_opener = opener;
}

static int open_ring(struct processes *processes, u32 cpu)
{
	CLEANUP(close) int fd = processes_open_event(cpu);
	void *ring;

	if (fd == -EACCES && privileged_opener)
		fd = privileged_opener(cpu);
	if (fd < 0)
		return fd == -ENODEV ? 0 : fd;
	ring = mmap(NULL, mapped_size(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (ring == MAP_FAILED)
		return -errno;
	processes->rings[processes->count++] = ring;
	processes->sources[processes->count] = (struct pollfd){ TAKE_FD(fd), POLLIN };
	return 0;
}

int processes_new(u32 cpus, struct processes **out, struct error *error)
{
	struct processes *processes =
		calloc(1, sizeof(*processes) + (cpus + 1) * sizeof(struct pollfd));
	int ret;

	if (!processes)
		return error_no_memory(error);
	*out = processes;
	pthread_mutex_init(&processes->lock, NULL);
	processes->sources[0] = (struct pollfd){ eventfd(0, EFD_CLOEXEC), POLLIN };
	if (processes->sources[0].fd < 0)
		return error_errno(error, -errno, "cannot follow what processes map");
	processes->files.value_size = sizeof(struct file);
	processes->mappings = mappings_new();
	processes->rings = calloc(cpus, sizeof(void *));
	if (!processes->mappings || !processes->rings)
		return error_no_memory(error);
	for (u32 cpu = 0; cpu < cpus && !processes->handicap; cpu++)
		processes->handicap = open_ring(processes, cpu);
	mappings_read_all(processes->mappings);
	ret = host_start_thread(&processes->thread, follow, processes, error);
	processes->started = !ret;
	return ret;
}

void processes_free(struct processes *processes)
{
	if (!processes)
		return;
	if (processes->started) {
		eventfd_write(processes->sources[0].fd, 1);
		pthread_join(processes->thread, NULL);
	}
	for (u32 i = 0; i < processes->count; i++)
		munmap(processes->rings[i], mapped_size());
	for (u32 i = 0; i <= processes->count; i++)
		cleanup_close(&processes->sources[i].fd);
	mappings_free(processes->mappings);
	map_release(&processes->files);
	free(processes->rings);
	free(processes);
}

int processes_handicap(const struct processes *processes)
{
	return processes->handicap;
}

static u64 number_file(struct processes *processes, const struct symbol_mapping *mapping)
{
	const struct symbol_object *object = mapping->object;
	struct map_entry *entry;

	if (!object->inode && strcmp(object->name, "[vdso]"))
		return 0;
	entry = map_add(&processes->files, object->name, strlen(object->name));
	if (!entry)
		return 0;
	*(struct file *)entry->value = (struct file){ object->inode, mapping->size };
	return entry->number + 1;
}

bool processes_code(struct processes *processes, s32 local_pid, u64 boot_ns, u64 address,
		    struct code *code)
{
	struct symbol_mapping found[PROCESSES_FOUND_MAX];
	size_t count, at = 0;

	pthread_mutex_lock(&processes->lock);
	count = mappings_find(processes->mappings, local_pid, address, found, ARRAY_SIZE(found));
	while (at + 1 < count && found[at].since > boot_ns)
		at++;
	if (count)
		*code = (struct code){ found[at].start, found[at].size, found[at].offset,
				       number_file(processes, &found[at]),
				       !strcmp(found[at].object->name, "[uprobes]") };
	pthread_mutex_unlock(&processes->lock);
	return count;
}

static int copy_vdso(size_t size)
{
	CLEANUP(close) int fd = memfd_create("vdso", MFD_CLOEXEC);

	if (fd < 0 || write(fd, (void *)getauxval(AT_SYSINFO_EHDR), size) < 0)
		return -errno;
	return TAKE_FD(fd);
}

int processes_open_file(struct processes *processes, u64 number)
{
	const struct map_entry *entry;
	struct stat status;
	struct file file;
	int fd;

	pthread_mutex_lock(&processes->lock);
	entry = processes->files.entries[number - 1];
	file = *(const struct file *)entry->value;
	pthread_mutex_unlock(&processes->lock);
	if (!file.inode)
		return copy_vdso(file.size);
	if (stat(entry->key, &status))
		return -errno;
	if (!S_ISREG(status.st_mode) || (u32)status.st_ino != (u32)file.inode)
		return -ESTALE;
	fd = open(entry->key, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

int processes_find(struct processes *processes, s32 pid, u64 address, bool look_again,
		   struct symbols *symbols, struct symbol_mapping found[PROCESSES_FOUND_MAX])
{
	int count, ret = 0;

	pthread_mutex_lock(&processes->lock);
	count = mappings_find(processes->mappings, pid, address, found, PROCESSES_FOUND_MAX);
	/* Perf may have lost the record, or have had no ring on that CPU. */
	if (!count && look_again) {
		mappings_read(processes->mappings, pid);
		count = mappings_find(processes->mappings, pid, address, found,
				      PROCESSES_FOUND_MAX);
	}
	for (int i = 0; !ret && i < count; i++) {
		found[i].object = symbols_add_object(symbols, found[i].object);
		ret = found[i].object ? symbols_add_mapping(symbols, &found[i]) : -ENOMEM;
	}
	pthread_mutex_unlock(&processes->lock);
	return ret ?: count;
}
