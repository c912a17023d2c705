// SPDX-License-Identifier: MIT
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "daemon/recorder/module/module.h"

static struct error judge(int abi_step, int format_step)
{
	struct rubato_module_info info = { .abi_version = RUBATO_ABI_VERSION + abi_step,
					   .format_version = RUBATO_FORMAT_VERSION + format_step,
					   .version = "7.7" };
	struct error error = { 0 };
	int ret = module_check_version(&info, &error);

	assert_int_equal(ret, error.code);
	return error;
}

static void another_release_of_the_same_abi_will_do(void **state)
{
	assert_int_equal(judge(0, 0).code, 0);
}

static void the_older_side_is_to_be_replaced(void **state)
{
	for (int abi = 0; abi < 2; abi++) {
		struct error older = judge(-abi, abi - 1), newer = judge(abi, 1 - abi);

		assert_non_null(strstr(older.cause, "version 7.7, is too old"));
		assert_non_null(strstr(older.remedy, "the module of version " RUBATO_VERSION));
		assert_non_null(strstr(newer.cause, "version 7.7, is too new"));
		assert_non_null(strstr(newer.remedy, "install rubato 7.7"));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(another_release_of_the_same_abi_will_do),
		cmocka_unit_test(the_older_side_is_to_be_replaced),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
