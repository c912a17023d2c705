// SPDX-License-Identifier: MIT
#include "consumer/query/span/shapes.h"

#include <fnmatch.h>

#include "consumer/base/array.h"

/* Far above what any kernel gives: a schema that has more is made up, and gets no more spans. */
#define SHAPES_MAX 16384
#define LINKS_MAX 8192

static bool resolve_key(const char *name, const struct schema_class *class, struct expr_test *key)
{
	const struct expr_node leaf = { EXPR_TEST, .name = { (char *)name },
					.value = { (char *)"0" }, .relation = EXPR_EQUAL };

	*key = (struct expr_test){ 0 };
	return !name || expr_resolve(&leaf, class, key) == EXPR_DEPENDS;
}

static int add_links(struct span_shapes *shapes, const struct schema_class *class, int kind)
{
	for (size_t i = 0; span_kinds[kind].edges[i].events; i++) {
		const struct span_edge *edge = &span_kinds[kind].edges[i];
		struct expr **condition = &shapes->conditions[kind][i];
		struct span_link link = { kind, edge, class };

		if (*edge->events != *class->name || fnmatch(edge->events, class->name, 0) ||
		    !resolve_key(edge->key[0], class, &link.key[0]) ||
		    !resolve_key(edge->key[1], class, &link.key[1]) ||
		    shapes->link_count == LINKS_MAX)
			continue;
		if (edge->condition && !*condition && expr_parse(edge->condition, condition, NULL))
			return -ENOMEM;
		link.condition = *condition;
		if (array_grow(&shapes->links, shapes->link_count, sizeof(link)))
			return -ENOMEM;
		shapes->links[shapes->link_count++] = link;
	}
	return 0;
}

/* "read" of sys_enter_read and sys_exit_read, "local_timer" of local_timer_entry. */
static void find_stem(const struct span_link *link, char stem[SPAN_STEM_SIZE])
{
	const char *name = link->class->short_name, *last = strrchr(name, '_');

	*stem = '\0';
	if (link->kind == SPAN_SYSCALL)
		snprintf(stem, SPAN_STEM_SIZE, "%s", strchr(name + strlen("sys_"), '_') + 1);
	else if (span_kinds[link->kind].stem_field && last)
		snprintf(stem, SPAN_STEM_SIZE, "%.*s", (int)(last - name), name);
}

static bool is_key(const struct span_link *link, u32 field)
{
	for (size_t i = 0; i < ARRAY_SIZE(link->key); i++)
		if ((link->key[i].source == RUBATO_SOURCE_FIELD ||
		     link->key[i].source == RUBATO_SOURCE_STRING) &&
		    link->key[i].field == field)
			return true;
	return false;
}

/* The span's context says the same, and these names would hide it. */
static bool names_waiter(const struct span_link *link, u32 field)
{
	const char *name = link->class->fields[field].name;

	return (link->kind != SPAN_SYSCALL && !strcmp(name, "comm")) ||
	       (is_key(link, field) && !strcmp(name, "pid"));
}

struct builder {
	struct span_shapes *shapes;
	const struct span_link *end;
	const struct span_link **begins; /* one for each class that pairs with it */
	size_t begin_count;

	struct schema_field fields[SCHEMA_FIELDS_MAX];
	struct span_origin origins[SCHEMA_FIELDS_MAX];
	char names[SCHEMA_FIELDS_MAX][SCHEMA_NAME_MAX + 1];
	u32 count;
};

static void add_field(struct builder *builder, const char *prefix, const struct schema_field *field,
		      struct span_origin origin)
{
	u32 index = builder->count;

	if (index == SCHEMA_FIELDS_MAX)
		return;
	snprintf(builder->names[index], sizeof(builder->names[index]), "%s%s", prefix, field->name);
	for (u32 i = 0; i < index; i++)
		if (!strcmp(builder->names[i], builder->names[index]))
			return;
	builder->fields[index] = *field;
	builder->fields[index].name = builder->names[index];
	/* Names and late paths are copied into a span as they were then. */
	builder->fields[index].is_path = false;
	builder->fields[index].task = NULL;
	if (field->type == SCHEMA_COMM)
		builder->fields[index].type = SCHEMA_STRING;
	builder->origins[builder->count++] = origin;
}

/* An end's fields have the same names whichever beginning it has. */
static void add_end_fields(struct builder *builder)
{
	const struct span_link *end = builder->end;

	for (u32 f = 0; f < end->class->field_count; f++) {
		const struct schema_field *field = &end->class->fields[f];
		bool shared = false, repeats_key = false;

		for (size_t i = 0; i < builder->begin_count; i++) {
			int found = schema_field_index(builder->begins[i]->class, field->name);

			shared |= found >= 0;
			repeats_key |= found >= 0 && is_key(builder->begins[i], found) &&
				       is_key(end, f);
		}
		/* The rest of a function's exit repeats its entry, or is the tracer's own. */
		if (end->kind == SPAN_FUNCTION && strcmp(field->name, "retval") != 0)
			continue;
		if (!repeats_key && !names_waiter(end, f))
			add_field(builder, shared ? "end_" : "", field,
				  (struct span_origin){ SPAN_FROM_END, f });
	}
}

static int add_shape(struct builder *builder, const struct span_link *begin)
{
	static const struct schema_field duration = { .name = "duration", .size = sizeof(u64) };
	const struct span_kind *kind = &span_kinds[begin->kind];
	const struct schema_field stem = { kind->stem_field, SCHEMA_STRING };
	struct span_shapes *shapes = builder->shapes;
	struct span_shape shape = { begin->kind, .begin = begin->class,
				    .end = builder->end->class };
	struct schema_class class = { RUBATO_ID_FIRST_FREE + shapes->count, .name = kind->name,
				      .fields = builder->fields };
	int ret;

	builder->count = 0;
	add_field(builder, "", &duration, (struct span_origin){ SPAN_FROM_DURATION });
	if (stem.name && schema_field_index(begin->class, stem.name) < 0)
		add_field(builder, "", &stem, (struct span_origin){ SPAN_FROM_STEM });
	for (u32 f = 0; f < begin->class->field_count; f++)
		if (!names_waiter(begin, f))
			add_field(builder, "", &begin->class->fields[f],
				  (struct span_origin){ SPAN_FROM_BEGIN, f });
	add_end_fields(builder);

	class.field_count = builder->count;
	ret = array_grow(&shapes->shapes, shapes->count, sizeof(shape)) ?:
		      schema_add_class(shapes->schema, &class);
	if (ret)
		return ret == -ENOMEM ? ret : 0;
	find_stem(begin, shape.stem);
	shape.class = schema_class_by_id(shapes->schema, class.id);
	shape.origins = calloc(builder->count, sizeof(*shape.origins));
	if (!shape.origins)
		return -ENOMEM;
	memcpy(shape.origins, builder->origins, builder->count * sizeof(*shape.origins));
	shapes->shapes[shapes->count++] = shape;
	return 0;
}

static int add_shapes(struct builder *builder, struct span_link *end, char (*stems)[SPAN_STEM_SIZE])
{
	struct span_shapes *shapes = builder->shapes;
	const char *stem = stems[end - shapes->links];
	int ret = 0;

	builder->end = end;
	builder->begin_count = 0;
	for (size_t i = 0; i < shapes->link_count; i++) {
		const struct span_link *link = &shapes->links[i];

		if (link->kind == end->kind && *stems[i] == *stem && link->edge->role < SPAN_ENDS &&
		    !strcmp(stems[i], stem) &&
		    (!builder->begin_count ||
		     builder->begins[builder->begin_count - 1]->class != link->class))
			builder->begins[builder->begin_count++] = link;
	}
	end->first_shape = shapes->count;
	for (size_t i = 0; !ret && i < builder->begin_count && shapes->count < SHAPES_MAX; i++)
		ret = add_shape(builder, builder->begins[i]);
	if (!ret && end->kind == SPAN_SYSCALL && builder->begin_count && shapes->count < SHAPES_MAX)
		ret = add_shape(builder, end);
	end->shape_count = shapes->count - end->first_shape;
	return ret;
}

static int pair_links(struct span_shapes *shapes)
{
	CLEANUP(free) char(*stems)[SPAN_STEM_SIZE] = calloc(shapes->link_count + 1, sizeof(*stems));
	CLEANUP(free)
	const struct span_link **begins = calloc(shapes->link_count + 1, sizeof(void *));
	CLEANUP(free) struct builder *builder = malloc(sizeof(*builder));
	int ret = 0;

	if (!stems || !begins || !builder)
		return -ENOMEM;
	builder->shapes = shapes;
	builder->begins = begins;
	for (size_t i = 0; i < shapes->link_count; i++)
		find_stem(&shapes->links[i], stems[i]);

	for (size_t i = 0; !ret && i < shapes->link_count; i++) {
		struct span_link *link = &shapes->links[i];

		if (link->edge->role != SPAN_ENDS)
			continue;
		/* A class that ends a kind in two ways is in the same shapes both ways. */
		if (i && link[-1].class == link->class && link[-1].kind == link->kind &&
		    link[-1].edge->role == SPAN_ENDS) {
			link->first_shape = link[-1].first_shape;
			link->shape_count = link[-1].shape_count;
		} else {
			ret = add_shapes(builder, link, stems);
		}
	}
	return ret;
}

static int add_counter_shape(struct span_shapes *shapes)
{
	static const struct schema_field fields[] = {
		{ .name = "duration", .size = sizeof(u64) },
		{ .name = "value", .size = sizeof(s64), .is_signed = true },
		{ "name", SCHEMA_STRING },
		{ "unit", SCHEMA_STRING },
	};
	const struct schema_class class = { RUBATO_ID_FIRST_FREE + SPAN_COUNTER_SHAPE,
					    .name = span_kinds[SPAN_COUNTER].name, .fields = fields,
					    .field_count = ARRAY_SIZE(fields) };

	if (array_grow(&shapes->shapes, shapes->count, sizeof(*shapes->shapes)) ||
	    schema_add_class(shapes->schema, &class))
		return -ENOMEM;
	shapes->shapes[shapes->count++] =
		(struct span_shape){ SPAN_COUNTER, schema_class_by_id(shapes->schema, class.id) };
	return 0;
}

int span_shapes_build(struct span_shapes *shapes, const struct schema *schema)
{
	int ret;

	shapes->schema = schema_new();
	if (!shapes->schema)
		return -ENOMEM;
	ret = add_counter_shape(shapes);
	for (size_t i = 0; !ret && i < schema_class_count(schema); i++)
		for (int kind = 0; !ret && kind < SPAN_KINDS; kind++)
			ret = add_links(shapes, schema_class_at(schema, i), kind);
	return ret ?: pair_links(shapes);
}

void span_shapes_clear(struct span_shapes *shapes)
{
	for (size_t i = 0; i < shapes->count; i++)
		free(shapes->shapes[i].origins);
	for (int kind = 0; kind < SPAN_KINDS; kind++)
		for (size_t i = 0; i < ARRAY_SIZE(shapes->conditions[kind]); i++)
			expr_free(shapes->conditions[kind][i]);
	free(shapes->shapes);
	free(shapes->links);
	schema_free(shapes->schema);
}
