// SPDX-License-Identifier: MIT
#include "daemon/control/client.h"

#include <sys/socket.h>

#define REPLY_MAX (16U << 20)
#define PATIENCE_MS 10000

/* A call takes as long as its work: a stop waits for the disk. */
static struct varlink shared = {
	.socket = -1,
	.max_size = REPLY_MAX,
	.idle_ms = -1,
	.transfer_ms = -1,
};

static int connect_daemon(struct varlink *connection, struct error *error)
{
	CLEANUP(close) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct sockaddr_un address;
	int ret = varlink_address(NULL, &address, error);

	if (ret)
		return ret;
	if (fd >= 0 && !connect(fd, (struct sockaddr *)&address, sizeof(address))) {
		connection->socket = TAKE_FD(fd);
		return 0;
	}
	if (errno == EACCES) {
		error_errno(error, -EACCES, "cannot reach rubatod at %s", address.sun_path);
		return error_remedy(error, "use sudo, or join the group '" CONTROL_GROUP
					   "' and log in again");
	}
	error_set(error, -ENOTCONN, "rubatod is not running at %s: %m", address.sun_path);
	return error_remedy(error, "start it with 'systemctl start rubatod', or name its socket in "
				   "RUBATO_SOCKET; 'rubato record' needs no daemon");
}

static int exchange(struct varlink *connection, json_object *call, json_object **answer,
		    int *descriptor, struct error *error)
{
	int ret = varlink_send(connection, call, -1, error);

	/* A daemon that turns us away says why before it hangs up. */
	if (!ret || ret == -EPIPE)
		ret = varlink_receive(connection, answer, descriptor, error);
	if (ret)
		varlink_close(connection);
	if (ret != -ECONNRESET)
		return ret;
	error_set(error, -ENOTCONN, "rubatod went away before it answered");
	return error_remedy(error, "'rubato status' shows how things stand once it is back");
}

static int call_method(struct varlink *connection, const char *method, json_object *parameters,
		       bool upgrade, struct client_reply *reply, struct error *error)
{
	CLEANUP(json_object_put) json_object *call = NULL, *answer = NULL;
	CLEANUP(close) int descriptor = -1;
	char name[128];
	int ret;

	snprintf(name, sizeof(name), CONTROL_INTERFACE ".%s", method);
	call = varlink_put(varlink_put_string(NULL, "method", name), "parameters",
			   parameters ?: json_object_new_object());
	if (upgrade)
		varlink_put_flag(call, "upgrade", true);
	ret = connection->socket < 0 ? connect_daemon(connection, error) : 0;
	if (!ret)
		ret = exchange(connection, call, &answer, &descriptor, error);
	if (!ret)
		ret = varlink_reply_error(answer, error);
	if (!reply)
		return ret;
	cleanup_client_reply(reply);
	reply->parameters = json_object_get(varlink_get(answer, "parameters", json_type_object));
	reply->descriptor = TAKE_FD(descriptor);
	return ret;
}

int client_call(const char *method, json_object *parameters, struct client_reply *reply,
		struct error *error)
{
	return call_method(&shared, method, parameters, false, reply, error);
}

int client_upgrade(const char *method, json_object *parameters, struct client_reply *reply,
		   struct varlink *link, struct error *error)
{
	int ret = call_method(&shared, method, parameters, true, reply, error);

	if (ret)
		return ret;
	*link = shared;
	shared.socket = -1;
	shared.input = NULL;
	shared.length = 0;
	return 0;
}

int client_snapshot(const char *name, struct error *error)
{
	struct varlink own = { .socket = -1,
			       .max_size = REPLY_MAX,
			       .idle_ms = PATIENCE_MS,
			       .transfer_ms = PATIENCE_MS };
	int ret = call_method(&own, "Snapshot", varlink_put_string(NULL, "name", name), false, NULL,
			      error);

	varlink_close(&own);
	return ret;
}
