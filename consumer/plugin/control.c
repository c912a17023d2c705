// SPDX-License-Identifier: MIT
#include "consumer/plugin/control.h"

#include <bsd/string.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "consumer/base/cleanup.h"

#define REQUEST_PATIENCE_MS 1000

static int open_socket(const char *path, int flags, struct sockaddr_un *address,
		       struct error *error)
{
	int fd;

	address->sun_family = AF_UNIX;
	if (strlcpy(address->sun_path, path, sizeof(address->sun_path)) >=
	    sizeof(address->sun_path))
		return error_usage(error, "a socket's path has at most %zu bytes",
				   sizeof(address->sun_path) - 1);
	fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0);
	return fd < 0 ? error_errno(error, -errno, "cannot make a socket") : fd;
}

static int connect_to(const char *path, struct error *error)
{
	struct sockaddr_un address;
	CLEANUP(close) int fd = open_socket(path, 0, &address, error);

	if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof(address)))
		return error_errno(error, -errno, "no receiver answers at %s", path);
	return TAKE_FD(fd);
}

int plugin_control_listen(const char *path, struct error *error)
{
	struct sockaddr_un address;
	CLEANUP(close) int fd = open_socket(path, SOCK_NONBLOCK, &address, error);
	CLEANUP(close) int other = connect_to(path, NULL);
	struct stat status;

	if (fd < 0)
		return fd;
	if (other == -ECONNREFUSED && !lstat(path, &status) && S_ISSOCK(status.st_mode))
		unlink(path);
	/* Whoever can connect can run code here. The socket's file takes this mode. */
	if (fchmod(fd, 0600) || bind(fd, (struct sockaddr *)&address, sizeof(address)) ||
	    listen(fd, SOMAXCONN)) {
		int ret = error_errno(error, -errno, "cannot listen at %s", path);

		error_describe_remedy(error, "give --control a path that is free");
		return ret;
	}
	return TAKE_FD(fd);
}

int plugin_control_accept(int listener, struct plugin_request *request)
{
	CLEANUP(close) int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

	if (client < 0)
		return -errno;
	poll(&(struct pollfd){ client, POLLIN }, 1, REQUEST_PATIENCE_MS);
	if (recv(client, request, sizeof(*request), 0) != sizeof(*request) ||
	    request->version != PLUGIN_CONTROL_VERSION)
		return -EBADMSG;
	request->spec[sizeof(request->spec) - 1] = '\0';
	return TAKE_FD(client);
}

void plugin_control_answer(int client, const struct plugin_answer *answer)
{
	if (client < 0)
		return;
	send(client, answer, sizeof(*answer), MSG_NOSIGNAL);
	close(client);
}

int plugin_control_call(const char *path, enum plugin_verb verb, const char *spec,
			struct plugin_answer *answer, struct error *error)
{
	struct plugin_request request = { PLUGIN_CONTROL_VERSION, verb };
	CLEANUP(close) int fd = connect_to(path, error);

	if (fd < 0) {
		error_describe_remedy(error, "name the socket of 'rubato receive --control'");
		return fd;
	}
	strlcpy(request.spec, spec, sizeof(request.spec));
	if (send(fd, &request, sizeof(request), MSG_NOSIGNAL) < 0 ||
	    recv(fd, answer, sizeof(*answer), 0) != sizeof(*answer) || answer->count > PLUGINS_MAX)
		return error_set(error, -EPROTO, "the receiver has gone, or is of another version");
	*error = answer->error;
	return error->code;
}
