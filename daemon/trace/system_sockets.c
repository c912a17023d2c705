// SPDX-License-Identifier: MIT
/* Sockets as /proc/PID/net shows them. sock_diag would tell more, but asking it loads modules. */
#include "daemon/trace/system_sockets.h"

#define LIBBSD_OPENBSD_VIS /* or it warns, of functions that are not used here */
#include <arpa/inet.h>
#include <bsd/vis.h>
#include <fcntl.h>
#include <sys/param.h>

#include "common/types.h"
#include "consumer/base/cleanup.h"
#include "consumer/format/schema/system_file.h"

#define ROW_MAX 512
#define WORD_DIGITS 8
/* The rest of the file is kept for the descriptors. */
#define SOCKETS_END (SYSTEM_FILE_MAX / 2)

/* From words in hexadecimal, each in this machine's byte order, then a colon and the port. */
static void put_address(const char *text, FILE *out)
{
	size_t count = MIN(strcspn(text, ":") / WORD_DIGITS, 4);
	char host[INET6_ADDRSTRLEN], digits[WORD_DIGITS + 1] = "";
	u32 words[4] = { 0 };

	for (size_t i = 0; i < count; i++, text += WORD_DIGITS) {
		memcpy(digits, text, WORD_DIGITS);
		words[i] = strtoul(digits, NULL, 16);
	}
	inet_ntop(count == 1 ? AF_INET : AF_INET6, words, host, sizeof(host));
	fprintf(out, count == 1 ? "%s:%lu" : "[%s]:%lu", host, strtoul(text + !!*text, NULL, 16));
}

static void put_inet(const char *word, const char *row, FILE *out)
{
	char local[48], remote[48], state[8], waiting[16], inode[24];

	if (sscanf(row, "%*s %47s %47s %7s %*[^:]:%15s %*s %*s %*s %*s %23s", local, remote, state,
		   waiting, inode) != 5)
		return;
	/* No descriptor has it: it is closed, or not yet accepted. */
	if (!strtoull(inode, NULL, 10))
		return;
	fprintf(out, "%s %s %lu %lu\t", word, inode, strtoul(state, NULL, 16),
		strtoul(waiting, NULL, 16));
	put_address(local, out);
	fputc(' ', out);
	put_address(remote, out);
	fputc('\n', out);
}

static void put_unix(const char *word, const char *row, FILE *out)
{
	char inode[24], path[ROW_MAX] = "", escaped[4 * ROW_MAX];
	u64 number;

	if (sscanf(row, "%*s %*s %*s %*s %*s %*s %23s%*[ ]%511[^\n]", inode, path) < 1)
		return;
	number = strtoull(inode, NULL, 10);
	strvis(escaped, path, VIS_TAB | VIS_NL | VIS_OCTAL);
	if (number)
		fprintf(out, "%s %llu\t%s\n", word, number, escaped);
}

static const struct socket_table {
	const char *path;
	const char *word;
	void (*put)(const char *word, const char *row, FILE *out);
} tables[] = {
	{ "net/tcp", "tcp", put_inet },	  { "net/tcp6", "tcp", put_inet },
	{ "net/udp", "udp", put_inet },	  { "net/udp6", "udp", put_inet },
	{ "net/unix", "unix", put_unix },
};

static void put_table(int process, const struct socket_table *table, FILE *out)
{
	CLEANUP(close) int fd = openat(process, table->path, O_RDONLY | O_CLOEXEC);
	CLEANUP(fclose) FILE *rows = fd < 0 ? NULL : fdopen(fd, "r");
	char row[ROW_MAX];

	if (!rows)
		return;
	fd = -1;
	while (ftell(out) < SOCKETS_END && fgets(row, sizeof(row), rows))
		table->put(table->word, row, out);
}

void system_put_sockets(int process, FILE *out)
{
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		put_table(process, &tables[i], out);
}
