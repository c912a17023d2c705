// SPDX-License-Identifier: MIT
/* The kernel's own header: the C library hides O_LARGEFILE, and cannot be included beside it. */
#include <linux/fcntl.h>

#include "consumer/format/schema/layout.h"
#include "daemon/events/syscall_layout.h"

/* clang-format off */
#define ACCESS(name) { #name, name, O_ACCMODE }
#define FLAG(name) { #name, name, name }

/* O_SYNC includes O_DSYNC, and O_TMPFILE includes O_DIRECTORY, so they come first. */
static const struct schema_symbol open_flags[] = {
	ACCESS(O_RDONLY), ACCESS(O_WRONLY), ACCESS(O_RDWR), FLAG(O_CREAT), FLAG(O_EXCL),
	FLAG(O_NOCTTY), FLAG(O_TRUNC), FLAG(O_APPEND), FLAG(O_NONBLOCK), FLAG(O_SYNC),
	FLAG(O_DSYNC), FLAG(O_DIRECT), FLAG(O_LARGEFILE), FLAG(O_TMPFILE), FLAG(O_DIRECTORY),
	FLAG(O_NOFOLLOW), FLAG(O_NOATIME), FLAG(O_CLOEXEC), FLAG(O_PATH),
};
/* clang-format on */

static const struct schema_symbol folder_fds[] = { { "AT_FDCWD", AT_FDCWD } };

const struct schema_table syscall_open_flags = LAYOUT_TABLE("open_flags", open_flags);
const struct schema_table syscall_folder_fds = LAYOUT_TABLE("folder_fd", folder_fds);
