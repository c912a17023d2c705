/* SPDX-License-Identifier: MIT */
/*
 * Varlink's framing, for both ends: JSON objects on a Unix stream socket, each ended by a NUL. A
 * message may carry one descriptor. docs/protocol.md describes the calls.
 */
#ifndef RUBATO_CONTROL_VARLINK_H
#define RUBATO_CONTROL_VARLINK_H

#include <json.h>
#include <sys/un.h>

#include "common/types.h"
#include "consumer/base/cleanup.h"
#include "consumer/base/error.h"

#define CONTROL_INTERFACE "io.rubato.Control"
#define CONTROL_SOCKET "/run/rubato/control"
#define CONTROL_RESTART \
	"if rubato was upgraded, run 'systemctl restart rubatod': its traces carry on meanwhile"
#define CONTROL_GROUP "tracing"

DEFINE_CLEANUP(json_object *, json_object_put)

struct varlink {
	int socket;
	size_t max_size; /* of a message that comes in */
	int idle_ms; /* how long to wait for a message to begin; -1 for ever */
	int transfer_ms; /* and for the whole of one to pass, either way */
	char *input; /* read, and not yet returned */
	size_t length;
};

/* CONTROL_SOCKET, unless `path` or RUBATO_SOCKET names another. */
int varlink_address(const char *path, struct sockaddr_un *address, struct error *error);
void varlink_close(struct varlink *link);

/* `descriptor` is -1 for none. */
int varlink_send(struct varlink *link, json_object *message, int descriptor, struct error *error);
/*
 * With a NULL `descriptor`, any that comes is refused. ECONNRESET: the peer has gone. ETIMEDOUT.
 * EMSGSIZE: past max_size. EBADMSG: no JSON object in UTF-8.
 */
int varlink_receive(struct varlink *link, json_object **message, int *descriptor,
		    struct error *error);

/* After an upgrade: exactly this many bytes, however long they take. ECONNRESET at the end. */
int varlink_read(struct varlink *link, void *buffer, size_t size);

/* An error reply of our interface, and back. */
json_object *varlink_error_reply(const struct error *error);
int varlink_reply_error(json_object *reply, struct error *error);

/* Members of an object, which may be NULL. What is absent or of another type is NULL or 0. */
json_object *varlink_get(json_object *object, const char *key, json_type type);
const char *varlink_string(json_object *object, const char *key);
u64 varlink_number(json_object *object, const char *key);
bool varlink_flag(json_object *object, const char *key);

/* These return the object, and make one if it is NULL. A NULL value is JSON's null. */
json_object *varlink_put(json_object *object, const char *key, json_object *value);
json_object *varlink_put_string(json_object *object, const char *key, const char *value);
json_object *varlink_put_number(json_object *object, const char *key, u64 value);
json_object *varlink_put_flag(json_object *object, const char *key, bool value);

#endif
