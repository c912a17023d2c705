// SPDX-License-Identifier: MIT
#include "consumer/plugin/worker.h"

#include <bsd/string.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "consumer/base/text/escape.h"
#include "consumer/plugin/feed.h"
#include "consumer/plugin/loader.h"
#include "consumer/read/item/stack.h"

#define LINE_SIZE 2048
/* After a longer gap, such as a suspend, only the last so many are given. */
#define TICKS_BEHIND_MAX 6000

static struct {
	const struct rubato_plugin *plugin;
	char name[ADVICE_NAME_SIZE];
	struct channels channels;
	atomic_uint *pulse;
	bool is_live;
	bool is_damaged;
	u64 now; /* of the item or tick that the plug-in has */
	u64 next_tick;
	struct error failure;
} worker;

static void add_to_pulse(unsigned int step)
{
	unsigned int pulse = atomic_load_explicit(worker.pulse, memory_order_relaxed);

	atomic_store_explicit(worker.pulse, pulse + step, memory_order_relaxed);
}

static void note_progress(void)
{
	add_to_pulse(2);
}

#define WATCHED(call)             \
	({                        \
		int result_;      \
		add_to_pulse(1);  \
		result_ = (call); \
		add_to_pulse(1);  \
		MIN(result_, 0);  \
	})

static int send_reply(const struct reply *reply)
{
	return send(worker.channels.replies, reply, sizeof(*reply), MSG_NOSIGNAL) < 0 ? -errno : 0;
}

static PRINTF_LIKE(1) void warn(const char *format, ...)
{
	struct reply reply = { REPLY_WARNING, .error = { 0 } };
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(reply.error.cause, sizeof(reply.error.cause), format, arguments);
	va_end(arguments);
	send_reply(&reply);
}

void rubato_plugin_print(const char *format, ...)
{
	char text[LINE_SIZE], escaped[LINE_SIZE * ESCAPE_GROWTH];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	*escape_text(escaped, text, strlen(text)) = '\0';
	/* One write for each line, so that the lines of several plug-ins do not mix. */
	printf("%s: %s\n", worker.name, escaped);
	fflush(stdout);
}

int rubato_plugin_fail(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(worker.failure.cause, sizeof(worker.failure.cause), format, arguments);
	va_end(arguments);
	return worker.failure.code = -ECANCELED;
}

int rubato_plugin_advise(const struct rubato_advice *given)
{
	struct advice advice = { ADVICE_VERSION, given->kind,	0,	   given->cpu,
				 given->value,	 given->offset, worker.now };
	struct reply reply = { REPLY_ADVICE };
	size_t length = strlcpy(advice.text, given->text ?: "", sizeof(advice.text));

	if (given->kind < RUBATO_ADVICE_MARK || given->kind >= ADVICE_KINDS ||
	    length > RUBATO_ADVICE_TEXT_MAX)
		return -EINVAL;
	advice.length = length;
	memcpy(advice.plugin, worker.name, sizeof(advice.plugin));
	if (advice_decode(&advice, advice_size(&advice), &reply.advice, NULL))
		return -EINVAL;
	/* An alert is told here too, in case the traced machine cannot or will not. */
	if (!worker.is_live || advice.kind == RUBATO_ADVICE_ALERT)
		rubato_plugin_print("%llu.%09llu %s", worker.now / NS_PER_SECOND,
				    worker.now % NS_PER_SECOND, advice_describe(&advice).text);
	return worker.is_live ? send_reply(&reply) : 0;
}

size_t rubato_plugin_stack(const struct rubato_item *item, struct rubato_frame *frames,
			   size_t capacity)
{
	struct stack_frame stack[STACK_FRAMES_MAX];
	size_t count = item_stack(item, stack);

	count = MIN(count, capacity);
	for (size_t i = 0; i < count; i++)
		frames[i] = (struct rubato_frame){ stack[i].address, stack[i].symbol,
						   stack[i].object };
	return count;
}

/* Ticks fall on whole multiples, so that a live trace and its stored copy give the same ones. */
static int advance(u64 time)
{
	u64 tick = time / RUBATO_PLUGIN_TICK_NS;
	int ret = 0;

	if (!worker.next_tick)
		worker.next_tick = tick + 1;
	worker.next_tick = MAX(worker.next_tick, tick - MIN(tick, TICKS_BEHIND_MAX));
	for (; worker.plugin->tick && worker.next_tick <= tick && !ret; worker.next_tick++) {
		worker.now = worker.next_tick * RUBATO_PLUGIN_TICK_NS;
		ret = WATCHED(worker.plugin->tick(worker.now));
	}
	return ret;
}

static bool is_for_plugin(const struct rubato_item *item)
{
	if (item->kind == RUBATO_ITEM_EVENT)
		return item->type->class->id != RUBATO_ID_LATE_PATH;
	return !item->stream || channel_has_events(item->stream->channel);
}

static int read_items(struct rubato_reader *reader)
{
	const struct rubato_item *item;
	int ret;

	while ((ret = rubato_reader_next(reader, &item)) > 0) {
		if (item->kind == RUBATO_ITEM_DAMAGE) {
			worker.is_damaged = true;
			warn("%s", item->message);
			continue;
		}
		ret = advance(item->stamp.time);
		worker.now = item->stamp.time;
		/* A download is not the plug-in's time. */
		item_stack_prepare(item);
		if (!ret && is_for_plugin(item))
			ret = WATCHED(worker.plugin->run(item));
		if (ret)
			return ret;
	}
	return ret ? error_errno(&worker.failure, ret, "cannot read the trace") : 0;
}

static void check_events(const struct rubato_trace *trace, const struct pattern_list *events)
{
	for (size_t i = 0; i < events->count; i++) {
		struct rubato_selection one = { .events = { &events->patterns[i], 1 } };

		if (!selection_check(&one, trace, &(struct error){ 0 }))
			return;
	}
	if (events->count)
		warn("the trace has none of the events that it reads: %s", worker.plugin->events);
}

static int read_stored(const struct rubato_trace *trace, const struct rubato_selection *selection)
{
	CLEANUP(rubato_reader_free) struct rubato_reader *reader = NULL;
	int ret;

	check_events(trace, &selection->events);
	if (rubato_reader_new(trace, selection, &reader))
		return error_no_memory(&worker.failure);
	ret = advance(MAX(trace->start, selection->since));
	if (ret)
		return ret;
	ret = read_items(reader);
	if (ret)
		return ret;
	return advance(selection->has_until ? MIN(selection->until, trace->end) : trace->end);
}

static void check_flushing(const struct rubato_trace *trace)
{
	const char *options = schema_description(trace->recordings[0]->schema)->options;

	if (!strstr(options, "--flush-every") && !strstr(options, "--allow"))
		warn("the recorder has no --flush-every, so events come late, and roughly in order");
}

/* It takes the feed. */
static int read_recording(struct feed *feed, const struct rubato_selection *selection)
{
	CLEANUP(live_free) struct live *live = live_new(feed, selection);
	CLEANUP(rubato_trace_close) struct rubato_trace *trace = NULL;
	CLEANUP(rubato_reader_free) struct rubato_reader *reader = NULL;
	int ret;

	if (!live) {
		feed->free(feed);
		return error_no_memory(&worker.failure);
	}
	worker.next_tick = 0;
	while ((ret = live_next(live, &trace, &reader, &worker.failure)) > 0) {
		if (ret == LIVE_REOPENED) {
			check_events(trace, &selection->events);
			check_flushing(trace);
		}
		ret = worker.next_tick || !trace->start ? 0 : advance(trace->start);
		if (!ret)
			ret = read_items(reader);
		if (!ret)
			ret = advance(feed->final ? trace->end : feed->reach);
		if (ret)
			break;
	}
	return ret;
}

static int read_live(const struct rubato_selection *selection)
{
	struct feed *feed;
	int ret;

	while ((ret = feed_of_host(worker.channels.feed, note_progress, &feed)) > 0) {
		ret = read_recording(feed, selection);
		if (ret)
			return ret;
	}
	return ret ? error_no_memory(&worker.failure) : 0;
}

static int serve(char *spec, const struct worker_trace *stored)
{
	struct rubato_selection selection = stored ? *stored->selection :
						     (struct rubato_selection){ 0 };
	int ret = loader_name(spec, worker.name, &worker.failure);
	const struct rubato_plugin *plugin;

	if (!ret)
		ret = WATCHED(loader_open(spec, &worker.plugin, &worker.failure));
	if (ret)
		return ret;
	plugin = worker.plugin;
	if (plugin->events)
		ret = pattern_list_add(&selection.events, plugin->events, &worker.failure);
	if (!ret && plugin->init)
		ret = WATCHED(plugin->init());
	if (!ret)
		ret = send_reply(&(struct reply){ REPLY_READY });
	if (!ret)
		ret = stored ? read_stored(stored->trace, &selection) : read_live(&selection);
	return !ret && plugin->cleanup ? WATCHED(plugin->cleanup()) : ret;
}

/* The host ends the feed when it is told to stop, and the plug-in then finishes in good order. */
static void leave_signals_to_host(void)
{
	sigset_t none;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	signal(SIGINT, SIG_IGN);
	signal(SIGTERM, SIG_IGN);
	signal(SIGHUP, SIG_IGN);
	signal(SIGPIPE, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

int worker_run(const char *spec, const struct channels *channels, const struct worker_trace *stored)
{
	static char options[PLUGIN_SPEC_MAX];
	int ret;

	worker.channels = *channels;
	worker.is_live = !stored;
	worker.pulse = mmap(NULL, sizeof(*worker.pulse), PROT_READ | PROT_WRITE, MAP_SHARED,
			    channels->pulse, 0);
	if (worker.pulse == MAP_FAILED)
		return EXIT_FAILURE;
	prctl(PR_SET_NAME, WORKER_NAME);
	leave_signals_to_host();
	strlcpy(options, spec, sizeof(options));
	ret = serve(options, stored);
	add_to_pulse(1);
	if (!ret && (fflush(NULL) || ferror(stdout)))
		ret = error_set(&worker.failure, -EIO, "cannot write its results");
	if (!ret && worker.is_damaged && stored)
		ret = error_set(&worker.failure, -EBADMSG, "it has read a damaged trace");
	if (ret && !worker.failure.code)
		error_set(&worker.failure, ret, "it gave up, with the result %d", ret);
	if (ret)
		send_reply(&(struct reply){ REPLY_FAILURE, .error = worker.failure });
	return ret ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* It does not return: the plug-in's threads and exit handlers are no reason to linger. */
int worker_main(int argc, char **argv)
{
	struct channels channels;

	if (argc != 3 || sscanf(argv[2], CHANNELS_FORMAT, &channels.feed, &channels.replies,
				&channels.pulse) != 3)
		return EXIT_FAILURE;
	_exit(worker_run(argv[1], &channels, NULL));
}
