// SPDX-License-Identifier: MIT
/*
 * Calls come from the kernel's events of their own names. Those leave out 32-bit callers, whose
 * numbers raw_syscalls would not tell from others'.
 */
#include <fcntl.h>
#include <sys/param.h>

#include "consumer/base/text/words.h"
#include "daemon/recorder/ftrace/parts.h"

#define ENTER "sys_enter_"
#define EXIT "sys_exit_"
#define TRAITS (TRAIT_SYSCALL | TRAIT_NOT_OWNERS)

/* Every call of a 32-bit program passes it. */
#if defined(__x86_64__)
#define NARROW_CALLS "ia32_sys_call"
#elif defined(__aarch64__)
#define NARROW_CALLS "do_el0_svc_compat"
#else
#define NARROW_CALLS NULL
#endif

/* Of one end of a call, in tracefs. */
struct end {
	char name[sizeof("syscalls:" ENTER) + NAME_MAX];
	int type;
};

static int find_end(struct ftrace *ftrace, struct end *end, const char *start, const char *call)
{
	snprintf(end->name, sizeof(end->name), "%s%s", start, call);
	end->type = instance_event_type(&ftrace->instance, end->name);
	return end->type == -ENOENT ? -ENODEV : MIN(end->type, 0);
}

/* Returns how many arguments its records have, and notes where any call's parts are. */
static int read_places(struct ftrace *ftrace, const struct end *end)
{
	CLEANUP(tep_free) struct tep_handle *tep = tep_alloc();
	const struct tep_format_field *number;
	struct tep_event *format;
	int count = 0;
	int ret = tep ? instance_event_fields(&ftrace->instance, end->name, tep, &format) : -ENOMEM;

	if (ret)
		return ret;
	number = format->format.fields;
	if (!number)
		return -EBADMSG;
	ftrace->calls.number = number->offset;
	ftrace->calls.first = roundup(number->offset + number->size, sizeof(long));
	for (const struct tep_format_field *field = number->next; field; field = field->next)
		if (!(field->flags & TEP_FIELD_IS_DYNAMIC))
			count += field->size / sizeof(long);
	return count;
}

static int add_integer(struct recipe *recipe, enum step_kind kind, u16 offset, u16 size, u16 stored)
{
	return recipe_add_step(recipe, (struct step){ kind, false, offset, size, stored });
}

/* NULL if memory is short. */
static struct recipe *begin_recipe(struct ftrace *ftrace, u32 id, bool numbered)
{
	struct recipe *recipe = recipe_new(&ftrace->book, id);

	if (recipe && numbered &&
	    add_integer(recipe, STEP_SIGNED, ftrace->calls.number, sizeof(s32), sizeof(s32)))
		return NULL;
	return recipe;
}

static u8 flags_argument(const char *call)
{
	if (name_is_among(call, " newfstatat fstatat64 "))
		return 3;
	return strcmp(call, "statx") ? 0 : 2;
}

static int add_by_hand(struct ftrace *ftrace, struct recipe *recipe,
		       const struct syscall_request *request, u32 recorded)
{
	struct call_entry *entry = events_add_special(ftrace, recipe, sizeof(*entry));

	if (!entry)
		return -ENOMEM;
	entry->special.take = paths_take_entry;
	entry->id = request->enter_id;
	entry->numbered = request->numbered;
	memcpy(entry->arguments, request->arguments, sizeof(entry->arguments));
	entry->recorded = MIN(recorded, RUBATO_SYSCALL_ARGUMENTS);
	entry->flags_at = flags_argument(request->name);
	return 0;
}

static bool has_paths(const struct syscall_request *request)
{
	return memchr(request->arguments, RUBATO_ARGUMENT_PATH, sizeof(request->arguments));
}

static int add_arguments(struct ftrace *ftrace, struct recipe *recipe, const u8 *kinds, int count)
{
	int ret = 0;

	for (int i = 0; !ret && i < count; i++)
		ret = add_integer(recipe, STEP_UNSIGNED, ftrace->calls.first + i * sizeof(long),
				  sizeof(long),
				  kinds[i] == RUBATO_ARGUMENT_32 ? sizeof(u32) : sizeof(u64));
	return ret;
}

static int enable_entry(struct ftrace *ftrace, const struct end *end,
			const struct syscall_request *request)
{
	int count = strnlen((const char *)request->arguments, RUBATO_SYSCALL_ARGUMENTS);
	int recorded = count, ret;
	struct recipe *recipe;

	/* All six may stand for registers that the call does not use. */
	if (count == RUBATO_SYSCALL_ARGUMENTS || !ftrace->calls.first)
		recorded = read_places(ftrace, end);
	if (recorded < 0)
		return recorded;
	recipe = begin_recipe(ftrace, request->enter_id, request->numbered);
	if (!recipe)
		return -ENOMEM;
	if (has_paths(request))
		paths_watch(ftrace);
	if (has_paths(request) || recorded < count)
		ret = add_by_hand(ftrace, recipe, request, recorded);
	else
		ret = add_arguments(ftrace, recipe, request->arguments, count);
	if (ret)
		return ret;
	return events_start(ftrace, end->name, end->type, request->enter_id, recipe, TRAITS);
}

static const struct recipe *result_recipe(struct ftrace *ftrace, u32 id, bool numbered, u16 stored)
{
	struct recipe *recipe = begin_recipe(ftrace, id, numbered);

	if (!recipe || add_integer(recipe, STEP_SIGNED, ftrace->calls.first, sizeof(long), stored))
		return NULL;
	return recipe;
}

static int enable_exit(struct ftrace *ftrace, const struct end *end,
		       const struct syscall_request *request)
{
	int ret = ftrace->calls.first ? 0 : read_places(ftrace, end);
	struct recipe *choice = recipe_new(&ftrace->book, 0);

	if (ret < 0)
		return ret;
	if (!choice)
		return -ENOMEM;
	recipe_choose_by(choice, ftrace->calls.first, sizeof(long));
	choice->otherwise = result_recipe(ftrace, request->exit_id, request->numbered, sizeof(s32));
	choice->wide = result_recipe(ftrace, request->wide_exit_id, request->numbered, sizeof(s64));
	if (!choice->otherwise || !choice->wide)
		return -ENOMEM;
	if (ftrace->hook && ftrace->hook->enabling)
		ret = ftrace->hook->enabling(ftrace->hook, request->wide_exit_id, end->type,
					     end->name);
	if (ret < 0)
		return ret;
	return events_start(ftrace, end->name, end->type, request->exit_id, choice, TRAITS);
}

static int enable_ends(struct ftrace *ftrace, const struct end *entry, const struct end *exit,
		       const struct syscall_request *request)
{
	int ret = request->enter_id ? enable_entry(ftrace, entry, request) : 0;

	if (ret)
		return ret;
	if (request->exit_id)
		return enable_exit(ftrace, exit, request);
	return has_paths(request) ? paths_watch_exit(ftrace, exit->name) : 0;
}

static int enable_call(struct ftrace *ftrace, const char *call,
		       const struct syscall_request *request)
{
	struct end entry, exit;
	int ret = find_end(ftrace, &entry, "syscalls:" ENTER, call);

	if (!ret)
		ret = find_end(ftrace, &exit, "syscalls:" EXIT, call);
	if (ret)
		return ret;
	return enable_ends(ftrace, &entry, &exit, request);
}

/* Beside calls that are recorded by name, raw_syscalls would have each of those a second time. */
static int enable_rest(struct ftrace *ftrace, const struct syscall_request *request)
{
	CLEANUP(close) int fd = instance_open(&ftrace->instance, "events/syscalls", O_RDONLY);
	CLEANUP(closedir) DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	int ret = 0;

	if (!folder)
		return fd < 0 ? fd : -errno;
	fd = -1;
	for (const struct dirent *entry; !ret && (entry = readdir(folder));) {
		const char *call = entry->d_name + strlen(ENTER);

		if (!strncmp(entry->d_name, ENTER, strlen(ENTER)) &&
		    !map_find(&ftrace->calls.named, call, strlen(call)))
			ret = enable_call(ftrace, call, request);
	}
	return ret;
}

static int enable_raw(struct ftrace *ftrace, const struct syscall_request *request)
{
	struct end entry, exit;
	int ret = find_end(ftrace, &entry, "raw_syscalls:sys_enter", "");

	if (!ret)
		ret = find_end(ftrace, &exit, "raw_syscalls:sys_exit", "");
	if (ret)
		return ret;
	return enable_ends(ftrace, &entry, &exit, request);
}

static void take_unseen(struct lane *lane, const struct packed_event *event)
{
	struct rubato_stretch *unseen = &lane->ftrace->calls.unseen;

	if (lane->ftrace->state != RUBATO_STATE_RUNNING || !lane->ring)
		return;
	unseen->since = unseen->since ?: event->time;
	unseen->until = event->time + 1;
}

/* A kernel that lacks the function may have no such programs. */
static void watch_unseen(struct ftrace *ftrace)
{
	static const struct side_event narrow = { "narrow", take_unseen };
	const char *function = NARROW_CALLS;

	if (function)
		side_probe(ftrace, &narrow, "p", function);
}

void syscalls_tell_unseen(struct ftrace *ftrace)
{
	struct rubato_stretch *unseen = &ftrace->calls.unseen;

	if (!unseen->since)
		return;
	unseen->cpu = RUBATO_ANY_CPU;
	unseen->cause = RUBATO_CAUSE_32_BIT_CALLS;
	ftrace_doubt(ftrace, unseen, 0);
	unseen->since = 0;
}

int syscalls_enable(struct ftrace *ftrace, const struct syscall_request *request)
{
	if (!request->enter_id && !request->exit_id)
		return 0;
	if (!request->numbered) {
		if (!ftrace->calls.named.count)
			watch_unseen(ftrace);
		if (!map_add(&ftrace->calls.named, request->name, strlen(request->name)))
			return -ENOMEM;
		return enable_call(ftrace, request->name, request);
	}
	/* Every number that is left has the same request, and this one is the last. */
	if (request->number != RUBATO_SYSCALL_OTHER)
		return 0;
	if (ftrace->calls.named.count)
		return enable_rest(ftrace, request);
	return enable_raw(ftrace, request);
}
