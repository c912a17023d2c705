// SPDX-License-Identifier: GPL-2.0-only
/*
 * Captures store members one by one, never a whole struct: its padding holds whatever the program
 * last kept there. Each put_ function returns the end of what it wrote, or NULL for no yield.
 */
#include <linux/nospec.h>
#include <linux/slab.h>
#include <linux/socket.h>
#include <linux/time64.h>
#include <linux/uaccess.h>

#include "kmod/probes/capture.h"
#include "common/command_line.h"
#include "kmod/probes/noted.h"
#include "kmod/probes/path.h"
#include "kmod/probes/sockaddr.h"

#define ROOM_MAX sizeof(struct sockaddr_storage)

static_assert(RUBATO_CAPTURE_MEMBERS_MAX * (sizeof(u16) + RUBATO_CAPTURE_ELEMENTS * sizeof(u64)) <=
	      RUBATO_ARGS_MAX);

#define for_each_member(member, capture)                                      \
	for (const struct rubato_capture_member *member = (capture)->members; \
	     member < (capture)->members + RUBATO_CAPTURE_MEMBERS_MAX && member->size; member++)

static bool fetch(void *to, unsigned long address, size_t size)
{
	return !copy_from_user_nofault(to, (const void __user *)address, size);
}

static u64 load(const u8 *from, unsigned int size)
{
	u64 wide;
	u32 word;
	u16 half;

	if (size == sizeof(wide))
		return *(u64 *)memcpy(&wide, from, sizeof(wide));
	if (size == sizeof(word))
		return *(u32 *)memcpy(&word, from, sizeof(word));
	return *(u16 *)memcpy(&half, from, sizeof(half));
}

static u8 *store(u8 *at, u64 value, unsigned int size)
{
	if (size == sizeof(u64))
		memcpy(at, &value, sizeof(u64));
	else if (size == sizeof(u32))
		memcpy(at, &(u32){ value }, sizeof(u32));
	else
		memcpy(at, &(u16){ value }, sizeof(u16));
	return at + size;
}

static u64 load_member(const u8 *bytes, const struct rubato_capture_member *member)
{
	return load(bytes + member->offset, member->size);
}

static unsigned int extent_of(const struct rubato_capture *capture)
{
	unsigned int extent = 0;

	for_each_member(member, capture)
		extent = max_t(unsigned int, extent, member->offset + member->size);
	return extent;
}

static u8 *put_members(u8 *at, const struct rubato_capture *capture, const unsigned long *arguments,
		       unsigned int extent)
{
	u8 bytes[RUBATO_CAPTURE_EXTENT];

	if (capture->length != RUBATO_CAPTURE_UNUSED && arguments[capture->length] < extent)
		return NULL;
	if (!fetch(bytes, arguments[capture->argument], extent))
		return NULL;
	for_each_member(member, capture)
		at = store(at, load_member(bytes, member), member->stored_size);
	return at;
}

static u8 *put_array(u8 *at, const struct rubato_capture *capture, const unsigned long *arguments)
{
	u32 count = min_t(u32, arguments[capture->length], RUBATO_CAPTURE_ELEMENTS);
	u8 *bytes = at + RUBATO_ARGS_MAX + 1;

	if (!fetch(bytes, arguments[capture->argument], count * capture->unit))
		return NULL;
	for_each_member(member, capture)
	{
		at = store(at, count, sizeof(u16));
		for (u32 i = 0; i < count; i++)
			at = store(at, load_member(bytes + i * capture->unit, member),
				   member->stored_size);
	}
	return at;
}

/* A time that is not valid, or that is beyond 292 years, does not yield. */
static u8 *put_time(u8 *at, const struct rubato_capture *capture, const unsigned long *arguments,
		    unsigned int extent)
{
	u8 bytes[RUBATO_CAPTURE_EXTENT];
	u64 seconds, fraction;

	if (!fetch(bytes, arguments[capture->argument], extent))
		return NULL;
	seconds = load_member(bytes, &capture->members[0]);
	fraction = load_member(bytes, &capture->members[1]);
	if (seconds >= (capture->members[0].size == sizeof(u64) ? KTIME_SEC_MAX : 1ULL << 31))
		return NULL;
	if (fraction >= NSEC_PER_SEC || fraction * capture->unit >= NSEC_PER_SEC)
		return NULL;
	return store(at, seconds * NSEC_PER_SEC + fraction * capture->unit, sizeof(u64));
}

/* The line ends early at a word that is not in memory. */
static u8 *put_words(u8 *at, const struct rubato_capture *capture, const unsigned long *arguments)
{
	unsigned long vector = arguments[capture->argument];
	char *words = (char *)at + RUBATO_ARGS_MAX + 1;
	bool goes_on = true;
	u8 pointer[sizeof(u64)];
	size_t size = 0;

	for (; size < RUBATO_ARGS_MAX && fetch(pointer, vector, capture->unit);
	     vector += capture->unit) {
		unsigned long address = load(pointer, capture->unit);
		u32 word_size = address ? rubato_path_read(words + size, address) : 0;

		goes_on = address != 0;
		if (!word_size)
			break;
		size += word_size;
	}
	if (!size && goes_on)
		return NULL;
	return at + rubato_command_line((char *)at, words, size, goes_on) + 1;
}

/* Returns the size that the caller's memory states now, or 0. */
static u32 locate_address(const struct rubato_capture *capture, const unsigned long *arguments,
			  unsigned long *address)
{
	u8 bytes[RUBATO_CAPTURE_EXTENT];

	*address = arguments[capture->argument];
	if (capture->kind == RUBATO_CAPTURE_ADDRESS)
		return arguments[capture->length];
	if (capture->kind == RUBATO_CAPTURE_SIZED_ADDRESS)
		return fetch(bytes, arguments[capture->length], sizeof(u32)) ?
			       load(bytes, sizeof(u32)) :
			       0;
	if (!fetch(bytes, *address, extent_of(capture)))
		return 0;
	*address = load_member(bytes, &capture->members[0]);
	return *address ? load_member(bytes, &capture->members[1]) : 0;
}

static u8 *put_address(u8 *at, const struct rubato_capture *capture, const unsigned long *arguments,
		       u32 room)
{
	unsigned long address;
	u32 size = room ? locate_address(capture, arguments, &address) : 0;

	if (!size || size > room)
		return NULL;
	return rubato_sockaddr_put(at, address, size);
}

static u8 *put_capture(u8 *at, const struct rubato_capture *capture, const unsigned long *arguments,
		       unsigned int extent, u32 room)
{
	switch (capture->kind) {
	case RUBATO_CAPTURE_MEMBERS:
		return put_members(at, capture, arguments, extent);
	case RUBATO_CAPTURE_ARRAY:
		return put_array(at, capture, arguments);
	case RUBATO_CAPTURE_TIME:
		return put_time(at, capture, arguments, extent);
	case RUBATO_CAPTURE_WORDS:
		return put_words(at, capture, arguments);
	case RUBATO_CAPTURE_ENDS:
		return rubato_sockaddr_put_ends(at, arguments[capture->argument]);
	default:
		return put_address(at, capture, arguments, room);
	}
}

static u8 *put_list(u8 *at, const struct rubato_capture_list *list, const unsigned long *arguments,
		    long result, u32 room, u32 *id)
{
	unsigned int yielded = 0;

	for (unsigned int i = 0; i < list->count; i++) {
		const struct rubato_capture *capture = &list->items[i];
		u8 *end;

		if (result < capture->least_result || !rubato_capture_applies(capture, arguments))
			continue;
		end = put_capture(at, capture, arguments, list->extents[i], room);
		if (!end)
			continue;
		at = end;
		yielded |= BIT(i);
	}
	if (yielded)
		*id = list->ids[yielded];
	return at;
}

void rubato_captures_begin(const struct rubato_captures *captures, const unsigned long *arguments,
			   struct rubato_noted_call *rooms)
{
	unsigned long address;
	u32 room;

	if (!captures->returned || !rubato_capture_applies(captures->returned, arguments))
		return;
	room = locate_address(captures->returned, arguments, &address);
	if (room)
		rubato_call_note(rooms, min_t(u32, room, ROOM_MAX), false);
}

u8 *rubato_captures_enter(const struct rubato_captures *captures, const unsigned long *arguments,
			  u8 *at, u32 *id)
{
	return put_list(at, &captures->entry, arguments, LONG_MAX, ROOM_MAX, id);
}

u32 rubato_captures_end(const struct rubato_captures *captures, const unsigned long *arguments,
			struct rubato_noted_call *rooms)
{
	long room = 0;
	bool unused;

	if (captures->returned && rubato_capture_applies(captures->returned, arguments))
		rubato_call_recall(rooms, &room, &unused);
	return room;
}

u8 *rubato_captures_leave(const struct rubato_captures *captures, const unsigned long *arguments,
			  u32 room, u8 *at, u32 *id)
{
	return put_list(at, &captures->exit, arguments, arguments[RUBATO_CAPTURE_RESULT], room, id);
}

/* Checking a request */

static bool is_size(unsigned int size)
{
	return size == sizeof(u16) || size == sizeof(u32) || size == sizeof(u64);
}

static bool is_argument(u8 number, bool optional)
{
	return number < RUBATO_SYSCALL_ARGUMENTS || (optional && number == RUBATO_CAPTURE_UNUSED);
}

static bool is_address(const struct rubato_capture *capture)
{
	return capture->kind >= RUBATO_CAPTURE_ADDRESS && capture->kind < RUBATO_CAPTURE_ENDS;
}

static bool is_sound(const struct rubato_capture *capture, bool at_exit)
{
	bool of_result = at_exit && capture->kind == RUBATO_CAPTURE_ENDS &&
			 capture->argument == RUBATO_CAPTURE_RESULT;
	bool has_length = is_argument(capture->length, false);
	unsigned int members = 0;

	for_each_member(member, capture)
	{
		if (!is_size(member->size) || !is_size(member->stored_size) ||
		    member->stored_size < member->size || member->reserved)
			return false;
		members++;
	}
	if ((!of_result && !is_argument(capture->argument, false)) ||
	    !is_argument(capture->length, true) || !is_argument(capture->selector, true) ||
	    extent_of(capture) > RUBATO_CAPTURE_EXTENT)
		return false;

	switch (capture->kind) {
	case RUBATO_CAPTURE_MEMBERS:
		return members;
	case RUBATO_CAPTURE_ARRAY:
		return members && has_length && capture->unit >= extent_of(capture) &&
		       capture->unit <= RUBATO_CAPTURE_EXTENT;
	case RUBATO_CAPTURE_TIME:
	case RUBATO_CAPTURE_MESSAGE_ADDRESS:
		return members == 2;
	case RUBATO_CAPTURE_WORDS:
		return capture->unit == sizeof(u32) || capture->unit == sizeof(long);
	case RUBATO_CAPTURE_ADDRESS:
	case RUBATO_CAPTURE_SIZED_ADDRESS:
		return has_length;
	default:
		return capture->kind == RUBATO_CAPTURE_ENDS;
	}
}

static int compile(const struct rubato_capture_syscall *request, bool at_exit,
		   struct rubato_capture_list *list)
{
	unsigned int addresses = 0;

	for (unsigned int i = 0; i < RUBATO_CAPTURES; i++) {
		const struct rubato_capture *capture = &request->captures[i];

		if (capture->kind == RUBATO_CAPTURE_NONE)
			continue;
		if (list->count++ != i || !is_sound(capture, at_exit))
			return -EINVAL;
		addresses += is_address(capture);
		list->items[i] = *capture;
		list->extents[i] = extent_of(capture);
	}
	for (unsigned int yielded = 1; yielded < ARRAY_SIZE(list->ids); yielded++) {
		u32 id = request->ids[yielded - 1];

		if (yielded >> list->count ? id : id < RUBATO_ID_FIRST_FREE || id >= RUBATO_ID_WIDE)
			return -EINVAL;
		list->ids[yielded] = array_index_nospec(id, RUBATO_ID_WIDE);
	}
	return list->count && addresses <= 1 ? 0 : -EINVAL;
}

int rubato_captures_add(struct rubato_captures **captures,
			const struct rubato_capture_syscall *request)
{
	bool at_exit = request->request.flags & RUBATO_CAPTURE_AT_EXIT;
	struct rubato_capture_list list = {}, *place;
	int error = request->reserved ? -E2BIG : compile(request, at_exit, &list);

	if (error)
		return error;
	if (!*captures)
		*captures = kzalloc(sizeof(**captures), GFP_KERNEL);
	if (!*captures)
		return -ENOMEM;
	place = at_exit ? &(*captures)->exit : &(*captures)->entry;
	if (place->count)
		return -EEXIST;
	*place = list;
	for (unsigned int i = 0; at_exit && i < list.count; i++)
		if (is_address(&list.items[i]))
			(*captures)->returned = &place->items[i];
	return 0;
}
