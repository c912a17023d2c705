// SPDX-License-Identifier: MIT
/* Makes the calls whose arguments point to something, with the data "ZqZq" beside all of that. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

/* A 32-bit C library would go through socketcall(). */
#define CALL(name, ...) syscall(SYS_##name, __VA_ARGS__)

/* What the calls without _time64 take, whatever the C library's is. */
struct word_time {
	long seconds, nanoseconds;
};

static void fill(void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((char *)bytes)[i] = "Zq"[i % 2];
}

static void talk(void *address, socklen_t size)
{
	int family = ((struct sockaddr *)address)->sa_family, on = 1;
	int listener = CALL(socket, family, SOCK_STREAM | SOCK_CLOEXEC, 0);
	int client = CALL(socket, family, SOCK_STREAM, 0), server;
	struct sockaddr_storage peer;
	socklen_t room = sizeof(peer);

	fill(&peer, sizeof(peer));
	CALL(setsockopt, listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
	CALL(bind, listener, address, size);
	CALL(listen, listener, 5);
	CALL(connect, client, address, size);
	server = CALL(accept4, listener, &peer, &room, SOCK_NONBLOCK);
	CALL(sendto, client, &peer.__ss_padding[100], 8, MSG_NOSIGNAL, NULL, 0);
	CALL(recvfrom, server, &peer, 8, MSG_DONTWAIT, NULL, NULL);
	room = sizeof(peer);
	CALL(getsockname, server, &peer, &room);
	CALL(shutdown, client, SHUT_WR);
	close(client);
	close(server);
	close(listener);
}

static void send_datagrams(struct sockaddr_in *address)
{
	int receiver = CALL(socket, AF_INET, SOCK_DGRAM, IPPROTO_UDP);
	int sender = CALL(socket, AF_INET, SOCK_DGRAM, 0);
	struct sockaddr_in from;
	socklen_t room = sizeof(from);
	char data[16];
	struct iovec vector = { data, sizeof(data) };
	struct msghdr message = { address, sizeof(*address), &vector, 1 };

	fill(data, sizeof(data));
	CALL(bind, receiver, address, sizeof(*address));
	CALL(sendto, sender, data, sizeof(data), 0, address, sizeof(*address));
	CALL(sendmsg, sender, &message, 0);
	CALL(recvfrom, receiver, data, sizeof(data), MSG_PEEK, &from, &room);
	message.msg_name = &from;
	CALL(recvmsg, receiver, &message, 0);
	/* With room for the family alone, what follows it is the program's. */
	fill(&from, sizeof(from));
	room = sizeof(from.sin_family);
	CALL(recvfrom, receiver, data, sizeof(data), 0, &from, &room);
	CALL(setsockopt, sender, SOL_SOCKET, SO_BINDTODEVICE, data, sizeof(data));
	close(sender);
	close(receiver);
}

static void use_sockets(void)
{
	struct sockaddr_in6 in6 = { AF_INET6, htons(7006), .sin6_addr = IN6ADDR_LOOPBACK_INIT };
	struct sockaddr_in in = { AF_INET, htons(7004), { htonl(INADDR_LOOPBACK) } };
	struct sockaddr_un local;
	int pair[2];

	fill(in.sin_zero, sizeof(in.sin_zero));
	talk(&in, sizeof(in));
	talk(&in6, sizeof(in6));
	send_datagrams(&in);
	fill(&local, sizeof(local));
	local.sun_family = AF_UNIX;
	strcpy(local.sun_path, "/tmp/usual.sock");
	talk(&local, sizeof(local));
	unlink(local.sun_path);
	memcpy(local.sun_path, "\0usual\033", 7);
	talk(&local, offsetof(struct sockaddr_un, sun_path) + 7);
	CALL(socketpair, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, pair);
}

static void wait_for_things(void)
{
	struct word_time brief = { 0, 1500000 }, timer[] = { { 2, 5 }, { 3, 0 } };
	struct epoll_event event = { EPOLLIN | EPOLLET };
	int ends[2], word = 0, epoll = epoll_create1(EPOLL_CLOEXEC), waiting;
	struct pollfd polled[20];
	long data[2] = { 0x715a715a, 0x5a71 };

	if (pipe2(ends, O_CLOEXEC))
		exit(1);
	for (int i = 0; i < 20; i++)
		polled[i] = (struct pollfd){ ends[i % 2], i % 2 ? POLLOUT : POLLIN | POLLPRI };
	CALL(nanosleep, &brief, NULL);
	CALL(clock_nanosleep, CLOCK_MONOTONIC, 0, &brief, NULL);
	CALL(futex, &word, FUTEX_WAIT_PRIVATE, 0, &brief);
	CALL(futex, &word, FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME, 1, NULL, NULL, ~0);
	CALL(futex, &word, FUTEX_WAKE_PRIVATE, 1, data);
	CALL(ppoll, polled, 1, &brief, NULL, 8);
	CALL(ppoll, polled, 20, NULL, NULL, 8);
	poll(polled, 2, 10);
	fill(&event.data, sizeof(event.data));
	epoll_ctl(epoll, EPOLL_CTL_ADD, ends[0], &event);
	epoll_wait(epoll, &event, 1, 1);
	CALL(timerfd_settime, timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), 0, timer, NULL);
	ioctl(ends[0], FIONREAD, &waiting);
	fcntl(ends[0], F_SETFL, O_NONBLOCK);
	close(-1);
}

static void on_signal(int number)
{
}

static void use_processes(void)
{
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART }, old;
	struct rlimit limit;
	char secret[16] = "A=";
	char name[] = "true", word[] = "it's two", empty[] = "";
	int status;

	sigaddset(&action.sa_mask, SIGINT);
	sigaction(SIGUSR1, &action, &old);
	kill(getpid(), SIGUSR1);
	sigprocmask(SIG_BLOCK, &action.sa_mask, &old.sa_mask);
	getrlimit(RLIMIT_CORE, &limit);
	setrlimit(RLIMIT_CORE, &limit);
	munmap(mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 8192);
	fill(secret + 2, 12);
	if (!fork())
		_exit(execve("/bin/true", (char *[]){ name, word, empty, NULL },
			     (char *[]){ secret, NULL }));
	wait(&status);
	if (!fork())
		_exit(raise(SIGTERM));
	wait(&status);
}

int main(void)
{
	printf("%d\n", getpid());
	fflush(stdout);
	use_sockets();
	wait_for_things();
	use_processes();
	return 3;
}
