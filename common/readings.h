/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The machine's counters that have no events. User space reads them from sysfs and /proc; the
 * module tells it when that wakes no CPU, and records what it has read.
 */
#ifndef RUBATO_COMMON_READINGS_H
#define RUBATO_COMMON_READINGS_H

#include "common/abi.h"

#define RUBATO_FEATURE_READINGS (1ULL << 24)

/* The payload of every machine:* event. It is stored only up to the name's NUL. */
struct rubato_gauge_reading {
	s64 value;
	u32 id; /* the kernel's number for the device, or 0 */
	char name[RUBATO_NAME_SIZE];
} __packed;

/*
 * Records it on the caller's CPU, by the rules of that id. While the trace is not running, it does
 * nothing. ENXIO: that CPU is not traced.
 */
#define RUBATO_IOC_PUT_READING RUBATO_IOC(0x78)
struct rubato_put_reading {
	struct rubato_request request;
	u32 id; /* from RUBATO_ID_FIRST_FREE, below RUBATO_ID_WIDE */
	struct rubato_gauge_reading reading;
};

/*
 * Returns a descriptor for the pulse. It beats when a timer interrupts a task, and then not again
 * for `interval_ms`. It sets no timer of its own, so an idle machine has no pulse. A beat makes the
 * descriptor poll readable until the next read(), which returns 0.
 *
 * Only the CPUs on which the caller may now run count. Each beat first binds the calling thread to
 * its CPU, since the scheduler would otherwise wake an idle one for it.
 */
#define RUBATO_IOC_OPEN_PULSE RUBATO_IOC(0x79)
struct rubato_open_pulse {
	struct rubato_request request;
	u32 interval_ms; /* not 0 */
	u32 reserved;
};

#endif
