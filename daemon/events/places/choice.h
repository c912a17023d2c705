/* SPDX-License-Identifier: MIT */
/* The functions of a program that a probe's name stands for. */
#ifndef RUBATO_PLACES_CHOICE_H
#define RUBATO_PLACES_CHOICE_H

#include "daemon/events/places/finders.h"
#include "daemon/events/places/spelling.h"

#define CHOICE_MAX 256

struct chosen {
	char *symbol; /* NULL for an offset that the user gave */
	u64 offset, size;
	bool indirect;
	enum copy_kind {
		COPY_NOT,
		COPY_RENAMED, /* the function itself, with a suffix */
		COPY_SPECIALISED, /* the compiler has changed its parameters */
		COPY_REDUCED, /* the same, and it may give no result */
		COPY_PIECE, /* a part of the function, which is no call of it */
	} copy;
};

struct choice {
	struct chosen *items;
	size_t count;
};

/* `name` is without an offset. The caller clears the choice, even after a failure. */
int choice_make(struct search *search, const char *name, struct choice *choice);
void cleanup_choice(struct choice *choice);

/* Names the function for the user, in a way that a probe takes. */
const char *chosen_name(const struct chosen *chosen, char buffer[DEMANGLED_SIZE]);
/* Makes a list of them all the error's remedy. */
int choice_offer(const struct choice *choice, struct error *error);

#endif
