// SPDX-License-Identifier: MIT
#include "consumer/read/import/lttng/library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#define LIBRARY "libbabeltrace2.so.0"

struct babeltrace bt;

static struct error load_failure;

int library_failure(struct error *error)
{
	const bt_error *failure = bt.current_thread_take_error();
	const char *cause = "no cause is given";

	/* The first is the innermost. What follows its colon is a list of addresses. */
	if (failure && bt.error_get_cause_count(failure))
		cause = bt.error_cause_get_message(bt.error_borrow_cause_by_index(failure, 0));
	error_set(error, -EBADMSG, "libbabeltrace2 says \"%.*s\"", (int)strcspn(cause, ":\n"),
		  cause);
	if (failure)
		bt.error_release(failure);
	return -EBADMSG;
}

static int find_functions(void *library, struct error *error)
{
#define FIND(name)                             \
	bt.name = dlsym(library, "bt_" #name); \
	missing = bt.name ? missing : "bt_" #name;
	const char *missing = NULL;

	LIBRARY_FUNCTIONS(FIND)
	return missing ? error_set(error, -ELIBBAD, LIBRARY " lacks %s", missing) : 0;
}

/* Plug-ins in the user's own folder are passed over, so that sudo runs none of them. */
static int find_source(struct error *error)
{
	bt.logging_set_global_level(BT_LOGGING_LEVEL_NONE);
	if (bt.plugin_find("ctf", true, false, true, true, false, &bt.plugin) ==
	    BT_PLUGIN_FIND_STATUS_OK)
		bt.ctf_source = bt.plugin_borrow_source_component_class_by_name_const(bt.plugin,
										      "fs");
	else
		library_failure(NULL);
	return bt.ctf_source ? 0 : error_set(error, -ELIBACC, LIBRARY " lacks its plug-in ctf");
}

static void load(void)
{
	void *library = dlopen(LIBRARY, RTLD_LAZY | RTLD_GLOBAL);

	if (!library)
		error_set(&load_failure, -ELIBACC, "%s", dlerror());
	else if (!find_functions(library, &load_failure))
		find_source(&load_failure);
}

int library_load(struct error *error)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, load);
	if (!load_failure.code)
		return 0;
	error_set(error, load_failure.code, "LTTng's traces need libbabeltrace2: %s",
		  load_failure.cause);
	return error_remedy(error, "install it (Debian: apt install libbabeltrace2-0)");
}

int library_find_member(const bt_field_class *structure, const char *name, bt_field_class_type type)
{
	int count = structure ? (int)bt.field_class_structure_get_member_count(structure) : 0;

	for (int i = 0; i < count; i++) {
		const bt_field_class_structure_member *member =
			bt.field_class_structure_borrow_member_by_index_const(structure, i);
		const bt_field_class *class =
			bt.field_class_structure_member_borrow_field_class_const(member);

		if (!strcmp(bt.field_class_structure_member_get_name(member), name))
			return bt_field_class_type_is(bt.field_class_get_type(class), type) ? i :
											      -1;
	}
	return -1;
}
