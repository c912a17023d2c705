// SPDX-License-Identifier: MIT
/* The ring's protocol, with signals for interrupts and a second thread for the reader. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/time.h>
#include <unistd.h>
#include <cmocka.h>

#include "tests/ring/check.h"
#include "tests/ring/host.h"

#define SUBBUF 4096U
#define SUBBUFS 4U
#define TASKS 5
/* Sequence numbers, positions and counts all pass 2^32 soon after the start. */
#define NEAR_WRAP ((1ULL << 32) - 3)

static struct {
	struct rubato_ring *ring;
	struct checker checker;
	struct task_struct tasks[TASKS];
	u64 counter;
	u64 random;
	u32 numbers[PATTERN_CONTEXTS];
	u64 switches;
	u64 nested;
	unsigned int depth;
	bool stepping;
	bool done;
} t;

static u32 random_below(u32 limit)
{
	u64 state = __atomic_add_fetch(&t.random, 0x9e3779b97f4a7c15, __ATOMIC_RELAXED);

	state = (state ^ state >> 30) * 0xbf58476d1ce4e5b9;
	return (state >> 32) % limit;
}

/* Now and then it jumps past the short timestamp's range, or an anchor's lifetime. */
static __always_inline u64 host_read_counter(void)
{
	u64 step = random_below(50) ? random_below(2000) : random_below(2 * HOST_LIFETIME);

	return __atomic_add_fetch(&t.counter, step, __ATOMIC_RELAXED);
}

static bool write_record(const struct rubato_claim *claim, const void *payload)
{
	struct rubato_slot slot;

	if (!rubato_ring_reserve(t.ring, claim, &slot))
		return false;
	if (!slot.owner)
		__atomic_add_fetch(&t.nested, 1, __ATOMIC_RELAXED);
	memcpy(slot.payload, payload, claim->size);
	rubato_ring_commit(t.ring, &slot);
	return true;
}

static bool write_value(unsigned int context)
{
	s64 value = pattern_value(context, host_task->tid, t.numbers[context]++);
	struct rubato_claim claim = { random_below(20) ? RUBATO_ID_VALUE : CHECK_ID_LONG };
	char payload[sizeof(value) + PATTERN_NAME_SIZE];

	memcpy(payload, &value, sizeof(value));
	claim.size = sizeof(value) + pattern_name(payload + sizeof(value), value) + 1;
	return write_record(&claim, payload);
}

/* As in the scheduler, the event comes before the task really changes. */
static void switch_task(bool traced)
{
	const struct task_struct *next = &t.tasks[random_below(TASKS)];
	struct rubato_claim claim = { CHECK_ID_SWITCH, sizeof(next->tid), next, true };

	if (traced) {
		write_record(&claim, &next->tid);
		t.switches++;
	}
	barrier();
	host_task = next;
	barrier();
}

static void act_as_task(void)
{
	u32 choice = random_below(40);

	if (choice < 6)
		switch_task(choice < 4);
	else if (choice == 6)
		rubato_ring_anchor(t.ring);
	else if (choice == 7)
		__atomic_add_fetch(&host_generation, 1, __ATOMIC_RELAXED);
	else
		write_value(0);
}

static void start(bool overwrites)
{
	struct rubato_ring_state *state;

	memset(&t, 0, sizeof(t));
	/* Two of them share an entry in the cache of named tasks. */
	for (int i = 0; i < TASKS; i++)
		t.tasks[i] = (struct task_struct){ .tid = i * RUBATO_NAMED_TASKS / 4,
						   .cgroup = i % 3,
						   .comm = "task" };
	host_task = t.tasks;
	t.counter = NEAR_WRAP;
	t.ring = host_ring_create(SUBBUF, SUBBUFS, overwrites);
	t.ring->extended = t.counter;

	state = &t.ring->state;
	state->head = state->committed = state->released = (u32)NEAR_WRAP * SUBBUF;
	state->sealed = state->written = state->sealed_written = NEAR_WRAP;
	state->lost = state->sealed_lost = NEAR_WRAP;
	t.checker.sequence = t.checker.written = t.checker.lost = NEAR_WRAP;
}

static const u8 *subbuf_of(u64 sequence)
{
	return t.ring->data + (sequence - 1) % SUBBUFS * SUBBUF;
}

static void read_sealed(void)
{
	struct rubato_ring_view view;
	u8 copy[SUBBUF];

	rubato_ring_view(t.ring, &view);
	for (u64 next = t.checker.sequence + 1; next <= view.sealed; next++) {
		struct rubato_ring_view after;

		memcpy(copy, subbuf_of(next), SUBBUF);
		rubato_ring_view(t.ring, &after);
		if (next < after.oldest) {
			CHECK(t.ring->state.overwrites);
			continue;
		}
		CHECK(((struct rubato_packet_header *)copy)->sequence == next);
		check_packet(&t.checker, (void *)copy, copy + sizeof(struct rubato_packet_header));
		if (!t.ring->state.overwrites)
			CHECK(!rubato_ring_release(t.ring, next));
	}
}

/* Every event that was offered is recorded, lost or overwritten, and the numbers agree. */
static void finish(void)
{
	struct rubato_packet_header edge, partial;
	u64 offered = t.switches, missing;

	assert_int_equal(rubato_ring_cut(t.ring, true, &edge, &partial), 0);
	read_sealed();
	missing = t.checker.skipped;
	for (int context = 0; context < PATTERN_CONTEXTS; context++) {
		offered += t.numbers[context];
		missing += t.numbers[context] - t.checker.next[context];
	}
	assert_int_equal(partial.magic, 0);
	assert_int_equal(edge.sequence, t.checker.sequence);
	assert_int_equal(edge.written, t.checker.written);
	assert_int_equal(t.checker.recorded + t.checker.overwritten + edge.lost - NEAR_WRAP,
			 offered);
	assert_true(missing <= t.checker.overwritten + edge.lost - NEAR_WRAP);
	if (!t.ring->state.overwrites)
		assert_int_equal(t.checker.overwritten, 0);
	/* The cut has read the counter last, and no wrap was missed or made up. */
	assert_int_equal(edge.end.counter, t.counter);
	host_ring_free(t.ring);
}

static void a_full_ring_drops_and_counts(void **state)
{
	unsigned int kept = 0;

	start(false);
	for (int i = 0; i < 2000; i++)
		kept += write_value(0);
	assert_in_range(kept, SUBBUFS * SUBBUF / 100, SUBBUFS * SUBBUF / 13);
	assert_int_equal(t.ring->state.lost - NEAR_WRAP, 2000 - kept);

	read_sealed();
	assert_int_equal(t.checker.recorded, kept);
	assert_int_equal(t.checker.skipped, 0);
	assert_true(write_value(0));
	finish();
	assert_int_equal(t.checker.lost - NEAR_WRAP, 2000 - kept);
}

static void an_overwriting_ring_keeps_the_newest(void **state)
{
	start(true);
	for (int i = 0; i < 2000; i++)
		assert_true(write_value(0));
	finish();
	assert_int_equal(t.checker.next[0], 2000);
	assert_int_equal(t.checker.skipped, t.checker.overwritten);
	assert_true(t.checker.recorded > (SUBBUFS - 1) * SUBBUF / 100);
}

static void a_pinned_ring_keeps_its_window(void **state)
{
	struct rubato_ring_view before, after;

	start(true);
	for (int i = 0; i < 1000; i++)
		write_value(0);
	rubato_ring_view(t.ring, &before);
	rubato_ring_pin(t.ring, 1);
	for (int i = 0; i < 1000; i++)
		write_value(0);
	rubato_ring_view(t.ring, &after);
	assert_int_equal(after.oldest, before.sealed);
	assert_false(write_value(0));
	rubato_ring_unpin(t.ring);
	assert_true(write_value(0));
	finish();
}

static void nested_writers_never_lap_an_uncommitted_record(void **state)
{
	struct rubato_claim claim = { CHECK_ID_SWITCH, sizeof(s32), t.tasks, true };
	struct rubato_packet_header edge, partial;
	struct rubato_ring_view view;
	struct rubato_slot slot;

	start(true);
	assert_true(rubato_ring_reserve(t.ring, &claim, &slot));
	t.switches++;
	for (int i = 0; i < 1000; i++)
		write_value(1);
	assert_true(t.ring->state.lost > NEAR_WRAP);
	rubato_ring_view(t.ring, &view);
	assert_int_equal(view.sealed, NEAR_WRAP);
	assert_int_equal(view.open_size, 0);
	assert_int_equal(rubato_ring_cut(t.ring, true, &edge, &partial), -EAGAIN);

	memcpy(slot.payload, &t.tasks->tid, sizeof(s32));
	rubato_ring_commit(t.ring, &slot);
	finish();
	assert_int_equal(t.checker.overwritten, 0);
	assert_int_equal(t.checker.sequence, NEAR_WRAP + SUBBUFS);
}

static void a_released_packet_is_intact_until_nested_writers_reach_it(void **state)
{
	struct rubato_claim claim = { CHECK_ID_SWITCH, sizeof(s32), t.tasks, true };
	struct rubato_ring_view view;
	struct rubato_slot slot;
	u8 before[SUBBUFS][SUBBUF];

	start(false);
	do {
		write_value(0);
		read_sealed();
	} while (t.checker.sequence < NEAR_WRAP + SUBBUFS);
	assert_true(rubato_ring_reserve(t.ring, &claim, &slot));
	t.switches++;
	memcpy(before, t.ring->data, sizeof(before));

	do {
		rubato_ring_view(t.ring, &view);
		assert_int_equal(view.oldest, view.sealed + 1);
		for (u64 packet = view.sealed - SUBBUFS + 2; packet <= view.sealed; packet++)
			assert_int_equal(
				packet >= view.intact,
				!memcmp(subbuf_of(packet), before[(packet - 1) % SUBBUFS], SUBBUF));
	} while (write_value(1));
	assert_int_equal(view.intact, view.oldest);

	memcpy(slot.payload, &t.tasks->tid, sizeof(s32));
	rubato_ring_commit(t.ring, &slot);
	finish();
}

static void an_event_larger_than_a_packet_is_lost(void **state)
{
	struct rubato_claim claim = { RUBATO_ID_VALUE, SUBBUF };
	struct rubato_slot slot;

	start(false);
	write_value(0);
	assert_false(rubato_ring_reserve(t.ring, &claim, &slot));
	t.numbers[0]++;
	write_value(0);
	finish();
	assert_int_equal(t.checker.recorded, 2);
	assert_int_equal(t.checker.sequence, NEAR_WRAP + 1);
}

static void a_cut_without_closing_changes_nothing(void **state)
{
	struct rubato_packet_header edge, partial;
	struct checker early;

	start(false);
	for (int i = 0; i < 10; i++)
		write_value(0);
	assert_int_equal(rubato_ring_cut(t.ring, false, &edge, &partial), 0);
	write_value(0);

	early = t.checker;
	check_packet(&early, &partial, subbuf_of(partial.sequence) + sizeof(partial));
	assert_int_equal(early.recorded, 10);
	assert_int_equal(partial.flags, RUBATO_PACKET_PARTIAL);
	assert_int_equal(edge.sequence, partial.sequence);
	finish();
	assert_int_equal(t.checker.recorded, 11);
	assert_int_equal(t.checker.sequence, partial.sequence);
}

/* Such a name changes the task's key by one, up or down. */
static void a_task_with_almost_its_old_name_is_named_again(void **state)
{
	struct rubato_packet_header edge, partial;

	start(false);
	for (int i = 0; i < 8; i++) {
		t.tasks->comm[8] = i % 2;
		write_value(0);
		assert_int_equal(rubato_ring_cut(t.ring, true, &edge, &partial), 0);
		read_sealed();
		/* This opens the next packet, which has yet to name the first task. */
		host_task = &t.tasks[1];
		write_value(0);
		host_task = t.tasks;
	}
	finish();
}

static void only_sealed_packets_are_released(void **state)
{
	start(false);
	write_value(0);
	assert_int_equal(rubato_ring_release(t.ring, NEAR_WRAP + 1), -ERANGE);
	assert_int_equal(rubato_ring_release(t.ring, NEAR_WRAP - 1), -ERANGE);
	assert_int_equal(rubato_ring_release(t.ring, NEAR_WRAP), 0);
	finish();
}

/* Races */

static void set_stepping(bool on)
{
#ifdef __x86_64__
	/* The trap flag. The stack pointer first steps over the red zone. */
	__asm__ volatile("lea -128(%%rsp), %%rsp; pushfq; andq $~0x100, (%%rsp); orq %0, (%%rsp);"
			 "popfq; lea 128(%%rsp), %%rsp"
			 :
			 : "r"(on && t.stepping ? 0x100UL : 0UL)
			 : "memory", "cc");
#endif
}

static void interrupt(int signal)
{
	unsigned int depth = t.depth, count;

	/* Often enough to hit every instruction, and seldom enough for a writer to get through. */
	if (depth + 1 == PATTERN_CONTEXTS || (signal == SIGTRAP && random_below(1000 << depth)))
		return;
	t.depth = depth + 1;
	barrier();
	/* Sometimes enough to close a packet or two. Only short ones are stepped through. */
	count = random_below(10) ? 1 : random_below(60);
	set_stepping(count == 1);
	while (count--)
		write_value(depth + 1);
	set_stepping(false);
	barrier();
	t.depth = depth;
}

static void *read_until_done(void *unused)
{
	while (!READ_ONCE(t.done)) {
		read_sealed();
		usleep(t.stepping ? 2000 : 20);
	}
	return NULL;
}

static void race(bool overwrites, bool stepping)
{
	struct sigaction action = { .sa_handler = interrupt, .sa_flags = SA_NODEFER };
	struct itimerval often = { { 0, 50 }, { 0, 50 } }, never = {};
	u64 enough = stepping ? 300 : 3000;
	sigset_t alarm;
	pthread_t reader;

	start(overwrites);
	t.stepping = stepping;
	sigemptyset(&alarm);
	sigaddset(&alarm, SIGALRM);
	pthread_sigmask(SIG_BLOCK, &alarm, NULL);
	assert_int_equal(pthread_create(&reader, NULL, read_until_done, NULL), 0);
	pthread_sigmask(SIG_UNBLOCK, &alarm, NULL);

	sigaction(stepping ? SIGTRAP : SIGALRM, &action, NULL);
	setitimer(ITIMER_REAL, stepping ? &never : &often, NULL);
	while (READ_ONCE(t.nested) < enough || READ_ONCE(t.checker.recorded) < enough) {
		u64 lost = READ_ONCE(t.ring->state.lost);

		set_stepping(true);
		act_as_task();
		set_stepping(false);
		/* On a busy machine the reader may be waiting for this CPU. */
		if (lost != READ_ONCE(t.ring->state.lost))
			sched_yield();
	}
	setitimer(ITIMER_REAL, &never, NULL);

	WRITE_ONCE(t.done, true);
	pthread_join(reader, NULL);
	finish();
	assert_true(t.checker.by_context[1] > 0);
	if (stepping)
		assert_true(t.checker.by_context[2] > 0);
	assert_true(host_steady == !t.checker.sightings);
}

static void discarding_survives_timer_interrupts(void **state)
{
	race(false, false);
}

static void overwriting_survives_timer_interrupts(void **state)
{
	race(true, false);
}

static void race_stepping(bool overwrites)
{
#ifdef __x86_64__
	race(overwrites, true);
#else
	print_message("single-stepping is written for x86-64 only\n");
	skip();
#endif
}

static void discarding_survives_interrupts_at_any_instruction(void **state)
{
	race_stepping(false);
}

static void overwriting_survives_interrupts_at_any_instruction(void **state)
{
	race_stepping(true);
}

static void sightings_survive_timer_interrupts(void **state)
{
	race(false, false);
}

static void sightings_survive_interrupts_at_any_instruction(void **state)
{
	race_stepping(false);
}

static int make_unsteady(void **state)
{
	host_steady = false;
	return 0;
}

static int make_steady(void **state)
{
	host_steady = true;
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_full_ring_drops_and_counts),
		cmocka_unit_test(an_overwriting_ring_keeps_the_newest),
		cmocka_unit_test(a_pinned_ring_keeps_its_window),
		cmocka_unit_test(nested_writers_never_lap_an_uncommitted_record),
		cmocka_unit_test(a_released_packet_is_intact_until_nested_writers_reach_it),
		cmocka_unit_test(an_event_larger_than_a_packet_is_lost),
		cmocka_unit_test(a_cut_without_closing_changes_nothing),
		cmocka_unit_test(a_task_with_almost_its_old_name_is_named_again),
		cmocka_unit_test(only_sealed_packets_are_released),
		cmocka_unit_test(discarding_survives_timer_interrupts),
		cmocka_unit_test(overwriting_survives_timer_interrupts),
		cmocka_unit_test(discarding_survives_interrupts_at_any_instruction),
		cmocka_unit_test(overwriting_survives_interrupts_at_any_instruction),
		cmocka_unit_test_setup_teardown(sightings_survive_timer_interrupts, make_unsteady,
						make_steady),
		cmocka_unit_test_setup_teardown(sightings_survive_interrupts_at_any_instruction,
						make_unsteady, make_steady),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
