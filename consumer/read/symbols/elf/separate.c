// SPDX-License-Identifier: MIT
#include "consumer/read/symbols/elf/separate.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#ifdef HAVE_LZMA
#include <lzma.h>
#endif
#ifdef HAVE_ZLIB
#include <zlib.h>
#endif

#include "consumer/base/read_at.h"

#define BLOCK_SIZE 16384
#define CHECKSUMMED_MAX (512 << 20)
#define UNPACKED_MAX (12 << 20)
/* What `xz -9` asks for. No more of it is touched than is unpacked. */
#define DICTIONARY_MAX (66 << 20)

struct search {
	const struct elf_file *program;
	const char *path;
	char link[NAME_MAX + 1]; /* from .gnu_debuglink, or empty */
	u32 checksum;
};

/* A file's name, padded to four bytes, and the CRC-32 of that file. */
static void read_link(struct search *search)
{
	const GElf_Shdr *section = elf_file_section(search->program, ".gnu_debuglink");
	char data[sizeof(search->link) + sizeof(search->checksum)];
	size_t length, at;

	if (!section || section->sh_size > sizeof(data))
		return;
	if (read_at(search->program->fd, data, section->sh_size, section->sh_offset) !=
	    section->sh_size)
		return;
	length = strnlen(data, section->sh_size);
	at = roundup(length + 1, 4);
	if (at + sizeof(search->checksum) > section->sh_size || memchr(data, '/', length))
		return;
	memcpy(search->link, data, length + 1);
	memcpy(&search->checksum, data + at, sizeof(search->checksum));
}

static bool has_checksum(int fd, u64 size, u32 wanted)
{
#ifdef HAVE_ZLIB
	u8 block[BLOCK_SIZE];
	u32 sum = 0;

	if (size > CHECKSUMMED_MAX)
		return false;
	for (u64 at = 0; at < size; at += sizeof(block))
		sum = crc32(sum, block, read_at(fd, block, sizeof(block), at));
	return sum == wanted;
#else
	return false;
#endif
}

static bool belongs(const struct search *search, const struct elf_file *debug)
{
	const struct elf_file *program = search->program;
	struct stat ours, theirs;

	if (fstat(program->fd, &ours) || fstat(debug->fd, &theirs))
		return false;
	/* A program says which file is its own, and must not get at another user's that way. */
	if (!(theirs.st_mode & S_IROTH) && theirs.st_uid != ours.st_uid)
		return false;
	if (!elf_file_section_of_type(debug, SHT_SYMTAB))
		return false;
	if (*program->build_id && *debug->build_id)
		return !strcmp(program->build_id, debug->build_id);
	return *search->link && has_checksum(debug->fd, theirs.st_size, search->checksum);
}

static struct elf_file *try_file(const struct search *search, int root, const char *path)
{
	CLEANUP(elf_file_close) struct elf_file *debug = NULL;

	if (elf_file_open(root, path, &debug) || !belongs(search, debug))
		return NULL;
	return TAKE(debug);
}

static struct elf_file *search_under(const struct search *search, int root)
{
	/* What stands before and after the program's folder. */
	static const char *const places[][2] = { { "", "" },
						 { "", ".debug/" },
						 { ELF_DEBUG_FOLDER, "" } };
	int folder = basename(search->path) - search->path;
	const char *id = search->program->build_id;
	struct elf_file *debug = NULL;
	char path[2 * PATH_MAX];

	if (*id) {
		snprintf(path, sizeof(path), ELF_DEBUG_FOLDER "/.build-id/%.2s/%s.debug", id,
			 id + 2);
		debug = try_file(search, root, path);
	}
	for (size_t i = 0; !debug && *search->link && i < ARRAY_SIZE(places); i++) {
		snprintf(path, sizeof(path), "%s%.*s%s%s", places[i][0], MIN(folder, PATH_MAX),
			 search->path, places[i][1], search->link);
		debug = try_file(search, root, path);
	}
	return debug;
}

#ifdef HAVE_LZMA
static bool unpack(lzma_stream *stream, int from, const GElf_Shdr *section, int to)
{
	u8 input[BLOCK_SIZE], output[BLOCK_SIZE];
	lzma_ret status = LZMA_OK;

	while (status == LZMA_OK && stream->total_out <= UNPACKED_MAX) {
		size_t size;

		if (!stream->avail_in) {
			size = MIN(sizeof(input), section->sh_size - stream->total_in);
			stream->next_in = input;
			stream->avail_in = read_at(from, input, size,
						   section->sh_offset + stream->total_in);
		}
		stream->next_out = output;
		stream->avail_out = sizeof(output);
		status = lzma_code(stream, LZMA_RUN);
		size = sizeof(output) - stream->avail_out;
		if (write(to, output, size) != size)
			return false;
	}
	return status == LZMA_STREAM_END;
}

static struct elf_file *unpack_debug_data(const struct elf_file *program)
{
	const GElf_Shdr *section = elf_file_section(program, ".gnu_debugdata");
	lzma_stream stream = LZMA_STREAM_INIT;
	struct elf_file *debug = NULL;
	CLEANUP(close) int fd = -1;

	if (!section || section->sh_size > UNPACKED_MAX)
		return NULL;
	fd = memfd_create("debugdata", MFD_CLOEXEC);
	if (fd < 0 || lzma_stream_decoder(&stream, DICTIONARY_MAX, 0) != LZMA_OK)
		return NULL;
	if (unpack(&stream, program->fd, section, fd))
		elf_file_read(fd, &debug);
	lzma_end(&stream);
	return debug;
}
#else
static struct elf_file *unpack_debug_data(const struct elf_file *program)
{
	return NULL;
}
#endif

struct elf_file *elf_find_separate(const struct elf_file *program, int root, const char *path)
{
	struct search search = { program, path };
	struct elf_file *debug = NULL;

	read_link(&search);
	if (root >= 0)
		debug = search_under(&search, root);
	if (!debug)
		debug = search_under(&search, -1);
	return debug ?: unpack_debug_data(program);
}
