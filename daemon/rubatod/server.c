// SPDX-License-Identifier: MIT
#include "daemon/rubatod/server.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <urcu/list.h>

#include "daemon/rubatod/call.h"
#include "daemon/rubatod/process/access.h"
#include "daemon/rubatod/process/manager.h"
#include "daemon/rubatod/process/worker.h"

#define CALL_MAX (256U << 10)
#define IDLE_MS 60000
#define TRANSFER_MS 5000
#define CONNECTIONS_PER_USER 128
#define CONNECTIONS_MAX 512 /* root's come on top, so root always gets in */
#define SHORTAGE_PAUSE_US 100000

struct connection {
	struct cds_list_head node;
	struct varlink link;
	struct ucred peer;
};

static CDS_LIST_HEAD(connections);
static pthread_mutex_t connections_lock = PTHREAD_MUTEX_INITIALIZER;
static struct sockaddr_un bound;

/* A socket that nobody answers is what a crash left behind. */
static int clear_path(const struct sockaddr_un *address, struct error *error)
{
	CLEANUP(close) int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	const char *path = address->sun_path;
	struct stat status;

	if (lstat(path, &status))
		return 0;
	if (!S_ISSOCK(status.st_mode)) {
		error_set(error, -EEXIST, "%s exists, and is no socket", path);
		return error_remedy(error, "choose another path with --socket");
	}
	if (!connect(probe, (struct sockaddr *)address, sizeof(*address)) || errno == EAGAIN) {
		error_set(error, -EADDRINUSE, "a daemon already listens at %s", path);
		return error_remedy(error, "'rubato status' shows its traces");
	}
	unlink(path);
	return 0;
}

static int make_socket(const char *path, struct error *error)
{
	CLEANUP(close) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct sockaddr_un address, folder;
	gid_t group = access_group();
	mode_t mask;
	int ret;

	ret = varlink_address(path, &address, error) ?: clear_path(&address, error);
	if (ret)
		return ret;
	folder = address;
	mask = umask(0022);
	mkdir(dirname(folder.sun_path), 0755);
	umask(0177);
	ret = fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) ? -errno : 0;
	umask(mask);
	if (ret) {
		error_errno(error, ret, "cannot make the socket %s", address.sun_path);
		return error_remedy(error, "run as root, or choose another path with --socket");
	}
	bound = address;
	if (group != NO_GROUP && !lchown(address.sun_path, -1, group))
		chmod(address.sun_path, 0660);
	if (listen(fd, SOMAXCONN))
		return error_errno(error, -errno, "cannot listen at %s", address.sun_path);
	return TAKE_FD(fd);
}

int server_listen(const char *path, struct error *error)
{
	int fd = manager_socket(error);

	if (fd >= 0)
		fcntl(fd, F_SETFL, O_NONBLOCK);
	return fd == -ENOENT ? make_socket(path, error) : fd;
}

void server_unlink(void)
{
	if (*bound.sun_path)
		unlink(bound.sun_path);
}

static int enrol(struct connection *new, struct error *error)
{
	unsigned int all = 0, theirs = 0;
	struct connection *connection;

	pthread_mutex_lock(&connections_lock);
	cds_list_add(&new->node, &connections);
	cds_list_for_each_entry(connection, &connections, node) {
		all++;
		theirs += connection->peer.uid == new->peer.uid;
	}
	pthread_mutex_unlock(&connections_lock);
	if (theirs <= CONNECTIONS_PER_USER &&
	    (all <= CONNECTIONS_MAX || access_is_root(new->peer.uid)))
		return 0;
	error_set(error, -EBUSY, "rubatod has too many connections: %u are this user's",
		  theirs - 1);
	return error_remedy(error, "close some, or try again later");
}

/* Says why, if that takes no waiting. */
static void hang_up(struct connection *connection, const struct error *error)
{
	if (error->code) {
		CLEANUP(json_object_put) json_object *reply = varlink_error_reply(error);

		connection->link.transfer_ms = 0;
		varlink_send(&connection->link, reply, -1, NULL);
	}
	pthread_mutex_lock(&connections_lock);
	cds_list_del(&connection->node);
	pthread_mutex_unlock(&connections_lock);
	varlink_close(&connection->link);
	free(connection);
}

static int serve_call(struct connection *connection, struct error *error)
{
	CLEANUP(json_object_put) json_object *message = NULL, *reply = NULL;
	struct call call = { connection->peer, .descriptor = -1 };
	int ret = varlink_receive(&connection->link, &message, NULL, error);

	if (ret) {
		error->usage = true;
		return ret;
	}
	reply = call_answer(message, &call);
	if (!varlink_flag(message, "oneway"))
		ret = varlink_send(&connection->link, reply, call.descriptor, NULL);
	cleanup_close(&call.descriptor);
	if (!call.take_over)
		return ret;
	json_object_put(TAKE(reply));
	if (ret)
		shutdown(connection->link.socket, SHUT_RDWR);
	call.take_over(&call, connection->link.socket);
	return -ESHUTDOWN;
}

static void serve(void *argument)
{
	struct connection *connection = argument;
	struct error error = { 0 };
	int ret = access_admit(connection->link.socket, &connection->peer, &error);

	while (!ret)
		ret = serve_call(connection, &error);
	hang_up(connection, &error);
}

void server_accept(int listener)
{
	CLEANUP(close) int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
	struct connection *connection;
	struct error error = { 0 };
	struct ucred peer;
	socklen_t size = sizeof(peer);
	int ret;

	/* The connection stays in the queue, and would keep the loop spinning. */
	if (fd < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM))
		usleep(SHORTAGE_PAUSE_US);
	if (fd < 0 || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size))
		return;
	connection = malloc(sizeof(*connection));
	if (!connection)
		return;
	*connection = (struct connection){
		.link = { TAKE_FD(fd), CALL_MAX, IDLE_MS, TRANSFER_MS },
		.peer = peer,
	};
	ret = enrol(connection, &error);
	if (!ret && worker_start(serve, connection, NULL))
		ret = error_set(&error, -EBUSY, "rubatod cannot start another thread");
	if (ret)
		hang_up(connection, &error);
}
