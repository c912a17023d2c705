/* SPDX-License-Identifier: MIT */
/*
 * A schema says what a trace is and how to decode each of its records. It owns all that it points
 * to, and only grows: a class stays valid, at the same address, until the schema is freed.
 */
#ifndef RUBATO_SCHEMA_SCHEMA_H
#define RUBATO_SCHEMA_SCHEMA_H

#include "common/abi.h"
#include "consumer/base/cleanup.h"
#include "consumer/format/schema/channel.h"

/* Where the two stored forms are, in a trace's folder. */
#define SCHEMA_JSON_PATH "rubato/schema.json"
#define SCHEMA_METADATA_PATH "metadata"

#define SCHEMA_JSON_MAX RUBATO_BLOB_MAX
#define SCHEMA_CLASSES_MAX 65536
#define SCHEMA_FIELDS_MAX 256 /* in a class */
#define SCHEMA_TABLES_MAX 16384
#define SCHEMA_SYMBOLS_MAX 4096 /* in a table */
#define SCHEMA_NAME_MAX 255 /* of a class, field, table or symbol */
#define SCHEMA_CPUS_MAX 65536
#define SCHEMA_ERROR_SIZE 256

enum schema_type {
	SCHEMA_INTEGER, /* `size` bytes */
	SCHEMA_STRING, /* ends in NUL */
	SCHEMA_CHARS, /* `length` bytes of text, which a NUL may end early */
	SCHEMA_ARRAY, /* `length` integers of `size` bytes */
	SCHEMA_SEQUENCE, /* a u16 count, then that many integers of `size` bytes */
	SCHEMA_COMM /* no bytes: the name of the task in field `task`, or else of the context */
};

/* How a person wants to see an integer. */
enum schema_display {
	SCHEMA_DECIMAL,
	SCHEMA_HEX,
	SCHEMA_OCTAL,
	SCHEMA_ERRNO, /* -4095 to -1 are errors, the rest is decimal */
	SCHEMA_DEVICE, /* major << 20 | minor */
	SCHEMA_SYMBOL, /* an address in the kernel: by its name, if the trace has that */
	SCHEMA_ENUM, /* the symbol with this value, or else decimal */
	SCHEMA_REAL, /* its 8 bytes are an IEEE 754 double */
	SCHEMA_FLAGS, /* each symbol that matches, in order and joined by '|', then other bits in hex */
	SCHEMA_SIGNALS, /* flags, as "[INT CHLD]"; or if most are set, as "~[KILL STOP]" */
	SCHEMA_SOCKADDR /* an array or sequence of bytes that begins a struct sockaddr */
};

static inline bool schema_display_has_table(enum schema_display display)
{
	return display == SCHEMA_ENUM || display == SCHEMA_FLAGS || display == SCHEMA_SIGNALS;
}

/*
 * Among flags, a symbol matches if (bits & mask) == value, and then uses up its mask: later symbols
 * that overlap it do not match. An enum ignores the mask. Signed values are sign-extended.
 */
struct schema_symbol {
	const char *name;
	u64 value;
	u64 mask;
};

/* Tables with the same name are the same table. */
struct schema_table {
	const char *name;
	const struct schema_symbol *symbols;
	u32 count;
};

#define SCHEMA_OFFSET_VARIES (~0U)

struct schema_field {
	const char *name;
	enum schema_type type;
	enum schema_display display;
	const struct schema_table *table; /* if schema_display_has_table() */
	const char *task; /* for SCHEMA_COMM: an integer field of the class, or NULL */
	u16 length;
	u8 size; /* 1, 2, 4 or 8 */
	bool is_signed;
	bool is_path; /* a syscall's string, which unread and late path records may complete */
	u8 argument; /* with is_path: its place among the arguments, from 0 */
	u8 pointer; /* if a syscall's argument pointed to it: that one's place, from 1 */

	/* Set by schema_add_class(). */
	s16 task_index; /* of `task`, or -1 */
	u32 offset; /* in the payload; SCHEMA_OFFSET_VARIES after a string or a sequence */
	/* Of a string or a sequence: the next such, and the bytes up to that or the end. */
	u32 fixed_after;
	const struct schema_field *next_varying;
};

/* Several ids may share a name, each with its own layout. */
struct schema_class {
	u32 id;
	enum rubato_channel channel;
	const char *name; /* "group:name" */
	const char *context; /* the integer field that holds the tid of later records, or NULL */
	const struct schema_field *fields;
	u32 field_count;

	/* Set by schema_add_class(). */
	const char *short_name; /* without the group */
	s16 context_index; /* of `context`, or -1 */
	bool size_varies;
	u32 min_size; /* of the payload; its exact size unless that varies */
	u32 fixed_lead; /* the bytes before `first_varying`, or all */
	const struct schema_field *first_varying; /* string or sequence; or NULL */
};

/* No string is NULL in a schema's own copy; an unknown one is empty. */
struct schema_description {
	u32 format_version;
	u8 uuid[RUBATO_UUID_SIZE];
	const char *name;
	const char *host;
	const char *boot_id;
	const char *kernel; /* its release */
	const char *machine;
	const char *version; /* Rubato's */
	const char *options; /* as one would type them */
	enum rubato_mode mode;
	struct rubato_geometry geometry[RUBATO_CHANNELS];
	const u32 *cpus; /* those with an events ring, ascending */
	u32 cpu_count;
	struct rubato_counter_description counter;
	s64 wall_offset_ns; /* CLOCK_REALTIME less CLOCK_BOOTTIME, at the start */
	/* One moment by both clocks, which places the clock of the CTF metadata. */
	u64 anchor_counter;
	u64 anchor_boot_ns;
};

struct schema;

/* With the classes of all the fixed ids of packet.h. NULL if memory is short. */
struct schema *schema_new(void);
void schema_free(struct schema *schema);
DEFINE_CLEANUP(struct schema *, schema_free)

/* Replaces the description with a copy of this one. format_version is not taken from it. */
int schema_describe(struct schema *schema, const struct schema_description *description);
const struct schema_description *schema_description(const struct schema *schema);
/* What times that channel's records. */
const struct rubato_counter_description *schema_counter(const struct schema *schema, u32 channel);

/*
 * Adds a deep copy, with the fields' tables. EEXIST: the id is taken. E2BIG: past a limit.
 * EINVAL: malformed; a field's name must be a C identifier, and unique in its class.
 */
int schema_add_class(struct schema *schema, const struct schema_class *class);

/* Returns the schema's own table of that name, which is copied from this one if it is new. */
int schema_add_table(struct schema *schema, const struct schema_table *table,
		     const struct schema_table **own);
const struct schema_table *schema_table_by_name(const struct schema *schema, const char *name);

/* Whether a class, table or symbol may have this name. */
bool schema_name_is_plain(const char *name);

/* Above every id in use, and at least RUBATO_ID_FIRST_FREE. */
u32 schema_next_id(const struct schema *schema);

/* In the order of their adding. */
size_t schema_class_count(const struct schema *schema);
const struct schema_class *schema_class_at(const struct schema *schema, size_t index);

/* In constant time. NULL if no class has this id. */
const struct schema_class *schema_class_by_id(const struct schema *schema, u32 id);

/* Returns the field's index, or -ENOENT. */
int schema_field_index(const struct schema_class *class, const char *name);

#define SCHEMA_TYPE_NAME_SIZE 16

/* As the JSON spells it: "u32", "s8[4]", "u64[]", "char[16]", "string" or "comm". */
void schema_field_type_name(const struct schema_field *field, char text[SCHEMA_TYPE_NAME_SIZE]);

/* The caller frees *text, which also ends in a NUL that *length leaves out. */
int schema_to_json(const struct schema *schema, char **text, size_t *length);

/*
 * EPROTONOSUPPORT: a newer format. EBADMSG: damaged or past a limit. `error` gets the cause, as a
 * phrase. The classes of the fixed ids are sure to be there, and to start as packet.h says.
 */
int schema_from_json(const char *text, size_t length, struct schema **schema,
		     char error[SCHEMA_ERROR_SIZE]);

/* CTF 1.8 metadata, returned as by schema_to_json(). */
int schema_to_metadata(const struct schema *schema, char **text, size_t *length);

/* Whether the metadata declares a clock: only if the counter alone tells the time. */
bool schema_has_clock(const struct schema *schema);

#endif
