/* SPDX-License-Identifier: MIT */
/* Finds the very file that a process has mapped, wherever it is now. Any of this may hang. */
#ifndef RUBATO_NAMES_REACH_H
#define RUBATO_NAMES_REACH_H

#include <sys/stat.h>

#include "daemon/trace/names/proc.h"

#define VDSO_PATH "[vdso]"

/* What tells one state of a file from another. The times are CLOCK_REALTIME. */
struct stamp {
	u64 device; /* 0 for a vDSO, whose `inode` is a hash of its bytes */
	u64 inode;
	u64 size;
	u64 links;
	s64 modified;
	s64 changed;
};

/* Where a file was mapped. */
struct site {
	s32 pid;
	s32 parent;
	u64 start;
	u64 size;
	u64 made; /* CLOCK_BOOTTIME */
};

/* Both descriptors are good only as paths, and -1 if there is none. */
struct handle {
	int fd;
	int root; /* of the process, unless ours will do */
};

#define NO_HANDLE ((struct handle){ -1, -1 })

struct reached {
	struct handle handle;
	struct stamp stamp;
	bool still_mapped;
	bool lasting; /* the handle keeps no mount busy that anybody could unmount */
	bool ambiguous; /* other files may be mapped under this one's device and inode */
};

/* Gives only a regular file with the area's device and inode, or a copy of a vDSO. */
bool reach(const struct site *site, const struct area *area, struct reached *reached);

/* Whether a vDSO at this address is the same as ours. */
bool reach_is_own_vdso(u64 start);

/* A descriptor that is good only as a path. No link is followed, and nothing leads out of `root`. */
int reach_under(int root, const char *path);

struct handle handle_copy(struct handle handle);
void handle_release(struct handle *handle);

struct stamp stamp_of(const struct stat *status);
/* Whether the file is sure to hold the same bytes. Deleting it changes its time, but not those. */
bool stamp_is_same(const struct stamp *before, const struct stamp *now);
/* Whether it could, if it was only renamed or given another mode. */
bool stamp_is_alike(const struct stamp *before, const struct stamp *now);
/* A file's time as CLOCK_BOOTTIME, and how much later than that the change may really have been. */
s64 stamp_boot_time(s64 time);
s64 stamp_slack(s64 time);

#endif
