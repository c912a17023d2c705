// SPDX-License-Identifier: MIT
/*
 * Code whose names are hard to come by. The first four modes call getppid() from it.
 *
 *   odd-code leaderless     from orphan(), for good, after the main thread has ended
 *   odd-code jit NAME...    from one address, which its perf map gives each name in turn
 *   odd-code late NAME      the same, but it writes the map as it ends
 *   odd-code load FILE...   from the function `entry` of each library in turn
 *   odd-code stall FILE     prints "ready", and lets nobody's open() of the file return
 *   odd-code flood          maps code thousands of times
 *   odd-code bpf NAME       runs a BPF program of that name for a while
 */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/fanotify.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PAUSE_US 300000
#define CODE_SIZE 4096

static __attribute__((__noinline__)) void *orphan(void *unused)
{
	while (getppid() && !usleep(PAUSE_US / 10))
		continue;
	return NULL;
}

static void announce(const void *code, const char *name)
{
	char path[32];
	FILE *map;

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	map = fopen(path, "a");
	if (!map)
		err(1, "%s", path);
	fprintf(map, "%lx 10 %s\n", (unsigned long)code, name);
	fclose(map);
}

static void jit(char **names, int late)
{
	/* For x86-64: a frame, a call of the first argument, and a return. */
	static const char caller[] = "\x55\x48\x89\xe5\xff\xd7\x5d\xc3";
	void *code = mmap(NULL, CODE_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(code, caller, sizeof(caller));
	for (; *names; names++) {
		if (!late)
			announce(code, *names);
		usleep(PAUSE_US / 10);
		((void (*)(pid_t(*)(void)))code)(getppid);
		usleep(PAUSE_US);
		if (late)
			announce(code, *names);
	}
}

static void load(char **paths)
{
	for (; *paths; paths++) {
		void *library = dlopen(*paths, RTLD_NOW);

		if (!library)
			errx(1, "%s", dlerror());
		((void (*)(void))dlsym(library, "entry"))();
		usleep(PAUSE_US);
		dlclose(library);
	}
}

static void stall(const char *path)
{
	int group = fanotify_init(FAN_CLASS_CONTENT, O_RDONLY);

	if (fanotify_mark(group, FAN_MARK_ADD, FAN_OPEN_PERM, AT_FDCWD, path))
		err(1, "fanotify");
	dprintf(STDOUT_FILENO, "ready\n");
	pause();
}

static void flood(void)
{
	for (int i = 0; i < 4000; i++)
		munmap(mmap(NULL, CODE_SIZE, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
		       CODE_SIZE);
}

static void run_bpf(const char *name)
{
	static const struct bpf_insn code[] = {
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, .imm = 20000 },
		{ BPF_ALU64 | BPF_SUB | BPF_K, BPF_REG_0, .imm = 10 },
		{ BPF_JMP | BPF_JNE | BPF_K, BPF_REG_0, .off = -2 },
		{ BPF_JMP | BPF_EXIT },
	};
	static union bpf_attr load = { .prog_type = BPF_PROG_TYPE_SOCKET_FILTER, .insn_cnt = 4 };
	static union bpf_attr run;
	static char packet[64];

	load.insns = (uintptr_t)code;
	load.license = (uintptr_t) "MIT";
	snprintf(load.prog_name, sizeof(load.prog_name), "%s", name);
	run.test.prog_fd = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
	run.test.data_in = (uintptr_t)packet;
	run.test.data_size_in = sizeof(packet);
	run.test.repeat = 20000;
	if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof(run)))
		err(1, "bpf");
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	pthread_t thread;

	if (!strcmp(mode, "leaderless")) {
		pthread_create(&thread, NULL, orphan, NULL);
		pthread_exit(NULL);
	} else if (!strcmp(mode, "jit") || !strcmp(mode, "late")) {
		jit(argv + 2, *mode == 'l');
	} else if (!strcmp(mode, "load")) {
		load(argv + 2);
	} else if (!strcmp(mode, "stall")) {
		stall(argv[2]);
	} else if (!strcmp(mode, "flood")) {
		flood();
	} else if (!strcmp(mode, "bpf")) {
		run_bpf(argv[2]);
	} else {
		errx(2, "unknown mode");
	}
	return 0;
}
