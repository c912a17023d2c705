// SPDX-License-Identifier: MIT
/* Makes every request of the module wrongly. Prints each wrong answer, then how many were right. */
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/capture.h"
#include "common/generated.h"
#include "common/incomplete.h"
#include "common/rules.h"
#include "common/waits.h"
#include "tests/ring/device.h"

#define SUBBUF 4096UL
#define ID RUBATO_ID_FIRST_FREE

static unsigned int right, wrong;

static void expect(int line, const char *what, long result, long expected)
{
	if (result == expected) {
		right++;
		return;
	}
	wrong++;
	printf("line %d: %s gave %ld, not %ld\n", line, what, result, expected);
}

#define EXPECT(expression, expected) expect(__LINE__, #expression, (long)(expression), expected)
#define TRY(fd, name, type, expected, ...) \
	EXPECT(CALL(fd, name, (&(struct type){ __VA_ARGS__ })), expected)
#define OR_ERRNO(call) ((long)(call) == -1 ? -errno : 0)
#define SMALL .trace.geometry = { { SUBBUF, 2 }, { SUBBUF, 2 } }

static int open_device(void)
{
	return open(RUBATO_DEVICE, O_RDWR);
}

static void malformed(int fd, unsigned long command, u32 size)
{
	static union {
		struct rubato_request head;
		u8 bytes[2 * SUBBUF];
	} request;

	memset(&request, 0, sizeof(request));
	EXPECT(OR_ERRNO(ioctl(fd, command, NULL)), -EFAULT);
	EXPECT(OR_ERRNO(ioctl(fd, command, &request)), -EINVAL);
	request.head.size = size - 1;
	EXPECT(OR_ERRNO(ioctl(fd, command, &request)), -EINVAL);
	request.head.size = ~0U;
	EXPECT(OR_ERRNO(ioctl(fd, command, &request)), -E2BIG);
	request.head = (struct rubato_request){ size, 1U << 31 };
	EXPECT(OR_ERRNO(ioctl(fd, command, &request)), -EINVAL);
	request.head = (struct rubato_request){ size + 8, 0 };
	request.bytes[size] = 1;
	EXPECT(OR_ERRNO(ioctl(fd, command, &request)), -E2BIG);
}

#define ON_MODULE(X)                         \
	X(MODULE_INFO, rubato_module_info)   \
	X(COUNTER_INFO, rubato_counter_info) \
	X(PROBE_INFO, rubato_probe_info)     \
	X(TRACE_INFO, rubato_trace_info)     \
	X(NAME_ADDRESS, rubato_name_address) \
	X(CREATE, rubato_create)             \
	X(ATTACH, rubato_attach)
#define ON_TRACE(X)                              \
	X(PERSIST, rubato_request)               \
	X(ENABLE_PROBE, rubato_enable_probe)     \
	X(ENABLE_SYSCALL, rubato_enable_syscall) \
	X(CAPTURE, rubato_capture_syscall)       \
	X(SET_STATE, rubato_set_state)           \
	X(SET_BLOB, rubato_blob)                 \
	X(GET_BLOB, rubato_blob)                 \
	X(RESTATE, rubato_request)               \
	X(ADD_RULE, rubato_add_rule)             \
	X(FOLLOW, rubato_follow)                 \
	X(ARM, rubato_arm)                       \
	X(TRIGGER_STATUS, rubato_trigger_status) \
	X(ENABLE_BRIDGE, rubato_enable_bridge)   \
	X(ENABLE_PROFILE, rubato_enable_profile) \
	X(NEXT_BRIDGED, rubato_next_bridged)     \
	X(WATCH_MODULES, rubato_watch_modules)   \
	X(INCOMPLETE, rubato_incomplete_status)  \
	X(MISSED_KPROBES, rubato_missed_kprobes) \
	X(OPEN_RING, rubato_open_ring)
#define ON_RING(X)                            \
	X(RING_STATUS, rubato_ring_status)    \
	X(RING_RELEASE, rubato_ring_release)  \
	X(RING_COUNT_LOST, rubato_count_lost) \
	X(RING_CUT, rubato_ring_cut)
#define MALFORMED(name, type) malformed(fd, RUBATO_IOC_##name, sizeof(struct type));
#define UNBOUND(name, type) TRY(fd, name, type, -EBADFD);
#define UNKNOWN(name, type) TRY(fd, name, type, -ENOTTY);
#define FORBIDDEN(name, type) TRY(fd, name, type, -EPERM);

static void without_a_trace(void)
{
	struct {
		struct rubato_module_info info;
		u64 from_the_future;
	} newer = {};
	int fd = open_device();

	ON_MODULE(MALFORMED)
	ON_TRACE(UNBOUND)
	ON_RING(UNKNOWN)
	EXPECT(CALL(fd, MODULE_INFO, &newer), 0);
	EXPECT(newer.info.abi_version, RUBATO_ABI_VERSION);
	TRY(fd, COUNTER_INFO, rubato_counter_info, -ENOENT, .index = ~0U);
	TRY(fd, PROBE_INFO, rubato_probe_info, -ENOENT, .index = ~0U);
	TRY(fd, TRACE_INFO, rubato_trace_info, -ENOENT, .index = 0);
	TRY(fd, ATTACH, rubato_attach, -ENOENT, .trace.name = "none");
	close(fd);

	fd = open(RUBATO_DEVICE, O_WRONLY);
	ON_MODULE(FORBIDDEN)
	EXPECT(write(fd, "mark\n", 5), 5);
	EXPECT(OR_ERRNO(write(fd, "a\0b", 3)), -EINVAL);
	EXPECT(OR_ERRNO(write(fd, (char[RUBATO_MARK_MAX + 1]){}, RUBATO_MARK_MAX + 1)), -EMSGSIZE);
	close(fd);
}

static void creating(void)
{
	static const struct rubato_geometry bad[] = {
		{ 0, 2 },	  { SUBBUF / 2, 2 }, { SUBBUF + 1, 2 },	     { SUBBUF, 0 },
		{ SUBBUF, 1 },	  { SUBBUF, 3 },     { SUBBUF, 1U << 17 },   { 1U << 27, 2 },
		{ 1U << 26, 32 }, { 1U << 26, 64 },  { 1U << 31, 1U << 31 },
	};
	struct rubato_create create = { SMALL };
	u64 none = 0, absent = 1ULL << 63;
	int fd = open_device(), many[RUBATO_TRACES_MAX];

	for (size_t i = 0; i < sizeof(bad) / sizeof(*bad); i++) {
		TRY(fd, CREATE, rubato_create, -EINVAL,
		    .trace.geometry = { bad[i], { SUBBUF, 2 } });
		TRY(fd, CREATE, rubato_create, -EINVAL,
		    .trace.geometry = { { SUBBUF, 2 }, bad[i] });
	}
	TRY(fd, CREATE, rubato_create, -ENOMEM,
	    .trace.geometry = { { 1 << 26, 16 }, { SUBBUF, 2 } });
	TRY(fd, CREATE, rubato_create, -EINVAL, SMALL, .trace.mode = 2);
	TRY(fd, CREATE, rubato_create, -ENODEV, SMALL, .trace.counter.name = "sundial");
	TRY(fd, CREATE, rubato_create, -EFAULT, SMALL, .cpu_mask_size = 8);
	TRY(fd, CREATE, rubato_create, -EINVAL, SMALL, .cpu_mask_size = ~0U);
	TRY(fd, CREATE, rubato_create, -ENXIO, SMALL, .cpu_mask = (size_t)&none,
	    .cpu_mask_size = 8);
	TRY(fd, CREATE, rubato_create, -ENXIO, SMALL, .cpu_mask = (size_t)&absent,
	    .cpu_mask_size = 8);
	memset(create.trace.name, 'x', sizeof(create.trace.name));
	EXPECT(CALL(fd, CREATE, &create), -EINVAL);

	for (int i = 0; i < RUBATO_TRACES_MAX; i++) {
		many[i] = open_device();
		TRY(many[i], CREATE, rubato_create, 0, SMALL);
	}
	TRY(many[0], CREATE, rubato_create, -EBUSY, SMALL);
	TRY(many[0], PERSIST, rubato_request, -EINVAL, .flags = RUBATO_PERSIST_ON);
	TRY(fd, CREATE, rubato_create, -EMFILE, SMALL);
	for (int i = 0; i < RUBATO_TRACES_MAX; i++)
		close(many[i]);
	close(fd);
}

#define TRY_CAPTURE(result, kind, argument, length, ...)                                    \
	TRY(fd, CAPTURE, rubato_capture_syscall, result, .number = 1000, .ids = { ID },     \
	    .captures = { { RUBATO_CAPTURE_##kind, argument, length, RUBATO_CAPTURE_UNUSED, \
			    __VA_ARGS__ } })

/* The call 1000 has an entry, and no exit. */
static void try_captures(int fd)
{
	TRY(fd, CAPTURE, rubato_capture_syscall, -EINVAL, .number = RUBATO_SYSCALL_OTHER);
	TRY(fd, CAPTURE, rubato_capture_syscall, -ENOENT, .number = 999);
	TRY(fd, CAPTURE, rubato_capture_syscall, -ENOENT, .number = 1000,
	    .request.flags = RUBATO_CAPTURE_AT_EXIT);
	TRY(fd, CAPTURE, rubato_capture_syscall, -EINVAL, .number = 1000);
	TRY(fd, CAPTURE, rubato_capture_syscall, -EINVAL, .number = 1000,
	    .captures = { { RUBATO_CAPTURE_ADDRESS } });
	TRY_CAPTURE(-EINVAL, KINDS, 0, 1);
	TRY_CAPTURE(-EINVAL, ENDS, RUBATO_CAPTURE_RESULT, 1);
	TRY_CAPTURE(-EINVAL, ADDRESS, 0, RUBATO_CAPTURE_UNUSED);
	TRY_CAPTURE(-EINVAL, WORDS, 0, 1, .unit = 16);
	TRY_CAPTURE(-EINVAL, MEMBERS, 0, 1, .members = { { 0, 3, 4 } });
	TRY_CAPTURE(-EINVAL, MEMBERS, 0, 1, .members = { { RUBATO_CAPTURE_EXTENT - 4, 8, 8 } });
	TRY_CAPTURE(-EINVAL, ARRAY, 0, 1, .unit = 1000, .members = { { 0, 4, 4 } });
	TRY_CAPTURE(0, ADDRESS, 0, 1);
	TRY_CAPTURE(-EEXIST, ADDRESS, 0, 1);
}

static void enabling(int fd)
{
	enum {
		NONE = RUBATO_ARGUMENT_NONE,
		PATH = RUBATO_ARGUMENT_PATH
	};

	TRY(fd, ENABLE_PROBE, rubato_enable_probe, -ENOENT, .id = ID, .name = "none");
	TRY(fd, ENABLE_PROBE, rubato_enable_probe, -EINVAL, .id = ID - 1, .name = "cpu_frequency");
	TRY(fd, ENABLE_PROBE, rubato_enable_probe, -EINVAL, .id = RUBATO_ID_WIDE,
	    .name = "cpu_idle");
	TRY(fd, ENABLE_PROBE, rubato_enable_probe, 0, .id = ID, .name = "cpu_frequency");
	TRY(fd, ENABLE_PROBE, rubato_enable_probe, -EEXIST, .id = ID, .name = "cpu_frequency");

	TRY(fd, ENABLE_SYSCALL, rubato_enable_syscall, -EINVAL, .abi = RUBATO_SYSCALL_ABIS);
	TRY(fd, ENABLE_SYSCALL, rubato_enable_syscall, -EINVAL, .number = RUBATO_SYSCALL_OTHER + 1);
	TRY(fd, ENABLE_SYSCALL, rubato_enable_syscall, -EINVAL, .enter_id = RUBATO_ID_TASK);
	TRY(fd, ENABLE_SYSCALL, rubato_enable_syscall, -EINVAL, .wide_exit_id = ID);
	TRY(fd, ENABLE_SYSCALL, rubato_enable_syscall, -EINVAL, .arguments = { PATH + 1 });
	TRY(fd, ENABLE_SYSCALL, rubato_enable_syscall, -EINVAL, .arguments = { NONE, PATH });
	TRY(fd, ENABLE_SYSCALL, rubato_enable_syscall, -EINVAL,
	    .arguments = { PATH, PATH, PATH, PATH });
	TRY(fd, ENABLE_SYSCALL, rubato_enable_syscall, 0, .number = 1000, .enter_id = ID);
	TRY(fd, ENABLE_SYSCALL, rubato_enable_syscall, -EEXIST, .number = 1000, .enter_id = ID);
	try_captures(fd);
}

static void on_a_ring(int device)
{
	int fd = device_open_ring(device, RUBATO_CHANNEL_FREQUENCY, sched_getcpu());
	struct pollfd ready = { fd, POLLIN };
	struct rubato_ring_status status = {};
	void *map = mmap(NULL, 2 * SUBBUF, PROT_READ, MAP_SHARED, fd, 0);

	ON_RING(MALFORMED)
	ON_MODULE(UNKNOWN)
	EXPECT(OR_ERRNO(map), 0);
	EXPECT(OR_ERRNO(mprotect(map, SUBBUF, PROT_WRITE)), -EACCES);
	EXPECT(OR_ERRNO(mmap(NULL, 2 * SUBBUF, PROT_WRITE, MAP_SHARED, fd, 0)), -EACCES);
	EXPECT(OR_ERRNO(mmap(NULL, 2 * SUBBUF, PROT_WRITE, MAP_PRIVATE, fd, 0)), -EINVAL);
	EXPECT(OR_ERRNO(mmap(NULL, 3 * SUBBUF, PROT_READ, MAP_SHARED, fd, 0)), -EINVAL);
	EXPECT(OR_ERRNO(mmap(NULL, SUBBUF, PROT_READ, MAP_SHARED, fd, SUBBUF)), -EINVAL);
	munmap(map, 2 * SUBBUF);

	TRY(fd, RING_RELEASE, rubato_ring_release, -ERANGE, .sequence = 1);
	EXPECT(poll(&ready, 1, 0), 0);
	TRY(fd, RING_CUT, rubato_ring_cut, 0, .request.flags = RUBATO_CUT_CLOSE);
	EXPECT(poll(&ready, 1, 0), 1);
	TRY(fd, RING_RELEASE, rubato_ring_release, -ERANGE, .sequence = 2);
	TRY(fd, RING_RELEASE, rubato_ring_release, 0, .sequence = 1, .cursor = { 7, 9 });
	TRY(fd, RING_RELEASE, rubato_ring_release, -ERANGE, .sequence = 0);
	EXPECT(poll(&ready, 1, 0), 0);
	EXPECT(CALL(fd, RING_STATUS, &status), 0);
	EXPECT(status.oldest == 2 && status.cursor.chunk == 7 && status.cursor.offset == 9, true);
	close(fd);
}

static void on_a_trace(void)
{
	int fd = open_device(), other = open_device(), ring;
	char blob[8] = "schema";

	TRY(fd, CREATE, rubato_create, 0, SMALL, .trace.name = "a",
	    .trace.mode = RUBATO_MODE_OVERWRITE);
	TRY(other, CREATE, rubato_create, -EEXIST, SMALL, .trace.name = "a");
	TRY(other, ATTACH, rubato_attach, -EBUSY, .trace.name = "a");
	ON_TRACE(MALFORMED)
	enabling(fd);

	TRY(fd, SET_BLOB, rubato_blob, -EINVAL, .kind = RUBATO_BLOBS);
	TRY(fd, GET_BLOB, rubato_blob, -EINVAL, .kind = RUBATO_BLOBS);
	TRY(fd, SET_BLOB, rubato_blob, -EFBIG, .length = RUBATO_BLOB_MAX + 1);
	TRY(fd, SET_BLOB, rubato_blob, 0, .length = sizeof(blob), .address = (size_t)blob);
	TRY(fd, SET_BLOB, rubato_blob, -EFAULT, .length = 1);
	TRY(fd, GET_BLOB, rubato_blob, -EFAULT, .length = 1);
	EXPECT(device_open_ring(fd, RUBATO_CHANNELS, 0), -EINVAL);
	EXPECT(device_open_ring(fd, 0, get_nprocs_conf()), -ENOENT);
	EXPECT(device_open_ring(fd, 0, ~0U), -ENOENT);

	TRY(fd, RESTATE, rubato_request, -EBUSY);
	EXPECT(device_set_state(fd, RUBATO_STATE_NEW), -EINVAL);
	EXPECT(device_set_state(fd, RUBATO_STATE_STOPPED + 1), -EINVAL);
	EXPECT(device_set_state(fd, RUBATO_STATE_RUNNING), 0);
	TRY(fd, ENABLE_SYSCALL, rubato_enable_syscall, -EBUSY, .enter_id = ID);
	on_a_ring(fd);

	/* A persistent trace outlives its descriptors, and is free once the last has gone. */
	ring = device_open_ring(fd, RUBATO_CHANNEL_EVENTS, 0);
	TRY(ring, RING_RELEASE, rubato_ring_release, -EOPNOTSUPP);
	TRY(fd, PERSIST, rubato_request, 0, .flags = RUBATO_PERSIST_ON);
	close(fd);
	TRY(other, ATTACH, rubato_attach, -EBUSY, .trace.name = "a");
	close(ring);
	TRY(other, ATTACH, rubato_attach, 0, .trace.name = "a");
	memset(blob, 0, sizeof(blob));
	TRY(other, GET_BLOB, rubato_blob, 0, .length = 3, .address = (size_t)blob);
	EXPECT(strcmp(blob, "sch"), 0);

	EXPECT(device_set_state(other, RUBATO_STATE_STOPPED), 0);
	EXPECT(device_set_state(other, RUBATO_STATE_RUNNING), -EBUSY);
	TRY(other, ENABLE_PROBE, rubato_enable_probe, -EBUSY, .id = ID, .name = "cpu_idle");
	TRY(other, PERSIST, rubato_request, 0);
	close(other);
	fd = open_device();
	TRY(fd, ATTACH, rubato_attach, -ENOENT, .trace.name = "a");
	close(fd);
}

/* The rule is sound but for `change`. */
#define FORGED(expected, change)                                                            \
	do {                                                                                \
		char globs[RUBATO_GLOB_MAX + 1] = "a*";                                     \
		struct rubato_step steps[] = {                                              \
			{ { RUBATO_SOURCE_FIELD, .size = 4 }, 1, RUBATO_STEP_REJECT },      \
			{ { RUBATO_SOURCE_COMM }, RUBATO_STEP_ACCEPT, RUBATO_STEP_REJECT }, \
		};                                                                          \
		struct rubato_add_rule rule = { .id = ID,                                   \
						.action = RUBATO_ACTION_FILTER,             \
						.step_count = 2,                            \
						.globs_size = sizeof(globs),                \
						.steps = (size_t)steps,                     \
						.globs = (size_t)globs };                   \
		change;                                                                     \
		expect(__LINE__, #change, CALL(fd, ADD_RULE, &rule), expected);             \
	} while (0)

static void forged_rules(void)
{
	int fd = open_device();

	TRY(fd, CREATE, rubato_create, 0, SMALL);
	FORGED(-EINVAL, steps[0].if_true = 0);
	FORGED(-EINVAL, steps[1].if_false = 0);
	FORGED(-EINVAL, steps[0].if_false = 2);
	FORGED(-EINVAL, steps[0].operand.size = 3);
	FORGED(-EINVAL, steps[0].operand.size = 16);
	FORGED(-EINVAL, steps[0].operand.segment = RUBATO_SEGMENTS_MAX + 1);
	FORGED(-EINVAL, steps[0].operand.source = RUBATO_SOURCE_NOTES + 1);
	FORGED(-EINVAL, steps[0].operand.source = RUBATO_SOURCE_DURATION);
	FORGED(-EINVAL, steps[1].low = sizeof(globs));
	FORGED(-EINVAL, rule.globs_size = 2);
	FORGED(-EINVAL, memset(globs, '*', RUBATO_GLOB_MAX));
	FORGED(-EINVAL, rule.step_count = RUBATO_STEPS_MAX + 1);
	FORGED(-EINVAL, rule.globs_size = RUBATO_GLOBS_MAX + 1);
	FORGED(-EINVAL, rule.id = RUBATO_RULE_IDS);
	FORGED(-EINVAL, rule.id = RUBATO_ID_TASK);
	FORGED(-EINVAL, rule.trigger = RUBATO_TRIGGERS_MAX);
	FORGED(-EINVAL, rule.bit = 32);
	FORGED(-EINVAL, rule.action = RUBATO_ACTION_SPAN_END + 1);
	FORGED(-EINVAL, rule.action = RUBATO_ACTION_SELECT);
	FORGED(-EFAULT, rule.steps = 0);
	FORGED(-EFAULT, rule.globs = 0);
	FORGED(-EOPNOTSUPP, rule.action = RUBATO_ACTION_FIRE);
	/* None of those has taken the id's place. */
	FORGED(0, rule.id = ID);
	FORGED(-EEXIST, rule.id = ID);

	TRY(fd, ARM, rubato_arm, -EINVAL, .keep = 1);
	TRY(fd, ARM, rubato_arm, -EOPNOTSUPP);
	TRY(fd, FOLLOW, rubato_follow, -ESRCH, .pid = -1);
	EXPECT(device_set_state(fd, RUBATO_STATE_RUNNING), 0);
	TRY(fd, FOLLOW, rubato_follow, -EBUSY, .pid = 1);
	FORGED(-EBUSY, rule.id = RUBATO_ID_MARK);
	close(fd);
}

static int bridge(int fd, u32 id, u32 tracefs_id, struct rubato_copy copy)
{
	struct rubato_enable_bridge enable = {
		.id = id, .tracefs_id = tracefs_id, .copies = (size_t)&copy, .copy_count = 1
	};

	return CALL(fd, ENABLE_BRIDGE, &enable);
}

#define COPY(kind, ...) ((struct rubato_copy){ RUBATO_COPY_##kind, __VA_ARGS__ })

static u32 renaming_event(void)
{
	FILE *file = fopen("/sys/kernel/tracing/events/task/task_rename/id", "r");
	char text[16] = "";

	if (!file || !fgets(text, sizeof(text), file))
		exit(1);
	fclose(file);
	return strtoul(text, NULL, 10);
}

static void forged_copies(void)
{
	const struct rubato_copy sound = COPY(BYTES, .offset = 8, .size = 4);
	struct rubato_ring_status status = {};
	u32 event = renaming_event();
	int fd = open_device(), ring;

	TRY(fd, NAME_ADDRESS, rubato_name_address, -EFAULT);
	TRY(fd, CREATE, rubato_create, 0, SMALL);
	TRY(fd, ENABLE_BRIDGE, rubato_enable_bridge, -EINVAL, .copy_count = RUBATO_COPIES_MAX + 1);
	TRY(fd, ENABLE_BRIDGE, rubato_enable_bridge, -EFAULT, .id = ID, .copy_count = 1);
	EXPECT(bridge(fd, ID - 1, event, sound), -EINVAL);
	EXPECT(bridge(fd, RUBATO_RULE_IDS, event, sound), -EINVAL);
	EXPECT(bridge(fd, ID, ~0U, sound) < 0, true);
	EXPECT(bridge(fd, ID, event, COPY(ARRAY + 1, .size = 1)), -EINVAL);
	EXPECT(bridge(fd, ID, event, COPY(ARRAY, .size = 0)), -EINVAL);
	EXPECT(bridge(fd, ID, event, COPY(BYTES, .size = RUBATO_BRIDGE_PAYLOAD_MAX + 1)), -EINVAL);
	TRY(fd, NEXT_BRIDGED, rubato_next_bridged, -ENOENT);
	TRY(fd, INCOMPLETE, rubato_incomplete_status, -ENOENT);
	TRY(fd, INCOMPLETE, rubato_incomplete_status, -EINVAL, .all.cause = RUBATO_CAUSES);
	TRY(fd, ENABLE_PROFILE, rubato_enable_profile, -EINVAL, .id = ID);
	TRY(fd, ENABLE_PROFILE, rubato_enable_profile, -EINVAL, .id = ID,
	    .hz = RUBATO_PROFILE_HZ_MAX + 1);
	TRY(fd, WATCH_MODULES, rubato_watch_modules, -EINVAL, .served = 2);

	/* Only a record can show that these reach past its end. They are then counted as lost. */
	EXPECT(bridge(fd, ID, event, COPY(BYTES, .offset = 8, .size = 2000)), 0);
	EXPECT(bridge(fd, ID, event, sound), -EEXIST);
	EXPECT(bridge(fd, ID + 1, event, COPY(CHARS, .offset = 60000)), 0);
	EXPECT(bridge(fd, ID + 2, event, COPY(STRING, .offset = 60000)), 0);
	EXPECT(device_set_state(fd, RUBATO_STATE_RUNNING), 0);
	if (!fork())
		_exit(prctl(PR_SET_NAME, "renamed"));
	wait(NULL);
	EXPECT(device_set_state(fd, RUBATO_STATE_STOPPED), 0);
	ring = device_open_ring(fd, RUBATO_CHANNEL_EVENTS, sched_getcpu());
	EXPECT(CALL(ring, RING_STATUS, &status), 0);
	EXPECT(status.lost >= 3 && !status.written, true);
	EXPECT(bridge(fd, ID + 3, event, sound), -EBUSY);
	close(ring);
	close(fd);
}

static void forged_generated(void)
{
	/* The fields of an event that has not changed in years, and one more. */
	struct rubato_copy copies[] = { COPY(BYTES, .size = sizeof(long)), COPY(BYTES, .size = 4) };
	struct rubato_generated sound = {
		.id = ID, .copy_count = 1, .copies = (size_t)copies, .name = "timer:timer_init"
	};
	struct rubato_generated ask;
	int fd = open_device();

#define GENERATED(change, expected) \
	EXPECT((ask = sound, change, CALL(fd, ENABLE_GENERATED, &ask)), expected)
	TRY(fd, CREATE, rubato_create, 0, SMALL);
	/* A 32-bit program may be on a 64-bit kernel. */
	if (CALL(fd, FIND_GENERATED, &sound))
		copies[0].size = sizeof(u64);
	GENERATED(memset(ask.name, 'x', sizeof(ask.name)), -EINVAL);
	GENERATED(ask.id = ID - 1, -EINVAL);
	GENERATED(ask.id = RUBATO_RULE_IDS, -EINVAL);
	GENERATED(ask.copies = 0, -EINVAL);
	GENERATED(ask.copies = 1, -EFAULT);
	GENERATED(ask.name[5] = '\0', -ENOENT);
	GENERATED(ask.copy_count = 0, -ENOENT);
	GENERATED(ask.copy_count = 2, -ENOENT);
	GENERATED(ask.copy_count = ~0U, -ENOENT);
	TRY(fd, NEXT_GENERATED, rubato_next_bridged, -ENOENT);
	GENERATED(ask.id = ID, 0);
	GENERATED(ask.id = ID, -EEXIST);
	GENERATED(copies[0].kind = RUBATO_COPY_CHARS, -ENOENT);
	EXPECT(device_set_state(fd, RUBATO_STATE_STOPPED), 0);
	GENERATED(ask.id = ID + 1, -EBUSY);
	close(fd);
}

/* The small build has no waits, and knows neither request. */
static void forged_waits(void)
{
	struct rubato_module_info info = {};
	int fd = open_device();

#define WAITS(expected, ...)                                                                       \
	TRY(fd, ENABLE_WAITS, rubato_enable_waits, expected, .request.flags = RUBATO_WAITS_OFFCPU, \
	    __VA_ARGS__)
	EXPECT(CALL(fd, MODULE_INFO, &info), 0);
	TRY(fd, CREATE, rubato_create, 0, SMALL);
	if (!(info.features & RUBATO_FEATURE_WAITS)) {
		WAITS(-ENOTTY, .waker_id = ID);
		close(fd);
		return;
	}
	WAITS(-EINVAL, .waker_id = ID);
	TRY(fd, ADD_RULE, rubato_add_rule, 0, .request.flags = RUBATO_RULE_KERNEL_STACK,
	    .action = RUBATO_ACTION_FILTER, .id = ID);
	TRY(fd, ENABLE_WAITS, rubato_enable_waits, -EINVAL, .waiter_id = ID);
	WAITS(-EINVAL, .waiter_id = ID, .waker_id = ID);
	WAITS(-EINVAL, .waiter_id = ID, .waker_id = ~0U);
	WAITS(-EINVAL, .waiter_id = ID, .long_ns = RUBATO_LONG_WAIT_MAX + 1);
	TRY(fd, SWEEP_WAITS, rubato_sweep_waits, -ENOENT, .next = 1);
	WAITS(0, .waiter_id = ID);
	WAITS(-EEXIST, .waiter_id = ID);
	TRY(fd, SWEEP_WAITS, rubato_sweep_waits, -EBUSY, .next = 1);
	EXPECT(device_set_state(fd, RUBATO_STATE_RUNNING), 0);
	WAITS(-EBUSY, .waiter_id = ID);
	TRY(fd, SWEEP_WAITS, rubato_sweep_waits, -EINVAL, .next = -1);
	TRY(fd, SWEEP_WAITS, rubato_sweep_waits, 0, .next = 1, .room = ~0U);
	close(fd);
}

int main(void)
{
	without_a_trace();
	creating();
	on_a_trace();
	forged_rules();
	forged_copies();
	forged_generated();
	forged_waits();
	printf("%u right\n", right);
	return wrong != 0;
}
