/* SPDX-License-Identifier: MIT */
/* Writing to a part's file, to which anything may have been done. */
#ifndef RUBATO_COMMON_LOG_FILE_H
#define RUBATO_COMMON_LOG_FILE_H

#include "common/log/store.h"

/* Brings the header's counts up to date, if it can. */
void log_file_publish(struct log_store *store);

/* Sees that the file is there and has its header, and calls log_repair() if not. */
int log_file_look(struct log_store *store, bool replace);

/* Maps the seat's buffer, which is made if need be. It may hold messages of an earlier owner. */
int log_file_bind(struct log_store *store, struct log_seat *seat, struct rubato_log_block **block);

int log_file_append(struct log_store *store, struct log_parcel *parcel);

#endif
