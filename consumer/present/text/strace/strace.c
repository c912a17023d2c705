// SPDX-License-Identifier: MIT
/* The lines of calls. */
#include "consumer/present/text/hint.h"
#include "consumer/present/text/strace/lines.h"

#define FIRST_INTERNAL_ERROR 512 /* from here on a program never sees them */

static char *put_error(char *to, int number)
{
	const char *name = errno_name(number), *text = strerrordesc_np(number);

	if (!name)
		return to + sprintf(to, "-1 (errno %d)", number);
	to = stpcpy(stpcpy(to, number >= FIRST_INTERNAL_ERROR && strstr(name, "RESTART") ? "? " :
											   "-1 "),
		    name);
	return text ? put_literal(stpcpy(put_literal(to, " ("), text), ")") : to;
}

static char *put_result(char *to, struct strace *strace, const struct call *call,
			enum result_kind kind, const struct schema_table *flags)
{
	const struct schema_field field = { .display = SCHEMA_FLAGS, .table = flags, .size = 4 };
	s64 result = call->result;

	if (call_failed(result))
		return put_error(to, (int)-result);
	/* A 32-bit program's high address has been taken for a negative number. */
	if (kind == RESULT_ADDRESS)
		return put_hex(to, result < 0 ? (u32)result : (u64)result);
	if (kind == RESULT_MODE)
		return put_octal(to, result);
	if (kind == RESULT_FLAGS && flags && result) {
		to = put_literal(put_hex(to, result), " (flags ");
		return put_literal(put_hinted(to, &field, result), ")");
	}
	to = put_signed(to, result);
	if (kind == RESULT_DESCRIPTOR)
		return put_descriptor_name(to, strace->model, call->actor, (s32)result);
	return kind == RESULT_READY && !result ? put_literal(to, " (Timeout)") : to;
}

static char *put_duration(char *to, u64 ns)
{
	u32 fraction = ns % NS_PER_SECOND;

	to = put_literal(put_unsigned(put_literal(to, " <"), ns / NS_PER_SECOND), ".");
	*to++ = (char)('0' + fraction / 100000000);
	return put_literal(put_eight_digits(to, fraction % 100000000), ">");
}

/* The entry's text, in which what the exit has read takes the place of its pointer. */
static char *put_call(char *to, const struct caller *caller, const struct call_event *exit,
		      unsigned int pointed)
{
	u32 done = 0;

	for (u32 i = 0; pointed >> i; i++) {
		if (!(pointed & 1U << i) || !caller->ends[i])
			continue;
		to = put_bytes(to, caller->text.data + done, caller->starts[i] - done);
		to = put_pointed(to, exit, i);
		done = caller->ends[i];
	}
	to = put_bytes(to, caller->text.data + done, caller->remark - done);
	return put_literal(to, ") = ");
}

static char *put_entry_head(char *to, struct strace *strace, const struct caller *caller)
{
	struct rubato_item head;

	head.cpu = caller->cpu;
	head.stamp = caller->stamp;
	head.counter = caller->counter;
	head.task = &caller->task;
	return printer_put_head(to, strace->printer, &head);
}

static void tell_endless(struct strace *strace, const struct call *call, struct caller *caller)
{
	char *to = outbuf_reserve(strace->output, LINE_SIZE + caller->text.length);

	caller->is_told = true;
	if (!to || !call->when.counts)
		return;
	to = put_call(put_entry_head(to, strace, caller), caller, NULL, 0);
	outbuf_commit(strace->output, put_literal(to, "?\n"));
}

/* Room for what might be long would make the output flush at every line. */
static char *begin_in_scratch(struct strace *strace, size_t size)
{
	char *to = outbuf_reserve(&strace->scratch, size);

	if (!to)
		model_fail(strace->model, -ENOMEM);
	return to;
}

static void end_in_scratch(struct strace *strace, const char *end)
{
	outbuf_append(strace->output, strace->scratch.data, end - strace->scratch.data);
}

static void tell_headless(struct strace *strace, const struct call *call, const struct form *form,
			  const struct rubato_item *exit)
{
	char *to = begin_in_scratch(strace, form_size(form, exit));

	/* A new child's return is its parent's call. */
	if (!to || (form->habit.is_fork && !call->result))
		return;
	to = printer_put_head(to, strace->printer, exit);
	to = put_literal(put_opening(to, form->habit.name ?: call->syscall->name), "...) = ");
	to = put_result(to, strace, call, form->arguments.result, NULL);
	end_in_scratch(strace, put_literal(to, "\n"));
}

static void tell_whole(struct strace *strace, const struct call *call, const struct caller *caller,
		       const struct form *form, const struct rubato_item *exit)
{
	const struct call_event event = { strace->model, call->actor, exit, &form->habit };
	bool is_short = !form->pointed && caller->result != RESULT_DESCRIPTOR &&
			caller->result != RESULT_FLAGS;
	size_t remark = caller->text.length - caller->remark;
	char *to = is_short ? outbuf_reserve(strace->output, LINE_SIZE + caller->text.length) :
			      begin_in_scratch(strace, form_size(form, exit) + caller->text.length);

	if (!to)
		return;
	to = put_call(put_entry_head(to, strace, caller), caller, &event, form->pointed);
	to = put_result(to, strace, call, caller->result, caller->result_flags);
	if (remark)
		to = put_bytes(to, caller->text.data + caller->remark, remark);
	to = put_literal(put_duration(to, when_length(&call->when)), "\n");
	if (is_short)
		outbuf_commit(strace->output, to);
	else
		end_in_scratch(strace, to);
}

/* Not a subscription to the entries, which might come before the model's own. */
static void on_event(void *self, const struct event *event)
{
	struct actor *actor = event->actor;
	struct strace *strace = self;
	struct caller *caller;
	struct form *form;

	if (!actor || !actor->call.syscall || !event->item->stream)
		return;
	form = form_of(strace, event->item);
	if (!form || form->kind == FORM_OTHER)
		return;
	if (!entry_keep(strace, form, event))
		return model_fail(strace->model, -ENOMEM);
	if (actor->call.syscall->on_sockets)
		descriptors_take_entry(strace->model, actor, event->item);
	caller = caller_of(strace, actor);
	if (caller->result == RESULT_NEVER || !strace->model->has.call_exits)
		tell_endless(strace, &actor->call, caller);
	if (caller->result == RESULT_NEVER && !strace->has_exits)
		notices_tell_exit(strace, event, caller->status);
}

/* A thread that calls exec returns as its leader. */
static struct caller *find_caller(const struct strace *strace, const struct call *call)
{
	const struct actor *actor = call->actor;

	if (caller_of(strace, actor)->stamp.time != call->when.start)
		actor = actor_find(strace->model, &actor->successor);
	return actor && caller_of(strace, actor)->has_called ? caller_of(strace, actor) : NULL;
}

static void on_call(void *self, const struct call *call)
{
	struct strace *strace = self;
	bool is_headless = call->when.extent == EXTENT_HEADLESS;
	struct caller *caller = is_headless ? NULL : find_caller(strace, call);
	const struct rubato_item *exit;
	const struct form *form;

	if (!is_headless && (!caller || caller->is_told))
		return;
	if (!is_headless && call->when.extent != EXTENT_WHOLE)
		return tell_endless(strace, call, caller);
	exit = strace->model->event->item;
	if (call->syscall->on_sockets)
		descriptors_take_exit(strace->model, call, exit);
	form = call->when.counts ? form_of(strace, exit) : NULL;
	if (form && is_headless)
		tell_headless(strace, call, form, exit);
	else if (form)
		tell_whole(strace, call, caller, form, exit);
}

static void on_forget(void *self, struct actor *actor)
{
	struct caller *caller = caller_of(self, actor);

	outbuf_release(&caller->text);
	*caller = (struct caller){ 0 };
}

struct strace *strace_new(struct model *model, struct printer *printer, struct outbuf *output)
{
	struct strace *strace = malloc(sizeof(*strace));

	if (!strace)
		return NULL;
	*strace = (struct strace){ model, printer, output,
				   model_reserve(model, sizeof(struct caller), 0),
				   .scratch.fd = -1 };
	descriptors_follow(model);
	model_listen(model, event, on_event, strace);
	model_listen(model, call, on_call, strace);
	model_listen(model, forget, on_forget, strace);
	notices_bind(strace);
	return strace;
}

void strace_move(struct strace *strace, bool is_reopened)
{
	struct actor *actor;

	notices_bind(strace);
	if (!is_reopened)
		return;
	forms_release(strace);
	LIST_FOREACH(actor, &strace->model->actors, link)
		caller_of(strace, actor)->result_flags = NULL;
}

void strace_free(struct strace *strace)
{
	struct actor *actor;

	if (!strace)
		return;
	LIST_FOREACH(actor, &strace->model->actors, link)
		on_forget(strace, actor);
	forms_release(strace);
	outbuf_release(&strace->scratch);
	free(strace);
}
