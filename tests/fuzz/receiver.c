// SPDX-License-Identifier: MIT
/* The receiving end of a link. The input is what a recorder sends. */
#include <ftw.h>
#include <sys/socket.h>

#include "consumer/store/receive/receiver.h"
#include "tests/fuzz/blocks.h"

static struct receiver *receiver;

/* It would wait for ever for room, when an input has more streams than there are descriptors. */
static void notice(const char *name, const char *text)
{
	assert(*text);
	if (strstr(text, strerror(EMFILE)))
		receiver_stop(receiver);
}

static void see_packet(void *context, const struct rubato_packet_header *packet)
{
	assert(packet->checksum == rubato_packet_checksum(packet));
	crc32c(packet, rubato_packet_size(packet));
	receiver_advise(receiver, packet, sizeof(*packet));
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	return remove(path);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	char folder[] = "/dev/shm/rubato-fuzz-XXXXXX"; /* where a sync costs nothing */
	struct receiver_config config = { "-", .observer.packet = see_packet };
	CLEANUP(close) int fd = fuzz_file(data, size);
	struct receiver_result result;
	struct error error = {};
	int answers[2];

	config.store = (struct output_config){ mkdtemp(folder), folder_sudo_owner(),
					       .chunk_size = 4096, .compress = size % 2,
					       .notice = notice };
	assert(!socketpair(AF_UNIX, SOCK_STREAM, 0, answers));
	dup2(fd, STDIN_FILENO);
	dup2(answers[0], STDOUT_FILENO);
	assert(!receiver_new(&config, &receiver, &error));
	assert(!receiver_run(receiver, &result, &error) || *error.cause);
	receiver_free(receiver);
	close(answers[0]);
	close(answers[1]);
	nftw(folder, remove_one, 8, FTW_DEPTH | FTW_PHYS);
	return 0;
}
