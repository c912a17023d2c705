// SPDX-License-Identifier: MIT
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "consumer/format/kernel/probe_classes.h"
#include "consumer/format/kernel/syscalls/syscall_layout.h"
#include "consumer/format/schema/fixed.h"
#include "consumer/format/schema/pattern.h"
#include "daemon/base/kernelfs.h"
#include "daemon/events/selection.h"
#include "daemon/events/tracefs.h"

/* Takes the place of the library's, so that no result depends on this machine's kernel. */
int kernelfs_open(const char *type, const char *place, const char *name)
{
	return -ENODEV;
}

/* A template holds the compiler's offsets and size; the schema's copy, those of the field list. */
static void assert_describes_its_struct(const struct schema_class *template)
{
	CLEANUP(schema_free) struct schema *schema = schema_new();
	struct schema_class numbered = *template;
	const struct schema_class *class;
	u32 strings = 0;

	numbered.id = RUBATO_ID_FIRST_FREE;
	assert_int_equal(schema_add_class(schema, &numbered), 0);
	class = schema_class_by_id(schema, numbered.id);
	for (u32 i = 0; i < class->field_count; i++)
		strings += class->fields[i].type == SCHEMA_STRING;
	/* A struct leaves out the NUL of each string. */
	if (class->min_size - strings != template->min_size)
		fail_msg("%s leaves out a member", class->name);
	for (u32 i = 0; i < class->field_count; i++)
		if (class->fields[i].type != SCHEMA_COMM &&
		    class->fields[i].offset != template->fields[i].offset)
			fail_msg("%s has %s out of place", class->name, class->fields[i].name);
}

static void classes_describe_the_modules_structs(void **state)
{
	for (size_t i = 0; i < schema_fixed_count; i++)
		if (schema_fixed_classes[i].id != RUBATO_ID_PRINTK) /* it has no struct */
			assert_describes_its_struct(&schema_fixed_classes[i]);
	for (size_t i = 0; i < probe_count; i++)
		assert_describes_its_struct(&probe_classes[i]);
}

static bool selects(const char *list, const char *event)
{
	CLEANUP(selection_free) struct selection *selection = NULL;

	assert_int_equal(selection_resolve(NULL, &list, list != NULL, &selection, NULL), 0);
	return selection_kind(selection, event);
}

static void patterns_are_taken_as_people_type_them(void **state)
{
	const char *const lists[] = { "sched:sched_switch",
				      "sched_switch",
				      "SCHED_Switch",
				      "sched",
				      "sched:",
				      "sched:*",
				      "*switch",
				      "sched/sched_switch",
				      " cpu_idle , sched_switch,\r\n",
				      "cpu_idle sched_switch",
				      "Default",
				      "*",
				      NULL };

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		assert_true(selects(lists[i], "sched:sched_switch"));
	assert_false(selects("sched_wakeup", "sched:sched_wakeup_new"));
	assert_false(selects("irq*", "irq:softirq_entry"));
	assert_false(selects(NULL, "block:block_rq_issue"));
	assert_false(selects(NULL, "syscalls:sys_enter_read"));
	assert_true(selects("syscalls", "raw_syscalls:sys_exit"));
}

static void a_syscall_has_both_its_spellings(void **state)
{
	assert_true(selects("sys_enter_uname", "syscalls:sys_enter_newuname"));
	assert_true(selects("sys_enter_newuname", "syscalls:sys_enter_newuname"));
	assert_true(pattern_matches("syscalls:sys_*_stat", "syscalls:sys_exit_newstat"));
	assert_false(pattern_matches("sys_enter_stat", "syscalls:sys_enter_newfstat"));
}

static void refused(const char *list, const char *cause, const char *remedy)
{
	struct selection *selection = NULL;
	struct error error = { 0 };

	assert_int_equal(selection_resolve(NULL, &list, 1, &selection, &error), -EINVAL);
	assert_null(selection);
	if (!error.usage || !strstr(error.cause, cause) || !strstr(error.remedy, remedy))
		fail_msg("%s: %s; %s", list, error.cause, error.remedy);
}

static void a_mistake_gets_the_nearest_names(void **state)
{
	char endless[PATTERN_MAX + 2] = "";

	refused("cpu_idle,sched_swich", "'sched_swich'", "did you mean sched:sched_switch?");
	refused("irq:sched_switch", "no event", "did you mean sched:sched_switch?");
	refused("shed:*", "no event", "did you mean sched:*?");
	refused("openat", "no event", "did you mean syscalls:sys_enter_openat,");
	refused("defualt", "no event", "did you mean default?");
	refused("zzzz", "no event", "rubato list");
	refused(":", "no event", "rubato list");
	refused(" , ", "empty", "such as");
	refused(memset(endless, 'a', PATTERN_MAX + 1), "longer than 255", "");
}

static void all_events_have_short_ids(void **state)
{
	CLEANUP(selection_free) struct selection *selection = NULL;
	CLEANUP(schema_free) struct schema *schema = schema_new();

	assert_int_equal(selection_resolve(NULL, (const char *[]){ "*" }, 1, &selection, NULL), 0);
	assert_int_equal(selection_add_to_schema(selection, schema, NULL), 0);
	assert_in_range(schema_next_id(schema), 600, RUBATO_ID_WIDE - 1);
}

/* `declarations` ends with NULL. `expected` is "name:type" for each argument. */
static void laid_out(const char *call, const char *const *declarations, size_t word,
		     const char *expected)
{
	CLEANUP(tep_free) struct tep_handle *tep = tep_alloc();
	char text[1024], type[SCHEMA_TYPE_NAME_SIZE], *end;
	struct syscall_layout layout;
	struct tep_event *format;

	end = stpcpy(
		text,
		"name: call\nID: 1\nformat:\n\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n");
	for (; *declarations; declarations++)
		end += sprintf(end, "\tfield:%s;\toffset:8;\tsize:8;\tsigned:0;\n", *declarations);
	end = stpcpy(end, "\nprint fmt: \"\"\n");
	assert_int_equal(tep_parse_format(tep, &format, text, end - text, "syscalls"), 0);

	syscall_layout_init(&layout, call, format, word);
	end = stpcpy(text, "");
	for (u32 i = 0; i < layout.count; i++) {
		schema_field_type_name(&layout.fields[i], type);
		end += sprintf(end, "%s%s:%s", i ? " " : "", layout.fields[i].name, type);
	}
	assert_string_equal(text, expected);
}

static void arguments_are_stored_by_their_types(void **state)
{
	const char *const pwrite[] = { "int __syscall_nr", "unsigned int fd", "const char * buf",
				       "size_t count",	   "loff_t pos",      NULL };
	const char *const truncate[] = { "const char * path", "long length",
					 "__data_loc char[] __path_val", NULL };
	const char *const odd[] = { "const clockid_t clock", "const enum kind kind", "new_t new",
				    "int * out", NULL };

	laid_out("pwrite64", pwrite, 8, "fd:s32 buf:u64 count:u64 pos:s64");
	laid_out("pwrite64", pwrite, 4, "arg0:s32 arg1:u32 arg2:u32 arg3:u32 arg4:u32 arg5:u32");
	laid_out("truncate", truncate, 8, "path:string length:s64");
	laid_out("truncate", truncate, 4, "path:string length:s32");
	laid_out("odd", odd, 8, "clock:s32 kind:u32 new:u64 out:u64");
}

static void paths_are_text_without_tracefs(void **state)
{
	u8 arguments[RUBATO_SYSCALL_ARGUMENTS];
	struct syscall_layout layout;

	syscall_layout_init(&layout, "renameat", NULL, 4);
	syscall_layout_arguments(&layout, arguments);
	assert_memory_equal(
		arguments,
		((u8[]){ RUBATO_ARGUMENT_32, RUBATO_ARGUMENT_PATH, RUBATO_ARGUMENT_32,
			 RUBATO_ARGUMENT_PATH, RUBATO_ARGUMENT_32, RUBATO_ARGUMENT_32 }),
		sizeof(arguments));
	assert_int_equal(layout.fields[3].argument, 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(classes_describe_the_modules_structs),
		cmocka_unit_test(patterns_are_taken_as_people_type_them),
		cmocka_unit_test(a_syscall_has_both_its_spellings),
		cmocka_unit_test(a_mistake_gets_the_nearest_names),
		cmocka_unit_test(all_events_have_short_ids),
		cmocka_unit_test(arguments_are_stored_by_their_types),
		cmocka_unit_test(paths_are_text_without_tracefs),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
