rubatod(8)

# NAME

rubatod - keep Rubato's kernel traces running

# SYNOPSIS

*rubatod* [*--socket* _PATH_] [*--config* _DIR_] [*--state* _DIR_]
\[*--member-memory* _SIZE_] [*--member-disk* _SIZE_]

*rubatod --check* [*--config* _DIR_]

*rubatod --early* [*--config* _DIR_] [*--state* _DIR_]

# DESCRIPTION

*rubatod* runs the traces of *rubato.conf*(5) and those that *rubato start* asks
for. It writes them out, rotates them, removes old chunks and takes snapshots.

The buffers belong to the kernel module, or with the ftrace recorder to ftrace
and to files in _/run/rubato-ftrace_. So a trace outlives the daemon. The
next one takes it over and carries on from the last byte that was written.

It stays in the foreground and logs to standard error, with priorities if that
is the journal. Under systemd it takes its socket from *rubatod.socket*, reports
readiness and status, and feeds the watchdog. It needs none of that.

# OPTIONS

*--socket* _PATH_
	Listen here. The default is *RUBATO_SOCKET*, or _/run/rubato/control_.

*--config* _DIR_
	The folder of configuration files, or one file. The default is
	_/etc/rubato_. It need not exist.

*--state* _DIR_
	Where traces go that name no output. The default is _/var/lib/rubato_.

*--member-memory* _SIZE_
	The memory that each user other than root may take, for buffers and for
	copies of them. The default is a tenth of the machine's. Together they get
	a quarter of it, or _SIZE_ if that is more.

*--member-disk* _SIZE_
	The room that each of them has in the state folder. The default is a tenth
	of its file system.

*--check*
	Read the configuration, print its traces as they were understood, and
	exit. The first fault of each file is named with its line and cause. It
	loads no module and needs no rights, but only as root with the module
	loaded can it check the fields in expressions.

*--early*
	Start the configured traces and exit, opening no output and no socket. For
	an initramfs, or before the disks are mounted: the events wait in the
	buffers until the daemon proper takes the traces over. Give both the same
	configuration and *--state*.

*-V*, *--version*
	Print the version.

# SIGNALS

*SIGHUP*
	Reload the configuration, like *rubato reload*.

*SIGINT*
	Stop every trace, store all of it and exit. It waits up to a minute for
	an output that is blocked.

*SIGTERM*
	Finish the open chunks and exit, leaving every trace running for the next
	daemon. They keep the module loaded, and count what they drop once their
	buffers are full.

# ACCESS

The socket belongs to the group *tracing*, if there is one. Its members may see
the status, write marks, and snapshot or follow any trace, so they can see all
that the machine does. They may start traces of their own, which go into the
state folder, and change only those. Each has a share of memory and of the disk.

Only root may name an output, a hook, a reserve or a dynamic probe, allow
advice, or reload. Other users can do nothing.

# ENVIRONMENT

*RUBATO_SHED_ADMIN*
	Unless it is empty, the daemon gives up CAP_SYS_ADMIN at its start, and
	neither it nor its hooks can gain any privilege afterwards. One process
	keeps that capability, to open the perf events that tell what programs map.
	The systemd unit sets this variable.

# FILES

_/etc/rubato/\*.conf_
	The traces to run.

_/run/rubato/control_
	The Varlink socket, with the interface *io.rubato.Control*.

_/var/lib/rubato/NAME_
	The chunks or snapshots of root's trace _NAME_.

_/var/lib/rubato/user@UID/NAME_
	Those of another user.

# EXIT STATUS

*0* on success, *1* on failure or if *--check* finds a fault, and *2* for wrong
usage. A faulty configuration does not stop the daemon from starting.

# EXAMPLES

Without a service manager:

	rubatod --socket /tmp/rubato --config ./traces --state /data/traces &++
RUBATO_SOCKET=/tmp/rubato rubato status

# SEE ALSO

*rubato*(1), *rubato.conf*(5)
