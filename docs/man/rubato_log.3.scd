rubato_log(3)

# NAME

rubato_log - log messages in binary, to be formatted when they are read

# SYNOPSIS

*\#include <rubato/log.h>*

*rubato_log*(int _level_, const char \*_format_, ...);++
*rubato_vlog*(int _level_, const char \*_format_, va_list _arguments_);++
void *rubato_vlog_at*(int _level_, const char \*_file_, int _line_, const char \*_format_, va_list _arguments_);++
*rubato_log_enabled*(int _level_);

int *rubato_log_open*(const char \*_path_);++
int *rubato_log_open_ring*(const char \*_path_, uint64_t _size_);++
int *rubato_log_open_fd*(int _fd_);++
int *rubato_log_rotate*(const char \*_old_path_);++
int *rubato_log_flush*(void);++
int *rubato_log_close*(void);

void *rubato_log_set_level*(int _level_);++
int *rubato_log_get_level*(void);++
uint64_t *rubato_log_lost*(void);

*rubato_span_begin*(const char \*_name_);++
*rubato_span_end*(void);++
*rubato_instant*(const char \*_name_);++
*rubato_counter*(const char \*_name_, int64_t _value_);++
*rubato_spans_enabled*(void);

cc program.c $(pkg-config --cflags --libs rubato-log)

# DESCRIPTION

*rubato_log*() takes what *printf*(3) takes, and stores the time and the raw
arguments. *rubato print* makes the text. If no log is open, or _level_ is above
the current one, the arguments are not evaluated. A message with *%n* is stored
as its format after "(%n refused)", and nothing is written through the pointer.

*rubato_vlog*() and *rubato_vlog_at*() do the same for a wrapper, more slowly.
*rubato_log_enabled*() says whether a message of that level would be stored.

*rubato_log_open*()
	Starts the process's one log, which its threads and forked children share.
	It ends at *execve*(2). The file is readable only by its owner. One that has
	content is first renamed to _path_.old, in place of any earlier such file.
	If that one is still being written, it is kept as _path_.old._N_, with the
	first free number.
	A message is in the file when the call that logs it returns.

*rubato_log_open_ring*()
	The same, but it keeps only the newest _size_ bytes, which must be at least
	*RUBATO_LOG_RING_MIN* (65,536).

*rubato_log_open_fd*()
	Logs to a copy of _fd_: an empty file, a pipe or a socket. The last two get
	a thread's messages when its 4 KiB buffer fills or it ends, and those of all
	threads on *rubato_log_flush*(), *rubato_log_close*() and *exit*(3).

*rubato_log_rotate*()
	Renames the log to _old_path_, unless that is NULL. Then, if the log is no
	longer at its path, it goes on in a new file there, of the same kind. All
	threads and forked children follow. No message is lost, even if it fails.

*rubato_log_close*()
	Ends the log for this process. Other threads may be logging meanwhile. The
	next log that it opens counts the messages between as lost.

*rubato_log_set_level*()
	Levels run from 0 to *RUBATO_LOG_ALL* (255), which is the first setting.
	*RUBATO_LOG_EMERG*, *RUBATO_LOG_ALERT*, *RUBATO_LOG_CRIT*, *RUBATO_LOG_ERR*,
	*RUBATO_LOG_WARNING*, *RUBATO_LOG_NOTICE*, *RUBATO_LOG_INFO* and
	*RUBATO_LOG_DEBUG* are 0 to 7, as in *syslog*(3). *RUBATO_LOG_OFF* leaves
	out every message.

*rubato_log_lost*()
	How many messages the open log lacks, in all its processes: those that it
	could not store, and those that went when its file was truncated or deleted.

*rubato_span_begin*(), *rubato_span_end*(), *rubato_instant*(), *rubato_counter*()
	Spans nest: an end closes the innermost that its thread has begun. A _name_
	is any string, and its first 255 bytes are copied. Each process has its own
	counter of a name. Under *rubato record --* _COMMAND_ they go into that
	trace, and need no log. Otherwise they go into the open log, whatever its
	level. With neither, *rubato_spans_enabled*() is false and the arguments are
	not evaluated. They are safe in a signal handler.

All of these are safe in any thread and keep *errno*. Logging, rotating and
setting the level are also safe in a signal handler, except with a format that has to be
formatted at once: one with wide characters, the flags *'* or *I*, *%#m*, more
than 32 arguments, or a real number in a locale with a decimal comma.

# RETURN VALUE

Functions that can fail return 0 or a negative errno. *rubato_log_close*()
returns the first error that cost this process a message, such as *-ENOSPC*, or
*-ESTALE* if the file was deleted. Opening can also fail with:

*-EBUSY*
	A log is open already.

*-EEXIST*
	_fd_ is a file that is not empty, or is another program's log.

*-EINVAL*
	It is a terminal that is not in raw mode, or _size_ is too small.

*-ENODEV*
	A ring needs a file that can be mapped.

Rotating can fail as *rename*(2) and *open*(2) do, and with:

*-EBADF*
	No log is open.

*-EBUSY*
	_old_path_ is a log that is being written.

*-ENOTSUP*
	The log was opened by descriptor, or is no file that can be mapped.

# ENVIRONMENT

*RUBATO_SPANS*
	How to reach the recorder, which sets it. It is read as the library is
	loaded, and not in a set-user-ID program.

# NOTES

A log that is truncated, as by logrotate's *copytruncate*, starts anew in the
same file. One that is deleted starts anew at its path. Either way it counts the
earlier messages as overwritten.

The file is mapped into the program. So the library handles *SIGBUS*, and
unblocks it in the threads that log. Any *SIGBUS* that is not the log's goes to
the action that the program has set. If the program takes over or blocks the
signal later, the library takes it back within 10 ms, and before any message
that follows a pause of a millisecond.

# EXAMPLE

```
#include <rubato/log.h>

#define pr_debug(...) rubato_log(RUBATO_LOG_DEBUG, __VA_ARGS__)

int main(int argc, char **argv)
{
	if (rubato_log_open("example.log"))
		return 1;
	pr_debug("%s has %d arguments\\n", argv[0], argc - 1);
	return rubato_log_close() != 0;
}
```

# SEE ALSO

*rubato*(1), *librubato*(3), *printf*(3)
