// SPDX-License-Identifier: MIT
#include "daemon/events/places/code/program.h"

#include <sys/param.h>

#include "consumer/base/read_at.h"
#include "daemon/events/places/code/path.h"
#ifdef HAVE_DW
#include "consumer/read/unwind/table.h"
#endif

#define WORK_MAX (32 << 20)
#define VARIABLES_MAX (1 << 18)
#define RELOCATIONS_MAX (1 << 22)
#define SLOTS_MAX (1 << 18)

static void read_segments(struct program *program)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(program->file->elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && program->segment_count < PROGRAM_SEGMENTS_MAX)
			program->segments[program->segment_count++] = segment;
}

static int read_file(struct program *program)
{
	struct probe_path path;
	char whole[PATH_MAX];
	int ret = probe_path_complete(program->name, whole);

	if (ret)
		return ret;
	ret = probe_path_split(whole, &path);
	if (!ret && path.is_under_root)
		ret = elf_file_open(path.root, path.inner, &program->file);
	else if (!ret)
		ret = elf_file_open(-1, whole, &program->file);
	if (!ret)
		ret = binary_read(program->file->fd,
				  &(struct binary_place){ path.inner, path.root }, &program->binary,
				  NULL);
	cleanup_close(&path.root);
	return ret;
}

int program_open(const char *name, struct program **out, struct error *error)
{
	CLEANUP(program_close) struct program *program = calloc(1, sizeof(*program));
	int ret;

	if (!program)
		return error_no_memory(error);
	program->name = name;
	program->slots.value_size = sizeof(Elf64_Rela);
	program->variables.value_size = sizeof(u64);
	ret = read_file(program);
	if (ret == -ENOEXEC)
		return error_set(error, ret, "%s is not an ELF program or library", name);
	if (ret) {
		error_errno(error, ret, "cannot probe %s", name);
		return error_remedy(error, "give the whole path of a program or library");
	}
	program->machine = program->file->header.e_machine;
	read_segments(program);
	*out = TAKE(program);
	return 0;
}

void program_close(struct program *program)
{
	if (!program)
		return;
#ifdef HAVE_DW
	unwind_table_free(program->frames);
#endif
	map_release(&program->slots);
	map_release(&program->variables);
	binary_close(program->binary);
	elf_file_close(program->file);
	free(program);
}

bool program_is_native(const struct program *program)
{
	unsigned int machine = program->machine;

#if defined(__x86_64__) || defined(__i386__)
	return machine == EM_X86_64 || machine == EM_386;
#elif defined(__aarch64__)
	/* That kernel probes no 32-bit program. */
	return machine == EM_AARCH64;
#elif defined(__arm__)
	return machine == EM_ARM || machine == EM_AARCH64;
#else
	return machine != EM_NONE;
#endif
}

unsigned int program_word(const struct program *program)
{
	return elf_file_is_64(program->file) ? sizeof(u64) : sizeof(u32);
}

u64 program_offset(const struct program *program, u64 address, u32 flags)
{
	const GElf_Phdr *at = program->segments;

	for (; at < program->segments + program->segment_count; at++)
		if ((at->p_flags & flags) == flags && address - at->p_vaddr < at->p_filesz)
			return address - at->p_vaddr + at->p_offset;
	return 0;
}

u64 program_address(const struct program *program, u64 offset, u32 flags)
{
	const GElf_Phdr *at = program->segments;

	for (; at < program->segments + program->segment_count; at++)
		if ((at->p_flags & flags) == flags && offset - at->p_offset < at->p_filesz)
			return offset - at->p_offset + at->p_vaddr;
	return 0;
}

bool program_fetch(const struct program *program, u64 address, void *bytes, size_t size)
{
	u64 offset = program_offset(program, address, 0);

	return offset && read_at(program->file->fd, bytes, size, offset) == size;
}

bool program_spend(struct program *program, u64 work)
{
	program->work += work;
	return program->work <= WORK_MAX;
}

bool program_any_symbol(struct program *program, u32 type, program_visit *visit, void *context)
{
	struct elf_window symbols = { program->file->fd }, names = { program->file->fd };
	struct elf_table table;
	GElf_Sym symbol;

	if (!elf_table_find(program->file, type, &table))
		return false;
	for (u64 i = 1; elf_table_symbol(&table, &symbols, i, &symbol); i++) {
		const char *name = elf_window_string(&names, table.strings, symbol.st_name);

		program_spend(program, 1);
		if (name && visit(name, &symbol, context))
			return true;
	}
	return false;
}

/* A name that comes twice gets no address. Returns true if not all fit. */
static bool note_variable(const char *name, const GElf_Sym *symbol, void *context)
{
	struct map *variables = context;
	u32 count = variables->count;
	u64 *address;

	if (GELF_ST_TYPE(symbol->st_info) != STT_OBJECT || strlen(name) >= PROGRAM_NAME_SIZE)
		return false;
	address = map_value(map_add(variables, name, strlen(name)));
	if (!address)
		return true;
	*address = variables->count > count ? symbol->st_value : 0;
	return variables->count > VARIABLES_MAX;
}

/* Only the full table will do: a static variable may have the name of an exported one. */
u64 program_variable(struct program *program, const char *name)
{
	const u64 *address;

	if (!program->has_read_variables &&
	    program_any_symbol(program, SHT_SYMTAB, note_variable, &program->variables))
		map_release(&program->variables);
	program->has_read_variables = true;
	address = map_value(map_find(&program->variables, name, strlen(name)));
	return address ? *address : 0;
}

static bool is_indirect(const Elf64_Rela *relocation)
{
	u32 type = ELF64_R_TYPE(relocation->r_info);

	return type == R_X86_64_IRELATIVE || type == R_AARCH64_IRELATIVE;
}

/* The numbers of the two CPUs do not overlap. */
static bool fills_slot(const Elf64_Rela *relocation)
{
	u32 type = ELF64_R_TYPE(relocation->r_info);

	return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT ||
	       type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT || is_indirect(relocation);
}

/* A slot that there is no room for stays unknown. */
static void read_slots(struct program *program, const char *section_name)
{
	const GElf_Shdr *section = elf_file_section(program->file, section_name);
	struct elf_window window = { program->file->fd };
	Elf64_Rela relocation, *kept;
	u64 count = section ? MIN(section->sh_size / sizeof(relocation), RELOCATIONS_MAX) : 0;

	for (u64 i = 0; i < count && program->slots.count < SLOTS_MAX; i++) {
		if (!elf_window_read(&window, section->sh_offset + i * sizeof(relocation),
				     &relocation, sizeof(relocation)))
			return;
		if (!fills_slot(&relocation))
			continue;
		kept = map_value(map_add(&program->slots, MAP_KEY(relocation.r_offset)));
		if (kept)
			*kept = relocation;
	}
}

bool program_slot(struct program *program, u64 address, struct program_slot *slot)
{
	struct elf_window window = { program->file->fd };
	const Elf64_Rela *relocation;
	struct elf_table table;
	const char *name;
	GElf_Sym symbol;

	if (!program->has_read_slots) {
		read_slots(program, ".rela.plt");
		read_slots(program, ".rela.dyn");
	}
	program->has_read_slots = true;
	relocation = map_value(map_find(&program->slots, MAP_KEY(address)));
	if (!relocation)
		return false;
	*slot = (struct program_slot){ "", relocation->r_addend, true };
	if (is_indirect(relocation))
		return true;
	if (!elf_table_find(program->file, SHT_DYNSYM, &table) ||
	    !elf_table_symbol(&table, &window, ELF64_R_SYM(relocation->r_info), &symbol))
		return false;
	slot->address = symbol.st_shndx == SHN_UNDEF ? 0 : symbol.st_value;
	slot->indirect = GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC;
	name = elf_window_string(&window, table.strings, symbol.st_name);
	if (name && strlen(name) < sizeof(slot->name))
		memcpy(slot->name, name, strlen(name));
	return true;
}

#ifdef HAVE_DW
enum stack_state program_stack(struct program *program, u64 address)
{
	/* DWARF's number for the stack pointer, and how far a call moves it. */
	static const struct entry_state {
		u8 pointer, pushed;
	} x86 = { 7, 8 }, arm64 = { 31, 0 };
	const struct entry_state *entry = program->machine == EM_X86_64 ? &x86 : &arm64;
	const struct frame_rule *rule;

	if (program->machine != EM_X86_64 && program->machine != EM_AARCH64)
		return STACK_UNKNOWN;
	if (!program->has_read_frames)
		unwind_table_read(program->file->fd, &program->frames);
	program->has_read_frames = true;
	if (!program->frames)
		return STACK_UNKNOWN;
	rule = unwind_table_rule(program->frames, program_offset(program, address, PF_X));
	if (rule->kind != FRAME_CALLED || rule->base.source != VALUE_IN_REGISTER)
		return STACK_UNKNOWN;
	if (rule->base.from == entry->pointer && rule->base.offset == entry->pushed)
		return STACK_AS_ON_ENTRY;
	return STACK_HAS_FRAME;
}
#else
enum stack_state program_stack(struct program *program, u64 address)
{
	return STACK_UNKNOWN;
}
#endif
