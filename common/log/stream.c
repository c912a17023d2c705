// SPDX-License-Identifier: MIT
#include <poll.h>
#include <pthread.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/log/stream.h"
#include "common/log/thread.h"

#define STALL_MS 100

static bool wait_for_room(int fd, int milliseconds)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, milliseconds) > 0;
}

/* In mid-block. Signals that have no handler get through, so the program can still be ended. */
static void wait_in_block(int fd, const struct log_section *section)
{
	sigset_t mask = section->mask;
	struct sigaction action;

	if (wait_for_room(fd, STALL_MS))
		return;
	for (int signal = 1; signal < NSIG; signal++)
		if (!sigaction(signal, NULL, &action) && action.sa_handler != SIG_DFL)
			sigaddset(&mask, signal);
	ppoll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1,
	      &(struct timespec){ .tv_nsec = STALL_MS * 1000000 }, &mask);
}

/* Never blocks, though the descriptor may be a blocking one. Takes at most two parts. */
static ssize_t send_some(int fd, mode_t mode, const struct iovec *parts, int count)
{
	struct msghdr message = { .msg_iov = (struct iovec *)parts, .msg_iovlen = count };
	struct iovec few[2];
	size_t room = PIPE_BUF;
	ssize_t done;

	if (S_ISSOCK(mode)) {
		done = sendmsg(fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
	} else if (!S_ISFIFO(mode)) {
		done = writev(fd, parts, count);
	} else if (wait_for_room(fd, 0)) {
		for (int i = 0; i < count; i++) {
			few[i] = (struct iovec){ parts[i].iov_base, MIN(parts[i].iov_len, room) };
			room -= few[i].iov_len;
		}
		done = writev(fd, few, count);
	} else {
		return -EAGAIN;
	}
	return done < 0 ? -errno : done;
}

/* -EAGAIN if there is no room, and nothing has been sent. */
static int send_whole(int fd, mode_t mode, struct iovec *parts, int count,
		      const struct log_section *section)
{
	bool begun = false;

	while (count) {
		ssize_t done = send_some(fd, mode, parts, count);

		if (done >= 0) {
			count = log_advance(&parts, count, done);
			begun = true;
		} else if (done == -EAGAIN && begun) {
			wait_in_block(fd, section);
		} else if (done != -EINTR) {
			log_drop_signal(done);
			return done;
		}
	}
	return 0;
}

/* A file that could not be mapped is a stream, and may be truncated like any other. */
static int restart_file(struct log_store *store, const struct log_section *section)
{
	struct iovec header = { store->part->description, RUBATO_LOG_STREAM_HEADER };

	lseek(store->stream, 0, SEEK_SET);
	log_store_count_lost(store, __atomic_exchange_n(&store->part->written, 0, __ATOMIC_SEQ_CST),
			     0);
	return send_whole(store->stream, S_IFREG, &header, 1, section);
}

/* -EBUSY if it is another's turn. The log's header has no parcel. */
static int try_send(struct log_store *store, struct iovec *parts, int count,
		    const struct log_parcel *parcel)
{
	LOG_SECTION(section);
	const struct log_task *task = parcel && parcel->seat ? &log_thread.annex->task : NULL;
	struct log_lock lock;
	struct stat status;
	int error = 0;

	if (!log_lock_try(&lock, &store->shared->lock, task))
		return -EBUSY;
	if (fstat(store->stream, &status) || !log_identity_is(&store->stream_identity, &status))
		error = -EBADF;
	else if (S_ISREG(status.st_mode) && !status.st_size && parcel)
		error = restart_file(store, &section);
	if (!error)
		error = send_whole(store->stream, status.st_mode, parts, count, &section);
	if (!error && parcel)
		log_add(store->part->written, parcel->header.fill >> 32);
	log_lock_release(&lock);
	return error;
}

static int send_in_turn(struct log_store *store, struct iovec *parts, int count,
			const struct log_parcel *parcel)
{
	int cancel, error;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel);
	do {
		error = try_send(store, parts, count, parcel);
		if (error == -EBUSY)
			log_lock_wait(&store->shared->lock);
		else if (error == -EAGAIN)
			wait_for_room(store->stream, -1);
	} while (error == -EBUSY || error == -EAGAIN);
	pthread_setcancelstate(cancel, NULL);
	return error;
}

int log_stream_start(struct log_store *store)
{
	struct iovec header = { store->part->description, RUBATO_LOG_STREAM_HEADER };

	return send_in_turn(store, &header, 1, NULL);
}

int log_stream_append(struct log_store *store, struct log_parcel *parcel)
{
	struct rubato_log_block *block = &parcel->header;
	struct iovec parts[] = { { block, sizeof(*block) },
				 { (void *)parcel->records, rubato_log_padded((u32)block->fill) } };

	block->id = store->part->id;
	block->position = 0;
	block->checksum = rubato_log_block_checksum(block, parcel->records, parcel->summed);
	return send_in_turn(store, parts, 2, parcel);
}
