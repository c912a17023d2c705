// SPDX-License-Identifier: MIT
#include "daemon/cli/read/sql/shell.h"

#include <ctype.h>
#include <sys/param.h>

#include "consumer/base/text/value.h"
#include "consumer/present/export/file.h"
#include "consumer/present/rows/rows.h"
#include "consumer/present/text/frames.h"
#include "consumer/present/text/hint.h"
#include "daemon/base/message.h"
#include "daemon/cli/read/listing.h"
#include "daemon/cli/read/print_stretches.h"

volatile sig_atomic_t shell_interrupted;

static int begin_rows(struct sql_sink *sink, const char *const *names, int count)
{
	struct shell *shell = (struct shell *)sink;
	CLEANUP(free) struct rows_cell *cells = calloc(count, sizeof(*cells));

	shell->rows = cells ? rows_new(shell->format, names, count, &shell->output) : NULL;
	if (!shell->rows)
		return -ENOMEM;
	shell->cells = TAKE(cells);
	shell->width = count;
	return 0;
}

static struct rows_cell convert(const struct sql_cell *cell)
{
	switch (cell->kind) {
	case SQL_INTEGER:
		return (struct rows_cell){ ROWS_SIGNED, .integer = cell->integer };
	case SQL_REAL:
		return (struct rows_cell){ ROWS_REAL, .real = cell->real };
	case SQL_TEXT:
		return (struct rows_cell){ ROWS_STRING, .text = cell->text, cell->length };
	case SQL_BLOB:
		return (struct rows_cell){ ROWS_BYTES, .text = cell->text, cell->length };
	default:
		return (struct rows_cell){ ROWS_NULL };
	}
}

static int put_row(struct sql_sink *sink, const struct sql_cell *cells)
{
	struct shell *shell = (struct shell *)sink;

	for (int i = 0; i < shell->width; i++)
		shell->cells[i] = convert(&cells[i]);
	return rows_put(shell->rows, shell->cells);
}

/* JSON that lacks rows is left open, so that no script takes it for the answer. */
static int end_rows(struct sql_sink *sink, bool is_whole)
{
	struct shell *shell = (struct shell *)sink;
	int ret = is_whole ? rows_end(shell->rows) : rows_flush(shell->rows);

	rows_free(TAKE(shell->rows));
	free(TAKE(shell->cells));
	return ret;
}

int shell_run(struct shell *shell, const char *text, struct error *error)
{
	return sql_run(shell->sql, text, &shell->sink, error);
}

static void cleanup_shell(struct shell *shell)
{
	sql_close(shell->sql);
	outbuf_release(&shell->output);
	cleanup_reading_close(&shell->reading);
}

static void show_field(struct outbuf *output, const struct rubato_item *event, u32 index)
{
	const struct schema_field *field = &event->type->class->fields[index];
	char *to = outbuf_reserve(output, hint_size(field) + FRAMES_SYMBOL_SIZE);
	u64 value = field_number(event, index);

	if (!to)
		return;
	outbuf_commit(output, field->display == SCHEMA_SYMBOL ?
				      frames_put_symbol(to, event, value) :
				      put_hinted(to, field, value));
}

static void warn(void *reading, const char *text, bool is_damage)
{
	if (is_damage)
		reading_warn(reading, text);
	else
		message("warning: %s", text);
}

static int start_sql(struct shell *shell, int argc, char **argv, struct error *error)
{
	CLEANUP(print_stretches) struct print_stretches stretches = { 0 };
	struct reading *reading = &shell->reading;
	const struct rubato_selection *selection = reading->selection;
	const struct rubato_trace *trace = reading->trace;
	struct sql_request request = {
		.trace = trace,
		.selection = selection,
		.start = MAX(reading->start, selection->since),
		.end = selection->has_until ? MIN(trace->end, selection->until) : trace->end,
		.paths = (const char *const *)argv,
		.path_count = argc,
		.interrupted = &shell_interrupted,
		.show = show_field,
		.warn = warn,
		.context = reading,
	};
	int ret = print_stretches_find(&stretches, reading, false);

	if (ret)
		return error_errno(error, ret, "cannot read the frequency channel");
	print_stretches_until(&stretches, UINT64_MAX, NULL);
	if (!argc && trace->source_count == 1) {
		request.paths = (const char *const *)&trace->sources[0]->name;
		request.path_count = 1;
	}
	return sql_open(&request, &shell->sql, error);
}

/* No running trace's name has these characters, and a file of that name comes first. */
static bool is_query(const char *operand)
{
	bool is_dot_command = *operand == '.' && isalpha((u8)operand[1]) && !strchr(operand, '/');

	if (!is_dot_command && !strpbrk(operand, " \t\r\n(;"))
		return false;
	return access(operand, F_OK) != 0;
}

/* Leaves the traces among the operands. */
static int take_query(int *argc, char **argv, const char **query, struct error *error)
{
	int traces = 0;

	for (int i = 0; i < *argc; i++) {
		if (!strcasecmp(argv[i], "select") && access(argv[i], F_OK)) {
			error_usage(error, "the query has come apart into words");
			return error_remedy(error, "put it in quotes: rubato sql 'SELECT ...'");
		}
		if (!is_query(argv[i])) {
			argv[traces++] = argv[i];
			continue;
		}
		if (*query) {
			error_usage(
				error,
				"neither '%s' nor '%s' is a file, and only one can be the query",
				*query, argv[i]);
			return error_remedy(error, "put ; between the statements of one query");
		}
		*query = argv[i];
	}
	*argc = traces;
	return *query ? value_check_quotes(*query, error) : 0;
}

static int check_settings(const struct sql_settings *settings, int *format, struct error *error)
{
	if (settings->format && settings->output) {
		error_usage(error, "-o writes a database, which has no --format");
		return error_remedy(error, "for rows in a file, use > FILE");
	}
	if (settings->force && !settings->output)
		return error_usage(error, "--force needs -o FILE");
	if (settings->format &&
	    value_parse_choice(settings->format, rows_format_names, format, error))
		return error_prefix(error, "--format");
	return 0;
}

static bool reads_standard_input(int argc, char **argv)
{
	for (int i = 0; i < argc; i++)
		if (!strcmp(argv[i], "-"))
			return true;
	return false;
}

static bool is_database(const char *head, size_t size)
{
	static const char magic[] = "SQLite format 3";

	return size >= sizeof(magic) && !memcmp(head, magic, sizeof(magic));
}

static void interrupt(int number)
{
	shell_interrupted = true;
}

void shell_catch(int number)
{
	sigaction(number, &(struct sigaction){ .sa_handler = interrupt }, NULL);
}

static int save(struct shell *shell, const struct sql_settings *settings, const char *query,
		struct error *error)
{
	const struct export_job place = { .path = settings->output,
					  .owner = folder_sudo_owner(),
					  .force = settings->force };
	CLEANUP(export_file) struct export_file file = { 0 };
	u64 rows;

	if (export_file_open(&file, &place, is_database, error))
		return error_code(error);
	if (!file.temporary)
		return error_usage(error, "a database needs a plain file, which '%s' is not",
				   place.path);
	/* So that the unfinished file is removed. */
	shell_catch(SIGINT);
	shell_catch(SIGTERM);
	if (sql_save(shell->sql, query, file.temporary, &rows, error))
		return error_code(error);
	if (export_file_finish(&file, error))
		return error_code(error);
	message("wrote %s %s to %s", value_count(rows).text, rows == 1 ? "row" : "rows",
		place.path);
	return 0;
}

int shell_main(const struct sql_settings *settings, int argc, char **argv, struct error *error)
{
	CLEANUP(shell)
	struct shell shell = { { begin_rows, put_row, end_rows }, .output.fd = STDOUT_FILENO };
	const char *query = NULL;
	int ret;

	if (check_settings(settings, &shell.format, error) ||
	    take_query(&argc, argv, &query, error))
		return error_code(error);
	if (!query && !settings->output && reads_standard_input(argc, argv))
		return error_usage(error,
				   "standard input has the trace, so the query must be given");
	shell.reading.pairs = !query || sql_may_pair(query);
	if (reading_open(&shell.reading, &settings->reading, argc, argv, error) ||
	    start_sql(&shell, argc, argv, error))
		return error_code(error);
	/* A reader that has left, as `head` does, is no failure, even under pipefail. */
	signal(SIGPIPE, SIG_IGN);
	if (settings->output)
		ret = save(&shell, settings, query, error);
	else
		ret = prompt_run(&shell, query, error);
	ret = reading_end_output(&shell.output, ret, error);
	return ret ?: shell.reading.damaged;
}
