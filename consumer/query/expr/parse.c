// SPDX-License-Identifier: MIT
/*
 *	or    = and { "||" and }
 *	and   = unary { "&&" unary }
 *	unary = "!" unary | "(" or ")" | EVENT | FIELD [ "&" VALUE ] [ RELATION VALUE ]
 */
#include <ctype.h>
#include <stdint.h>
#include <strings.h>
#include <sys/param.h>

#include "consumer/base/text/value.h"
#include "consumer/query/expr/internal.h"

#define SPECIAL "()!&|=<>~\"'"
#define SHOWN_BEFORE 60
#define SHOWN_AFTER 30

struct parser {
	struct expr *expr;
	const char *at;
	unsigned int depth;
	struct error *error;
};

int expr_point(const char *text, u32 at, struct error *error)
{
	u32 start = at > SHOWN_BEFORE ? at - SHOWN_BEFORE : 0, column = 1, indent = 0;
	char line[SHOWN_BEFORE + SHOWN_AFTER + 1], remedy[sizeof(error->remedy)];

	if (!error)
		return -EINVAL;
	for (u32 i = 0; i < at; i++) {
		bool starts_character = (text[i] & 0xc0) != 0x80;

		column += starts_character;
		indent += starts_character && i >= start;
	}
	snprintf(line, sizeof(line), "%s", text + start);
	for (char *c = line; *c; c++)
		*c = iscntrl((unsigned char)*c) ? ' ' : *c;
	memcpy(remedy, error->remedy, sizeof(remedy));
	error_describe_remedy(error, "%s\n%*s^%s%s", line, (int)indent, "", *remedy ? "\n" : "",
			      remedy);
	return error_prefix(error, "column %u", column);
}

static void free_node(struct expr_node *node)
{
	if (!node)
		return;
	free_node(node->left);
	free_node(node->right);
	free(node->name.text);
	free(node->mask.text);
	free(node->value.text);
	free(node);
}

void expr_free(struct expr *expr)
{
	if (!expr)
		return;
	free_node(expr->root);
	free(expr->text);
	free(expr);
}

static int fail(struct parser *parser, const char *cause, const char *remedy)
{
	error_usage(parser->error, "%s", cause);
	error_describe_remedy(parser->error, "%s", remedy);
	return expr_point(parser->expr->text, parser->at - parser->expr->text, parser->error);
}

static void skip_space(struct parser *parser)
{
	while (isspace((unsigned char)*parser->at))
		parser->at++;
}

static bool is_word_end(char c)
{
	return !c || isspace((unsigned char)c) || strchr(SPECIAL, c);
}

static bool take(struct parser *parser, const char *token)
{
	size_t length = strlen(token);

	skip_space(parser);
	if (strncasecmp(parser->at, token, length) ||
	    (isalpha((unsigned char)*token) && !is_word_end(parser->at[length])))
		return false;
	parser->at += length;
	return true;
}

/* A backslash keeps the quote after it, and otherwise stays, for globs. */
static int take_quoted(struct parser *parser, char *out)
{
	const char *at = parser->at;
	char quote = *at++;

	for (; *at != quote; at++) {
		if (!*at)
			return fail(parser, "this string has no end", "add the closing quote");
		at += *at == '\\' && at[1] == quote;
		*out++ = *at;
	}
	parser->at = at + 1;
	return 0;
}

/* Flags are one word, with or without spaces and parentheses: O_CREAT | O_EXCL. */
static void take_bare(struct parser *parser, char *out, bool is_value)
{
	for (;;) {
		while (!is_word_end(*parser->at))
			*out++ = *parser->at++;
		skip_space(parser);
		if (!is_value || parser->at[0] != '|' || parser->at[1] == '|')
			return;
		*out++ = *parser->at++;
		skip_space(parser);
	}
}

static int take_word(struct parser *parser, struct expr_word *word, bool is_value)
{
	bool enclosed = is_value && take(parser, "(");
	int ret = 0;

	skip_space(parser);
	word->at = parser->at - parser->expr->text;
	word->text = calloc(1, strlen(parser->at) + 1);
	if (!word->text)
		return error_no_memory(parser->error);
	if (value_check_quotes(parser->at, parser->error))
		return expr_point(parser->expr->text, word->at, parser->error);
	if (is_value && (*parser->at == '"' || *parser->at == '\''))
		ret = take_quoted(parser, word->text);
	else if (is_word_end(*parser->at))
		return fail(parser,
			    is_value ? "a value is missing" : "a field or an event is missing", "");
	else
		take_bare(parser, word->text, is_value);

	if (!ret && strlen(word->text) >= RUBATO_GLOB_MAX) {
		parser->at = parser->expr->text + word->at;
		return fail(parser, "this is longer than 255 bytes", "shorten it with a glob");
	}
	if (!ret && enclosed && !take(parser, ")"))
		return fail(parser, "')' is missing", "");
	return ret;
}

static int take_comparison(struct parser *parser, struct expr_node *leaf)
{
	static const struct {
		const char *token;
		enum expr_relation relation;
	} relations[] = {
		{ "==", EXPR_EQUAL },	      { "=~", EXPR_EQUAL },
		{ "=", EXPR_EQUAL },	      { "~", EXPR_EQUAL },
		{ "!=", EXPR_UNEQUAL },	      { "!~", EXPR_UNEQUAL },
		{ "<=", EXPR_LESS_OR_EQUAL }, { ">=", EXPR_GREATER_OR_EQUAL },
		{ "<", EXPR_LESS },	      { ">", EXPR_GREATER },
	};

	for (size_t i = 0; i < ARRAY_SIZE(relations); i++) {
		if (take(parser, relations[i].token)) {
			leaf->kind = EXPR_TEST;
			leaf->relation = relations[i].relation;
			return take_word(parser, &leaf->value, true);
		}
	}
	return 0;
}

/* Only a field has one. In an event's name, brackets belong to the glob. */
static int take_index(struct parser *parser, struct expr_node *leaf)
{
	char *bracket = strchr(leaf->name.text, '['), *end;
	unsigned long index;

	if (!bracket || leaf->kind != EXPR_TEST)
		return 0;
	index = strtoul(bracket + 1, &end, 10);
	if (!isdigit((unsigned char)bracket[1]) || strcmp(end, "]")) {
		parser->at = parser->expr->text + leaf->name.at + (bracket - leaf->name.text);
		return fail(parser, "this is no index", "write a number from 0 up, as in args[0]");
	}
	*bracket = '\0';
	leaf->is_indexed = true;
	leaf->index = MIN(index, UINT16_MAX);
	return 0;
}

static int parse_leaf(struct parser *parser, struct expr_node *leaf)
{
	struct expr *expr = parser->expr;
	int ret;

	skip_space(parser);
	if (expr->leaf_count == EXPR_LEAVES_MAX)
		return fail(parser, "an expression has at most 64 tests", "");
	leaf->leaf = expr->leaf_count;
	expr->leaves[expr->leaf_count++] = leaf;
	ret = take_word(parser, &leaf->name, false);
	if (!ret && parser->at[0] == '&' && parser->at[1] != '&') {
		parser->at++;
		leaf->kind = EXPR_TEST;
		ret = take_word(parser, &leaf->mask, true);
	}
	if (!ret)
		ret = take_comparison(parser, leaf);
	return ret ?: take_index(parser, leaf);
}

static int parse_chain(struct parser *parser, enum expr_kind kind, struct expr_node **node);

static int parse_enclosed(struct parser *parser, struct expr_node **node)
{
	int ret = parse_chain(parser, EXPR_OR, node);

	if (!ret && !take(parser, ")"))
		return fail(parser, "')' is missing", "");
	/* As C needs it written: (flags & 3) == 1. */
	if (!ret && (*node)->kind == EXPR_TEST && (*node)->relation == EXPR_ANY_BIT)
		return take_comparison(parser, *node);
	return ret;
}

/* On failure too, what has been made hangs from *node. */
static int parse_unary(struct parser *parser, struct expr_node **node)
{
	bool encloses = take(parser, "(");
	int ret;

	if (++parser->depth > EXPR_DEPTH_MAX)
		return fail(parser, "an expression nests at most 32 deep", "");
	if (encloses) {
		ret = parse_enclosed(parser, node);
	} else if (!(*node = calloc(1, sizeof(**node)))) {
		ret = error_no_memory(parser->error);
	} else if (take(parser, "!") || take(parser, "not")) {
		(*node)->kind = EXPR_NOT;
		ret = parse_unary(parser, &(*node)->left);
	} else {
		ret = parse_leaf(parser, *node);
	}
	parser->depth--;
	return ret;
}

static int parse_link(struct parser *parser, enum expr_kind kind, struct expr_node **node)
{
	return kind == EXPR_OR ? parse_chain(parser, EXPR_AND, node) : parse_unary(parser, node);
}

static int parse_chain(struct parser *parser, enum expr_kind kind, struct expr_node **node)
{
	int ret = parse_link(parser, kind, node);

	while (!ret && (take(parser, kind == EXPR_OR ? "||" : "&&") ||
			take(parser, kind == EXPR_OR ? "or" : "and"))) {
		struct expr_node *joined = calloc(1, sizeof(*joined));

		if (!joined)
			return error_no_memory(parser->error);
		joined->kind = kind;
		joined->left = *node;
		*node = joined;
		ret = parse_link(parser, kind, &joined->right);
	}
	return ret;
}

int expr_parse(const char *text, struct expr **out, struct error *error)
{
	CLEANUP(expr_free) struct expr *expr = calloc(1, sizeof(*expr));
	struct parser parser = { .expr = expr, .error = error };
	int ret;

	if (strlen(text) > EXPR_LENGTH_MAX)
		return error_usage(error, "an expression has at most %d bytes", EXPR_LENGTH_MAX);
	if (!expr || !(expr->text = strdup(text)))
		return error_no_memory(error);
	parser.at = expr->text;
	ret = parse_chain(&parser, EXPR_OR, &expr->root);
	if (ret)
		return ret;
	skip_space(&parser);
	if (*parser.at == ')')
		return fail(&parser, "this ')' closes nothing", "");
	if (*parser.at)
		return fail(&parser, "'&&' or '||' is missing",
			    "put a value with spaces in quotes");
	*out = TAKE(expr);
	return 0;
}
