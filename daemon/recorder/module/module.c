// SPDX-License-Identifier: MIT
#include "daemon/recorder/module/module.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include "consumer/base/cleanup.h"
#include "daemon/recorder/module/request.h"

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
	if (code == -ENOTTY)
		return error_errno(error, code,
				   RUBATO_DEVICE " does not answer as the module would");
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

void module_explain_refusal(struct recorder *recorder, struct error *error)
{
	const char *version = module_info(recorder)->version;

	if (error && error->code == -ENOPKG)
		error_describe_remedy(error, "the module was built without its triggers: "
					     "build it with RUBATO_TRIGGERS=y");
	/* What common/abi.h promises for a request, field or flag that the module does not know. */
	if (!error || error->usage || *error->remedy ||
	    (error->code != -ENOTTY && error->code != -E2BIG && error->code != -EINVAL))
		return;
	if (strverscmp(version, RUBATO_VERSION) < 0)
		error_describe_remedy(error,
				      "the loaded module, version %s, is older than this program: "
				      "install that of version %s, stop every trace, and " RELOAD,
				      version, RUBATO_VERSION);
	else if (error->code == -ENOTTY &&
		 !(module_info(recorder)->features & RUBATO_FEATURE_RULES))
		error_describe_remedy(
			error, "the module was built without its rules, which filters, stacks and "
			       "triggers need: build it with RUBATO_RULES=y");
	else if (error->code == -ENOTTY &&
		 !(module_info(recorder)->features & RUBATO_FEATURE_WAITS))
		error_describe_remedy(
			error, "the module was built without its unwinding, which the stacks of "
			       "waits need: build it with RUBATO_UNWIND=y");
}

const struct rubato_module_info *module_info(const struct recorder *recorder)
{
	return &((const struct module *)recorder)->info;
}

int module_find(struct recorder **recorder)
{
	CLEANUP(close) int fd = open(RUBATO_DEVICE, O_RDWR | O_CLOEXEC);
	struct rubato_module_info info = { 0 };
	struct module *module;
	int ret;

	if (fd < 0)
		return error_negative(-errno);
	ret = module_call(fd, RUBATO_IOC_MODULE_INFO, &info);
	if (ret)
		return ret;
	info.version[sizeof(info.version) - 1] = '\0';
	module = malloc(sizeof(*module));
	if (!module)
		return -ENOMEM;
	module->recorder = (struct recorder){
		.ops = &module_ops,
		.kind = RECORDER_MODULE,
		.events = module_events,
		.rings = module_rings,
		.cpus = info.cpus,
		.marks = fd,
	};
	module->recorder.events.features = info.features;
	module->fd = TAKE_FD(fd);
	module->info = info;
	*recorder = &module->recorder;
	return 0;
}

int module_open(struct recorder **out, struct error *error)
{
	CLEANUP(recorder_free) struct recorder *recorder = NULL;
	int ret = module_find(&recorder);

	if (ret && !is_loaded()) {
		ret = load(error);
		if (ret)
			return ret;
		ret = module_find(&recorder);
	}
	if (ret)
		return explain_open(ret, error);
	ret = module_check_version(module_info(recorder), error);
	if (ret)
		return ret;
	*out = TAKE(recorder);
	return 0;
}

int module_open_marks(void)
{
	int fd = open(RUBATO_DEVICE, O_WRONLY | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}
