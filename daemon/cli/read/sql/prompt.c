// SPDX-License-Identifier: MIT
/* Gathers lines into statements, and runs the commands that start with a dot. */
#include <sqlite3.h>

#include "consumer/base/text/nearest.h"
#include "consumer/base/text/value.h"
#include "consumer/present/rows/rows.h"
#include "daemon/base/message.h"
#include "daemon/cli/read/sql/editor.h"
#include "daemon/cli/read/sql/shell.h"

#define SPACES " \t\r\n"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct prompt {
	struct shell *shell;
	struct editor *editor;
	bool is_interactive;
	bool has_ended;
	struct outbuf pending; /* with a NUL after it, unless it is empty */
};

static void cleanup_prompt(struct prompt *prompt)
{
	editor_free(prompt->editor);
	outbuf_release(&prompt->pending);
}

/* It frees the text. */
static int run_made(struct prompt *prompt, char *text, struct error *error)
{
	int ret = text ? shell_run(prompt->shell, text, error) : error_no_memory(error);

	sqlite3_free(text);
	return ret;
}

static int list_tables(struct prompt *prompt, const char *glob, struct error *error)
{
	static const char query[] =
		"SELECT name FROM (SELECT * FROM sqlite_schema UNION ALL "
		"SELECT * FROM sqlite_temp_schema) WHERE type IN ('table', 'view') "
		"AND lower(name) GLOB '*' || lower(%Q) || '*' ORDER BY name";

	return run_made(prompt, sqlite3_mprintf(query, glob), error);
}

/* The condition is there to name the nearest tables, if this is none. */
static int list_columns(struct prompt *prompt, const char *table, struct error *error)
{
	static const char query[] = "SELECT name, type, hidden FROM pragma_table_xinfo(%Q) "
				    "WHERE NOT EXISTS (SELECT 1 FROM \"%w\" WHERE 0)";

	if (!*table)
		return error_usage(error, ".schema needs a table's name; .tables lists them");
	return run_made(prompt, sqlite3_mprintf(query, table, table), error);
}

static int set_format(struct prompt *prompt, const char *name, struct error *error)
{
	if (value_parse_choice(name, rows_format_names, &prompt->shell->format, error))
		return error_prefix(error, ".format");
	return 0;
}

static int quit(struct prompt *prompt, const char *argument, struct error *error)
{
	prompt->has_ended = true;
	return 0;
}

static int show_help(struct prompt *prompt, const char *argument, struct error *error);

static const struct {
	const char *name;
	const char *argument;
	const char *help; /* NULL for another name that sqlite3 has taught people */
	int (*run)(struct prompt *prompt, const char *argument, struct error *error);
} commands[] = {
	{ ".tables", "[TEXT]", "list the tables, or those with this in their names", list_tables },
	{ ".schema", "TABLE", "list a table's columns", list_columns },
	{ ".format", "FORMAT", "write rows as text, json or csv", set_format },
	{ ".help", "", "show this", show_help },
	{ ".quit", "", "leave, as Ctrl-D does", quit },
	{ ".mode", .run = set_format },
	{ ".exit", .run = quit },
};

static int show_help(struct prompt *prompt, const char *argument, struct error *error)
{
	puts("End a statement with ; and interrupt one with Ctrl-C.");
	for (size_t i = 0; commands[i].help; i++)
		printf("%-8s%-8s%s\n", commands[i].name, commands[i].argument, commands[i].help);
	fflush(stdout);
	return 0;
}

static int run_command(struct prompt *prompt, const char *line, struct error *error)
{
	CLEANUP(free) char *name = strdup(line);
	struct nearest nearest = { .typed = name };
	char *argument;

	if (!name)
		return error_no_memory(error);
	for (size_t length = strlen(name); strchr(SPACES ";", name[length - 1]);)
		name[--length] = '\0';
	argument = name + strcspn(name, SPACES);
	if (*argument)
		*argument++ = '\0';
	argument += strspn(argument, SPACES);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (!strcasecmp(name, commands[i].name))
			return commands[i].run(prompt, argument, error);
		nearest_offer(&nearest, commands[i].name);
	}
	error_usage(error, "there is no command '%s'", name);
	return nearest_remedy(&nearest, ".help lists them", error);
}

static int run_pending(struct prompt *prompt, struct error *error)
{
	if (!prompt->pending.length)
		return 0;
	prompt->pending.length = 0;
	editor_remember(prompt->editor, prompt->pending.data);
	return shell_run(prompt->shell, prompt->pending.data, error);
}

static int take_line(struct prompt *prompt, const char *line, size_t length, struct error *error)
{
	struct outbuf *pending = &prompt->pending;
	const char *start;

	if (strlen(line) != length)
		return error_usage(error, "the statements hold a NUL byte; are they in UTF-8?");
	if (!pending->length && !strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
		line += strlen(BYTE_ORDER_MARK);
	start = line + strspn(line, SPACES);
	if (!pending->length && (!*start || !strncmp(start, "--", 2)))
		return 0;
	if (!pending->length && *start == '.') {
		editor_remember(prompt->editor, line);
		return run_command(prompt, start, error);
	}
	if (pending->length + length > SQL_TEXT_MAX)
		return error_usage(error, "a statement is longer than 1 MiB");
	outbuf_append(pending, line, strlen(line) + 1);
	if (pending->failure)
		return error_no_memory(error);
	pending->length--;
	if (!strchr(line, ';') || !sqlite3_complete(pending->data))
		return 0;
	return run_pending(prompt, error);
}

static int take_next_line(struct prompt *prompt, struct error *error)
{
	const char *line;
	ssize_t length = editor_read(prompt->editor,
				     prompt->pending.length ? "   ...> " : "rubato> ", &line);

	shell_interrupted = false;
	if (length > 0)
		return take_line(prompt, line, length, error);
	if (prompt->is_interactive)
		fputc('\n', stderr);
	if (length == -EINTR) {
		prompt->pending.length = 0;
		return 0;
	}
	prompt->has_ended = true;
	if (length < 0)
		return error_errno(error, (int)length, "cannot read the statements");
	return run_pending(prompt, error);
}

/* At a terminal a mistake ends only its statement. */
static int converse(struct prompt *prompt)
{
	shell_catch(SIGINT);
	fputs("End statements with ; and leave with Ctrl-D. Try .tables, .schema waits or .help\n",
	      stderr);
	while (!prompt->has_ended && !prompt->shell->output.failure) {
		struct error error = { 0 };
		int ret = take_next_line(prompt, &error);

		if (!ret || prompt->shell->output.failure)
			continue;
		if (!error.code)
			error_set(&error, ret, "%s", strerror(-ret));
		message_error(&error);
		prompt->pending.length = 0;
	}
	return prompt->shell->output.failure;
}

int prompt_run(struct shell *shell, const char *text, struct error *error)
{
	CLEANUP(fclose) FILE *given = text ? fmemopen((char *)text, strlen(text), "r") : NULL;
	CLEANUP(prompt) struct prompt prompt = { shell, .pending.fd = -1 };
	int ret = 0;

	prompt.is_interactive = !text && isatty(STDIN_FILENO);
	prompt.editor = editor_new(given ?: stdin, prompt.is_interactive);
	if (!prompt.editor || (text && !given))
		return error_no_memory(error);
	if (prompt.is_interactive)
		return converse(&prompt);
	while (!ret && !prompt.has_ended)
		ret = take_next_line(&prompt, error);
	return ret;
}
