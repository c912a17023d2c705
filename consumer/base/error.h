/* SPDX-License-Identifier: MIT */
/*
 * A function that fails returns a negative errno and describes it once, in the struct error that
 * is its last argument. Its callers pass the code on, and only the program prints the text.
 *
 *	if (fd < 0) {
 *		error_errno(error, -errno, "cannot open %s", path);
 *		return error_remedy(error, "choose another folder with -o");
 *	}
 *
 * Both texts start in lower case and have no full stop. `error` may always be NULL, except that
 * error_remedy() then returns -EINVAL.
 */
#ifndef RUBATO_BASE_ERROR_H
#define RUBATO_BASE_ERROR_H

#include <errno.h>
#include <stdbool.h>

#define PRINTF_LIKE(at) __attribute__((__format__(__printf__, at, at + 1)))

struct error {
	int code; /* negative errno, or 0 */
	bool usage; /* what was asked is wrong in itself: exit status 2 */
	char cause[1024];
	char remedy[512]; /* may be empty */
};

void error_describe(struct error *error, int code, const char *format, ...) PRINTF_LIKE(3);
void error_describe_errno(struct error *error, int code, const char *format, ...) PRINTF_LIKE(3);
void error_describe_usage(struct error *error, int code, const char *format, ...) PRINTF_LIKE(3);
void error_describe_remedy(struct error *error, const char *format, ...) PRINTF_LIKE(2);
void error_describe_place(struct error *error, const char *format, ...) PRINTF_LIKE(2);

/* Inline, so that compilers and analysers see that a failure never returns 0. */
static inline int error_negative(int code)
{
	return code < 0 ? code : -EINVAL;
}

static inline int error_code(const struct error *error)
{
	return error_negative(error ? error->code : 0);
}

#define ERROR_WITH(describe, error, code, ...)             \
	({                                                 \
		int error_code_ = error_negative(code);    \
		describe(error, error_code_, __VA_ARGS__); \
		error_code_;                               \
	})

/* All of these evaluate to the negative code. */
#define error_set(error, code, ...) ERROR_WITH(error_describe, error, code, __VA_ARGS__)
/* Adds ": " and the code's own description. */
#define error_errno(error, code, ...) ERROR_WITH(error_describe_errno, error, code, __VA_ARGS__)
#define error_usage(error, ...) ERROR_WITH(error_describe_usage, error, -EINVAL, __VA_ARGS__)
#define error_no_memory(error) error_set(error, -ENOMEM, "out of memory")
/* These two add to an error that is set. A prefix, such as a file and line, is followed by ": ". */
#define error_remedy(error, ...) (error_describe_remedy(error, __VA_ARGS__), error_code(error))
#define error_prefix(error, ...) (error_describe_place(error, __VA_ARGS__), error_code(error))

/* "ENOENT" for 2, also the kernel's own such as ERESTARTSYS. NULL if it has no name. */
const char *errno_name(int number);

#endif
