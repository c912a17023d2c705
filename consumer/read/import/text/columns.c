// SPDX-License-Identifier: MIT
/*
 *	bash-173   (    173) [001] d..2.   8.805591: sched_switch: ...
 *	bash-173     1d..2. 8805591us+: sched_switch: ...
 *
 * The tgid and the flags are optional. The second is the latency format.
 */
#include "consumer/read/import/text/columns.h"

#include "common/payload.h"
#include "consumer/read/import/import.h"
#include "consumer/read/import/text/scan.h"

#define NS_PER_S 1000000000ULL
#define FRACTION_DIGITS 9
/* A task's name and an instance's, with their padding. */
#define COMM_COLUMN_MAX 300

static bool scan_id(const char **at, s32 *id)
{
	u64 number;

	if (!scan_digits(at, 10, &number) || number > INT32_MAX)
		return false;
	*id = (s32)number;
	return true;
}

static bool scan_tgid(const char **at, struct columns *columns)
{
	scan_spaces(at);
	if (!scan_text(at, "("))
		return true;
	scan_spaces(at);
	if (!scan_id(at, &columns->pid))
		*at += strspn(*at, "-");
	if (!scan_text(at, ")"))
		return false;
	scan_spaces(at);
	return true;
}

static bool scan_cpu(const char **at, struct columns *columns)
{
	bool has_brackets = scan_text(at, "[");
	u64 cpu;

	if (!scan_digits(at, 10, &cpu) || cpu >= IMPORT_CPUS_MAX)
		return false;
	columns->cpu = cpu;
	return has_brackets ? scan_text(at, "]") : **at != ' ';
}

/* The letter for the context has no fixed place, but no other column uses its letters. */
static void scan_flags(const char **at, struct columns *columns)
{
	if (is_digit(**at))
		return;
	columns->context = RUBATO_WAKER_TASK;
	for (; is_word_char(**at) || **at == '.'; ++*at) {
		if (**at == 's')
			columns->context = RUBATO_WAKER_SOFTIRQ;
		else if (**at == 'h' || **at == 'H')
			columns->context = RUBATO_WAKER_HARDIRQ;
		else if (**at == 'z' || **at == 'Z')
			columns->context = RUBATO_WAKER_NMI;
	}
	scan_spaces(at);
}

static enum line_kind scan_time(const char **at, u64 *time)
{
	const char *start;
	u64 whole, fraction;

	if (!scan_digits(at, 10, &whole))
		return LINE_UNREADABLE;
	if (scan_text(at, ":"))
		return LINE_UNTIMED;
	if (scan_text(at, "us")) {
		/* A sign for the time until the next event. */
		*at += **at && **at != ':';
		*time = whole * 1000;
		return whole < INT64_MAX / 1000 && scan_text(at, ":") ? LINE_EVENT :
									LINE_UNREADABLE;
	}
	if (whole >= INT64_MAX / NS_PER_S || !scan_text(at, "."))
		return LINE_UNREADABLE;
	start = *at;
	if (!scan_digits(at, 10, &fraction) || *at - start > FRACTION_DIGITS)
		return LINE_UNREADABLE;
	for (size_t digits = *at - start; digits < FRACTION_DIGITS; digits++)
		fraction *= 10;
	*time = whole * NS_PER_S + fraction;
	return scan_text(at, ":") ? LINE_EVENT : LINE_UNREADABLE;
}

/* `trace-cmd report --ts-diff` adds the time since the last event. */
static void skip_difference(const char **at)
{
	const char *next = *at;
	u64 difference;

	if (scan_text(&next, "(+") && scan_digits(&next, 10, &difference) && scan_text(&next, ")"))
		*at = next;
	scan_spaces(at);
}

static enum line_kind read_from_tid(const char *at, struct columns *columns)
{
	enum line_kind kind;

	columns->pid = columns->context = -1;
	if (!scan_id(&at, &columns->tid) || !scan_spaces(&at))
		return LINE_UNREADABLE;
	/* Kernels have had the tgid on either side of the CPU. */
	if (!scan_tgid(&at, columns) || !scan_cpu(&at, columns) || !scan_tgid(&at, columns))
		return LINE_UNREADABLE;
	scan_flags(&at, columns);
	kind = scan_time(&at, &columns->time);
	scan_spaces(&at);
	skip_difference(&at);
	columns->rest = at;
	return kind;
}

static void take_comm(const char *start, const char *end, struct columns *columns)
{
	/* trace-cmd puts an instance's name before it. */
	const char *colon = memmem(start, end - start, ": ", 2);

	if (colon && end - start >= RUBATO_COMM_SIZE)
		start = colon + 1;
	scan_spaces(&start);
	columns->comm = start;
	columns->comm_length = strncmp(start, "<...>-", strlen("<...>-")) ? end - start : 0;
}

/* A task's name may have any characters, so each dash is tried as the one before the tid. */
static enum line_kind read_event(const char *line, struct columns *columns)
{
	for (const char *dash = line; (dash = strchr(dash, '-')); dash++) {
		enum line_kind kind;

		if (dash - line > COMM_COLUMN_MAX)
			break;
		kind = read_from_tid(dash + 1, columns);
		if (kind == LINE_UNREADABLE)
			continue;
		take_comm(line, dash, columns);
		return kind;
	}
	return LINE_UNREADABLE;
}

/* "CPU:1 [LOST 5 EVENTS]", or from trace-cmd "CPU:1 [5 EVENTS DROPPED]". The count is optional. */
static bool read_loss(const char *line, struct columns *columns)
{
	const char *at = strstr(line, "CPU:");
	u64 cpu;

	if (!at || !scan_text(&at, "CPU:") || !scan_digits(&at, 10, &cpu) ||
	    cpu >= IMPORT_CPUS_MAX || !scan_text(&at, " ["))
		return false;
	columns->cpu = cpu;
	scan_text(&at, "LOST ");
	if (!scan_digits(&at, 10, &columns->missing) || columns->missing > INT64_MAX)
		columns->missing = IMPORT_LOST_UNKNOWN;
	scan_spaces(&at);
	return scan_text(&at, "EVENTS]") || scan_text(&at, "EVENTS DROPPED]");
}

/* "entries-in-buffer/entries-written: 10/15", or in the latency format "us, #10/15, CPU#0". */
static bool read_totals(const char *line, struct columns *columns)
{
	const char *at = strstr(line, "entries-written: ") ?: strstr(line, "us, #");
	u64 kept, written;

	if (!at)
		return false;
	at += strcspn(at, "0123456789");
	if (!scan_digits(&at, 10, &kept) || !scan_text(&at, "/") ||
	    !scan_digits(&at, 10, &written) || written > INT64_MAX)
		return false;
	columns->missing = written > kept ? written - kept : 0;
	return true;
}

static bool is_blank(const char *at)
{
	scan_spaces(&at);
	return !*at;
}

static bool is_remark(const char *at)
{
	u64 number;

	if (scan_text(&at, "CPU "))
		return scan_digits(&at, 10, &number) && scan_text(&at, " is empty");
	if (scan_text(&at, "cpus=") || scan_text(&at, "version = "))
		return scan_digits(&at, 10, &number) && is_blank(at);
	return !*at || *at == '#' || scan_text(&at, "capturing trace...") || !strcmp(at, "done");
}

enum line_kind columns_read(const char *line, struct columns *columns)
{
	enum line_kind kind;

	scan_spaces(&line);
	kind = read_event(line, columns);
	if (kind != LINE_UNREADABLE)
		return kind;
	if (scan_text(&line, "=>")) {
		scan_spaces(&line);
		columns->rest = line;
		return LINE_FRAME;
	}
	if (read_loss(line, columns))
		return LINE_LOSS;
	if (*line == '#' && read_totals(line, columns))
		return LINE_TOTALS;
	if (!strncmp(line, "# tracer: ", strlen("# tracer: ")) || !strcmp(line, "TRACE:"))
		return LINE_HEADING;
	return is_remark(line) ? LINE_REMARK : LINE_UNREADABLE;
}
