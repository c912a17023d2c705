// SPDX-License-Identifier: MIT
#include <pthread.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>

#include <rubato/log.h>

#include "common/log/courier.h"
#include "common/log/sender.h"

#define SECTION_SIZE (GATHER_RING_SIZE / 8)
#define RETRY_AFTER 1024
/* How long a thread's events may go under a name that it no longer has. */
#define NAME_NS 100000000

/* Every thread's until it sends, and never written. */
static struct log_sender unused;

__thread struct log_sending log_sending LOG_TLS_MODEL = { &unused };

int rubato_spans_wanted;

static pthread_key_t exit_key;

static void drop_ring(struct log_sender *sender)
{
	sender->quick_below = 0;
	if (sender->ring)
		munmap(sender->ring, sizeof(*sender->ring));
	sender->ring = NULL;
}

static void end_thread(void *memory)
{
	LOG_SECTION(section);
	struct log_sender *sender = memory;

	log_sending.sender = &unused;
	if (sender->ring)
		log_set(sender->ring->has_ended, true);
	drop_ring(sender);
	munmap(sender, sizeof(*sender));
}

/* For a kernel or emulator that ignores MADV_WIPEONFORK. */
static void forget_ring(void)
{
	if (log_sending.sender != &unused)
		*log_sending.sender = (struct log_sender){ 0 };
}

__attribute__((constructor)) static void look_for_recorder(void)
{
	LOG_KEEP_ERRNO;

	if (!log_courier_setup() || pthread_key_create(&exit_key, end_thread) ||
	    pthread_atfork(NULL, NULL, forget_ring))
		return;
	log_clock_setup();
	__atomic_or_fetch(&rubato_spans_wanted, LOG_SPANS_FOR_RECORDER, __ATOMIC_SEQ_CST);
}

/* NULL if memory is short. */
static struct log_sender *own_sender(void)
{
	struct log_sender *sender = log_sending.sender;

	if (sender != &unused)
		return sender;
	sender = log_map(sizeof(*sender));
	if (!sender)
		return NULL;
	madvise(sender, sizeof(*sender), MADV_WIPEONFORK);
	pthread_setspecific(exit_key, sender);
	return log_sending.sender = sender;
}

/* On failure the event has been counted. */
static int get_ring(struct log_sender *sender)
{
	int error;

	drop_ring(sender);
	if (sender->retry_in) {
		sender->retry_in--;
		sender->lost++;
		return -EAGAIN;
	}
	sender->head = sender->section = 0;
	sender->named_ns = log_clock_now();
	prctl(PR_GET_NAME, sender->comm);
	error = log_courier_deliver(sender->comm, &sender->lost, &sender->ring);
	if (error)
		sender->retry_in = RETRY_AFTER;
	return error;
}

/* A step that starts below this offset cannot reach the tail, even by wrapping round. */
static u32 room_below(const struct log_sender *sender)
{
	/* Pairs with the recorder's release. */
	u32 tail = gather_wrap(__atomic_load_n(&sender->ring->tail, __ATOMIC_ACQUIRE));

	if (tail > sender->head)
		return tail - MIN(tail, GATHER_STEP_MAX);
	return tail > GATHER_STEP_MAX ? GATHER_RING_SIZE : GATHER_RING_SIZE - GATHER_STEP_MAX;
}

static void put_record(struct log_sender *sender, u8 kind, s64 value, const char *name, u32 length)
{
	u8 *at = sender->ring->records + sender->head;

	memcpy(at, &sender->base_ns, sizeof(u64));
	sender->head += log_send_body(at + sizeof(u64), kind, value, name, length);
	sender->head = gather_wrap(sender->head);
}

static void put_news(struct log_sender *sender)
{
	struct gather_ring *ring = sender->ring;
	char comm[sizeof(sender->comm)] = "";

	if (__atomic_load_n(&ring->lost, __ATOMIC_RELAXED))
		put_record(sender, RUBATO_LOG_LOST,
			   __atomic_exchange_n(&ring->lost, 0, __ATOMIC_SEQ_CST), "", 0);
	if (sender->base_ns - sender->named_ns < NAME_NS)
		return;
	sender->named_ns = sender->base_ns;
	prctl(PR_GET_NAME, comm);
	if (!memcmp(comm, sender->comm, sizeof(comm)))
		return;
	memcpy(sender->comm, comm, sizeof(comm));
	put_record(sender, GATHER_RENAMED, 0, comm, sizeof(comm));
}

static void ring_bell_if_due(struct log_sender *sender)
{
	u32 section = sender->head / SECTION_SIZE;
	u32 *wanted = &sender->ring->wants_bell;

	if (section == sender->section && !__atomic_load_n(wanted, __ATOMIC_RELAXED))
		return;
	sender->section = section;
	log_set(*wanted, false);
	log_courier_ring_bell();
}

static void put_event(struct log_sender *sender, u8 kind, s64 value, const char *name, u32 length)
{
	struct gather_ring *ring = sender->ring;

	sender->quick_below = 0;
	sender->head = gather_wrap(sender->head);
	if (sender->head >= room_below(sender)) {
		/* The last bell may have found the recorder's queue full. */
		if (log_add(ring->lost, 1) == 1)
			log_courier_ring_bell();
		return;
	}
	sender->base_ns = log_clock_anchor(&sender->clock);
	put_news(sender);
	put_record(sender, kind, value, name, length);
	__atomic_store_n(&ring->head, sender->head, __ATOMIC_RELEASE);
	ring_bell_if_due(sender);
	if (sender->clock.window)
		sender->quick_below = MIN(room_below(sender), (sender->section + 1) * SECTION_SIZE);
}

/* A signal handler has interrupted another event. */
static void count_interrupted(struct log_sender *sender)
{
	if (sender->ring)
		log_add(sender->ring->lost, 1);
	else if (sender != &unused)
		sender->lost++;
}

bool log_send(u8 kind, s64 value, const char *name, u32 length)
{
	LOG_KEEP_ERRNO;
	struct log_sender *sender;
	int error = 0;

	if (log_sending.busy) {
		count_interrupted(log_sending.sender);
		return true;
	}
	log_sending.busy = true;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	sender = own_sender();
	if (sender &&
	    (!sender->ring || __atomic_load_n(&sender->ring->is_dropped, __ATOMIC_RELAXED)))
		error = get_ring(sender);
	if (sender && !error)
		put_event(sender, kind, value, name, length);
	log_send_cancel();
	if (error != -ECONNREFUSED)
		return true;
	__atomic_and_fetch(&rubato_spans_wanted, ~LOG_SPANS_FOR_RECORDER, __ATOMIC_SEQ_CST);
	return false;
}
