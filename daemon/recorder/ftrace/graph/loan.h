/* SPDX-License-Identifier: MIT */
/*
 * The graph tracer has settings that are the whole machine's. Rubato borrows those while nobody
 * uses them, and puts them back. Each change is noted first in a file that the borrower keeps
 * locked, so one that can be locked was left by a crash. Functions return a negative errno.
 */
#ifndef RUBATO_FTRACE_LOAN_H
#define RUBATO_FTRACE_LOAN_H

/* Returns the descriptor that the others take. EBUSY: another trace has the settings. */
int loan_begin(void);
/* `file` is at the top of tracefs. */
int loan_set(int loan, const char *file, const char *value, const char *original);
/* A setting that somebody else has changed meanwhile stays. It closes the descriptor. */
void loan_end(int loan);

/* Ends a loan whose borrower has gone. */
void loan_recover(void);

#endif
