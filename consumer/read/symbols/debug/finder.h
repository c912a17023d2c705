/* SPDX-License-Identifier: MIT */
/* Finds the debug file that has a build id: in the user's folders, or else on a server. */
#ifndef RUBATO_DEBUG_FINDER_H
#define RUBATO_DEBUG_FINDER_H

#include "consumer/base/error.h"
#include "consumer/base/map.h"
#include "consumer/read/symbols/elf/file.h"

/* Starts zeroed, but for `tell`. */
struct finder {
	void (*tell)(const char *text);
	char **folders;
	size_t folder_count;
	bool scanned;
	struct map found; /* by build id, once the folders have been scanned */
	struct server *server; /* once it has been needed */
	bool server_failed;
};

/* A single file will do too. */
int finder_add_folder(struct finder *finder, const char *path, struct error *error);
/* The most telling file with this build id, or NULL. `name` is for messages. */
struct elf_file *finder_find(struct finder *finder, const char *id, const char *name);
/* The file at this path if it has that build id, or NULL. */
struct elf_file *finder_try(const char *path, const char *id);

#endif
