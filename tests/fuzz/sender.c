// SPDX-License-Identifier: MIT
/*
 * The traced end of a link, in shared memory. The input is what a board sends, and then five bytes:
 * which of its control words it forges, and with what.
 */
#include "common/sync.h"
#include "consumer/store/link/link.h"
#include "consumer/store/link/wire.h"
#include "tests/fuzz/blocks.h"

#define MEMORY_SIZE (128 << 10)
#define BOARD_WORDS 64 /* where they start */
#define HOST_SESSION 3
#define HOST_BEAT 7
#define FORGERY 5

static void take_advice(void *context, const void *message, size_t size)
{
	assert(size && size <= LINK_ADVICE_MAX);
	crc32c(message, size);
}

/* Until the host has looked at the memory anew, or has hung up. */
static void await_look(const u32 *words, u32 session)
{
	u32 beat = READ_ONCE(words[HOST_BEAT]);

	while (READ_ONCE(words[HOST_SESSION]) == session && READ_ONCE(words[HOST_BEAT]) - beat < 3)
		usleep(100);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	CLEANUP(close) int fd = fuzz_file(data, 0);
	char target[32];
	struct link_config config = { target, true, { take_advice } };
	struct wire_memory memory = { target + strlen(LINK_PCI), "the board", WIRE_BOARD };
	struct error error;
	struct wire *board;
	struct link *link;
	u32 *words, session;

	if (size < FORGERY)
		return -1;
	snprintf(target, sizeof(target), LINK_PCI "/proc/self/fd/%d", fd);
	assert(!ftruncate(fd, MEMORY_SIZE));
	words = mmap(NULL, MEMORY_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	assert(!wire_to_memory(&memory, &board, &error) && !link_new(&config, &link, &error));
	session = READ_ONCE(words[HOST_SESSION]);
	while (board->ops->connect(board, &error))
		usleep(100);
	size -= FORGERY;
	board->ops->send(board, data, size, &error);
	await_look(words, session);
	memcpy(&words[BOARD_WORDS + data[size] % 8], data + size + 1, sizeof(*words));
	await_look(words, session);
	link_free(link);
	board->ops->free(board);
	munmap(words, MEMORY_SIZE);
	return 0;
}
