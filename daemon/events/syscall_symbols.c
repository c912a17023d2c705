// SPDX-License-Identifier: MIT
/* The tables of syscall_names.txt. These headers have the enums and types that their values name. */
#include <sys/mount.h> /* before the kernel's, which defines some of its names */

#include <asm/termbits.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/serial.h>
#include <netinet/in.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "daemon/events/syscall_meanings.h"

/* An int's top flag must not spread to all 64 bits. ~0 as a mask does. */
#define BITS(value) (sizeof(value) == sizeof(u32) ? (u32)(value) : (u64)(value))

/* clang-format off */
#define AS_ENUM(name, value, mask) { name, (u64)(value) }
#define AS_FLAGS(name, value, mask) { name, BITS(value), BITS(mask) }
#define AS_SIGNALS(name, value, mask) { name, 1ULL << ((value) - 1), 1ULL << ((value) - 1) }
#define SYMBOLS(...) (const struct schema_symbol[]){ __VA_ARGS__ }
#define TABLE(name, ...) \
	{ name, SYMBOLS(__VA_ARGS__), sizeof(SYMBOLS(__VA_ARGS__)) / sizeof(struct schema_symbol) }
/* clang-format on */

static const struct schema_table tables[] = {
#include "daemon/events/syscall_names.h"
	/* What leaves a user or a group as it is. */
	TABLE("same_id", { "-1", UINT32_MAX }),
};

const struct schema_table *syscall_table(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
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
