// SPDX-License-Identifier: MIT
/*
 * bursts SECONDS NAME:CPU:KHZ:BUSY_US:REST_US... starts a process of each name on that CPU. It sets
 * the CPU's frequency, unless KHZ is 0, computes and then rests, again and again. The two lengths
 * are means: each is drawn anew. The CPUs need the governor "userspace".
 */
#include <err.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long long now_us(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000LL + time.tv_nsec / 1000;
}

static long long about(const char *mean)
{
	return (long long)(2 * drand48() * strtod(mean, NULL));
}

static int settle_on(int cpu)
{
	char path[128];
	cpu_set_t set;
	int speed;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%d/cpufreq/scaling_setspeed", cpu);
	speed = open(path, O_WRONLY);
	if (speed < 0 || sched_setaffinity(0, sizeof(set), &set))
		err(1, "CPU %d", cpu);
	return speed;
}

static void burst_until(long long end, char *words)
{
	const char *name = strsep(&words, ":"), *cpu = strsep(&words, ":");
	const char *khz = strsep(&words, ":"), *busy = strsep(&words, ":");
	int speed;

	if (!words)
		errx(2, "%s lacks some of NAME:CPU:KHZ:BUSY_US:REST_US", name);
	prctl(PR_SET_NAME, name);
	speed = settle_on(atoi(cpu));
	while (now_us() < end) {
		if (atoi(khz) && write(speed, khz, strlen(khz)) < 0)
			err(1, "%s kHz", khz);
		for (long long until = now_us() + about(busy); now_us() < until;)
			continue;
		usleep(about(words));
	}
}

int main(int argc, char **argv)
{
	int status, failed = 0;
	long long end;

	if (argc < 3)
		errx(2, "usage: bursts SECONDS NAME:CPU:KHZ:BUSY_US:REST_US...");
	end = now_us() + (long long)(strtod(argv[1], NULL) * 1e6);
	for (int i = 2; i < argc; i++) {
		if (fork())
			continue;
		srand48(i);
		burst_until(end, argv[i]);
		return 0;
	}
	while (wait(&status) > 0)
		failed |= status;
	return !!failed;
}
