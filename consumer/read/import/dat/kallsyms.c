// SPDX-License-Identifier: MIT
#include "consumer/read/import/dat/kallsyms.h"

#include "consumer/base/array.h"
#include "consumer/read/symbols/symbols.h"

/* A symbol ends at the next. If that is further off, something that is not listed lies between. */
#define FUNCTION_SIZE_MAX (256 << 10)

/* Of two names for one address, the one that is listed first comes last, and so has the size. */
static int compare_symbols(const void *left, const void *right)
{
	const struct kallsym *a = left, *b = right;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	return a->name < b->name ? 1 : -1;
}

/* As in "ffffffffc0001000 t name\t[module]". The size is 1 for a function. */
static bool parse_line(char *line, struct kallsym *symbol)
{
	char *rest, *module;

	*symbol = (struct kallsym){ strtoull(line, &rest, 16) };
	if (!symbol->start || rest[0] != ' ' || !rest[1] || rest[2] != ' ' || !rest[3])
		return false;
	symbol->size = !!strchr("tTwW", rest[1]);
	symbol->name = rest + 3;
	module = strchr(symbol->name, '\t');
	if (module) {
		*module++ = '\0';
		module[strcspn(module, "]")] = '\0';
		symbol->module = *module == '[' && module[1] ? module + 1 : NULL;
	}
	/* ARM marks code and data with names such as $x. */
	return *symbol->name && *symbol->name != '$';
}

static void read_symbols(struct kallsyms *kallsyms)
{
	char *rest = kallsyms->text = dat_file_text(kallsyms->file, DAT_KALLSYMS);
	struct kallsym symbol;

	kallsyms->is_read = true;
	for (char *line; (line = strsep(&rest, "\n"));) {
		if (!parse_line(line, &symbol))
			continue;
		/* With a symbol left out, its addresses would get the name of the one before. */
		if (array_grow(&kallsyms->items, kallsyms->count, sizeof(symbol))) {
			kallsyms->count = 0;
			return;
		}
		kallsyms->items[kallsyms->count++] = symbol;
	}
	if (kallsyms->count)
		qsort(kallsyms->items, kallsyms->count, sizeof(symbol), compare_symbols);
	for (size_t i = 0; i < kallsyms->count; i++) {
		struct kallsym *at = &kallsyms->items[i];
		u64 size = i + 1 < kallsyms->count ? at[1].start - at->start : 0;

		at->size = at->size && size <= FUNCTION_SIZE_MAX ? size : 0;
	}
}

const struct kallsym *kallsyms_use(struct kallsyms *kallsyms, u64 address)
{
	struct kallsym *found;

	if (!kallsyms->is_read)
		read_symbols(kallsyms);
	if (!kallsyms->count)
		return NULL;
	found = kallsyms->items;
	for (size_t left = kallsyms->count; left > 1; left -= left / 2)
		if (found[left / 2].start <= address)
			found += left / 2;
	if (address - found->start >= found->size)
		return NULL;
	found->is_used = true;
	return found;
}

static int add_symbol(struct symbols *symbols, const struct kallsym *from)
{
	const struct symbol_object module = { from->module ?: "kernel", .in_kernel = true };
	const struct symbol symbol = { symbols_add_object(symbols, &module), from->start,
				       from->size, from->name };

	return symbol.object ? symbols_add(symbols, &symbol) : -ENOMEM;
}

int kallsyms_store(const struct kallsyms *kallsyms)
{
	CLEANUP(symbols_free) struct symbols *symbols = NULL;
	size_t size;
	char *text;

	if (!kallsyms->count)
		return 0;
	symbols = symbols_new();
	if (!symbols)
		return -ENOMEM;
	for (size_t i = 0; i < kallsyms->count; i++)
		if (kallsyms->items[i].is_used &&
		    add_symbol(symbols, &kallsyms->items[i]) == -ENOMEM)
			return -ENOMEM;
	if (symbols_format(symbols, &text, &size))
		return -ENOMEM;
	return import_put_file(kallsyms->file->import, SYMBOLS_PATH, text, size);
}

void kallsyms_release(struct kallsyms *kallsyms)
{
	free(kallsyms->items);
	free(kallsyms->text);
}
