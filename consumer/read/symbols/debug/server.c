// SPDX-License-Identifier: MIT
/* libdebuginfod brings curl and thirty more libraries, so it is loaded only when it is needed. */
#include "consumer/read/symbols/debug/server.h"

#include <stdlib.h>
#include <string.h>

bool server_is_named(void)
{
	const char *urls = getenv("DEBUGINFOD_URLS");

	return urls && urls[strspn(urls, " ")];
}

#ifdef HAVE_DEBUGINFOD
#include <dlfcn.h>
#include <elfutils/debuginfod.h>

#include "consumer/base/cleanup.h"

#define LIBRARY "libdebuginfod.so.1"
#define LOAD(library, function) ((__typeof__(function) *)dlsym(library, #function))

struct server {
	debuginfod_client *client;
	__typeof__(debuginfod_find_debuginfo) *find;
};

/* For the callback, which libdebuginfod calls in the thread that fetches. */
static struct {
	void (*tell)(const char *text);
	const char *name; /* until it has been told */
} progress;

/* While it cleans its cache it counts files, with no total. */
static int on_progress(debuginfod_client *client, long done, long total)
{
	char text[512];

	if (!progress.name || total <= 0)
		return 0;
	snprintf(text, sizeof(text), "fetching the debug file of %.400s, as DEBUGINFOD_URLS is set",
		 TAKE(progress.name));
	progress.tell(text);
	return 0;
}

int server_connect(void (*tell)(const char *text), struct server **out, struct error *error)
{
	CLEANUP(free) struct server *server = calloc(1, sizeof(*server));
	void *library = dlopen(LIBRARY, RTLD_NOW);
	__typeof__(debuginfod_set_progressfn) *set_progress;
	__typeof__(debuginfod_begin) *begin;

	if (!server)
		return error_no_memory(error);
	if (!library)
		return error_set(error, -ELIBACC, "%s; install libdebuginfod1", dlerror());
	begin = LOAD(library, debuginfod_begin);
	set_progress = LOAD(library, debuginfod_set_progressfn);
	server->find = LOAD(library, debuginfod_find_debuginfo);
	if (!begin || !set_progress || !server->find)
		return error_set(error, -ELIBBAD, LIBRARY " lacks a function");
	server->client = begin();
	if (!server->client)
		return error_no_memory(error);
	progress.tell = tell;
	set_progress(server->client, on_progress);
	*out = TAKE(server);
	return 0;
}

int server_fetch(struct server *server, const char *id, const char *name, char **path,
		 struct error *error)
{
	int fd;

	progress.name = name;
	fd = server->find(server->client, (const unsigned char *)id, 0, path);
	if (fd >= 0)
		close(fd);
	else if (fd != -ENOENT && fd != -EFBIG)
		return error_errno(error, fd, "cannot ask the servers of DEBUGINFOD_URLS");
	return 0;
}
#else
int server_connect(void (*tell)(const char *text), struct server **server, struct error *error)
{
	return error_set(
		error, -EOPNOTSUPP,
		"Rubato was built without libdebuginfod: install libdebuginfod-dev and build it again");
}

int server_fetch(struct server *server, const char *id, const char *name, char **path,
		 struct error *error)
{
	return server_connect(NULL, NULL, error);
}
#endif
