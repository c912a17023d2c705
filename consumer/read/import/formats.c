// SPDX-License-Identifier: MIT
/* Tells a file's format by its contents. */
#include <ctype.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "consumer/base/read_at.h"
#include "consumer/read/import/frame.h"
#include "consumer/read/import/import.h"

extern const struct importer dat_importer, lttng_importer, text_importer;

static const struct importer *const importers[] = {
	&dat_importer,
	&lttng_importer,
	&text_importer,
	NULL,
};

#define READABLE \
	"Rubato reads its own traces, trace-cmd's .dat files, ftrace's text and LTTng's CTF"
#define UNPACK(how) "unpack it first, as with '" how "', and name the trace that it holds"

/* A format that is known only by name. */
struct stranger {
	const char *name;
	const char *remedy;
	const char *magic;
	size_t size;
	size_t offset;
	bool (*recognises)(const struct import_head *head); /* in place of the magic */
};

#define MAGIC(bytes) bytes, sizeof(bytes) - 1

static bool is_json(const struct import_head *head)
{
	static const char blanks[] = " \t\r\n";
	const char *at = head->bytes + strspn(head->bytes, blanks);
	char opening = *at;

	if (opening != '{' && opening != '[')
		return false;
	at += 1 + strspn(at + 1, blanks);
	return *at == (opening == '{' ? '"' : '{');
}

/* Returns false if it does not end within ten bytes. */
static bool take_varint(const u8 **at, const u8 *end, u64 *value)
{
	*value = 0;
	for (int shift = 0; *at < end && shift < 64; shift += 7) {
		*value |= (u64)(**at & 0x7f) << shift;
		if (!(*(*at)++ & 0x80))
			return true;
	}
	return false;
}

/* It has no magic, but is a chain of protobuf messages that are all field 1. Text has no NUL. */
static bool is_perfetto(const struct import_head *head)
{
	const u8 *at = (const u8 *)head->bytes, *end = at + head->size, field_1 = 0x0a;
	bool is_binary = false;
	int packets = 0;
	u64 size;

	for (size_t i = 0; i < head->size; i++)
		is_binary |= at[i] < ' ' && !isspace(at[i]);
	while (at < end) {
		if (*at++ != field_1 || !take_varint(&at, end, &size))
			return false;
		if (size > end - at)
			return is_binary && packets && head->size == IMPORT_HEAD_SIZE;
		at += size;
		packets++;
	}
	return is_binary && packets;
}

static bool is_core_file(const struct import_head *head)
{
	const size_t type_at = 16;

	return head->size > type_at + 1 && !memcmp(head->bytes, MAGIC("\177ELF")) &&
	       head->bytes[type_at] + head->bytes[type_at + 1] == 4;
}

#define PERF "read it with 'perf report'; " READABLE
#define PERFETTO "open it in Perfetto, whose 'traceconv systrace' also makes ftrace's text of it"
#define RECOVER "take the traces out of it with 'rubato recover'"

static const struct stranger strangers[] = {
	{ "a perf.data file", PERF, MAGIC("PERFILE2") },
	{ "a perf.data file", PERF, MAGIC("2ELIFREP") },
	{ "a perf.data file", PERF, MAGIC("PERFFILE") },
	{ "a simpleperf report", READABLE, MAGIC("SIMPLEPERF") },
	{ "a Fuchsia trace", READABLE, MAGIC("\x10\x00\x04\x46\x78\x54\x16\x00") },
	{ "a capture of network packets", READABLE, MAGIC("\xd4\xc3\xb2\xa1") },
	{ "a capture of network packets", READABLE, MAGIC("\xa1\xb2\xc3\xd4") },
	{ "a capture of network packets", READABLE, MAGIC("\x0a\x0d\x0d\x0a") },
	{ "an SQLite database", READABLE, MAGIC("SQLite format 3") },
	{ "one stream of a CTF trace", "name the folder that holds it", MAGIC("\xc1\x1f\xfc\xc1") },
	{ "one stream of a CTF trace", "name the folder that holds it", MAGIC("\xc1\xfc\x1f\xc1") },
	{ "a crash dump", RECOVER, MAGIC("KDUMP   ") },
	{ "a crash dump", RECOVER, MAGIC("makedumpfile") },
	{ "a core file or a crash dump", RECOVER, .recognises = is_core_file },
	{ "a file compressed with gzip", UNPACK("gunzip"), MAGIC("\x1f\x8b") },
	{ "a file compressed with xz", UNPACK("unxz"), MAGIC("\3757zXZ\0") },
	{ "a file compressed with zstd", UNPACK("unzstd"), MAGIC("\x28\xb5\x2f\xfd") },
	{ "a file compressed with bzip2", UNPACK("bunzip2"), MAGIC("1AY&SY"), 4 },
	{ "a file compressed with lz4", UNPACK("unlz4"), MAGIC("\x04\x22\x4d\x18") },
	{ "a zip archive", UNPACK("unzip"), MAGIC("PK\3\4") },
	{ "a 7z archive", UNPACK("7z x"), MAGIC("7z\xbc\xaf\x27\x1c") },
	{ "a tar archive", UNPACK("tar xf"), MAGIC("ustar"), 257 },
	{ "a Perfetto trace", PERFETTO, .recognises = is_perfetto },
	{ "JSON, such as a trace of Chrome's", READABLE, .recognises = is_json },
	{ "a web page", READABLE, MAGIC("<!DOCTYPE html") },
	{ "a web page", READABLE, MAGIC("<!doctype html") },
};

/* Both are NULL for a format that is not known. */
struct verdict {
	const struct importer *importer;
	const struct stranger *stranger;
};

static bool is_of(const struct stranger *stranger, const struct import_head *head)
{
	if (stranger->recognises)
		return stranger->recognises(head);
	return head->size >= stranger->offset + stranger->size &&
	       !memcmp(head->bytes + stranger->offset, stranger->magic, stranger->size);
}

/* An archive may start with a trace's text, so a magic number counts for more than an importer. */
static struct verdict judge_head(const struct import_head *head)
{
	const struct stranger *stranger = strangers, *end = strangers + ARRAY_SIZE(strangers);

	while (stranger < end && !is_of(stranger, head))
		stranger++;
	if (stranger < end && stranger->magic && *stranger->magic != '<')
		return (struct verdict){ .stranger = stranger };
	for (size_t i = 0; importers[i]; i++)
		if (importers[i]->recognises(head))
			return (struct verdict){ importers[i] };
	return (struct verdict){ .stranger = stranger < end ? stranger : NULL };
}

static struct verdict judge(const char *path)
{
	char bytes[IMPORT_HEAD_SIZE + 1];
	struct import_head head = { path, .bytes = bytes };
	CLEANUP(close) int fd = -1;
	struct stat status;

	if (stat(path, &status))
		return (struct verdict){ 0 };
	head.is_folder = S_ISDIR(status.st_mode);
	if (S_ISREG(status.st_mode))
		fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0 && !head.is_folder)
		return (struct verdict){ 0 };
	if (fd >= 0)
		head.size = read_at(fd, bytes, IMPORT_HEAD_SIZE, 0);
	bytes[head.size] = '\0';
	return judge_head(&head);
}

bool import_recognises(const char *path)
{
	struct verdict verdict = judge(path);

	return verdict.importer || verdict.stranger;
}

int import_add_to(struct rubato_trace *trace, const char *path, struct error *error)
{
	struct verdict verdict = judge(path);

	if (verdict.stranger) {
		error_set(error, -EMEDIUMTYPE, "%s is %s, which Rubato does not read as a trace",
			  path, verdict.stranger->name);
		return error_remedy(error, "%s", verdict.stranger->remedy);
	}
	if (!verdict.importer)
		return error_set(error, -ESTALE, "%s changed while it was opened", path);
	if (verdict.importer->read)
		return import_run(verdict.importer, trace, path, error);
	error_set(error, -EOPNOTSUPP, "%s is %s, which this build of Rubato cannot read", path,
		  verdict.importer->name);
	return error_remedy(error, "%s", verdict.importer->remedy);
}
