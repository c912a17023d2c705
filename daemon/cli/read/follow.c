// SPDX-License-Identifier: MIT
#include "daemon/cli/read/follow.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "consumer/base/clock.h"
#include "consumer/format/flat/source.h"
#include "consumer/read/item/log_source.h"
#include "daemon/base/message.h"
#include "daemon/control/spec.h"
#include "daemon/control/window.h"

#define POLL_NS (NS_PER_SECOND / 20)
#define POLL_SHARE 4 /* rest this many times as long as it took to look */
#define RESTART_NS (30 * NS_PER_SECOND)
#define OPEN_CHUNKS 2 /* during a rotation */

/* What has been shown of one ring. */
struct cursor {
	u8 uuid[RUBATO_UUID_SIZE];
	u32 channel, cpu;
	const struct trace_stream *stream; /* in this round */
	u64 sequence; /* of the last item, and */
	u32 position; /* one more than its position */
	u64 losses; /* the loss_key() up to which they are told */
	u64 doubted; /* the loss_key() that got a second look */
	u64 done; /* packets before this one need no reading */
};

struct follow {
	struct reading *reading;
	int argc;
	char **argv;
	bool live;
	bool looks_again; /* this round has held packets back */
	struct window_reach reach;
	u64 fingerprint;
	struct cursor *cursors;
	size_t count;
};

void follow_free(struct follow *follow)
{
	if (follow)
		free(follow->cursors);
	free(follow);
}

static struct cursor *find_cursor(struct follow *follow, const struct trace_stream *stream)
{
	const u8 *uuid = schema_description(stream->recording->schema)->uuid;
	struct cursor *cursor;

	for (cursor = follow->cursors; cursor < follow->cursors + follow->count; cursor++)
		if (cursor->cpu == stream->cpu && cursor->channel == stream->channel &&
		    !memcmp(cursor->uuid, uuid, sizeof(cursor->uuid)))
			return cursor;
	cursor = reallocarray(follow->cursors, follow->count + 1, sizeof(*cursor));
	if (!cursor)
		return NULL;
	follow->cursors = cursor;
	cursor += follow->count++;
	*cursor = (struct cursor){ .channel = stream->channel, .cpu = stream->cpu };
	memcpy(cursor->uuid, uuid, sizeof(cursor->uuid));
	return cursor;
}

/* An empty packet repeats the sequence number of the one before it. */
static u64 loss_key(const struct packet_entry *packet)
{
	return 2 * packet->sequence + packet_is_empty(packet) + 1;
}

/*
 * Chunks are indexed one after another, so one that ends meanwhile seems to lack its last packets.
 * Once the next one's opening has been seen, a second look finds all that there will ever be.
 */
static bool needs_second_look(const struct follow *follow, const struct cursor *cursor,
			      const struct packet_entry *packet)
{
	if (follow->live || follow->reach.final)
		return false;
	return packet->lost && (packet->flags & RUBATO_PACKET_OPENING) &&
	       loss_key(packet) > MAX(cursor->losses, cursor->doubted);
}

/* Leaves in the index only what is unread, and the losses that this round is to tell. */
static void trim_stream(struct follow *follow, struct trace_stream *stream, struct cursor *cursor)
{
	u64 told = cursor->losses;
	size_t kept = 0;

	cursor->stream = stream;
	for (size_t i = 0; i < stream->count; i++) {
		struct packet_entry packet = stream->packets[i];

		if (needs_second_look(follow, cursor, &packet)) {
			cursor->doubted = loss_key(&packet);
			follow->looks_again = true;
			break;
		}
		if (loss_key(&packet) <= told || packet.time > follow->reach.time)
			packet.lost = packet.written = 0;
		else if (packet.lost || packet.written)
			cursor->losses = loss_key(&packet);
		if (packet.sequence >= cursor->done)
			stream->packets[kept++] = packet;
	}
	stream->count = kept;
	if (kept && !follow->live)
		cursor->done = stream->packets[kept - 1].sequence;
}

static bool is_new(void *context, const struct rubato_item *item)
{
	struct follow *follow = context;
	struct cursor *cursor = follow->cursors;

	/* A log keeps its own place. */
	if (!item->stream || item->kind == RUBATO_ITEM_LOST ||
	    item->kind == RUBATO_ITEM_OVERWRITTEN)
		return true;
	while (cursor->stream != item->stream)
		cursor++;
	if (item->stamp.time > follow->reach.time || item->sequence < cursor->sequence ||
	    (item->sequence == cursor->sequence && item->position < cursor->position))
		return false;
	cursor->sequence = item->sequence;
	cursor->position = item->position + 1;
	return true;
}

static int begin_round(struct follow *follow, struct error *error)
{
	struct reading *reading = follow->reading;
	CLEANUP(rubato_reader_free) struct rubato_reader *earlier = TAKE(reading->reader);
	struct rubato_trace *trace = reading->trace;

	follow->looks_again = false;
	for (size_t i = 0; i < follow->count; i++)
		follow->cursors[i].stream = NULL;
	for (size_t i = 0; i < trace->stream_count; i++) {
		struct cursor *cursor = find_cursor(follow, trace->streams[i]);

		if (!cursor)
			return error_no_memory(error);
		trim_stream(follow, trace->streams[i], cursor);
	}
	if (rubato_reader_new(trace, reading->selection, &reading->reader))
		return error_no_memory(error);
	reader_continue(reading->reader, earlier, is_new, follow);
	return 0;
}

/* Changes when a file grows. In a folder of chunks it looks inside the newest only. */
static u64 take_fingerprint(int parent, const char *name, int depth)
{
	CLEANUP(free) struct dirent **entries = NULL;
	CLEANUP(close) int folder = -1;
	struct stat status;
	int count = 0;
	u64 sum;

	if (fstatat(parent, name, &status, 0))
		return 0;
	sum = status.st_ino + status.st_size + status.st_mtim.tv_sec * NS_PER_SECOND +
	      status.st_mtim.tv_nsec;
	if (S_ISDIR(status.st_mode) && depth > 0)
		folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (folder >= 0)
		count = scandirat(folder, ".", &entries, NULL, alphasort);
	for (int i = 0; i < count; i++) {
		if (*entries[i]->d_name != '.')
			sum += take_fingerprint(folder, entries[i]->d_name,
						i >= count - OPEN_CHUNKS ? depth - 1 : 0);
		free(entries[i]);
	}
	return sum;
}

static bool has_changed(struct follow *follow)
{
	u64 before = follow->fingerprint;

	follow->fingerprint = follow->argc ? 0 : take_fingerprint(AT_FDCWD, ".", 2);
	for (int i = 0; i < follow->argc; i++) {
		const char *path = follow->argv[i];
		u64 print;

		/* A log is polled, so it matters here only if another takes its name or its file. */
		if (!log_source_identify(path, &print))
			print = take_fingerprint(AT_FDCWD, path, 2);
		follow->fingerprint += print;
	}
	return follow->fingerprint != before;
}

/* One trace that is closed cannot grow. A folder of chunks always can. */
static bool is_complete(const struct follow *follow)
{
	const struct rubato_trace *trace = follow->reading->trace;

	return trace->stream_count && !trace->damage_count && trace->source_count == 1 &&
	       (!follow->argc || directory_is_trace(follow->argv[0]) ||
		flat_is_trace(follow->argv[0]));
}

/*
 * Returns whether there is more, and in *trace a new trace if it takes one. A chunk may vanish
 * while it is opened, so only a path that has gone is a failure.
 */
static int look(struct follow *follow, struct rubato_trace **trace, struct error *error)
{
	CLEANUP(rubato_trace_close) struct rubato_trace *opened = NULL;
	int ret, news = trace_poll_logs(follow->reading->trace);
	struct error failure = { 0 };

	if (news < 0)
		return error_errno(error, news, "cannot read the log");
	if (!has_changed(follow) && !follow->looks_again && news != LOG_NEW_CLASSES)
		return news;
	if (trace_open((const char *const *)follow->argv, follow->argc, &opened, &failure)) {
		if (news ||
		    (failure.code != -EXDEV && failure.code != -ENOMEM && follow->fingerprint))
			return news;
		*error = failure;
		return error_code(error);
	}
	ret = trace_inherit_logs(opened, follow->reading->trace);
	if (ret == -ESTALE)
		follow->fingerprint = 0; /* open it again next time */
	else if (ret)
		return error_no_memory(error);
	else
		*trace = TAKE(opened);
	return 1;
}

static int reopen_paths(struct follow *follow, struct rubato_trace **trace, struct error *error)
{
	for (u64 cost = 0;;) {
		struct timespec rest = clock_timespec(MAX(POLL_NS, POLL_SHARE * cost));
		u64 start;
		int ret;

		nanosleep(&rest, NULL);
		start = clock_ns(CLOCK_THREAD_CPUTIME_ID);
		ret = look(follow, trace, error);
		if (ret)
			return MIN(ret, 0);
		cost = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start;
	}
}

static int begin_logs(struct follow *follow, struct error *error)
{
	struct reading *reading = follow->reading;
	struct rubato_trace *trace = NULL;
	int ret = look(follow, &trace, error);

	if (trace) {
		rubato_reader_free(TAKE(reading->reader));
		rubato_trace_close(reading->trace);
		reading->trace = trace;
	}
	return MIN(ret, 0);
}

static int reconnect(struct follow *follow, struct rubato_trace **trace, struct error *error)
{
	u64 limit = clock_ns(CLOCK_MONOTONIC) + RESTART_NS;
	struct timespec rest = clock_timespec(POLL_NS);
	int ret;

	for (;;) {
		*error = (struct error){ 0 };
		ret = window_open(follow->argv[0], follow->reach.time, trace, &follow->reach,
				  error);
		if (ret == -ESRCH)
			return error_set(error, ret, "'%s' ended before all of it was shown",
					 follow->argv[0]);
		if ((ret != -ENOTCONN && ret != -ECONNRESET) || clock_ns(CLOCK_MONOTONIC) > limit)
			return ret;
		nanosleep(&rest, NULL);
	}
}

int follow_wait(struct follow *follow, struct error *error)
{
	struct reading *reading = follow->reading;
	const struct rubato_selection *selection = reading->selection;
	CLEANUP(rubato_trace_close) struct rubato_trace *earlier = NULL;
	struct rubato_trace *trace = NULL;
	int ret;

	if (follow->reach.final ||
	    (selection->has_until && !follow->looks_again &&
	     (follow->live ? follow->reach.time : reading->trace->end) > selection->until))
		return FOLLOW_END;
	if (!follow->live)
		ret = reopen_paths(follow, &trace, error);
	else if ((ret = window_advance(reading->trace, &follow->reach, error)) == -ECONNRESET)
		ret = reconnect(follow, &trace, error);
	if (ret)
		return ret;
	if (trace) {
		earlier = reading->trace;
		reading->trace = trace;
	}
	if (!follow->live)
		follow->reach.final = is_complete(follow);
	return begin_round(follow, error) ?: trace ? FOLLOW_REOPENED : FOLLOW_MORE;
}

/* A word that names both a running trace and a file is the trace. */
static int try_daemon(struct follow *follow, u64 since_ns, struct error *error)
{
	const char *name = follow->argv[0];
	int ret;

	if (follow->argc != 1 || spec_check_name(name, NULL))
		return 0;
	ret = window_open(name, since_ns, &follow->reading->trace, &follow->reach, error);
	follow->live = !ret;
	if (ret && access(name, F_OK))
		return ret;
	*error = (struct error){ 0 };
	return 0;
}

static int refuse_pipes(int argc, char **argv, struct error *error)
{
	for (int i = 0; i < argc; i++) {
		if (flat_is_piped(argv[i])) {
			error_usage(error,
				    "a pipe is read to its end first, and cannot be followed");
			return error_remedy(error, "leave out --follow, or follow a file");
		}
	}
	return 0;
}

int follow_open(struct reading *reading, const struct reading_options *options, int argc,
		char **argv, struct follow **opened, struct error *error)
{
	CLEANUP(follow_free) struct follow *follow = malloc(sizeof(*follow));
	u64 since_ns = options->since ? 0 : clock_ns(CLOCK_BOOTTIME);
	int ret;

	if (!follow)
		return error_no_memory(error);
	*follow = (struct follow){ reading, argc, argv, .reach.time = UINT64_MAX };
	reading->grows = true;
	ret = refuse_pipes(argc, argv, error) ?: try_daemon(follow, since_ns, error);
	if (!ret && !follow->live)
		has_changed(follow);
	ret = ret ?: reading_open(reading, options, argc, argv, error);
	if (!ret && reading->trace->log_count)
		ret = begin_logs(follow, error);
	if (ret)
		return ret;
	if (!follow->live)
		follow->reach.final = is_complete(follow);
	else if (!options->since)
		reading->selection->since = since_ns;
	if (follow->live && isatty(STDERR_FILENO))
		message("following '%s'; Ctrl-C ends it, and leaves the trace running", argv[0]);
	ret = begin_round(follow, error);
	if (!ret)
		*opened = TAKE(follow);
	return ret;
}
