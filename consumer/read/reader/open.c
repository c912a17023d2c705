// SPDX-License-Identifier: MIT
/* From the paths that a user gives to sources. */
#include <sys/stat.h>

#include "consumer/format/flat/source.h"
#include "consumer/read/item/log_source.h"
#include "consumer/read/trace/trace.h"

struct listing {
	struct dirent **entries;
	int count;
};

static void cleanup_listing(struct listing *listing)
{
	for (int i = 0; i < listing->count; i++)
		free(listing->entries[i]);
	free(listing->entries);
}

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

static int list_folder(const char *path, struct listing *listing, struct error *error)
{
	listing->count = scandir(path, &listing->entries, is_visible, alphasort);
	if (listing->count >= 0)
		return 0;
	if (errno == ENOTDIR) {
		error_set(error, -ENOTDIR, "%s is not a trace", path);
		return error_remedy(error, "name the folder or file that 'rubato record' wrote");
	}
	if (errno == EACCES) {
		error_errno(error, -EACCES, "cannot open %s", path);
		return error_remedy(error, "a trace is private: read it as its owner, or as root");
	}
	return error_errno(error, -errno, "cannot open %s", path);
}

/* Every form of a single trace is recognised by this function, and opened by the next. */
static bool is_trace(const char *path)
{
	return directory_is_trace(path) || flat_is_trace(path);
}

static int add_part(void *trace, struct source *source, struct error *error)
{
	return trace_add_source(trace, source, error);
}

static void note_damage(void *trace, const char *text)
{
	trace_note_damage(trace, "%s", text);
}

static int add_trace(struct rubato_trace *trace, const char *path, struct error *error)
{
	struct source *source;

	if (flat_is_piped(path) || flat_is_trace(path))
		return flat_open(path, &(struct flat_visitor){ add_part, note_damage, trace },
				 error);
	return directory_open(path, &source, error) ?: trace_add_source(trace, source, error);
}

/* One unreadable chunk costs only itself. */
static int add_chunks(struct rubato_trace *trace, const char *folder, struct error *error)
{
	CLEANUP(listing) struct listing listing = { 0 };
	struct error failure = { 0 };
	bool found = false;
	int ret = list_folder(folder, &listing, error);

	if (ret)
		return ret;
	trace->is_series = true;
	for (int i = 0; i < listing.count; i++) {
		CLEANUP(free) char *path = NULL;

		if (asprintf(&path, "%s/%s", folder, listing.entries[i]->d_name) < 0) {
			path = NULL;
			return error_no_memory(error);
		}
		if (!is_trace(path)) {
			if (access(path, R_OK) && errno == EACCES)
				trace_note_damage(trace, "cannot open %s: %s", path,
						  strerror(EACCES));
			continue;
		}
		ret = add_trace(trace, path, &failure);
		if (ret == -ENOMEM || ret == -EXDEV)
			break;
		if (ret)
			trace_note_damage(trace, "%s", failure.cause);
		found |= !ret;
		ret = 0;
	}
	if (found && !ret)
		return 0;
	if (failure.code) {
		*error = failure;
		return error_code(error);
	}
	error_set(error, -ENOENT, "%s is not a trace, and holds none that you may read", folder);
	return error_remedy(error, "name the folder or file that 'rubato record' wrote");
}

static int add_path(struct rubato_trace *trace, const char *typed, struct error *error)
{
	CLEANUP(free) char *path = strdup(typed);

	if (!path)
		return error_no_memory(error);
	for (size_t end = strlen(path); end > 1 && path[end - 1] == '/'; end--)
		path[end - 1] = '\0';
	return flat_is_piped(path) || is_trace(path) ? add_trace(trace, path, error) :
						       add_chunks(trace, path, error);
}

static int add_newest(struct rubato_trace *trace, struct error *error)
{
	CLEANUP(listing) struct listing listing = { 0 };
	struct timespec newest = { 0 };
	const char *path = NULL;
	int ret;

	if (is_trace("."))
		return add_trace(trace, ".", error);
	ret = list_folder(".", &listing, error);
	if (ret)
		return ret;
	for (int i = 0; i < listing.count; i++) {
		const char *name = listing.entries[i]->d_name;
		struct stat status;

		if (!is_trace(name) || stat(name, &status))
			continue;
		if (!path || status.st_mtim.tv_sec > newest.tv_sec ||
		    (status.st_mtim.tv_sec == newest.tv_sec &&
		     status.st_mtim.tv_nsec >= newest.tv_nsec)) {
			newest = status.st_mtim;
			path = name;
		}
	}
	if (path)
		return add_trace(trace, path, error);
	error_set(error, -ENOENT, "the current folder holds no trace that you may read");
	return error_remedy(error, "name one, or make one with 'rubato record'");
}

int trace_open(const char *const *paths, size_t count, struct rubato_trace **opened,
	       struct error *error)
{
	CLEANUP(rubato_trace_close) struct rubato_trace *trace = calloc(1, sizeof(*trace));
	int ret = 0;

	if (!trace)
		return error_no_memory(error);
	if (!count)
		ret = add_newest(trace, error);
	for (size_t i = 0; i < count && !ret; i++)
		ret = log_source_detect(paths[i]) ? 0 : add_path(trace, paths[i], error);
	/* Logs come last, so that the first recording describes the kernel's trace if there is one. */
	for (size_t i = 0; i < count && !ret; i++)
		ret = log_source_detect(paths[i]) ? trace_add_log(trace, paths[i], error) : 0;
	if (!ret)
		ret = trace_finish(trace, error);
	if (ret)
		return ret;
	trace_span_logs(trace);
	*opened = TAKE(trace);
	return 0;
}

int rubato_trace_open(const char *const *paths, size_t count, struct rubato_trace **trace,
		      char *message, size_t size)
{
	struct error error = { 0 };
	int ret = count ? trace_open(paths, count, trace, &error) :
			  error_set(&error, -EINVAL, "no trace was named");

	if (ret)
		snprintf(message, size, "%s", error.cause);
	return ret;
}
