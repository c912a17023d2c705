/* SPDX-License-Identifier: MIT */
/* System calls in forms that cannot harm the host program, even from its signal handlers. */
#ifndef RUBATO_COMMON_LOG_SYSTEM_H
#define RUBATO_COMMON_LOG_SYSTEM_H

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/types.h>
#include <sys/uio.h>

#include "common/types.h"

static inline void log_restore_errno(const int *saved)
{
	errno = *saved;
}

#define LOG_KEEP_ERRNO const int saved_errno __attribute__((cleanup(log_restore_errno))) = errno

/* The other models may call malloc on first use, which a signal handler must not. */
#ifdef __GLIBC__
#define LOG_TLS_MODEL __attribute__((tls_model("initial-exec")))
#else
#define LOG_TLS_MODEL
#endif

/* Off the fast path, whatever threads share is sequentially consistent. */
#define log_get(variable) __atomic_load_n(&(variable), __ATOMIC_SEQ_CST)
#define log_set(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_SEQ_CST)
#define log_add(variable, value) __atomic_add_fetch(&(variable), value, __ATOMIC_SEQ_CST)
#define log_exchange_if(variable, old, value)                                         \
	__atomic_compare_exchange_n(&(variable), old, value, false, __ATOMIC_SEQ_CST, \
				    __ATOMIC_SEQ_CST)

/* A stretch in which the thread runs no signal handler but for faults, and cannot be cancelled. */
struct log_section {
	sigset_t mask; /* the program's */
	int cancel;
};

struct log_section log_section_begin(void);
void log_section_end(const struct log_section *section);

/* From here to the end of the scope. */
#define LOG_SECTION(name)             \
	const struct log_section name \
		__attribute__((cleanup(log_section_end))) = log_section_begin()

/* The program may close our descriptor and get its number for a file of its own. */
struct log_identity {
	u64 device, inode;
};

int log_identify(int fd, struct log_identity *identity);
bool log_identity_is(const struct log_identity *identity, const struct stat *status);
bool log_descriptor_is(const struct log_identity *identity, int fd);

/* Returns a copy of `fd`, above the standard streams, or an error. */
int log_descriptor_copy(int fd);

/* Within a section: takes back the signal that came with this error, if one did. */
void log_drop_signal(int error);

/* Steps over `size` bytes, and returns how many parts are left. */
int log_advance(struct iovec **parts, int count, size_t size);

/* Within a section: writes all. */
int log_write_at(int fd, struct iovec *parts, int count, off_t offset);

pid_t log_tid(void);

/* Zeroed memory, or NULL: malloc is not safe in a signal handler. Children share the second. */
void *log_map(size_t size);
void *log_map_shared(size_t size);

/* A file's first line; empty if there is none. */
void log_read_line(const char *path, char *line, size_t size);

#endif
