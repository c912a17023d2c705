// SPDX-License-Identifier: MIT
#include "consumer/plugin/host.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "consumer/base/array.h"
#include "consumer/base/clock.h"
#include "consumer/base/host.h"
#include "consumer/plugin/control.h"
#include "consumer/plugin/process.h"

#define DEFAULT_TIMEOUT_NS (10 * NS_PER_SECOND)
#define WATCH_MS 250
#define REPLIES_AT_ONCE 64

/* Only the thread that runs step() adds and removes processes. */
struct plugin_host {
	struct plugin_host_config config;
	int wake;
	int listener;
	pthread_t thread;
	bool has_thread;
	struct error *first_failure; /* while starting, it goes here and is not complained of */
	bool failed;
	_Atomic u64 finishing_since;

	pthread_mutex_t lock; /* for the rest, and the backlogs; never held while waiting */
	TAILQ_HEAD(, process) processes;
	size_t count;
	struct parcel **files; /* of the recording, for a plug-in that is loaded later */
	size_t file_count;
};

/* From the receiver */

static void drop_files(struct plugin_host *host)
{
	while (host->file_count)
		parcel_put(host->files[--host->file_count]);
}

static void keep_file(struct plugin_host *host, struct parcel *file)
{
	size_t at = 0;

	while (at < host->file_count && strcmp((char *)host->files[at]->data, (char *)file->data))
		at++;
	if (at < host->file_count)
		parcel_put(host->files[at]);
	else if (array_grow(&host->files, host->file_count, sizeof(file)))
		return;
	else
		host->file_count++;
	file->users++;
	host->files[at] = file;
}

/* It feeds them at once if it can, which spares the event a trip through the host's thread. */
static void hand_out(struct plugin_host *host, enum feed_kind kind, const char *name,
		     const void *data, size_t size)
{
	struct parcel *parcel = NULL;
	struct process *process;
	bool is_behind = false;

	pthread_mutex_lock(&host->lock);
	if (kind == FEED_FILE || (host->count && host->file_count))
		parcel = parcel_new(kind, name, data, size);
	if (parcel && kind == FEED_FILE)
		keep_file(host, parcel);
	if (kind == FEED_END)
		drop_files(host);
	for (process = TAILQ_FIRST(&host->processes); parcel && process;
	     process = TAILQ_NEXT(process, link)) {
		bool was_idle = !process->backlog_size;

		process_offer(process, parcel);
		if (was_idle)
			process_feed(process);
		is_behind |= was_idle && process->backlog_size;
	}
	pthread_mutex_unlock(&host->lock);
	parcel_put(parcel);
	if (is_behind)
		eventfd_write(host->wake, 1);
}

static void see_file(void *host, const struct sink_file *file)
{
	hand_out(host, FEED_FILE, file->name, file->data, file->size);
}

static void see_begin(void *host, const struct sink_file *files)
{
	for (; files->name; files++)
		see_file(host, files);
}

static void see_packet(void *host, const struct rubato_packet_header *packet)
{
	hand_out(host, FEED_PACKET, NULL, packet, rubato_packet_size(packet));
}

static void see_line(void *host, u64 time)
{
	hand_out(host, FEED_LINE, NULL, &time, sizeof(time));
}

static void see_end(void *host)
{
	hand_out(host, FEED_END, NULL, "", 0);
}

struct observer plugin_host_observer(struct plugin_host *host)
{
	return (struct observer){ .begin = see_begin,
				  .file = see_file,
				  .packet = see_packet,
				  .line = see_line,
				  .end = see_end,
				  .context = host };
}

/* Loading and unloading */

static struct process *find(struct plugin_host *host, const char *name)
{
	struct process *process;

	TAILQ_FOREACH(process, &host->processes, link)
		if (!strcasecmp(process->name, name))
			break;
	return process;
}

static int load(struct plugin_host *host, const char *spec, int client, struct error *error)
{
	char name[ADVICE_NAME_SIZE];
	struct process *process;

	if (loader_name(spec, name, error))
		return error_code(error);
	if (find(host, name))
		return error_usage(error, "a plug-in called %s is loaded already", name);
	if (host->count == PLUGINS_MAX)
		return error_usage(error, "at most %d plug-ins run at once", PLUGINS_MAX);
	if (process_start(spec, host->config.stored, host->config.output, &process, error))
		return error_code(error);
	process->client = client;
	pthread_mutex_lock(&host->lock);
	for (size_t i = 0; i < host->file_count; i++)
		process_offer(process, host->files[i]);
	TAILQ_INSERT_TAIL(&host->processes, process, link);
	host->count++;
	pthread_mutex_unlock(&host->lock);
	return 0;
}

static int unload(struct plugin_host *host, const char *name, int client, struct error *error)
{
	struct process *process = find(host, name);

	if (!process)
		return error_set(error, -ENOENT, "no plug-in called %s is loaded", name);
	if (process->client >= 0)
		return error_set(error, -EBUSY, "%s is still being loaded or unloaded", name);
	process->client = client;
	pthread_mutex_lock(&host->lock);
	process_close_feed(process);
	pthread_mutex_unlock(&host->lock);
	return 0;
}

static void list(struct plugin_host *host, struct plugin_answer *answer)
{
	struct process *process;

	pthread_mutex_lock(&host->lock);
	TAILQ_FOREACH(process, &host->processes, link) {
		struct plugin_state *state = &answer->plugins[answer->count++];

		*state = (struct plugin_state){ "", process->pid, process->backlog_size,
						process->missed };
		memcpy(state->name, process->name, sizeof(state->name));
	}
	pthread_mutex_unlock(&host->lock);
}

/* A load is answered once init() has returned, and an unload once the process has gone. */
static void serve_client(struct plugin_host *host)
{
	struct plugin_answer answer = { 0 };
	struct plugin_request request;
	int client = plugin_control_accept(host->listener, &request);

	if (client < 0)
		return;
	if (request.verb == PLUGIN_LOAD && !load(host, request.spec, client, &answer.error))
		return;
	if (request.verb == PLUGIN_UNLOAD && !unload(host, request.spec, client, &answer.error))
		return;
	list(host, &answer);
	plugin_control_answer(client, &answer);
}

/* From the plug-ins */

static void advise(struct plugin_host *host, const struct process *process, struct advice *advice)
{
	memcpy(advice->plugin, process->name, sizeof(advice->plugin));
	if (host->config.advise && advice->length <= RUBATO_ADVICE_TEXT_MAX)
		host->config.advise(host->config.context, advice, advice_size(advice));
}

static bool hear(struct plugin_host *host, struct process *process)
{
	struct reply reply;

	if (!process_hear(process, &reply))
		return false;
	if (reply.kind == REPLY_ADVICE)
		advise(host, process, &reply.advice);
	if (reply.kind == REPLY_WARNING) {
		error_describe_place(&reply.error, "warning: plug-in %s", process->name);
		host->config.complain(&reply.error);
	}
	if (reply.kind == REPLY_READY && !process->is_ready) {
		process->is_ready = true;
		plugin_control_answer(TAKE_FD(process->client), &(struct plugin_answer){ 0 });
	}
	return true;
}

static void bury(struct plugin_host *host, struct process *process)
{
	struct plugin_answer answer = { 0 };
	bool was_ready;
	int client;

	while (hear(host, process))
		continue;
	pthread_mutex_lock(&host->lock);
	TAILQ_REMOVE(&host->processes, process, link);
	host->count--;
	pthread_mutex_unlock(&host->lock);
	advise(host, process, &(struct advice){ ADVICE_VERSION, ADVICE_WITHDRAW });
	if (process->missed && process->client < 0) {
		error_set(&answer.error, -ENOBUFS,
			  "warning: plug-in %s fell behind, and missed %llu packets", process->name,
			  process->missed);
		host->config.complain(&answer.error);
		answer.error = (struct error){ 0 };
	}
	client = process->client;
	was_ready = process->is_ready;
	if (process_end(process, &answer.error) && (was_ready || client < 0)) {
		host->failed = true;
		if (!was_ready && host->first_failure && !host->first_failure->code)
			*host->first_failure = answer.error;
		else
			host->config.complain(&answer.error);
	}
	plugin_control_answer(client, &answer);
}

/* At the end a plug-in has one timeout in which to catch up. */
static void look_after(struct plugin_host *host, struct process *process)
{
	u64 since = host->finishing_since;

	pthread_mutex_lock(&host->lock);
	process->is_ending = since;
	process_feed(process);
	if (since && clock_ns(CLOCK_MONOTONIC) - since > host->config.timeout_ns)
		process_close_feed(process);
	process_watch(process, host->config.timeout_ns);
	pthread_mutex_unlock(&host->lock);
}

static void step(struct plugin_host *host)
{
	struct pollfd sources[2 + 3 * PLUGINS_MAX] = {
		{ host->wake, POLLIN },
		{ host->has_thread && !host->finishing_since ? host->listener : -1, POLLIN },
	};
	struct pollfd *source = sources + 2;
	struct process *process, *next;

	pthread_mutex_lock(&host->lock);
	TAILQ_FOREACH(process, &host->processes, link) {
		*source++ = (struct pollfd){ process->exit, POLLIN };
		*source++ = (struct pollfd){ process->replies, POLLIN };
		*source++ = (struct pollfd){ process->backlog_size ? process->feed : -1, POLLOUT };
	}
	pthread_mutex_unlock(&host->lock);
	poll(sources, source - sources, host->count ? WATCH_MS : -1);
	if (sources[0].revents)
		eventfd_read(host->wake, &(eventfd_t){ 0 });

	source = sources + 2;
	for (process = TAILQ_FIRST(&host->processes); process; process = next, source += 3) {
		next = TAILQ_NEXT(process, link);
		for (int i = 0; source[1].revents && i < REPLIES_AT_ONCE && hear(host, process);
		     i++)
			continue;
		if (source[0].revents)
			bury(host, process);
		else
			look_after(host, process);
	}
	if (sources[1].revents)
		serve_client(host);
}

static void *run(void *argument)
{
	struct plugin_host *host = argument;

	while (host->count || !host->finishing_since)
		step(host);
	return NULL;
}

static bool is_starting(struct plugin_host *host)
{
	struct process *process;

	TAILQ_FOREACH(process, &host->processes, link)
		if (!process->is_ready)
			return true;
	return false;
}

static int start(struct plugin_host *host, char *const *specs, size_t count, struct error *error)
{
	int ret = 0;

	host->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (host->wake < 0)
		return error_errno(error, -errno, "cannot make an eventfd");
	if (host->config.control) {
		host->listener = plugin_control_listen(host->config.control, error);
		ret = MIN(host->listener, 0);
	}
	for (size_t i = 0; i < count && !ret; i++)
		ret = load(host, specs[i], -1, error);
	host->first_failure = error;
	while (!ret && is_starting(host)) {
		step(host);
		ret = error->code;
	}
	host->first_failure = NULL;
	if (ret || host->config.stored)
		return ret;
	host->has_thread = true;
	ret = host_start_thread(&host->thread, run, host, error);
	if (ret)
		host->has_thread = false;
	return ret;
}

int plugin_host_new(const struct plugin_host_config *config, char *const *specs, size_t count,
		    struct plugin_host **out, struct error *error)
{
	struct plugin_host *host = calloc(1, sizeof(*host));
	int ret;

	if (!host)
		return error_no_memory(error);
	host->config = *config;
	host->config.timeout_ns = config->timeout_ns ?: DEFAULT_TIMEOUT_NS;
	host->listener = -1;
	pthread_mutex_init(&host->lock, NULL);
	TAILQ_INIT(&host->processes);
	ret = start(host, specs, count, error);
	if (!ret) {
		*out = host;
		return 0;
	}
	for (struct process *process; (process = TAILQ_FIRST(&host->processes)); host->count--) {
		TAILQ_REMOVE(&host->processes, process, link);
		process_end(process, NULL);
	}
	plugin_host_finish(host);
	return ret;
}

bool plugin_host_finish(struct plugin_host *host)
{
	bool failed;

	host->finishing_since = clock_ns(CLOCK_MONOTONIC);
	eventfd_write(host->wake, 1);
	if (host->has_thread)
		pthread_join(host->thread, NULL);
	else
		run(host);
	if (host->listener >= 0)
		unlink(host->config.control);
	cleanup_close(&host->listener);
	cleanup_close(&host->wake);
	drop_files(host);
	free(host->files);
	failed = host->failed;
	free(host);
	return !failed;
}
