// SPDX-License-Identifier: MIT
/*
 * busy-waker ROUNDS CYCLES: on CPU 0, a real-time task wakes another and then works for CYCLES, while
 * the other waits. It prints each wait in microseconds. No emulated CPU follows its cpufreq driver,
 * so the work lasts as long as it would at the frequency that the driver reports.
 */
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define FREQUENCY "/sys/devices/system/cpu/cpu0/cpufreq/scaling_cur_freq"
#define REST_US 30000

static sem_t woken, done;
static double woken_at;

static double now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

static void *wait_to_be_woken(void *unused)
{
	prctl(PR_SET_NAME, "waiter");
	for (sem_post(&done); !sem_wait(&woken); sem_post(&done))
		printf("%.0f\n", now_us() - woken_at);
	return NULL;
}

static double cycles_per_us(void)
{
	FILE *file = fopen(FREQUENCY, "r");
	double khz;

	if (!file || fscanf(file, "%lf", &khz) != 1)
		err(1, FREQUENCY);
	fclose(file);
	return khz / 1000;
}

int main(int argc, char **argv)
{
	pthread_t waiter;
	cpu_set_t cpus;

	if (argc != 3)
		errx(2, "usage: busy-waker ROUNDS CYCLES");
	CPU_ZERO(&cpus);
	CPU_SET(0, &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus) || sem_init(&woken, 0, 0) ||
	    sem_init(&done, 0, 0) || pthread_create(&waiter, NULL, wait_to_be_woken, NULL) ||
	    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }))
		err(1, "cannot set up");
	sem_wait(&done);
	for (int round = atoi(argv[1]); round > 0; round--) {
		double length;

		usleep(REST_US);
		length = atof(argv[2]) / cycles_per_us();
		woken_at = now_us();
		sem_post(&woken);
		while (now_us() < woken_at + length)
			continue;
		sem_wait(&done);
	}
	return 0;
}
