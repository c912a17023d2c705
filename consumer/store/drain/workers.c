// SPDX-License-Identifier: MIT
#include "consumer/store/drain/workers.h"

#include <stdint.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#ifdef HAVE_NUMA
#include <numa.h>
#endif

#include "consumer/base/cleanup.h"
#include "consumer/base/host.h"

#define STOP UINT64_MAX

/* The threads of one node, which share its rings through one epoll set. */
struct team {
	struct workers *workers;
	int node;
	int epoll;
	_Atomic unsigned int limit; /* a thread for each events ring is all that can help */
	_Atomic unsigned int idle;
	_Atomic unsigned int count; /* changes under the lock */
	pthread_t *threads;
};

struct workers {
	const struct ring_set *set;
	workers_serve_fn *serve;
	void *context;
	int stop;
	pthread_mutex_t lock;
	bool stopping;
	_Atomic size_t team_count;
	struct team teams[];
};

static void find_cpus(int node, struct cpu_list *cpus)
{
#ifdef HAVE_NUMA
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* libnuma fills caches unlocked */

	pthread_mutex_lock(&lock);
	if (node >= 0 && numa_available() >= 0 && numa_max_node() > 0) {
		struct bitmask mask = { CPU_LIST_MAX, cpus->bits };

		if (!numa_node_to_cpus(node, &mask))
			cpus->count = numa_bitmask_weight(&mask);
	}
	pthread_mutex_unlock(&lock);
#endif
}

/* If it is allowed no CPU of the node, the thread works from where it is. */
static void move_to_node(int node)
{
	struct cpu_list cpus = { 0 }, before;

	find_cpus(node, &cpus);
	host_narrow_cpus(&cpus, &before);
}

static int arm(const struct team *team, int operation, size_t ring)
{
	struct epoll_event event = { EPOLLIN | EPOLLONESHOT, { .u64 = ring } };

	return epoll_ctl(team->epoll, operation, team->workers->set->rings[ring].fd, &event);
}

static void *work(void *argument);

static int add_thread(struct team *team, struct error *error)
{
	int ret = 0;

	pthread_mutex_lock(&team->workers->lock);
	if (!team->workers->stopping && team->count < (team->limit ?: 1)) {
		ret = host_start_thread(&team->threads[team->count], work, team, error);
		team->count += !ret;
	}
	pthread_mutex_unlock(&team->workers->lock);
	return ret;
}

static bool is_behind(const struct ring *ring, int waiting)
{
	return waiting > 1 && waiting >= ring->geometry.subbuf_count / 2;
}

static void *work(void *argument)
{
	struct team *team = argument;
	struct workers *workers = team->workers;
	char name[16];

	snprintf(name, sizeof(name), "rubato-drain/%u", (unsigned int)team->node % 100);
	pthread_setname_np(pthread_self(), name);
	move_to_node(team->node);
	for (;;) {
		struct epoll_event event;
		int ready, waiting;

		team->idle++;
		ready = epoll_wait(team->epoll, &event, 1, -1);
		team->idle--;
		if (ready < 1)
			continue;
		if (event.data.u64 == STOP)
			return NULL;
		waiting = workers->serve(workers->context, event.data.u64);
		if (waiting < 0)
			continue;
		arm(team, EPOLL_CTL_MOD, event.data.u64);
		if (!team->idle && is_behind(&workers->set->rings[event.data.u64], waiting))
			add_thread(team, NULL);
	}
}

static struct team *find_team(struct workers *workers, int node)
{
	for (size_t i = 0; i < workers->team_count; i++)
		if (workers->teams[i].node == node)
			return &workers->teams[i];
	return NULL;
}

static int add_ring(struct workers *workers, size_t index)
{
	const struct ring *ring = &workers->set->rings[index];
	struct team *team = find_team(workers, ring->node);

	if (!team) {
		struct epoll_event event = { EPOLLIN, { .u64 = STOP } };

		team = &workers->teams[workers->team_count++];
		team->workers = workers;
		team->node = ring->node;
		team->threads = calloc(workers->set->capacity, sizeof(*team->threads));
		team->epoll = epoll_create1(EPOLL_CLOEXEC);
		if (!team->threads || team->epoll < 0 ||
		    epoll_ctl(team->epoll, EPOLL_CTL_ADD, workers->stop, &event))
			return -errno;
	}
	team->limit += channel_has_events(ring->channel);
	return arm(team, EPOLL_CTL_ADD, index) ? -errno : 0;
}

int workers_start(const struct ring_set *set, workers_serve_fn *serve, void *context,
		  struct workers **out, struct error *error)
{
	struct workers *workers = calloc(1, sizeof(*workers) + set->capacity * sizeof(struct team));
	int ret;

	if (!workers)
		return error_no_memory(error);
	workers->set = set;
	workers->serve = serve;
	workers->context = context;
	pthread_mutex_init(&workers->lock, NULL);
	workers->stop = eventfd(0, EFD_CLOEXEC);
	ret = workers->stop < 0 ? -errno : 0;
	for (size_t i = 0; !ret && i < set->count; i++)
		if (!set->rings[i].overwrites)
			ret = add_ring(workers, i);
	if (ret)
		error_errno(error, ret, "cannot wait on the buffers");
	for (size_t i = 0; !ret && i < workers->team_count; i++)
		ret = add_thread(&workers->teams[i], error);
	if (ret)
		workers_free(workers);
	else
		*out = workers;
	return ret;
}

int workers_add(struct workers *workers, size_t index, struct error *error)
{
	const struct ring *ring = &workers->set->rings[index];
	struct team *team;
	int ret;

	if (ring->overwrites)
		return 0;
	ret = add_ring(workers, index);
	if (ret)
		return error_errno(error, ret, "cannot wait on the buffer of CPU %u", ring->cpu);
	team = find_team(workers, ring->node);
	return team->count ? 0 : add_thread(team, error);
}

void workers_rearm(struct workers *workers, size_t ring)
{
	struct team *team = find_team(workers, workers->set->rings[ring].node);

	if (team)
		arm(team, EPOLL_CTL_MOD, ring);
}

unsigned int workers_count(const struct workers *workers)
{
	unsigned int count = 0;

	for (size_t i = 0; i < workers->team_count; i++)
		count += workers->teams[i].count;
	return count;
}

void workers_stop(struct workers *workers)
{
	pthread_mutex_lock(&workers->lock);
	workers->stopping = true;
	pthread_mutex_unlock(&workers->lock);
	eventfd_write(workers->stop, 1);
	for (size_t i = 0; i < workers->team_count; i++)
		while (workers->teams[i].count)
			pthread_join(workers->teams[i].threads[--workers->teams[i].count], NULL);
}

void workers_free(struct workers *workers)
{
	if (!workers)
		return;
	workers_stop(workers);
	for (size_t i = 0; i < workers->team_count; i++) {
		cleanup_close(&workers->teams[i].epoll);
		free(workers->teams[i].threads);
	}
	cleanup_close(&workers->stop);
	free(workers);
}
