// SPDX-License-Identifier: MIT
#include "daemon/trace/names/reach.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "consumer/base/cleanup.h"
#include "consumer/base/clock.h"
#include "consumer/base/map.h"
#include "consumer/base/read_at.h"

#define VDSO_SIZE_MAX (256 << 10)
/* Older headers lack it. */
#define BCACHEFS_MAGIC 0xca451a4e

/* How a candidate was come by. */
enum way {
	BY_AREA,
	BY_PROGRAM,
	BY_OWN_ROOT,
	BY_OTHER_ROOT
};

struct stamp stamp_of(const struct stat *status)
{
	return (struct stamp){
		.device = status->st_dev,
		.inode = status->st_ino,
		.size = status->st_size,
		.links = status->st_nlink,
		.modified = status->st_mtim.tv_sec * NS_PER_SECOND + status->st_mtim.tv_nsec,
		.changed = status->st_ctim.tv_sec * NS_PER_SECOND + status->st_ctim.tv_nsec,
	};
}

bool stamp_is_alike(const struct stamp *before, const struct stamp *now)
{
	return before->device == now->device && before->inode == now->inode &&
	       before->size == now->size && before->modified == now->modified;
}

bool stamp_is_same(const struct stamp *before, const struct stamp *now)
{
	return stamp_is_alike(before, now) &&
	       (before->changed == now->changed || (before->links && !now->links));
}

s64 stamp_boot_time(s64 time)
{
	return time - clock_ns(CLOCK_REALTIME) + clock_ns(CLOCK_BOOTTIME);
}

/* Files have the time of the last tick; on some file systems, of the last even second. */
s64 stamp_slack(s64 time)
{
	struct timespec tick;

	if (time % (s64)NS_PER_SECOND == 0)
		return 2 * NS_PER_SECOND;
	clock_getres(CLOCK_REALTIME_COARSE, &tick);
	return 2 * tick.tv_nsec;
}

struct handle handle_copy(struct handle handle)
{
	if (handle.fd < 0)
		return NO_HANDLE;
	return (struct handle){ fcntl(handle.fd, F_DUPFD_CLOEXEC, 0),
				fcntl(handle.root, F_DUPFD_CLOEXEC, 0) };
}

void handle_release(struct handle *handle)
{
	cleanup_close(&handle->fd);
	cleanup_close(&handle->root);
	*handle = NO_HANDLE;
}

static int open_path(int root, const char *path, u64 rules)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS | rules };

	return syscall(SYS_openat2, root, path, &how, sizeof(how));
}

int reach_under(int root, const char *path)
{
	return open_path(root, path, 0);
}

bool reach_is_own_vdso(u64 start)
{
	u64 own = getauxval(AT_SYSINFO_EHDR);

	return own && (own > UINT32_MAX) == (start > UINT32_MAX);
}

/* Our own where it will do: the process may have ended, or have written to its copy. */
static bool copy_vdso(const struct site *site, struct reached *reached)
{
	bool own = reach_is_own_vdso(site->start);
	CLEANUP(close) int process = own ? -1 : proc_open(site->pid);
	CLEANUP(close) int memory = own ? -1 : openat(process, "mem", O_RDONLY | O_CLOEXEC);
	CLEANUP(close) int copy = memfd_create("vdso", MFD_CLOEXEC);
	CLEANUP(free) u8 *bytes = site->size <= VDSO_SIZE_MAX ? malloc(site->size) : NULL;
	const void *from = own ? (void *)getauxval(AT_SYSINFO_EHDR) : bytes;

	if (!bytes || (!own && read_at(memory, bytes, site->size, site->start) != site->size))
		return false;
	if (write(copy, from, site->size) != (ssize_t)site->size ||
	    read_at(copy, bytes, site->size, 0) != site->size)
		return false;
	reached->stamp = (struct stamp){ .inode = map_hash(bytes, site->size), .size = site->size };
	reached->handle.fd = TAKE_FD(copy);
	reached->still_mapped = true;
	reached->lasting = true;
	return true;
}

/*
 * Some file systems give stat() other numbers than they give a mapping. Which of its two files an
 * overlay tells perf of even differs between kernels, so there the way to it has to count too.
 */
static bool is_alias(int fd, const struct area *area, enum way way, struct reached *reached)
{
	bool same_inode = (u32)reached->stamp.inode == (u32)area->inode;
	struct statfs system;
	u64 device, inode;

	if (major(reached->stamp.device) || fstatfs(fd, &system))
		return false;
	switch ((u32)system.f_type) {
	case BTRFS_SUPER_MAGIC:
	case BCACHEFS_MAGIC:
		/* Each subvolume numbers its inodes anew, and all are mapped as one device. */
		reached->ambiguous = true;
		if (way == BY_PROGRAM)
			return false;
		break;
	case OVERLAYFS_SUPER_MAGIC:
		break;
	default:
		return false;
	}
	if (same_inode && (way == BY_AREA || way == BY_OWN_ROOT))
		return true;
	return proc_identify(fd, &device, &inode) && device == area->device && inode == area->inode;
}

/* Takes the descriptor over. */
static bool try(int candidate, const struct area *area, enum way way, struct reached *reached)
{
	CLEANUP(close) int fd = candidate;
	struct stat status;

	if (fd < 0 || fstat(fd, &status) || !S_ISREG(status.st_mode))
		return false;
	reached->stamp = stamp_of(&status);
	reached->ambiguous = false;
	if ((status.st_dev != area->device || status.st_ino != area->inode) &&
	    !is_alias(fd, area, way, reached))
		return false;
	reached->handle.fd = TAKE_FD(fd);
	reached->still_mapped = way == BY_AREA || way == BY_PROGRAM;
	return true;
}

static bool try_process(int process, const struct site *site, const struct area *area,
			struct reached *reached)
{
	char link[64];

	reached->handle.root = proc_open_root(process);
	snprintf(link, sizeof(link), "map_files/%llx-%llx", site->start, site->start + site->size);
	if (try(openat(process, link, O_PATH | O_CLOEXEC), area, BY_AREA, reached) ||
	    try(openat(process, "exe", O_PATH | O_CLOEXEC), area, BY_PROGRAM, reached))
		return true;
	/* The path may be from before a chroot, or from outside it. */
	for (const char *path = area->path; path; path = strchr(path + 1, '/'))
		if (try(reach_under(reached->handle.root, path), area,
			path == area->path ? BY_OWN_ROOT : BY_OTHER_ROOT, reached))
			return true;
	return false;
}

static bool try_root_of(int process, const struct area *area, struct reached *reached)
{
	cleanup_close(&reached->handle.root);
	reached->handle.root = proc_open_root(process);
	return try(reach_under(reached->handle.root, area->path), area, BY_OTHER_ROOT, reached);
}

/*
 * Not even SIGKILL ends the wait for a FUSE server that has taken a request, so the recorder could
 * never exit. Lists of mounts are long, and only a device that has a bdi can be such a one.
 */
static bool may_be_fuse(u64 device)
{
	char path[64];

	snprintf(path, sizeof(path), "/sys/class/bdi/0:%u", minor(device));
	return !major(device) && !access(path, F_OK);
}

/* If we have the same file right on our own / or /usr, that is the way to hold it. */
static void prefer_own(const char *path, struct reached *reached)
{
	const char *mount = strncmp(path, "/usr/", strlen("/usr/")) ? "/" : "/usr/";
	CLEANUP(close) int top = open(mount, O_PATH | O_CLOEXEC);
	CLEANUP(close) int fd = open_path(top, path + strlen(mount) - 1, RESOLVE_NO_XDEV);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) || status.st_dev != reached->stamp.device ||
	    status.st_ino != reached->stamp.inode)
		return;
	handle_release(&reached->handle);
	reached->handle.fd = TAKE_FD(fd);
	reached->lasting = true;
}

bool reach(const struct site *site, const struct area *area, struct reached *reached)
{
	const s32 witnesses[] = { site->pid, site->parent, getpid() };
	bool suspect, found = false;

	*reached = (struct reached){ NO_HANDLE };
	if (!strcmp(area->path, VDSO_PATH))
		return copy_vdso(site, reached);
	suspect = may_be_fuse(area->device);
	for (size_t i = 0; !found && i < ARRAY_SIZE(witnesses); i++) {
		CLEANUP(close) int process = proc_open(witnesses[i]);

		if (process < 0)
			continue;
		if (suspect && proc_has_fuse_mount(process, area->device))
			break;
		if (i == 0)
			found = try_process(process, site, area, reached);
		else
			found = try_root_of(process, area, reached);
	}
	if (found)
		prefer_own(area->path, reached);
	else
		handle_release(&reached->handle);
	return found;
}
