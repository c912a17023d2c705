// SPDX-License-Identifier: MIT
#include <malloc.h>

#include "daemon/base/command.h"
#include "daemon/rubatod/loop.h"
#include "daemon/rubatod/process/log.h"
#include "daemon/rubatod/process/opener.h"
#include "daemon/rubatod/process/state.h"
#include "daemon/rubatod/server.h"
#include "daemon/rubatod/traces/config.h"
#include "daemon/rubatod/traces/live.h"
#include "daemon/rubatod/traces/roster.h"
#include "daemon/trace/advice/settings.h"

#define LARGE_ALLOCATION (64 << 10)

struct settings {
	char *socket, *config, *state;
	u64 member_memory, member_disk;
	bool check, early, version;
};

static const struct option_spec options[] = {
	{ "socket", 0, "PATH", &option_string, offsetof(struct settings, socket),
	  "listen here (default: RUBATO_SOCKET, or " CONTROL_SOCKET ")" },
	{ "config", 0, "DIR", &option_string, offsetof(struct settings, config),
	  "start the traces configured here (default: " CONFIG_FOLDER ")" },
	{ "state", 0, "DIR", &option_string, offsetof(struct settings, state),
	  "keep traces with no -o here (default: " STATE_FOLDER ")" },
	{ "member-memory", 0, "SIZE", &option_size, offsetof(struct settings, member_memory),
	  "memory for each user but root (default: a tenth of it)" },
	{ "member-disk", 0, "SIZE", &option_size, offsetof(struct settings, member_disk),
	  "room for each in the state folder (default: a tenth of its disk)" },
	{ "check", 0, NULL, &option_flag, offsetof(struct settings, check),
	  "check the configuration, list its traces and exit" },
	{ "early", 0, NULL, &option_flag, offsetof(struct settings, early),
	  "only start the configured traces, for a later rubatod to store" },
	{ "version", 'V', NULL, &option_flag, offsetof(struct settings, version),
	  "print the version" },
	{},
};

static const struct command rubatod = {
	.usage = "[OPTIONS]",
	.summary = "Run Rubato's traces, and take commands from 'rubato'",
	.details = "SIGHUP reloads the configuration. SIGINT stops every trace and exits.\n"
		   "SIGTERM exits, and leaves the traces running for the next rubatod.\n",
	.groups = { { .table = options } },
};

static void print_trace(const char *name, json_object *values)
{
	struct json_object_iter option;

	printf("[%s]\n", name);
	json_object_object_foreachC(values, option)
		for (size_t i = 0; i < json_object_array_length(option.val); i++)
			printf("%s = %s\n", option.key,
			       json_object_get_string(json_object_array_get_idx(option.val, i)));
}

/* Loads no module, and needs no rights. */
static int check(const char *path, struct error *error)
{
	CLEANUP(recorder_free) struct recorder *recorder = NULL;
	CLEANUP(config) struct config config = { 0 };
	struct json_object_iter trace;

	if (access(path, F_OK))
		return error_errno(error, -errno, "cannot read %s", path);
	recorder_find(RECORDER_MODULE, &recorder);
	config_load(path, recorder, &config);
	if (config.faults)
		return EXIT_FAILURE;
	json_object_object_foreachC(config.traces, trace)
		print_trace(trace.key, trace.val);
	if (!json_object_object_length(config.traces))
		log_line(LOG_INFO, "no *.conf or *.ini file in %s names a trace", path);
	return 0;
}

/* Or glibc keeps a heap for each thread, and holds on to what a snapshot once needed. */
static void keep_heap_small(void)
{
#ifdef M_ARENA_MAX
	mallopt(M_ARENA_MAX, 1);
	mallopt(M_MMAP_THRESHOLD, LARGE_ALLOCATION);
#endif
}

/* A trace keeps its path for the next daemon, which may start elsewhere. */
static int make_absolute(char **path, const char *otherwise, struct error *error)
{
	CLEANUP(free) char *given = *path ?: strdup(otherwise), *folder = getcwd(NULL, 0);

	*path = NULL;
	if (given && *given == '/')
		*path = TAKE(given);
	else if (!given || !folder || asprintf(path, "%s/%s", folder, given) < 0)
		return error_errno(error, -errno, "cannot tell the current folder");
	return 0;
}

/* Failures have been logged. */
static int start_early(const char *config, struct error *error)
{
	if (access(config, F_OK))
		return error_errno(error, -errno, "cannot read %s", config);
	if (live_init() < 0)
		return error_errno(error, -errno, "cannot set up the traces");
	return roster_start_early(error) ? EXIT_FAILURE : 0;
}

static int run(struct settings *settings, struct error *error)
{
	int listener, ret;

	if (settings->version) {
		puts("rubatod " RUBATO_VERSION);
		return 0;
	}
	if (settings->check)
		return check(settings->config ?: CONFIG_FOLDER, error);
	keep_heap_small();
	host_narrow_cpus(NULL, &(struct cpu_list){ 0 });
	if (opener_start(error))
		return error_code(error);
	ret = make_absolute(&settings->config, CONFIG_FOLDER, error);
	if (ret)
		return ret;
	ret = make_absolute(&settings->state, STATE_FOLDER, error);
	if (ret)
		return ret;
	roster_set_config(settings->config);
	state_set_folder(settings->state);
	share_set_limits(settings->member_memory, settings->member_disk);
	if (settings->early)
		return start_early(settings->config, error);
	listener = server_listen(settings->socket, error);
	if (listener < 0)
		return listener;
	ret = loop_run(listener, error);
	server_unlink();
	return ret;
}

int main(int argc, char **argv)
{
	static struct settings settings; /* threads that an output blocks outlive main() */
	struct error error = { 0 };
	int ret;

	if (argc && !strcmp(argv[0], SETTINGS_GUARDIAN))
		return settings_guard();
	ret = command_parse(&rubatod, &settings, argc, argv, &error);
	if (ret > 0)
		ret = run(&settings, &error);
	if (ret >= 0)
		return ret;
	if (error.usage && !*error.remedy)
		error_describe_remedy(&error, "see 'rubatod --help'");
	log_error(NULL, &error);
	return error.usage ? EXIT_USAGE : EXIT_FAILURE;
}
