// SPDX-License-Identifier: MIT
/* The patterns that make dynamic probes: KIND:TARGET ARGUMENT... */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "consumer/format/schema/pattern.h"

#define OPERATOR "operator"

/* Where a target ends, and its last two colons. Those of "::" and in brackets do not count. */
struct target {
	const char *start, *end;
	const char *last_colon, *colon_before; /* or NULL */
};

const char *const pattern_probe_kinds[] = { "kprobe", "kretprobe", "uprobe", "uretprobe", "usdt" };

int pattern_probe_kind(const char *pattern)
{
	for (int kind = 0; kind < PROBE_KINDS; kind++) {
		size_t length = strlen(pattern_probe_kinds[kind]);

		if (!strncasecmp(pattern, pattern_probe_kinds[kind], length) &&
		    pattern[length] == ':')
			return kind;
	}
	return -1;
}

static bool is_word(char c)
{
	return isalnum((unsigned char)c) || c == '_';
}

static bool starts_with_word(const char *text, const char *word)
{
	return !strncmp(text, word, strlen(word)) && !is_word(text[strlen(word)]);
}

/* Whether only a fetch argument could be the word at `text`. */
static bool is_argument(const char *text)
{
	return strcspn(text, "=$%@(\\") < strcspn(text, PATTERN_SEPARATORS) &&
	       pattern_probe_kind(text) < 0;
}

/* What starts as a path goes on to a colon, over any spaces and brackets. */
static const char *skip_path(const char *text, enum probe_kind kind)
{
	const char *end = text + strcspn(text, ":,\r\n");

	if (text[strspn(text, ".")] != '/')
		return text;
	if (*end == ':')
		return end;
	if (kind != PROBE_USDT)
		return text;
	while (isblank((unsigned char)end[-1]))
		end--;
	return end;
}

/* From the end of the word "operator", over the signs or the space that belong to it. */
static const char *skip_operator(const char *text)
{
	const char *next = text + strspn(text, " ");
	size_t signs = strspn(next, "<>=!+-*/%^&|~");

	if (!strncmp(next, ",(", 2))
		return next + 1;
	if (signs && !(*next == '%' && is_word(next[1])))
		return next + signs;
	if (is_word(*next) && strcspn(next, "=") >= strcspn(next, PATTERN_SEPARATORS "("))
		return next;
	return text;
}

/* Whether the space at `at` is one in "f (int) const &". */
static bool is_inner_space(const char *start, const char *at)
{
	const char *next = at + strspn(at, " ");

	if (*at != ' ')
		return false;
	if (*next == '(')
		return true;
	return memchr(start, ')', at - start) && !is_argument(next) &&
	       (*next == '&' || starts_with_word(next, "const") ||
		starts_with_word(next, "volatile"));
}

static void scan_user_target(enum probe_kind kind, struct target *target)
{
	const char *name = skip_path(target->start, kind), *at = name;
	unsigned int depth = 0;

	while (*at && *at != '\r' && *at != '\n') {
		size_t colons = strspn(at, ":");

		if (colons % 2 && !depth) {
			target->colon_before = target->last_colon;
			target->last_colon = at;
		}
		if (colons) {
			at += colons;
			continue;
		}
		if (!is_word(at[-1]) && starts_with_word(at, OPERATOR)) {
			at = skip_operator(at + strlen(OPERATOR));
			continue;
		}
		if (strchr("(<[{", *at))
			depth++;
		else if (depth && strchr(")>]}", *at) && strncmp(at - 1, "->", 2))
			depth--;
		else if (!depth && strchr(PATTERN_SEPARATORS, *at) && !is_inner_space(name, at))
			break;
		at++;
	}
	target->end = at;
}

static struct target scan_target(const char *pattern)
{
	enum probe_kind kind = pattern_probe_kind(pattern);
	struct target target = { strchr(pattern, ':') + 1 };

	if (kind >= PROBE_UPROBE) {
		scan_user_target(kind, &target);
		return target;
	}
	target.end = target.start + strcspn(target.start, PATTERN_SEPARATORS);
	target.last_colon = memrchr(target.start, ':', target.end - target.start);
	return target;
}

size_t pattern_probe_length(const char *text)
{
	const char *end = scan_target(text).end;

	for (;;) {
		const char *word = end + strspn(end, " \t");

		if (!is_argument(word))
			return end - text;
		end = word + strcspn(word, PATTERN_SEPARATORS);
	}
}

static void copy(char to[PATTERN_PROBE_MAX + 1], const char *prefix, const char *start,
		 const char *end)
{
	snprintf(to, PATTERN_PROBE_MAX + 1, "%s%.*s", prefix, (int)(end - start), start);
}

/* PATH:PROVIDER:NAME; or with less, PATH:NAME or PATH, unless it is an event's PROVIDER:NAME. */
static void split_usdt(const struct target *target, struct probe_parts *parts)
{
	const char *start = target->start, *end = target->end, *colon = target->last_colon;
	size_t first = (colon ?: end) - start;

	if (target->colon_before) {
		copy(parts->path, "", start, target->colon_before);
		copy(parts->name, "", target->colon_before + 1, end);
	} else if (colon && memchr(start, '/', first)) {
		copy(parts->path, "", start, colon);
		copy(parts->name, "*:", colon + 1, end);
	} else if (!colon && first && strcspn(start, "*?") >= first) {
		copy(parts->path, "", start, end);
		copy(parts->name, "*:*", end, end);
	} else {
		copy(parts->name, "", start, end);
	}
}

void pattern_probe_split(const char *pattern, struct probe_parts *parts)
{
	struct target target = scan_target(pattern);

	parts->kind = pattern_probe_kind(pattern);
	parts->arguments = target.end;
	*parts->path = '\0';
	if (parts->kind == PROBE_USDT) {
		split_usdt(&target, parts);
	} else if (target.last_colon) {
		copy(parts->path, "", target.start, target.last_colon);
		copy(parts->name, "", target.last_colon + 1, target.end);
	} else {
		copy(parts->name, "", target.start, target.end);
	}
}

void pattern_probe_name(const char *pattern, char name[PATTERN_MAX + 1])
{
	struct probe_parts parts;
	size_t length;

	pattern_probe_split(pattern, &parts);
	length = sprintf(name, "%s:", pattern_probe_kinds[parts.kind]);
	/* "::f" is f, and an event's name is printable ASCII. */
	for (const char *at = parts.name + strspn(parts.name, ":"); *at && length < PATTERN_MAX;
	     at++)
		name[length++] = *at >= ' ' && *at <= '~' ? *at : '_';
	name[length] = '\0';
}
