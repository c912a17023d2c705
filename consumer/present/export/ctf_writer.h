/* SPDX-License-Identifier: MIT */
/*
 * Writes a folder of CTF 1.8 with a stream for each CPU. Its clock counts nanoseconds since boot,
 * and has the wall time of the trace's start. The caller declares the events and lays them out.
 */
#ifndef RUBATO_EXPORT_CTF_WRITER_H
#define RUBATO_EXPORT_CTF_WRITER_H

#include "consumer/present/export/export.h"

struct ctf_writer;

int ctf_writer_new(const struct export_job *job, struct ctf_writer **writer, struct error *error);
/* Removes what it wrote, unless it was finished. */
void ctf_writer_free(struct ctf_writer *writer);
DEFINE_CLEANUP(struct ctf_writer *, ctf_writer_free)

/* Takes the class's name and fields, with each SCHEMA_COMM as a string, and returns its id. */
u32 ctf_declare(struct ctf_writer *writer, const struct schema_class *class);

/*
 * Starts an event with the item's CPU, which may be -1, and its time and task. The first failure
 * sticks, and ctf_check() tells it.
 */
void ctf_begin_item(struct ctf_writer *writer, const struct rubato_item *event, u32 id);
/* Copies the field that starts at `at`, and returns where the next one does. */
const u8 *ctf_put_field(struct ctf_writer *writer, const struct rubato_item *event,
			const struct schema_field *field, const u8 *at);
void ctf_put(struct ctf_writer *writer, const void *data, size_t size);
void ctf_put_string(struct ctf_writer *writer, const void *text, size_t length);
void ctf_loss(struct ctf_writer *writer, const struct rubato_item *loss);

int ctf_check(const struct ctf_writer *writer, struct error *error);
int ctf_finish(struct ctf_writer *writer, struct error *error);

#endif
