// SPDX-License-Identifier: MIT
/* The tables of syscall_names.txt. These headers have the enums and types that their values name. */
#include <sys/mount.h> /* before the kernel's, which defines some of its names */

#include <asm/termbits.h>
#include <assert.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/serial.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "consumer/format/kernel/syscalls/syscall_meanings.h"

/*
 * As initializers of struct schema_symbol they would take a tenth of a small device's program. So
 * each row is a word in one string, after a letter that says what it is, and five bytes of value.
 */
enum row_kind {
	ROW_TABLE = 't',
	ROW_MASK = 'k', /* for those that follow */
	ROW_ENUM = 'e',
	ROW_FLAG = 'f',
	ROW_MASKED = 'm'
};

struct packed_value {
	u32 bits;
	u8 is_high : 1; /* they are the upper half, and the lower is zero */
	u8 is_negative : 1;
} __packed;

/* An int's top flag must not spread to all 64 bits. */
#define BITS(value) (sizeof(value) == sizeof(u32) ? (u32)(value) : (u64)(value))

#define TABLE(name) ROW("t" name, 0)
#define MASK(value) ROW("k", BITS(value))
#define AS_ENUM(name, value) ROW("e" name, (u64)(value))
#define AS_FLAGS(name, value) ROW("f" name, BITS(value))
#define AS_MASKED(name, value) ROW("m" name, BITS(value))
#define AS_SIGNALS(name, value) ROW("f" name, 1ULL << ((value)-1))

/* What leaves a user or a group as it is. */
#define OWN_ROWS TABLE("same_id") AS_ENUM("-1", UINT32_MAX)

/* clang-format off */
#define ROW(word, value) word "\0"
static const char words[] = OWN_ROWS
#include "consumer/format/kernel/syscalls/syscall_names.h"
	;
#undef ROW

#define IS_HIGH(value) ((u64)(value) >> 32 && !(u32)(value))
#define ROW(word, value) \
	{ (u32)((u64)(value) >> (IS_HIGH(value) ? 32 : 0)), IS_HIGH(value), (u64)(value) >> 63 },
static const struct packed_value values[] = {
	OWN_ROWS
#include "consumer/format/kernel/syscalls/syscall_names.h"
};
/* clang-format on */

#define TABLES_MAX 128

static struct schema_symbol symbols[ARRAY_SIZE(values)];
static struct schema_table tables[TABLES_MAX];

static u64 unpack_value(struct packed_value value)
{
	if (value.is_high)
		return (u64)value.bits << 32;
	return value.is_negative ? (u64)(s32)value.bits : value.bits;
}

static void unpack(void)
{
	struct schema_symbol *symbol = symbols;
	const char *word = words;
	size_t count = 0;
	u64 mask = 0;

	for (size_t i = 0; i < ARRAY_SIZE(values); i++, word += strlen(word) + 1) {
		u64 value = unpack_value(values[i]);

		if (*word == ROW_TABLE) {
			assert(count < TABLES_MAX);
			tables[count++] = (struct schema_table){ word + 1, symbol };
		} else if (*word == ROW_MASK) {
			mask = value;
		} else {
			*symbol = (struct schema_symbol){ word + 1, value };
			if (*word != ROW_ENUM)
				symbol->mask = *word == ROW_FLAG ? value : mask;
			symbol++;
			tables[count - 1].count++;
		}
	}
}

const struct schema_table *syscall_table(const char *name)
{
	static pthread_once_t unpacked = PTHREAD_ONCE_INIT;

	pthread_once(&unpacked, unpack);
	for (size_t i = 0; i < TABLES_MAX && tables[i].name; i++)
		if (!strcmp(tables[i].name, name))
			return tables[i].count ? &tables[i] : NULL;
	return NULL;
}

void syscall_field_name_values(struct schema_field *field, const char *table)
{
	const struct schema_table *found = syscall_table(table);

	if (!found)
		return;
	field->table = found;
	if (field->display != SCHEMA_SIGNALS)
		field->display = found->symbols->mask ? SCHEMA_FLAGS : SCHEMA_ENUM;
}
