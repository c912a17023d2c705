// SPDX-License-Identifier: MIT
/* Each parser returns NULL, or the reason why the operand is absent. */
#include "daemon/events/places/operand.h"

#include <ctype.h>

#define TEXT_SIZE PROGRAM_NAME_SIZE
#define REGISTER_SIZE 8
#define SYMBOL_CHARS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.$"

#define UNKNOWN "is in a place that the kernel cannot read"

struct parser {
	struct program *program;
	u64 site;
	struct operand *operand;
};

/* Registers: each gives the kernel's name, and returns the width in bytes or 0. */

typedef unsigned int register_fn(const char *name, char kernel[REGISTER_SIZE]);

/* The number in a name such as "r12d", and what follows it; or -1. */
static int numbered(const char *name, const char *letters, int last, const char **suffix)
{
	char *end;
	long number;

	if (!*name || !strchr(letters, *name) || !isdigit((u8)name[1]))
		return -1;
	number = strtol(name + 1, &end, 10);
	*suffix = end;
	return number <= last ? number : -1;
}

static unsigned int x86_register(const char *name, char kernel[REGISTER_SIZE])
{
	static const char *const names[][4] = {
		{ "al", "ax", "eax", "rax" },  { "bl", "bx", "ebx", "rbx" },
		{ "cl", "cx", "ecx", "rcx" },  { "dl", "dx", "edx", "rdx" },
		{ "sil", "si", "esi", "rsi" }, { "dil", "di", "edi", "rdi" },
		{ "bpl", "bp", "ebp", "rbp" }, { "spl", "sp", "esp", "rsp" },
	};
	static const char *const suffixes[] = { "b", "w", "d", "" };
	const char *suffix;
	int number;

	if (*name++ != '%')
		return 0;
	number = numbered(name, "r", 15, &suffix);
	for (unsigned int width = 0; width < ARRAY_SIZE(suffixes); width++) {
		if (number >= 8 && !strcmp(suffix, suffixes[width])) {
			snprintf(kernel, REGISTER_SIZE, "%%r%u", (u8)number);
			return 1U << width;
		}
		for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
			if (strcmp(name, names[i][width]))
				continue;
			snprintf(kernel, REGISTER_SIZE, "%%%s", names[i][1]);
			return 1U << width;
		}
	}
	return 0;
}

static unsigned int arm64_register(const char *name, char kernel[REGISTER_SIZE])
{
	const char *suffix;
	int number = numbered(name, "xw", 30, &suffix);

	if (!strcmp(name, "sp"))
		snprintf(kernel, REGISTER_SIZE, "%%sp");
	else if (!strcmp(name, "xzr") || !strcmp(name, "wzr"))
		snprintf(kernel, REGISTER_SIZE, "\\0");
	else if (number >= 0 && !*suffix)
		snprintf(kernel, REGISTER_SIZE, "%%x%u", (u8)number);
	else
		return 0;
	return *name == 'w' ? sizeof(u32) : sizeof(u64);
}

static unsigned int arm_register(const char *name, char kernel[REGISTER_SIZE])
{
	static const char *const aliases[] = { [9] = "sb", "sl", "fp", "ip", "sp", "lr" };
	const char *suffix = "";
	int number = numbered(name, "r", 14, &suffix);

	for (size_t i = 0; i < ARRAY_SIZE(aliases); i++)
		if (aliases[i] && !strcmp(name, aliases[i]))
			number = i;
	if (number < 0 || *suffix)
		return 0;
	if (number > 10)
		snprintf(kernel, REGISTER_SIZE, "%%%s", aliases[number]);
	else
		snprintf(kernel, REGISTER_SIZE, "%%r%u", (u8)number);
	return sizeof(u32);
}

/* Operands */

static const char *in_register(struct parser *parser, register_fn *parse, const char *name)
{
	struct operand *operand = parser->operand;
	unsigned int width = parse(name, operand->fetch);

	if (!width)
		return UNKNOWN;
	if (operand->size > program_word(parser->program))
		return "is in two registers";
	/* The rest of the register is not part of the value. */
	if (width < operand->size)
		operand->size = width;
	return NULL;
}

static const char *in_memory(struct parser *parser, register_fn *parse, const char *base,
			     s64 distance)
{
	char kernel[REGISTER_SIZE] = "";

	if (parse(base, kernel) != program_word(parser->program) || *kernel != '%' ||
	    distance != (s32)distance)
		return UNKNOWN;
	snprintf(parser->operand->fetch, OPERAND_SIZE, "%+lld(%s)", distance, kernel);
	return NULL;
}

static const char *constant(struct parser *parser, s64 value)
{
	if (parser->operand->size > program_word(parser->program))
		return "is wider than a register";
	snprintf(parser->operand->fetch, OPERAND_SIZE, "\\%lld", value);
	return NULL;
}

/* Adds up numbers and at most one symbol, as in "8+table" or "table-4". */
static const char *evaluate(const struct parser *parser, const char *text, s64 *value,
			    bool *has_symbol)
{
	u64 sum = 0;

	*has_symbol = false;
	while (*text) {
		bool is_negative = *text == '-';
		char term[TEXT_SIZE], *end;
		size_t length;
		u64 number;

		text += is_negative || *text == '+';
		length = strspn(text, SYMBOL_CHARS);
		snprintf(term, sizeof(term), "%.*s", (int)length, text);
		text += length;
		if (!length || !strchr("+-", *text))
			return UNKNOWN;
		number = strtoull(term, &end, 0);
		if (*end) {
			if (*has_symbol || is_negative || isdigit((u8)*term))
				return UNKNOWN;
			*has_symbol = true;
			number = program_variable(parser->program, term);
			if (!number)
				return "is in a variable whose name the file lacks, or has twice";
		}
		sum += is_negative ? -number : number;
	}
	*value = sum;
	return NULL;
}

/* The kernel adds this to the address that the file's start has if all of it lies as the site does. */
static const char *in_variable(struct parser *parser, u64 address)
{
	u64 start = parser->site - program_offset(parser->program, parser->site, PF_X);

	snprintf(parser->operand->fetch, OPERAND_SIZE, "@+%lld", (s64)(address - start));
	return NULL;
}

static const char *in_second_byte(struct parser *parser, char letter)
{
	struct operand *operand = parser->operand;

	if (operand->is_signed || operand->size != 1)
		return UNKNOWN;
	snprintf(operand->fetch, OPERAND_SIZE, "%%%cx", letter);
	snprintf(operand->type, sizeof(operand->type), "b8@8/16");
	operand->size = sizeof(u16);
	return NULL;
}

/* %reg, $value, value, or value(%reg) */
static const char *parse_x86(struct parser *parser, char *text)
{
	bool is_fixed = parser->program->file->header.e_type == ET_EXEC, has_symbol;
	char *base = strchr(text, '('), *end = strchr(text, '\0') - 1;
	const char *absence;
	s64 value;

	if (*text == '%' && text[1] >= 'a' && text[1] <= 'd' && !strcmp(text + 2, "h"))
		return in_second_byte(parser, text[1]);
	if (*text == '%')
		return in_register(parser, x86_register, text);
	if (base && *end != ')')
		return UNKNOWN;
	if (base)
		*base++ = *end = '\0';
	absence = evaluate(parser, text + (*text == '$'), &value, &has_symbol);
	if (absence)
		return absence;
	if (base && !strcmp(base, "%rip"))
		return has_symbol ? in_variable(parser, value) : UNKNOWN;
	if (has_symbol && !is_fixed)
		return UNKNOWN;
	if (base)
		return in_memory(parser, x86_register, base, value);
	if (*text == '$')
		return constant(parser, value);
	return has_symbol ? in_variable(parser, value) : UNKNOWN;
}

/* reg, #value, [reg], or [reg, #value]; the '#' may be missing. */
static const char *parse_arm(struct parser *parser, register_fn *parse, char *text)
{
	char *number = text, *base = NULL, *end = strchr(text, '\0') - 1;
	s64 value;

	if (isalpha((u8)*text))
		return in_register(parser, parse, text);
	if (*text == '[' && *end == ']') {
		*end = '\0';
		number = text + 1;
		base = strsep(&number, ",");
		if (!number)
			return in_memory(parser, parse, base, 0);
	}
	number += strspn(number, " #");
	value = strtoull(number, &end, 0);
	if (end == number || *end)
		return UNKNOWN;
	return base ? in_memory(parser, parse, base, value) : constant(parser, value);
}

/* Before the '@' is the size, which is negative for a signed value and ends in 'f' for a float. */
static const char *parse(struct parser *parser, char *text)
{
	struct operand *operand = parser->operand;
	char *end;
	long size = strtol(text, &end, 10);

	operand->size = program_word(parser->program);
	if (end > text && !strncmp(end, "f@", 2))
		return "is a floating-point number";
	if (end > text && *end == '@') {
		if (size < -8 || size > 8 || __builtin_popcountl(labs(size)) != 1)
			return "has a size that no integer has";
		operand->size = labs(size);
		operand->is_signed = size < 0;
		text = end + 1;
	}
	if (!*text)
		return UNKNOWN;
	switch (parser->program->machine) {
	case EM_X86_64:
	case EM_386:
		return parse_x86(parser, text);
	case EM_AARCH64:
		return parse_arm(parser, arm64_register, text);
	case EM_ARM:
		return parse_arm(parser, arm_register, text);
	default:
		return UNKNOWN;
	}
}

/* A space ends it, but for one in brackets. */
static size_t operand_length(const char *text)
{
	bool is_enclosed = false;
	size_t length = 0;

	for (; text[length] && (is_enclosed || text[length] != ' '); length++)
		if (strchr("[]()", text[length]))
			is_enclosed = strchr("[(", text[length]);
	return length;
}

bool operand_next(struct program *program, u64 site, const char **text, struct operand *operand)
{
	struct parser parser = { program, site, operand };
	const char *start = *text + strspn(*text, " ");
	size_t length = operand_length(start);
	char own[TEXT_SIZE];

	if (!length)
		return false;
	*text = start + length;
	*operand = (struct operand){ .absence = UNKNOWN };
	if (length >= sizeof(own))
		return true;
	*(char *)mempcpy(own, start, length) = '\0';
	operand->absence = parse(&parser, own);
	if (!*operand->type)
		snprintf(operand->type, sizeof(operand->type), "%c%u",
			 operand->is_signed ? 's' : 'u', 8 * operand->size);
	return true;
}
