rubato_plugin(3)

# NAME

rubato_plugin - analyse a trace's events, and advise the traced machine

# SYNOPSIS

*\#include <rubato/plugin.h>*++
*\#include <rubato/rubato.h>*

const struct rubato_plugin *rubato_plugin*;

int *rubato_plugin_advise*(const struct rubato_advice \*_advice_);++
void *rubato_plugin_print*(const char \*_format_, ...);++
int *rubato_plugin_fail*(const char \*_format_, ...);++
size_t *rubato_plugin_stack*(const struct rubato_item \*_item_, struct rubato_frame \*_frames_, size_t _capacity_);

cc -shared -fPIC -o mine.so mine.c

# DESCRIPTION

A plug-in is a shared object that defines *rubato_plugin*. *rubato receive* runs
it on a trace that is arriving, and *rubato analyse* on a stored one. It links
with nothing: its host has the functions above, and the *rubato_item* and
*rubato_field* functions of *librubato*(3). Call them only from the thread that
called the plug-in.

Each plug-in has a process of its own, with the rights of its host. One that
crashes, exits, or stays in a call for longer than *--plugin-timeout* is
reported and ended, and the settings that it advised are undone.

## The definition

Only _version_ and _run_ are required. A function that returns a negative number
ends the plug-in.

_version_
	*RUBATO_PLUGIN_VERSION*. A host runs plug-ins of its own version and of
	every earlier one.

_summary_
	A line for *rubato plugin list*.

_events_
	Globs, as for *rubato print -e*, or NULL for all events.

_options_
	An array that ends with an option that has no name. Each has a name, a
	type, the address of its variable and a line of help. *RUBATO_OPTION_TEXT*
	sets a const char \*, and *RUBATO_OPTION_FLAG* an int. The others set a
	uint64_t: *RUBATO_OPTION_NUMBER*, *RUBATO_OPTION_SIZE* in bytes,
	*RUBATO_OPTION_TIME* in nanoseconds and *RUBATO_OPTION_FREQUENCY* in kHz.

int _init_(void)
	Called once the options are set.

int _run_(const struct rubato_item \*_item_)
	Gets each event, and each loss, in time order. The item is valid until
	the call returns.

int _tick_(uint64_t _time_)
	Called for every 10 ms of the trace's time, with or without events.

int _cleanup_(void)
	Called at the end, or when the plug-in is unloaded, but not after a
	failure.

## Functions

*rubato_plugin_advise*()
	Sends advice. The traced machine applies it only if its *--allow* permits,
	and its verdict is a mark in the trace. On a stored trace the advice is
	only printed. Returns 0, or -EINVAL if the advice is malformed.

*rubato_plugin_print*()
	Prints a line of results after the plug-in's name, with control
	characters escaped.

*rubato_plugin_fail*()
	Says why the plug-in cannot go on. Return its result, which is negative.

*rubato_plugin_stack*()
	Stores at most _capacity_ frames of an event's stack, the innermost first,
	and returns how many. A frame's _symbol_ and _object_ are NULL if unknown,
	and valid as long as the item.

## Advice

Members that a kind does not use are zero. _text_ has at most 768 bytes, and a
path is absolute. For a floor, cap or read-ahead, a _value_ of 0 puts back what
the machine had.

*RUBATO_ADVICE_MARK*, *RUBATO_ADVICE_ALERT*
	Put _text_ into the trace, and for an alert into the recorder's log too.

*RUBATO_ADVICE_SNAPSHOT*
	Take a snapshot of the flight recorder that _text_ names.

*RUBATO_ADVICE_PAUSE*, *RUBATO_ADVICE_RESUME*
	Pause the trace, or end a pause that advice began.

*RUBATO_ADVICE_FREQUENCY_FLOOR*, *RUBATO_ADVICE_FREQUENCY_CAP*
	Limit _cpu_, or *RUBATO_ALL_CPUS*, to _value_ kHz. Other limits hold too.

*RUBATO_ADVICE_READAHEAD*
	Set the read-ahead to _value_ bytes. _text_ is a device, or a file on it.

*RUBATO_ADVICE_PREFETCH*, *RUBATO_ADVICE_DROP_CACHE*
	Read into the cache, or drop from it, _value_ bytes from _offset_ of the
	file _text_. A drop of 0 bytes reaches the end of the file.

# SEE ALSO

*rubato*(1), *librubato*(3)
