librubato(3)

# NAME

librubato - read the traces of the Rubato kernel tracer

# SYNOPSIS

*\#include <rubato/rubato.h>*

cc program.c $(pkg-config --cflags --libs rubato)

# DESCRIPTION

The library merges a trace's CPUs in time order, in a few megabytes whatever
its length. The header gives each function's contract.

Functions that can fail return a negative errno and print nothing. Threads may
share an open trace, each with a reader of its own. Times are nanoseconds on
CLOCK_BOOTTIME. Names and text fields are bytes that the traced programs chose:
escape them before showing them.

*rubato_trace_open*(), *rubato_trace_close*()
	Open traces of one boot, folders of chunks and snapshots, and logs, as
	one trace. Of a trace only packet headers are read. Another tracer's file
	is converted whole into *TMPDIR*; for a _.dat_ file that starts a child
	process, which has ended when the call returns.
	They give *rubato_trace_events*(),
	*rubato_trace_lost*(), *rubato_trace_overwritten*(),
	*rubato_trace_cpu*(), *rubato_trace_start*() and *rubato_trace_end*().

*rubato_trace_cycles_to_time*(), *rubato_trace_time_to_cycles*()
	Convert between any value of a CPU's counter and time, in logarithmic
	time. The first also gives the error bound.

*rubato_selection_new*(), *rubato_selection_free*()
	Narrow the events with *rubato_selection_add_events*(),
	*rubato_selection_add_cpu*(), *rubato_selection_add_pid*() and
	*rubato_selection_add_comm*(). The glob "frequency:\*" asks for the
	frequency channel.

*rubato_reader_new*(), *rubato_reader_next*(), *rubato_reader_free*()
	Give the items, each valid until the next. *rubato_reader_seek*() goes to
	a time, *rubato_reader_count*() counts events, and
	*rubato_reader_attached*() gives the records attached to one.

*rubato_item_kind*()
	An item is an event, a stretch of lost or overwritten events, or damage.
	Damage does not end the reading: every sound packet is still given. The
	other *rubato_item* functions give its time, error bound, CPU and task.
	*rubato_item_text*() gives a message of *rubato_log*(3) as text.

*rubato_field_find*(), *rubato_field_count*(), *rubato_field_type*()
	Find an event's fields, for *rubato_field_integer*(),
	*rubato_field_real*(), *rubato_field_text*() and *rubato_field_array*().

# EXAMPLE

This prints the path of every *openat*(2).

```
#include <rubato/rubato.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	struct rubato_selection *opens = rubato_selection_new();
	const struct rubato_item *item;
	struct rubato_reader *reader;
	struct rubato_trace *trace;
	const char *path;
	char why[256];
	size_t length;
	int ret;

	if (rubato_trace_open((const char *const *)argv + 1, argc - 1,
			      &trace, why, sizeof(why))) {
		fprintf(stderr, "%s\\n", why);
		return 1;
	}
	if (!opens || rubato_selection_add_events(opens, "sys_enter_openat") ||
	    rubato_reader_new(trace, opens, &reader))
		return 1;
	while ((ret = rubato_reader_next(reader, &item)) > 0) {
		int field = rubato_field_find(item, "filename");

		if (rubato_item_kind(item) == RUBATO_ITEM_DAMAGE)
			fprintf(stderr, "%s\\n", rubato_item_message(item));
		else if (!rubato_field_text(item, field, &path, &length))
			printf("%.*s\\n", (int)length, path);
	}
	rubato_reader_free(reader);
	rubato_selection_free(opens);
	rubato_trace_close(trace);
	return ret < 0;
}
```

# SEE ALSO

*rubato*(1), *rubato_plugin*(3)
