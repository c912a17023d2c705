// SPDX-License-Identifier: MIT
/* Counting a trace that grows: one that is followed, or the command's own recording. */
#include "consumer/analysis/count/counter.h"
#include "consumer/base/host.h"
#include "daemon/base/message.h"
#include "daemon/cli/read/count.h"
#include "daemon/cli/read/count_events.h"
#include "daemon/cli/read/follow.h"
#include "daemon/cli/read/own.h"
#include "daemon/cli/read/print_stretches.h"
#include "daemon/cli/record/child.h"

#define FLUSHES_PER_INTERVAL 4
#define FLUSH_MIN_NS (NS_PER_SECOND / 100)
#define FLUSH_MAX_NS (NS_PER_SECOND / 4)
#define DISMISSAL SIGUSR1 /* of the thread that waits for signals */

struct rounds {
	struct answer *answer;
	struct reading reading;
	struct print_stretches stretches;
	struct call_paths *paths;
	struct counter *counter;
	u64 written; /* the intervals before this one */
	pthread_mutex_t groups_lock;

	/* Of what is followed, whose waiting no signal ends. */
	pthread_mutex_t turn; /* is free only during that waiting */
	sigset_t signals;
};

static void cleanup_rounds(struct rounds *rounds)
{
	counter_free(rounds->counter);
	call_paths_free(rounds->paths);
	cleanup_print_stretches(&rounds->stretches);
	cleanup_reading_close(&rounds->reading);
}

static struct rounds rounds_for(struct answer *answer)
{
	return (struct rounds){
		.answer = answer,
		.reading = { .takes_all = question_names(&answer->question, TERM_PATH),
			     .takes_spans = true },
		.groups_lock = PTHREAD_MUTEX_INITIALIZER,
		.turn = PTHREAD_MUTEX_INITIALIZER,
	};
}

static int settle(struct rounds *rounds)
{
	int ret = rounds->counter ? counter_hand_on(rounds->counter) : 0;

	if (!ret && rounds->paths)
		ret = call_paths_settle(rounds->paths, &rounds->answer->groups);
	return ret;
}

/* For the first round, and whenever the trace is a new object. */
static int renew_counter(struct rounds *rounds)
{
	const struct counter_config config = { rounds->reading.trace, &rounds->answer->groups,
					       &rounds->groups_lock, rounds->paths,
					       rounds->reading.selection };
	int ret = rounds->counter ? counter_hand_on(rounds->counter) : 0;

	counter_free(rounds->counter);
	rounds->counter = counter_new(&config);
	return rounds->counter ? ret : -ENOMEM;
}

static int write_finished_intervals(struct rounds *rounds)
{
	const struct question *question = &rounds->answer->question;
	u64 reach = live_reach(rounds->reading.live, rounds->reading.trace), end;
	int ret;

	if (!question->every_ns || reach <= question->origin)
		return 0;
	end = (reach - question->origin) / question->every_ns;
	if (end <= rounds->written)
		return 0;
	rounds->written = end;
	ret = settle(rounds);
	if (ret)
		return ret;
	return answer_write(rounds->answer, end);
}

static int count_round(struct rounds *rounds)
{
	struct reading *reading = &rounds->reading;
	const char *damage;
	int ret;

	while ((ret = counter_read(rounds->counter, reading->reader, 0, UINT64_MAX, &damage)) > 0)
		reading_warn(reading, damage);
	if (!ret)
		ret = print_stretches_find(&rounds->stretches, reading, true);
	if (!ret)
		ret = print_stretches_until(&rounds->stretches, UINT64_MAX, NULL);
	if (!ret)
		ret = write_finished_intervals(rounds);
	return ret;
}

static int next_round(struct rounds *rounds, struct error *error)
{
	int round, ret = 0;

	pthread_mutex_unlock(&rounds->turn);
	round = follow_wait(&rounds->reading, error);
	pthread_mutex_lock(&rounds->turn);
	if (round <= 0)
		return round;
	if (rounds->paths)
		ret = call_paths_move(rounds->paths, rounds->reading.trace);
	if (!ret && round == LIVE_REOPENED)
		ret = renew_counter(rounds);
	return ret ? ret : round;
}

/* The caller has the turn. */
static int count_rounds(struct rounds *rounds, struct error *error)
{
	const struct reading *reading = &rounds->reading;
	int ret = 0;

	if (reading->all)
		ret = call_paths_new(reading->trace, reading->all, true, &rounds->paths);
	if (!ret)
		ret = renew_counter(rounds);
	if (!ret)
		ret = count_round(rounds);
	while (!ret && (ret = next_round(rounds, error)) > 0)
		ret = count_round(rounds);
	return ret;
}

/* What was counted before a feed failed is still worth having. */
static int conclude(struct rounds *rounds, int ret, struct error *error)
{
	int feed_failure = error->code;

	if (!ret || feed_failure)
		ret = settle(rounds);
	ret = answer_end(rounds->answer, ret, error);
	if (ret || feed_failure)
		return ret ? ret : feed_failure;
	return rounds->reading.damaged;
}

/* Following */

static void *answer_at_signal(void *context)
{
	struct rounds *rounds = context;
	sigset_t awaited = rounds->signals;
	struct error error = { 0 };
	int number, ret;

	sigaddset(&awaited, DISMISSAL);
	sigwait(&awaited, &number);
	/* A second one ends the process, should its output be stuck. */
	pthread_sigmask(SIG_UNBLOCK, &rounds->signals, NULL);
	pthread_mutex_lock(&rounds->turn);
	if (!rounds->counter)
		return NULL;
	ret = conclude(rounds, 0, &error);
	if (error.code)
		message_error(&error);
	_exit(ret < 0 ? EXIT_FAILURE : ret);
}

int count_follow(struct answer *answer, int argc, char **argv, struct error *error)
{
	CLEANUP(rounds) struct rounds rounds = rounds_for(answer);
	pthread_t thread;
	int ret;

	if (follow_open(&rounds.reading, &answer->settings->reading, argc, argv, error) ||
	    answer_begin(answer, &rounds.reading, error))
		return error_code(error);
	sigemptyset(&rounds.signals);
	sigaddset(&rounds.signals, SIGINT);
	sigaddset(&rounds.signals, SIGTERM);
	pthread_sigmask(SIG_BLOCK, &rounds.signals, NULL);
	pthread_mutex_lock(&rounds.turn);
	ret = host_start_thread(&thread, answer_at_signal, &rounds, error);
	if (ret)
		return ret;
	ret = conclude(&rounds, count_rounds(&rounds, error), error);
	counter_free(TAKE(rounds.counter));
	pthread_mutex_unlock(&rounds.turn);
	pthread_kill(thread, DISMISSAL);
	pthread_join(thread, NULL);
	return ret;
}

/* Recording */

static int count_own(struct answer *answer, const struct own_request *request, struct error *error)
{
	CLEANUP(own_free) struct own *own = NULL;
	CLEANUP(rounds) struct rounds rounds = rounds_for(answer);
	int ret, status;

	if (own_open(request, &rounds.reading, &own, error) ||
	    answer_begin(answer, &rounds.reading, error) || own_begin(own, error))
		return error_code(error);
	if (!*request->command && !request->record->duration_ns && isatty(STDERR_FILENO))
		message("counting; Ctrl-C ends it");
	pthread_mutex_lock(&rounds.turn);
	ret = count_rounds(&rounds, error);
	/* COMMAND has its last word before the table. */
	status = own_finish(own, ret ? &(struct error){ 0 } : error);
	ret = conclude(&rounds, ret, error);
	pthread_mutex_unlock(&rounds.turn);
	return ret ? ret : status;
}

int count_live(struct answer *answer, char **command, struct error *error)
{
	CLEANUP(live_events) struct live_events events = { 0 };
	const struct count_settings *settings = answer->settings;
	/* Nothing may get between the rows that a script reads. */
	int output = settings->format == ROWS_TEXT ? STDOUT_FILENO : STDERR_FILENO;
	int ret = live_events_choose(&events, settings, &answer->question, error);

	if (ret)
		return ret;
	if (settings->every_ns)
		events.record.flush_ns = MAX(
			FLUSH_MIN_NS, MIN(FLUSH_MAX_NS, settings->every_ns / FLUSHES_PER_INTERVAL));
	if (*command && host_check_program(*command, error))
		return error->code == -ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
	ret = count_own(answer,
			&(struct own_request){ &events.record, &events.select, command, output },
			error);
	return ret < 0 && *command && !error->usage ? EXIT_OWN_FAILURE : ret;
}
