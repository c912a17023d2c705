// SPDX-License-Identifier: MIT
/* Whether this machine can be traced through ftrace, and what concerns all of its traces. */
#include "daemon/recorder/ftrace/open.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "daemon/recorder/ftrace/estate.h"
#include "daemon/recorder/ftrace/graph.h"
#include "daemon/recorder/ftrace/kallsyms.h"
#include "daemon/recorder/ftrace/parts.h"
#include "daemon/recorder/ftrace/rules.h"

/* The same on every Linux. */
#define FIRST_PID_NAMESPACE 0xeffffffcU

static int refuse_tracefs(int code, struct error *error)
{
	if (code == -ENODEV) {
		error_set(error, code, "this kernel has no ftrace");
		return error_remedy(error, "use one with CONFIG_EVENT_TRACING");
	}
	error_errno(error, code, "the ftrace recorder cannot use tracefs");
	if (geteuid())
		return error_remedy(error, "run this with sudo");
	return error_remedy(error, "mount it writable on /sys/kernel/tracing; "
				   "lockdown=confidentiality forbids it altogether");
}

static bool file_says(int root, const char *file, const char *words)
{
	CLEANUP(free) char *text = NULL;

	return !tracefs_read(root, file, &text, NULL) && strstr(text, words);
}

/* A page's header has a long, which is 8 bytes after its start. */
static bool has_our_words(int root)
{
	char words[32];

	snprintf(words, sizeof(words), "offset:8;\tsize:%zu;", sizeof(long));
	return file_says(root, "events/header_page", words);
}

static int check(int root, struct error *error)
{
	CLEANUP(close) int clocks = -1;
	struct stat space;

	if (root < 0)
		return refuse_tracefs(root, error);
	if (faccessat(root, "instances", W_OK, AT_EACCESS))
		return refuse_tracefs(-errno, error);
	clocks = openat(root, "trace_clock", O_RDONLY | O_CLOEXEC);
	if (clocks < 0)
		return refuse_tracefs(-errno, error);
	if (!stat("/proc/self/ns/pid", &space) && space.st_ino != FIRST_PID_NAMESPACE) {
		error_set(error, -EPERM,
			  "the ftrace recorder cannot name tasks from inside a pid namespace");
		return error_remedy(error, "run it on the host, or give the container --pid host");
	}
	if (!has_our_words(root)) {
		error_set(error, -EOPNOTSUPP,
			  "the ftrace recorder needs a program with the kernel's own word size");
		return error_remedy(error, "use a 64-bit build of Rubato");
	}
	return 0;
}

static u32 count_cpus(void)
{
	struct cpu_list possible = { 0 };
	u32 count = CPU_LIST_MAX;

	cpu_list_read("/sys/devices/system/cpu/possible", &possible);
	while (count > 1 && !cpu_list_has(&possible, count - 1))
		count--;
	return count;
}

static void learn_features(struct ftrace *ftrace, int root)
{
	u64 *features = &ftrace->recorder.events.features;
	CLEANUP(free) char *manual = NULL;

	*features = FTRACE_RULE_FEATURES | RUBATO_FEATURE_BRIDGE | RUBATO_FEATURE_READINGS;
	if (!faccessat(root, "events/syscalls", F_OK, 0))
		*features |= RUBATO_FEATURE_SYSCALLS;
	if (faccessat(root, "kprobe_events", F_OK, 0) ||
	    tracefs_read(root, "README", &manual, NULL))
		return;
	ftrace->has_kprobes = strstr(manual, "$arg<N>");
	ftrace->keeps_arguments = strstr(manual, "return probes support: $retval, $arg<N>");
}

int ftrace_open(struct recorder **recorder, struct error *error)
{
	int root = instance_open_root(), ret = check(root, error);
	struct ftrace *ftrace;

	if (ret)
		return ret;
	ftrace = calloc(1, sizeof(*ftrace));
	if (!ftrace)
		return error_no_memory(error);
	ftrace->recorder = (struct recorder){
		.ops = &ftrace_ops,
		.kind = RECORDER_FTRACE,
		.events = ftrace_events,
		.rings = ftrace_rings,
		.cpus = count_cpus(),
		.marks = -1,
	};
	pthread_mutex_init(&ftrace->lock, NULL);
	ftrace->estate = ftrace->news_fd = -1;
	ftrace->lanes = calloc(ftrace->recorder.cpus, sizeof(struct lane *));
	ftrace->kallsyms = kallsyms_new();
	if (!ftrace->lanes || !ftrace->kallsyms) {
		ftrace_free(&ftrace->recorder);
		return error_no_memory(error);
	}
	learn_features(ftrace, root);
	*recorder = &ftrace->recorder;
	return 0;
}

void ftrace_sweep(void)
{
	if (instance_open_root() < 0)
		return;
	instance_sweep(estate_is_published);
	graph_tracer_sweep();
	estate_sweep(instance_exists);
}

bool ftrace_has_trace(const char *name)
{
	u32 tag;

	return !estate_find(name, &tag);
}

int ftrace_open_marks(u32 index)
{
	int root = instance_open_root();

	/* Whoever may not look into tracefs cannot tell whether a trace is running. */
	if (root < 0)
		return root == -ENODEV ? -ENOENT : root;
	return instance_open_each(index, "trace_marker", O_WRONLY);
}
