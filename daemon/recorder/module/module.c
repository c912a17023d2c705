// SPDX-License-Identifier: MIT
#include "daemon/recorder/module/module.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include "consumer/base/cleanup.h"
#include "daemon/recorder/module/diagnosis.h"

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

#define RELOAD "run 'rmmod rubato; modprobe rubato', or reboot"

int module_check_version(const struct rubato_module_info *info, struct error *error)
{
	bool older = info->abi_version < RUBATO_ABI_VERSION ||
		     info->format_version < RUBATO_FORMAT_VERSION;

	if (info->abi_version == RUBATO_ABI_VERSION &&
	    info->format_version == RUBATO_FORMAT_VERSION)
		return 0;
	error_set(error, -EPROTO, "the loaded module, version %.32s, is too %s for rubato %s",
		  info->version, older ? "old" : "new", RUBATO_VERSION);
	if (!older)
		return error_remedy(error, "install rubato %.32s, and restart rubatod if it runs",
				    info->version);
	return error_remedy(error,
			    "install the module of version %s, stop any traces with rubato %.32s, "
			    "and " RELOAD,
			    RUBATO_VERSION, info->version);
}

void module_explain_refusal(int module, struct error *error)
{
	struct rubato_module_info info = { 0 };

	/* What common/abi.h promises for a request, field or flag that the module does not know. */
	if (!error || error->usage || *error->remedy ||
	    (error->code != -ENOTTY && error->code != -E2BIG && error->code != -EINVAL))
		return;
	if (module_call(module, RUBATO_IOC_MODULE_INFO, &info) < 0)
		return;
	info.version[sizeof(info.version) - 1] = '\0';
	if (strverscmp(info.version, RUBATO_VERSION) < 0)
		error_describe_remedy(error,
				      "the loaded module, version %s, is older than this program: "
				      "install that of version %s, stop every trace, and " RELOAD,
				      info.version, RUBATO_VERSION);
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
	ret = module_check_version(&found, error);
	if (ret)
		return ret;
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
