/* SPDX-License-Identifier: MIT */
/* C++ and Rust names as their authors wrote them. Any thread may call this, with anybody's name. */
#ifndef RUBATO_SYMBOLS_DEMANGLE_H
#define RUBATO_SYMBOLS_DEMANGLE_H

#include "consumer/read/symbols/symbols.h"

#define DEMANGLED_SIZE (SYMBOLS_NAME_MAX + 1)

enum demangle_form {
	DEMANGLE_NAME, /* shop::Cart<long>::add */
	DEMANGLE_PARAMETERS, /* shop::Cart<long>::add(int) const */
};

/* Whether it looks so, and is not too long to try. */
bool is_mangled(const char *name);

/* Returns `buffer`; or `name` itself if it is not mangled, or too much work, or without libiberty. */
const char *demangle(const char *name, enum demangle_form form, char buffer[DEMANGLED_SIZE]);

#endif
