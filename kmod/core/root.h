/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_ROOT_H
#define RUBATO_KMOD_ROOT_H

struct rubato_kept_blob;
struct rubato_trace;

/* Once the trace has its rings. */
int rubato_root_create(struct rubato_trace *trace);
/* Before the trace frees its rings and blobs, whether or not creating worked. */
/* Lists a ring that the trace got later. With the hotplug lock held for writing. */
int rubato_root_add_ring(struct rubato_trace *trace, struct rubato_cpu_ring *ring, u32 channel);
void rubato_root_free(struct rubato_trace *trace);
/* Before the last schema is freed. With trace->lock held. */
int rubato_root_set_schema(struct rubato_trace *trace, const struct rubato_kept_blob *schema);

#endif
