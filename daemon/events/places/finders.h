/* SPDX-License-Identifier: MIT */
/* Between place.c and the file for each kind of probe. */
#ifndef RUBATO_PLACES_FINDERS_H
#define RUBATO_PLACES_FINDERS_H

#include "daemon/events/places/place.h"

struct program;

struct search {
	struct probe_parts probe;
	char event[PATTERN_MAX + 1];
	char fetched[PATTERN_PROBE_MAX + 2]; /* the probe's arguments, where those were rewritten */
	bool to_record;
	bool never_throws;
	struct program *program; /* NULL for the kernel */
	struct probe_places *places;
	struct error *error;
};

int kernel_places(struct search *search, char **kallsyms);
int function_places(struct search *search);
int usdt_places(struct search *search);

/* Adds a place of the search's event. `*added` is valid until the next. */
int search_add(struct search *search, const char *where, const char *arguments,
	       struct probe_place **added);
/* The same in the program's file. `semaphore` is an offset too, or 0. */
int search_add_offset(struct search *search, u64 offset, u64 semaphore, const char *arguments,
		      struct probe_place **added);
void search_remark(struct search *search, const char *format, ...) PRINTF_LIKE(2);

/* Whether the user's arguments leave the field ret to us. */
bool search_lacks_result(const struct search *search);

/* Adds an item to a list for a message, which ends in "..." once it is full. */
void list_choice(char *list, size_t size, const char *choice);

#endif
