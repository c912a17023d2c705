// SPDX-License-Identifier: MIT
#include "daemon/events/places/code/exceptions.h"

#include <fnmatch.h>

#include "daemon/events/places/code/body.h"

#define CALLEES_MAX 1024
#define CALLEES_WORK_MAX (1 << 20)

/* Of the C and C++ libraries: these call nothing back, throw nothing and cannot be cancelled. */
static const char quiet_functions[] =
	" abort _exit __assert_fail __stack_chk_fail __chk_fail __fortify_fail __libc_fatal"
	" __libc_message malloc_printerr __errno_location __tls_get_addr"
	" malloc calloc realloc reallocarray free cfree aligned_alloc memalign posix_memalign"
	" _ZdlPv _ZdlPvm _ZdaPv _ZdaPvm mmap mmap64 munmap mprotect madvise"
	" memchr memcmp bcmp memcpy memmem memmove mempcpy memrchr memset explicit_bzero"
	" __memcpy_chk __memmove_chk __memset_chk __strcpy_chk __strcat_chk __strncpy_chk"
	" stpcpy strcasecmp strcat strchr strchrnul strcmp strcpy strcspn strdup strlen"
	" strncasecmp strncat strncmp strncpy strndup strnlen strpbrk strrchr strspn strstr"
	" atoi atol strtod strtol strtoll strtoul strtoull tolower toupper __ctype_b_loc"
	" __ctype_tolower_loc __ctype_toupper_loc getenv getpid getppid gettid getuid geteuid"
	" clock_gettime gettimeofday time sched_yield pthread_self pthread_getspecific"
	" pthread_mutex_lock pthread_mutex_trylock pthread_mutex_unlock pthread_rwlock_rdlock"
	" pthread_rwlock_wrlock pthread_rwlock_unlock pthread_cond_signal pthread_cond_broadcast"
	" ceil cos exp floor fmod log log2 log10 pow round sin sqrt tan ";

/* The C library's functions that run their caller's code, which may throw. */
static const char *const calling_back[] = {
	"qsort*",     "?search",  "?find",
	"tdelete",    "twalk*",	  "tdestroy",
	"*ftw*",      "fts*",	  "scandir*",
	"glob*",      "*_once",	  "dl_iterate_phdr",
	"dl*open",    "dlclose",  "argp_parse",
	"_obstack_*", "*exit",	  "raise",
	"*kill",      "*context", "__libc_start_main",
	NULL,
};

/* Symbols of C++, Rust and Ada, but not "_ZGV", with which C names vector functions. */
static const char *const throwing[] = {
	"_Z[!G]*", "_RN*", "__cxa_*throw", "__gxx_personality_*", "__gnat_*", NULL,
};

/* Calls */

static bool is_quiet(const char *name)
{
	char word[40];

	if (!name || !*name)
		return false;
	if (snprintf(word, sizeof(word), " %.*s ", (int)strcspn(name, "@"), name) >= sizeof(word))
		return false;
	return strstr(quiet_functions, word);
}

static bool is_quiet_at(struct program *program, u64 address)
{
	u64 offset = program_offset(program, address, PF_X);
	const struct binary_symbol *symbol = binary_find(program->binary, offset);

	return symbol && symbol->offset == offset && is_quiet(symbol->name);
}

/* Adds where the call goes to the functions to look into. Returns false if that is not known. */
static bool add_callee(struct program *program, const struct instruction *call, struct map *callees)
{
	struct program_slot slot = { .address = call->target };
	u64 address;

	instruction_slot(program, call, &slot);
	address = slot.address;
	if (is_quiet(slot.name))
		return true;
	if (!address)
		return false;
	if (is_quiet_at(program, address))
		return true;
	if (slot.indirect)
		return false;
	return callees->count < CALLEES_MAX && map_add(callees, MAP_KEY(address));
}

bool call_never_throws(struct program *program, const struct instruction *call)
{
	CLEANUP(map) struct map callees = { 0 };
	u64 limit = program->work + CALLEES_WORK_MAX;

	if (!add_callee(program, call, &callees))
		return false;
	for (u32 i = 0; i < callees.count; i++) {
		CLEANUP(body) struct body body = { 0 };
		u64 address;

		memcpy(&address, callees.entries[i]->key, sizeof(address));
		if (body_read(program, address, &body) || program->work > limit)
			return false;
		body_for_each(at, &body)
		{
			if ((at->flow == FLOW_CALL || at->leaves) &&
			    !add_callee(program, at, &callees))
				return false;
		}
	}
	return true;
}

/* Files */

struct traits {
	u64 function;
	bool throws, cleans_up_in_c, is_c_library;
	bool exports_function, function_calls_back;
};

static bool matches_any(const char *const *globs, const char *name)
{
	for (; *globs; globs++)
		if (!fnmatch(*globs, name, 0))
			return true;
	return false;
}

static bool note_throwing(const char *name, const GElf_Sym *symbol, void *context)
{
	struct traits *traits = context;

	traits->throws |= *name == '_' && matches_any(throwing, name);
	return traits->throws;
}

static bool note_dynamic(const char *name, const GElf_Sym *symbol, void *context)
{
	struct traits *traits = context;

	if (symbol->st_shndx == SHN_UNDEF) {
		traits->throws |= !strcmp(name, "_Unwind_RaiseException");
		traits->cleans_up_in_c |= !strcmp(name, "__gcc_personality_v0");
	} else if (symbol->st_value == traits->function) {
		traits->exports_function = true;
		traits->function_calls_back |= matches_any(calling_back, name);
	}
	traits->is_c_library |= symbol->st_shndx != SHN_UNDEF && !strcmp(name, "__libc_start_main");
	return note_throwing(name, symbol, context);
}

/* A stripped file that has its runtime linked in shows no more than this. */
static bool has_unexplained_handlers(const struct elf_file *file, const struct traits *traits)
{
	return elf_file_section(file, ".gcc_except_table") &&
	       !elf_file_section_of_type(file, SHT_SYMTAB) && !traits->is_c_library &&
	       !traits->cleans_up_in_c;
}

enum exposure function_exposure(struct program *program, u64 address)
{
	const struct elf_file *file = program->file;
	struct traits traits = { address };
	GElf_Phdr loader;

	if (call_never_throws(program, &(struct instruction){ .target = address }))
		return EXPOSED_NOT;
	if (program_any_symbol(program, SHT_DYNSYM, note_dynamic, &traits) ||
	    program_any_symbol(program, SHT_SYMTAB, note_throwing, &traits) ||
	    has_unexplained_handlers(file, &traits))
		return EXPOSED;
	if (traits.is_c_library && traits.exports_function)
		return traits.function_calls_back ? EXPOSED : EXPOSED_NOT;
	if (!traits.is_c_library &&
	    (file->header.e_type == ET_EXEC || elf_file_segment(file, PT_INTERP, &loader)))
		return EXPOSED_NOT;
	return EXPOSED_IF_CALLING_BACK;
}
