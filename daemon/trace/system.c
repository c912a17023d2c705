// SPDX-License-Identifier: MIT
/* The machine as /proc and /sys show it: names, limits and, for syscalls, open descriptors. */
#include "daemon/trace/system.h"

#define LIBBSD_OPENBSD_VIS /* or it warns, of functions that are not used here */
#include <bsd/vis.h>
#include <ctype.h>
#include <fcntl.h>
#include <glob.h>

#include "consumer/base/map.h"
#include "daemon/base/kernelfs.h"
#include "daemon/events/gauges.h"
#include "daemon/trace/names/proc.h"
#include "daemon/trace/system_sockets.h"

#define CGROUP_ROOT "/sys/fs/cgroup"
#define DEBUGFS "/sys/kernel/debug"
#define ENERGY_MODEL "energy_model"
#define CGROUP_DEPTH_MAX 32
#define LINE_ROOM (4 * PATH_MAX + 128)
/* Chunks can follow each other quickly. The keeper rests this many times as long as it lists. */
#define REST_FACTOR 4

static bool has_room(FILE *out)
{
	return ftell(out) < SYSTEM_FILE_MAX - 2 * LINE_ROOM;
}

/* Ends a line. The text is shorter than PATH_MAX. */
static void put_text(const char *text, FILE *out)
{
	char escaped[4 * PATH_MAX + 1];

	strvis(escaped, text, VIS_TAB | VIS_NL | VIS_OCTAL);
	fprintf(out, "\t%s\n", escaped);
}

static void put_top_frequency(const char *path, const char *value, FILE *out)
{
	fprintf(out, "cpu %lu %lu\n", strtoul(path + strcspn(path, "0123456789"), NULL, 10),
		strtoul(value, NULL, 10));
}

static void put_idle_state(const char *path, const char *value, FILE *out)
{
	char *rest;
	unsigned long cpu = strtoul(path + strcspn(path, "0123456789"), &rest, 10);

	fprintf(out, "idle %lu %lu", cpu, strtoul(rest + strcspn(rest, "0123456789"), NULL, 10));
	put_text(value, out);
}

/* /sys/block does not give the numbers of hidden disks, such as the paths to an NVMe namespace. */
static void put_disks(FILE *out)
{
	CLEANUP(fclose) FILE *disks = fopen("/proc/diskstats", "re");
	char major[16], minor[16], name[64];

	while (disks && has_room(out) &&
	       fscanf(disks, "%15s %15s %63s%*[^\n]", major, minor, name) == 3) {
		/* Older kernels do not give them here either. */
		if (!strcmp(major, "0"))
			continue;
		fprintf(out, "disk %s %s", major, minor);
		put_text(name, out);
	}
}

static void put_each(const char *pattern, void (*put)(const char *, const char *, FILE *),
		     FILE *out)
{
	char value[64];
	glob_t found;

	if (!glob(pattern, 0, NULL, &found))
		for (size_t i = 0; i < found.gl_pathc && has_room(out); i++)
			if (kernelfs_read(AT_FDCWD, found.gl_pathv[i], value, sizeof(value)))
				put(found.gl_pathv[i], value, out);
	globfree(&found);
}

/* The path is …/cpuN/FILE, where N is the first CPU of a performance domain. */
static void put_domain_fact(const char *path, const char *value, FILE *out)
{
	const char *domain = strstr(path, "/cpu") + strlen("/cpu");
	const char *state = strstr(domain, "/ps:");

	fprintf(out, "energy_%s %lu", strrchr(path, '/') + 1, strtoul(domain, NULL, 10));
	if (state)
		fprintf(out, " %lu", strtoul(state + strlen("/ps:"), NULL, 10));
	put_text(value, out);
}

/* Mounting debugfs interrupts every CPU, which only a trace with counters has reason to do. */
static void put_energy_model(bool may_mount, FILE *out)
{
	static const char *const files[] = { "cpus", "flags", "ps:*/power" };
	CLEANUP(close)
	int model = may_mount ? kernelfs_open("debugfs", DEBUGFS, ENERGY_MODEL) :
				folder_open(AT_FDCWD, DEBUGFS "/" ENERGY_MODEL);
	char pattern[64];

	for (size_t i = 0; model >= 0 && i < ARRAY_SIZE(files); i++) {
		snprintf(pattern, sizeof(pattern), "/proc/self/fd/%d/cpu[0-9]*/%s", model,
			 files[i]);
		put_each(pattern, put_domain_fact, out);
	}
}

/* The event that began a long hold may be from before the trace. */
static void put_held_source(const char *path, const char *value, FILE *out)
{
	char name_path[PATH_MAX], name[256];

	if (!strcmp(value, "0"))
		return;
	snprintf(name_path, sizeof(name_path), "%.*s/name", (int)(strrchr(path, '/') - path), path);
	if (!kernelfs_read(AT_FDCWD, name_path, name, sizeof(name)))
		return;
	fprintf(out, "held %s %llu", value, clock_ns(CLOCK_BOOTTIME));
	put_text(name, out);
}

static DIR *open_folder(int parent, const char *name)
{
	CLEANUP(close) int fd = folder_open(parent, name);
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);

	if (folder)
		fd = -1;
	return folder;
}

/* A cgroup without cpu.max has no CPU controller, and then neither has any below it. */
static void put_quotas(int parent, const char *name, char path[PATH_MAX], int depth, FILE *out)
{
	CLEANUP(closedir) DIR *folder = depth < CGROUP_DEPTH_MAX ? open_folder(parent, name) : NULL;
	size_t length = strlen(path);
	char limit[64] = "";

	if (!folder || (!kernelfs_read(dirfd(folder), "cpu.max", limit, sizeof(limit)) && depth))
		return;
	if (isdigit(*limit) && depth && has_room(out)) {
		fprintf(out, "quota %s", limit);
		put_text(path, out);
	}
	for (const struct dirent *entry; (entry = readdir(folder)); path[length] = '\0')
		if (entry->d_type == DT_DIR && *entry->d_name != '.' &&
		    snprintf(path + length, PATH_MAX - length, "/%s", entry->d_name) <
			    PATH_MAX - length)
			put_quotas(dirfd(folder), entry->d_name, path, depth + 1, out);
}

static bool read_link(int folder, const char *name, char path[PATH_MAX])
{
	ssize_t length = readlinkat(folder, name, path, PATH_MAX - 1);

	if (length > 0)
		path[length] = '\0';
	return length > 0;
}

static bool closes_on_exec(int process, const char *fd)
{
	char name[NAME_MAX + 16], info[128];
	const char *flags;

	snprintf(name, sizeof(name), "fdinfo/%s", fd);
	flags = kernelfs_read(process, name, info, sizeof(info)) ? strstr(info, "flags:") : NULL;
	return !flags || strtoul(flags + strlen("flags:"), NULL, 8) & O_CLOEXEC;
}

/* The sockets of its network namespace, unless that is among those listed. */
static void put_network(int process, struct map *listed, FILE *out)
{
	u32 count = listed->count;
	char name[PATH_MAX];

	if (read_link(process, "ns/net", name) && map_add(listed, name, strlen(name)) &&
	    listed->count > count)
		system_put_sockets(process, out);
}

/* One that has no descriptors, such as a kernel thread, is left out. */
static void put_process(const char *pid, struct map *networks, FILE *out)
{
	CLEANUP(close) int process = proc_open(strtol(pid, NULL, 10));
	CLEANUP(closedir) DIR *fds = process < 0 ? NULL : open_folder(process, "fd");
	char path[PATH_MAX];
	bool named = false, has_sockets = false;

	for (const struct dirent *entry; fds && has_room(out) && (entry = readdir(fds));) {
		if (!isdigit(*entry->d_name))
			continue;
		if (!named) {
			fprintf(out, "process %s", pid);
			put_text(read_link(process, "cwd", path) ? path : "", out);
			named = true;
		}
		if (!read_link(dirfd(fds), entry->d_name, path))
			continue;
		if (!strncmp(path, "socket:", strlen("socket:")) && !has_sockets) {
			put_network(process, networks, out);
			has_sockets = true;
		}
		fprintf(out, "fd %s %d", entry->d_name, closes_on_exec(process, entry->d_name));
		put_text(path, out);
	}
}

/* In a pid namespace, /proc numbers processes otherwise than events do. */
static bool has_kernel_pids(void)
{
	char path[PATH_MAX];

	return !read_link(AT_FDCWD, "/proc/self/ns/pid", path) || !strcmp(path, "pid:[4026531836]");
}

static void put_processes(FILE *out)
{
	CLEANUP(closedir) DIR *proc = has_kernel_pids() ? opendir("/proc") : NULL;
	CLEANUP(map) struct map networks = { 0 };

	for (const struct dirent *entry; proc && has_room(out) && (entry = readdir(proc));)
		if (isdigit(*entry->d_name) && strtol(entry->d_name, NULL, 10) != getpid())
			put_process(entry->d_name, &networks, out);
}

static bool has_events(const struct schema *schema, const char *prefix)
{
	for (size_t i = 0; i < schema_class_count(schema); i++)
		if (!strncmp(schema_class_at(schema, i)->name, prefix, strlen(prefix)))
			return true;
	return false;
}

/* The heading's times are known only at the end, so it has a fixed width and is written again. */
static void put_heading(u64 start, u64 end, FILE *out)
{
	fprintf(out, "%s %d %020llu %020llu\n", SYSTEM_HEADING, SYSTEM_VERSION, start, end);
}

void system_store(struct trace *trace, struct sink *sink, const char *path)
{
	u64 start = clock_ns(CLOCK_BOOTTIME), end;
	struct sink_file file = { path };
	char cgroup[PATH_MAX] = "";
	FILE *out;
	long size;

	if (!strcmp(path, SYSTEM_START_PATH) && start < trace->system_rests_until)
		return;
	out = open_memstream(&file.data, &file.size);
	if (!out)
		return;
	put_heading(0, 0, out);
	put_each("/sys/devices/system/cpu/cpu[0-9]*/cpufreq/cpuinfo_max_freq", put_top_frequency,
		 out);
	put_each("/sys/devices/system/cpu/cpu[0-9]*/cpuidle/state*/name", put_idle_state, out);
	put_disks(out);
	put_energy_model(has_events(trace->schema, GAUGE_GROUP), out);
	if (has_events(trace->schema, "power:wakeup_source_"))
		put_each("/sys/class/wakeup/*/active_time_ms", put_held_source, out);
	if (!trace->command || has_kernel_pids())
		fprintf(out, "command %d\n", trace->command);
	put_quotas(AT_FDCWD, CGROUP_ROOT, cgroup, 0, out);
	if (has_events(trace->schema, "syscalls:"))
		put_processes(out);
	end = clock_ns(CLOCK_BOOTTIME);
	trace->system_rests_until = end + REST_FACTOR * (end - start);
	size = ftell(out);
	fseek(out, 0, SEEK_SET);
	put_heading(start, end, out);
	fseek(out, size, SEEK_SET);
	if (!fclose(out))
		sink->ops->put(sink, &file, NULL);
	free(file.data);
}
