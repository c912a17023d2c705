// SPDX-License-Identifier: MIT
#include "daemon/rubatod/traces/ini_file.h"

#include <fcntl.h>
#include <ini.h>
#include <string.h>
#include <sys/stat.h>

#include "consumer/base/cleanup.h"
#include "consumer/base/read_at.h"
#include "consumer/base/text/escape.h"
#include "consumer/base/text/value.h"

#define FILE_MAX (1U << 20)
#define LINE_BYTES 16384
#define BLANKS " \t"
#define UTF8_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\u00a0"

/* Only Debian's build of inih takes its settings at run time. */
/* NOLINTNEXTLINE(readability-redundant-declaration) */
extern int ini_max_line __attribute__((__weak__)); // NOLINT(*-redundant-declaration)

struct parse {
	struct ini_file *file;
	char *rest;
	struct error *error;
	int result;
	const char *assignment; /* the line that inih was last given, until it reports its key */
};

static int load(const char *path, char **text, struct error *error)
{
	CLEANUP(close) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	CLEANUP(free) char *bytes = NULL;
	struct stat status;
	size_t size;

	if (fd < 0 || fstat(fd, &status))
		return error_errno(error, -errno, "cannot open it");
	if (!S_ISREG(status.st_mode) || status.st_size > FILE_MAX)
		return error_usage(error, "it is no regular file of at most 1 MiB");
	bytes = calloc(1, status.st_size + 1);
	if (!bytes)
		return error_no_memory(error);
	size = read_at(fd, bytes, status.st_size, 0);
	if (size < status.st_size && errno)
		return error_errno(error, -errno, "cannot read it");
	if (strlen(bytes) != size) {
		error_usage(error, "it holds NUL bytes, as UTF-16 text does");
		return error_remedy(error, "save it as UTF-8");
	}
	*text = TAKE(bytes);
	return 0;
}

static char *trim(char *text)
{
	size_t length;

	text += strspn(text, BLANKS);
	for (length = strlen(text); length && strchr(BLANKS, text[length - 1]); length--)
		text[length - 1] = '\0';
	return text;
}

/* Text copied from a web page has no-break spaces. */
static void plain_spaces(char *text)
{
	for (const char *from = text; (*text = *from); text++, from++) {
		if (strncmp(from, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)))
			continue;
		*text = ' ';
		from += strlen(NO_BREAK_SPACE) - 1;
	}
}

static char *take_line(struct parse *parse)
{
	char *line = parse->rest, *end = line + strcspn(line, "\r\n");

	parse->rest = end + (strncmp(end, "\r\n", 2) ? !!*end : 2);
	*end = '\0';
	parse->file->line++;
	plain_spaces(line);
	return trim(line);
}

/* inih tells of a section only with its first key, and a trace needs no key. */
static int open_section(struct parse *parse, char *line)
{
	char *end = strchr(line, ']');

	if (!end)
		return error_usage(parse->error, "']' is missing after the name");
	*end = '\0';
	if (!strchr("#;", *trim(end + 1)))
		return error_usage(parse->error, "unexpected '%s' after ']'", trim(end + 1));
	return parse->file->section(parse->file, trim(line + 1), parse->error);
}

/* Gives inih the assignments, without their indent: it would take that for a continuation. */
static char *next_assignment(char *buffer, int size, void *argument)
{
	struct parse *parse = argument;

	if (parse->assignment) {
		error_usage(parse->error, "'%.60s' is neither [NAME] nor KEY = VALUE",
			    parse->assignment);
		parse->result = error_remedy(parse->error, "write a switch as 'KEY = yes', and "
							   "repeat a key to continue its list");
	}
	while (!parse->result && *parse->rest) {
		char *line = take_line(parse);

		if (*line == '[') {
			parse->result = open_section(parse, line);
		} else if (strchr("#;", *line)) {
			continue;
		} else if (snprintf(buffer, size, "%s", line) >= size) {
			parse->result = error_usage(parse->error,
						    "the line is longer than %d bytes", size - 1);
		} else {
			parse->assignment = line;
			return buffer;
		}
	}
	return NULL;
}

/* Drops a comment that is outside quotes, and then quotes that hold the whole value. */
static char *bare_value(char *value)
{
	char quote = 0, *at;

	for (at = value; *at; at++) {
		if (!quote && strchr("#;", *at) && strchr(BLANKS, at[-1]))
			break;
		if (*at == quote)
			quote = 0;
		else if (!quote && strchr("'\"", *at) && strchr(at + 1, *at))
			quote = *at;
	}
	*at = '\0';
	value = trim(value);
	at = *value && strchr("'\"", *value) ? strchr(value + 1, *value) : NULL;
	if (!at || at[1])
		return value;
	*at = '\0';
	return value + 1;
}

/* Takes the value from the line, since inih ends it at a ';' even inside quotes. */
static int take_key(void *argument, const char *section, const char *key, const char *value)
{
	struct parse *parse = argument;
	const char *bare = bare_value(strpbrk(TAKE(parse->assignment), "=:") + 1);

	if (escape_find_invalid(bare)) {
		error_usage(parse->error, "'%.80s' is not UTF-8", bare);
		parse->result = error_remedy(parse->error, "save the file as UTF-8");
		return true;
	}
	parse->result = value_check_quotes(value, parse->error) ?:
				parse->file->key(parse->file, key, bare, parse->error);
	return true;
}

int ini_file_read(const char *path, struct ini_file *file, struct error *error)
{
	CLEANUP(free) char *text = NULL;
	struct parse parse = { .file = file, .error = error };
	int ret = load(path, &text, error);

	if (ret)
		return ret;
	parse.rest = text + (strncmp(text, UTF8_MARK, strlen(UTF8_MARK)) ? 0 : strlen(UTF8_MARK));
	if (&ini_max_line)
		ini_max_line = LINE_BYTES;
	ini_parse_stream(next_assignment, &parse, take_key, &parse);
	return parse.result;
}
