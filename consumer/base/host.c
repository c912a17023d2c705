// SPDX-License-Identifier: MIT
#include "consumer/base/host.h"

#include <fcntl.h>
#include <limits.h>
#include <paths.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/stat.h>

#include "consumer/base/cleanup.h"

#define STACK_SIZE (512 << 10)

void host_boot_id(char id[HOST_BOOT_ID_SIZE])
{
	CLEANUP(fclose) FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");

	if (!file || !fgets(id, HOST_BOOT_ID_SIZE, file))
		*id = '\0';
}

static int check_executable(const char *path)
{
	struct stat status;

	if (stat(path, &status))
		return errno == EACCES ? -EACCES : -ENOENT;
	return S_ISREG(status.st_mode) && !access(path, X_OK) ? 0 : -EACCES;
}

static int search_path(const char *name)
{
	const char *folder = getenv("PATH") ?: _PATH_DEFPATH;
	int worst = -ENOENT;

	for (;;) {
		int length = strcspn(folder, ":"), ret;
		char path[PATH_MAX];

		snprintf(path, sizeof(path), "%.*s%s%s", length, folder, length ? "/" : "", name);
		ret = check_executable(path);
		if (!ret)
			return 0;
		if (ret == -EACCES && !access(path, F_OK))
			worst = ret;
		if (!folder[length])
			return worst;
		folder += length + 1;
	}
}

int host_check_program(const char *name, struct error *error)
{
	bool is_path = !*name || strchr(name, '/');
	int ret = is_path ? check_executable(name) : search_path(name);

	if (!ret)
		return 0;
	error_errno(error, ret, "cannot run '%s'", name);
	if (ret == -EACCES)
		return error_remedy(error, "it must be a file with permission to execute");
	return error_remedy(error, "check its name%s", is_path ? "" : ", or give its whole path");
}

int host_spawn(char *const *argv, int in, int out, pid_t *pid)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t signals;
	int ret;

	posix_spawn_file_actions_init(&actions);
	if (in < 0)
		posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, _PATH_DEVNULL, O_RDONLY,
						 0);
	else
		posix_spawn_file_actions_adddup2(&actions, in, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
	posix_spawnattr_init(&attributes);
	sigemptyset(&signals);
	posix_spawnattr_setsigmask(&attributes, &signals);
	sigfillset(&signals);
	posix_spawnattr_setsigdefault(&attributes, &signals);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
						      POSIX_SPAWN_SETSID);
	ret = posix_spawnp(pid, argv[0], &actions, &attributes, argv, environ);
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	return -ret;
}

int host_start_thread(pthread_t *thread, void *(*run)(void *), void *argument, struct error *error)
{
	pthread_attr_t attributes;
	sigset_t all, before;
	int ret;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	ret = pthread_create(thread, &attributes, run, argument);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);
	return ret ? error_errno(error, -ret, "cannot start a thread") : 0;
}
