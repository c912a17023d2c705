/* SPDX-License-Identifier: MIT */
/* Actions that talk on the loopback. */
#ifndef RUBATO_WORKLOAD_SOCKETS_H
#define RUBATO_WORKLOAD_SOCKETS_H

#include <arpa/inet.h>

#include "thread.h"

#define QUERY_PORT 5300

INLINED struct sockaddr_in loopback(int port)
{
	return (struct sockaddr_in){ .sin_family = AF_INET,
				     .sin_port = htons(port),
				     .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
}

/* Connects to port AMOUNT on the loopback, and hangs up. */
NAMED void open_connection(struct thread *thread)
{
	struct sockaddr_in server = loopback(thread->amount);
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	if (fd < 0 || connect(fd, (struct sockaddr *)&server, sizeof(server)))
		err(1, "connect");
	close(fd);
}

/* These two talk by UDP on the loopback. Before it answers, the second does as search_index. */
NAMED void send_query(struct thread *thread)
{
	struct sockaddr_in server = loopback(QUERY_PORT);
	char byte = 0;

	if (sendto(thread->socket, &byte, 1, 0, (struct sockaddr *)&server, sizeof(server)) < 0 ||
	    recv(thread->socket, &byte, 1, 0) < 0)
		err(1, "query");
}

NAMED void answer_query(struct thread *thread)
{
	struct sockaddr client;
	socklen_t size = sizeof(client);
	char byte;

	if (recvfrom(thread->socket, &byte, 1, 0, &client, &size) < 0)
		err(1, "recvfrom");
	read_random_pages(thread);
	if (sendto(thread->socket, &byte, 1, 0, &client, size) < 0)
		err(1, "sendto");
}

static void open_socket(struct thread *thread)
{
	thread->socket = socket(AF_INET, SOCK_DGRAM, 0);
	if (thread->socket < 0)
		err(1, "socket");
}

static void open_port(struct thread *thread)
{
	struct sockaddr_in address = loopback(QUERY_PORT);

	map_file(thread);
	open_socket(thread);
	if (bind(thread->socket, (struct sockaddr *)&address, sizeof(address)))
		err(1, "bind");
}

#endif
