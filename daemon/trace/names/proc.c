// SPDX-License-Identifier: MIT
#include "daemon/trace/names/proc.h"

#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "consumer/base/cleanup.h"
#include "consumer/base/clock.h"

#define CODE_TEXT_MAX (4 << 20)
/* In /proc/PID/stat, counted from the end of the name. */
#define START_TIME_FIELD 20

static FILE *open_text(int folder, const char *name)
{
	CLEANUP(close) int fd = openat(folder, name, O_RDONLY | O_CLOEXEC);
	FILE *text = fd < 0 ? NULL : fdopen(fd, "r");

	if (text)
		fd = -1;
	return text;
}

bool proc_is_ours(void)
{
	char self[16] = "";

	return readlink("/proc/self", self, sizeof(self) - 1) > 0 &&
	       strtol(self, NULL, 10) == getpid();
}

/* The number that /proc has for it, or 0. */
static s32 translate(s32 pid)
{
	CLEANUP(close) int handle = syscall(SYS_pidfd_open, pid, 0);
	CLEANUP(fclose) FILE *info = NULL;
	char text[64];

	snprintf(text, sizeof(text), "/proc/self/fdinfo/%d", handle);
	info = fopen(text, "re");
	while (info && fgets(text, sizeof(text), info))
		if (!strncmp(text, "Pid:", strlen("Pid:")))
			return strtol(text + strlen("Pid:"), NULL, 10);
	return 0;
}

static int open_if_alive(long tid)
{
	CLEANUP(close) int folder = -1;
	char text[32];

	snprintf(text, sizeof(text), "/proc/%ld", tid);
	folder = open(text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (folder < 0 || readlinkat(folder, "root", text, sizeof(text)) < 0)
		return -ESRCH;
	return TAKE_FD(folder);
}

int proc_open(s32 pid)
{
	CLEANUP(closedir) DIR *threads = NULL;
	const struct dirent *entry;
	char path[32];
	int folder;

	if (!proc_is_ours())
		pid = translate(pid);
	folder = open_if_alive(pid);
	if (folder >= 0)
		return folder;
	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	threads = opendir(path);
	while (folder < 0 && threads && (entry = readdir(threads)))
		if (*entry->d_name != '.')
			folder = open_if_alive(strtol(entry->d_name, NULL, 10));
	return folder;
}

int proc_open_root(int process)
{
	return openat(process, "root", O_PATH | O_CLOEXEC);
}

static bool read_start(int process, u64 *started)
{
	CLEANUP(fclose) FILE *stat = open_text(process, "stat");
	char text[1024] = "";
	const char *at;

	if (!stat || !fread(text, 1, sizeof(text) - 1, stat))
		return false;
	at = strrchr(text, ')');
	for (int i = 0; at && i < START_TIME_FIELD; i++)
		at = strchr(at + 1, ' ');
	if (!at)
		return false;
	*started = strtoull(at, NULL, 10) * (NS_PER_SECOND / sysconf(_SC_CLK_TCK));
	*started -= clock_boot_shift();
	return true;
}

static unsigned long last_number(const char *line)
{
	const char *tab = strrchr(line, '\t');

	return tab ? strtoul(tab, NULL, 10) : 0;
}

bool proc_read_status(int process, struct proc_status *status)
{
	CLEANUP(fclose) FILE *text = open_text(process, "status");
	CLEANUP(free) char *line = NULL;
	size_t size = 0;

	*status = (struct proc_status){ 0 };
	while (text && getline(&line, &size, text) > 0) {
		if (!strncmp(line, "Uid:", strlen("Uid:"))) {
			status->real_user = strtoul(line + strlen("Uid:"), NULL, 10);
			status->file_user = last_number(line);
		} else if (!strncmp(line, "Tgid:", strlen("Tgid:")) ||
			   !strncmp(line, "NStgid:", strlen("NStgid:"))) {
			status->inner_pid = last_number(line);
		}
	}
	return status->inner_pid && read_start(process, &status->started);
}

/* A line is: id parent major:minor root point options... - type source options */
bool proc_has_fuse_mount(int process, u64 device)
{
	CLEANUP(fclose) FILE *mounts = open_text(process, "mountinfo");
	CLEANUP(free) char *line = NULL;
	size_t size = 0;
	char number[32];

	snprintf(number, sizeof(number), " %u:%u ", major(device), minor(device));
	while (mounts && getline(&line, &size, mounts) > 0)
		if (strstr(line, number))
			return strstr(line, " - fuse ") || strstr(line, " - fuse.");
	return false;
}

char *proc_read_code(int process)
{
	CLEANUP(fclose) FILE *maps = open_text(process, "maps");
	CLEANUP(free) char *line = NULL;
	CLEANUP(free) char *text = NULL;
	size_t size = 0, length;
	FILE *out = maps ? open_memstream(&text, &length) : NULL;

	if (!out)
		return NULL;
	while (ftell(out) < CODE_TEXT_MAX && getline(&line, &size, maps) > 0)
		if (line[strcspn(line, " ") + strlen(" rw")] == 'x')
			fputs(line, out);
	return fclose(out) ? NULL : TAKE(text);
}

/* A line is: start-end rwxp offset major:minor inode path */
bool proc_next_area(char **text, struct area *area)
{
	char *at = strsep(text, "\n");
	u32 high;

	if (!*text)
		return false;
	area->start = strtoull(at, &at, 16);
	area->size = strtoull(at + 1, &at, 16) - area->start;
	area->offset = strtoull(at + strlen(" rwxp"), &at, 16);
	high = strtoul(at, &at, 16);
	area->device = makedev(high, strtoul(at + 1, &at, 16));
	area->inode = strtoull(at, &at, 10);
	area->path = at + strspn(at, " ");
	return true;
}

static bool find_own_area(uintptr_t start, u64 *device, u64 *inode)
{
	CLEANUP(fclose) FILE *maps = fopen("/proc/self/maps", "re");
	CLEANUP(free) char *line = NULL;
	struct area area;
	size_t size = 0;

	while (maps && getline(&line, &size, maps) > 0) {
		char *text = line;

		if (!proc_next_area(&text, &area) || start - area.start >= area.size)
			continue;
		*device = area.device;
		*inode = area.inode;
		return true;
	}
	return false;
}

bool proc_identify(int fd, u64 *device, u64 *inode)
{
	CLEANUP(close) int file = proc_reopen(fd);
	void *page = file < 0 ? MAP_FAILED : mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, file, 0);
	bool found;

	if (page == MAP_FAILED)
		return false;
	found = find_own_area((uintptr_t)page, device, inode);
	munmap(page, 1);
	return found;
}

int proc_reopen(int fd)
{
	char link[32];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	/* Without O_NONBLOCK it would wait for the holder of a lease. */
	return open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}
