// SPDX-License-Identifier: MIT
/*
 * talk ROLE PROTOCOL ADDRESS PORT [NUMBER]: one side of a conversation. It takes the role's name.
 * PROTOCOL is tcp, udp or unix, whose ADDRESS is a path. The roles:
 *   server     answers each byte after NUMBER ms. It prints "ready" once it listens
 *   tardy      answers at once. But its backlog is 0, and it lets the first comer wait NUMBER ms
 *   reader     asks NUMBER times, resting after each, and waits in read()
 *   poller     the same, and waits in poll() for at most a second
 *   latecomer  fills the server's queue from another socket, and is then a poller
 *   flooder    sends NUMBER KiB, and ends
 */
#include <netdb.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/un.h>
#include <unistd.h>

#define REST_US 30000
#define SMALL_BUFFER 8192

static struct sockaddr_storage address;
static socklen_t address_size;
static int type = SOCK_STREAM;

static long must(long result, const char *what)
{
	if (result >= 0)
		return result;
	perror(what);
	exit(1);
}

static int open_socket(const char *protocol, const char *host, const char *port)
{
	const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV };
	struct sockaddr_un *path = (struct sockaddr_un *)&address;
	struct addrinfo *found;

	if (!strcmp(protocol, "udp"))
		type = SOCK_DGRAM;
	if (!strcmp(protocol, "unix")) {
		path->sun_family = AF_UNIX;
		snprintf(path->sun_path, sizeof(path->sun_path), "%s", host);
		address_size = sizeof(*path);
	} else {
		must(-abs(getaddrinfo(host, port, &hints, &found)), host);
		address_size = found->ai_addrlen;
		memcpy(&address, found->ai_addr, address_size);
		freeaddrinfo(found);
	}
	return (int)must(socket(address.ss_family, type, 0), "socket");
}

static void answer(int fd, long delay_ms)
{
	struct sockaddr_storage from;
	socklen_t size = sizeof(from);
	char data[SMALL_BUFFER];
	ssize_t length;

	while ((length = recvfrom(fd, data, sizeof(data), 0, (struct sockaddr *)&from, &size)) >
	       0) {
		if (*data != '?')
			continue;
		if (delay_ms)
			usleep(delay_ms * 1000);
		sendto(fd, "!", 1, MSG_NOSIGNAL, (struct sockaddr *)&from,
		       type == SOCK_DGRAM ? size : 0);
	}
}

static void serve(int fd, bool is_tardy, long ms)
{
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
	setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){ SMALL_BUFFER }, sizeof(int));
	must(bind(fd, (struct sockaddr *)&address, address_size), "bind");
	if (type == SOCK_STREAM)
		must(listen(fd, is_tardy ? 0 : 16), "listen");
	puts("ready");
	fclose(stdout);
	if (is_tardy && poll(&(struct pollfd){ fd, POLLIN }, 1, -1) > 0)
		usleep(ms * 1000);
	for (;;) {
		int client = type == SOCK_DGRAM ? dup(fd) : accept(fd, NULL, NULL);

		answer((int)must(client, "accept"), is_tardy ? 0 : ms);
		close(client);
	}
}

static void ask(int fd, bool polls, long count)
{
	char reply;

	while (count--) {
		must(write(fd, "?", 1), "write");
		if (!polls || poll(&(struct pollfd){ fd, POLLIN }, 1, 1000) > 0)
			must(read(fd, &reply, 1), "read");
		usleep(REST_US);
	}
}

static void flood(int fd, long kib)
{
	static const char data[1024];

	setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){ SMALL_BUFFER }, sizeof(int));
	while (kib--)
		must(write(fd, data, sizeof(data)), "write");
}

static void fill_queue(void)
{
	int fd = (int)must(socket(address.ss_family, type, 0), "socket");

	must(connect(fd, (struct sockaddr *)&address, address_size), "connect");
	if (type == SOCK_DGRAM) {
		flood(fd, 4 * SMALL_BUFFER / 1024);
		/* What is smaller may still fit. */
		for (int i = 0; i < 32; i++)
			must(write(fd, "", 1), "write");
	}
	close(fd);
}

int main(int argc, char **argv)
{
	long number = argc > 5 ? strtol(argv[5], NULL, 10) : 0;
	const char *role;
	int fd;

	if (argc < 5)
		return 2;
	role = argv[1];
	prctl(PR_SET_NAME, role);
	fd = open_socket(argv[2], argv[3], argv[4]);
	if (!strcmp(role, "server") || !strcmp(role, "tardy"))
		serve(fd, !strcmp(role, "tardy"), number);
	if (!strcmp(role, "latecomer"))
		fill_queue();
	must(connect(fd, (struct sockaddr *)&address, address_size), "connect");
	if (!strcmp(role, "flooder"))
		flood(fd, number);
	else
		ask(fd, strcmp(role, "reader") != 0, number);
	return 0;
}
