// SPDX-License-Identifier: MIT
#include "consumer/read/import/text/input.h"

#include <iconv.h>
#include <sys/param.h>
#ifdef HAVE_ZLIB
#include <zlib.h>
#endif

#define RAW_SIZE 16384
#define UTF8_MARK "\xef\xbb\xbf"
/* atrace's last line of plain text, and the first byte of what zlib writes. */
#define DEFLATED_MARK "TRACE:\n\x78"

struct text_input {
	FILE *file;
	/* Takes from `raw` and adds to `text`. Returns false if it can do no more. */
	bool (*decode)(struct text_input *input);
	iconv_t from_utf16;
#ifdef HAVE_ZLIB
	z_stream zlib;
#endif
	const char *trouble;
	u64 number;
	char *raw_at;
	size_t raw_left;
	size_t start; /* of the next line */
	size_t end;
	char raw[RAW_SIZE];
	char text[LINE_SIZE_MAX + 1];
};

static bool copy(struct text_input *input)
{
	size_t size = MIN(input->raw_left, LINE_SIZE_MAX - input->end);

	memcpy(input->text + input->end, input->raw_at, size);
	input->end += size;
	input->raw_at += size;
	input->raw_left -= size;
	return true;
}

static bool convert(struct text_input *input)
{
	size_t room = LINE_SIZE_MAX - input->end;
	char *to = input->text + input->end;
	size_t ret = iconv(input->from_utf16, &input->raw_at, &input->raw_left, &to, &room);

	input->end = to - input->text;
	if (ret != (size_t)-1 || errno != EILSEQ)
		return true;
	input->trouble = "its UTF-16 is damaged";
	return false;
}

static bool decompress(struct text_input *input)
{
#ifdef HAVE_ZLIB
	z_stream *zlib = &input->zlib;
	int ret;

	zlib->next_in = (u8 *)input->raw_at;
	zlib->avail_in = input->raw_left;
	zlib->next_out = (u8 *)input->text + input->end;
	zlib->avail_out = LINE_SIZE_MAX - input->end;
	ret = zlib->state ? Z_OK : inflateInit(zlib);
	if (ret == Z_OK)
		ret = inflate(zlib, Z_NO_FLUSH);
	input->raw_at = (char *)zlib->next_in;
	input->raw_left = zlib->avail_in;
	input->end = LINE_SIZE_MAX - zlib->avail_out;
	if (ret != Z_OK && ret != Z_STREAM_END)
		input->trouble = "what is compressed in it is cut or damaged";
	return ret == Z_OK;
#else
	input->trouble = "it is compressed, and Rubato was built without zlib";
	return false;
#endif
}

static void read_raw(struct text_input *input)
{
	memmove(input->raw, input->raw_at, input->raw_left);
	input->raw_at = input->raw;
	input->raw_left += fread(input->raw + input->raw_left, 1, RAW_SIZE - input->raw_left,
				 input->file);
	if (ferror(input->file))
		input->trouble = "reading it failed";
}

/* Returns whether there is more text than before. */
static bool refill(struct text_input *input)
{
	size_t kept = input->end - input->start, before;

	memmove(input->text, input->text + input->start, kept);
	input->start = 0;
	input->end = kept;
	while (input->decode && input->end < LINE_SIZE_MAX) {
		size_t raw_before;

		read_raw(input);
		before = input->end;
		raw_before = input->raw_left;
		if (!input->decode(input))
			input->decode = NULL;
		if (input->end == before && input->raw_left == raw_before)
			break;
	}
	input->text[input->end] = '\0';
	return input->end > kept;
}

static void skip_raw(struct text_input *input, size_t size)
{
	input->raw_at += size;
	input->raw_left -= size;
}

static void choose_decoder(struct text_input *input)
{
	const char *raw = input->raw;
	const char *deflated = memmem(raw, MIN(input->raw_left, 256), DEFLATED_MARK,
				      strlen(DEFLATED_MARK));

	input->decode = copy;
	if (!strncmp(raw, UTF8_MARK, strlen(UTF8_MARK))) {
		skip_raw(input, strlen(UTF8_MARK));
	} else if (!strncmp(raw, "\xff\xfe", 2) || !strncmp(raw, "\xfe\xff", 2)) {
		input->from_utf16 = iconv_open("UTF-8", "UTF-16");
		input->decode = input->from_utf16 == (iconv_t)-1 ? NULL : convert;
	} else if (deflated) {
		/* The line stays, so that the file is recognised even if nothing can follow it. */
		input->end = stpcpy(input->text, "TRACE:\n") - input->text;
		skip_raw(input, deflated - raw + input->end);
		input->decode = decompress;
	}
}

struct text_input *text_input_new(FILE *file)
{
	struct text_input *input = calloc(1, sizeof(*input));

	if (!input)
		return NULL;
	input->file = file;
	input->raw_at = input->raw;
	input->from_utf16 = (iconv_t)-1;
	read_raw(input);
	choose_decoder(input);
	refill(input);
	return input;
}

void text_input_free(struct text_input *input)
{
	if (!input)
		return;
	if (input->from_utf16 != (iconv_t)-1)
		iconv_close(input->from_utf16);
#ifdef HAVE_ZLIB
	inflateEnd(&input->zlib);
#endif
	free(input);
}

const char *text_input_peek(const struct text_input *input)
{
	return input->text + input->start;
}

/* Returns the end of the next line. Of one that is too long, only the last part is left. */
static char *find_end(struct text_input *input, struct text_line *line)
{
	for (;;) {
		size_t size = input->end - input->start;
		char *end = memchr(input->text + input->start, '\n', size);

		if (end)
			return end;
		/* A character of UTF-8 may have found no room. */
		if (size > LINE_SIZE_MAX - sizeof(u32)) {
			line->is_garbled = true;
			input->start = input->end;
		}
		if (!refill(input))
			break;
	}
	line->is_unended = true;
	return input->text + input->end;
}

bool text_input_next(struct text_input *input, struct text_line *line)
{
	char *start, *end;

	*line = (struct text_line){ .number = ++input->number };
	end = find_end(input, line);
	start = input->text + input->start;
	if (line->is_unended && end == start && !line->is_garbled)
		return false;
	input->start = end - input->text + !line->is_unended;
	/* Through a terminal, as with `adb shell`, there can be two. */
	while (end > start && end[-1] == '\r')
		end--;
	*end = '\0';
	line->text = start;
	line->is_garbled |= strlen(start) != end - start;
	return true;
}

const char *text_input_trouble(const struct text_input *input)
{
	return input->trouble;
}
