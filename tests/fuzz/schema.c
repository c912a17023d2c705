// SPDX-License-Identifier: MIT
#include "consumer/format/schema/schema.h"
#include "tests/fuzz/fuzz.h"

/* What was accepted can be stored in both forms, and read again. */
int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	CLEANUP(free) char *json = NULL, *metadata = NULL;
	struct schema *schema, *again;
	char why[SCHEMA_ERROR_SIZE];
	size_t length;

	if (schema_from_json((const char *)data, size, &schema, why))
		return 0;
	assert(!schema_to_metadata(schema, &metadata, &length));
	assert(!schema_to_json(schema, &json, &length));
	assert(!schema_from_json(json, length, &again, why));
	assert(schema_class_count(again) == schema_class_count(schema));
	schema_free(again);
	schema_free(schema);
	return 0;
}
