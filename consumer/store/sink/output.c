// SPDX-License-Identifier: MIT
#include "consumer/store/sink/output.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "consumer/base/clock.h"
#include "consumer/format/flat/encoder.h"
#include "consumer/store/sink/chunk.h"
#include "consumer/store/sink/directory.h"
#include "consumer/store/sink/outlet.h"
#include "consumer/store/sink/tidy.h"

struct output {
	struct output_config config;
	char path[PATH_MAX];
	bool is_folder;
	struct outlet outlet; /* otherwise */
	bool single; /* the outlet takes no sink after the open one */
	int folder; /* locked */
	bool created;
	u64 last_number;
	struct sink *open; /* the sinks that are not finished */
	u64 rotate_at;
	struct tidy tidy;
	struct space space;
	_Atomic u64 bytes;
	pthread_mutex_t toll_lock;
	struct retention_toll toll;
};

bool output_is_stream(const char *path)
{
	return !fnmatch("@(-|" LINK_EXEC "*|" LINK_PCI "*)", path, FNM_EXTMATCH | FNM_CASEFOLD);
}

bool output_names_file(const char *path)
{
	return !output_is_stream(path) &&
	       !fnmatch("*" FLAT_SUFFIX "*(/)", path, FNM_EXTMATCH | FNM_CASEFOLD);
}

int output_check(const struct output_config *config, struct error *error)
{
	const char *path = config->path;

	if (!fnmatch("@(" LINK_EXEC "|" LINK_PCI ")*( )", path, FNM_EXTMATCH | FNM_CASEFOLD)) {
		error_usage(error, "nothing follows '%s'", path);
		return error_remedy(error, "write it like -o 'exec:ssh board rubato receive -' or "
					   "-o pci:0000:00:04.0");
	}
	if (!config->compress)
		return 0;
	if (config->flat || config->series || output_is_stream(path) || output_names_file(path))
		return flat_check_compression(error);
	error_usage(error, "only a flat file can be compressed, and '%s' names a folder", path);
	return error_remedy(error, "end the name in " FLAT_SUFFIX);
}

int output_new(const struct output_config *config, struct output **out, struct error *error)
{
	bool stream = output_is_stream(config->path);
	size_t length = strlen(config->path);
	struct output *output;

	if (output_check(config, error))
		return error_code(error);
	if (length >= PATH_MAX)
		return error_errno(error, -ENAMETOOLONG, "cannot use the output's path");
	output = calloc(1, sizeof(*output));
	if (!output)
		return error_no_memory(error);
	while (!stream && length > 1 && config->path[length - 1] == '/')
		length--;
	output->config = *config;
	output->config.path = memcpy(output->path, config->path, length);
	output->config.flat |= config->compress || output_names_file(config->path);
	output->is_folder = !stream && !config->sink && (config->series || !output->config.flat);
	output->outlet = (struct outlet){ &output->config, -1 };
	output->folder = -1;
	output->rotate_at = CLOCK_NEVER;
	output->tidy.keep = config->keep;
	output->tidy.coming = config->chunk_size ? config->chunk_size + config->side_size : 0;
	ledger_init(&output->tidy.ledger, output->path, &output->open);
	space_init(&output->space, &config->space, config->keep.free, output->path);
	pthread_mutex_init(&output->toll_lock, NULL);
	*out = output;
	return 0;
}

void output_free(struct output *output)
{
	if (!output)
		return;
	for (struct sink *sink = output->open, *next; sink; sink = next) {
		next = sink->next;
		sink->ops->free(sink);
	}
	ledger_reset(&output->tidy.ledger, -1);
	space_release(&output->space);
	outlet_release(&output->outlet);
	cleanup_close(&output->folder);
	free(output);
}

static void create_parents(char *path)
{
	for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		mkdir(path, 0755);
		*slash = '/';
	}
}

static bool is_in_place(const struct output *output)
{
	struct stat named, held;

	return output->folder >= 0 && !stat(output->path, &named) &&
	       !fstat(output->folder, &held) && named.st_dev == held.st_dev &&
	       named.st_ino == held.st_ino;
}

/* Opens the folder that has the path now: it may have been removed, moved or mounted over. */
static int enter(struct output *output, struct error *error)
{
	CLEANUP(close) int folder = -1;

	if (is_in_place(output))
		return 0;
	if (output->config.continues)
		create_parents(output->path);
	folder = folder_create(AT_FDCWD, output->path, &output->config.owner);
	output->created = folder >= 0;
	if (folder == -EEXIST) {
		folder = open(output->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		if (folder < 0 && errno == ENOTDIR) {
			error_set(error, -EEXIST, "%s exists, and is not a folder", output->path);
			return error_remedy(error, "choose another name with -o");
		}
		folder = folder < 0 ? -errno : folder;
	}
	if (folder < 0)
		return folder_error(folder, output->path, error);
	if (faccessat(folder, ".", W_OK, AT_EACCESS))
		return folder_error(-errno, output->path, error);
	if (flock(folder, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK) {
		error_set(error, -EBUSY, "another trace is being written to %s", output->path);
		return error_remedy(error, "choose another folder with -o");
	}
	if (output->created && output->config.series) {
		CLEANUP(close) int parent = folder_open(folder, "..");

		fsync(parent);
	}
	cleanup_close(&output->folder);
	output->folder = TAKE_FD(folder);
	space_follow(&output->space, output->folder);
	ledger_reset(&output->tidy.ledger, output->folder);
	output->bytes = 0;
	return 0;
}

static int list_series(const struct output *output, struct series_list *list, struct error *error)
{
	int ret = series_list(output->folder, list);

	return ret ? error_errno(error, ret, "cannot read %s", output->path) : 0;
}

int output_list(struct output *output, struct series_list *list, struct error *error)
{
	int ret = enter(output, error);

	if (ret)
		return ret;
	return list_series(output, list, error);
}

static int remove_chunk(const struct output *output, const char *name, struct error *error)
{
	int ret = series_remove(output->folder, name);

	return ret ? error_errno(error, ret, "cannot remove %s/%s", output->path, name) : 0;
}

struct stranger {
	const struct series_list *list;
	bool in_trace;
	char name[NAME_MAX + 1];
};

/* Any file beside the metadata would be taken for a stream. */
static int find_stranger(int folder, const char *name, void *context)
{
	struct stranger *stranger = context;

	for (size_t i = 0; i < stranger->list->count; i++)
		if (!strcmp(name, stranger->list->entries[i].name))
			return 0;
	if (!strcmp(name, "lost+found") || !strcmp(name, SERIES_HIDDEN) ||
	    (stranger->in_trace && folder_owns(name)))
		return 0;
	snprintf(stranger->name, sizeof(stranger->name), "%s", name);
	return 1;
}

static int claim_folder(struct output *output, struct error *error)
{
	CLEANUP(series_list) struct series_list list = { 0 };
	const struct output_config *config = &output->config;
	struct stranger stranger = { &list };
	struct folder_survey survey;
	int ret = enter(output, error);

	if (ret || output->created)
		return ret;
	ret = list_series(output, &list, error);
	if (ret)
		return ret;
	stranger.in_trace = !folder_survey(output->folder, &survey) && survey.is_trace;
	if (!config->series && folder_each(output->folder, find_stranger, &stranger) > 0) {
		error_set(error, -EEXIST,
			  "%s already exists, and holds '%s', which is no part of a trace",
			  output->path, stranger.name);
		return error_remedy(
			error, "name a new or empty folder with -o; --force removes only traces");
	}
	if (config->series && config->continues && !survey.is_trace)
		return output_recover(output, error);
	if ((survey.is_trace || list.count) && !config->force) {
		error_set(error, -EEXIST, "%s already exists, and holds a trace", output->path);
		return error_remedy(error,
				    "choose another name with -o, or replace it with --force");
	}
	for (size_t i = 0; !ret && i < list.count; i++)
		ret = remove_chunk(output, list.entries[i].name, error);
	if (!ret && survey.is_trace && (ret = folder_clear(output->folder)))
		return folder_error(ret, output->path, error);
	return ret;
}

int output_claim(struct output *output, struct error *error)
{
	int ret;

	if (output->is_folder)
		return claim_folder(output, error);
	ret = outlet_claim(&output->outlet, output->config.continues, error);
	if (!ret)
		space_follow(&output->space, output->outlet.fd);
	return ret;
}

int output_check_room(struct output *output, enum space_use use, const struct sink_file *files,
		      u64 bytes, struct error *error)
{
	int ret = output->is_folder ? enter(output, error) : 0;

	if (ret)
		return ret;
	for (; files && files->name; files++)
		bytes += files->size;
	return space_check(&output->space, use, bytes, error);
}

static struct sink *keep_open(struct output *output, struct sink *sink, u64 number)
{
	sink->chunk = number;
	sink->limit = output->config.chunk_size;
	sink->room = &output->space.room;
	sink->next = output->open;
	output->open = sink;
	return sink;
}

static int begin_chunk(struct output *output, enum series_kind kind, const struct sink_file *files,
		       struct sink **sink, struct error *error)
{
	int ret = enter(output, error);
	char name[FOLDER_NAME_SIZE];

	if (ret)
		return ret;
	ret = remove_chunk(output, SERIES_HIDDEN, error);
	if (ret)
		return ret;
	series_name(kind, output->last_number + 1, output->config.flat, name);
	return chunk_create(&(struct chunk){ &output->config, output->folder, name }, files, sink,
			    error);
}

static int begin_folder(struct output *output, const struct sink_file *files, struct sink **sink,
			struct error *error)
{
	int ret = enter(output, error);

	if (!ret)
		ret = directory_sink_new(output->folder, output->path, &output->config.owner, false,
					 sink, error);
	if (!ret && (ret = sink_put_all(*sink, files, error)))
		(*sink)->ops->free(*sink);
	if (ret && output->created)
		output_discard(output);
	return ret;
}

void output_discard(struct output *output)
{
	if (output->outlet.own)
		unlink(output->path);
	if (output->is_folder && !folder_clear(output->folder) && output->created)
		rmdir(output->path);
}

/* A chunk keeps the beat, unless it begins early or a whole period late. A snapshot stays whole. */
static void plan_rotation(struct output *output, enum series_kind kind, struct sink *sink)
{
	u64 period = output->config.chunk_ns, now = clock_ns(CLOCK_BOOTTIME);

	if (kind == SERIES_SNAPSHOT)
		sink->limit = 0;
	if (kind == SERIES_SNAPSHOT || !period)
		output->rotate_at = CLOCK_NEVER;
	else if (now >= output->rotate_at && now - output->rotate_at < period)
		output->rotate_at += period;
	else
		output->rotate_at = now + period;
}

int output_begin(struct output *output, enum series_kind kind, const struct sink_file *files,
		 struct sink **out, struct error *error)
{
	int ret = output_check_room(output, output->config.space.use, files, 0, error);
	struct sink *sink;

	if (ret && !output->config.series && !output->last_number)
		output_discard(output);
	if (ret)
		return ret;
	output->single = !output->config.series || kind == SERIES_CHUNK;
	if (!output->is_folder)
		ret = outlet_begin(&output->outlet, files, &sink, error);
	else if (output->config.series)
		ret = begin_chunk(output, kind, files, &sink, error);
	else
		ret = begin_folder(output, files, &sink, error);
	if (ret)
		return ret;
	*out = keep_open(output, sink, ++output->last_number);
	plan_rotation(output, kind, sink);
	return 0;
}

static int resume_chunk(struct output *output, u64 number, const struct sink_file *files,
			struct sink **sink, struct error *error)
{
	CLEANUP(series_list) struct series_list list = { 0 };
	int ret = output_list(output, &list, error);

	for (size_t i = 0; !ret && i < list.count; i++) {
		struct chunk chunk = { &output->config, output->folder, list.entries[i].name };

		if (list.entries[i].number == number)
			return chunk_resume(&chunk, files, sink, error);
	}
	if (ret)
		return ret;
	return error_set(error, -ESTALE, "chunk %llu was removed from %s", number, output->path);
}

int output_resume(struct output *output, u64 number, const struct sink_file *files,
		  struct sink **out, struct error *error)
{
	struct sink *sink = sink_find(output->open, number);

	output->last_number = MAX(output->last_number, number);
	output->single = true;
	if (!sink) {
		int ret = output->is_folder ? resume_chunk(output, number, files, &sink, error) :
					      outlet_begin(&output->outlet, files, &sink, error);

		if (ret)
			return ret;
		keep_open(output, sink, number);
	}
	*out = sink;
	return 0;
}

int output_recover(struct output *output, struct error *error)
{
	CLEANUP(series_list) struct series_list list = { 0 };
	int ret;

	if (!output->is_folder)
		return 0;
	ret = output_list(output, &list, error);
	if (ret)
		return ret;
	output->bytes = 0;
	ledger_reset(&output->tidy.ledger, output->folder);
	series_remove(output->folder, SERIES_HIDDEN);
	for (size_t i = 0; i < list.count; i++) {
		const struct series_entry *entry = &list.entries[i];
		struct chunk chunk = { &output->config, output->folder, entry->name };

		if (sink_find(output->open, entry->number) || !chunk_recover(&chunk, entry))
			continue;
		output->last_number = MAX(output->last_number, entry->number);
		output->bytes += entry->bytes;
	}
	return 0;
}

struct sink *output_oldest(const struct output *output)
{
	struct sink *oldest = output->open;

	for (struct sink *sink = oldest; sink; sink = sink->next)
		if (sink->chunk < oldest->chunk)
			oldest = sink;
	return oldest;
}

/* `bytes` gets its size, or 0 if it was removed. */
static int finish_trace(struct output *output, struct sink *sink, u64 *bytes, struct error *error)
{
	int ret = sink->ops->finish(sink, error), closed = 0;
	struct folder_survey survey;

	*bytes = sink->stored;
	if (!output->is_folder && output->single)
		closed = outlet_close(&output->outlet, ret ? NULL : error);
	if (output->is_folder && !folder_survey(output->folder, &survey) && survey.is_trace)
		*bytes = survey.bytes;
	if (!ret && *bytes && output->config.hook)
		hook_submit(output->config.hook, sink->path);
	if (ret)
		return ret;
	return closed;
}

static bool has_retention(const struct output *output)
{
	const struct retention *keep = &output->config.keep;

	return keep->size || keep->age_ns || keep->free;
}

int output_finish(struct output *output, struct sink *sink, struct error *error)
{
	struct sink **link = &output->open;
	u64 bytes;
	int ret = output->is_folder && output->config.series ?
			  chunk_finish(&output->config, output->folder, sink, &bytes, error) :
			  finish_trace(output, sink, &bytes, error);

	output->bytes += bytes;
	while (*link != sink)
		link = &(*link)->next;
	*link = sink->next;
	if (has_retention(output))
		ledger_look(&output->tidy.ledger, basename(sink->path));
	output->tidy.due_at = 0;
	sink->ops->free(sink);
	return ret;
}

void output_set_beat(struct output *output, u64 since_ns)
{
	u64 period = output->config.chunk_ns, now = clock_ns(CLOCK_BOOTTIME);

	if (period)
		output->rotate_at = now + period - (now - since_ns) % period;
}

bool output_wants_rotation(const struct output *output, const struct sink *chunk)
{
	return sink_is_full(chunk) || clock_ns(CLOCK_BOOTTIME) >= output->rotate_at;
}

u64 output_due_at(const struct output *output)
{
	return MIN(output->open ? output->rotate_at : CLOCK_NEVER, output->tidy.due_at);
}

static int apply_retention(struct output *output, struct error *error)
{
	struct retention_toll toll = { 0 };
	int ret;

	output->tidy.due_at = CLOCK_NEVER;
	if (!has_retention(output) || !is_in_place(output))
		return 0;
	ret = tidy_series(&output->tidy, &toll, error);
	output->bytes = output->tidy.ledger.bytes;
	output_add_toll(output, &toll);
	return ret;
}

void output_tend(struct output *output)
{
	struct error error;

	/* A chunk that cannot be removed is no reason to hold up the next. */
	if (clock_ns(CLOCK_BOOTTIME) >= output->tidy.due_at && apply_retention(output, &error))
		output->config.notice(output->config.name ?: "", error.cause);
}

void output_tidy(struct output *output)
{
	apply_retention(output, NULL);
}

void output_conclude(struct output *output)
{
	output->tidy.coming = 0;
	output->tidy.due_at = 0;
}

void output_add_toll(struct output *output, const struct retention_toll *toll)
{
	pthread_mutex_lock(&output->toll_lock);
	output->toll.chunks += toll->chunks;
	output->toll.events += toll->events;
	output->toll.bytes += toll->bytes;
	pthread_mutex_unlock(&output->toll_lock);
}

struct retention_toll output_toll(struct output *output)
{
	struct retention_toll toll;

	pthread_mutex_lock(&output->toll_lock);
	toll = output->toll;
	pthread_mutex_unlock(&output->toll_lock);
	return toll;
}

u64 output_bytes(const struct output *output)
{
	return output->bytes;
}
