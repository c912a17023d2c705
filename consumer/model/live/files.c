// SPDX-License-Identifier: MIT
/* The feed of traces, chunks and logs that somebody is writing. It polls, and opens them anew. */
#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "consumer/base/clock.h"
#include "consumer/model/live/live.h"
#include "consumer/read/item/log_source.h"
#include "consumer/read/open/parts.h"

#define POLL_NS (NS_PER_SECOND / 20)
#define POLL_SHARE 4 /* rest this many times as long as it took to look */
#define OPEN_CHUNKS 2 /* during a rotation */

struct files {
	struct feed feed;
	const char *const *paths;
	size_t count;
	u64 fingerprint;
	bool started;
};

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

static bool has_changed(struct files *files)
{
	u64 before = files->fingerprint;

	files->fingerprint = files->count ? 0 : take_fingerprint(AT_FDCWD, ".", 2);
	for (size_t i = 0; i < files->count; i++) {
		u64 print;

		/* A log is polled, so it matters here only if another takes its name or its file. */
		if (!log_source_identify(files->paths[i], &print))
			print = take_fingerprint(AT_FDCWD, files->paths[i], 2);
		files->fingerprint += print;
	}
	return files->fingerprint != before;
}

/* One trace that is closed cannot grow. A folder of chunks always can. */
static bool is_complete(const struct files *files, const struct rubato_trace *trace)
{
	return trace->stream_count && !trace->damage_count && trace->source_count == 1 &&
	       (!files->count || (files->count == 1 && path_is_trace(files->paths[0])));
}

/* Every ring has been read up to this time. */
static u64 read_until(const struct rubato_trace *trace)
{
	u64 time = trace->stream_count ? UINT64_MAX : 0;

	for (size_t i = 0; i < trace->stream_count; i++) {
		const struct trace_stream *stream = trace->streams[i];

		time = MIN(time, stream->count ? stream->packets[stream->count - 1].end_time : 0);
	}
	return time;
}

static int open_unread(const struct files *files, const struct rubato_trace *trace,
		       struct rubato_trace **opened, struct error *error)
{
	CLEANUP(parts) struct parts parts = { 0 };
	u64 since = files->started ? read_until(trace) : 0;

	if (parts_list(files->paths, files->count, &parts, error))
		return error_code(error);
	if (parts_keep_window(&parts, since, INT64_MAX, error))
		return error_code(error);
	return parts_open(&parts, false, opened, error);
}

/*
 * Returns whether there is more. A chunk may vanish while it is opened, so only a path that has gone
 * is a failure.
 */
static int look(struct files *files, struct rubato_trace *trace, struct rubato_trace **reopened,
		struct error *error)
{
	CLEANUP(rubato_trace_close) struct rubato_trace *opened = NULL;
	int ret, news = trace_poll_logs(trace);
	struct error failure = { 0 };

	if (news < 0)
		return error_errno(error, news, "cannot read the log");
	if (!has_changed(files) && !files->feed.doubted && news != LOG_NEW_CLASSES)
		return news;
	if (open_unread(files, trace, &opened, &failure)) {
		if (news || (!part_failure_is_fatal(failure.code) && files->fingerprint))
			return news;
		*error = failure;
		return error_code(error);
	}
	ret = trace_inherit_logs(opened, trace);
	if (ret == -ESTALE)
		files->fingerprint = 0; /* open it again next time */
	else if (ret)
		return error_no_memory(error);
	else
		*reopened = TAKE(opened);
	return 1;
}

static int look_until_more(struct files *files, struct rubato_trace *trace,
			   struct rubato_trace **reopened, struct error *error)
{
	for (u64 cost = 0;;) {
		struct timespec rest = clock_timespec(MAX(POLL_NS, POLL_SHARE * cost));
		u64 start;
		int ret;

		nanosleep(&rest, NULL);
		start = clock_ns(CLOCK_THREAD_CPUTIME_ID);
		ret = look(files, trace, reopened, error);
		if (ret)
			return ret;
		cost = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start;
	}
}

static int files_wait(struct feed *feed, struct rubato_trace *trace, struct rubato_trace **reopened,
		      struct error *error)
{
	struct files *files = (struct files *)feed;
	int ret = 0;

	if (files->started)
		ret = look_until_more(files, trace, reopened, error);
	else if (trace->log_count)
		ret = look(files, trace, reopened, error);
	files->started = true;
	feed->final = is_complete(files, *reopened ?: trace);
	return MIN(ret, 0);
}

static void files_free(struct feed *feed)
{
	free(feed);
}

struct feed *feed_of_files(const char *const *paths, size_t count)
{
	struct files *files = malloc(sizeof(*files));

	if (!files)
		return NULL;
	*files = (struct files){
		.feed = { .wait = files_wait, .free = files_free, .reach = FEED_NO_REACH },
		.paths = paths,
		.count = count,
	};
	has_changed(files);
	return &files->feed;
}
