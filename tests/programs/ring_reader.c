// SPDX-License-Identifier: MIT
/*
 * ring_reader discard|overwrite COUNTER COMMAND
 *
 * Checks every packet of self-checking records, live, while COMMAND writes them, and cuts the
 * rings all the while. Prints a line of JSON for each CPU.
 */
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/ring/check.h"
#include "tests/ring/device.h"

#define SUBBUF 4096UL
#define SUBBUFS 16
#define CPUS_MAX 16

struct ring {
	int fd;
	const u8 *data;
	struct checker checker;
	unsigned int partials;
};

static bool overwrites;

/* Returns false if the writer has lapped it. */
static bool copy_packet(struct ring *ring, u64 sequence, u8 *copy)
{
	struct rubato_ring_status status = {};

	memcpy(copy, ring->data + (sequence - 1) % SUBBUFS * SUBBUF, SUBBUF);
	CHECK(!CALL(ring->fd, RING_STATUS, &status));
	CHECK(overwrites || status.oldest <= sequence);
	return status.oldest <= sequence;
}

static void read_sealed(struct ring *ring)
{
	struct rubato_ring_status status = {};
	u8 copy[SUBBUF];

	CHECK(!CALL(ring->fd, RING_STATUS, &status));
	if (status.oldest <= ring->checker.sequence)
		status.oldest = ring->checker.sequence + 1;
	for (u64 sequence = status.oldest; sequence <= status.sealed; sequence++) {
		struct rubato_ring_release release = { .sequence = sequence };
		struct rubato_packet_header *header = (void *)copy;

		if (!copy_packet(ring, sequence, copy))
			continue;
		CHECK(header->sequence == sequence);
		check_packet(&ring->checker, header, copy + sizeof(*header));
		CHECK(overwrites || !CALL(ring->fd, RING_RELEASE, &release));
	}
}

static struct rubato_packet_header cut(struct ring *ring, bool close)
{
	struct rubato_ring_cut cut = { .request.flags = close ? RUBATO_CUT_CLOSE : 0 };
	struct checker alone = ring->checker;
	u8 copy[SUBBUF];

	CHECK(!CALL(ring->fd, RING_CUT, &cut));
	CHECK(cut.edge.checksum == rubato_packet_checksum(&cut.edge));
	if (cut.partial.magic && copy_packet(ring, cut.partial.sequence, copy)) {
		CHECK(!close && cut.edge.written == cut.partial.written);
		check_packet(&alone, &cut.partial, copy + sizeof(cut.partial));
		ring->partials++;
	}
	return cut.edge;
}

static void report(struct ring *ring)
{
	struct rubato_packet_header edge = cut(ring, true);
	const struct checker *checker = &ring->checker;

	read_sealed(ring);
	CHECK(edge.sequence == checker->sequence && edge.written == checker->written);
	printf("{\"recorded\": [%llu, %llu, %llu, %llu], \"skipped\": %llu, \"lost\": %llu, "
	       "\"overwritten\": %llu, \"partials\": %u}\n",
	       checker->by_context[0], checker->by_context[1], checker->by_context[2],
	       checker->by_context[3], checker->skipped, edge.lost, checker->overwritten,
	       ring->partials);
}

int main(int argc, char **argv)
{
	struct rubato_create create = { .trace.geometry = { { SUBBUF, SUBBUFS }, { SUBBUF, 2 } } };
	int cpus = (int)sysconf(_SC_NPROCESSORS_ONLN), fd = open(RUBATO_DEVICE, O_RDWR), status;
	static struct ring rings[CPUS_MAX];
	pid_t writer;

	CHECK(argc == 4 && fd >= 0 && cpus <= CPUS_MAX);
	overwrites = !strcmp(argv[1], "overwrite");
	create.trace.mode = overwrites ? RUBATO_MODE_OVERWRITE : RUBATO_MODE_DISCARD;
	snprintf(create.trace.counter.name, sizeof(create.trace.counter.name), "%s", argv[2]);
	CHECK(!CALL(fd, CREATE, &create));
	for (int cpu = 0; cpu < cpus; cpu++) {
		rings[cpu].fd = device_open_ring(fd, RUBATO_CHANNEL_EVENTS, cpu);
		rings[cpu].data = mmap(NULL, SUBBUFS * SUBBUF, PROT_READ, MAP_SHARED, rings[cpu].fd,
				       0);
		CHECK(rings[cpu].data != MAP_FAILED);
	}
	CHECK(!device_set_state(fd, RUBATO_STATE_RUNNING));

	writer = fork();
	if (!writer) {
		execlp("sh", "sh", "-c", argv[3], NULL);
		_exit(127);
	}
	for (unsigned int round = 0; waitpid(writer, &status, WNOHANG) != writer; round++) {
		for (int cpu = 0; cpu < cpus; cpu++) {
			read_sealed(&rings[cpu]);
			cut(&rings[cpu], round % 8 == 0);
		}
	}
	CHECK(!status && !device_set_state(fd, RUBATO_STATE_STOPPED));
	for (int cpu = 0; cpu < cpus; cpu++)
		report(&rings[cpu]);
	return 0;
}
