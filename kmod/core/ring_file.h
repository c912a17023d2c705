/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_RING_FILE_H
#define RUBATO_KMOD_RING_FILE_H

struct file;
struct rubato_cpu_ring;

/* Returns a new descriptor. It holds `owner`, the file that keeps the ring's trace attached. */
int rubato_ring_file_open(struct file *owner, struct rubato_cpu_ring *ring);

#endif
