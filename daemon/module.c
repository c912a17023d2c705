// SPDX-License-Identifier: MIT
#include "daemon/module.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include "consumer/base/cleanup.h"
#include "daemon/doctor/diagnosis.h"

static bool is_loaded(void)
{
	return access("/sys/module/rubato", F_OK) == 0;
}

/* The kernel's own choice of loader: sudo and init scripts often leave /sbin out of PATH. */
static void find_modprobe(char *path, size_t size)
{
	CLEANUP(fclose) FILE *file = fopen("/proc/sys/kernel/modprobe", "re");

	if (!file || !fgets(path, size, file) || *path != '/')
		snprintf(path, size, "/sbin/modprobe");
	path[strcspn(path, "\n")] = '\0';
}

/* Leaves modprobe's first line in `said`. */
static void run_modprobe(char *said, size_t size)
{
	char path[256], *argv[] = { path, "rubato", NULL }, *environment[] = { NULL };
	CLEANUP(fclose) FILE *output = NULL;
	posix_spawn_file_actions_t actions;
	int ends[2], ret;
	pid_t pid;

	find_modprobe(path, sizeof(path));
	if (pipe2(ends, O_CLOEXEC)) {
		snprintf(said, size, "%m");
		return;
	}
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
	ret = posix_spawn(&pid, path, &actions, NULL, argv, environment);
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	output = fdopen(ends[0], "r");
	if (ret)
		snprintf(said, size, "cannot run %.100s: %s", path, strerror(ret));
	else if (!output || !fgets(said, size, output))
		*said = '\0';
	said[strcspn(said, "\n")] = '\0';
	if (!ret)
		waitpid(pid, NULL, 0);
}

static int load(struct error *error)
{
	struct utsname system;
	char said[512];

	if (geteuid())
		return error_set(error, -EPERM, "only root can load the rubato module");
	run_modprobe(said, sizeof(said));
	if (is_loaded())
		return 0;
	uname(&system);
	error_set(error, -ENODEV, "the rubato module is not loaded%s%s", *said ? ": " : "", said);
	return error_remedy(error,
			    "dmesg has the kernel's reason; if it names a version or a symbol, "
			    "build the module again for Linux %s",
			    system.release);
}

static int explain_open(int code, struct error *error)
{
	error_errno(error, code, "cannot open " RUBATO_DEVICE);
	if (code == -ENOENT)
		return error_remedy(error, "the module is loaded: mount devtmpfs on /dev, or pass "
					   "the device into this container");
	return error_remedy(error, "see whether a security module or a device cgroup denies it");
}

int module_try_open(struct rubato_module_info *info, struct error *error)
{
	CLEANUP(close) int fd = open(RUBATO_DEVICE, O_RDWR | O_CLOEXEC);
	struct rubato_module_info found = { 0 };
	int ret = fd < 0 ? -errno : 0;

	if (ret && !is_loaded()) {
		ret = load(error);
		if (ret)
			return ret;
		fd = open(RUBATO_DEVICE, O_RDWR | O_CLOEXEC);
		ret = fd < 0 ? -errno : 0;
	}
	if (ret)
		return explain_open(ret, error);

	ret = module_call(fd, RUBATO_IOC_MODULE_INFO, &found);
	if (ret < 0)
		return error_errno(error, ret,
				   RUBATO_DEVICE " does not answer as the module would");
	if (found.abi_version != RUBATO_ABI_VERSION ||
	    found.format_version != RUBATO_FORMAT_VERSION) {
		error_set(error, -EPROTO,
			  "the loaded module, version %.32s, does not suit rubato %s",
			  found.version, RUBATO_VERSION);
		return error_remedy(error, "run 'rmmod rubato' and load the module that came with "
					   "this program");
	}
	if (info)
		*info = found;
	return TAKE_FD(fd);
}

int module_open(struct rubato_module_info *info, struct error *error)
{
	int fd = module_try_open(info, error);

	if (fd < 0 && error)
		diagnosis_explain(error);
	return fd;
}
