// SPDX-License-Identifier: MIT
/*
 * game FRAMES [TROUBLE...] draws so many frames at 60 Hz, each a span, with 4 ms of work. Every
 * twentieth is made late by the next TROUBLE, and it prints that frame's length in nanoseconds.
 *
 *   gc          it computes                     lock        "loader" keeps a mutex
 *   hog         "audio" takes its CPU           disk        it reads /dev/nullb0
 *   nap         it sleeps                       gpu         it waits for a job of test_gpu's
 *   rival       its job is behind "miner"'s     vgem        it polls for a fence of vgem's
 *
 * With GAME_CARD, the card at that path sets the pace and there are no spans. GAME_WORK_US changes
 * the work, and GAME_GPU_US gives each frame a job. GAME_SPEED names a scaling_cur_freq, by which
 * the work stretches as it would on a real CPU, from GAME_TOP_KHZ. GAME_WORK_LOOPS makes it a
 * number of instructions in place of a time.
 */
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define US 1000LL
#define MS 1000000LL
#define PERIOD_NS (1000 * MS / 60)
#define TROUBLE_NS (40 * MS)
#define TROUBLE_EVERY 20
#define BLOCK 4096
#define APART __attribute__((noinline))

static pthread_mutex_t assets = PTHREAD_MUTEX_INITIALIZER;
static sem_t begun;
static int gpu = -1;

static long long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000 * MS + time.tv_nsec;
}

static inline __attribute__((always_inline)) void spin(long long ns)
{
	for (long long end = now() + ns; now() < end;)
		for (int i = 0; i < 10000; i++)
			__asm__ volatile("");
}

static int must(int result, const char *what)
{
	if (result < 0)
		err(1, "%s", what);
	return result;
}

static long long setting(const char *name, long long otherwise)
{
	const char *text = getenv(name);

	return text ? atoll(text) : otherwise;
}

/* Troubles */

static APART void collect_garbage(void)
{
	spin(TROUBLE_NS);
}

static APART void *decode_image(void *unused)
{
	prctl(PR_SET_NAME, "loader");
	pthread_mutex_lock(&assets);
	sem_post(&begun);
	spin(TROUBLE_NS);
	pthread_mutex_unlock(&assets);
	return NULL;
}

static APART void *mix_sound(void *unused)
{
	prctl(PR_SET_NAME, "audio");
	must(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 5 }), "priority");
	sem_post(&begun);
	spin(TROUBLE_NS);
	return NULL;
}

static void start(void *(*work)(void *), void *argument)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, work, argument))
		errx(1, "no thread");
	pthread_detach(thread);
	sem_wait(&begun);
}

static void wait_for_lock(void)
{
	start(decode_image, NULL);
	pthread_mutex_lock(&assets);
	pthread_mutex_unlock(&assets);
}

static void lose_cpu(void)
{
	start(mix_sound, NULL);
}

static void read_disk(void)
{
	static char block[BLOCK] __attribute__((aligned(BLOCK)));
	int disk = must(open("/dev/nullb0", O_RDONLY | O_DIRECT), "/dev/nullb0");

	must((int)read(disk, block, sizeof(block)), "read");
	close(disk);
}

static void nap(void)
{
	usleep(TROUBLE_NS / US);
}

static int submit(bool waits, long long ns)
{
	if (gpu < 0)
		gpu = must(open("/proc/test_gpu", O_RDONLY), "/proc/test_gpu");
	return must(ioctl(gpu, _IO('g', waits), (unsigned long)(ns / US)), "a job");
}

static void await(int fence)
{
	must(poll(&(struct pollfd){ fence, POLLIN }, 1, -1), "poll");
	close(fence);
}

static void draw_much(void)
{
	submit(true, TROUBLE_NS);
}

static void draw_behind_rival(void)
{
	if (!must(fork(), "fork")) {
		prctl(PR_SET_NAME, "miner");
		submit(false, TROUBLE_NS);
		_exit(0);
	}
	wait(NULL);
	await(submit(false, MS));
}

struct vgem_fence {
	uint32_t buffer, flags, fence, card;
};

static void *signal_fence(void *data)
{
	const struct vgem_fence *attached = data;
	uint32_t request[2] = { attached->fence };

	sem_post(&begun);
	nap();
	must(ioctl((int)attached->card, _IOW('d', 0x42, request), request), "signalling");
	return NULL;
}

static void wait_for_vgem(void)
{
	static struct vgem_fence fence = { .flags = 1 };
	int card = must(open(getenv("GAME_VGEM") ?: "", O_RDWR), "GAME_VGEM");
	uint32_t buffer[8] = { 16, 16, 32 }, shared[3] = { 0 };

	must(ioctl(card, _IOWR('d', 0xb2, buffer), buffer), "making a buffer");
	fence.buffer = shared[0] = buffer[4];
	must(ioctl(card, _IOWR('d', 0x2d, shared), shared), "sharing it");
	must(ioctl(card, _IOWR('d', 0x41, fence), &fence), "attaching a fence");
	fence.card = card;
	start(signal_fence, &fence);
	await((int)shared[2]);
}

static void make_trouble(const char *name)
{
	static const struct {
		const char *name;
		void (*make)(void);
	} troubles[] = { { "gc", collect_garbage },
			 { "lock", wait_for_lock },
			 { "hog", lose_cpu },
			 { "disk", read_disk },
			 { "nap", nap },
			 { "gpu", draw_much },
			 { "rival", draw_behind_rival },
			 { "vgem", wait_for_vgem } };

	for (size_t i = 0; i < sizeof(troubles) / sizeof(*troubles); i++) {
		if (!strcmp(name, troubles[i].name)) {
			troubles[i].make();
			return;
		}
	}
	errx(2, "no such trouble: %s", name);
}

/* Frames */

static APART void render(long long ns, int speed)
{
	long long loops = setting("GAME_WORK_LOOPS", 0);
	char khz[16] = "";

	if (speed >= 0 && pread(speed, khz, sizeof(khz) - 1, 0) > 0)
		ns = ns * setting("GAME_TOP_KHZ", 0) / atoll(khz);
	for (long long i = loops; i > 0; i--)
		__asm__ volatile("");
	if (!loops)
		spin(ns);
}

static void await_blank(int card)
{
	struct {
		uint32_t type, sequence;
		long seconds, microseconds;
	} request = { 1 | 0x4000000, 1 }; /* relative, and as an event */
	char event[64];

	must(ioctl(card, _IOWR('d', 0x3a, request), &request), "asking for a blank");
	must((int)read(card, event, sizeof(event)), "reading it");
}

static void await_beat(long long first)
{
	long long next = first + ((now() - first) / PERIOD_NS + 1) * PERIOD_NS;
	struct timespec time = { next / (1000 * MS), next % (1000 * MS) };

	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
}

static int open_named(const char *variable, int flags)
{
	const char *path = getenv(variable);

	return path ? must(open(path, flags), path) : -1;
}

static void mark(const char *text)
{
	int fd = (int)setting("RUBATO_MARK_FD", -1);

	if (fd >= 0)
		must((int)write(fd, text, strlen(text)), "mark");
}

int main(int argc, char **argv)
{
	long long work_ns = setting("GAME_WORK_US", 4000) * US, first = now();
	int card = open_named("GAME_CARD", O_RDWR), speed = open_named("GAME_SPEED", O_RDONLY);
	long long gpu_ns = setting("GAME_GPU_US", 0) * US;

	if (argc < 2)
		errx(2, "usage: game FRAMES [TROUBLE...]");
	sem_init(&begun, 0, 0);
	for (int frame = 1, frames = atoi(argv[1]); frame <= frames; frame++) {
		int trouble = frame % TROUBLE_EVERY ? argc : 1 + frame / TROUBLE_EVERY;
		long long began = now();

		if (card < 0)
			mark("\002frame");
		render(work_ns, speed);
		if (gpu_ns)
			await(submit(false, gpu_ns));
		if (trouble < argc)
			make_trouble(argv[trouble]);
		if (card < 0)
			mark("\003frame");
		if (trouble < argc)
			printf("%lld\n", now() - began);
		if (card < 0)
			await_beat(first);
		else
			await_blank(card);
	}
	return 0;
}
