// SPDX-License-Identifier: MIT
/* Whatever is logged decodes to the bytes that snprintf gives. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <float.h>
#include <limits.h>
#include <locale.h>
#include <math.h>
#include <sys/mman.h>
#include <wchar.h>

#include <rubato/log.h>

#include "consumer/format/log/file.h"

#pragma GCC diagnostic ignored "-Wformat"
#pragma GCC diagnostic ignored "-Wformat-security"
#pragma GCC diagnostic ignored "-Wformat-zero-length"

#define ROUNDS 20000
#define TEXT_MAX 16384

static int log_fd;
static FILE *expected; /* each message's length and bytes */
static unsigned short seed[3];

static int start(void **state)
{
	log_fd = memfd_create("log", 0);
	expected = tmpfile();
	memcpy(seed, (unsigned short[]){ 1, 2, 3 }, sizeof(seed));
	return rubato_log_open_fd(log_fd);
}

static void expect(const char *text, int length)
{
	assert_in_range(length, 0, TEXT_MAX - 1);
	fwrite(&length, sizeof(length), 1, expected);
	fwrite(text, 1, length, expected);
}

/* Returns how many messages were stored as text, and not as their arguments. */
static int compare(void)
{
	struct log_text text = { 0 };
	struct log_file *file;
	struct log_item item;
	char wanted[TEXT_MAX];
	int length, as_text = 0;

	assert_int_equal(rubato_log_close(), 0);
	assert_int_equal(log_file_open(log_fd, false, &file, NULL), 0);
	rewind(expected);
	while (fread(&length, sizeof(length), 1, expected)) {
		const struct log_template *template;

		assert_int_equal(fread(wanted, 1, length, expected), length);
		assert_int_equal(log_file_next(file, &item), 1);
		template = item.message->site->template;
		text.length = 0;
		assert_int_equal(log_template_render(template, &item.message->values, &text), 0);
		if (text.length != length || memcmp(text.bytes, wanted, length))
			fail_msg("\"%s\" gave \"%s\", not \"%.*s\"", template->format, text.bytes,
				 length, wanted);
		as_text += !strcmp(template->format, "%s") || !strncmp(template->format, "%s%c", 4);
	}
	assert_int_equal(log_file_next(file, &item), 0);
	log_file_free(file);
	free(text.bytes);
	fclose(expected);
	close(log_fd);
	return as_text;
}

/* Twice, since a site's first message takes the general path and its second the fast one. */
#define CHECK(...)                                                       \
	for (int pass = 0, number = errno; pass < 2; pass++) {           \
		char text[TEXT_MAX];                                     \
                                                                         \
		errno = number;                                          \
		rubato_log(RUBATO_LOG_INFO, __VA_ARGS__);                \
		assert_int_equal(errno, number);                         \
		expect(text, snprintf(text, sizeof(text), __VA_ARGS__)); \
	}

static u32 below(u32 limit)
{
	return nrand48(seed) % limit;
}

static u64 random_bits(void)
{
	u64 bits = (u64)jrand48(seed) << 32 ^ jrand48(seed);

	return below(8) ? (u64)((s64)bits >> below(64)) : below(2) ? 0 : 1ULL << (below(8) * 8 + 7);
}

static double random_double(void)
{
	static const double special[] = { 0.0, -0.0, INFINITY, -NAN, DBL_MAX, DBL_TRUE_MIN, 0.5 };
	u64 bits = (u64)jrand48(seed) << 32 ^ jrand48(seed);
	double any;

	memcpy(&any, &bits, sizeof(any));
	if (below(4))
		return (s64)random_bits() / 1000.0;
	return below(2) ? any : special[below(ARRAY_SIZE(special))];
}

static const char *random_string(void)
{
	static char long_one[300];
	const char *strings[] = { NULL, "", "a", "100% \"text\"\n", "h\xc3\xa9\xff", long_one };

	memset(long_one, 'x', sizeof(long_one) - 1);
	return strings[below(ARRAY_SIZE(strings))];
}

/* The arguments that every random format gets. */
static const struct {
	const char *modifiers[5];
	const char *letters;
} kinds[] = {
	{ { "", "", "h", "hh" }, "diouxX" },
	{ { "" }, "s" },
	{ { "l", "z", "t" }, "diouxX" },
	{ { "", "l" }, "aAeEfFgG" },
	{ { "" }, "p" },
	{ { "ll", "j" }, "diouxX" },
	{ { "" }, "c" },
	{ { "L" }, "aAeEfFgG" },
};

/* A `stars` of 0 to 3 asks for a width argument, a precision argument or both. */
static char *put_conversion(char *at, int kind, int position, int stars, int star_position)
{
	int modifiers = 0;

	at = stpcpy(at, (const char *[]){ "%", " %", "%% %", "text %" }[below(4)]);
	if (position)
		at += sprintf(at, "%d$", position);
	/* Given a negative width by position, glibc 2.36 puts the zeros after the number. */
	while (!below(3))
		*at++ = position && stars & 1 ? "-+ #"[below(4)] : "-0+ #"[below(kind < 0 ? 4 : 5)];
	if (stars & 1)
		at += star_position ? sprintf(at, "*%d$", star_position) : sprintf(at, "*");
	else if (below(2))
		at += sprintf(at, "%u", 1 + below(25));
	if (stars & 2)
		at += star_position ? sprintf(at, ".*%d$", star_position + 1) : sprintf(at, ".*");
	else if (!below(3))
		at += sprintf(at, ".%.0u", below(25));
	if (kind < 0)
		return stpcpy(at, "m");
	while (kinds[kind].modifiers[modifiers])
		modifiers++;
	return at + sprintf(at, "%s%c", kinds[kind].modifiers[below(modifiers)],
			    kinds[kind].letters[below(strlen(kinds[kind].letters))]);
}

/* A site of its own makes the format pass for a literal, and so take the fast path. */
#define CHECK_AS_LITERAL(format, ...)                                                \
	do {                                                                         \
		struct rubato_log_site site = { "file", 1 };                         \
		int number = below(140);                                             \
		char text[TEXT_MAX];                                                 \
                                                                                     \
		for (int pass = 0; pass < 2; pass++) {                               \
			errno = number;                                              \
			rubato_log_write(&site, 0, true, format, __VA_ARGS__);       \
			expect(text, snprintf(text, TEXT_MAX, format, __VA_ARGS__)); \
		}                                                                    \
	} while (0)

#define VALUES                                                                         \
	int i = random_bits(), c = below(256), w = below(60) - 30, p = below(40) - 10; \
	long l = random_bits();                                                        \
	long long ll = random_bits();                                                  \
	void *pointer = (void *)(uintptr_t)random_bits();                              \
	const char *s = random_string();                                               \
	double d = random_double();                                                    \
	long double ld = random_double() / 3.0L

static void random_formats_in_sequence(void **state)
{
	for (int round = 0; round < ROUNDS; round++) {
		int stars = below(4), count = below(ARRAY_SIZE(kinds) + 1);
		char format[1024] = "", *at = format;
		VALUES;

		for (int kind = 0; kind < count; kind++) {
			at = put_conversion(at, kind, 0, stars, 0);
			if (!below(10))
				at = put_conversion(at, -1, 0, 0, 0);
		}
		if (stars == 3)
			CHECK_AS_LITERAL(format, w, p, i, w, p, s, w, p, l, w, p, d, w, p, pointer,
					 w, p, ll, w, p, c, w, p, ld);
		else if (stars)
			CHECK_AS_LITERAL(format, w, i, w, s, w, l, w, d, w, pointer, w, ll, w, c, w,
					 ld);
		else
			CHECK_AS_LITERAL(format, i, s, l, d, pointer, ll, c, ld);
	}
	assert_int_equal(compare(), 0);
}

static void random_formats_by_position(void **state)
{
	for (int round = 0; round < ROUNDS / 4; round++) {
		char format[2048], *at = stpcpy(format, "%9$d%10$d");
		int first = below(ARRAY_SIZE(kinds));
		VALUES;

		for (int n = ARRAY_SIZE(kinds) + below(4); n; n--) {
			int kind = (first + 3 * n) % ARRAY_SIZE(kinds);

			at = put_conversion(at, kind, kind + 1, below(4), 9);
		}
		CHECK(format, i, s, l, d, pointer, ll, c, ld, w, p);
	}
	assert_int_equal(compare(), 0);
}

static void strings_are_not_read_past_their_precision(void **state)
{
	size_t page = getpagesize();
	char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
			   0);
	char *last = memcpy(pages + page - 4, (char[]){ 'a', 'b', 'c', 'd' }, 4);

	assert_int_equal(mprotect(pages + page, page, PROT_NONE), 0);
	for (int pass = 0; pass < 2; pass++) {
		rubato_log(0, "%.*s|%.0s", 4, last, last + 4);
		rubato_log(0, "%.*s", 4, last);
		rubato_log(0, "%1$.*2$s %1$.2s", last, 4);
		expect("abcd|", 5);
		expect("abcd", 4);
		expect("abcd ab", 7);
	}
	assert_int_equal(compare(), 0);
}

static void limits_of_each_type(void **state)
{
	const char *volatile null = NULL;

	CHECK("");
	CHECK("%c|%5c", 0, 0);
	CHECK("%qx %Ld %Zu", -1LL, -2LL, SIZE_MAX);
	CHECK("%d %ld %lld %zu", INT_MIN, LONG_MIN, LLONG_MIN, SIZE_MAX);
	CHECK("%Lf %La %Lg %Lg", LDBL_MAX, LDBL_TRUE_MIN, -0.0L, (long double)-NAN);
	CHECK("%s %.5s %.6s", null, null, null);
	errno = 12345;
	CHECK("%m");
	assert_int_equal(compare(), 0);
}

static void what_only_the_writer_can_format(void **state)
{
	assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
	errno = ENOENT;
	CHECK("%ls %lc", L"wide \u00e9", (wint_t)0x20ac);
	CHECK("%'d %600d", 1234567, 1);
	CHECK("%#m");
	CHECK("%#m%cafter%c%c", 0, 0, 0);
	CHECK("%5% %y %d", 1);
	CHECK("%1$s %1$p", "both");
	setlocale(LC_CTYPE, "C");
	assert_int_equal(compare(), 12);
}

static void percent_n_is_refused(void **state)
{
	int count = -1;

	rubato_log(0, "%'d%n", 1, &count);
	expect("(%n refused) %'d%n", 18);
	assert_int_equal(count, -1);
	compare();
}

static void a_format_may_change_at_one_address(void **state)
{
	char format[8];

	for (int i = 0; i < 6; i++) {
		strcpy(format, i % 3 ? "a %d" : "b %x");
		CHECK(format, 255);
	}
	assert_int_equal(compare(), 0);
}

static void the_decoder_takes_no_unchecked_format(void **state)
{
	static const char *const formats[] = { "%n",	  "%hhn",    "%1$n", "%",
					       "%2$d",	  "%33$d",   "%ls",  "%9999999999d",
					       "%1$d %d", "%1$d%1$s" };
	struct log_template *template;

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		assert_int_equal(log_template_new(formats[i], 8, &template), -EBADMSG);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(random_formats_in_sequence, start),
		cmocka_unit_test_setup(random_formats_by_position, start),
		cmocka_unit_test_setup(strings_are_not_read_past_their_precision, start),
		cmocka_unit_test_setup(limits_of_each_type, start),
		cmocka_unit_test_setup(what_only_the_writer_can_format, start),
		cmocka_unit_test_setup(percent_n_is_refused, start),
		cmocka_unit_test_setup(a_format_may_change_at_one_address, start),
		cmocka_unit_test(the_decoder_takes_no_unchecked_format),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
