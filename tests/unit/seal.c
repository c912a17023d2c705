// SPDX-License-Identifier: MIT
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "consumer/base/crc.h"
#include "consumer/format/schema/schema.h"
#include "consumer/format/schema/seal.h"

static const struct sample {
	const char *name, *plain, *unsealed;
} samples[] = {
	{ SCHEMA_JSON_PATH, "{\"format_version\":1,\"a\":[{}]}\n",
	  "{\"format_version\":2,\"a\":[{}]}\n" },
	{ SCHEMA_METADATA_PATH, "struct {\n\txu32 end_flags;\n};\n",
	  "struct {\n\txu16 end_flags;\n\txu16 records_sum_high;\n};\n" },
	{ "rubato/symbols", "rubato-symbols 1\nkernel a\n", "rubato-symbols 1\nkernel a\n" },
	{ "rubato/system-end", "", "" },
};

static void both_checksums_are_crc32c(void **state)
{
	static u8 bytes[60000];

	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = random();
	assert_int_equal(crc32c("123456789", 9), 0xe3069283);
	for (size_t size = 0; size < sizeof(bytes) - 8; size += 1 + size / 50) {
		const u8 *at = bytes + size % 7;
		u32 sum = crc32c_portable(0, at, size);
		size_t first = size / 3;

		assert_int_equal(crc32c(at, size), sum);
		assert_int_equal(crc32c_extend(crc32c(at, first), at + first, size - first), sum);
	}
}

static void every_flipped_bit_of_a_file_is_seen_and_put_right(void **state)
{
	for (const struct sample *sample = samples; sample < samples + ARRAY_SIZE(samples);
	     sample++) {
		size_t size;
		CLEANUP(free)
		char *sealed = seal_file(sample->name, sample->plain, strlen(sample->plain), &size);

		for (size_t bit = 0; bit <= 8 * size; bit++) {
			bool flips = bit < 8 * size;
			size_t left = size;
			char copy[128];

			memcpy(copy, sealed, size);
			if (flips)
				copy[bit / 8] ^= 1 << bit % 8;
			assert_int_equal(unseal_file(sample->name, copy, &left),
					 flips ? SEAL_MENDED : SEAL_SOUND);
			assert_string_equal(copy, sample->unsealed);
			assert_int_equal(left, strlen(copy));
		}
	}
}

static void more_damage_is_never_taken_for_less(void **state)
{
	const struct sample *sample = &samples[2];
	size_t size, length = strlen(sample->plain);
	CLEANUP(free) char *sealed = seal_file(sample->name, sample->plain, length, &size);

	for (size_t cut = 0; cut < size; cut++)
		assert_int_equal(unseal_file(sample->name, sealed, &(size_t){ cut }), SEAL_MISSING);
	for (size_t at = 0; at < length; at++) {
		sealed[at] ^= 0x11;
		assert_int_equal(unseal_file(sample->name, sealed, &size), SEAL_BROKEN);
		sealed[at] ^= 0x11;
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(both_checksums_are_crc32c),
		cmocka_unit_test(every_flipped_bit_of_a_file_is_seen_and_put_right),
		cmocka_unit_test(more_damage_is_never_taken_for_less),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
