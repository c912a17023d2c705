// SPDX-License-Identifier: MIT
#include "daemon/recorder/ftrace/kallsyms.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>

#include "consumer/base/array.h"
#include "consumer/base/bisect.h"
#include "consumer/base/error.h"
#include "consumer/base/map.h"
#include "daemon/events/tracefs.h"

/* The list has no sizes. Across a larger gap lies something that it does not name. */
#define SYMBOL_SIZE_MAX (256 << 10)

struct symbol_line {
	u64 address;
	const char *name; /* ends at a tab and "[module]", or else at a NUL */
};

struct kallsyms {
	pthread_mutex_t lock;
	atomic_bool is_current;
	char *text;
	struct symbol_line *symbols; /* by address */
	size_t count;
	struct map addresses; /* of the names that have been asked for */
};

struct kallsyms *kallsyms_new(void)
{
	struct kallsyms *kallsyms = calloc(1, sizeof(*kallsyms));

	if (kallsyms)
		pthread_mutex_init(&kallsyms->lock, NULL);
	return kallsyms;
}

static void clear(struct kallsyms *kallsyms)
{
	free(TAKE(kallsyms->text));
	free(TAKE(kallsyms->symbols));
	kallsyms->count = 0;
	map_release(&kallsyms->addresses);
	kallsyms->addresses.value_size = sizeof(u64);
}

void kallsyms_free(struct kallsyms *kallsyms)
{
	if (kallsyms)
		clear(kallsyms);
	free(kallsyms);
}

void kallsyms_forget(struct kallsyms *kallsyms)
{
	kallsyms->is_current = false;
}

/* Of the names of one address, the kernel prefers the one that it lists first. */
static int compare(const void *left, const void *right)
{
	const struct symbol_line *a = left, *b = right;

	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	return a->name < b->name ? -1 : 1;
}

/* A line is "ADDRESS TYPE NAME". Addresses are zero for one who may not see them. */
static void load(struct kallsyms *kallsyms)
{
	char *rest, *line, *end;

	clear(kallsyms);
	if (tracefs_read(AT_FDCWD, "/proc/kallsyms", &kallsyms->text, NULL))
		return;
	for (rest = kallsyms->text; (line = strsep(&rest, "\n"));) {
		u64 address = strtoull(line, &end, 16);

		if (!address || strnlen(end, sizeof(" T ")) < sizeof(" T "))
			continue;
		if (array_grow(&kallsyms->symbols, kallsyms->count, sizeof(*kallsyms->symbols))) {
			clear(kallsyms);
			return;
		}
		kallsyms->symbols[kallsyms->count++] = (struct symbol_line){ address,
									     end + strlen(" T ") };
	}
	if (kallsyms->count)
		qsort(kallsyms->symbols, kallsyms->count, sizeof(*kallsyms->symbols), compare);
}

static size_t count_up_to(const struct kallsyms *kallsyms, u64 address)
{
	return BISECT(kallsyms->count, i, kallsyms->symbols[i].address <= address);
}

static int find(const struct kallsyms *kallsyms, u64 address, char text[RUBATO_SYMBOL_TEXT_SIZE])
{
	size_t after = count_up_to(kallsyms, address);
	const struct symbol_line *symbol, *next;
	const char *module;

	if (!after || after == kallsyms->count)
		return -ENOENT;
	next = &kallsyms->symbols[after];
	symbol = &kallsyms->symbols[count_up_to(kallsyms, next[-1].address - 1)];
	module = strchrnul(symbol->name, '\t');
	if (next->address - symbol->address > SYMBOL_SIZE_MAX ||
	    strcmp(module, strchrnul(next->name, '\t')))
		return -ENOENT;
	snprintf(text, RUBATO_SYMBOL_TEXT_SIZE, "%.*s+%#llx/%#llx%s%s",
		 (int)(module - symbol->name), symbol->name, address - symbol->address,
		 next->address - symbol->address, *module ? " " : "", *module ? module + 1 : "");
	return 0;
}

static void lock_and_load(struct kallsyms *kallsyms)
{
	pthread_mutex_lock(&kallsyms->lock);
	if (!atomic_exchange(&kallsyms->is_current, true))
		load(kallsyms);
}

u64 kallsyms_address(struct kallsyms *kallsyms, const char *name)
{
	size_t length = strlen(name);
	u64 *known, address;

	lock_and_load(kallsyms);
	known = map_value(map_add(&kallsyms->addresses, name, length));
	for (size_t i = 0; known && !*known && i < kallsyms->count; i++) {
		const char *other = kallsyms->symbols[i].name;

		if (*other == *name && !strncmp(other, name, length) && strchr("\t", other[length]))
			*known = kallsyms->symbols[i].address;
	}
	address = known ? *known : 0;
	pthread_mutex_unlock(&kallsyms->lock);
	return address;
}

int kallsyms_name(struct kallsyms *kallsyms, u64 address, char text[RUBATO_SYMBOL_TEXT_SIZE])
{
	int ret;

	lock_and_load(kallsyms);
	ret = find(kallsyms, address, text);
	pthread_mutex_unlock(&kallsyms->lock);
	return ret;
}
