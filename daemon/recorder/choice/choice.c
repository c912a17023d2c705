// SPDX-License-Identifier: MIT
/* Choosing the recorder. */
#include "consumer/base/text/value.h"
#include "daemon/recorder/ftrace/open.h"
#include "daemon/recorder/module/diagnosis.h"
#include "daemon/recorder/module/module.h"
#include "daemon/recorder/recorder.h"

#define VARIABLE "RUBATO_RECORDER"

const char *const recorder_names[] = { "auto", "module", "ftrace", NULL };

int recorder_choose(enum recorder_kind wanted, struct error *error)
{
	const char *name = getenv(VARIABLE);
	int kind;

	if (wanted != RECORDER_AUTO || !name || !*name)
		return wanted;
	if (value_parse_choice(name, recorder_names, &kind, error))
		return error_prefix(error, VARIABLE);
	return kind;
}

static int open_module(struct recorder **recorder, struct error *error)
{
	int ret = module_open(recorder, error);

	if (ret && error)
		diagnosis_explain(error);
	return ret;
}

static int open_either(struct recorder **recorder, struct error *error)
{
	struct error obstacle = { 0 };

	if (!open_module(recorder, &obstacle))
		return 0;
	if (ftrace_open(recorder, NULL)) {
		if (error)
			*error = obstacle;
		return error_code(&obstacle);
	}
	snprintf((*recorder)->why_chosen, sizeof((*recorder)->why_chosen),
		 "recording with ftrace, as %.400s", obstacle.cause);
	return 0;
}

int recorder_open(enum recorder_kind wanted, struct recorder **recorder, struct error *error)
{
	int ret, kind = recorder_choose(wanted, error);

	if (kind < 0)
		return kind;
	if (kind == RECORDER_AUTO)
		ret = open_either(recorder, error);
	else if (kind == RECORDER_MODULE)
		ret = open_module(recorder, error);
	else
		ret = ftrace_open(recorder, error);
	if (!ret)
		ftrace_sweep();
	return ret;
}

int recorder_find(enum recorder_kind wanted, struct recorder **recorder)
{
	int ret, kind = recorder_choose(wanted, NULL);

	if (kind == RECORDER_FTRACE)
		return ftrace_open(recorder, NULL);
	ret = module_find(recorder);
	if (ret && kind == RECORDER_AUTO && !ftrace_open(recorder, NULL))
		return 0;
	return ret;
}

enum recorder_kind recorder_holding(const char *name)
{
	return ftrace_has_trace(name) ? RECORDER_FTRACE : RECORDER_MODULE;
}

int recorder_open_marks(u32 index)
{
	int fd = module_open_marks();
	bool has_module = fd != -ENOENT;

	if (has_module && !index)
		return fd;
	cleanup_close(&fd);
	if (recorder_choose(RECORDER_AUTO, NULL) == RECORDER_MODULE)
		return -ENOENT;
	return ftrace_open_marks(index - has_module);
}
