/* SPDX-License-Identifier: MIT */
/* The files of a trace's folder. Nothing here follows a link inside one, or prints. */
#ifndef RUBATO_SINK_FOLDER_H
#define RUBATO_SINK_FOLDER_H

#include <sys/types.h>

#include "consumer/format/sink.h"

#define FOLDER_SIDE "rubato"
#define FOLDER_NAME_SIZE 64

/* Who gets the files. Zeroed, it is whoever writes them. */
struct folder_owner {
	bool set;
	uid_t uid;
	gid_t gid;
};

/* The user who called sudo, if any. */
struct folder_owner folder_sudo_owner(void);

/* These three return a descriptor. What they create, only its owner can read. */
int folder_open(int parent, const char *name);
int folder_create(int parent, const char *name, const struct folder_owner *owner);
int folder_create_file(int folder, const char *name, const struct folder_owner *owner);
int folder_write_file(int fd, const struct sink_file *file, bool durable);

/* Writes a file of the folder or of its side folder, by way of a rename. */
int folder_put(int folder, const struct sink_file *file, const struct folder_owner *owner,
	       bool durable);

/* Stops at the first result that is not zero, and returns it. */
int folder_each(int folder, int (*visit)(int folder, const char *name, void *context),
		void *context);

void folder_stream_name(const struct sink_stream *stream, char name[FOLDER_NAME_SIZE]);

/* Whether a trace's folder may have an entry of this name. */
bool folder_owns(const char *name);

struct folder_survey {
	bool is_trace;
	bool has_packets; /* beyond the opening ones */
	u64 bytes;
	char foreign[256]; /* something that is no part of a trace, or empty */
};

int folder_survey(int folder, struct folder_survey *survey);

/* Removes the files of a trace, and leaves any others. */
int folder_clear(int folder);

/* Cuts each stream back to its last whole packet, and syncs it. */
int folder_mend(int folder);

/* Describes a failure to write to `path`, with the remedy that suits the code. */
void folder_describe_error(int code, const char *path, struct error *error);

static inline int folder_error(int code, const char *path, struct error *error)
{
	folder_describe_error(code, path, error);
	return error_negative(code);
}

#endif
