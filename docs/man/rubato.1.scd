rubato(1)

# NAME

rubato - trace the Linux kernel, and read the traces

# SYNOPSIS

*rubato record* [_TRACE-OPTIONS_] [*--* _COMMAND_...]

*rubato* _COMMAND_ [_OPTIONS_]

*rubato* [_COMMAND_] *--help*

*rubato --version*

# DESCRIPTION

Rubato records kernel events into a buffer on each CPU and writes them out as a
trace: a folder of CTF 1.8 that *rubato print* and *babeltrace2*(1) both read.
Every event is either stored or counted as lost or overwritten. Where the kernel
withholds events and they cannot be counted, that stretch is marked as incomplete.

Recording needs root. It takes the module _rubato.ko_, which is loaded if it is
installed, and otherwise ftrace. Reading needs neither. Results go to standard output, and messages to
standard error.

# VALUES

Letter case does not matter in a unit or a choice.

_SIZE_
	Bytes, or a number with K, M, G or T. Every unit is a power of 1024, so
	64m, 64MB and 64MiB are the same. A trace's option refuses less than 4K,
	which is most likely a missing unit.

_TIME_
	Seconds, or numbers with ns, us, ms, s, m, h, d or w: 1.5s, 200ms, 1h30m.

_LIST_
	Numbers and ranges: 0,2-5.

_WHEN_
	Seconds since boot, as printed (12.5); +_TIME_ from the trace's start, or
	\-_TIME_ from its end; @_SECONDS_ since 1970; or a date and time, which is
	local unless it names a zone: '2025-03-14 09:30:00.25', 'Mar 14 9:30',
	09:30. What could mean two moments, such as 03/04/2025, is refused.

# RECORDING

## record [TRACE-OPTIONS] [-- COMMAND...]

Traces the whole system until _COMMAND_ ends, *--duration* passes, or SIGINT,
SIGTERM or SIGHUP arrives. It needs no daemon. Its last line gives the events
recorded, lost and overwritten, after advice on how to avoid any loss. It says
*incomplete* if more may be missing, and the lines before it say why.

_COMMAND_ starts once events are being recorded. It runs as the same user as
*rubato*, which *under sudo is root*. To run it as yourself:

	sudo rubato record -- sudo -u "$USER" make

A signal that ends the trace is passed on to _COMMAND_, and it gets SIGTERM when
*--duration* has passed. *record* then waits for it.

If the output fails or reaches the disk's reserve, *record* says so, keeps what
fits in the buffers and tries again each second. What it still cannot write at
the end is counted as lost, in the trace too, and the exit status reports a
failure.

## doctor

Says what stops tracing on this machine, and the remedy. It checks privilege,
lockdown, containers, Secure Boot signing, the module, the kernel's headers and
tracefs, and loads the module if it is installed. It then lists the counters,
and says why one is the default. The exit status is 1 if tracing cannot work.

*--format* text|json
	Without the module, its problems are warnings if the ftrace recorder works.
	JSON has *can_trace*, *recorder*, *checks*, *counters*, *default_counter* and
	*default_counter_reason*.

## Trace options

*-e*, *--events* _GLOB_[,_GLOB_...]
	The events to record, as *rubato list* names them. May be repeated.
	Without it, *record* takes the set *explain*: all that *report* uses, with
	samples at 99 Hz and the stacks of long waits. *start* takes the set
	*default*: scheduler, IRQ and idle events. Use *-e explain,*_GLOB_ or
	*-e default,*_GLOB_ to add to one. Marks and frequency changes are always
	recorded. See EVENTS.

*--stacks* _GLOB_[,_GLOB_...]
	Add the kernel and user stack to these events, which *-e* must select too.
	The trace holds the symbols, so it reads on another machine.

	A glob may also be a kind of span, which needs no *-e*. With *span:offcpu*,
	*span:blocked* or *span:runnable*, each long wait gets its stacks once, in
	*rubato:wait_stack*, and its waker's in *rubato:waker_stack*. So does a wait
	that still lasts at a stop or a snapshot. Any other span has stacks at its
	beginning.

*--graph-depth* _N_
	*-e graph:*_FUNCTION_ records each call of a kernel function, and the
	calls within it, down to this many levels. The default is 8, and the most
	is 50. _FUNCTION_ may be a glob. *print* nests the calls, and each is a
	*span:function*. One trace at a time can have graphs.

*--long-wait* _TIME_
	A wait gets those stacks from this length on. The default is 1ms, and the
	most is an hour.

*--profile* _HZ_
	Record *rubato:sample*, with both stacks, this many times a second on each
	CPU that is not idle: at most 20000. With 0, *explain* has no samples.

*--sample-every* _TIME_
	Read the machine's counters, which the set *counters* selects, this often
	while a CPU is busy: from 10ms to an hour, and 500ms by default. It sets no
	timer, so an idle machine is not woken.

*-o*, *--output* _DIR_
	A new or empty folder. For *record* the default is
	_rubato-DATE-TIME_ in the current one. A trace shows every user's
	activity, command lines and kernel addresses, so only its owner can read it.
	Under sudo that is the user who called sudo.

*-o* _FILE_.rbt, *-o -*
	A flat file: the same trace as checksummed blocks, written strictly
	forward. With *-*, which is not for the daemon, it goes to standard
	output, and _COMMAND_'s output goes to standard error. A series of such a
	name is a folder of flat files.

	A terminal is refused unless it passes bytes unchanged, as in raw mode.
	If standard error leads to the same place, all but a fatal error is
	dropped from it. This holds for every command's binary output.

*-o exec:*_COMMAND_
	The standard input of a shell command, which has no terminal. If that is
	*receive*, perhaps behind ssh or adb, packets are kept until it
	acknowledges them, and it is run again if it ends. Any other command gets
	a flat file, and the trace ends when it does.

*-o pci:*_ADDRESS_
	The shared memory of a PCI device, with *receive* at its other side.
	_ADDRESS_ is as *lspci*(8) prints it, or the absolute path of a file to
	map. Only QEMU's ivshmem-plain has been tried.

*--compress*
	Compress a flat file or stream with zstd. The chunks or snapshots of a
	series become flat files.

*--flush-every* _TIME_
	Also write out sub-buffers that are not full, this often (1ms or more).

*--force*
	Remove a trace that is already in _DIR_ or _FILE_. Nothing else is ever
	removed, nor a trace that is still being written.

*--mode* *discard*|*overwrite*
	With *discard*, the default, the buffers are written out as they fill,
	and events that find no room are dropped. With *overwrite* the trace is a
	flight recorder: new events replace the oldest, and only snapshots are
	written. The end of the trace writes one.

*--buffer* _SIZE_
	Memory for each CPU's events: 4M by default, and from two pages to 1G.
	This and the next two sizes are rounded up to a power of two.

*--subbuf-size* _SIZE_
	The unit in which a buffer is written out or overwritten: from one page
	to 64M, and at most half the buffer. The default is 256K, or less in a
	buffer under 4M. An event must fit into one; 16K holds any.

*--survive-reset*
	Keep a flight recorder in the RAM that is reserved for Rubato: by
	_reserve_mem=SIZE:4K:rubato_, by _memmap=_ with the module's parameter of that
	name, or by a device tree's node that is compatible with _rubato,trace_. A trace
	that an earlier boot left there is first stored as a snapshot; if that fails,
	the new one does not start. Root only.

*--checked-only*
	With *--survive-reset*, count the last events before a reset as lost if they
	had no checksum yet. Otherwise they are kept if the rest of the RAM is intact.

*--frequency-buffer* _SIZE_
	Memory for each CPU's frequency history. The default is a sixteenth of
	*--buffer*, and at least 128K.

*--recorder* *auto*|*module*|*ftrace*
	What records the events. With *auto*, the default, it is the module, or if
	that cannot be had ftrace, which one line then says. The ftrace recorder
	needs nothing to be loaded or compiled, costs about six times as much for
	each event, and does not see the syscalls of 32-bit programs. *top*,
	*count --live* and *list* take this option too.

*--counter* _NAME_
	The counter that stamps events, such as *tsc* or *clock*. The default is
	the cheapest one that the kernel trusts.

*--cpu* _LIST_
	Record events and measure frequencies on these CPUs only. What cpufreq
	reports is recorded for all. The module interrupts no other CPU, but Linux
	does when it switches tracepoints on and off, and *--counter cycles* sets
	up every CPU.

*--duration* _TIME_
	End the trace after this long.

*--rotate-size* _SIZE_, *--rotate-every* _TIME_
	Write a series of chunks in _DIR_, and begin the next at this size (4K or
	more) or this often (10ms or more). Chunks follow each other with no gap
	and no overlap. Each is a trace of its own, and _DIR_ reads as one.

*--keep-size* _SIZE_, *--keep-for* _TIME_, *--keep-free* _SIZE_
	Remove the oldest chunks or snapshots to stay under this total, when they
	are this old, or to leave this much free on the disk. Each implies
	rotation. Only *--keep-for* removes the newest events, so a series can be
	larger than a small limit. The summary says what was removed.

*--reserve* _SIZE_
	Stop writing, and count what is lost, while no more than this is free on
	the disk. The default is a tenth of the file system, up to 1G; 0 leaves
	none. A snapshot that root asks for may use seven eighths of it.

*--hook* _COMMAND_
	Run _COMMAND_ on each finished chunk or snapshot, with its path as the
	last argument. No shell runs it: it is a program and its arguments, which
	may be quoted.

*--allow* _KIND_[=[_LEAST_..]_MOST_][@_TARGET_]
	Apply such advice from the plug-ins of the receiver at the other end of
	*exec:* or *pci:*. The default is none. May be repeated, and implies
	*--flush-every 20ms*. The kinds are *mark*, *alert*, *pause*,
	*snapshot*@_NAME_, *frequency-floor*=_RANGE_[@_CPUS_],
	*frequency-cap*=_RANGE_[@_CPUS_], *readahead*=_RANGE_[@_DEVICE_],
	*prefetch*=_SIZE_@_FOLDER_ and *drop-cache*@_FOLDER_. A range is like
	*800MHz..2GHz* or *128K..4M*. Each verdict is a mark in the trace, and
	settings are undone when the plug-in, the link or the trace ends.

*--advice-rate* _N_
	Apply each kind at most so many times a second: 20 by default, and at most
	1000.

## Filters and triggers

The kernel applies these. Different options must all hold. Those that choose
tasks leave scheduler, IRQ and power events whole, so that a culprit stays
visible.

*--pid* _PID_[,_PID_...], *--only-command*
	These processes, or _COMMAND_, with their threads and all that they start.

*--comm* _GLOB_
	Tasks that have such a name at the time.

*--cgroup* _PATH_
	Tasks in this cgroup or below it, also once it has been made again. A unit's
	name, such as _cron.service_, is enough.

*--where* _EXPR_
	Events for which the expression holds: see EXPRESSIONS.

*--trigger* _EXPR_
	In a flight recorder, write a snapshot when an event or span matches, or
	with *oops* at a kernel oops or warning. Up to 16 may be given.

*--post-trigger* _TIME_
	Go on recording this long before the snapshot.

*--holdoff* _TIME_
	After a snapshot, only count triggers for this long: 10s by default.

# EVENTS

*-e* takes an event (*sched:sched_switch*, or *sched_switch*), a group, a glob,
or one of the sets *default*, *explain*, *stalls*, *syscalls*, *strace*, *io*,
*net*, *memory*, *gpu*, *power* and *counters*.
Syscalls and the common scheduler, IRQ, block and idle events are _fast_. Most
of the kernel's others have probes that are _generated_ from its headers. Any
other tracepoint is _bridged_, through perf, and costs more.

The events of a module are enabled as it loads, and do not keep it from being
unloaded. The name of an installed module, or a glob such as *'mydriver\*:\*'*,
waits for it.

## Dynamic probes

*kprobe:*_FUNCTION_[+_OFFSET_] [_ARGUMENT_...], *kretprobe:*_FUNCTION_ [_ARGUMENT_...]
	A kernel function's entry, or its return with the field *ret*. If several
	functions have the name, all are probed; _MODULE_:_FUNCTION_ chooses.

*uprobe:*_PATH_:_SYMBOL_[+_OFFSET_] [_ARGUMENT_...], *uretprobe:*_PATH_:_SYMBOL_ [_ARGUMENT_...]
	The same in a program or library. _PATH_ may lead through /proc/_PID_/root
	into a container. _SYMBOL_ may be a C++ or Rust name, such as
	shop::Cart::add(int), or an offset in the file, such as 0x1a40. An IFUNC is
	refused, and so is a uretprobe in a Go program.

	A uretprobe is put on the function's own returns, so exceptions pass it.
	Where that cannot be done and an exception could abort the program, it is
	refused, unless it has the argument *throws=never*.

*usdt:*_PATH_:_PROVIDER_:_NAME_ [_ARGUMENT_...]
	A program's static probe, with its values as *arg1*, *arg2* and so on.
	*name=$arg2:string* records the text that one points to. _PROVIDER_ and
	_NAME_ may be globs. *rubato list usdt:*_PATH_ shows a file's probes.

*graph:*_FUNCTION_
	Each call of a kernel function and the calls within it, down to
	*--graph-depth*. It takes no arguments. When reading, it selects those
	calls as spans.

An _ARGUMENT_ is in the kernel's fetch syntax:

```
rubato record -e 'kprobe:vfs_read count=$arg3:u64' -- make
```

Only root may make probes. They are removed when the trace ends or, after a
crash, when the next one starts.

## list [GLOB...]

Shows the events that this kernel offers, or those that _GLOB_ selects: how each
is recorded, and its fields with their types. Generated and bridged events show
only to a user who can read tracefs. If the module is not loaded, such a user
sees the events of the ftrace recorder.

*--format* text|json
	JSON has *events*, each with *name*, *kind* and *fields*, and *sets*.

# EXPRESSIONS

```
sys_exit_openat && ret == -ENOENT
span:wakeup && duration > 5ms && comm != "kworker*"
```

An event's name, as for *-e*, holds for that event. A field is compared with a
constant by *==*, *!=*, *<*, *<=*, *>* or *>=*, and its bits are tested by *&*.
Text is matched as a glob. Tests combine with *&&*, *||*, *!* and parentheses.
A constant may be a size, a time, an errno, or a name that *print* shows for
the field. Every event has the fields *cpu*, *tid*, *pid*, *comm* and *cgroup*.
A test of a field that the event lacks is false. One that can never hold for the
field's type is an error. *fd == -1* matches at any width and sign.

An array's element is *args[2]*. An address is compared as in
*daddr == 10.0.0.0/8*, *daddr == ::1* or *daddr == 127.0.0.1:80*.

A span is a pair of events, with a *duration* and the fields of both:
*span:wakeup*, *runnable*, *blocked*, *syscall*, *irq*, *softirq*, *block*,
*function* and *mark*.

# CONTROLLING THE DAEMON

These commands talk to *rubatod*(8), and need root or the group *tracing*. Only
root and a trace's owner may pause, resume, rotate or stop it. The letter case
of a _NAME_ does not matter.

## start NAME [TRACE-OPTIONS]

Starts a trace that runs until it is stopped, and returns once events are being
recorded. It is always written as a series of chunks or snapshots: by default in
the daemon's state folder. Only root may give *-o* or *--hook*.

## pause NAME, resume NAME

A paused trace records no events, and does not count them as lost. It still
records frequency changes, so times are right when it resumes.

## rotate NAME

Finishes the open chunk, begins the next, and prints the finished one's path.

## snapshot NAME [-o PATH]

Saves what a flight recorder holds, with the frequency history of that window,
and prints where. The recorder neither stops nor empties.

*-o*, *--output* _PATH_
	Write it here, with your own rights. Otherwise the daemon stores it in
	the trace's output or, if the trace is not yours, in your part of its
	state folder.

*--force*
	Replace a trace that is already at _PATH_.

## stop NAME

Ends the trace, and returns when all of it is on disk. A flight recorder writes
a last snapshot. A configured trace starts again at the next reload.

## status [NAME]

Shows each trace's state, rates, losses, buffer fill, bytes on disk and what
retention removed; for a flight recorder, how much history the busiest CPU
holds, and what it has stored from before a reset; and, for an unhealthy trace, the cause and the remedy. The exit status is 1 if one is unhealthy.

*--format* text|json|prometheus
	The last suits a textfile collector.

## reload

Makes the traces match *rubato.conf*(5), and fails if a file is faulty or a
trace cannot start. Root only.

## mark [--begin|--end] TEXT...

Writes a line of at most 1024 bytes into every running trace, those of *record*
too. Root needs no daemon for it.

*--begin*, *--end*
	Two marks with the same text make a *span:mark*. Each write to ftrace's
	_trace_marker_ is a mark too, and atrace's text in one is understood.

*--run* *--* _COMMAND_...
	Write no mark, but run _COMMAND_ with a descriptor on which each write is
	one. Its number is in *RUBATO_MARK_FD*. Without the module it reaches only
	one trace, which must be running.

# READING

A _TRACE_ is a trace, or a folder of chunks or snapshots. Several read as one if
they are from one boot, and an event that two snapshots of a trace share counts
once. With none, a command takes the newest trace in the current folder.

If no file is called so, a _TRACE_ may be the name of a running trace. That reads
what a flight recorder holds now, or all that another trace has stored up to now.

A flat file is read in place. *-* is one on standard input; a pipe is first
copied to its end into *TMPDIR*, and so cannot be followed.

A _TRACE_ may also be a log that a program wrote with *rubato_log*(3). Its
messages are the events *log:message*, which have no CPU.

A _TRACE_ may also be another tracer's file: a _.dat_ file of *trace-cmd*(1);
ftrace's text, from the kernel, trace-cmd or atrace; or the folder of an LTTng
session or its kernel trace. It is recognised by its contents, and converted into *TMPDIR*
each time; *export --format flat* keeps the conversion. Its times have no error
bound, and its tasks may lack their process ids.

Of a truncated, damaged or unfinished trace every sound packet is read. A
warning names the rest, and the exit status is 1.

## print [TRACE...] [SELECTION]

Prints a line for each event, in time order: the time, the CPU, the task's name,
its thread id (as _PID_/_TID_ where they differ), the event and its fields. A
line between asterisks stands where events were lost or overwritten, whatever
events or tasks are selected. Another stands where an incomplete stretch begins.

A path that could not be read shows as its address. If it was read much later,
it follows by itself as *rubato:late_path*, which no count includes.

*--format* text|json|csv|message|strace
	Text shows states, flags and errors by name, and escapes control
	characters and invalid UTF-8 as \\xNN.

	JSON is an object to a line, with *time* (nanoseconds since boot),
	*error_ns*, *cpu*, *pid*, *tid*, *comm*, *event* and *fields*. Numbers
	stay numbers, what is unknown is null, and invalid UTF-8 becomes U+FFFD.
	A loss is the event *rubato:lost* or *rubato:overwritten*, with the
	fields *count* and *since*. An incomplete stretch is *rubato:incomplete*,
	with *since*, *until*, *cpu*, *event*, *cause* and *counted*.
	An event with stacks has *stack*, a list of
	*address*, *symbol*, *offset*, *object* and *user*. If the user stack does
	not reach the program's start, *stack_cut* says why.

	CSV has the same columns, with the fields as in text. A name that a
	spreadsheet would take for a formula gets an apostrophe before it.

	*message* gives only the messages of logs and of *rubato_printk*(), byte
	for byte as *printf*(3) would have. On a terminal, control characters are
	escaped. Losses are told on standard error.

	*strace* gives a line for each syscall in the notation of *strace*(1), with
	its result and duration, and lines for signals and exits. Descriptors have
	their path or connection. The line has the time of the call's entry, and
	is printed when the call ends. A call is shown if its entry, its exit or
	its span is selected. The sets *strace* and *explain* record all of this.

*--count*
	Print only the number of selected events.

*-j*, *--jobs* _THREADS_
	When events or tasks are selected, each thread reads a stretch of the
	trace. The default is one for each CPU, and the lines are the same for any
	number.

*-f*, *--follow*
	Keep printing as the trace grows. Given the _NAME_ of a trace that the
	daemon runs, it starts now, or at *--since*, shows events as they happen
	and ends with the trace. Given a path, it prints what is there and then
	each packet, or each message of a log, as it is written.

## Selection

An event must meet every option given, and any one value of an option that is
repeated. *--since* and *--until* are under TIME.

*-e*, *--events* _GLOB_[,_GLOB_...]
	These events; the group is optional. Frequency events show only for a
	glob that starts with *frequency*.

*--cpu* _LIST_
	Events on these CPUs.

*--pid* _PID_[,_PID_...]
	Events of these processes, with their threads, or of these threads.

*--comm* _GLOB_
	Events of tasks that had such a name at the time.

*--cgroup* _PATH_
	Events of tasks in this cgroup or below it.

*--where* _EXPR_
	Events and spans for which the expression holds: see EXPRESSIONS.

*--symbols* _DIR_
	Add names, source lines and inlined frames to stacks, from the debug files
	or unstripped programs in and below _DIR_. They are matched by build id. It
	may be repeated. If *DEBUGINFOD_URLS* is set, those that are not there are
	fetched from its servers, also without this option.

## info [TRACE...]

Says where and when a trace was recorded, and how many events each CPU recorded,
lost and overwrote. The counts come from the packets' headers. If a series lacks
its first chunks, *Earlier* (*earlier* in JSON) counts the events before it.
It also says where the trace is incomplete, and why.

*--events*
	Also count the events by name, which reads and checks every packet. Without
	it, those of a trace of over ten million events may go unchecked.

*--format* text|json
	JSON has *events*, *lost*, *overwritten*, *packets* and *bytes*, in all
	and for each of *cpus*; *start*, *end* and *duration_ns*; *damaged*;
	*incomplete*, a list of stretches with the fields that *print* gives; the
	trace's description; and, with *--events*, *by_name*.

# TIME

Every event has a time since boot, and a bound on its error that holds while
the CPU changes speed. *info* shows the counter, each CPU's frequency changes,
gaps in their history, and the worst bound; above ten million events it needs
*--events* to find that.

*--since* _WHEN_, *--until* _WHEN_
	With any command that selects events: only those from, or up to, this
	moment. Both ends are included. A window that misses the trace is an error,
	except with *--follow*. Of a folder of chunks, only those of the window and
	of 10 seconds on each side are opened, at least 1 and at most 16 more on
	each. Waits, calls and requests that began before them are left out, and a
	message says so.

*--time* boot|start|delta|local|utc|cycles
	With *print*: show seconds since boot (the default), since the trace's
	start or since the previous line; the wall clock as it was then; or the
	counter itself. JSON and CSV keep *time*, and gain a value of this name.

# REPORTING

## count [TRACE...|NAME|--live] [SELECTION] [-- COMMAND...]

Counts the selected events or spans: in all, or with a row for each value of
some fields. If any events were lost, the column *lost* says how many.

*--by* _FIELD_[,_FIELD_...]
	Up to 16 fields, or elements such as *args[0]*. Every event also has *cpu*,
	*tid*, *pid*, *comm*, *cgroup*, *event* (its name), *stack* and *function*
	(the innermost frame). A syscall has *path*, the file that it is about. An
	event's own field comes first, except after *context.* in front. Events that
	lack a field are counted under null.

*--of* _FIELD_
	Add the *sum*, *min*, *p50*, *p99* and *max* of this integer. The two
	percentiles are within 0.4%, and the rest is exact.

*--histogram*
	Also count the values of *--of* by powers of two.

*--every* _TIME_
	Count each interval of this length apart. *time* is its start.

*--top* _N_
	Only the first _N_ rows, of each interval. The default is all, but 30 for
	text on a terminal.

*--sort* count|sum|p50|p99|max|key
	What comes first: the largest count, which is the default without *--of*;
	the largest sum, which is the default with it; and so on. *key* sorts by the
	values of *--by*.

*--format* text|json|csv
	JSON is an array with an object for each row.

*--max-groups* _N_
	The most rows that may be held, by default 1,000,000. They may take up to
	1 GiB. Beyond either limit a stored trace is refused. With *--live* or
	*--follow*, further values are counted together as *(other)*.

*-j*, *--jobs* _THREADS_
	As for *print*. Spans and paths take one thread.

*-f*, *--follow*
	Keep counting as the trace grows, as *print* does, until it ends or Ctrl-C.

*--live*
	Record the events of *-e*, count them and store nothing. It lasts until
	_COMMAND_ ends, *--duration* passes or Ctrl-C, and the status is that of
	*record*. With JSON or CSV, _COMMAND_ writes to standard error. It takes the
	trace options *--duration*, *--only-command*, *--buffer* and *--profile*.

## report [TRACE...] [SELECTION]

Opens with the stalls that lost the most time: who waited, how long, for what and
in which function, the *print* command that shows the moment, and what to try. The
first rows of each view follow. A task that sleeps by choice is no stall.
Where the events cannot show a cause or a view, the
report names the *-e* to record with. A span that crosses a loss, a pause or a
suspend is left out and counted.

A selection chooses the victims and what is counted, and never hides a culprit.
If a _TRACE_ is a log, or holds messages of *rubato_printk*(), each finding shows
the messages from around it.

*--view* _NAME_[,_NAME_...]
	Only these views, with all their tables: *findings*, *cpu*, *wakeup*,
	*offcpu*, *processes*, *syscalls*, *files*, *irq*, *block*, *locks*,
	*memory*, *net*, *frequency*, *idle*, *power*, *energy*, *frames*,
	*profile*, *counters*, *marks* or *all*. May be repeated.

*--around* _EXPR_
	Explain each event or span that matches, or each mark with this text, the
	worst first: a span by what its task waited for, and anything else by the
	worst stall in the second before it.

*--baseline* _TRACE_
	Rank what changed per second since that trace. The selection applies to
	both, except for *--since* and *--until*.

*--threshold* _TIME_
	The shortest stall that is a finding. The default is 10ms, and 1ms for
	real-time or selected tasks.

*--frames* _GLOB_
	The spans or marks that are a program's frames. The default is *frame*.

*--frame-time* _TIME_
	A longer frame is late. The default is a quarter more than the median time
	from one frame to the next.

*--top* _N_|*all*
	So many findings, and rows of each table. The default is 5 findings, or 20
	with *--around*; and 5 rows, 20 with *--view*, or all in JSON.

*--time* boot|start|local|utc
	Show moments as *print* does. The default is *local* for a trace of the
	daemon's, and otherwise *boot*. In JSON, numbers stay nanoseconds since boot,
	and with another style a finding also has its time as text, in *at*.

*--format* text|json|html
	JSON is one object, with *findings* and *views*. Times are nanoseconds.
	HTML is one file that needs nothing else, with a timeline and a flame graph
	besides. It holds at most 200 findings and, whatever *--top* says, 1000
	rows of a table. It is not
	written to a terminal that is not in raw mode. The default is text, or
	what the ending of _FILE_ says: *.json* or *.html*.

*-o*, *--output* _FILE_, *--force*
	Write the report there; and replace a file that exists.

## view [TRACE...|NAME] [OPTIONS] [SELECTION]

Serves the report's page to a browser, with every event at any zoom, and prints
its address. It listens on 127.0.0.1 only, and only reads. The address holds a
secret that is new each time, and a request without it or for another host gets
nothing. The page follows the running trace _NAME_. *Ctrl-C* ends the command.

A large timeline is kept in a file with no name in *$TMPDIR*, or else in
_/var/tmp_, as it is for *report --format html*.

*--port* _N_
	Listen on this port. The default is a free one.

*--threshold* _TIME_, *--top* _N_
	The shortest stall that is a finding, and how many findings to show, as for
	*report*.

## top [NAME] [OPTIONS]

Shows who runs, who waits and for what, each CPU's frequency, the disks and the
latest findings. It follows the running trace _NAME_; or else a flight recorder
of the daemon's that sees the whole machine; or else it records the set *stalls*
by itself, and stores nothing. Its own work is left out. Without a terminal it
prints each interval as plain text.

The arrows choose a task and the column to sort by, *Enter* opens the task, */*
filters, *c*, *d* and *f* list all CPUs, disks and findings, *w* writes a
snapshot, *Space* holds the figures, *?* explains and *q* quits.

*-d*, *--every* _TIME_
	The length of an interval, from 100ms to 1h. The default is 1s.

*-n*, *--count* _N_
	End after so many intervals.

*--sort* run|queued|blocked|longest|wakeups|tid|name
	The column to sort by. The default is *run*.

*--filter* _TEXT_
	Only the tasks with this in their name, or whose name matches it as a glob,
	or with this tid or pid. With a slash, it is also sought in the cgroup's path.

*-b*, *--plain*
	Print plain text on a terminal too.

*--own*, *-e*, *--events* _GLOB_[,_GLOB_...]
	Record by itself even if there is a flight recorder; and add these events.

# EXPORTING

## sql [TRACE...] [QUERY] [-o FILE] [SELECTION]

Runs SQLite's SQL on the trace in place. _QUERY_ is the operand that is no file
and has a space in it. Without one it is a prompt, or reads statements from
standard input. A query opens and changes no file. Lost events are told on
standard error.

Each event and span is a table, such as *sched_switch* and *span_syscall*, with
the columns *time*, *cpu*, *tid*, *pid*, *comm* and *cgroup*, and then its
fields. A field with one of those names has *field\_* in front. The other tables
are *events*, *tasks*, *runs*, *waits*, *samples*, *frames*, *findings* and
*losses*. Times
are nanoseconds. In place of a statement, *.tables* lists the tables and
*.schema* _TABLE_ a table's columns.

*--format* text|json|csv
	The form of the rows. JSON is an array with an object for each.

*-o*, *--output* _FILE_
	Write an ordinary database of all tables, or with _QUERY_ of its rows, as
	the table *result*.

*--force*
	Replace an earlier database. Nothing else is ever replaced.

## export [TRACE...] --format FORMAT -o PATH [SELECTION]

Rewrites the selected events for another tool.

*--format ctf*
	A folder of CTF 1.8 in nanoseconds, which *babeltrace2*(1) shows with the
	right times whatever the counter was. Each event has *tid*, *pid*,
	*procname* and *error_ns* (-1 if unknown), and lost events are counted as
	discarded. The clock has the wall time of the trace's start, and does not
	follow later steps.

*--format tracecompass*
	The same, with the event and field names that the kernel analysis of Trace
	Compass expects, the tasks' names, and each CPU's frequency.

*--format perfetto*
	A file for the Perfetto UI: scheduling, IRQ, frequency and idle tracks,
	syscalls as slices, marks, messages, losses and the tasks' names. Samples
	and waits come with their stacks.

*--format folded*
	A line for each stack, with its weight, for flame graph tools.

*--weight* _WEIGHT_
	What folded stacks weigh: *cpu* is samples, *offcpu* nanoseconds off the
	CPU, *wall* nanoseconds on and off it, *count* selected events, and
	*duration* nanoseconds of selected spans. The default is *duration* if only
	spans are selected, *count* with any other *-e*, and else the first of
	*cpu*, *offcpu* and *count* that the trace has stacks for.

*--format flat* [*--compress*]
	One file that Rubato reads as it does the trace itself. _PATH_ may also be
	*-*, *exec:*_COMMAND_ or *pci:*_ADDRESS_.

*-o*, *--output* _PATH_
	Where to write it.

*--force*
	Replace an earlier export. Nothing else is ever replaced.

## repair TRACE... -o PATH

Writes a sound copy of a torn or damaged trace, and says what was skipped and
how many events are missing. It never changes its input. The exit status is 0
once the copy is written.

*-o*, *--output* _PATH_
	A folder, or a flat file if it ends in _.rbt_. So it also turns either
	form into the other.

*--compress*, *--force*
	As for *record*.

# RECEIVING

## receive SOURCE [-o DIR] [OPTIONS]

Stores and analyses what a recorder sends through *-o exec:* or *-o pci:*.
_SOURCE_ is *-* for standard input and output, or a file or device of shared
memory. Either side may restart: nothing is stored twice, and what the
recorder's buffers could not hold meanwhile is counted as lost.

It ends with its standard input, or at SIGINT, SIGTERM or SIGHUP. The exit status
is 1 if it had to skip damage that nobody will send again.

*-o*, *--output* _DIR_
	Add chunks or snapshots to the series there. Without it nothing is stored.
	*--rotate-size*, *--rotate-every*, *--keep-size*, *--keep-for*,
	*--keep-free*, *--reserve*, *--hook* and *--compress* are as for *record*.

*--once*
	Exit when a trace has ended, and do not wait for the next.

*--size* _SIZE_
	Of the shared memory, if it is a device: at least 128K.

*--force*
	Use the shared memory even if it is neither blank nor a link's.

*--control* _SOCKET_
	Let *rubato plugin* load and unload plug-ins through this socket.

# SEARCHING AND CRASH DUMPS

A _DUMP_ is an ELF vmcore or a file from *makedumpfile*(8), flattened or not, of
an x86-64, arm64 or 32-bit ARM machine; or _/proc/vmcore_ or _/proc/kcore_.
Both commands use all that is sound of a damaged input, and then exit with 1.

## search [TRACE... | DUMP] (--value N | --string TEXT)... [SELECTION]

Prints the events of a trace that have a matching field, as *print* does, or the
addresses of the matches in a dump. The output is the same for any *-j*.

*--value* _N_
	An integer, decimal or hexadecimal. In a trace it must be a whole field
	or array element, of any size.

*--string* _TEXT_
	These bytes. In a trace they may be any part of a text field.

*--width* _BITS_
	The size of the values in a dump: 8, 16, 32 or 64. The default is 32, or
	64 for a value that needs it or has more than eight hexadecimal digits.

*--mask* _N_
	Compare only the bits of the values that are set in _N_.

*--virtual*
	In a dump, use the kernel's virtual addresses, from its page tables.

*--range* _START_-_END_, *--range* _START_+_SIZE_
	In a dump, only matches that start there. _END_ is excluded.

*--aligned*
	In a dump, only values at a multiple of their size.

*--format* text|json|csv|message, *--count*
	The form of the lines, or only their number.

*-j*, *--jobs* _THREADS_
	The default is one for each CPU.

## recover DUMP -o PATH

Writes each trace that was running, up to its last committed event. It needs no
vmlinux, and works inside kdump's capture kernel. _DUMP_ may also be an image of
the RAM that *--survive-reset* uses.

*-o*, *--output* _PATH_
	Where the trace goes. Several go to _PATH_/_NAME_.

*--name* _NAME_
	Only this trace. One that had no name is called _record_.

*--force*
	Replace a trace that is already there.

*--earlier-boots*
	Also take traces that an earlier boot left in memory.

*--checked-only*
	From such an image, take only the events that have a checksum.

*-j*, *--jobs* _THREADS_
	For the search of all memory, where the page tables lead to no trace.

# PLUG-INS

A plug-in is a shared object, written as *rubato_plugin*(3) says, that is given
a trace's events and may advise the traced machine. Each runs in a process of
its own. Rubato comes with *profiler*, *tuner*, *cache* and *detector*.
*receive* and *analyse* take these options:

*--plugin* _NAME_[,_OPTION_=_VALUE_...]
	Run this plug-in, or with a slash in _NAME_ that file. Up to 32 may be
	given.

*--plugin-timeout* _TIME_
	Kill a plug-in that stays in one call this long. The default is 10s.

## analyse [TRACE...] --plugin NAME [SELECTION]

Runs plug-ins on a stored trace, and prints their advice without applying it.
Each plug-in chooses its own events, so there is no *-e*. The exit status is 1
if one fails.

## plugin list [NAME]

Shows the installed plug-ins, with the events that they read and their options.

## plugin list|load|unload [NAME[,OPTION=VALUE...]] --control SOCKET

Shows or changes the plug-ins of the receiver that was started with
*--control* _SOCKET_.

# EXIT STATUS

*0*
	Success. Events that were dropped for want of buffer are not a failure.

*1*
	Failure.

*2*
	Wrong usage.

With a _COMMAND_, *record* exits with that command's status, or 128 plus the
signal that ended it; with 0 if *--duration* ended it; and otherwise with:

*125*
	Recording failed.

*126*
	_COMMAND_ cannot be run.

*127*
	_COMMAND_ was not found.

# ENVIRONMENT

*RUBATO_PLUGIN_PATH*
	Folders, separated by colons, in which plug-ins are looked for before the
	installed ones.

*RUBATO_RECORDER*
	*module* or *ftrace*: what *--recorder auto* means. With *module*, nothing
	falls back to ftrace. For *start*, the daemon's environment counts.

*RUBATO_SOCKET*
	The daemon's socket, in place of _/run/rubato/control_.

*RUBATO_SPANS*
	Set for a recorded _COMMAND_. Programs that have it send their spans and
	counters to the trace: see *rubato_log*(3).

*SUDO_UID*, *SUDO_GID*
	The owner of the traces that root records.

*TMPDIR*
	Where a trace from a pipe or from another tracer is held while it is read,
	and where large sorts and joins of *sql* overflow: _/var/tmp_ by default.

# EXAMPLES

Trace a build, and read the result:

	sudo rubato record -o build.trace -- make++
rubato print build.trace

Keep the last few seconds of every syscall until Ctrl-C:

	sudo rubato record -e 'syscalls:\*' --mode overwrite --buffer 64M

Record without end, in at most 10 GiB:

	sudo rubato record -e default -o /var/tmp/always --keep-size 10G

Store the trace on another machine, and write nothing on this one:

	sudo rubato record -o 'exec:ssh board rubato receive - -o traces'

# SEE ALSO

*rubatod*(8), *rubato.conf*(5), *librubato*(3), *rubato_log*(3),
*rubato_plugin*(3),
*babeltrace2*(1)
