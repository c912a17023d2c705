rubato.conf(5)

# NAME

rubato.conf - the traces that rubatod runs

# SYNOPSIS

_/etc/rubato/\*.conf_

# DESCRIPTION

*rubatod*(8) reads every file in the folder whose name ends in _.conf_ or
_.ini_ and does not start with a dot. Each section is one trace. Its keys are
the long options of *rubato start*, which *rubato*(1) describes.

```
# The last few seconds, and a snapshot whenever a task waits too long.
[flight]
mode = overwrite
buffer = 16M
trigger = span:wakeup && duration > 20ms
keep-size = 1G

# A week of programs and the files that they open.
[week]
events = sched_process_exec
events = sys_*_openat
output = /srv/traces/week
rotate-every = 1h
keep-for = 7d
hook = /usr/local/bin/upload --bucket "kernel traces"
```

After a change, run *rubatod --check* and then *rubato reload*.

# SYNTAX

*[*_NAME_*]*
	Begins a trace. A name has up to 63 ASCII letters, digits, '\_', '-' and
	'.', does not start with either of the last two, and is used once in all
	the files. A section with no keys records the default events.

_KEY_ *=* _VALUE_
	A colon will do for the equals sign, and '\_' for '-' in a key. A switch
	takes yes, no, true, false, on, off, 1 or 0.

	A value ends with its line. A key whose option may be repeated, such as
	*events*, *comm* or *trigger*, may be repeated here; any other is set
	once. Quotes around a whole value are dropped.

*#* or *;*
	Begins a comment, at the start of a line or after a blank, outside quotes.

Letter case does not matter in names, keys, events, units and choices: 64m, 64M
and 64MiB are the same size. In a time, m and M are both minutes, and a bare
number counts seconds.

Files are UTF-8, with or without a byte order mark, and with the line endings of
any system. Indents do not matter, and a no-break space counts as a space. A
file has at most 1 MiB, and a line 16 KiB (200 bytes with some builds of inih).

# DIFFERENCES FROM THE COMMAND LINE

*output* must be *exec:*_COMMAND_, *pci:*_ADDRESS_ or an absolute path, in which
no ~ or variable is expanded. The default is _/var/lib/rubato/NAME_. A series
that is already there is continued, and never replaced.

*only-command* is refused, since there is no command.

*comm* and *cgroup* take one name each time. A comma or a double quote in one is
refused, and so is a program's path as *comm*.

# RELOADING

A reload stops the traces whose section has gone, starts those that are not
running, and stops and starts those whose options now mean something else. A
change of spelling, comment or file touches nothing, and neither do traces from
*rubato start*.

If any file is faulty, no running trace is touched. When the daemon starts, it
runs the traces of the sound files all the same. *rubato status* names the fault
until the next reload.

What only starting can show, such as an output that cannot be created, leaves
that one trace *failed* in *rubato status*. The next reload tries it again. A
trace whose disk has no room starts all the same, and is unhealthy until it has.

# SEE ALSO

*rubato*(1), *rubatod*(8)
