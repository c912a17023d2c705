// SPDX-License-Identifier: MIT
/*
 * name_offsets FILE [ROOT PATH] < OFFSETS
 * Prints the symbols text that a recorder would store for these hexadecimal offsets of a file, which
 * its process knows as PATH under ROOT.
 */
#include <err.h>
#include <fcntl.h>

#include "consumer/read/symbols/binary.h"

int main(int argc, char **argv)
{
	struct binary_place where = { argv[1], -1 };
	CLEANUP(symbols_free) struct symbols *symbols = symbols_new();
	CLEANUP(binary_close) struct binary *binary = NULL;
	const struct symbol_object *file;
	CLEANUP(free) char *text = NULL;
	struct error error;
	char line[32];
	size_t size;

	if (argc == 4)
		where = (struct binary_place){ argv[3], open(argv[2], O_PATH) };
	if (binary_read(open(argv[1], O_RDONLY), &where, &binary, &error))
		errx(1, "%s", error.cause);
	file = symbols_add_object(
		symbols, &(struct symbol_object){ where.path, .build_id = binary->build_id });
	while (fgets(line, sizeof(line), stdin)) {
		const struct binary_symbol *found = binary_find(binary, strtoull(line, NULL, 16));

		if (found)
			symbols_add(symbols, &(struct symbol){ file, found->offset, found->size,
							       found->name });
	}
	if (symbols_format(symbols, &text, &size))
		errx(1, "out of memory");
	return fwrite(text, size, 1, stdout) != 1;
}
