// SPDX-License-Identifier: MIT
#include <signal.h>

#include "consumer/base/text/value.h"
#include "consumer/store/receive/receiver.h"
#include "daemon/base/command.h"
#include "daemon/base/message.h"
#include "daemon/cli/read/hosting.h"
#include "daemon/trace/options.h"

struct settings {
	struct trace_options storage;
	u64 size;
	bool force;
	bool once;
	struct hosting_options hosting;
	char *control;
};

#define FIELD(name) offsetof(struct settings, name)

static const struct option_spec options[] = {
	{ "output", 'o', "DIR", &option_string, FIELD(storage.output),
	  "add chunks to the series there (default: store nothing)" },
	{ "compress", 0, NULL, &option_flag, FIELD(storage.compress),
	  "store each chunk as a compressed flat file" },
	{ "once", 0, NULL, &option_flag, FIELD(once), "exit when a trace has ended" },
	{ "size", 0, "SIZE", &option_size, FIELD(size), "of the shared memory, if it is a device" },
	{ "force", 0, NULL, &option_flag, FIELD(force), "use the shared memory whatever it holds" },
	{ "control", 0, "SOCKET", &option_string, FIELD(control),
	  "let 'rubato plugin' load and unload plug-ins here" },
	{}
};

static struct receiver *_Atomic running;

static void stop(int number)
{
	struct receiver *receiver = running;
	int saved = errno;

	if (receiver)
		receiver_stop(receiver);
	errno = saved;
}

/* A second signal ends it at once, which costs nothing that was acknowledged. */
static void catch_signals(void)
{
	static const int endings[] = { SIGINT, SIGTERM, SIGHUP };
	struct sigaction before,
		action = { .sa_handler = stop, .sa_flags = SA_RESTART | SA_RESETHAND };

	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		if (!sigaction(endings[i], NULL, &before) && before.sa_handler != SIG_IGN)
			sigaction(endings[i], &action, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}

static void print_notice(const char *name, const char *text)
{
	message("%s", text);
}

static int check_storage(const struct trace_options *storage, struct error *error)
{
	if (storage->output && output_is_stream(storage->output))
		return error_usage(error, "a receiver stores in a folder, not in '%s'",
				   storage->output);
	if (storage->output ||
	    !(storage->compress || storage->hook || trace_options_rotate(storage)))
		return trace_options_check(storage, error);
	error_usage(error,
		    "nothing is stored, so there is nothing to compress, rotate, keep or hook");
	return error_remedy(error, "add -o DIR");
}

static void pass_on_advice(void *context, const void *advice, size_t size)
{
	struct receiver *receiver = running;

	if (receiver)
		receiver_advise(receiver, advice, size);
}

static int start_plugins(const struct settings *settings, struct receiver_config *config,
			 struct plugin_host **host, struct error *error)
{
	/* With "-", standard output is the link. */
	struct plugin_host_config plugins = {
		.control = settings->control,
		.output = strcmp(config->source, "-") ? STDOUT_FILENO : STDERR_FILENO,
		.advise = pass_on_advice,
	};
	int ret;

	if (!settings->hosting.plugins.count && !settings->control)
		return 0;
	ret = hosting_start(&settings->hosting, &plugins, host, error);
	if (!ret)
		config->observer = plugin_host_observer(*host);
	return ret;
}

static int receive(const struct receiver_config *config, struct receiver *receiver,
		   struct error *error)
{
	const char *path = config->store.path;
	struct receiver_result result;
	int ret;

	running = receiver;
	catch_signals();
	if (strcmp(config->source, "-") != 0)
		message("waiting for a recorder on %s", config->source);
	ret = receiver_run(receiver, &result, error);
	if (!ret)
		message("received %llu events%s%s%s", result.events,
			path ? " into " : ", and stored none", path ?: "",
			retention_summary(&result.removed, false).text);
	if (ret)
		return ret;
	return result.damaged;
}

static int run(void *data, int argc, char **argv, struct error *error)
{
	const struct settings *settings = data;
	const struct trace_options *storage = &settings->storage;
	struct receiver_config config = { argv[0], settings->size, settings->force,
					  settings->once };
	struct output_config *output = &config.store;
	struct receiver *receiver = NULL;
	struct plugin_host *host = NULL;
	int ret;

	if (!argc)
		return error_usage(error,
				   "name the source: - for standard input, or shared memory");
	*output = (struct output_config){
		.path = storage->output,
		.owner = folder_sudo_owner(),
		.keep = storage->keep,
		.space = { SPACE_RECORDING, storage->reserve },
		.chunk_size = trace_options_chunk_size(storage),
		.chunk_ns = trace_options_chunk_ns(storage),
		.compress = storage->compress,
		.notice = print_notice,
	};
	ret = check_storage(storage, error);
	if (!ret && storage->hook)
		ret = hook_new(storage->hook, "", print_notice, &output->hook, error);
	if (!ret)
		ret = start_plugins(settings, &config, &host, error);
	if (!ret)
		ret = receiver_new(&config, &receiver, error);
	if (!ret)
		ret = receive(&config, receiver, error);
	/* Plug-ins advise through the receiver until they have ended. Their failures are not its own. */
	if (host)
		plugin_host_finish(host);
	running = NULL;
	receiver_free(receiver);
	hook_free(output->hook, true);
	return ret;
}

const struct command command_receive = {
	.name = "receive",
	.usage = "SOURCE [-o DIR] [OPTIONS]",
	.summary = "Store and analyse a trace that another machine records",
	.details =
		"SOURCE is - for standard input and output, or a file or device of shared memory.\n\n"
		"Examples:\n"
		"  rubato record -o 'exec:ssh board rubato receive - -o traces --keep-size 10G'\n"
		"  rubato receive /dev/uio0 --size 16M -o traces --rotate-every 1h\n",
	.groups = { { NULL, options },
		    { "Chunks", chunk_option_table, FIELD(storage) },
		    { "Plug-ins", hosting_option_table, FIELD(hosting) } },
	.settings_size = sizeof(struct settings),
	.max_operands = 1,
	.run = run,
};
