/* SPDX-License-Identifier: MIT */
/* Compares a C++ or Rust name as a user types it with one that was demangled. */
#ifndef RUBATO_PLACES_SPELLING_H
#define RUBATO_PLACES_SPELLING_H

#include "consumer/read/symbols/demangle.h"

/* None of the parts has a space that C++ could do without. */
struct spelling {
	char name[DEMANGLED_SIZE]; /* shop::Cart<long>::add */
	char bare[DEMANGLED_SIZE]; /* shop::Cart::add */
	char parameters[DEMANGLED_SIZE]; /* (int)const; or empty */
};

/* From the worst to the best. */
enum likeness {
	LIKE_NOT,
	LIKE_LOOSE_END, /* as the next, if "const" is ignored */
	LIKE_END, /* the same but for outer namespaces */
	LIKE_LOOSE,
	LIKE_SAME,
};

void spelling_of_typed(const char *text, struct spelling *spelling);
/* Returns false if the symbol is not mangled. */
bool spelling_of_symbol(const char *symbol, struct spelling *spelling);

enum likeness spelling_compare(const struct spelling *typed, const struct spelling *known);

/* An identifier that each mangled name like this one contains. It may be empty. */
void spelling_clue(const struct spelling *typed, char clue[DEMANGLED_SIZE]);

#endif
