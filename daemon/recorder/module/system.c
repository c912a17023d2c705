// SPDX-License-Identifier: MIT
#include "daemon/recorder/module/system.h"

#include <fcntl.h>
#include <glob.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "daemon/base/kernelfs.h"
#include "daemon/events/tracefs.h"

#define MODULES "/lib/modules/"
#define SECURE_BOOT "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
/* The first namespace of each kind has a fixed inode number. */
#define FIRST_USER_NAMESPACE 0xeffffffdU
#define FIRST_PID_NAMESPACE 0xeffffffcU

/* The start of a file, padded with NULs. All NULs if it cannot be read. */
struct head {
	char text[64];
};

static struct head head_of(int file)
{
	CLEANUP(close) int fd = file;
	struct head head = { 0 };

	if (fd < 0 || read(fd, head.text, sizeof(head.text) - 1) < 0)
		return (struct head){ 0 };
	return head;
}

static char byte_of(const char *path, size_t offset)
{
	return head_of(open(path, O_RDONLY | O_CLOEXEC)).text[offset];
}

static bool exists(const char *path)
{
	return access(path, F_OK) == 0;
}

static bool is_other_namespace(const char *path, ino_t first)
{
	struct stat status;

	return stat(path, &status) == 0 && status.st_ino != first;
}

static bool has_capability(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return syscall(SYS_capget, &header, sets) == 0 &&
	       sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

static enum lockdown find_lockdown(void)
{
	struct head modes =
		head_of(kernelfs_open("securityfs", "/sys/kernel/security", "lockdown"));

	if (strstr(modes.text, "[confidentiality]"))
		return LOCKDOWN_CONFIDENTIALITY;
	return strstr(modes.text, "[integrity]") ? LOCKDOWN_INTEGRITY : LOCKDOWN_NONE;
}

static void find_indexed_module(struct system *system)
{
	CLEANUP(fclose) FILE *index = NULL;
	CLEANUP(free) char *line = NULL;
	char path[PATH_MAX];
	size_t size = 0;

	snprintf(path, sizeof(path), MODULES "%s/modules.dep", system->names.release);
	index = fopen(path, "re");
	while (index && !system->module_indexed && getline(&line, &size, index) > 0) {
		line[strcspn(line, ":")] = '\0';
		if (strncmp(basename(line), "rubato.ko", strlen("rubato.ko")))
			continue;
		system->module_indexed = true;
		snprintf(system->module_path, sizeof(system->module_path), MODULES "%s/%s",
			 system->names.release, line);
	}
}

static void find_module_files(struct system *system)
{
	glob_t found = { 0 };

	glob(MODULES "*/{extra,updates,updates/dkms}/rubato.ko*", GLOB_BRACE, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *path = found.gl_pathv[i], *start = path + strlen(MODULES);
		char release[sizeof(system->other_release)];

		snprintf(release, sizeof(release), "%.*s", (int)strcspn(start, "/"), start);
		if (strcmp(release, system->names.release))
			memcpy(system->other_release, release, sizeof(release));
		else if (!system->module_indexed)
			snprintf(system->module_path, sizeof(system->module_path), "%s", path);
	}
	globfree(&found);
}

void system_inspect(struct system *system)
{
	CLEANUP(close) int events = tracefs_open_events();
	char makefile[PATH_MAX];

	*system = (struct system){
		.is_root = geteuid() == 0,
		.may_trace = has_capability(CAP_PERFMON) || has_capability(CAP_SYS_ADMIN),
		.may_load = has_capability(CAP_SYS_MODULE),
		.in_user_namespace = is_other_namespace("/proc/self/ns/user", FIRST_USER_NAMESPACE),
		.in_container = is_other_namespace("/proc/self/ns/pid", FIRST_PID_NAMESPACE) ||
				exists("/.dockerenv") || exists("/run/.containerenv"),
		.lockdown = find_lockdown(),
		/* The variable's value follows four bytes of attributes. */
		.secure_boot = byte_of(SECURE_BOOT, 4) == 1,
		.needs_signature = byte_of("/sys/module/module/parameters/sig_enforce", 0) == 'Y',
		.loading_disabled = byte_of("/proc/sys/kernel/modules_disabled", 0) == '1',
		.module_loaded = exists("/sys/module/rubato"),
		.tracefs = events < 0 ? events : 0,
		.has_syscall_formats = events >= 0 && faccessat(events, "syscalls", F_OK, 0) == 0,
	};
	system->needs_signature |= system->lockdown != LOCKDOWN_NONE;
	uname(&system->names);
	snprintf(makefile, sizeof(makefile), MODULES "%s/build/Makefile", system->names.release);
	system->has_headers = exists(makefile);
	find_indexed_module(system);
	find_module_files(system);
}
