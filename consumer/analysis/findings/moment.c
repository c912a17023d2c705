// SPDX-License-Identifier: MIT
/* Where to look for more about a finding. */
#include "consumer/analysis/findings/findings.h"
#include "consumer/read/import/frame.h"
#include "consumer/read/item/message.h"
#include "consumer/read/reader/reader.h"

#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%"
#define MARGIN_NS (100 * US)
#define MESSAGE_REACH_NS NS_PER_SECOND
#define MESSAGES_EACH 3 /* before a stall, within it, and after it */
#define MESSAGE_LENGTH_MAX 500

static void put_word(const char *word, FILE *out)
{
	bool plain = !word[strspn(word, PLAIN)];

	fprintf(out, " %s%s", plain ? "" : "'", *word == '-' && word[1] ? "./" : "");
	for (; *word; word++)
		fprintf(out, *word == '\'' ? "'\\%c'" : "%c", *word);
	fputs(plain ? "" : "'", out);
}

/* Whether all of the story happened on one CPU. */
static bool is_local(const struct stall *stall)
{
	const struct wait *wait = &stall->wait;

	if (wait->kind == WAIT_RUNNABLE)
		return wait->preempted && wait->queued.end == wait->when.end;
	return stall->kind->on_one_cpu;
}

static const char *print_command(struct findings *findings, const struct stall *stall)
{
	const struct report_request *request = findings->request;
	u64 start = stall->wait.when.start - MIN(stall->wait.when.start, MARGIN_NS);
	u64 end = MAX(stall->wait.when.end, stall->occasion_time) + MARGIN_NS;
	char *text = NULL;
	size_t length;
	FILE *out = open_memstream(&text, &length);

	if (out) {
		fputs("rubato print", out);
		for (size_t i = 0; i < request->path_count; i++)
			put_word(request->paths[i], out);
		fprintf(out, " --since %s --until %s", report_moment(NULL, start).text,
			report_moment(NULL, end).text);
		if (stall->limit_khz)
			fputs(" -e 'frequency:*,*'", out);
		else if (is_local(stall) && !findings->model->trace->log_count)
			fprintf(out, " --cpu %u", stall->wait.cpu);
		if (request->clock)
			fprintf(out, " --time %s", request->clock->style);
		findings->report->failed |= fclose(out) != 0;
	}
	return report_own(findings->report, text);
}

/* Every schema has the class rubato:printk, but no other tracer's file has such events. */
static bool has_messages(const struct rubato_trace *trace)
{
	if (trace->recording_count == 1 && trace->source_count && import_has_made(*trace->sources))
		return false;
	for (u32 i = 0; i < trace->type_count; i++)
		if (message_field(trace->types[i]->class) >= 0)
			return true;
	return false;
}

/* The last few before the stall, and the first few within it and after it. */
struct excerpt {
	struct {
		u64 time;
		s32 tid;
		char comm[RUBATO_COMM_SIZE + 1];
		char text[MESSAGE_LENGTH_MAX + 1];
	} parts[3][MESSAGES_EACH];
	size_t counts[3];
};

static void add_message(struct excerpt *excerpt, int part, const struct rubato_item *item)
{
	size_t at = excerpt->counts[part] % MESSAGES_EACH, length = item->text_length;

	if (part && excerpt->counts[part] == MESSAGES_EACH)
		return;
	excerpt->counts[part]++;
	length -= length && item->text[length - 1] == '\n';
	excerpt->parts[part][at].time = item->stamp.time;
	excerpt->parts[part][at].tid = item->task->tid;
	memcpy(excerpt->parts[part][at].comm, item->task->comm, sizeof(item->task->comm));
	*(char *)mempcpy(excerpt->parts[part][at].text, item->text,
			 MIN(length, MESSAGE_LENGTH_MAX)) = '\0';
}

static void publish(struct findings *findings, const struct excerpt *excerpt,
		    struct report_finding *finding)
{
	struct report *report = findings->report;

	finding->messages = report_own(report, calloc(ARRAY_SIZE(excerpt->parts) * MESSAGES_EACH,
						      sizeof(*finding->messages)));
	for (int part = 0; finding->messages && part < 3; part++) {
		size_t count = excerpt->counts[part];

		for (size_t i = count - MIN(count, MESSAGES_EACH); i < count; i++) {
			__auto_type message = &excerpt->parts[part][i % MESSAGES_EACH];

			finding->messages[finding->message_count++] = (struct report_message){
				message->time,
				{ message->tid, model_string(findings->model, message->comm) },
				model_string(findings->model, message->text)
			};
		}
	}
}

static bool involves(const struct stall *stall, s32 pid)
{
	struct who culprit = stall_culprit(stall);

	return (stall->victim.serial && stall->victim.pid == pid) ||
	       (culprit.serial && culprit.pid == pid);
}

/* Those of the victim's and the culprit's processes, if they have any. */
static int find_messages(struct findings *findings, const struct stall *stall,
			 struct report_finding *finding)
{
	CLEANUP(rubato_selection_free) struct rubato_selection *selection = rubato_selection_new();
	CLEANUP(free) struct excerpt *any = calloc(2, sizeof(*any));
	CLEANUP(rubato_reader_free) struct rubato_reader *reader = NULL;
	const struct wait *wait = &stall->wait;
	const struct rubato_item *item;
	struct excerpt *own;
	int ret;

	if (!selection || !any || rubato_selection_add_events(selection, MESSAGE_GLOBS))
		return -ENOMEM;
	own = any + 1;
	selection->since = wait->when.start - MIN(wait->when.start, MESSAGE_REACH_NS);
	selection->until = wait->when.end + MESSAGE_REACH_NS;
	selection->has_until = true;
	ret = rubato_reader_new(findings->model->trace, selection, &reader);
	while (!ret && own->counts[2] < MESSAGES_EACH &&
	       (ret = rubato_reader_next(reader, &item)) > 0) {
		int part = (item->stamp.time > wait->when.start) +
			   (item->stamp.time >= wait->when.end);

		ret = 0;
		if (item->kind != RUBATO_ITEM_EVENT || !item->text)
			continue;
		add_message(any, part, item);
		if (involves(stall, item->task->pid))
			add_message(own, part, item);
	}
	publish(findings, own->counts[0] || own->counts[1] || own->counts[2] ? own : any, finding);
	return ret;
}

void moment_describe(struct findings *findings, const struct stall *stall,
		     struct report_finding *finding)
{
	finding->command = print_command(findings, stall);
	if (has_messages(findings->model->trace) && find_messages(findings, stall, finding))
		model_fail(findings->model, -ENOMEM);
}
