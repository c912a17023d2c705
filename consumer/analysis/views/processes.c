// SPDX-License-Identifier: MIT
/* The view `processes`: who started whom, with which command line, and how each ended. */
#include <sys/wait.h>

#include "consumer/analysis/views/process_lives.h"
#include "consumer/analysis/views/view.h"

#define INDENT_MAX 12 /* levels; a deeper process states its depth */
#define LINE_END 34 /* the bytes that a shortened command line keeps at each end */

struct processes_view {
	struct view view;
	struct table *tree;
	struct table *path;
	struct process_lives lives;
};

/* By the numbers of x86 and Arm, whatever this machine's are. */
static const char *signal_name(struct report *report, int number)
{
	static const char *const names[] = {
		"0",	  "HUP",  "INT",    "QUIT", "ILL",   "TRAP", "ABRT", "BUS",
		"FPE",	  "KILL", "USR1",   "SEGV", "USR2",  "PIPE", "ALRM", "TERM",
		"STKFLT", "CHLD", "CONT",   "STOP", "TSTP",  "TTIN", "TTOU", "URG",
		"XCPU",	  "XFSZ", "VTALRM", "PROF", "WINCH", "IO",   "PWR",  "SYS",
	};

	if (number < (int)ARRAY_SIZE(names))
		return report_printf(report, "SIG%s", names[number]);
	return report_printf(report, "SIG%d", number);
}

static const char *character_start(const char *text, const char *at)
{
	while (at > text && (*at & 0xc0) == 0x80)
		at--;
	return at;
}

/* A long one loses its program's folder, and then its middle: the end often tells it apart. */
static void shorten(const char *command, char *to, size_t size)
{
	const char *slash = memrchr(command, '/', strcspn(command, " "));
	const char *head_end, *tail;

	if (strlen(command) >= size && slash)
		command = slash + 1;
	if (strlen(command) < size) {
		snprintf(to, size, "%s", command);
		return;
	}
	head_end = character_start(command, command + LINE_END);
	tail = character_start(command, command + strlen(command) - LINE_END);
	snprintf(to, size, "%.*s\u2026%s", (int)(head_end - command), command, tail);
}

static const char *indented_line(struct report *report, const struct process_node *process)
{
	bool parent_is_shown = process->above && process->above->depth + 1 == process->depth;
	/* The command's own mark takes up one level. */
	u32 level = MIN(process->level, INDENT_MAX) + (process->of_command && !process->is_command);
	char lead[16] = "", name[32] = "", line[2 * LINE_END + 8] = "";

	if (process->is_command)
		snprintf(lead, sizeof(lead), "$ ");
	else if (process->level > INDENT_MAX || (process->depth && !parent_is_shown))
		snprintf(lead, sizeof(lead), "(%u) ", process->depth);
	if (process->command)
		shorten(process->command, line, sizeof(line));
	/* Findings and other tables know it by that. */
	if (!strstr(line, process->comm))
		snprintf(name, sizeof(name), "[%s]%s", process->comm, *line ? " " : "");
	return report_printf(report, "%*s%s%s%s", 2 * (int)level, "", lead, name, line);
}

static void list_process(struct table *table, const struct process_node *process)
{
	const char *command = process->command, *signal = NULL, *outcome = NULL;
	bool has_code = process->exit_code != EXIT_CODE_UNKNOWN;
	bool exited = has_code && WIFEXITED(process->exit_code);
	struct report *report = table->report;
	int status = WEXITSTATUS(process->exit_code);

	if (exited)
		outcome = report_printf(report, "%d", status);
	else if (has_code)
		outcome = signal = signal_name(report, WTERMSIG(process->exit_code));
	else if (!process->end)
		outcome = "not seen";
	if (command)
		command = report_intern(report, command, strlen(command));
	ADD_CELLS(table, cell_number(process->pid),
		  cell_if(process->ppid >= 0, cell_number(process->ppid)),
		  cell_number(process->depth), cell_text(process->comm), cell_text(command),
		  cell_number(process->is_command),
		  cell_if(process->start, cell_number(process->start)),
		  cell_if(process->end, cell_number(process->end)),
		  cell_if(!process->lost, cell_ns(process->length_ns, process->error)),
		  cell_if(table->model->has.switches, cell_length(process->busy)),
		  cell_number(process->threads), cell_if(exited, cell_number(status)),
		  cell_text(signal), cell_text(outcome), cell_text(indented_line(report, process)));
}

static void finish(struct view *base)
{
	struct processes_view *view = (struct processes_view *)base;
	const struct process_node *process = NULL;

	model_fail(base->model, process_tree_arrange(&view->lives.tree, &process));
	for (; process; process = process_tree_next(process))
		list_process(view->tree, process);
	view->tree->output->row_total += view->lives.tree.omitted;
}

static const struct table_type tree = {
	"processes",
	"Processes",
	COLUMNS({ "pid", "Process", REPORT_ID }, { "ppid", "Parent", REPORT_ID, FOR_SCRIPTS },
		{ "depth", "Depth", REPORT_COUNT, FOR_SCRIPTS },
		{ "comm", "Name", REPORT_TEXT, FOR_SCRIPTS },
		{ "command", "Command", REPORT_TEXT, FOR_SCRIPTS },
		{ "is_command", "Recorded", REPORT_FLAG, FOR_SCRIPTS },
		{ "start", "Started at", REPORT_TIME },
		{ "end", "Ended at", REPORT_TIME, FOR_SCRIPTS },
		{ "duration_ns", "Took", REPORT_NS }, { "cpu_ns", "On a CPU", REPORT_NS },
		{ "threads", "Threads", REPORT_COUNT },
		{ "exit_status", "Status", REPORT_ID, FOR_SCRIPTS },
		{ "signal", "Signal", REPORT_TEXT, FOR_SCRIPTS },
		{ "outcome", "Exit", REPORT_TEXT, FOR_PEOPLE },
		{ "line", "Command", REPORT_TEXT, FOR_PEOPLE }),
};

/* The critical path */

static void list_path(struct processes_view *view, const struct actor *actor)
{
	const struct split *split;
	struct when life;

	split = paths_split_life(view->view.paths, actor, &life);
	for (const struct share *share = split->shares; share < split->shares + split->count;
	     share++)
		ADD_CELLS(view->path, cell_number(actor->who.pid),
			  cell_text(share->task.comm ?: "[others]"),
			  cell_if(share->task.serial, cell_number(share->task.tid)),
			  cell_text(cause_words[share->cause].word), cell_ns(share->ns, 0),
			  cell_percent(share->ns, when_length(&life)),
			  cell_text(spot_function(share->winner.spot)));
}

/* Of the recorded command; or of each selected process, if there is a selection. */
static void on_forget(void *self, struct actor *actor)
{
	struct processes_view *view = self;

	if (view->view.model->selector.by_task ?
		    actor->selected && actor->who.tid == actor->who.pid && !actor_is_idle(actor) :
		    actor->is_command)
		list_path(view, actor);
}

static const struct table_type path = {
	"processes.path",
	"The command's critical path",
	"duration_ns",
	COLUMNS({ "pid", "Of process", REPORT_ID }, TASK_COLUMNS, { "cause", "Cause", REPORT_TEXT },
		{ "duration_ns", "Time", REPORT_NS }, { "percent", "Share", REPORT_PERCENT },
		{ "function", "Above all in", REPORT_TEXT }),
};

static const char *start(struct view *base)
{
	struct processes_view *view = (struct processes_view *)base;

	if (!process_lives_listen(&view->lives, base->model, base->row_limit))
		return "-e 'sched_process_*'";
	view->tree = view_table(base, &tree);
	view->tree->output->comes_in_order = true;
	if (!base->model->has.switches || !base->model->has.wakeups)
		return NULL;
	view->path = view_table(base, &path);
	paths_listen(base->paths, base->model);
	model_listen(base->model, forget, on_forget, view);
	return NULL;
}

static void release(struct view *base)
{
	process_lives_release(&((struct processes_view *)base)->lives);
}

const struct view_type view_processes = { sizeof(struct processes_view), start, finish, release };
