// SPDX-License-Identifier: MIT
/* with-bpf ID COMMAND...: runs it while a BPF program that returns 0 is on that event of tracefs. */
#include <err.h>
#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int attach(int counter, enum bpf_prog_type type)
{
	static const struct bpf_insn code[] = { { BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0 },
						{ BPF_JMP | BPF_EXIT } };
	static union bpf_attr load = { .insn_cnt = 2 };
	int program;

	load.prog_type = type;
	load.insns = (uintptr_t)code;
	load.license = (uintptr_t) "MIT";
	program = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
	if (program < 0)
		err(1, "bpf");
	return ioctl(counter, PERF_EVENT_IOC_SET_BPF, program);
}

int main(int argc, char **argv)
{
	struct perf_event_attr event = { .type = PERF_TYPE_TRACEPOINT, .size = sizeof(event) };
	int counter;

	if (argc < 3)
		errx(2, "usage: with-bpf ID COMMAND...");
	event.config = strtoul(argv[1], NULL, 10);
	counter = syscall(SYS_perf_event_open, &event, -1, 0, -1, 0);
	/* The kernel takes the type that suits the event. */
	if (counter < 0 ||
	    (attach(counter, BPF_PROG_TYPE_TRACEPOINT) && attach(counter, BPF_PROG_TYPE_KPROBE)))
		err(1, "cannot attach to event %s", argv[1]);
	execvp(argv[2], argv + 2);
	err(127, "%s", argv[2]);
}
