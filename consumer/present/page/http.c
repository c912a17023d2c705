// SPDX-License-Identifier: MIT
#include "consumer/present/page/http.h"

#include <arpa/inet.h>
#include <dlfcn.h>
#include <microhttpd.h>
#include <sys/random.h>

#define SECRET_BYTES 16
#define PREFIX_LENGTH (2 * SECRET_BYTES + 2)
#define CONNECTIONS_MAX 64
#define IDLE_SECONDS 30
#define STACK_SIZE (1 << 20)

/* It brings a library for TLS along, whose start every other command would pay for if it were linked. */
#define LIBRARY "libmicrohttpd.so.12"
#define FUNCTIONS(X)                   \
	X(start_daemon)                \
	X(stop_daemon)                 \
	X(lookup_connection_value)     \
	X(create_response_from_buffer) \
	X(add_response_header)         \
	X(queue_response)              \
	X(destroy_response)

#define DECLARE(name) __typeof__(MHD_##name) *name;
static struct {
	FUNCTIONS(DECLARE)
} mhd;

struct http {
	struct viewer *viewer;
	struct MHD_Daemon *daemon;
	char prefix[PREFIX_LENGTH + 1]; /* "/SECRET/" */
	char port[sizeof(":65535")];
	char address[sizeof("http://127.0.0.1:65535") + PREFIX_LENGTH];
};

/* Its time tells nothing of how much was right. */
static bool has_secret(const struct http *server, const char *path)
{
	volatile unsigned char difference = 0;

	if (strlen(path) < PREFIX_LENGTH)
		return false;
	for (size_t i = 0; i < PREFIX_LENGTH; i++)
		difference |= path[i] ^ server->prefix[i];
	return !difference;
}

/* A browser leaves out port 80. */
static bool is_own_host(const struct http *server, const char *host)
{
	static const char *const names[] = { "127.0.0.1", "localhost" };

	for (size_t i = 0; host && i < ARRAY_SIZE(names); i++) {
		size_t length = strlen(names[i]);

		if (!strncmp(host, names[i], length))
			return !strcmp(host[length] ? host + length : ":80", server->port);
	}
	return false;
}

static const char *find_parameter(void *connection, const char *name)
{
	return mhd.lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, name);
}

/* It takes the body's bytes. */
static enum MHD_Result reply(struct MHD_Connection *connection, unsigned int status,
			     const char *type, struct outbuf *body)
{
	const char *const headers[][2] = {
		{ "Content-Type", type },
		{ "Cache-Control", "no-store" },
		{ "Referrer-Policy", "no-referrer" },
		{ "X-Content-Type-Options", "nosniff" },
		{ "Cross-Origin-Resource-Policy", "same-origin" },
		{ "Content-Security-Policy", "frame-ancestors 'none'" },
	};
	struct MHD_Response *response = mhd.create_response_from_buffer(body->length, body->data,
									MHD_RESPMEM_MUST_FREE);
	enum MHD_Result result = MHD_YES;

	if (!response) {
		outbuf_release(body);
		return MHD_NO;
	}
	for (size_t i = 0; result == MHD_YES && i < ARRAY_SIZE(headers); i++)
		result = mhd.add_response_header(response, headers[i][0], headers[i][1]);
	if (result == MHD_YES)
		result = mhd.queue_response(connection, status, response);
	mhd.destroy_response(response);
	return result;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, int failure)
{
	unsigned int status = MHD_HTTP_INTERNAL_SERVER_ERROR;
	struct outbuf body = { .fd = -1 };

	if (failure == -ENOENT)
		status = MHD_HTTP_NOT_FOUND;
	else if (failure == -EINVAL)
		status = MHD_HTTP_BAD_REQUEST;
	else
		outbuf_append(&body, strerror(-failure), strlen(strerror(-failure)));
	return reply(connection, status, "text/plain", &body);
}

static enum MHD_Result handle(void *context, struct MHD_Connection *connection, const char *path,
			      const char *method, const char *version, const char *upload,
			      size_t *upload_size, void **state)
{
	const char *host = mhd.lookup_connection_value(connection, MHD_HEADER_KIND, "Host");
	struct question question = { NULL, find_parameter, connection };
	struct outbuf body = { .fd = -1 };
	struct http *server = context;
	int ret;

	if (strcmp(method, "GET") || !is_own_host(server, host) || !has_secret(server, path))
		return refuse(connection, -ENOENT);
	/* An answer before the request's end would close the connection. */
	if (!*state) {
		*state = server;
		return MHD_YES;
	}
	if (*upload_size)
		return MHD_NO;
	question.name = path + PREFIX_LENGTH;
	ret = viewer_answer(server->viewer, &question, &body);
	if (ret) {
		outbuf_release(&body);
		return refuse(connection, ret);
	}
	return reply(connection, MHD_HTTP_OK,
		     *question.name ? "application/json" : "text/html; charset=utf-8", &body);
}

static int load_library(struct error *error)
{
	void *library = dlopen(LIBRARY, RTLD_NOW);
	bool is_whole = true;

	if (!library) {
		error_set(error, -ELIBACC, "%s", dlerror());
		return error_remedy(error, "install libmicrohttpd12");
	}
#define LOAD(name) is_whole &= !!(mhd.name = dlsym(library, "MHD_" #name));
	FUNCTIONS(LOAD)
	return is_whole ? 0 : error_set(error, -ELIBBAD, LIBRARY " lacks a function");
}

static int make_secret(struct http *server, struct error *error)
{
	u8 secret[SECRET_BYTES];
	char *to = stpcpy(server->prefix, "/");

	if (getentropy(secret, sizeof(secret)))
		return error_errno(error, -errno, "cannot make a secret for the address");
	for (size_t i = 0; i < sizeof(secret); i++)
		to += sprintf(to, "%02x", secret[i]);
	stpcpy(to, "/");
	return 0;
}

/* Returns the socket. */
static int listen_on(u16 *port, struct error *error)
{
	struct sockaddr_in address = { AF_INET, htons(*port), { htonl(INADDR_LOOPBACK) } };
	CLEANUP(close) int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) ||
	    bind(fd, (void *)&address, sizeof(address)) || listen(fd, CONNECTIONS_MAX) ||
	    getsockname(fd, (void *)&address, &(socklen_t){ sizeof(address) })) {
		error_errno(error, -errno, "cannot listen on 127.0.0.1:%u", *port);
		if (*port)
			error_describe_remedy(error, "leave out --port, and a free one is taken");
		return error_code(error);
	}
	*port = ntohs(address.sin_port);
	return TAKE_FD(fd);
}

int http_start(struct viewer *viewer, u16 port, struct http **made, struct error *error)
{
	CLEANUP(free) struct http *server = calloc(1, sizeof(*server));
	int fd;

	if (!server)
		return error_no_memory(error);
	if (load_library(error) || make_secret(server, error))
		return error_code(error);
	fd = listen_on(&port, error);
	if (fd < 0)
		return fd;
	server->viewer = viewer;
	snprintf(server->port, sizeof(server->port), ":%u", port);
	snprintf(server->address, sizeof(server->address), "http://127.0.0.1%s%s", server->port,
		 server->prefix);
	server->daemon = mhd.start_daemon(
		MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION, 0, NULL, NULL, handle,
		server, MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT, CONNECTIONS_MAX,
		MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_THREAD_STACK_SIZE,
		(size_t)STACK_SIZE, MHD_OPTION_END);
	if (!server->daemon)
		return error_set(error, -EAGAIN, "cannot start the server's threads");
	*made = TAKE(server);
	return 0;
}

void http_stop(struct http *server)
{
	if (!server)
		return;
	mhd.stop_daemon(server->daemon);
	free(server);
}

const char *http_address(const struct http *server)
{
	return server->address;
}
