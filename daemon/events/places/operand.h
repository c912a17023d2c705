/* SPDX-License-Identifier: MIT */
/* Turns an argument of a USDT probe from the assembler's syntax into the kernel's. */
#ifndef RUBATO_PLACES_OPERAND_H
#define RUBATO_PLACES_OPERAND_H

#include "daemon/events/places/code/program.h"

#define OPERAND_SIZE 64

struct operand {
	char fetch[OPERAND_SIZE]; /* such as "-8(%bp)" */
	char type[16]; /* such as "s32" */
	u8 size;
	bool is_signed;
	const char *absence; /* why the kernel cannot fetch it; else NULL */
};

/* Takes the next argument, such as "-4@-8(%rbp)", off `*text`. Returns false at the end. */
bool operand_next(struct program *program, u64 site, const char **text, struct operand *operand);

#endif
