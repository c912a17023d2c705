// SPDX-License-Identifier: MIT
#include "consumer/store/sink/series.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "consumer/base/array.h"
#include "consumer/base/cleanup.h"
#include "consumer/base/clock.h"
#include "consumer/base/read_at.h"
#include "consumer/format/flat/index.h"
#include "consumer/format/schema/seal.h"

#define FINISHED FOLDER_SIDE "/finished"
#define FINISHED_FORMAT(id) "bytes=%llu\nwall_ns=%llu\nboot_ns=%llu\nboot_id=" id "\n"
#define DIGITS "+([0-9])"

void series_now(struct series_time *now)
{
	host_boot_id(now->boot_id);
	now->boot_ns = clock_ns(CLOCK_BOOTTIME);
	now->wall_ns = clock_ns(CLOCK_REALTIME);
}

void series_name(enum series_kind kind, u64 number, bool flat, char name[FOLDER_NAME_SIZE])
{
	int length = snprintf(name, FOLDER_NAME_SIZE, "%s-%08llu-",
			      kind == SERIES_CHUNK ? "chunk" : "snapshot", number);
	time_t now = time(NULL);
	struct tm date;

	strftime(name + length, FOLDER_NAME_SIZE - length,
		 flat ? "%Y%m%dT%H%M%SZ" FLAT_SUFFIX : "%Y%m%dT%H%M%SZ", gmtime_r(&now, &date));
}

static bool is_flat(const char *name)
{
	return !fnmatch("*" FLAT_SUFFIX, name, 0);
}

const char *series_hook_mark(const char *chunk, char mark[PATH_MAX])
{
	const char *name = basename(chunk);

	if (is_flat(name))
		snprintf(mark, PATH_MAX, "%.*s.%s.hook-due", (int)(name - chunk), chunk, name);
	else
		snprintf(mark, PATH_MAX, "%s/" SERIES_HOOK_DUE, chunk);
	return mark;
}

bool series_owns(const char *name)
{
	return !strcmp(name, FINISHED) || !strcmp(name, SERIES_HOOK_DUE);
}

/* Returns whether the figures are known. A damaged mark still says that the chunk is finished. */
static bool read_finished(int chunk, struct series_entry *entry)
{
	CLEANUP(close) int fd = openat(chunk, FINISHED, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	char text[256] = "";
	size_t size = fd < 0 ? 0 : read_at(fd, text, sizeof(text) - 1, 0);

	if (unseal_file(FINISHED, text, &size) == SEAL_BROKEN) {
		entry->finished = true;
		return false;
	}
	entry->finished = sscanf(text, FINISHED_FORMAT("%36s"), &entry->bytes, &entry->time.wall_ns,
				 &entry->time.boot_ns, entry->time.boot_id) >= 3;
	return entry->finished;
}

static struct series_time last_change(const struct stat *status)
{
	return (struct series_time){ .wall_ns = status->st_mtime * NS_PER_SECOND };
}

static bool describe_folder(int chunk, const struct stat *status, struct series_entry *entry)
{
	struct folder_survey survey;

	if (read_finished(chunk, entry))
		return true;
	if (folder_survey(chunk, &survey) || !survey.is_trace)
		return false;
	entry->bytes = survey.bytes;
	entry->time = last_change(status);
	return true;
}

static bool describe_file(int chunk, const struct stat *status, struct series_entry *entry)
{
	struct flat_end end;

	entry->bytes = status->st_size;
	entry->time = last_change(status);
	entry->finished = flat_read_end(chunk, &end);
	if (!entry->finished)
		return flat_has_magic(chunk);
	entry->time = (struct series_time){ "", end.boot_ns, end.wall_ns };
	memcpy(entry->time.boot_id, end.boot_id, sizeof(entry->time.boot_id) - 1);
	return true;
}

bool series_describe(int series, const char *name, struct series_entry *entry)
{
	CLEANUP(close) int chunk = -1;
	struct stat status;

	if (strlen(name) >= sizeof(entry->name) ||
	    fnmatch("@(chunk|snapshot)-" DIGITS "-" DIGITS "T" DIGITS "Z?(" FLAT_SUFFIX ")", name,
		    FNM_EXTMATCH))
		return false;
	chunk = openat(series, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (chunk < 0 || fstat(chunk, &status) ||
	    !(is_flat(name) ? describe_file : describe_folder)(chunk, &status, entry))
		return false;
	memcpy(entry->name, name, strlen(name));
	entry->number = strtoull(strchr(name, '-') + 1, NULL, 10);
	return true;
}

static int add_entry(int series, const char *name, void *context)
{
	struct series_list *list = context;
	struct series_entry entry = { 0 };

	if (!series_describe(series, name, &entry))
		return 0;
	if (array_grow(&list->entries, list->count, sizeof(entry)))
		return -ENOMEM;
	list->entries[list->count++] = entry;
	return 0;
}

static int by_number(const void *left, const void *right)
{
	const struct series_entry *a = left, *b = right;

	return (a->number > b->number) - (a->number < b->number);
}

int series_list(int series, struct series_list *list)
{
	int ret = folder_each(series, add_entry, list);

	if (list->count)
		qsort(list->entries, list->count, sizeof(*list->entries), by_number);
	return ret;
}

int series_mark_finished(int chunk, const struct series_time *time,
			 const struct folder_owner *owner, u64 *bytes)
{
	char text[256];
	struct sink_file file = { FINISHED };
	CLEANUP(free) char *sealed = NULL;
	struct folder_survey survey;
	int ret = folder_survey(chunk, &survey);

	*bytes = survey.bytes;
	file.size = snprintf(text, sizeof(text), FINISHED_FORMAT("%s"), survey.bytes, time->wall_ns,
			     time->boot_ns, time->boot_id);
	if (ret)
		return ret;
	file.data = sealed = seal_file(FINISHED, text, file.size, &file.size);
	return sealed ? folder_put(chunk, &file, owner, true) : -ENOMEM;
}

int series_remove(int series, const char *name)
{
	CLEANUP(close) int chunk = folder_open(series, name);
	struct folder_survey survey;
	char mark[PATH_MAX];
	int ret;

	if (chunk == -ENOTDIR) {
		unlinkat(series, series_hook_mark(name, mark), 0);
		return unlinkat(series, name, 0) && errno != ENOENT ? -errno : 0;
	}
	if (chunk < 0)
		return chunk == -ENOENT ? 0 : chunk;
	/* Readers see all of a chunk or none. */
	if (!folder_survey(chunk, &survey) && !*survey.foreign &&
	    !renameat(series, name, series, SERIES_HIDDEN))
		name = SERIES_HIDDEN;
	ret = folder_clear(chunk);
	if (!ret)
		unlinkat(series, name, AT_REMOVEDIR);
	return ret;
}
