// SPDX-License-Identifier: MIT
/*
 * libdw finds a unit only by .debug_aranges, which Clang does not write, and searches all of it for
 * each address. So this keeps the ranges of the units, and of the functions of each that it enters.
 */
#include "consumer/read/symbols/debug/lines.h"

#include <dwarf.h>

#include "consumer/read/symbols/ranges.h"

#define NESTING_MAX 256

struct scope {
	Dwarf_Die die;
	struct scope *next; /* in the list that owns it */
	bool entered; /* for a unit */
};

struct lines {
	struct ranges units;
	struct ranges functions;
	struct scope *scopes;
};

/* A linker leaves the code that it has dropped at address 0. */
static void add_scope(struct lines *lines, struct ranges *ranges, Dwarf_Die *die)
{
	struct scope *scope = NULL;
	Dwarf_Addr base, start, end;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
		if (!start || end <= start)
			continue;
		if (!scope) {
			scope = malloc(sizeof(*scope));
			if (!scope)
				return;
			*scope = (struct scope){ *die, lines->scopes };
			lines->scopes = scope;
		}
		ranges_add(ranges, &(struct range){ start, end - start, scope });
	}
}

struct lines *lines_new(Dwarf *dwarf)
{
	struct lines *lines = calloc(1, sizeof(*lines));
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;

	while (lines && !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL))
		add_scope(lines, &lines->units, &die);
	return lines;
}

/* They may be in namespaces, in classes, and in other functions. */
static void add_functions(struct lines *lines, Dwarf_Die *unit)
{
	Dwarf_Die path[NESTING_MAX];
	int depth = dwarf_child(unit, path) ? -1 : 0;
	void *last = NULL;

	/* In a sound file each entry lies after the one before. */
	while (depth >= 0 && path[depth].addr > last) {
		last = path[depth].addr;
		if (dwarf_tag(&path[depth]) == DW_TAG_subprogram)
			add_scope(lines, &lines->functions, &path[depth]);
		if (depth + 1 < NESTING_MAX && !dwarf_child(&path[depth], &path[depth + 1])) {
			depth++;
			continue;
		}
		while (depth >= 0 && dwarf_siblingof(&path[depth], &path[depth]))
			depth--;
	}
}

/* Moves on to the block or inlined call within it that holds the address. */
static bool descend(Dwarf_Die *scope, u64 address)
{
	Dwarf_Die child;

	for (int end = dwarf_child(scope, &child); !end; end = dwarf_siblingof(&child, &child)) {
		if (dwarf_tag(&child) != DW_TAG_subprogram && dwarf_haspc(&child, address) > 0) {
			*scope = child;
			return true;
		}
	}
	return false;
}

static const char *string_of(Dwarf_Die *die, int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static const char *name_of(Dwarf_Die *function)
{
	const char *name = string_of(function, DW_AT_linkage_name);

	if (!name)
		name = string_of(function, DW_AT_MIPS_linkage_name);
	return name ?: string_of(function, DW_AT_name);
}

static void place_call(Dwarf_Die *unit, Dwarf_Die *call, struct source_place *place)
{
	Dwarf_Attribute attribute;
	Dwarf_Word file, line;
	Dwarf_Files *files;

	if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &file) ||
	    dwarf_getsrcfiles(unit, &files, NULL))
		return;
	place->file = dwarf_filesrc(files, file, NULL, NULL);
	if (place->file && !dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line))
		place->line = line;
}

static void place_instruction(Dwarf_Die *unit, u64 address, struct source_place *place)
{
	Dwarf_Line *line = dwarf_getsrc_die(unit, address);
	int number;

	if (!line || dwarf_lineno(line, &number))
		return;
	place->file = dwarf_linesrc(line, NULL, NULL);
	if (place->file)
		place->line = number;
}

/* The inlined calls that lead to the address, the outermost first. */
static size_t find_calls(struct lines *lines, u64 address, Dwarf_Die calls[LINES_PLACES_MAX - 1])
{
	const struct scope *function = ranges_find(&lines->functions, address);
	size_t count = 0;
	Dwarf_Die scope;

	if (!function)
		return 0;
	scope = function->die;
	for (int i = 0; i < NESTING_MAX && count < LINES_PLACES_MAX - 1; i++) {
		if (!descend(&scope, address))
			break;
		if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine)
			calls[count++] = scope;
	}
	return count;
}

size_t lines_find(struct lines *lines, u64 address, struct source_place places[LINES_PLACES_MAX],
		  const char **folder)
{
	struct scope *unit = ranges_find(&lines->units, address);
	Dwarf_Die calls[LINES_PLACES_MAX - 1];
	size_t count;

	places[0] = (struct source_place){ 0 };
	if (!unit)
		return 1;
	if (!unit->entered)
		add_functions(lines, &unit->die);
	unit->entered = true;
	*folder = string_of(&unit->die, DW_AT_comp_dir);
	place_instruction(&unit->die, address, &places[0]);
	count = find_calls(lines, address, calls);
	for (size_t i = 0; i < count; i++) {
		Dwarf_Die *call = &calls[count - 1 - i];

		places[i].function = name_of(call);
		places[i].inlined = true;
		places[i + 1] = (struct source_place){ 0 };
		place_call(&unit->die, call, &places[i + 1]);
	}
	return count + 1;
}
