// SPDX-License-Identifier: MIT
/*
 * tell-reasons TRACE prints what the model makes of each sleep, theft and kill, a line for each:
 * task, kind, nanoseconds, syscall, reason, intent, subject, phrase, author and waker.
 */
#include <err.h>

#include "consumer/model/files/files.h"

static void tell_note(const struct note *note, const struct who *author)
{
	printf("%s\t%s\t%s\t", note->subject ?: "", note->phrase ?: "", author->comm ?: "");
}

static void on_wait(void *self, const struct wait *wait)
{
	static const char *const kinds[WAIT_KINDS] = {
		[WAIT_SLEEP] = "sleep",
		[WAIT_BLOCKED] = "blocked",
		[WAIT_DISK] = "disk",
		[WAIT_INTERRUPTED] = "theft",
	};
	static const char *const reasons[REASONS] = {
		[REASON_NONE] = "",	      [REASON_FAULT] = "fault",
		[REASON_SWAP] = "swap",	      [REASON_MEMORY_LIMIT] = "memory-limit",
		[REASON_DIRTY] = "dirty",     [REASON_IO_LIMIT] = "io-limit",
		[REASON_STOPPED] = "stopped", [REASON_NETWORK] = "network",
		[REASON_STEAL] = "steal",     [REASON_OOM] = "oom",
		[REASON_GPU] = "gpu",
	};
	static const char *const intents[] = {
		[INTENT_UNSURE] = "",	  [INTENT_CHOICE] = "choice", [INTENT_LOCK] = "lock",
		[INTENT_REPLY] = "reply", [INTENT_CHILD] = "child",
	};

	if (wait->kind == WAIT_RUNNABLE)
		return;
	printf("%s\t%s\t%llu\t%s\t%s\t%s\t", wait->actor->who.comm, kinds[wait->kind],
	       (unsigned long long)when_length(&wait->when), wait->call ?: "",
	       reasons[wait->reason],
	       wait->intent < ARRAY_SIZE(intents) ? intents[wait->intent] : "other");
	tell_note(&wait->note, &wait->author);
	printf("%s\n", wait->waker.task.comm ?: "");
}

static void on_settled(void *self, const struct settled *settled)
{
	on_wait(self, settled->wait);
}

static void on_kill(void *self, const struct kill *kill)
{
	printf("%s\tkill\t0\t\toom\t\t", kill->victim.comm);
	tell_note(&kill->note, &kill->author);
	putchar('\n');
}

int main(int argc, char **argv)
{
	CLEANUP(map) struct map texts = { 0 };
	struct rubato_trace *trace;
	struct model *model;

	if (argc != 2 || trace_open((const char *const *)argv + 1, 1, &trace, NULL))
		errx(2, "give a trace");
	if (model_new(trace, NULL, &texts, &model))
		errx(1, "cannot make a model");
	files_follow(model);
	model->parts |= PART_ABSENCES;
	model_listen(model, settled, on_settled, NULL);
	model_listen(model, theft, on_wait, NULL);
	model_listen(model, kill, on_kill, NULL);
	if (model_run(model, (struct progress_report){ 0 }))
		errx(1, "cannot read the trace");
	model_free(model);
	rubato_trace_close(trace);
	return 0;
}
