// SPDX-License-Identifier: MIT
/* A log file; and, since checksums keep most changes from them, a block's records on their own. */
#include "consumer/format/log/file.h"
#include "tests/fuzz/fuzz.h"

#define TEXT_BUDGET (1 << 20)

/* Returns false once wide conversions have made enough text. */
static bool render(const struct log_message *message, struct log_text *text)
{
	return !log_template_render(message->site->template, &message->values, text) &&
	       text->length < TEXT_BUDGET;
}

static void read_file(const u8 *data, size_t size, bool follow, struct log_text *text)
{
	CLEANUP(log_file_free) struct log_file *file = NULL;
	CLEANUP(close) int fd = fuzz_file(data, size);
	struct log_item item;

	if (log_file_open(fd, follow, &file, NULL))
		return;
	for (int round = 0; round < 2; round++) {
		u64 last = 0;

		while (log_file_next(file, &item) > 0) {
			if (item.time < last)
				abort();
			last = item.time;
			if (item.message && !render(item.message, text))
				return;
		}
		if (!follow)
			log_file_seek(file, last / 2);
		else if (log_file_refresh(file))
			return;
	}
}

static void read_records(const u8 *data, size_t size, struct log_text *text)
{
	struct rubato_log_block header = { .fill = size * RUBATO_LOG_ONE_MESSAGE + size };
	u8 *records = malloc(size + !size);
	struct log_block *block;

	if (!records)
		abort();
	block = log_block_new(&header, memcpy(records, data, size), size % 2 ? 4 : 8);
	while (block && log_block_next(block) > 0 && render(&block->message, text))
		;
	log_block_free(block);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct log_text text = { 0 };

	read_records(data, size, &text);
	read_file(data, size, size % 2, &text);
	free(text.bytes);
	return 0;
}
