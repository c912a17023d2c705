// SPDX-License-Identifier: MIT
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "consumer/format/schema/layout.h"

static const struct schema_symbol symbols[] = { { "minus", -100 }, LAYOUT_BIT("top", 1ULL << 63) };
static const struct schema_table table = LAYOUT_TABLE("things", symbols);

static const struct schema_field fields[] = {
	LAYOUT_COMM("comm", "pid"),
	{ .name = "pid", .size = 4, .is_signed = true },
	{ .name = "align", .size = 8, .display = SCHEMA_FLAGS, .table = &table },
	{ .name = "tag", .type = SCHEMA_CHARS, .length = 3 },
	{ .name = "pair", .type = SCHEMA_ARRAY, .size = 2, .length = 2, .display = SCHEMA_HEX },
	{ .name = "path", .type = SCHEMA_STRING, .is_path = true, .argument = 5 },
	{ .name = "list", .type = SCHEMA_SEQUENCE, .size = 1, .is_signed = true },
};

static const struct schema_class sample = { .id = 100,
					    .name = "test:sample",
					    .context = "pid",
					    .fields = fields,
					    .field_count = ARRAY_SIZE(fields) };

static const struct schema_description description = {
	.uuid = { 0xab, 1, [15] = 0xff },
	.name = "a \"name\"\n\\",
	.host = "h\xc3\xb4te",
	.options = "-o /tmp/\xff",
	.mode = RUBATO_MODE_OVERWRITE,
	.geometry = { { 4096, 2 }, { 8192, 4 } },
	.cpus = (const u32[]){ 0, 7 },
	.cpu_count = 2,
	.counter = { "tsc", 3000000000, 64, RUBATO_COUNTER_SHARED },
	.wall_offset_ns = -5,
	.anchor_counter = UINT64_MAX,
	.anchor_boot_ns = 9,
};

static struct schema *make_sample(void)
{
	struct schema *schema = schema_new();

	assert_int_equal(schema_describe(schema, &description), 0);
	assert_int_equal(schema_add_class(schema, &sample), 0);
	return schema;
}

static char *sample_json(void)
{
	CLEANUP(schema_free) struct schema *schema = make_sample();
	size_t length;
	char *text;

	assert_int_equal(schema_to_json(schema, &text, &length), 0);
	assert_int_equal(length, strlen(text));
	return text;
}

/* Parses the sample with one piece replaced. */
static void edited(const char *old, const char *new, int expected, const char *cause)
{
	CLEANUP(schema_free) struct schema *schema = NULL;
	CLEANUP(free) char *text = sample_json();
	CLEANUP(free) char *changed = NULL;
	char error[SCHEMA_ERROR_SIZE] = "";
	const char *at = strstr(text, old);
	int length;

	assert_non_null(at);
	length = asprintf(&changed, "%.*s%s%s", (int)(at - text), text, new, at + strlen(old));
	if (schema_from_json(changed, length, &schema, error) != expected || !strstr(error, cause))
		fail_msg("%s gave \"%s\"", new, error);
}

static void offsets_follow_from_the_fields(void **state)
{
	CLEANUP(schema_free) struct schema *schema = make_sample();
	const struct schema_class *class = schema_class_by_id(schema, 100);
	const u32 offsets[] = { 0, 0, 4, 12, 15, 19, SCHEMA_OFFSET_VARIES };

	for (size_t i = 0; i < ARRAY_SIZE(offsets); i++)
		assert_int_equal(class->fields[i].offset, offsets[i]);
	assert_int_equal(class->min_size, 22);
	assert_true(class->size_varies);
	assert_int_equal(class->context_index, 1);
	assert_int_equal(class->fields[0].task_index, 1);
	assert_string_equal(class->short_name, "sample");
	assert_int_equal(schema_next_id(schema), 101);
}

static void classes_stay_in_place_as_it_grows(void **state)
{
	CLEANUP(schema_free) struct schema *schema = make_sample();
	const struct schema_class *first = schema_class_by_id(schema, 100);
	struct schema_class more = sample;

	for (int i = 0; i < 5000; i++) {
		more.id = schema_next_id(schema);
		assert_int_equal(schema_add_class(schema, &more), 0);
	}
	assert_ptr_equal(schema_class_by_id(schema, 100), first);
	assert_ptr_equal(schema_class_by_id(schema, 5000)->fields[2].table, first->fields[2].table);
	assert_null(schema_class_by_id(schema, RUBATO_ID_WIDE));
	assert_null(schema_class_by_id(schema, UINT32_MAX));
	assert_int_equal(schema_add_class(schema, &sample), -EEXIST);
}

static void json_keeps_everything(void **state)
{
	CLEANUP(schema_free) struct schema *schema = NULL;
	CLEANUP(free) char *text = sample_json();
	CLEANUP(free) char *again = NULL;
	const struct schema_description *trace;
	const struct schema_field *read;
	char error[SCHEMA_ERROR_SIZE];
	size_t length;

	assert_int_equal(schema_from_json(text, strlen(text), &schema, error), 0);
	trace = schema_description(schema);
	assert_string_equal(trace->name, description.name);
	assert_string_equal(trace->options, description.options);
	assert_memory_equal(trace->uuid, description.uuid, RUBATO_UUID_SIZE);
	assert_memory_equal(trace->geometry, description.geometry, sizeof(trace->geometry));
	assert_memory_equal(&trace->counter, &description.counter, sizeof(trace->counter));
	assert_true(trace->anchor_counter == UINT64_MAX && trace->wall_offset_ns == -5);
	assert_true(trace->mode == RUBATO_MODE_OVERWRITE && trace->cpus[1] == 7);
	read = schema_class_by_id(schema, 100)->fields;
	assert_true(read[2].table->symbols[0].value == -100ULL);
	assert_true(read[2].table->symbols[1].mask == 1ULL << 63);
	assert_true(read[5].is_path && read[5].argument == 5);
	assert_int_equal(schema_to_json(schema, &again, &length), 0);
	assert_string_equal(again, text);
}

static void additions_of_a_later_version_are_ignored(void **state)
{
	edited("\"mode\"", "\"new\":{\"a\":[1.5]},\"mode\"", 0, "");
	edited("\"id\":100,", "\"id\":100,\"new\":null,", 0, "");
	edited("\"u16[2]\",\"hex\"", "\"u16[2]\",\"roman\"", 0, "");
	edited("[\"paused\",\"u8\"]", "[\"paused\",\"u8\"],[\"why\",\"u8\"]", 0, "");
}

static void a_newer_format_is_refused(void **state)
{
	edited("\"format_version\":1,\"uuid\"", "\"format_version\":3,\"other\"", -EPROTONOSUPPORT,
	       "use a newer Rubato");
}

static void damage_is_named(void **state)
{
	edited("\"uuid\":\"ab", "\"uuid\":\"xb", -EBADMSG, "uuid");
	edited("\"cpus\":[0,7]", "\"cpus\":[7,7]", -EBADMSG, "cpus");
	edited("\"width\":64", "\"width\":-1", -EBADMSG, "width");
	edited("\"id\":100", "\"id\":2", -EBADMSG, ": its id is used twice");
	edited("\"id\":100", "\"id\":1048576", -EBADMSG, "\"id\"");
	edited("\"id\":100", "\"id\":\"100\"", -EBADMSG, "\"id\"");
	edited("u16[2]", "u24[2]", -EBADMSG, "unknown type");
	edited("u16[2]", "u16[65538]", -EBADMSG, "unknown type");
	edited("u16[2]", "u16[0]", -EBADMSG, "unknown type");
	edited("test:sample", "test:\\u001b[2J", -EBADMSG, "invalid");
	edited("test:sample", "sample", -EBADMSG, "invalid");
	edited("[\"tag\"", "[\"pid\"", -EBADMSG, "invalid");
	edited("[\"tag\"", "[\"a;b\"", -EBADMSG, "invalid");
	edited("\"task\":\"pid\"", "\"task\":\"tag\"", -EBADMSG, "invalid");
	edited("\"table\":\"things\"", "\"table\":\"none\"", -EBADMSG, "invalid");
	edited("\"argument\":5", "\"argument\":6", -EBADMSG, "invalid");
	edited("[\"start_ns\",\"u64\"]", "[\"start_ns\",\"u8\"]", -EBADMSG, "rubato:task");
	edited("]]}]}\n", "]]}]} x", -EBADMSG, "invalid JSON");
}

static void every_truncation_is_refused(void **state)
{
	CLEANUP(free) char *text = sample_json();
	char error[SCHEMA_ERROR_SIZE];
	struct schema *schema = NULL;

	for (size_t length = 0; length < strlen(text) - 1; length += length < 400 ? 1 : 17)
		assert_int_equal(schema_from_json(text, length, &schema, error), -EBADMSG);
	assert_null(schema);
}

static void a_flood_of_values_is_refused_unparsed(void **state)
{
	const size_t length = 3 << 20;
	CLEANUP(free) char *text = malloc(length);
	char error[SCHEMA_ERROR_SIZE];
	struct schema *schema;

	for (size_t i = 0; i < length; i++)
		text[i] = i ? ",{}"[i % 3] : '[';
	assert_int_equal(schema_from_json(text, length, &schema, error), -EBADMSG);
	assert_non_null(strstr(error, "limits"));
}

static char *metadata_of(const struct schema_description *trace)
{
	CLEANUP(schema_free) struct schema *schema = make_sample();
	size_t length;
	char *text;

	assert_int_equal(schema_describe(schema, trace), 0);
	assert_int_equal(schema_to_metadata(schema, &text, &length), 0);
	return text;
}

static void only_a_counter_that_tells_time_is_a_clock(void **state)
{
	const struct rubato_counter_description others[] = {
		{ "own", 1000, 64, 0 },
		{ "narrow", 1000, 32, RUBATO_COUNTER_SHARED },
		{ "scales", 1000, 64, RUBATO_COUNTER_SHARED | RUBATO_COUNTER_SCALES },
		{ "stops", 1000, 64, RUBATO_COUNTER_SHARED | RUBATO_COUNTER_STOPS_IN_IDLE },
	};

	for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
		CLEANUP(free)
		char *text = metadata_of(&(struct schema_description){ .counter = others[i] });

		assert_null(strstr(text, "clock {"));
		assert_null(strstr(text, "timestamp"));
	}
}

static void clock_starts(s64 wall_offset_ns, u64 boot_ns, u64 counter, const char *expected)
{
	const struct schema_description trace = { .counter = description.counter,
						  .wall_offset_ns = wall_offset_ns,
						  .anchor_boot_ns = boot_ns,
						  .anchor_counter = counter };
	CLEANUP(free) char *text = metadata_of(&trace);

	assert_non_null(strstr(text, expected));
}

static void the_clock_is_placed_by_the_anchor(void **state)
{
	clock_starts(1000500000000, 2000000000, 3000000000,
		     "offset_s = 1001;\n\toffset = 1500000000;");
	clock_starts(1000000000000, 0, 1, "offset_s = 999;\n\toffset = 2999999999;");
	/* A device without a battery starts in 1970, and its counter before that. */
	clock_starts(-250000000, 0, 6000000000, "offset_s = -3;\n\toffset = 2250000000;");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(offsets_follow_from_the_fields),
		cmocka_unit_test(classes_stay_in_place_as_it_grows),
		cmocka_unit_test(json_keeps_everything),
		cmocka_unit_test(additions_of_a_later_version_are_ignored),
		cmocka_unit_test(a_newer_format_is_refused),
		cmocka_unit_test(damage_is_named),
		cmocka_unit_test(every_truncation_is_refused),
		cmocka_unit_test(a_flood_of_values_is_refused_unparsed),
		cmocka_unit_test(only_a_counter_that_tells_time_is_a_clock),
		cmocka_unit_test(the_clock_is_placed_by_the_anchor),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
