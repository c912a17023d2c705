// SPDX-License-Identifier: MIT
#include "daemon/recorder/ftrace/rules/sleepers.h"

#include <sys/uio.h>

#include "consumer/base/array.h"
#include "consumer/base/cleanup.h"
#include "consumer/base/clock.h"
#include "daemon/recorder/ftrace/parts.h"

#define FLAG_KERNEL_THREAD 0x00200000
#define STAT_FLAGS 6 /* counting from the state, as proc_pid_stat(5) lists them */
#define STAT_CPU 36
#define X86_SP 7 /* among PERF_REGISTERS */
#define X86_IP 8

static int compare_threads(const void *left, const void *right)
{
	return ((const struct thread_id *)left)->tid - ((const struct thread_id *)right)->tid;
}

static int add_threads(s32 pid, s32 first, struct thread_id **threads, int count)
{
	CLEANUP(closedir) DIR *folder = NULL;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	folder = opendir(path);
	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		if (atoi(entry->d_name) < first)
			continue;
		if (array_grow(threads, count, sizeof(**threads)))
			return -ENOMEM;
		(*threads)[count++] = (struct thread_id){ atoi(entry->d_name), pid };
	}
	return count;
}

int sleepers_list(s32 first, struct thread_id **threads)
{
	CLEANUP(closedir) DIR *proc = opendir("/proc");
	int count = 0;

	for (const struct dirent *entry; count >= 0 && proc && (entry = readdir(proc));)
		if (atoi(entry->d_name) > 0 && atoi(entry->d_name) != getpid())
			count = add_threads(atoi(entry->d_name), first, threads, count);
	if (count > 0)
		qsort(*threads, count, sizeof(**threads), compare_threads);
	return count;
}

static void read_state(struct sleeper *sleeper)
{
	char text[1024], file[32], *rest, *word;
	bool of_kernel = false;
	char state;

	snprintf(file, sizeof(file), "task/%d/stat", sleeper->id.tid);
	tasks_read_proc(sleeper->id.pid, file, text, sizeof(text));
	rest = strrchr(text, ')');
	if (!rest || !rest[1])
		return;
	rest += strlen(") ");
	state = *rest;
	for (int i = 0; (word = strsep(&rest, " ")); i++) {
		if (i == STAT_FLAGS)
			of_kernel = strtoul(word, NULL, 10) & FLAG_KERNEL_THREAD;
		if (i == STAT_CPU)
			sleeper->sample.cpu = atoi(word);
	}
	sleeper->is_blocked = state == 'D';
	sleeper->is_asleep = sleeper->is_blocked || (!of_kernel && state && strchr("STt", state));
}

/* Up to the first page that cannot be read. */
static void copy_stack(struct sleeper *sleeper, uintptr_t sp)
{
	const struct iovec to = { sleeper->stack, sizeof(sleeper->stack) };
	ssize_t size = process_vm_readv(sleeper->id.tid, &to, 1,
					&(struct iovec){ (void *)sp, to.iov_len }, 1, 0);

	sleeper->sample.stack = sleeper->stack;
	sleeper->sample.stack_size = size > 0 ? size : 0;
}

/*
 * The line ends with the stack pointer and the instruction pointer. Only on x86-64 do those lead
 * on to the caller, and there an address above 4 GiB tells a 64-bit program.
 */
static void read_user_place(struct sleeper *sleeper)
{
	char text[256], *rest = text, *word;
	u64 sp = 0, ip = 0;

	tasks_read_proc(sleeper->id.tid, "syscall", text, sizeof(text));
	while ((word = strsep(&rest, " "))) {
		sp = ip;
		ip = strtoull(word, NULL, 16);
	}
	sleeper->sample.ip = sp ? ip : 0;
#ifdef __x86_64__
	if (sp <= UINT32_MAX)
		return;
	sleeper->sample.abi = PERF_SAMPLE_REGS_ABI_64;
	sleeper->registers[X86_SP] = sp;
	sleeper->registers[X86_IP] = ip;
#endif
	if (sleeper->sample.abi)
		copy_stack(sleeper, sp);
}

/* These wait for locks that the task may hold. */
static void read_stacks(struct errand *errand)
{
	struct sleeper *sleeper = (struct sleeper *)errand;

	tasks_read_proc(sleeper->id.tid, "stack", sleeper->kernel_text,
			sizeof(sleeper->kernel_text));
	read_user_place(sleeper);
}

static void discard(struct errand *errand)
{
	free(errand);
}

/* A line is "[<0>] name+0x10/0x80", and perhaps a module. */
static void make_chain(struct sleeper *sleeper, struct kallsyms *kallsyms)
{
	char *rest = sleeper->kernel_text, *line, *plus;
	u32 count = 0;

	sleeper->chain[count++] = PERF_CONTEXT_KERNEL;
	while (count <= RUBATO_STACK_DEPTH && (line = strsep(&rest, "\n")) && rest &&
	       (line = strchr(line, ' ')) && (plus = strchr(line, '+'))) {
		u64 start;

		*plus = '\0';
		start = kallsyms_address(kallsyms, line + 1);
		if (!start)
			break;
		sleeper->chain[count++] = start + strtoull(plus + 1, NULL, 16);
	}
	sleeper->chain[count++] = PERF_CONTEXT_USER;
	if (sleeper->sample.ip)
		sleeper->chain[count++] = sleeper->sample.ip;
	sleeper->sample.chain = sleeper->chain;
	sleeper->sample.chain_count = count;
}

struct sleeper *sleeper_read(struct thread_id id, struct kallsyms *kallsyms)
{
	struct sleeper *sleeper = calloc(1, sizeof(*sleeper));

	if (!sleeper)
		return NULL;
	sleeper->errand = (struct errand){ read_stacks, discard, ERRAND_PROCESS(id.pid) };
	sleeper->id = id;
	sleeper->sample = (struct sample){ .time = clock_ns(CLOCK_BOOTTIME),
					   .local_pid = id.pid,
					   .registers = sleeper->registers };
	read_state(sleeper);
	if (!sleeper->is_asleep) {
		free(sleeper);
		return NULL;
	}
	if (!errand_run(&sleeper->errand))
		return NULL;
	make_chain(sleeper, kallsyms);
	return sleeper;
}
