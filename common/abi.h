/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The interface of /dev/rubato, the same for 32-bit and 64-bit callers.
 *
 * Every request starts with its size and its flags. A request only ever grows at its end, and
 * zero in a new field means the old behaviour, so either side may be the newer one: the module
 * answers EINVAL to a size below the first version's or an unknown flag, E2BIG to a non-zero
 * field that it does not know, and ENOTTY to an unknown request. What a newer module can do is
 * announced in rubato_module_info.features. Strings end in NUL.
 *
 * A descriptor starts unbound. CREATE or ATTACH binds it to a trace, for good and exclusively;
 * until then the requests that need a trace fail with EBADFD. A request in the wrong state fails
 * with EBUSY.
 */
#ifndef RUBATO_COMMON_ABI_H
#define RUBATO_COMMON_ABI_H

#include <linux/ioctl.h>

#include "common/packet.h"

#define RUBATO_DEVICE "/dev/rubato"
#define RUBATO_ABI_VERSION 1

#define RUBATO_NAME_SIZE 64
#define RUBATO_COUNTER_NAME_SIZE 32
#define RUBATO_TRACES_MAX 64
#define RUBATO_RING_MAX (1U << 30)
#define RUBATO_SUBBUFS_MAX (1U << 16)
#define RUBATO_BLOB_MAX (1U << 26)

#define RUBATO_IOC(number) _IO(0xba, number)

struct rubato_request {
	u32 size;
	u32 flags;
};

/*
 * One write() of up to RUBATO_MARK_MAX bytes puts a mark into every running trace. A descriptor
 * opened O_WRONLY can do nothing else, so it is safe to hand on. One trailing newline is dropped,
 * and one of these as the first byte makes the mark begin or end a span.
 */
#define RUBATO_MARK_MAX 1024
#define RUBATO_MARK_BEGIN_BYTE '\002'
#define RUBATO_MARK_END_BYTE '\003'

/* Requests that need no trace. Those with an index end their list with ENOENT. */

#define RUBATO_FEATURE_SYSCALLS (1ULL << 0)
#define RUBATO_FEATURE_COMPAT_SYSCALLS (1ULL << 1)
#define RUBATO_FEATURE_RULES (1ULL << 2) /* rules.h */
#define RUBATO_FEATURE_BRIDGE (1ULL << 3) /* bridge.h */
#define RUBATO_FEATURE_LATE_RINGS (1ULL << 9) /* see RUBATO_IOC_CREATE */
#define RUBATO_FEATURE_LIMITS (1ULL << 10) /* RUBATO_IOC_LIMIT_FREQUENCY */
#define RUBATO_FEATURE_NOTED_SYSCALLS (1ULL << 12) /* RUBATO_SYSCALL_NOTED */

#define RUBATO_IOC_MODULE_INFO RUBATO_IOC(0x01)
struct rubato_module_info {
	struct rubato_request request;
	u32 abi_version; /* changes only if old tools could not work at all */
	u32 format_version;
	u64 features;
	u32 cpus; /* the highest possible CPU number, plus one */
	u32 reserved;
	char version[32];
};

#define RUBATO_COUNTER_SCALES (1U << 0) /* counts at its CPU's frequency */
#define RUBATO_COUNTER_STOPS_IN_IDLE (1U << 1)
#define RUBATO_COUNTER_SHARED (1U << 2) /* reads the same on every CPU */
#define RUBATO_COUNTER_ANNOUNCED (1U << 3) /* only cpufreq transitions change its rate */
#define RUBATO_COUNTER_IS_CLOCK (1U << 4) /* it is CLOCK_BOOTTIME, in nanoseconds */
#define RUBATO_COUNTER_UNTRUSTED (1U << 5) /* usable, but never the default */

struct rubato_counter_description {
	char name[RUBATO_COUNTER_NAME_SIZE];
	u64 max_hz; /* its rate, or the highest one if it scales */
	u32 width; /* in bits */
	u32 properties; /* RUBATO_COUNTER_* */
};

/* The default counter comes first. */
#define RUBATO_IOC_COUNTER_INFO RUBATO_IOC(0x02)
struct rubato_counter_info {
	struct rubato_request request;
	u32 index; /* in */
	u32 reserved;
	struct rubato_counter_description counter;
};

/*
 * The fast probes that this kernel allows, by tracepoint name without the group. A probe whose
 * payload has changed is listed once for each revision, the oldest first.
 */
#define RUBATO_IOC_PROBE_INFO RUBATO_IOC(0x03)
struct rubato_probe_info {
	struct rubato_request request;
	u32 index; /* in */
	u32 revision;
	char name[RUBATO_NAME_SIZE];
};

/*
 * Puts a floor, or with the flag a cap, on the cpufreq policy of a CPU that is online, beside all
 * other limits. It lasts until the descriptor is closed, and a second request changes its value.
 * EBUSY: the descriptor holds a limit of another policy or kind. ENODEV: there is no such policy.
 * EACCES: the caller could not write the policy's limits in sysfs.
 */
#define RUBATO_LIMIT_CAP (1U << 0)
#define RUBATO_IOC_LIMIT_FREQUENCY RUBATO_IOC(0x48)
struct rubato_limit_frequency {
	struct rubato_request request;
	u32 cpu;
	u32 khz;
};

enum rubato_mode {
	RUBATO_MODE_DISCARD,
	RUBATO_MODE_OVERWRITE /* the events channel only */
};

enum rubato_state {
	RUBATO_STATE_NEW,
	RUBATO_STATE_RUNNING,
	RUBATO_STATE_PAUSED,
	RUBATO_STATE_STOPPED
};

/* Powers of two: a size from a page to RUBATO_SUBBUF_MAX, and a count of at least two. */
struct rubato_geometry {
	u32 subbuf_size;
	u32 subbuf_count;
};

/* A sub-buffer of the frequency channel holds at least this much for each possible CPU. */
#define RUBATO_FREQUENCY_BYTES_PER_CPU 128

struct rubato_trace_description {
	char name[RUBATO_NAME_SIZE]; /* unique; may be empty, but then ATTACH cannot find it */
	u8 uuid[RUBATO_UUID_SIZE]; /* out */
	struct rubato_counter_description counter; /* in: the name, or none for the default */
	struct rubato_geometry geometry[RUBATO_CHANNELS];
	u32 mode;
	u32 state; /* out */
};

#define RUBATO_IOC_TRACE_INFO RUBATO_IOC(0x04)
struct rubato_trace_info {
	struct rubato_request request;
	u32 index; /* in */
	u8 attached;
	u8 persistent;
	u16 reserved;
	struct rubato_trace_description trace;
};

/*
 * Every present CPU gets a frequency ring, and an events ring if the mask has it. One that is
 * plugged in later gets its rings as it comes online, an events ring only if there was no mask.
 * The descriptor then polls POLLRDBAND until OPEN_RING has been asked for them.
 * ENOMEM: the buffers would not fit. ENODEV: no such counter. ENXIO: the mask has a CPU that is
 * not present, or none. EEXIST: the name is taken. EMFILE: there are RUBATO_TRACES_MAX already.
 */
#define RUBATO_IOC_CREATE RUBATO_IOC(0x10)
struct rubato_create {
	struct rubato_request request;
	u64 cpu_mask; /* address of a cpu_set_t */
	u32 cpu_mask_size; /* in bytes; 0 for all CPUs */
	u32 reserved;
	struct rubato_trace_description trace;
};

/* In: the name. EBUSY while any descriptor or mapping of the last owner remains. */
#define RUBATO_IOC_ATTACH RUBATO_IOC(0x11)
struct rubato_attach {
	struct rubato_request request;
	struct rubato_trace_description trace;
};

/* Requests on a bound descriptor. The syscalls of the process that bound it are not recorded. */

/* A trace ends with its last descriptor, unless it is named and this flag was last given. */
#define RUBATO_PERSIST_ON (1U << 0)
#define RUBATO_IOC_PERSIST RUBATO_IOC(0x12) /* takes a bare rubato_request */

/* In any state but STOPPED. ENOENT: no such fast probe here. EEXIST: it is enabled already. */
#define RUBATO_IOC_ENABLE_PROBE RUBATO_IOC(0x13)
struct rubato_enable_probe {
	struct rubato_request request;
	u32 id; /* from RUBATO_ID_FIRST_FREE, below RUBATO_ID_WIDE */
	u32 revision;
	char name[RUBATO_NAME_SIZE];
};

enum rubato_syscall_abi {
	RUBATO_SYSCALL_NATIVE,
	RUBATO_SYSCALL_COMPAT, /* 32-bit calls on a 64-bit kernel */
	RUBATO_SYSCALL_ABIS
};

enum rubato_argument {
	RUBATO_ARGUMENT_NONE, /* ends the list */
	RUBATO_ARGUMENT_32,
	RUBATO_ARGUMENT_64, /* a 32-bit caller's is zero-extended */
	RUBATO_ARGUMENT_PATH /* the string that it points to, cut to RUBATO_PATH_MAX */
};

#define RUBATO_SYSCALL_ARGUMENTS 6
#define RUBATO_SYSCALL_PATHS 3
#define RUBATO_PATH_MAX 4096 /* with the NUL */
#define RUBATO_SYSCALL_NUMBERS 1024
/* Stands for all numbers from RUBATO_SYSCALL_NUMBERS up, and the negative ones. */
#define RUBATO_SYSCALL_OTHER RUBATO_SYSCALL_NUMBERS

/* Every payload starts with the syscall's number, as an s32: for calls with no known name. */
#define RUBATO_SYSCALL_NUMBERED (1U << 0)
/*
 * The call's exit counts as this call's, even if by then the kernel gives it no number, or another
 * that has this flag too. Only for calls that always return.
 */
#define RUBATO_SYSCALL_NOTED (1U << 1)

/*
 * In state NEW. An entry's payload is the arguments in order. An exit's is the result: an s32
 * under exit_id, or, if it needs more, an s64 under wide_exit_id. An id of 0 leaves that end out;
 * the others are from RUBATO_ID_FIRST_FREE, below RUBATO_ID_WIDE, and syscalls may share them.
 * A compat result always fits, so there wide_exit_id may be 0.
 */
#define RUBATO_IOC_ENABLE_SYSCALL RUBATO_IOC(0x14)
struct rubato_enable_syscall {
	struct rubato_request request;
	u32 abi;
	u32 number;
	u32 enter_id;
	u32 exit_id;
	u32 wide_exit_id;
	u8 arguments[RUBATO_SYSCALL_ARGUMENTS];
	u8 reserved[6];
};

/*
 * NEW to RUNNING or PAUSED, between those two, and from any to STOPPED. When pausing or stopping
 * returns, no writer is left in the events channel; after stopping, in neither.
 */
#define RUBATO_IOC_SET_STATE RUBATO_IOC(0x15)
struct rubato_set_state {
	struct rubato_request request;
	u32 state;
	u32 reserved;
};

/* Bytes that the module keeps for user space, and never looks into. */
enum rubato_blob_kind {
	RUBATO_BLOB_SCHEMA,
	RUBATO_BLOB_OWNER, /* whatever the next owner needs to carry on */
	RUBATO_BLOBS
};

/* SET replaces the blob whole. GET copies what fits, and returns the full length. */
#define RUBATO_IOC_SET_BLOB RUBATO_IOC(0x16)
#define RUBATO_IOC_GET_BLOB RUBATO_IOC(0x17)
struct rubato_blob {
	struct rubato_request request;
	u32 kind;
	u32 length;
	u64 address;
};

/* Writes every CPU's frequency, the wall clock and the pause state into the frequency channel. */
#define RUBATO_IOC_RESTATE RUBATO_IOC(0x18) /* takes a bare rubato_request */

/*
 * In state NEW: the schema has RUBATO_ID_FREQUENCY_POLICY and RUBATO_ID_FREQUENCY_MEASURED. Without
 * this the trace gets no policies, and its measurements as RUBATO_ID_FREQUENCY_AVERAGE.
 */
#define RUBATO_IOC_ENABLE_POLICIES RUBATO_IOC(0x49) /* takes a bare rubato_request */

/* In the same way, says that the schema has RUBATO_ID_SIGHTING. Without it none is written. */
#define RUBATO_IOC_ENABLE_SIGHTINGS RUBATO_IOC(0x58) /* takes a bare rubato_request */

/*
 * Returns a descriptor for one ring, or ENOENT. Mapped whole, shared and read-only, it holds
 * packet N in sub-buffer (N - 1) % subbuf_count. It polls readable while a packet from `wake_at`
 * on is sealed; the events channel in overwrite mode never does.
 */
#define RUBATO_IOC_OPEN_RING RUBATO_IOC(0x19)
struct rubato_open_ring {
	struct rubato_request request;
	u32 channel;
	u32 cpu;
	s32 node; /* out: where its memory is */
	u32 reserved;
};

/* Requests on a ring's descriptor. */

/* Where the sink had got to with the last packet released. Opaque to the module. */
struct rubato_cursor {
	u64 chunk;
	u64 offset;
};

/*
 * Packets `oldest` to `sealed` can be read. In overwrite mode, or for one that has been released,
 * copy it and ask again: the copy is sound if `intact` has not passed it.
 */
#define RUBATO_IOC_RING_STATUS RUBATO_IOC(0x20)
struct rubato_ring_status {
	struct rubato_request request;
	u64 intact; /* the first packet that is not overwritten */
	u64 oldest; /* the first packet that is neither released nor overwritten */
	u64 sealed; /* the last complete one; oldest - 1 if there is none */
	u64 written; /* events so far; may trail by those in flight */
	u64 lost;
	u32 open_size; /* bytes committed to packet sealed + 1; 0 if it has not begun */
	u32 reserved;
	struct rubato_cursor cursor;
};

/* Not for a ring that overwrites. Also stores `wake_at` and the cursor, all at once. */
#define RUBATO_IOC_RING_RELEASE RUBATO_IOC(0x21)
struct rubato_ring_release {
	struct rubato_request request;
	u64 sequence; /* the last packet to give back: from oldest - 1, for none, to sealed */
	u64 wake_at; /* 0 for sequence + 1 */
	struct rubato_cursor cursor;
};

/* Seal the open packet. */
#define RUBATO_CUT_CLOSE (1U << 0)

/*
 * Draws a line through the ring at this moment, in any state, by interrupting its CPU if that is
 * traced. For another CPU's frequency ring, the anchor is from its last record.
 *
 * `edge` is an empty packet with the counts and an anchor at the line, and the sequence number of
 * the last packet before it. With a flag and a new checksum it opens or closes a stream.
 *
 * Without RUBATO_CUT_CLOSE the ring stays as it is. If a packet is open, `partial` is the header
 * to store in place of its own, before the records that its size covers. Otherwise it is zeroed.
 */
#define RUBATO_IOC_RING_CUT RUBATO_IOC(0x22)
struct rubato_ring_cut {
	struct rubato_request request;
	struct rubato_packet_header edge;
	struct rubato_packet_header partial;
};

#endif
