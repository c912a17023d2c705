// SPDX-License-Identifier: MIT
#include "consumer/base/host.h"

#include <fcntl.h>
#include <limits.h>
#include <paths.h>
#include <sched.h>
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

static struct cpu_list isolated;

static void find_isolated(void)
{
	cpu_list_read("/sys/devices/system/cpu/isolated", &isolated);
	cpu_list_read("/sys/devices/system/cpu/nohz_full", &isolated);
}

/* Keeps those that are in `other`, or those that are not, unless that leaves none. */
static void narrow(struct cpu_list *cpus, const struct cpu_list *other, bool inside)
{
	struct cpu_list left = { 0 };

	for (unsigned int cpu = 0; other->count && cpu < CPU_LIST_MAX; cpu++)
		if (cpu_list_has(cpus, cpu) && cpu_list_has(other, cpu) == inside)
			cpu_list_add(&left, cpu);
	if (left.count)
		*cpus = left;
}

void host_narrow_cpus(const struct cpu_list *wanted, struct cpu_list *before)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct cpu_list cpus;

	pthread_once(&once, find_isolated);
	before->count = 0;
	if (sched_getaffinity(0, sizeof(before->bits), (cpu_set_t *)before->bits))
		return;
	before->count = CPU_COUNT_S(sizeof(before->bits), (cpu_set_t *)before->bits);
	cpus = *before;
	narrow(&cpus, &isolated, false);
	if (wanted)
		narrow(&cpus, wanted, true);
	/* Setting the same CPUs again would shut out those that are offline just now. */
	if (cpus.count == before->count ||
	    sched_setaffinity(0, sizeof(cpus.bits), (cpu_set_t *)cpus.bits))
		before->count = 0;
}

void host_restore_cpus(const struct cpu_list *before)
{
	if (before->count)
		sched_setaffinity(0, sizeof(before->bits), (const cpu_set_t *)before->bits);
}

int host_start_thread(pthread_t *thread, void *(*run)(void *), void *argument, struct error *error)
{
	pthread_attr_t attributes;
	struct cpu_list cpus;
	sigset_t all, before;
	int ret;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	host_narrow_cpus(NULL, &cpus);
	ret = pthread_create(thread, &attributes, run, argument);
	host_restore_cpus(&cpus);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);
	return ret ? error_errno(error, -ret, "cannot start a thread") : 0;
}
