// SPDX-License-Identifier: MIT
/* LTTng's kernel CTF: a trace's own folder, or one above it, such as a session's. */
#include <fcntl.h>
#include <glob.h>
#include <limits.h>

#include "consumer/base/read_at.h"
#include "consumer/read/import/lttng/merge.h"

/* Where a session, a snapshot, a rotation and a relay daemon put it. Those of ust are refused. */
static const char *const places[] = {
	"", "kernel/", "*/kernel/", "*/*/kernel/", "ust/pid/*/", "ust/uid/*/*/",
};

struct traces {
	u32 count;
	char first[PATH_MAX];
};

static bool is_lttng_metadata(const char *path)
{
	static const char tracer[] = "tracer_name = \"lttng-";
	CLEANUP(close) int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	char head[IMPORT_HEAD_SIZE];

	return fd >= 0 && memmem(head, read_at(fd, head, sizeof(head), 0), tracer, strlen(tracer));
}

static void find_at(const char *folder, const char *place, struct traces *traces)
{
	char pattern[2 * PATH_MAX + 64], *end = pattern;
	glob_t found;

	for (const char *at = folder; *at && at < folder + PATH_MAX; at++) {
		if (strchr("*?[\\", *at))
			*end++ = '\\';
		*end++ = *at;
	}
	sprintf(end, "%s%smetadata", end > pattern && end[-1] == '/' ? "" : "/", place);
	if (glob(pattern, 0, NULL, &found))
		return;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *path = found.gl_pathv[i];

		if (is_lttng_metadata(path) && !traces->count++)
			snprintf(traces->first, sizeof(traces->first), "%.*s",
				 (int)(strlen(path) - strlen("/metadata")), path);
	}
	globfree(&found);
}

static void find_traces(const char *folder, struct traces *traces)
{
	traces->count = 0;
	for (size_t i = 0; i < ARRAY_SIZE(places) && !traces->count; i++)
		find_at(folder, places[i], traces);
}

static bool recognises(const struct import_head *head)
{
	struct traces traces;

	if (!head->is_folder)
		return false;
	find_traces(head->path, &traces);
	return traces.count;
}

#ifdef HAVE_BABELTRACE
static int read_lttng(struct import *import, struct error *error)
{
	struct traces traces;

	find_traces(import->path, &traces);
	if (traces.count == 1)
		return lttng_merge(import, traces.first, error);
	error_set(error, -EINVAL, "%s holds %u of LTTng's traces", import->path, traces.count);
	return error_remedy(error, "name one of them, such as %s", traces.first);
}
#else
#define read_lttng NULL
#endif

const struct importer lttng_importer = { "a trace of LTTng's", recognises, read_lttng,
					 "install libbabeltrace2-dev and build it again" };
