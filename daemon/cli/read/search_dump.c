// SPDX-License-Identifier: MIT
#include <stdint.h>

#include "consumer/base/text/escape.h"
#include "consumer/base/text/value.h"
#include "consumer/read/scan/dump_search.h"
#include "daemon/base/message.h"
#include "daemon/cli/read/dump_file.h"
#include "daemon/cli/read/search.h"

#define LINE_FRAME 256 /* room for all of a line but its string */

/* What stands before each part of a line, and at its end. */
static const struct line_form {
	const char *address, *physical, *value, *value_end, *string, *string_end;
	bool hex;
} line_forms[] = {
	[PRINTER_TEXT] = { "", "  ", "  ", "\n", "  ", "\n", true },
	[PRINTER_JSON] = { "{\"address\":", ",\"physical\":", ",\"value\":", "}\n",
			   ",\"string\":", "}\n" },
	[PRINTER_CSV] = { "", ",", ",", ",\n", ",,", "\n", true },
};

struct match_printer {
	const struct search_settings *settings;
	const struct extents *mappings; /* for a virtual search */
	char *quoted[NEEDLES_MAX];
	bool write_failed;
};

static void cleanup_match_printer(struct match_printer *printer)
{
	for (size_t i = 0; i < NEEDLES_MAX; i++)
		free(printer->quoted[i]);
}

static char *quote(const struct needle *needle, enum printer_format format)
{
	static char *(*const escapes[])(char *, const void *, size_t) = {
		[PRINTER_TEXT] = escape_text,
		[PRINTER_JSON] = escape_json,
		[PRINTER_CSV] = escape_csv,
	};
	char *quoted = malloc(LINE_FRAME + ESCAPE_GROWTH * needle->size);

	if (quoted)
		put_bytes(escapes[format](put_literal(quoted, "\""), needle->text, needle->size),
			  "\"", 2);
	return quoted;
}

/* In hexadecimal with so many digits, unless they are 0. */
static char *put_number(char *to, u64 value, int digits)
{
	if (!digits)
		return put_unsigned(to, value);
	to = put_literal(to, "0x");
	while (digits--)
		*to++ = "0123456789abcdef"[value >> 4 * digits & 0xf];
	return to;
}

static int print_match(void *context, const struct dump_match *match, struct pool_output *output)
{
	const struct match_printer *printer = context;
	const struct line_form *form = &line_forms[printer->settings->format];
	const char *quoted = printer->quoted[match->needle];
	u32 size = printer->settings->needles[match->needle].size;
	char line[LINE_FRAME + ESCAPE_GROWTH * NEEDLE_SIZE_MAX], *to = line;
	u64 physical = match->address, value = 0;

	to = put_number(stpcpy(to, form->address), match->address, form->hex * 16);
	if (printer->mappings) {
		physical = extent_translate(extents_from(printer->mappings, physical), physical);
		to = put_number(stpcpy(to, form->physical), physical, form->hex * 16);
	}
	if (quoted) {
		to = stpcpy(stpcpy(stpcpy(to, form->string), quoted), form->string_end);
	} else {
		memcpy(&value, match->bytes, size);
		to = put_number(stpcpy(to, form->value), value, form->hex * 2 * size);
		to = stpcpy(to, form->value_end);
	}
	return pool_write(output, line, to - line);
}

static int write_out(void *context, const void *data, size_t size)
{
	struct match_printer *printer = context;

	printer->write_failed = fwrite(data, 1, size, stdout) != size || fflush(stdout);
	return printer->write_failed ? -errno : 0;
}

static int report_gaps(const struct dump_search *search, const char *path, struct error *error)
{
	if (search->damaged) {
		error_set(error, -EBADMSG, "%s: pages that cannot be read were not searched (%s)",
			  path, value_size(search->damaged).text);
		return error_remedy(error,
				    "if the file was damaged on its way here, copy it again");
	}
	if (search->cut_off || dump_is_truncated(search->dump)) {
		error_set(error, -ENODATA, "%s: the dump is truncated; only %s were searched", path,
			  value_size(search->searched - search->cut_off).text);
		return error_remedy(error, "copy it again, and check that the disk has room");
	}
	if (!search->searched)
		message("%s has no memory at those %s addresses", path,
			search->space == DUMP_VIRTUAL ? "virtual" : "physical");
	return 0;
}

int search_dump(const struct search_settings *settings, const char *path, struct error *error)
{
	CLEANUP(dump_file_close) struct dump_file file = {};
	CLEANUP(match_printer) struct match_printer printer = { settings };
	struct dump_search search = {
		.space = settings->virtual ? DUMP_VIRTUAL : DUMP_PHYSICAL,
		.range = { 0, UINT64_MAX },
		.needles = settings->needles,
		.needle_count = settings->needle_count,
		.threads = settings->threads,
		.found = settings->count ? NULL : print_match,
		.emit = write_out,
		.context = &printer,
	};
	int ret;

	if (settings->range && address_range_parse(settings->range, &search.range, error))
		return error_prefix(error, "--range");
	for (size_t i = settings->values.count; i < settings->needle_count; i++) {
		printer.quoted[i] = quote(&settings->needles[i], settings->format);
		if (!printer.quoted[i])
			return error_no_memory(error);
	}

	ret = dump_file_open(&file, path, error);
	if (ret)
		return ret;
	if (settings->virtual) {
		if (dump_map_kernel(file.dump, error))
			return error_prefix(error, "%s", path);
		printer.mappings = dump_extents(file.dump, DUMP_VIRTUAL);
	}

	if (settings->format == PRINTER_CSV && !settings->count)
		printf("address,%svalue,string\n", settings->virtual ? "physical," : "");
	search.dump = file.dump;
	ret = dump_search_run(&search);
	if (printer.write_failed) {
		clearerr(stdout);
		return ret == -EPIPE ? 0 :
				       error_errno(error, ret, "cannot write to standard output");
	}
	if (ret)
		return error_errno(error, ret, "cannot search %s", path);
	if (settings->count)
		printf("%llu\n", search.matches);
	return report_gaps(&search, path, error);
}
