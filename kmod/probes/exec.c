// SPDX-License-Identifier: GPL-2.0-only
/* The fast probe for exec, which writes the program's arguments as a shell would take them. */
#include <linux/binfmts.h>
#include <linux/mm.h>
#include <linux/uaccess.h>
#include <trace/events/sched.h>

#include "common/command_line.h"
#include "kmod/probes/probe.h"

struct scratch {
	struct {
		struct rubato_sched_process_exec head;
		char filename[RUBATO_PATH_MAX];
	} __packed record;
	char raw[RUBATO_ARGS_MAX + 1];
	char text[RUBATO_ARGS_MAX + 1];
};

/* Of the memory that exec has just filled. The environment begins at arg_end. */
static size_t read_arguments(char *raw, const struct mm_struct *mm)
{
	size_t size = min_t(size_t, mm->arg_end - mm->arg_start, RUBATO_ARGS_MAX);

	if (copy_from_user_nofault(raw, (const void __user *)mm->arg_start, size))
		return 0;
	raw[size] = '\0';
	return size;
}

/* Returns the length of the text. */
static u32 describe_arguments(struct scratch *scratch, const struct mm_struct *mm)
{
	size_t size = read_arguments(scratch->raw, mm);

	return rubato_command_line(scratch->text, scratch->raw, size,
				   size < mm->arg_end - mm->arg_start);
}

static void write_exec(const struct rubato_event *event, struct scratch *scratch, pid_t old_pid,
		       const char *filename)
{
	size_t length = strnlen(filename, RUBATO_PATH_MAX - 1);
	struct rubato_record record = {
		.id = event->id,
		.size = sizeof(scratch->record.head) + length + 1,
		.data = &scratch->record,
		.text = scratch->text,
		.text_length = describe_arguments(scratch, current->mm),
	};

	scratch->record.head.pid = current->pid;
	scratch->record.head.old_pid = old_pid;
	memcpy(scratch->record.filename, filename, length);
	scratch->record.filename[length] = '\0';
	rubato_event_submit(event, &record, 1, NULL);
}

/* Only a task calls exec, so nothing that interrupts this uses the scratch. */
static void on_exec(void *data, struct task_struct *task, pid_t old_pid, struct linux_binprm *bprm)
{
	struct rubato_probe_data *probe = data;

	preempt_disable_notrace();
	write_exec(&probe->event, this_cpu_ptr(probe->scratch), old_pid, bprm->filename);
	preempt_enable_notrace();
}

static void on_bare_exec(void *event, struct task_struct *task, pid_t old_pid,
			 struct linux_binprm *bprm)
{
	struct rubato_sched_process_exec exec = { task->pid, old_pid };

	rubato_event_write_text(event, &exec, sizeof(exec), bprm->filename, RUBATO_PATH_MAX - 1);
}

const struct rubato_probe rubato_exec_probes[] = {
	RUBATO_PROBE(sched_process_exec, on_bare_exec),
	RUBATO_PROBE_REVISION(sched_process_exec, on_exec, 1,
			      .scratch_size = sizeof(struct scratch)),
	{},
};
