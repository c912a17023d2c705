// SPDX-License-Identifier: MIT
#include "daemon/trace/machine/sampler.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "consumer/base/clock.h"
#include "consumer/base/host.h"
#include "daemon/trace/machine/gauge.h"

#define DEFAULT_INTERVAL_NS (NS_PER_SECOND / 2)
/* A driver that does not answer must not hold up a snapshot. */
#define PATIENCE_NS (2 * NS_PER_SECOND)
/* A flight recorder overwrites the event that told of a state, so each is stated again. */
#define RESTATE_BEATS 8
/* Drivers may be loaded after the trace has begun. */
#define SEARCH_BEATS 128

struct sampler {
	struct sampler_config config;
	u32 ids[GAUGE_KINDS]; /* of their classes, or 0 */
	struct gauge *gauges;
	pthread_t thread;
	int asked; /* counts the callers that wait for `done` */
	sem_t done;
	atomic_bool leaving;
	bool has_complained;
};

static void complain(struct sampler *sampler, int code)
{
	const char *why = strerror(-code);
	char text[128];

	if (code >= 0 || sampler->has_complained)
		return;
	if (code == -ENXIO)
		why = "they are read on a CPU that --cpu leaves out";
	if (code == -E2BIG)
		why = "there are too many";
	snprintf(text, sizeof(text), "some of the machine's counters are left out: %s", why);
	sampler->config.notice(sampler->config.name, text);
	sampler->has_complained = true;
}

/* For beat 0 it does all that it ever does. */
static void sample(struct sampler *sampler, unsigned int beat)
{
	struct recorder *recorder = sampler->config.recorder;

	if (*sampler->config.state != RUBATO_STATE_RUNNING)
		return;
	for (size_t i = 0; !(beat % SEARCH_BEATS) && i < GAUGE_KINDS; i++)
		if (sampler->ids[i])
			complain(sampler, gauges_find(&sampler->gauges, &gauge_kinds[i]));
	for (struct gauge *gauge = sampler->gauges; gauge; gauge = gauge->next) {
		struct rubato_gauge_reading readings[GAUGE_READINGS_MAX];
		u32 id = sampler->ids[gauge->kind - gauge_kinds];
		size_t count;

		if (gauge->kind->form == GAUGE_RESTATED && beat % RESTATE_BEATS)
			continue;
		count = gauge_read(gauge, readings);
		for (size_t i = 0; i < count; i++)
			complain(sampler, recorder->ops->put_reading(recorder, id, &readings[i]));
	}
}

static void *serve(void *argument)
{
	struct sampler *sampler = argument;
	struct recorder *recorder = sampler->config.recorder;
	u64 interval_ns = sampler->config.interval_ns ?: DEFAULT_INTERVAL_NS;
	CLEANUP(close) int pulse = recorder->ops->open_pulse(recorder, interval_ns);
	struct pollfd sources[] = { { sampler->asked, POLLIN }, { pulse, POLLIN } };
	unsigned int beats = 0;

	pthread_setname_np(pthread_self(), "rubato-sampler");
	complain(sampler, pulse);
	while (!sampler->leaving) {
		eventfd_t callers = 0;
		int ret = 0;

		poll(sources, ARRAY_SIZE(sources), -1);
		if (sources[0].revents)
			eventfd_read(sampler->asked, &callers);
		beats = callers ? 0 : beats + 1;
		if (!sampler->leaving)
			sample(sampler, beats);
		while (callers--)
			sem_post(&sampler->done);
		if (sources[1].revents)
			ret = recorder->ops->take_beat(recorder, pulse);
		complain(sampler, ret);
		if (ret || *sampler->config.state == RUBATO_STATE_STOPPED)
			sources[1].fd = -1;
	}
	return NULL;
}

static bool find_classes(struct sampler *sampler, const struct schema *schema)
{
	bool found = false;

	for (size_t i = 0; i < schema_class_count(schema); i++) {
		const struct schema_class *class = schema_class_at(schema, i);

		if (strncmp(class->name, GAUGE_GROUP, strlen(GAUGE_GROUP)) != 0)
			continue;
		for (size_t kind = 0; kind < GAUGE_KINDS; kind++)
			if (!strcmp(class->name + strlen(GAUGE_GROUP), gauge_kinds[kind].event))
				sampler->ids[kind] = class->id;
		found = true;
	}
	return found;
}

int sampler_new(const struct sampler_config *config, struct sampler **out, struct error *error)
{
	CLEANUP(free) struct sampler *sampler = calloc(1, sizeof(*sampler));
	int ret;

	if (!sampler)
		return error_no_memory(error);
	if (!find_classes(sampler, config->schema))
		return 0;
	sampler->config = *config;
	sem_init(&sampler->done, 0, 0);
	sampler->asked = eventfd(0, EFD_CLOEXEC);
	if (sampler->asked < 0)
		return error_errno(error, -errno, "cannot start to read the machine's counters");
	ret = host_start_thread(&sampler->thread, serve, sampler, error);
	if (ret) {
		close(sampler->asked);
		return ret;
	}
	*out = TAKE(sampler);
	return 0;
}

void sampler_take(struct sampler *sampler)
{
	struct timespec limit = clock_timespec(clock_ns(CLOCK_MONOTONIC) + PATIENCE_NS);

	if (!sampler || *sampler->config.state != RUBATO_STATE_RUNNING)
		return;
	/* An answer may have come after its caller gave up. */
	sem_trywait(&sampler->done);
	eventfd_write(sampler->asked, 1);
	while (sem_clockwait(&sampler->done, CLOCK_MONOTONIC, &limit) && errno == EINTR)
		continue;
}

void sampler_free(struct sampler *sampler)
{
	if (!sampler)
		return;
	sampler->leaving = true;
	eventfd_write(sampler->asked, 1);
	pthread_join(sampler->thread, NULL);
	close(sampler->asked);
	gauges_free(sampler->gauges);
	free(sampler);
}
