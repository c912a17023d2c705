// SPDX-License-Identifier: MIT
#include "consumer/base/cpu_list.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "consumer/base/cleanup.h"

#define SEPARATORS ", \t\r\n"

static bool read_cpu(const char **text, unsigned long *cpu)
{
	*text += strspn(*text, " ");
	if (!isdigit((unsigned char)**text))
		return false;
	*cpu = strtoul(*text, (char **)text, 10);
	*text += strspn(*text, " ");
	return true;
}

static bool read_range(const char **text, unsigned long *first, unsigned long *last)
{
	if (!read_cpu(text, first))
		return false;
	*last = *first;
	if (**text != '-')
		return true;
	++*text;
	return read_cpu(text, last) && *first <= *last;
}

int cpu_list_parse(const char *text, struct cpu_list *list, struct error *error)
{
	const char *rest = text + strspn(text, SEPARATORS);
	struct cpu_list parsed = *list;

	do {
		unsigned long first, last;

		if (!read_range(&rest, &first, &last)) {
			error_usage(error, "'%s' is not a list of CPUs", text);
			return error_remedy(error, "write it like 0,2-5");
		}
		if (last >= CPU_LIST_MAX)
			return error_usage(error, "'%s' goes past the highest possible CPU, %d",
					   text, CPU_LIST_MAX - 1);
		while (first <= last)
			cpu_list_add(&parsed, first++);
		rest += strspn(rest, SEPARATORS);
	} while (*rest);
	*list = parsed;
	return 0;
}

void cpu_list_read(const char *path, struct cpu_list *list)
{
	CLEANUP(fclose) FILE *file = fopen(path, "re");
	CLEANUP(free) char *line = NULL;
	size_t size = 0;

	if (file && getline(&line, &size, file) > 0)
		cpu_list_parse(line, list, NULL);
}
