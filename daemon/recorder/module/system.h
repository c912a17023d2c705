/* SPDX-License-Identifier: MIT */
/* The facts about this machine that decide whether it can be traced. Gathering changes nothing. */
#ifndef RUBATO_MODULE_SYSTEM_H
#define RUBATO_MODULE_SYSTEM_H

#include <limits.h>
#include <stdbool.h>
#include <sys/utsname.h>

enum lockdown {
	LOCKDOWN_NONE,
	LOCKDOWN_INTEGRITY,
	LOCKDOWN_CONFIDENTIALITY
};

struct system {
	struct utsname names;
	bool is_root;
	bool may_trace; /* CAP_PERFMON or CAP_SYS_ADMIN */
	bool may_load; /* CAP_SYS_MODULE */
	bool in_user_namespace;
	bool in_container;
	enum lockdown lockdown;
	bool secure_boot;
	bool needs_signature;
	bool loading_disabled;
	bool has_headers;
	bool module_loaded;
	bool module_indexed; /* modprobe would find it */
	char module_path[PATH_MAX]; /* where it is installed for this kernel, or empty */
	char other_release[NAME_MAX + 1]; /* another kernel that has it, or empty */
	int tracefs; /* 0, or why it cannot be read */
	bool has_syscall_formats;
};

void system_inspect(struct system *system);

#endif
