/* SPDX-License-Identifier: MIT */
/* Where no exception can meet a return address, so that the kernel may replace it. */
#ifndef RUBATO_CODE_EXCEPTIONS_H
#define RUBATO_CODE_EXCEPTIONS_H

#include "daemon/events/places/code/instruction.h"
#include "daemon/events/places/code/program.h"

/* Whether all that this call or jump can lead to is known, and none of it throws. */
bool call_never_throws(struct program *program, const struct instruction *call);

enum exposure {
	EXPOSED_NOT,
	EXPOSED_IF_CALLING_BACK, /* it is C, in a library that any program may use */
	EXPOSED,
};

/* Whether an exception can pass the function at this address. */
enum exposure function_exposure(struct program *program, u64 address);

#endif
