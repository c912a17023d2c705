/* SPDX-License-Identifier: MIT */
/* Descriptors with what they stand for: 3</etc/passwd>, 4<TCP:[10.0.0.1:4000->10.0.0.2:80]>. */
#ifndef RUBATO_STRACE_DESCRIPTORS_H
#define RUBATO_STRACE_DESCRIPTORS_H

#include "consumer/base/text/escape.h"
#include "consumer/model/model.h"

#define DESCRIPTOR_SIZE (ESCAPE_GROWTH * 2 * PATH_MAX + 64) /* the most that one takes */

/* Before the model starts. */
void descriptors_follow(struct model *model);

/* What the events of a call that has ended tell of its socket. */
void descriptors_take_exit(struct model *model, const struct call *call,
			   const struct rubato_item *exit);
/* The same of one that begins. */
void descriptors_take_entry(struct model *model, struct actor *actor,
			    const struct rubato_item *entry);

/* "<...>", or nothing if that is not known. It follows the number. */
char *put_descriptor_name(char *to, struct model *model, struct actor *actor, s32 fd);

#endif
