// SPDX-License-Identifier: MIT
#include "daemon/cli/read/sql/editor.h"

#include <string.h>

#if HAVE_EDIT
#include <histedit.h>
#include <locale.h>
#endif

#define HISTORY_SIZE 1000

struct editor {
	FILE *input;
	bool prompts;
	char *line;
	size_t capacity;
#if HAVE_EDIT
	EditLine *edit; /* or NULL */
	History *history;
	const char *prompt;
#endif
};

static ssize_t read_plainly(struct editor *editor, const char *prompt, const char **line)
{
	ssize_t length;

	if (editor->prompts)
		fputs(prompt, stderr);
	clearerr(editor->input);
	length = getline(&editor->line, &editor->capacity, editor->input);
	if (length < 0)
		return feof(editor->input) ? 0 : -errno;
	*line = editor->line;
	return length;
}

#if HAVE_EDIT

static const char *give_prompt(EditLine *edit)
{
	struct editor *editor;

	el_get(edit, EL_CLIENTDATA, &editor);
	return editor->prompt;
}

/* Without either of the two, lines are read plainly. */
static void start_editor(struct editor *editor)
{
	HistEvent event;

	setlocale(LC_CTYPE, "");
	editor->history = history_init();
	editor->edit = editor->history ? el_init("rubato", editor->input, stderr, stderr) : NULL;
	if (!editor->edit)
		return;
	history(editor->history, &event, H_SETSIZE, HISTORY_SIZE);
	history(editor->history, &event, H_SETUNIQUE, 1);
	el_set(editor->edit, EL_CLIENTDATA, editor);
	el_set(editor->edit, EL_PROMPT, give_prompt);
	el_set(editor->edit, EL_HIST, history, editor->history);
	el_set(editor->edit, EL_EDITOR, "emacs");
	el_set(editor->edit, EL_SIGNAL, 1);
	el_set(editor->edit, EL_BIND, "^R", "em-inc-search-prev", NULL);
	el_set(editor->edit, EL_BIND, "^W", "ed-delete-prev-word", NULL);
	el_set(editor->edit, EL_BIND, "\\e[3~", "ed-delete-next-char", NULL);
}

static void end_editor(struct editor *editor)
{
	if (editor->edit)
		el_end(editor->edit);
	if (editor->history)
		history_end(editor->history);
}

ssize_t editor_read(struct editor *editor, const char *prompt, const char **line)
{
	int count;

	if (!editor->edit)
		return read_plainly(editor, prompt, line);
	editor->prompt = prompt;
	*line = el_gets(editor->edit, &count);
	if (*line)
		return (ssize_t)strlen(*line);
	return count < 0 ? -errno : 0;
}

void editor_remember(struct editor *editor, const char *text)
{
	size_t length = strlen(text);
	CLEANUP(free) char *entry = strndup(text, length - (length && text[length - 1] == '\n'));

	if (editor->edit && entry)
		history(editor->history, &(HistEvent){ 0 }, H_ENTER, entry);
}

#else

static void start_editor(struct editor *editor)
{
}

static void end_editor(struct editor *editor)
{
}

ssize_t editor_read(struct editor *editor, const char *prompt, const char **line)
{
	return read_plainly(editor, prompt, line);
}

void editor_remember(struct editor *editor, const char *text)
{
}

#endif

struct editor *editor_new(FILE *input, bool prompts)
{
	struct editor *editor = calloc(1, sizeof(*editor));

	if (!editor)
		return NULL;
	*editor = (struct editor){ input, prompts };
	if (prompts && isatty(STDERR_FILENO))
		start_editor(editor);
	return editor;
}

void editor_free(struct editor *editor)
{
	if (!editor)
		return;
	end_editor(editor);
	free(editor->line);
	free(editor);
}
