/* SPDX-License-Identifier: MIT */
/* A line for each syscall as it ends, with signals and exits, from a model that somebody feeds. */
#ifndef RUBATO_STRACE_STRACE_H
#define RUBATO_STRACE_STRACE_H

#include "consumer/model/model.h"
#include "consumer/present/text/printer.h"

struct strace;

/* Before the model starts. `printer` is one of text, for `output`. NULL if memory is short. */
struct strace *strace_new(struct model *model, struct printer *printer, struct outbuf *output);
/* Before the model is freed. */
void strace_free(struct strace *strace);
DEFINE_CLEANUP(struct strace *, strace_free)

/* After model_move(). A trace that is reopened has new classes. */
void strace_move(struct strace *strace, bool is_reopened);

#endif
