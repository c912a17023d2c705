// SPDX-License-Identifier: MIT
/* The stored symbols, and the demangler on their names. */
#include <assert.h>
#include <string.h>

#include "consumer/read/symbols/demangle.h"
#include "tests/fuzz/fuzz.h"

static const char *demangle_name(const char *name, char buffer[DEMANGLED_SIZE])
{
	return demangle(name, DEMANGLE_NAME, buffer);
}

/* What was accepted can be stored and read again, and then says the same. */
int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	CLEANUP(symbols_free) struct symbols *symbols = symbols_new(), *again = symbols_new();
	CLEANUP(free) char *text = NULL;
	size_t length;
	int ret;

	symbols_parse(symbols, (const char *)data, size);
	assert(!symbols_format(symbols, &text, &length));
	ret = symbols_parse(again, text, length);
	assert(!ret || ret == -EOVERFLOW);
	for (u64 at = 0; at < 256; at += 16) {
		const struct symbol_mapping *mapping =
			symbols_find_mapping(symbols_find_process(symbols, 7), 5, at);
		const struct symbol *symbol;

		assert(!mapping == !symbols_find_mapping(symbols_find_process(again, 7), 5, at));
		assert(!symbols_find(symbols, NULL, at) == !symbols_find(again, NULL, at));
		symbol = symbols_find(symbols, mapping ? mapping->object : NULL, at);
		assert(!symbol || strlen(symbol_shown(symbol, demangle_name)) <= SYMBOLS_NAME_MAX);
	}
	return 0;
}
