// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/log/attach.h"
#include "common/log/clock.h"
#include "common/log/file.h"
#include "common/log/path.h"
#include "common/log/stream.h"
#include "common/terminal.h"

#define BUFFER_SIZE (128U << 10)
#define BUFFERS_PER_RING 8
#define RETRY_NS 1000000000

static int start_part(struct log_store *store, int fd, const char *path)
{
	int error = log_attach(store, fd, path);

	if (!error)
		error = log_part_start(store->shared, 0, store->fd, path);
	store->shared->key = store->part->key;
	return error;
}

static int start_file(struct log_store *store, int fd, const char *path)
{
	struct log_shared *shared = store->shared;

	shared->buffer_size = BUFFER_SIZE;
	while (shared->ring_size && shared->buffer_size > shared->ring_size / BUFFERS_PER_RING)
		shared->buffer_size /= 2;
	log_file_prefer_in_place(fd);
	if (path) {
		strcpy(shared->path, path);
		log_path_identify_folder(path, &shared->folder);
		return start_part(store, fd, path);
	}
	log_path_of_descriptor(fd, shared->scratch);
	return start_part(store, fd, shared->scratch);
}

static int start_stream(struct log_store *store, int fd)
{
	int memory, error = log_identify(fd, &store->stream_identity);

	if (error)
		return error;
	store->stream = log_descriptor_copy(fd);
	if (store->stream < 0)
		return store->stream;
	store->shared->is_stream = true;
	store->shared->buffer_size = PIPE_BUF;
	store->shared->path[0] = '\0';
	memory = memfd_create("rubato-log", MFD_CLOEXEC);
	if (memory < 0)
		return -errno;
	error = start_part(store, memory, "");
	close(memory);
	return error;
}

static int start(struct log_store *store, int fd, const char *path, bool regular)
{
	LOG_SECTION(section);
	struct log_shared *shared = store->shared;
	int error = -ENODEV;

	log_read_line("/proc/sys/kernel/random/boot_id", shared->boot_id, sizeof(shared->boot_id));
	if (regular)
		error = start_file(store, fd, path);
	if (error != -ENODEV || shared->ring_size)
		return error;
	/* A file that cannot be mapped still has to hold every message after a crash. */
	store->local->unbuffered = regular;
	return start_stream(store, fd);
}

static void hold(struct log_store *store, struct log_shared *shared, struct log_local *local,
		 u64 number)
{
	*store = (struct log_store){
		.shared = shared,
		.local = local,
		.part = log_part_numbered(shared, number),
		.number = number,
		.fd = -1,
		.borrowers_fd = -1,
		.stream = -1,
	};
	log_add(local->stores, 1);
}

static int check_output(int fd, struct stat *status)
{
	if (fstat(fd, status))
		return -errno;
	if ((fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY)
		return -EBADF;
	if (terminal_changes_output(fd))
		return -EINVAL;
	if (S_ISREG(status->st_mode) && (status->st_size || log_is_live(fd)))
		return -EEXIST;
	return 0;
}

int log_store_open(struct log_store *store, int fd, const char *path, u64 ring_size)
{
	static u64 last_serial;
	struct log_shared *shared;
	struct log_local *local;
	struct stat status;
	int error = check_output(fd, &status);

	if (error)
		return error;
	local = log_map(sizeof(*local));
	if (!local)
		return -ENOMEM;
	shared = log_map_shared(sizeof(*shared));
	if (!shared) {
		munmap(local, sizeof(*local));
		return -ENOMEM;
	}
	local->serial = log_add(last_serial, 1);
	shared->ring_size = ring_size & ~7ULL;
	hold(store, shared, local, 0);
	error = start(store, fd, path, S_ISREG(status.st_mode));
	if (!error && shared->is_stream)
		error = log_stream_start(store);
	if (error)
		log_store_close(store);
	return error;
}

bool log_store_is_behind(const struct log_store *store)
{
	u64 newest = log_get(store->shared->newest);

	if (newest == store->number)
		return false;
	return newest != log_get(store->refused) ||
	       log_clock_now() - log_get(store->refused_ns) >= RETRY_NS;
}

int log_store_open_newest(struct log_store *store, struct log_store *older)
{
	u64 number = log_get(older->shared->newest);
	int error, fd;

	hold(store, older->shared, older->local, number);
	fd = log_path_open(store->part->path, &store->part->identity);
	error = fd < 0 ? fd : log_attach(store, fd, store->part->path);
	if (fd >= 0)
		close(fd);
	if (!error)
		return 0;
	log_store_close(store);
	log_set(older->refused_ns, log_clock_now());
	log_set(older->refused, number);
	return error;
}

void log_store_close(struct log_store *store)
{
	LOG_SECTION(section);

	log_detach(store);
	if (log_descriptor_is(&store->stream_identity, store->stream))
		close(store->stream);
	if (log_add(store->local->stores, -1))
		return;
	munmap(store->shared, sizeof(*store->shared));
	munmap(store->local, sizeof(*store->local));
}

int log_store_append(struct log_store *store, struct log_parcel *parcel)
{
	parcel->header.magic = RUBATO_LOG_SEALED;
	if (store->shared->is_stream)
		return log_stream_append(store, parcel);
	return log_file_append(store, parcel);
}

/* The part whose header is to tell of what goes missing now. */
static struct log_part *telling_part(struct log_store *store)
{
	if (log_store_is_gone(store))
		return log_part_numbered(store->shared, log_get(store->shared->newest));
	return store->part;
}

void log_store_note_error(struct log_store *store, int error)
{
	log_exchange_if(store->local->error, &(int){ 0 }, error);
}

void log_store_count_lost(struct log_store *store, u64 messages, int error)
{
	log_add(store->shared->lacking, messages);
	log_add(telling_part(store)->lost, messages);
	log_store_note_error(store, error);
	log_file_publish(store);
}

void log_store_settle(struct log_store *store, struct log_seat *seat)
{
	u64 id = log_get(seat->removed_id);
	u32 counted = log_get(seat->removed), messages = log_get(seat->fill) >> 32;

	/* A seat's id is cleared before its fill is another buffer's. */
	if (!id || log_get(seat->id) != id)
		return;
	do {
		if (messages <= counted)
			return;
	} while (!log_exchange_if(seat->removed, &counted, messages));
	log_add(store->shared->lacking, messages - counted);
	log_add(telling_part(store)->removed, messages - counted);
	log_file_publish(store);
}

void log_store_take_stock(struct log_store *store)
{
	if (store->shared->is_stream)
		return;
	log_file_look(store, false);
	for (u32 number = 0; number < log_seats_used(); number++)
		if (log_get(log_family->seats[number].removed_from) == store->shared->key)
			log_store_settle(store, &log_family->seats[number]);
}
