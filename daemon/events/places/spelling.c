// SPDX-License-Identifier: MIT
#include "daemon/events/places/spelling.h"

#include <ctype.h>
#include <string.h>

#define OPERATOR "operator"

/* How demanglers write what users write more briefly. */
static const struct {
	const char *full, *brief;
} abbreviations[] = {
	{ "std::__cxx11::", "std::" },
	{ "std::__1::", "std::" },
	{ "std::basic_string<char,std::char_traits<char>,std::allocator<char>>", "std::string" },
	{ "std::basic_string_view<char,std::char_traits<char>>", "std::string_view" },
	{ "std::basic_ostream<char,std::char_traits<char>>", "std::ostream" },
	{ "std::basic_istream<char,std::char_traits<char>>", "std::istream" },
	{ "unsigned int", "unsigned" },
	{ "(void)", "()" },
	{ "::<", "<" },
};

static bool is_word(char c)
{
	return isalnum((u8)c) || c == '_' || (u8)c >= 0x80;
}

static void cut(char *from, const char *to)
{
	memmove(from, to, strlen(to) + 1);
}

/* Keeps only the spaces between two words, and drops tags such as [abi:cxx11]. */
static void tidy(const char *text, char out[DEMANGLED_SIZE])
{
	size_t length = 0;

	for (; *text && length < DEMANGLED_SIZE - 1; text++) {
		if (!strncmp(text, "[abi:", strlen("[abi:")) && strchr(text, ']'))
			text = strchr(text, ']');
		else if (!isspace((u8)*text))
			out[length++] = *text;
		else if (length && is_word(out[length - 1]) && is_word(text[1]))
			out[length++] = ' ';
	}
	out[length] = '\0';
	for (size_t i = 0; i < ARRAY_SIZE(abbreviations); i++) {
		const char *full = abbreviations[i].full, *brief = abbreviations[i].brief;

		for (char *at = out; (at = strstr(at, full));)
			cut(mempcpy(at, brief, strlen(brief)), at + strlen(full));
	}
}

/* The last pair of parentheses, if only qualifiers follow it; else the text's end. */
static char *find_parameters(char *text)
{
	char *at = strrchr(text, ')'), *end = strchr(text, '\0');
	int depth = 0;

	if (!at || strpbrk(at, ":>}"))
		return end;
	for (; at > text; at--) {
		depth += (*at == ')') - (*at == '(');
		if (!depth)
			break;
	}
	if (at == text || (at - text >= strlen(OPERATOR) && at[1] == ')' &&
			   !strncmp(at - strlen(OPERATOR), OPERATOR, strlen(OPERATOR))))
		return end;
	return at;
}

static bool is_operator_at(const char *name, const char *at)
{
	return (at == name || !is_word(at[-1])) && !strncmp(at, OPERATOR, strlen(OPERATOR)) &&
	       !is_word(at[strlen(OPERATOR)]);
}

/* Drops arguments of templates. Rust's "<Type as Trait>::method" becomes "Type::method". */
static void make_bare(const char *name, char *out)
{
	int depth = 0;

	for (const char *at = name + (*name == '<'); *at; at++) {
		if (!depth && is_operator_at(name, at)) {
			size_t length = strlen(OPERATOR) + strspn(at + strlen(OPERATOR), "<>=-");

			/* In "operator<<<int>", the last bracket is the template's. */
			length -= at[length - 1] == '<' && is_word(at[length]);
			out = mempcpy(out, at, length);
			at += length - 1;
		} else if (*at == '<' || (!depth && !strncmp(at, " as ", strlen(" as ")))) {
			depth++;
		} else if (*at == '>' && at[-1] != '-') {
			depth -= depth > 0;
		} else if (!depth) {
			*out++ = *at;
		}
	}
	*out = '\0';
}

static void split(const char *text, struct spelling *spelling)
{
	char *parameters;

	tidy(text, spelling->name);
	parameters = find_parameters(spelling->name);
	memcpy(spelling->parameters, parameters, strlen(parameters) + 1);
	*parameters = '\0';
}

void spelling_of_typed(const char *text, struct spelling *spelling)
{
	split(text + strspn(text, ":>"), spelling);
	make_bare(spelling->name, spelling->bare);
}

bool spelling_of_symbol(const char *symbol, struct spelling *spelling)
{
	char buffer[DEMANGLED_SIZE];

	if (demangle(symbol, DEMANGLE_PARAMETERS, buffer) != buffer)
		return false;
	split(buffer, spelling);
	/* Unlike the other form, this one never starts with the type of a result. */
	tidy(demangle(symbol, DEMANGLE_NAME, buffer), spelling->name);
	if (*spelling->name == '>')
		return false;
	make_bare(spelling->name, spelling->bare);
	return true;
}

static const char *skip_const(const char *text)
{
	text += *text == ' ';
	if (!strncmp(text, "const", strlen("const")) && !is_word(text[strlen("const")]))
		return skip_const(text + strlen("const"));
	return text;
}

/* Users write "const char *" for "char const*", and leave out a method's own "const". */
static bool is_same_but_for_const(const char *a, const char *b)
{
	for (;; a++, b++) {
		a = skip_const(a);
		b = skip_const(b);
		if (*a != *b || !*a)
			return *a == *b;
	}
}

static bool ends_with_scope(const char *name, const char *end)
{
	size_t length = strlen(name), wanted = strlen(end);

	return length > wanted + 2 && !strcmp(name + length - wanted, end) &&
	       !strncmp(name + length - wanted - 2, "::", 2);
}

enum likeness spelling_compare(const struct spelling *typed, const struct spelling *known)
{
	const char *name = strcmp(typed->name, typed->bare) ? known->name : known->bare;
	bool is_whole = !strcmp(name, typed->name);

	if (!is_whole && !ends_with_scope(name, typed->name))
		return LIKE_NOT;
	if (!*typed->parameters || !strcmp(typed->parameters, known->parameters))
		return is_whole ? LIKE_SAME : LIKE_END;
	if (is_same_but_for_const(typed->parameters, known->parameters))
		return is_whole ? LIKE_LOOSE : LIKE_LOOSE_END;
	return LIKE_NOT;
}

void spelling_clue(const struct spelling *typed, char clue[DEMANGLED_SIZE])
{
	const char *end = strchr(typed->bare, '\0'), *start = end;

	while (start > typed->bare && (isalnum((u8)start[-1]) || start[-1] == '_'))
		start--;
	/* Operators have codes, and so have the best known classes of the standard library. */
	if (strstr(typed->bare, OPERATOR) || !strncmp(typed->bare, "std::", strlen("std::")))
		start = end;
	memcpy(clue, start, end - start + 1);
}
