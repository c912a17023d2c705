// SPDX-License-Identifier: MIT
#include <json.h>
#include <stdint.h>

#include "consumer/base/value.h"
#include "consumer/search/dump_search.h"
#include "daemon/cli/dump_file.h"
#include "daemon/cli/message.h"
#include "daemon/cli/search.h"

struct printer {
	const struct search_settings *settings;
	const struct extents *mappings; /* for a virtual search */
	char *quoted[NEEDLES_MAX];
	bool write_failed;
};

static void cleanup_printer(struct printer *printer)
{
	for (size_t i = 0; i < NEEDLES_MAX; i++)
		free(printer->quoted[i]);
}

static char *quote(const char *text, enum search_format format)
{
	struct json_object *string = json_object_new_string(text);
	char *quoted =
		strdup(json_object_to_json_string_ext(string, JSON_C_TO_STRING_NOSLASHESCAPE));

	json_object_put(string);
	return quoted;
}

static int print_match(void *context, const struct dump_match *match, struct pool_output *output)
{
	const struct printer *printer = context;
	const char *quoted = printer->quoted[match->needle];
	u32 size = printer->settings->needles[match->needle].size;
	bool json = printer->settings->format == SEARCH_JSON;
	char line[128 + 6 * NEEDLE_SIZE_MAX], *at = line;
	u64 value = 0;

	at += sprintf(at, json ? "{\"address\":%llu," : "0x%016llx  ", match->address);
	if (printer->mappings)
		at += sprintf(at, json ? "\"physical\":%llu," : "0x%012llx  ",
			      extent_translate(extents_from(printer->mappings, match->address),
					       match->address));
	if (quoted) {
		at += sprintf(at, json ? "\"string\":%s}\n" : "%s\n", quoted);
	} else {
		memcpy(&value, match->bytes, size);
		at += json ? sprintf(at, "\"value\":%llu}\n", value) :
			     sprintf(at, "0x%0*llx\n", 2 * size, value);
	}
	return pool_write(output, line, at - line);
}

static int write_out(void *context, const void *data, size_t size)
{
	struct printer *printer = context;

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
	CLEANUP(printer) struct printer printer = { settings };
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

	if (settings->format == SEARCH_CSV)
		return error_usage(error, "a dump's matches are printed as text or json");
	if (settings->range && address_range_parse(settings->range, &search.range, error))
		return error_prefix(error, "--range");
	for (size_t i = settings->values.count; i < settings->needle_count; i++) {
		printer.quoted[i] = quote(settings->needles[i].text, settings->format);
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
