// SPDX-License-Identifier: MIT
#include "consumer/format/kernel/syscalls/syscall_layout.h"

#include <event-parse.h>

#include "consumer/base/text/words.h"
#include "consumer/format/kernel/syscalls/syscall_meanings.h"

#define AT(argument) (1U << (argument))

/*
 * The arguments that are paths, or names like them. A C type does not tell a path from a data
 * buffer, which must never be recorded, and the calls of 32-bit programs come with no types at all.
 * Every list of words here has a space on both sides of each.
 */
static const struct {
	u8 arguments;
	const char *calls;
} paths[] = {
	{ AT(0), " access acct chdir chmod chown chown32 chroot creat delete_module execve fsopen"
		 " lchown lchown32 listxattr llistxattr lstat lstat64 memfd_create mkdir mknod"
		 " mq_open mq_unlink oldlstat oldstat open readlink rmdir stat stat64 statfs"
		 " statfs64 swapoff swapon truncate truncate64 umount umount2 unlink uselib utime"
		 " utimes " },
	{ AT(1), " execveat faccessat faccessat2 fchmodat fchmodat2 fchownat fgetxattr file_getattr"
		 " file_setattr fremovexattr fsetxattr fspick fstatat64 futimesat inotify_add_watch"
		 " listxattrat mkdirat mknodat mount_setattr name_to_handle_at newfstatat open_tree"
		 " open_tree_attr openat openat2 quotactl readlinkat statx unlinkat utimensat"
		 " utimensat_time64 " },
	{ AT(0) | AT(1), " getxattr lgetxattr link lremovexattr lsetxattr pivot_root removexattr"
			 " rename setxattr symlink " },
	{ AT(0) | AT(2), " symlinkat " },
	{ AT(1) | AT(3), " getxattrat linkat move_mount removexattrat renameat renameat2"
			 " setxattrat " },
	{ AT(0) | AT(1) | AT(2), " mount " },
};

#define SIGNED_32 " int pid_t clockid_t timer_t key_t key_serial_t mqd_t rwf_t s32 __s32 "
#define UNSIGNED_32 " unsigned u32 __u32 uid_t gid_t qid_t umode_t old_uid_t old_gid_t "
#define SIGNED_WORD " long off_t loff_t ssize_t "
#define ALWAYS_64 " loff_t u64 __u64 "
/* An unsigned long with one of these names is a quantity. The others are addresses or bits. */
#define QUANTITIES \
	" fd len len_in old_len new_len size off pgoff vlen nr_segs nr_pages maxnode liovcnt riovcnt "
/* Under these names a 32-bit caller passes other arguments than the kernel's event lists. */
#define OTHER_ON_32_BITS " mmap select umount "

const struct schema_field syscall_number_field = { .name = "id", .size = 4, .is_signed = true };
const struct schema_field syscall_result_field = {
	.name = "ret", .size = sizeof(s32), .is_signed = true, .display = SCHEMA_ERRNO
};
const struct schema_field syscall_registers_field = { .name = "args",
						      .type = SCHEMA_ARRAY,
						      .size = sizeof(u64),
						      .length = RUBATO_SYSCALL_ARGUMENTS,
						      .display = SCHEMA_HEX };

bool syscall_is_usual(const char *call, size_t word)
{
	return word == sizeof(u64) || !name_is_among(call, OTHER_ON_32_BITS);
}

static u8 path_arguments(const char *call, size_t word)
{
	/* Its 64-bit mask takes two registers of a 32-bit caller. */
	if (!strcmp(call, "fanotify_mark"))
		return word == sizeof(u64) ? AT(4) : AT(5);
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		if (name_is_among(call, paths[i].calls))
			return paths[i].arguments;
	return 0;
}

static const char *unqualified(const char *type)
{
	return strncmp(type, "const ", strlen("const ")) ? type : type + strlen("const ");
}

static bool is_unsigned_32(const char *type)
{
	return name_is_among(type, UNSIGNED_32) || !strcmp(type, "unsigned int") ||
	       (!strncmp(type, "enum ", strlen("enum ")) && !strchr(type, '*'));
}

static struct schema_field typed_field(const char *name, const char *type, size_t word)
{
	struct schema_field field = { .name = name, .size = word };

	if (name_is_among(type, SIGNED_32)) {
		field.size = sizeof(s32);
		field.is_signed = true;
	} else if (is_unsigned_32(type)) {
		field.size = sizeof(u32);
	} else if (name_is_among(type, SIGNED_WORD)) {
		field.is_signed = true;
	} else if (strcmp(type, "size_t") &&
		   (strcmp(type, "unsigned long") || !name_is_among(name, QUANTITIES))) {
		field.display = SCHEMA_HEX;
		return field;
	}

	if (!strcmp(type, "umode_t"))
		field.display = SCHEMA_OCTAL;
	else if (name_is_among(type, " uid_t gid_t "))
		syscall_field_name_values(&field, "same_id");
	else if (name_is_among(name, " flags flag mask "))
		field.display = SCHEMA_HEX;
	return field;
}

static bool fill_typed(struct syscall_layout *layout, const char *call,
		       const struct tep_event *format, size_t word)
{
	bool narrow = word < sizeof(u64);

	if (!syscall_is_usual(call, word))
		return false;
	layout->count = 0;
	for (const struct tep_format_field *field = format->format.fields; field;
	     field = field->next) {
		const char *type = unqualified(field->type);

		/* The syscall's number comes first, and newer kernels add strings at the end. */
		if (!strcmp(field->name, "__syscall_nr") || field->flags & TEP_FIELD_IS_DYNAMIC)
			continue;
		if (layout->count == RUBATO_SYSCALL_ARGUMENTS ||
		    (narrow && name_is_among(type, ALWAYS_64)))
			return false;
		/* The order of clone's arguments depends on the ABI. */
		if (field->size != word && !strcmp(call, "clone"))
			return false;
		layout->fields[layout->count++] = typed_field(field->name, type, word);
	}
	return true;
}

static void fill_registers(struct syscall_layout *layout, size_t word)
{
	static const char *const names[] = { "arg0", "arg1", "arg2", "arg3", "arg4", "arg5" };

	for (layout->count = 0; layout->count < RUBATO_SYSCALL_ARGUMENTS; layout->count++)
		layout->fields[layout->count] = (struct schema_field){ .name = names[layout->count],
								       .size = word,
								       .display = SCHEMA_HEX };
}

void syscall_layout_init(struct syscall_layout *layout, const char *call,
			 const struct tep_event *format, size_t word)
{
	u8 texts = path_arguments(call, word);
	bool typed = format && fill_typed(layout, call, format, word);

	if (!typed)
		fill_registers(layout, word);
	for (u32 i = 0; i < layout->count && syscall_is_usual(call, word); i++)
		syscall_field_mean(&layout->fields[i], call, i, !typed);
	for (u32 i = 0; i < layout->count; i++)
		if (texts & AT(i))
			layout->fields[i] = (struct schema_field){ .name = layout->fields[i].name,
								   .type = SCHEMA_STRING,
								   .is_path = true,
								   .argument = i };
}

bool syscall_layout_holds(const struct syscall_layout *wide, const struct syscall_layout *narrow)
{
	if (wide->count != narrow->count)
		return false;
	for (u32 i = 0; i < wide->count; i++) {
		const struct schema_field *a = &wide->fields[i], *b = &narrow->fields[i];

		/* The module widens with zeros, which would lose a sign. */
		if (strcmp(a->name, b->name) || a->type != b->type ||
		    (a->is_signed && a->size != b->size))
			return false;
	}
	return true;
}

void syscall_layout_arguments(const struct syscall_layout *layout, u8 *arguments)
{
	memset(arguments, RUBATO_ARGUMENT_NONE, RUBATO_SYSCALL_ARGUMENTS);
	for (u32 i = 0; i < layout->count; i++) {
		if (layout->fields[i].is_path)
			arguments[i] = RUBATO_ARGUMENT_PATH;
		else if (layout->fields[i].size == sizeof(u32))
			arguments[i] = RUBATO_ARGUMENT_32;
		else
			arguments[i] = RUBATO_ARGUMENT_64;
	}
}
