// SPDX-License-Identifier: MIT
/*
 * Follows reads from open() to close(). Ahead of a sequential reader it advises a larger read-ahead
 * and a prefetch. When a file is opened again, it advises a prefetch of what was read last time.
 * Its tables have a fixed size, and a newcomer takes the place of whatever has its slot.
 */
#include <stdbool.h>
#include <string.h>

#include <rubato/plugin.h>
#include <rubato/rubato.h>

#define SLOTS 4093
#define MIB (1ULL << 20)
#define WORTHWHILE (256 << 10) /* bytes in a row, or in all */
#define REPEAT_NS 10000000000ULL /* between two pieces of read-ahead advice */

struct path {
	char text[RUBATO_ADVICE_TEXT_MAX + 1];
};

/* A thread's syscall, from its entry to its exit. */
struct call {
	int tid;
	int64_t fd;
	int64_t offset; /* of a pread(), or -1 */
	struct path path;
};

struct file {
	int pid;
	int64_t fd;
	uint64_t position;
	uint64_t run_start, run_end; /* the latest reads that followed each other */
	uint64_t prefetched; /* up to here */
	uint64_t low, high, total; /* of all its reads */
	struct path path;
};

static uint64_t window = 8 * MIB;
static uint64_t readahead = 2 * MIB;
static const char *below = "/";

static struct call calls[SLOTS];
static struct file open_files[SLOTS], past_files[SLOTS];
static uint64_t readahead_due;

static int64_t field(const struct rubato_item *event, const char *name)
{
	int64_t value = -1;

	rubato_field_integer(event, rubato_field_find(event, name), &value);
	return value;
}

static struct file *slot_of(int pid, int64_t fd)
{
	return &open_files[((uint64_t)pid * 61 + fd) % SLOTS];
}

static struct file *find_open(const struct rubato_item *event, int64_t fd)
{
	struct file *file = slot_of(rubato_item_pid(event), fd);

	return file->pid == rubato_item_pid(event) && file->fd == fd ? file : NULL;
}

static struct file *memory_of(const struct path *path)
{
	uint32_t hash = 0;

	for (const char *at = path->text; *at; at++)
		hash = hash * 31 + (unsigned char)*at;
	return &past_files[hash % SLOTS];
}

static void prefetch(struct file *file, uint64_t from, uint64_t to)
{
	rubato_plugin_advise(&(struct rubato_advice){ .kind = RUBATO_ADVICE_PREFETCH,
						      .value = to - from,
						      .offset = from,
						      .text = file->path.text });
	file->prefetched = to;
}

/* A relative path is left empty, since the trace does not say which folder it started from. */
static void take_path(const struct rubato_item *event, struct path *path)
{
	const char *text = "";
	size_t length = 0;

	rubato_field_text(event, rubato_field_find(event, "filename"), &text, &length);
	if (length >= sizeof(path->text) || length < strlen(below) ||
	    memcmp(text, below, strlen(below)))
		length = 0;
	memcpy(path->text, text, length);
	path->text[length] = '\0';
}

static void forget(struct file *file)
{
	if (file)
		file->pid = 0;
}

static void note_open(int pid, int64_t fd, const struct path *path)
{
	struct file *file = slot_of(pid, fd), *before = memory_of(path);

	*file = (struct file){ .pid = pid, .fd = fd, .low = UINT64_MAX, .path = *path };
	if (!strcmp(before->path.text, path->text))
		prefetch(file, before->low,
			 before->high - before->low < window ? before->high : before->low + window);
}

static void note_read(struct file *file, uint64_t from, uint64_t to, uint64_t now)
{
	file->low = from < file->low ? from : file->low;
	file->high = to > file->high ? to : file->high;
	file->total += to - from;
	if (file->total >= WORTHWHILE)
		*memory_of(&file->path) = *file;
	if (from != file->run_end)
		file->run_start = from;
	file->run_end = to;
	/* One large read is not yet a habit. */
	if (from - file->run_start < WORTHWHILE)
		return;
	if (readahead && now >= readahead_due) {
		rubato_plugin_advise(&(struct rubato_advice){ .kind = RUBATO_ADVICE_READAHEAD,
							      .value = readahead,
							      .text = file->path.text });
		readahead_due = now + REPEAT_NS;
	}
	if (file->prefetched < to + window / 2)
		prefetch(file, file->prefetched > to ? file->prefetched : to, to + window);
}

static void enter(const struct rubato_item *event, const char *name, struct call *call)
{
	call->tid = rubato_item_tid(event);
	call->fd = field(event, strncmp(name, "dup", 3) ? "fd" : "oldfd");
	call->offset = field(event, "pos");
	if (!strcmp(name, "close"))
		forget(find_open(event, call->fd));
	else if (!strncmp(name, "open", 4))
		take_path(event, &call->path);
}

static void leave(const struct rubato_item *event, const char *name, const struct call *call)
{
	bool opens = !strncmp(name, "open", 4), copies = !strncmp(name, "dup", 3);
	struct file *file = find_open(event, call->fd);
	int64_t result = field(event, "ret");

	if (result < 0)
		return;
	if (opens && *call->path.text) {
		note_open(rubato_item_pid(event), result, &call->path);
	} else if (copies && file) {
		*slot_of(file->pid, result) = *file;
		slot_of(file->pid, result)->fd = result;
	} else if (opens || copies) {
		forget(find_open(event, result));
	} else if (file && !strcmp(name, "lseek")) {
		file->position = result;
	} else if (file && result) {
		uint64_t from = call->offset < 0 ? file->position : (uint64_t)call->offset;

		file->position += call->offset < 0 ? result : 0;
		note_read(file, from, from + result, rubato_item_time(event));
	}
}

static int run(const struct rubato_item *event)
{
	struct call *call = &calls[(unsigned int)rubato_item_tid(event) % SLOTS];
	const char *name = rubato_item_name(event);

	if (!name)
		return 0;
	if (strstr(name, "_enter_")) {
		enter(event, strrchr(name, '_') + 1, call);
	} else if (call->tid == rubato_item_tid(event)) {
		leave(event, strrchr(name, '_') + 1, call);
		call->tid = 0;
	}
	return 0;
}

static int init(void)
{
	if (window < WORTHWHILE)
		return rubato_plugin_fail("a window is at least 256K");
	return *below == '/' ? 0 : rubato_plugin_fail("below= takes an absolute path");
}

const struct rubato_plugin rubato_plugin = {
	.version = RUBATO_PLUGIN_VERSION,
	.summary = "advises read-ahead and prefetches for sequential and repeated reads",
	.events = "sys_*_open,sys_*_openat,sys_*_read,sys_*_readv,sys_*_pread64,"
		  "sys_*_lseek,sys_*_dup[23],sys_enter_close",
	.options =
		(const struct rubato_option[]){
			{ "below", RUBATO_OPTION_TEXT, &below,
			  "watch only paths that start with this" },
			{ "window", RUBATO_OPTION_SIZE, &window,
			  "prefetch at most so much at once (default: 8M)" },
			{ "readahead", RUBATO_OPTION_SIZE, &readahead,
			  "the read-ahead to advise; 0 for none (default: 2M)" },
			{ 0 },
		},
	.init = init,
	.run = run,
};
