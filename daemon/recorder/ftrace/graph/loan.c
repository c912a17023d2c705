// SPDX-License-Identifier: MIT
#include "daemon/recorder/ftrace/graph/loan.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "daemon/recorder/ftrace/instance.h"

#define FOLDER "/run/rubato"
#define NOTES FOLDER "/graph"

/*
 * A note is three texts, each with its NUL: the file, what to put back, and what the file showed
 * after the change. The last is missing or empty if that is not known.
 */
static int add_text(int loan, const char *text)
{
	return write(loan, text, strlen(text) + 1) < 0 ? error_negative(-errno) : 0;
}

/* Truncating empties a list. */
static int write_setting(const char *file, const char *value)
{
	CLEANUP(close) int fd = openat(instance_open_root(), file, O_WRONLY | O_TRUNC | O_CLOEXEC);
	ssize_t written;

	if (fd < 0)
		return error_negative(-errno);
	/* A list takes a word at a time. */
	for (; *value; value += written) {
		written = write(fd, value, strlen(value));
		if (written <= 0)
			return error_negative(-errno);
	}
	return 0;
}

/* These change as a trace runs. */
static bool is_steady(const char *file)
{
	return strcmp(file, "tracing_on") != 0 && !strstr(file, "_pid");
}

int loan_set(int loan, const char *file, const char *value, const char *original)
{
	CLEANUP(free) char *shown = NULL;
	int ret = add_text(loan, file);
	bool is_known;

	if (!ret)
		ret = add_text(loan, original);
	if (ret)
		return ret;
	ret = write_setting(file, value);
	is_known = is_steady(file) && !tracefs_read(instance_open_root(), file, &shown, NULL);
	add_text(loan, is_known ? shown : "");
	return ret;
}

static const char *next_text(const char *text, const char *end)
{
	return text < end ? text + strlen(text) + 1 : end;
}

/* The latest first. */
static void undo(const char *file, const char *end)
{
	const char *original = next_text(file, end), *shown = next_text(original, end);
	CLEANUP(free) char *now = NULL;

	if (original >= end)
		return;
	undo(next_text(shown, end), end);
	if (shown >= end || !*shown || tracefs_read(instance_open_root(), file, &now, NULL) ||
	    !strcmp(now, shown))
		write_setting(file, original);
}

static int undo_all(int loan)
{
	CLEANUP(free) char *notes = NULL;
	size_t size;
	int ret = tracefs_read(AT_FDCWD, NOTES, &notes, &size);

	if (ret)
		return ret;
	undo(notes, notes + size);
	return ftruncate(loan, 0) ? error_negative(-errno) : 0;
}

static int take_notes(int flags)
{
	CLEANUP(close) int loan = open(NOTES, O_WRONLY | O_APPEND | O_CLOEXEC | flags, 0600);
	int ret;

	if (loan < 0)
		return error_negative(-errno);
	if (flock(loan, LOCK_EX | LOCK_NB))
		return -EBUSY;
	ret = undo_all(loan);
	return ret ? ret : TAKE_FD(loan);
}

int loan_begin(void)
{
	mkdir(FOLDER, 0755);
	return take_notes(O_CREAT);
}

void loan_end(int loan)
{
	if (loan < 0)
		return;
	undo_all(loan);
	close(loan);
}

void loan_recover(void)
{
	struct stat status;

	if (!stat(NOTES, &status) && status.st_size)
		loan_end(take_notes(0));
}
