/* SPDX-License-Identifier: MIT */
/* What /proc says of a process. A pid is one of the recorder's own namespace. */
#ifndef RUBATO_NAMES_PROC_H
#define RUBATO_NAMES_PROC_H

#include <sys/types.h>

#include "common/types.h"

/* A range of addresses, as the kernel tells of it. */
struct area {
	u64 start;
	u64 size;
	u64 offset;
	u64 device;
	u64 inode;
	const char *path; /* empty if it has no name */
};

struct proc_status {
	s32 inner_pid; /* what it calls itself */
	uid_t real_user;
	uid_t file_user;
	u64 started; /* CLOCK_BOOTTIME, rounded down to a tick */
};

/* Whether /proc numbers processes as we do. It does not after `unshare --pid` alone. */
bool proc_is_ours(void);

/* The folder of a thread that lives: that of a main thread which has ended shows nothing. */
int proc_open(s32 pid);

/* These take such a folder. The first gives a descriptor of its root that is good only as a path. */
int proc_open_root(int process);
bool proc_read_status(int process, struct proc_status *status);
bool proc_has_fuse_mount(int process, u64 device);
/* Its executable areas, for proc_next_area(); or NULL. It waits for the process's memory lock. */
char *proc_read_code(int process);
/* The area's path is in the text. */
bool proc_next_area(char **text, struct area *area);

/* What the kernel calls this file once it is mapped, which stat() does not say everywhere. */
bool proc_identify(int fd, u64 *device, u64 *inode);

/* Opens for reading what the descriptor stands for. */
int proc_reopen(int fd);

#endif
