// SPDX-License-Identifier: MIT
/*
 * USDT probes. Each site is a no-op with a note in .note.stapsdt: the addresses of the site, of
 * the section .stapsdt.base and of a semaphore, and then the provider, the name and the arguments.
 */
#include "consumer/format/schema/schema.h"
#include "daemon/events/places/finders.h"
#include "daemon/events/places/operand.h"

#define NOTE_OWNER "stapsdt"
#define NOTE_TYPE 3
#define NOTES_MAX (4 << 20) /* bytes, enough for 50,000 sites */
#define ARGUMENT "$arg"

struct site {
	u64 address, semaphore; /* the second may be 0 */
	const char *provider, *name, *arguments;
};

struct operands {
	struct operand items[PROBE_VALUES_MAX];
	unsigned int count;
};

/* `base` is where .stapsdt.base is now: prelinking moves a file, but leaves its notes as they are. */
static bool parse_note(const struct program *program, const char *note, size_t size,
		       const GElf_Shdr *base, struct site *site)
{
	const char **texts[] = { &site->provider, &site->name, &site->arguments };
	const char *end = note + size;
	size_t word = program_word(program);
	u64 addresses[3] = { 0 }, shift;

	if (size < ARRAY_SIZE(addresses) * word)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(addresses); i++, note += word)
		memcpy(&addresses[i], note, word);
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		*texts[i] = note;
		note = memchr(note, '\0', end - note);
		if (!note)
			return false;
		note++;
	}
	shift = base && addresses[1] ? base->sh_addr - addresses[1] : 0;
	site->address = addresses[0] + shift;
	site->semaphore = addresses[2] ? addresses[2] + shift : 0;
	/* The linker leaves the notes of code that it has dropped. */
	return addresses[0] && program_offset(program, site->address, PF_X);
}

/* A note that is wrong must not put a breakpoint into some other instruction. */
static bool is_no_op(const struct program *program, u64 address)
{
	u32 word = 0;

	switch (program->machine) {
	case EM_X86_64:
	case EM_386:
		if (program_fetch(program, address, &word, 1) && word == 0x90)
			return true;
		return program_fetch(program, address, &word, 2) && word == 0x1f0f;
	case EM_AARCH64:
		return program_fetch(program, address, &word, 4) && word == 0xd503201f;
	case EM_ARM:
		return program_fetch(program, address, &word, 4) &&
		       (word == 0xe320f000 || word == 0xe1a00000);
	default:
		return true;
	}
}

/* The kernel counts in the first writable mapping of that page of the file. */
static bool is_mapped_twice(const struct program *program, u64 offset)
{
	u64 page = sysconf(_SC_PAGESIZE);
	unsigned int count = 0;

	for (size_t i = 0; i < program->segment_count; i++) {
		const GElf_Phdr *segment = &program->segments[i];

		count += segment->p_flags & PF_W && offset / page >= segment->p_offset / page &&
			 offset / page <= (segment->p_offset + segment->p_filesz - 1) / page;
	}
	return count > 1;
}

static int find_semaphore(struct search *search, const struct site *site, u64 *offset)
{
	*offset = 0;
	if (!site->semaphore)
		return 0;
	*offset = program_offset(search->program, site->semaphore, PF_W);
	if (!*offset || *offset % sizeof(u16))
		return error_set(search->error, -EINVAL,
				 "the semaphore of %s is not in the data of %s", search->event,
				 search->program->name);
	if (is_mapped_twice(search->program, *offset))
		search_remark(
			search,
			"programs that start later may not notice that %s is probed, as it maps its semaphores twice: link it with -z separate-loadable-segments",
			search->program->name);
	return 0;
}

/* Writes one of the user's arguments, with the site's operand in place of $argN. */
static int write_custom(struct search *search, const struct operands *operands, const char *word,
			FILE *out)
{
	const char *mention = strstr(word, ARGUMENT);
	const struct operand *operand;
	unsigned long number;
	char *rest;
	int before;

	if (!mention) {
		fprintf(out, " %s", word);
		return 0;
	}
	number = strtoul(mention + strlen(ARGUMENT), &rest, 10);
	if (!number || number > operands->count)
		return error_usage(search->error, "%s has %u arguments, from $arg1 on, so no '%s'",
				   search->event, operands->count, word);
	operand = &operands->items[number - 1];
	before = mention - word;
	if (operand->absence)
		return 0;
	/* To the kernel, a string is the bytes at the operand, and not those that it points to. */
	if (!strcmp(rest, ":string") || !strcmp(rest, ":ustring"))
		fprintf(out, " %.*s+0(%s)%s", before, word, operand->fetch, rest);
	else if (*rest)
		fprintf(out, " %.*s%s%s", before, word, operand->fetch, rest);
	else
		fprintf(out, " %.*s%s:%s", before, word, operand->fetch, operand->type);
	return 0;
}

static int write_arguments(struct search *search, const struct operands *operands, FILE *out)
{
	char words[PATTERN_PROBE_MAX + 1], name[sizeof(" arg4294967295=")], *rest, *word;
	int ret = 0;

	for (unsigned int i = 0; i < operands->count; i++) {
		const struct operand *operand = &operands->items[i];

		snprintf(name, sizeof(name), " arg%u=", i + 1);
		if (operand->absence)
			search_remark(search, "%s lacks arg%u where that %s", search->event, i + 1,
				      operand->absence);
		else if (!strstr(search->probe.arguments, name))
			fprintf(out, "%s%s:%s", name, operand->fetch, operand->type);
	}
	snprintf(words, sizeof(words), "%s", search->probe.arguments);
	for (word = strtok_r(words, " \t", &rest); word && !ret;
	     word = strtok_r(NULL, " \t", &rest)) {
		/* The kernel would call it argN, which means something else here. */
		if (!strchr(word, '='))
			return error_usage(search->error, "give '%s' a name, as in value=%s", word,
					   word);
		ret = write_custom(search, operands, word, out);
	}
	return ret;
}

static int format_arguments(struct search *search, const struct operands *operands, char **text)
{
	size_t size;
	FILE *out = open_memstream(text, &size);
	int ret;

	if (!out)
		return error_no_memory(search->error);
	ret = write_arguments(search, operands, out);
	if (fclose(out))
		return error_no_memory(search->error);
	return ret;
}

static int add_site(struct search *search, const struct site *site)
{
	struct program *program = search->program;
	u64 offset = program_offset(program, site->address, PF_X), semaphore;
	CLEANUP(free) char *arguments = NULL;
	const char *text = site->arguments;
	struct operands operands = { 0 };
	struct probe_place *place;
	int ret;

	if (search->to_record && !is_no_op(program, site->address))
		return error_set(
			search->error, -EINVAL,
			"%s has no no-op at 0x%llx for %s: its note is wrong, or it is Thumb code",
			program->name, offset, search->event);
	ret = find_semaphore(search, site, &semaphore);
	if (ret)
		return ret;
	while (operands.count < PROBE_VALUES_MAX &&
	       operand_next(program, site->address, &text, &operands.items[operands.count]))
		operands.count++;
	ret = format_arguments(search, &operands, &arguments);
	if (ret)
		return ret;
	ret = search_add_offset(search, offset, semaphore, arguments, &place);
	if (ret)
		return ret;
	for (unsigned int i = 0; i < operands.count; i++)
		if (!operands.items[i].absence)
			place->values[i] = (struct probe_value){ operands.items[i].size,
								 operands.items[i].is_signed };
	return 0;
}

/* Headers spell gc-start as gc__start, and users may type either. */
static void respell(const char *text, char out[PATTERN_MAX + 1])
{
	size_t length = 0;

	for (; *text && length < PATTERN_MAX; text++) {
		bool is_dash = text[0] == '_' && text[1] == '_';

		out[length++] = is_dash ? '-' : *text;
		text += is_dash;
	}
	out[length] = '\0';
}

static bool is_wanted(const char *wanted, const char *event)
{
	char glob[PATTERN_MAX + 1], name[PATTERN_MAX + 1];

	respell(wanted, glob);
	respell(event, name);
	return pattern_matches(wanted, event) || pattern_matches(glob, name);
}

static bool name_event(struct search *search, const struct site *site)
{
	if (!*site->provider || !*site->name || strpbrk(site->provider, ":/ ,") ||
	    strpbrk(site->name, ":/ ,"))
		return false;
	snprintf(search->event, sizeof(search->event), "usdt:%s:%s", site->provider, site->name);
	return schema_name_is_plain(search->event);
}

static int refuse_unknown(struct search *search, const struct nearest *nearest, bool has_any)
{
	const char *file = search->program->name;

	if (!has_any)
		return error_usage(search->error, "%s has no USDT probes", file);
	error_usage(search->error, "%s has no USDT probe '%s'", file, search->probe.name);
	return nearest_remedy(nearest, "'rubato list usdt:PATH' shows those that it has",
			      search->error);
}

static Elf_Data *read_notes(const struct elf_file *file)
{
	const GElf_Shdr *section = elf_file_section(file, ".note.stapsdt");

	if (!section || !section->sh_size || section->sh_size > NOTES_MAX)
		return NULL;
	return elf_getdata_rawchunk(file->elf, section->sh_offset, section->sh_size, ELF_T_NHDR);
}

int usdt_places(struct search *search)
{
	const struct program *program = search->program;
	struct nearest nearest = { .typed = search->probe.name };
	CLEANUP(map) struct map seen = { 0 };
	size_t next = 0, owner, content;
	char wanted[PATTERN_MAX + 1];
	bool has_any = false;
	const GElf_Shdr *base = elf_file_section(program->file, ".stapsdt.base");
	Elf_Data *notes = read_notes(program->file);
	GElf_Nhdr note;
	struct site site;

	memcpy(wanted, search->event, sizeof(wanted));
	while ((next = gelf_getnote(notes, next, &note, &owner, &content))) {
		const char *bytes = notes->d_buf;
		int ret;

		if (note.n_type != NOTE_TYPE || note.n_namesz != sizeof(NOTE_OWNER) ||
		    memcmp(bytes + owner, NOTE_OWNER, sizeof(NOTE_OWNER)) ||
		    !parse_note(program, bytes + content, note.n_descsz, base, &site) ||
		    !name_event(search, &site))
			continue;
		has_any = true;
		nearest_offer(&nearest, search->event + strlen("usdt:"));
		/* A linker that folds equal functions into one keeps the notes of each. */
		if (!is_wanted(wanted, search->event) || map_find(&seen, MAP_KEY(site.address)))
			continue;
		if (!map_add(&seen, MAP_KEY(site.address)))
			return error_no_memory(search->error);
		ret = add_site(search, &site);
		if (ret)
			return ret;
	}
	return search->places->count ? 0 : refuse_unknown(search, &nearest, has_any);
}
