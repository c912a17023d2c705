// SPDX-License-Identifier: MIT
/* Finds the tests that could never pass because something in them is mistyped. */
#include <bsd/string.h>

#include "consumer/format/schema/pattern.h"
#include "consumer/query/expr/internal.h"

#define LIST_SIZE 280

struct classes {
	const struct schema_class *const *items;
	size_t count;
};

static int check_event(const struct expr_node *leaf, struct classes classes, struct error *error)
{
	struct nearest nearest = { .typed = leaf->name.text };
	bool is_field = false;
	struct expr_test test;

	for (size_t i = 0; i < classes.count; i++)
		if (pattern_matches(leaf->name.text, classes.items[i]->name))
			return 0;
	for (size_t i = 0; i < classes.count; i++) {
		pattern_offer(&nearest, classes.items[i]->name);
		is_field |= !!expr_find_field(leaf->name.text, classes.items[i], &test);
	}
	if (is_field) {
		error_usage(error, "the field %s is compared to nothing", leaf->name.text);
		return error_remedy(error, "write something like %s != 0", leaf->name.text);
	}
	error_usage(error, "none of the events here matches '%s'", leaf->name.text);
	return nearest_remedy(&nearest, "select it with -e", error);
}

void field_list_add(char *list, size_t size, const char *name)
{
	char item[SCHEMA_NAME_MAX + 3];

	snprintf(item, sizeof(item), " %s,", name);
	if (strstr(list, item) || strstr(list, "..."))
		return;
	strlcat(list, strlen(list) + strlen(item) + sizeof(" ...,") < size ? item : " ...,", size);
}

static bool names_events(const struct expr *expr, const struct schema_class *class)
{
	for (u32 i = 0; i < expr->leaf_count; i++)
		if (expr->leaves[i]->kind == EXPR_EVENT &&
		    (!class || pattern_matches(expr->leaves[i]->name.text, class->name)))
			return true;
	return false;
}

/* Lists the fields of the events that the expression names, or of all, the likeliest first. */
static int refuse_field(const struct expr *expr, const struct expr_node *leaf,
			struct classes classes, struct error *error)
{
	struct nearest nearest = { .typed = leaf->name.text };
	char list[LIST_SIZE] = "";

	for (int pass = 0; pass < 2; pass++) {
		for (unsigned int i = 0; i < nearest.count; i++)
			field_list_add(list, LIST_SIZE, nearest.best[i].name);
		/* From the last: the marks, which every trace has, come first. */
		for (size_t i = classes.count; i-- > 0;) {
			const struct schema_class *class = classes.items[i];

			if (names_events(expr, NULL) && !names_events(expr, class))
				continue;
			for (u32 f = 0; f < class->field_count; f++)
				pass ? field_list_add(list, LIST_SIZE, class->fields[f].name) :
				       nearest_offer(&nearest, class->fields[f].name);
		}
	}
	error_usage(error, "no event here has a field '%s'", leaf->name.text);
	if (!strcasecmp(leaf->name.text, "duration"))
		return error_remedy(
			error,
			"spans have one: name the kind, as in 'span:syscall && duration > 5ms'");
	return error_remedy(error, "the fields are%s and cpu, tid, pid, comm, cgroup", list);
}

/* What the names of events alone decide. */
static enum expr_outcome outcome_by_name(const struct expr_node *node,
					 const struct schema_class *class)
{
	enum expr_outcome left, right, decisive = node->kind == EXPR_OR ? EXPR_TRUE : EXPR_FALSE;

	if (node->kind == EXPR_TEST)
		return EXPR_DEPENDS;
	if (node->kind == EXPR_EVENT)
		return pattern_matches(node->name.text, class->name) ? EXPR_TRUE : EXPR_FALSE;
	left = outcome_by_name(node->left, class);
	if (node->kind == EXPR_NOT)
		return left == EXPR_DEPENDS ? left : left == EXPR_TRUE ? EXPR_FALSE : EXPR_TRUE;
	right = outcome_by_name(node->right, class);
	if (left == decisive || right == decisive)
		return decisive;
	return left == right ? left : EXPR_DEPENDS;
}

/* Whether the leaf is below the node, and could sway it for an event of this class. */
static bool matters(const struct expr_node *leaf, const struct expr_node *node,
		    const struct schema_class *class)
{
	if (!node || node == leaf)
		return node;
	return (matters(leaf, node->left, class) || matters(leaf, node->right, class)) &&
	       outcome_by_name(node, class) == EXPR_DEPENDS;
}

/* The higher, the more likely it is that the user meant this field. */
static int likelihood(const struct schema_field *field, int refusal)
{
	return 1 + 2 * (refusal == EXPR_NEVER) + !!field->table;
}

/* Returns 1 if no class has the field. With `picky`, only of those for which the leaf matters. */
static int check_among(const struct expr *expr, const struct expr_node *leaf,
		       struct classes classes, bool picky, u32 *at, struct error *error)
{
	const struct schema_class *unsuited = NULL;
	struct expr_test test;
	int best = 0;

	for (size_t i = 0; i < classes.count; i++) {
		const struct schema_class *class = classes.items[i];
		const struct schema_field *field = expr_find_subject(leaf, class, &test);
		int ret;

		if (!field || (picky && !matters(leaf, expr->root, class)))
			continue;
		ret = expr_bind(leaf, field, &test, at, NULL);
		if (ret >= 0)
			return 0;
		if (likelihood(field, ret) > best) {
			best = likelihood(field, ret);
			unsuited = class;
		}
	}
	if (!unsuited)
		return 1;
	return expr_bind(leaf, expr_find_subject(leaf, unsuited, &test), &test, at, error);
}

static int check_test(const struct expr *expr, const struct expr_node *leaf, struct classes classes,
		      u32 *at, struct error *error)
{
	int ret = check_among(expr, leaf, classes, true, at, error);

	if (ret > 0)
		ret = check_among(expr, leaf, classes, false, at, error);
	return ret > 0 ? refuse_field(expr, leaf, classes, error) : ret;
}

int expr_check(const struct expr *expr, const struct schema_class *const *items, size_t count,
	       struct error *error)
{
	const struct classes classes = { items, count };

	for (u32 i = 0; i < expr->leaf_count; i++) {
		const struct expr_node *leaf = expr->leaves[i];
		u32 at = leaf->name.at;

		if (leaf->kind == EXPR_EVENT ? check_event(leaf, classes, error) :
					       check_test(expr, leaf, classes, &at, error))
			return expr_point(expr->text, at, error);
	}
	return 0;
}
