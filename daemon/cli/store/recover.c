// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "consumer/base/read_at.h"
#include "consumer/base/text/value.h"
#include "consumer/store/recover/manifest.h"
#include "consumer/store/recover/recovery.h"
#include "consumer/store/recover/roots.h"
#include "consumer/store/recover/survivor.h"
#include "consumer/store/sink/output.h"
#include "daemon/base/command.h"
#include "daemon/base/message.h"
#include "daemon/cli/read/dump_file.h"

struct settings {
	char *output;
	char *name;
	bool force;
	bool earlier_boots;
	bool checked_only;
	u64 threads;
};

#define FIELD(name) offsetof(struct settings, name)

static const struct option_spec options[] = {
	{ "output", 'o', "PATH", &option_string, FIELD(output),
	  "where the trace goes; several get a name each below it" },
	{ "force", 0, NULL, &option_flag, FIELD(force), "replace a trace that is already there" },
	{ "name", 0, "NAME", &option_string, FIELD(name), "only this trace" },
	{ "earlier-boots", 0, NULL, &option_flag, FIELD(earlier_boots),
	  "also take what is left of traces from before a reset" },
	{ "checked-only", 0, NULL, &option_flag, FIELD(checked_only),
	  "from an image of reserved RAM, only events that have a checksum" },
	{ "jobs", 'j', "THREADS", &option_threads, FIELD(threads), "default: one for each CPU" },
	{}
};

struct candidate {
	const struct rubato_root *root;
	char name[RUBATO_NAME_SIZE + 16]; /* unique, and safe in a path */
};

struct job {
	const struct settings *settings;
	const char *path;
	struct dump *dump;
	struct roots roots;
	struct candidate traces[ROOTS_MAX];
	size_t count;
	bool flawed; /* the user has been told of something that could not be recovered */
};

static bool is_taken(const struct job *job, const char *name)
{
	for (size_t i = 0; i < job->count; i++)
		if (!strcmp(job->traces[i].name, name))
			return true;
	return false;
}

static void add_candidate(struct job *job, const struct rubato_root *root, const char *own_name)
{
	struct candidate *trace = &job->traces[job->count];
	int length = snprintf(trace->name, sizeof(trace->name), "%.*s", RUBATO_NAME_SIZE,
			      *own_name ? own_name : "record");

	for (char *at = trace->name; *at; at++)
		if (*at == '/' || iscntrl((u8)*at) || (*at == '.' && at == trace->name))
			*at = '_';
	for (int copy = 2; is_taken(job, trace->name); copy++)
		snprintf(trace->name + length, sizeof(trace->name) - length, "-%d", copy);
	trace->root = root;
	job->count++;
}

/* Only one schema is in memory at a time, so each is read again when its trace is stored. */
static void name_traces(struct job *job)
{
	for (size_t i = 0; i < job->roots.count; i++) {
		CLEANUP(recovery_free) struct recovery *recovery = NULL;
		struct error why = {};
		int ret = recovery_open(job->dump, &job->roots.items[i], &recovery, &why);

		if (ret) {
			message("%s: skipped %s", job->path, why.cause);
			job->flawed |= ret != -ENOENT;
			continue;
		}
		add_candidate(job, &job->roots.items[i],
			      schema_description(recovery->trace.recording.schema)->name);
	}
}

static int explain_none(const struct job *job, struct error *error)
{
	const struct roots *roots = &job->roots;

	if (roots->newer) {
		error_set(error, -EPROTONOSUPPORT, "%s holds a trace of a newer Rubato", job->path);
		return error_remedy(error, "recover it with that version");
	}
	if (roots->incomplete) {
		error_set(error, -ENODATA,
			  "%s is truncated or damaged, and no trace is in the rest", job->path);
		return error_remedy(error, "copy it again, and check that the disk has room");
	}
	if (roots->count || roots->damaged)
		return error_set(error, -EBADMSG, "no trace in %s can be recovered", job->path);
	error_set(error, -ENOENT, "%s holds no Rubato trace: none was running", job->path);
	if (roots->stale)
		return error_remedy(error, "an earlier boot left one behind: add --earlier-boots");
	return error_remedy(error, "to have one next time: rubato start NAME --mode overwrite");
}

static int refuse_choice(const struct job *job, struct error *error)
{
	char names[256] = "";

	for (size_t i = 0, at = 0; i < job->count && at < sizeof(names); i++)
		at += snprintf(names + at, sizeof(names) - at, " %s", job->traces[i].name);
	return error_remedy(error, "give --name one of:%s", names);
}

static void summarise(struct job *job, const struct candidate *trace,
		      const struct recovery *recovery, const struct recovery_counts *counts,
		      const char *path)
{
	const struct schema_description *description =
		schema_description(recovery->trace.recording.schema);

	message("recovered %s events of '%s' to %s (%s lost; %s earlier ones %s)",
		value_count(counts->events).text, trace->name, path, value_count(counts->lost).text,
		value_count(counts->earlier).text,
		description->mode == RUBATO_MODE_OVERWRITE ? "overwritten" :
							     "went to its own output");
	if (counts->damaged_packets || counts->damaged_rings) {
		message("'%s' lacks %llu packets and %llu whole rings, which are damaged or cut off "
			"in the dump",
			trace->name, counts->damaged_packets, counts->damaged_rings);
		job->flawed = true;
	}
}

static int begin_output(const struct settings *settings, const char *path,
			const struct sink_file *files, struct output **output, struct sink **sink,
			struct error *error)
{
	struct output_config config = { path, folder_sudo_owner(), .force = settings->force };
	int ret = output_new(&config, output, error);

	if (!ret)
		ret = output_claim(*output, error);
	if (!ret)
		ret = output_begin(*output, SERIES_SNAPSHOT, files, sink, error);
	return ret;
}

static int store(struct job *job, const struct candidate *trace, const char *path,
		 struct error *error)
{
	CLEANUP(recovery_free) struct recovery *recovery = NULL;
	CLEANUP(output_free) struct output *output = NULL;
	struct recovery_counts counts;
	struct sink *sink;
	int ret;

	ret = recovery_open(job->dump, trace->root, &recovery, error);
	ret = ret   ?:
		      begin_output(job->settings, path, recovery->trace.files, &output, &sink,
				   error);
	ret = ret ?: recovery_store(recovery, sink, &counts, error);
	ret = ret ?: output_finish(output, sink, error);
	if (!ret)
		summarise(job, trace, recovery, &counts, path);
	return ret;
}

static int store_named(struct job *job, struct error *error)
{
	for (const struct candidate *trace = job->traces; trace < job->traces + job->count; trace++)
		if (!strcmp(trace->name, job->settings->name))
			return store(job, trace, job->settings->output, error);
	error_set(error, -ENOENT, "%s holds no trace named '%s'", job->path, job->settings->name);
	return refuse_choice(job, error);
}

static int store_several(struct job *job, struct error *error)
{
	const char *output = job->settings->output;
	bool flat = output_names_file(output);
	int ret = 0;

	if (output_is_stream(output)) {
		error_usage(error, "%s holds %zu traces, and '%s' takes one", job->path, job->count,
			    output);
		return refuse_choice(job, error);
	}
	if (!flat) {
		struct folder_owner owner = folder_sudo_owner();
		CLEANUP(close) int folder = folder_create(AT_FDCWD, output, &owner);

		if (folder < 0 && folder != -EEXIST)
			return folder_error(folder, output, error);
	}
	for (size_t i = 0; i < job->count && !ret; i++) {
		CLEANUP(free) char *path = NULL;

		if (asprintf(&path, flat ? "%.*s-%s.rbt" : "%.*s/%s",
			     (int)(strlen(output) - flat * strlen(".rbt")), output,
			     job->traces[i].name) < 0)
			return error_no_memory(error);
		ret = store(job, &job->traces[i], path, error);
	}
	return ret;
}

static int recover(struct job *job, struct error *error)
{
	const struct settings *settings = job->settings;
	const struct roots *roots = &job->roots;
	int ret = roots_find(&job->roots, job->dump, settings->earlier_boots, settings->threads);

	if (ret)
		return error_errno(error, ret, "cannot search %s", job->path);
	name_traces(job);
	if (!job->count)
		return explain_none(job, error);

	if (settings->name)
		ret = store_named(job, error);
	else if (job->count == 1)
		ret = store(job, job->traces, settings->output, error);
	else
		ret = store_several(job, error);
	if (ret)
		return ret;

	if (roots->newer || roots->damaged)
		message("%s: skipped %zu traces of a newer Rubato, and %zu with a damaged root",
			job->path, roots->newer, roots->damaged);
	if (roots->incomplete)
		message("%s is truncated or damaged, so it may have held more", job->path);
	return job->flawed || roots->newer || roots->damaged || roots->incomplete;
}

/* Returns its size if the file is an image of reserved RAM, and else 0. */
static size_t recognise_image(int fd)
{
	struct stat file;
	u64 magic;

	if (fstat(fd, &file) || file.st_size < RUBATO_RESERVED_MIN ||
	    file.st_size > RUBATO_RESERVED_MAX || dump_recognise(fd))
		return 0;
	for (unsigned int copy = 0; copy < RUBATO_MANIFEST_COPIES; copy++)
		if (read_at(fd, &magic, sizeof(magic),
			    rubato_manifest_offset(file.st_size, copy, 0)) == sizeof(magic) &&
		    manifest_recognise(&magic))
			return file.st_size;
	return 0;
}

static int recover_image(const struct settings *settings, const char *path, int fd, size_t size,
			 struct error *error)
{
	CLEANUP(free) void *image = malloc(size);
	CLEANUP(survivor_free) struct survivor *survivor = NULL;
	CLEANUP(output_free) struct output *output = NULL;
	struct survivor_outcome outcome;
	struct sink *sink;
	int ret;

	if (!image)
		return error_no_memory(error);
	if (read_at(fd, image, size, 0) != size)
		return error_errno(error, errno ? -errno : -ENODATA, "cannot read %s", path);
	if (survivor_open(image, size, &survivor, error))
		return error_prefix(error, "%s", path);
	ret = begin_output(settings, settings->output, survivor_files(survivor), &output, &sink,
			   error);
	if (!ret)
		ret = survivor_store(survivor, settings->checked_only, sink, &outcome, error);
	if (!ret)
		ret = output_finish(output, sink, error);
	if (ret)
		return ret;
	message("recovered %s to %s", survivor_sentence(&outcome).text, settings->output);
	return outcome.damaged;
}

static int run(void *data, int argc, char **argv, struct error *error)
{
	CLEANUP(dump_file_close) struct dump_file file = {};
	CLEANUP(free) struct job *job = calloc(1, sizeof(*job));
	const struct settings *settings = data;
	CLEANUP(close) int fd = -1;
	size_t image_size;

	if (!job)
		return error_no_memory(error);
	if (!argc)
		return error_usage(error, "name the dump, such as /proc/vmcore");
	if (!settings->output)
		return error_usage(error, "say where the trace goes, with -o");
	message_keep_out_of(settings->output);
	/* Without waiting, in case it is a pipe. What fails here is explained below. */
	fd = open(argv[0], O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	image_size = recognise_image(fd);
	if (image_size)
		return recover_image(settings, argv[0], fd, image_size, error);
	if (dump_file_open(&file, argv[0], error))
		return error_code(error);
	job->settings = settings;
	job->path = argv[0];
	job->dump = file.dump;
	return recover(job, error);
}

const struct command command_recover = {
	.name = "recover",
	.usage = "DUMP -o PATH [OPTIONS]",
	.summary = "Take the traces out of a crash dump, or an image of reserved RAM",
	.details = "Example:\n"
		   "  rubato recover /var/crash/202601011200/dump.202601011200 -o crash\n"
		   "  rubato print crash | tail\n",
	.groups = { { NULL, options } },
	.settings_size = sizeof(struct settings),
	.max_operands = 1,
	.run = run,
};
