// SPDX-License-Identifier: MIT
/*
 * gather_into TRACE HISTORY COMMAND...: gathers COMMAND's spans as `rubato record` does, but into
 * a trace that exists, and so with no kernel tracing. HISTORY is as for a flight recorder, or 0.
 * At the end it prints how many events it stored, lost and overwrote.
 */
#include <err.h>
#include <fcntl.h>
#include <semaphore.h>
#include <spawn.h>
#include <sys/wait.h>

#include "consumer/base/clock.h"
#include "consumer/read/trace/trace.h"
#include "consumer/store/sink/directory.h"
#include "daemon/trace/programs/gatherer.h"

static sem_t news;
static struct error error;

static void check(int ret)
{
	if (ret)
		errx(1, "%s", error.cause);
}

static void on_notice(const char *name, const char *text)
{
	warnx("%s", text);
}

static void on_alert(void *context)
{
	sem_post(&news);
}

static void on_child(int signal)
{
	sem_post(&news);
}

static int run(char **argv, struct gatherer *gatherer, struct sink *sink)
{
	pid_t child;
	int status;

	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = on_child }, NULL);
	if (posix_spawnp(&child, argv[0], NULL, NULL, argv, environ))
		errx(1, "cannot run %s", argv[0]);
	while (waitpid(child, &status, WNOHANG) != child) {
		sem_wait(&news);
		check(gatherer_store(gatherer, sink, &error));
	}
	return status;
}

int main(int argc, char **argv)
{
	static const struct rule_options no_rules;
	static _Atomic u64 stopped_ns;
	struct gatherer_config config = { .stopped_ns = &stopped_ns,
					  .notice = on_notice,
					  .alert = on_alert };
	CLEANUP(rubato_trace_close) struct rubato_trace *trace = NULL;
	CLEANUP(rules_free) struct rules *rules = NULL;
	struct program_counts counts;
	struct gatherer *gatherer;
	struct sink *sink;
	int status;

	if (argc < 4)
		errx(2, "usage: gather_into TRACE HISTORY COMMAND...");
	sem_init(&news, 0, 0);
	check(trace_open((const char *const *)&argv[1], 1, &trace, &error));
	check(rules_parse(&no_rules, &(struct option_strings){ 0 }, &rules, &error));
	check(directory_sink_new(open(argv[1], O_DIRECTORY | O_CLOEXEC), argv[1],
				 &(struct folder_owner){ 0 }, false, &sink, &error));
	config.trace = schema_description(trace->recordings[0]->schema);
	config.history = atol(argv[2]);
	config.rules = rules;
	door_make_key(&config.key);
	setenv(GATHER_VARIABLE, strndupa((char *)&config.key, sizeof(config.key)), true);
	check(gatherer_new(&config, &gatherer, &error));

	status = run(argv + 3, gatherer, config.history ? NULL : sink);
	stopped_ns = clock_ns(CLOCK_BOOTTIME);
	gatherer_end(gatherer);
	check(gatherer_flush(gatherer, sink, &error));
	counts = gatherer_counts(gatherer);
	printf("%llu %llu %llu\n", counts.events, counts.lost, counts.overwritten);
	gatherer_free(gatherer);
	sink->ops->free(sink);
	return !!status;
}
