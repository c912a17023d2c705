// SPDX-License-Identifier: MIT
/* Expressions, from their text to the module's tables. */
#include "consumer/format/kernel/probe_classes.h"
#include "daemon/trace/rules/table.h"
#include "tests/fuzz/fuzz.h"

static const struct schema_field shapes[] = {
	{ "fd", .size = 8 },
	{ "x", .size = 1, .is_signed = true },
	{ "args", SCHEMA_ARRAY, .length = 6, .size = 8 },
	{ "ids", SCHEMA_SEQUENCE, .size = 2, .is_signed = true },
	{ "daddr", SCHEMA_ARRAY, .length = 4, .size = 1 },
	{ "daddr_v6", SCHEMA_ARRAY, .length = 16, .size = 1 },
	{ "saddr", SCHEMA_ARRAY, .length = 28, .size = 1 },
	{ "address", SCHEMA_SEQUENCE, SCHEMA_SOCKADDR, .size = 1 },
};
static const struct schema_class shaped = { .name = "test:shapes",
					    .fields = shapes,
					    .field_count = ARRAY_SIZE(shapes) };

/* The input stands in for the field's bytes too. */
static void run_parts(const struct expr_program *program, const struct schema_class *class,
		      const u8 *data, size_t size)
{
	for (u16 i = 0; i < program->count; i++) {
		const struct expr_test *test = &program->steps[i].test;
		struct expr_parts parts;

		if (!test->in_parts)
			continue;
		expr_parts_of(test, &class->fields[test->field], &parts);
		assert(parts.count && parts.count <= EXPR_PARTS_MAX);
		expr_parts_pass(&parts, data, size);
	}
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	CLEANUP(free) char *text = fuzz_text(data, size);
	CLEANUP(expr_free) struct expr *expr = NULL;
	const struct schema_class *class = size % 2 ? &shaped :
						      &probe_classes[size / 2 % probe_count];
	static struct expr_program program;
	static struct table table;
	struct error error = { 0 };

	if (expr_parse(text, &expr, &error))
		return 0;
	expr_check(expr, &class, 1, &error);
	expr_compile(expr, class, &program);
	run_parts(&program, class, data, size);
	table_init(&table, class, RUBATO_ACTION_FILTER, 0);
	table_require(&table, &program, false);
	for (u32 i = 0; !table.fault && i < table.rule.step_count; i++) {
		const u16 jumps[] = { table.steps[i].if_true, table.steps[i].if_false };

		for (size_t j = 0; j < ARRAY_SIZE(jumps); j++)
			assert(jumps[j] >= RUBATO_STEP_REJECT ||
			       (jumps[j] > i && jumps[j] < table.rule.step_count));
	}
	return 0;
}
