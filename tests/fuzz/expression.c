// SPDX-License-Identifier: MIT
/* Expressions, from their text to the module's tables. */
#include "daemon/events/probes.h"
#include "daemon/trace/rules/table.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	CLEANUP(free) char *text = fuzz_text(data, size);
	CLEANUP(expr_free) struct expr *expr = NULL;
	const struct schema_class *class = &probe_classes[size % probe_count];
	static struct expr_program program;
	static struct table table;
	struct error error = { 0 };

	if (expr_parse(text, &expr, &error))
		return 0;
	expr_check(expr, &class, 1, &error);
	expr_compile(expr, class, &program);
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
