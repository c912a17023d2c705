// SPDX-License-Identifier: MIT
/*
 * workload SECONDS NAME:ACTION:AMOUNT:PAUSE_MS[:PATH]... is the incidents' stand-in for an
 * application. Each operand is a thread of that name, which pauses and then acts, over and over
 * until SECONDS have passed or SIGTERM comes. With 0 seconds it does so once.
 *
 * An action is a function of the same name, so that a report can be asked for it. At the end each
 * thread says on stderr how long it neither ran nor paused: in all, and in its worst round.
 */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>

#include "workload-actions/alone.h"
#include "workload-actions/jobs.h"
#include "workload-actions/locks.h"
#include "workload-actions/sockets.h"

#define MAX_THREADS 32

struct action {
	const char *name;
	void (*act)(struct thread *thread);
	void (*prepare)(struct thread *thread);
};

static double end_ms;

#define ACTION(function, preparation)            \
	{                                        \
#function, function, preparation \
	}

static const struct action actions[] = {
	ACTION(crunch, NULL),
	ACTION(generate_code, NULL),
	ACTION(plan_route, NULL),
	ACTION(look_up, NULL),
	ACTION(rehash_table, NULL),
	ACTION(map_scratch, NULL),
	ACTION(load_index, NULL),
	ACTION(append_record, map_zeroes),
	ACTION(dump_state, map_zeroes),
	ACTION(walk_heap, fill_heap),
	ACTION(search_index, map_file),
	ACTION(open_connection, NULL),
	ACTION(post_job, NULL),
	ACTION(take_job, NULL),
	ACTION(draw_frame, NULL),
	ACTION(draw_scene, NULL),
	ACTION(handle_request, NULL),
	ACTION(decode_image, NULL),
	ACTION(fetch_block, bypass_cache),
	ACTION(flush_table, bypass_cache),
	ACTION(read_setting, NULL),
	ACTION(reload_settings, NULL),
	ACTION(back_off, NULL),
	ACTION(send_query, open_socket),
	ACTION(answer_query, open_port),
	ACTION(reap_reads, open_ring),
	{},
};

static double off_cpu_ms(void)
{
	return clock_ms(CLOCK_MONOTONIC) - clock_ms(CLOCK_THREAD_CPUTIME_ID);
}

static void *repeat(void *argument)
{
	struct thread *thread = argument;
	double total = 0, worst = 0;

	prctl(PR_SET_NAME, thread->name);
	if (thread->action->prepare)
		thread->action->prepare(thread);
	fprintf(stderr, "%s.ready 1\n", thread->name);
	do {
		double before = off_cpu_ms(), waited;

		if (thread->pause_ms)
			usleep(thread->pause_ms * 1000);
		thread->action->act(thread);
		waited = off_cpu_ms() - before - thread->pause_ms;
		total += waited;
		worst = waited > worst ? waited : worst;
		thread->rounds++;
	} while (!over && clock_ms(CLOCK_MONOTONIC) < end_ms);
	fprintf(stderr, "%s.rounds %ld\n%s.waited_ms %.0f\n%s.worst_ms %.0f\n", thread->name,
		thread->rounds, thread->name, total, thread->name, worst);
	return NULL;
}

static void parse(struct thread *thread, const char *text)
{
	char action[32], path[256] = "";

	if (sscanf(text, "%15[^:]:%31[^:]:%ld:%ld:%255s", thread->name, action, &thread->amount,
		   &thread->pause_ms, path) < 4)
		errx(2, "%s is not NAME:ACTION:AMOUNT:PAUSE_MS[:PATH]", text);
	thread->action = actions;
	while (thread->action->name && strcmp(thread->action->name, action))
		thread->action++;
	if (!thread->action->name)
		errx(2, "there is no action %s", action);
	thread->fd = *path ? open(path, O_RDWR | O_CREAT, 0600) : -1;
	if (*path && thread->fd < 0)
		err(1, "%s", path);
}

static void stop(int number)
{
	over = number == SIGTERM;
}

int main(int argc, char **argv)
{
	static struct thread threads[MAX_THREADS];
	int count = argc - 2;

	if (count < 1 || count > MAX_THREADS)
		errx(2, "usage: workload SECONDS NAME:ACTION:AMOUNT:PAUSE_MS[:PATH]...");
	for (int i = 0; i < count; i++)
		parse(&threads[i], argv[i + 2]);
	sem_init(&jobs, 0, 0);
	signal(SIGTERM, stop);
	end_ms = clock_ms(CLOCK_MONOTONIC) + atof(argv[1]) * 1e3;
	for (int i = 1; i < count; i++)
		if (pthread_create(&threads[i].id, NULL, repeat, &threads[i]))
			errx(1, "cannot start %s", threads[i].name);
	repeat(&threads[0]);
	over = true;
	for (int i = 1; i < count; i++)
		sem_post(&jobs);
	for (int i = 1; i < count; i++)
		pthread_join(threads[i].id, NULL);
	return 0;
}
