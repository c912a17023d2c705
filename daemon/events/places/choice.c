// SPDX-License-Identifier: MIT
#include "daemon/events/places/choice.h"

#include "consumer/base/array.h"
#include "daemon/events/places/code/program.h"

/* A symbol's own name is a better match than any spelling. */
#define LIKE_SYMBOL (LIKE_SAME + 1)

struct matcher {
	const char *name;
	struct spelling typed, known;
	char clue[DEMANGLED_SIZE];
	int best; /* how like the name all of `choice` is */
	bool overflowed;
	struct choice *choice;
	struct nearest nearest;
};

/* What compilers add to the names of their copies. Where there are several, the last row counts. */
static const struct {
	const char *suffix;
	enum copy_kind kind;
} suffixes[] = {
	{ ".lto_priv.", COPY_RENAMED },
	{ ".llvm.", COPY_RENAMED },
	{ ".__uniq.", COPY_RENAMED },
	{ ".localalias", COPY_RENAMED },
	{ ".constprop.", COPY_SPECIALISED },
	{ ".specialized.", COPY_SPECIALISED },
	{ ".isra.", COPY_REDUCED },
	{ ".argelim", COPY_REDUCED },
	{ ".argprom", COPY_REDUCED },
	{ ".part.", COPY_PIECE },
	{ ".cold", COPY_PIECE },
};

/* Gives the symbol of the function that this one was made from. */
static enum copy_kind find_original(const char *symbol, char original[DEMANGLED_SIZE])
{
	enum copy_kind kind = COPY_NOT;
	size_t length = strnlen(symbol, DEMANGLED_SIZE - 1);
	const char *dot = strchr(symbol, '.');

	for (size_t i = 0; dot && i < ARRAY_SIZE(suffixes); i++) {
		const char *found = strstr(dot, suffixes[i].suffix);

		if (!found)
			continue;
		kind = suffixes[i].kind;
		if (found - symbol < length)
			length = found - symbol;
	}
	*(char *)mempcpy(original, symbol, length) = '\0';
	return kind;
}

/* Thunks, guards and the like are named after a function, but are not it. */
static bool spell(const char *symbol, struct spelling *spelling)
{
	if (!strncmp(symbol, "_ZT", 3) || !strncmp(symbol, "_ZG", 3))
		return false;
	return spelling_of_symbol(symbol, spelling);
}

static void empty(struct choice *choice)
{
	while (choice->count)
		free(choice->items[--choice->count].symbol);
}

void cleanup_choice(struct choice *choice)
{
	empty(choice);
	free(choice->items);
}

static int keep(struct matcher *matcher, const struct binary_symbol *symbol, enum copy_kind copy)
{
	struct choice *choice = matcher->choice;
	struct chosen chosen = { NULL, symbol->offset, symbol->size, symbol->indirect, copy };

	for (size_t i = 0; i < choice->count; i++)
		if (choice->items[i].offset == symbol->offset)
			return 0;
	if (choice->count == CHOICE_MAX) {
		matcher->overflowed = true;
		return 0;
	}
	if (array_grow(&choice->items, choice->count, sizeof(chosen)))
		return -ENOMEM;
	chosen.symbol = strdup(symbol->name);
	if (!chosen.symbol)
		return -ENOMEM;
	choice->items[choice->count++] = chosen;
	return 0;
}

static int consider(const struct binary_symbol *symbol, void *context)
{
	struct matcher *matcher = context;
	char original[DEMANGLED_SIZE];
	int likeness = LIKE_NOT;
	enum copy_kind copy;

	if (!strstr(symbol->name, matcher->clue))
		return 0;
	copy = find_original(symbol->name, original);
	if (!strcmp(symbol->name, matcher->name)) {
		likeness = LIKE_SYMBOL;
		copy = COPY_NOT;
	} else if (!strcmp(original, matcher->name)) {
		likeness = LIKE_SYMBOL;
	} else if (spell(original, &matcher->known)) {
		likeness = spelling_compare(&matcher->typed, &matcher->known);
	}
	if (likeness == LIKE_NOT || likeness < matcher->best)
		return 0;
	if (likeness > matcher->best) {
		empty(matcher->choice);
		matcher->overflowed = false;
	}
	matcher->best = likeness;
	return keep(matcher, symbol, copy);
}

static int gather(struct search *search, struct matcher *matcher)
{
	int ret = binary_for_each(search->program->binary, consider, matcher);

	if (ret)
		return error_errno(search->error, ret, "cannot read %s", search->program->name);
	return 0;
}

const char *chosen_name(const struct chosen *chosen, char buffer[DEMANGLED_SIZE])
{
	if (!chosen->symbol) {
		snprintf(buffer, DEMANGLED_SIZE, "0x%llx", chosen->offset);
		return buffer;
	}
	if (chosen->copy > COPY_RENAMED)
		return chosen->symbol;
	return demangle(chosen->symbol, DEMANGLE_PARAMETERS, buffer);
}

int choice_offer(const struct choice *choice, struct error *error)
{
	char list[480] = "", name[DEMANGLED_SIZE], item[DEMANGLED_SIZE + 32];

	for (size_t i = 0; i < choice->count; i++) {
		snprintf(item, sizeof(item), "%s at 0x%llx", chosen_name(&choice->items[i], name),
			 choice->items[i].offset);
		list_choice(list, sizeof(list), item);
	}
	return error_remedy(error, "name one, or its offset: %s", list);
}

static int offer_name(const struct binary_symbol *symbol, void *context)
{
	struct matcher *matcher = context;
	const char *bare = matcher->known.bare, *last;

	if (!spell(symbol->name, &matcher->known)) {
		nearest_offer(&matcher->nearest, symbol->name);
		return 0;
	}
	last = strrchr(bare, ':');
	nearest_offer_as(&matcher->nearest, last && !strchr(matcher->name, ':') ? last + 1 : bare,
			 bare);
	return 0;
}

static int refuse_unknown(struct search *search, struct matcher *matcher)
{
	int ret;

	/* Perhaps only the parameters or a template's arguments are wrong. */
	*matcher->typed.parameters = '\0';
	memcpy(matcher->typed.name, matcher->typed.bare, DEMANGLED_SIZE);
	ret = gather(search, matcher);
	if (ret)
		return ret;
	error_usage(search->error, "%s has no function '%s'", search->program->name, matcher->name);
	if (matcher->choice->count)
		return choice_offer(matcher->choice, search->error);
	matcher->nearest.typed = matcher->typed.bare;
	binary_for_each(search->program->binary, offer_name, matcher);
	return nearest_remedy(&matcher->nearest, "it may be stripped or inlined, or be a library's",
			      search->error);
}

/* Whether the chosen functions differ in their names, and in their parameters. */
static void compare_chosen(struct matcher *matcher, bool *names, bool *parameters)
{
	struct spelling *first = &matcher->typed, *other = &matcher->known;
	char original[DEMANGLED_SIZE];

	*names = *parameters = false;
	for (size_t i = 0; i < matcher->choice->count; i++) {
		find_original(matcher->choice->items[i].symbol, original);
		if (!spell(original, i ? other : first))
			return;
		*names |= i && strcmp(first->bare, other->bare);
		*parameters |= i && strcmp(first->parameters, other->parameters);
	}
}

/* A copy's registers are not those that the user's arguments were written for. */
static bool is_left_out(const struct search *search, const struct chosen *chosen)
{
	return chosen->copy == COPY_PIECE ||
	       (chosen->copy >= COPY_SPECIALISED && *search->probe.arguments);
}

static int drop_copies(struct search *search, struct choice *choice, const char *name)
{
	size_t kept = 0;

	for (size_t i = 0; i < choice->count; i++)
		kept += !is_left_out(search, &choice->items[i]);
	if (!kept) {
		error_usage(search->error,
			    "%s has %s only in pieces, or in copies with other parameters",
			    search->program->name, name);
		return choice_offer(choice, search->error);
	}
	kept = 0;
	for (size_t i = 0; i < choice->count; i++) {
		struct chosen chosen = choice->items[i];

		if (!is_left_out(search, &chosen)) {
			choice->items[kept++] = chosen;
			continue;
		}
		if (!strstr(chosen.symbol, ".cold"))
			search_remark(search, "%s misses calls that go straight to the copy %s",
				      search->event, chosen.symbol);
		free(chosen.symbol);
	}
	choice->count = kept;
	return 0;
}

static int compare_offsets(const void *left, const void *right)
{
	const struct chosen *a = left, *b = right;

	return (a->offset > b->offset) - (a->offset < b->offset);
}

int choice_make(struct search *search, const char *name, struct choice *choice)
{
	CLEANUP(free) struct matcher *matcher = calloc(1, sizeof(*matcher));
	bool names_differ, parameters_differ;
	int ret;

	if (!matcher)
		return error_no_memory(search->error);
	matcher->name = name;
	matcher->choice = choice;
	spelling_of_typed(name, &matcher->typed);
	spelling_clue(&matcher->typed, matcher->clue);
	ret = gather(search, matcher);
	if (ret)
		return ret;
	if (!choice->count)
		return refuse_unknown(search, matcher);
	if (matcher->overflowed)
		return error_set(search->error, -E2BIG, "%s has more than %d functions called %s",
				 search->program->name, CHOICE_MAX, name);
	qsort(choice->items, choice->count, sizeof(*choice->items), compare_offsets);
	compare_chosen(matcher, &names_differ, &parameters_differ);
	if (names_differ || (parameters_differ && *search->probe.arguments)) {
		error_usage(search->error, "%s has several functions called %s%s",
			    search->program->name, name,
			    names_differ ? "" : ", whose parameters differ");
		return choice_offer(choice, search->error);
	}
	return drop_copies(search, choice, name);
}
