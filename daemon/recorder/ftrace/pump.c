// SPDX-License-Identifier: MIT
/* The thread that does a round when there is reason to. On a quiet machine it never wakes. */
#include <linux/netlink.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/timerfd.h>

#include "consumer/base/host.h"
#include "daemon/recorder/ftrace/parts.h"

#define REST_MS 10

enum {
	STOP,
	DEVICES, /* the kernel's announcements, of CPUs and modules among others */
	WALL_CLOCK,
	HOOK,
	FIRST_BUFFER
};

struct pump {
	struct ftrace *ftrace;
	pthread_t thread;
	bool started;
	size_t count;
	struct pollfd polled[]; /* then two for each CPU: its side and its events */
};

static int listen_to_devices(void)
{
	const struct sockaddr_nl kernel = { AF_NETLINK, .nl_groups = 1 };
	CLEANUP(close)
	int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK,
			NETLINK_KOBJECT_UEVENT);

	if (fd < 0 || bind(fd, (const void *)&kernel, sizeof(kernel)))
		return -1;
	return TAKE_FD(fd);
}

/* The timer never expires, but becomes readable when the clock is set. */
static void await_step(int timer)
{
	const struct itimerspec never = { .it_value.tv_sec = 1ULL << 33 };

	timerfd_settime(timer, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET, &never, NULL);
}

static struct pollfd *buffers_of(struct pump *pump, const struct lane *lane)
{
	return &pump->polled[FIRST_BUFFER + 2 * lane->cpu];
}

static void list_sources(struct pump *pump)
{
	const struct ftrace *ftrace = pump->ftrace;

	pump->polled[HOOK].fd = ftrace->hook ? ftrace->hook->fd : -1;
	for_each_lane(lane, ftrace) {
		struct pollfd *buffers = buffers_of(pump, lane);

		buffers[0].fd = lane->side->fd;
		buffers[1].fd = lane->source ? lane->source->fd : -1;
	}
}

static u64 pages_read(const struct ftrace *ftrace)
{
	u64 pages = 0;

	for_each_lane(lane, ftrace)
		pages += lane->side->pages_read + (lane->source ? lane->source->pages_read : 0);
	return pages;
}

static void look_at_machine(struct pump *pump)
{
	struct ftrace *ftrace = pump->ftrace;
	char ignored[8];

	while (read(pump->polled[DEVICES].fd, ignored, sizeof(ignored)) > 0)
		continue;
	if (read(pump->polled[WALL_CLOCK].fd, ignored, sizeof(ignored)) < 0 && errno == ECANCELED)
		await_step(pump->polled[WALL_CLOCK].fd);
	if (ftrace_add_lanes(ftrace) > 0)
		ftrace_announce(ftrace, RECORDER_NEW_CPU, true);
	machine_look(ftrace);
	list_sources(pump);
}

/* Returns whether a buffer has woken it for next to nothing, as before Linux 6.2 any event does. */
static bool serve(struct pump *pump)
{
	struct ftrace *ftrace = pump->ftrace;
	FTRACE_LOCKED(ftrace);
	u64 before = pages_read(ftrace), ready = 0;

	for (size_t i = FIRST_BUFFER; i < pump->count; i++) {
		/* A CPU has no buffer until it first comes online. */
		if (pump->polled[i].revents & POLLERR)
			pump->polled[i].fd = -1;
		ready += pump->polled[i].revents == POLLIN;
	}
	ftrace_round(ftrace);
	if (pump->polled[DEVICES].revents || pump->polled[WALL_CLOCK].revents)
		look_at_machine(pump);
	return ready && pages_read(ftrace) - before <= 2 * ready;
}

static void *run(void *argument)
{
	struct pump *pump = argument;

	pthread_setname_np(pthread_self(), "rubato-pump");
	for (;;) {
		if (poll(pump->polled, pump->count, -1) < 0)
			continue;
		if (pump->polled[STOP].revents)
			return NULL;
		if (serve(pump))
			poll(pump->polled, FIRST_BUFFER, REST_MS);
	}
}

int pump_start(struct ftrace *ftrace)
{
	size_t count = FIRST_BUFFER + 2 * ftrace->recorder.cpus;
	struct pump *pump = calloc(1, sizeof(*pump) + count * sizeof(*pump->polled));
	int ret;

	if (!pump)
		return -ENOMEM;
	ftrace->pump = pump;
	pump->ftrace = ftrace;
	pump->count = count;
	for (size_t i = 0; i < count; i++)
		pump->polled[i] = (struct pollfd){ -1, POLLIN };
	pump->polled[STOP].fd = eventfd(0, EFD_CLOEXEC);
	if (pump->polled[STOP].fd < 0)
		return -errno;
	pump->polled[DEVICES].fd = listen_to_devices();
	pump->polled[WALL_CLOCK].fd = timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC | TFD_NONBLOCK);
	await_step(pump->polled[WALL_CLOCK].fd);
	list_sources(pump);
	ret = host_start_thread(&pump->thread, run, pump, NULL);
	pump->started = !ret;
	return ret;
}

void pump_free(struct pump *pump)
{
	if (!pump)
		return;
	if (pump->started) {
		eventfd_write(pump->polled[STOP].fd, 1);
		pthread_join(pump->thread, NULL);
	}
	for (size_t i = 0; i < HOOK; i++)
		cleanup_close(&pump->polled[i].fd);
	free(pump);
}
