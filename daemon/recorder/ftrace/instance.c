// SPDX-License-Identifier: MIT
#include "daemon/recorder/ftrace/instance.h"

#include <pthread.h>
#include <sys/file.h>
#include <tracefs.h>

#define PREFIX "rubato-"
#define PROBE_GROUP "rubato_ftrace"

/*
 * A new instance starts with the options of the top one, whatever another tracer has made of them.
 * record-cmd and record-tgid stay as they are: a write to either acts on every instance.
 */
static const struct {
	const char *file;
	const char *value;
	bool is_optional;
} settings[] = {
	{ "tracing_on", "0" },
	{ "trace_clock", "boot" },
	{ "buffer_percent", "25" },
	{ "options/overwrite", "1" },
	{ "options/markers", "1" },
	{ "options/disable_on_free", "0" },
	{ "options/stacktrace", "0", true },
	{ "options/userstacktrace", "0", true },
};

static int root = -1;

static int find_root(void)
{
	CLEANUP(close) int events = tracefs_open_events();
	CLEANUP(close) int folder = -1;
	char path[32];

	if (events < 0)
		return events;
	folder = openat(events, "..", O_RDONLY | O_CLOEXEC);
	if (folder < 0)
		return -errno;
	/* Left to itself, the library would mount tracefs where it is not mounted. */
	snprintf(path, sizeof(path), "/proc/self/fd/%d", folder);
	if (tracefs_set_tracing_dir(path))
		return -ENOMEM;
	return TAKE_FD(folder);
}

int instance_open_root(void)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	int ret;

	pthread_mutex_lock(&lock);
	if (root < 0)
		root = find_root();
	ret = root;
	pthread_mutex_unlock(&lock);
	return ret;
}

static int open_in(int folder, const char *path, int flags)
{
	int fd = openat(folder, path, flags | O_CLOEXEC);

	return fd < 0 ? error_negative(-errno) : fd;
}

/* Keeps a sweep from an instance that is made, but not yet locked. */
static int lock_instances(void)
{
	int folder = open_in(root, "instances", O_RDONLY);

	if (folder >= 0)
		flock(folder, LOCK_EX);
	return folder;
}

static int take(struct instance *instance, int instances, const char *name)
{
	CLEANUP(close) int folder = open_in(instances, name, O_RDONLY);

	if (folder < 0)
		return folder;
	if (flock(folder, LOCK_EX | LOCK_NB))
		return -EBUSY;
	instance->handle = tracefs_instance_alloc(NULL, name);
	if (!instance->handle)
		return -ENOMEM;
	instance->folder = TAKE_FD(folder);
	return 0;
}

static int take_by_tag(struct instance *instance, u32 tag, const char *suffix, bool is_new)
{
	CLEANUP(close) int instances = lock_instances();
	char name[INSTANCE_NAME_SIZE];

	if (instances < 0)
		return instances;
	snprintf(name, sizeof(name), PREFIX "%08x%s", tag, suffix);
	if (is_new) {
		struct tracefs_instance *made = tracefs_instance_create(name);

		if (!made)
			return error_negative(-errno);
		tracefs_instance_free(made);
	}
	return take(instance, instances, name);
}

int instance_create(struct instance *instance, u32 tag, const char *suffix, u64 buffer_size)
{
	int ret = take_by_tag(instance, tag, suffix, true);

	if (ret)
		return ret;
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		ret = instance_set(instance, settings[i].file, settings[i].value);
		if (ret && !settings[i].is_optional)
			return ret;
	}
	if (tracefs_instance_set_buffer_size(instance->handle, buffer_size / 1024, -1))
		return -ENOMEM;
	return 0;
}

int instance_attach(struct instance *instance, u32 tag, const char *suffix)
{
	return take_by_tag(instance, tag, suffix, false);
}

void instance_close(struct instance *instance)
{
	if (!instance->handle)
		return;
	tracefs_instance_free(TAKE(instance->handle));
	close(instance->folder);
}

void instance_remove(struct instance *instance)
{
	if (instance->handle && tracefs_instance_destroy(instance->handle)) {
		instance_set(instance, "tracing_on", "0");
		instance_set(instance, "events/enable", "0");
		instance_set(instance, "current_tracer", "nop");
		tracefs_instance_set_buffer_size(instance->handle, 1, -1);
	}
	instance_close(instance);
}

int instance_set(const struct instance *instance, const char *file, const char *value)
{
	CLEANUP(close) int fd = instance_open(instance, file, O_WRONLY);

	if (fd < 0)
		return fd;
	return write(fd, value, strlen(value)) < 0 ? error_negative(-errno) : 0;
}

int instance_open(const struct instance *instance, const char *file, int flags)
{
	return open_in(instance->folder, file, flags);
}

int instance_narrow(const struct instance *instance, const struct cpu_list *cpus)
{
	cpu_set_t *set = (cpu_set_t *)cpus->bits;

	if (tracefs_instance_set_affinity_set(instance->handle, set, sizeof(cpus->bits)) < 0)
		return error_negative(-errno);
	return 0;
}

static void name_event_file(char path[PATH_MAX], const char *event, const char *file)
{
	int group = strcspn(event, ":");

	snprintf(path, PATH_MAX, "events/%.*s/%s/%s", group, event, event + group + 1, file);
}

int instance_event_type(const struct instance *instance, const char *event)
{
	CLEANUP(close) int fd = -1;
	char path[PATH_MAX], text[16] = "";

	name_event_file(path, event, "id");
	fd = instance_open(instance, path, O_RDONLY);
	if (fd < 0)
		return fd;
	if (read(fd, text, sizeof(text) - 1) < 0)
		return error_negative(-errno);
	return atoi(text);
}

int instance_event_fields(const struct instance *instance, const char *event,
			  struct tep_handle *tep, struct tep_event **fields)
{
	CLEANUP(close) int events = instance_open(instance, "events", O_RDONLY);
	CLEANUP(free) char *group = strndup(event, strcspn(event, ":"));

	if (events < 0)
		return events;
	if (!group)
		return -ENOMEM;
	return tracefs_read_fields(events, group, event + strlen(group) + 1, tep, fields);
}

int instance_filter(const struct instance *instance, const char *event, const char *filter)
{
	char path[PATH_MAX];

	name_event_file(path, event, "filter");
	return instance_set(instance, path, filter);
}

int instance_enable(const struct instance *instance, const char *event)
{
	char path[PATH_MAX];

	name_event_file(path, event, "enable");
	return instance_set(instance, path, "1");
}

/* Never by truncating, which would remove every tracer's probes. */
static int command_probes(const char *line)
{
	if (tracefs_instance_file_append(NULL, "kprobe_events", line) < 0)
		return error_negative(-errno);
	return 0;
}

int instance_define_probe(u32 tag, const char *name, const char *kind, const char *definition,
			  char event[2 * INSTANCE_NAME_SIZE])
{
	char line[1024], path[PATH_MAX];

	snprintf(event, 2 * INSTANCE_NAME_SIZE, PROBE_GROUP ":s%08x_%s", tag, name);
	name_event_file(path, event, "id");
	if (!faccessat(root, path, F_OK, 0))
		return 0;
	snprintf(line, sizeof(line), "%s:" PROBE_GROUP "/%s %s\n", kind, strchr(event, ':') + 1,
		 definition);
	return command_probes(line);
}

/* Returns the suffix, or NULL if the instance is another tracer's. */
static const char *parse_name(const char *name, u32 *tag)
{
	int length = 0;

	if (sscanf(name, PREFIX "%8x%n", tag, &length) != 1 || length != strlen(PREFIX) + 8)
		return NULL;
	return !name[length] || name[length] == '-' ? name + length : NULL;
}

int instance_open_each(u32 index, const char *file, int flags)
{
	char **names = tracefs_instances("^" PREFIX "[0-9a-f]*$");
	int fd = -ENOENT;

	for (char **name = names; name && *name && fd == -ENOENT; name++) {
		char path[PATH_MAX];
		u32 tag;

		if (!parse_name(*name, &tag) || index--)
			continue;
		snprintf(path, sizeof(path), "instances/%s/%s", *name, file);
		fd = open_in(root, path, flags);
		index = 0;
	}
	tracefs_list_free(names);
	return fd;
}

bool instance_exists(u32 tag)
{
	char path[2 * INSTANCE_NAME_SIZE];

	snprintf(path, sizeof(path), "instances/" PREFIX "%08x", tag);
	return !faccessat(root, path, F_OK, 0);
}

static void sweep_probes(void)
{
	CLEANUP(free) char *definitions = tracefs_instance_file_read(NULL, "kprobe_events", NULL);
	char *rest = definitions, *line, removal[3 * INSTANCE_NAME_SIZE];

	while ((line = strsep(&rest, "\n"))) {
		const char *name = strchr(strsep(&line, " "), ':');
		u32 tag;

		if (!name || sscanf(name, ":" PROBE_GROUP "/s%8x_", &tag) != 1)
			continue;
		if (instance_exists(tag))
			continue;
		snprintf(removal, sizeof(removal), "-%s\n", name);
		command_probes(removal);
	}
}

void instance_sweep(bool (*is_awaited)(u32 tag))
{
	CLEANUP(close) int instances = lock_instances();
	char **names = instances < 0 ? NULL : tracefs_instances("^" PREFIX);

	for (char **name = names; name && *name; name++) {
		struct instance left = { 0 };
		u32 tag;

		if (parse_name(*name, &tag) && !is_awaited(tag) && !take(&left, instances, *name))
			instance_remove(&left);
	}
	tracefs_list_free(names);
	sweep_probes();
}
