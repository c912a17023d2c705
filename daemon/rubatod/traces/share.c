// SPDX-License-Identifier: MIT
#include "daemon/rubatod/traces/share.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/param.h>

#include "consumer/base/cleanup.h"
#include "consumer/base/text/value.h"
#include "daemon/rubatod/process/access.h"
#include "daemon/rubatod/process/state.h"
#include "daemon/rubatod/process/worker.h"

#define MEMBER_PART 10 /* of the machine's memory, for each */
#define MEMBERS_PART 4 /* and for all of them together */

struct member {
	uid_t uid;
	u64 memory;
	struct space_share disk;
	struct member *next;
};

struct loan {
	struct charge charge;
	int file;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct member *members;
static u64 memory_of_all;
static u64 memory_limit, disk_limit;

static u64 machine_memory(void)
{
	return (u64)sysconf(_SC_PHYS_PAGES) * getpagesize();
}

void share_set_limits(u64 memory, u64 disk)
{
	memory_limit = memory ?: machine_memory() / MEMBER_PART;
	disk_limit = disk;
}

static struct member *add_member(uid_t uid)
{
	CLEANUP(free) struct member *member = calloc(1, sizeof(*member));

	if (!member)
		return NULL;
	member->disk.folder = state_user_folder(uid);
	if (!member->disk.folder)
		return NULL;
	member->uid = uid;
	member->disk.limit = disk_limit;
	pthread_mutex_init(&member->disk.lock, NULL);
	member->next = members;
	members = member;
	return TAKE(member);
}

static struct member *find_member(uid_t uid)
{
	struct member *member;

	pthread_mutex_lock(&lock);
	for (member = members; member && member->uid != uid;)
		member = member->next;
	if (!member)
		member = add_member(uid);
	pthread_mutex_unlock(&lock);
	return member;
}

int share_of_disk(uid_t uid, struct space_share **share, struct error *error)
{
	struct member *member;

	*share = NULL;
	if (access_is_root(uid))
		return 0;
	member = find_member(uid);
	if (!member)
		return error_no_memory(error);
	*share = &member->disk;
	return 0;
}

/* With the lock held. */
static void add(struct charge *charge, struct member *member, u64 bytes)
{
	charge->member = member;
	charge->bytes += bytes;
	member->memory += bytes;
	memory_of_all += bytes;
}

static int check(u64 used, u64 limit, const char *whose, u64 bytes, const char *what,
		 struct error *error)
{
	if (used + bytes <= limit)
		return 0;
	error_set(error, -EDQUOT, "%s would take %s of memory, and %s share is %s, with %s in use",
		  what, value_size(bytes).text, whose, value_size(limit).text,
		  value_size(used).text);
	error_describe_remedy(error, "use a smaller --buffer, stop a trace, or use sudo; "
				     "root sets the share with rubatod --member-memory");
	return -EDQUOT;
}

int share_charge(struct charge *charge, uid_t uid, u64 bytes, const char *what, struct error *error)
{
	u64 limit_of_all = MAX(machine_memory() / MEMBERS_PART, memory_limit);
	struct member *member;
	int ret;

	if (access_is_root(uid))
		return 0;
	member = find_member(uid);
	if (!member)
		return error_no_memory(error);
	pthread_mutex_lock(&lock);
	ret = check(member->memory, memory_limit, "your", bytes, what, error);
	if (!ret)
		ret = check(memory_of_all, limit_of_all, "the whole group's", bytes, what, error);
	if (!ret)
		add(charge, member, bytes);
	pthread_mutex_unlock(&lock);
	return ret;
}

void share_impose(struct charge *charge, uid_t uid, u64 bytes)
{
	struct member *member = access_is_root(uid) ? NULL : find_member(uid);

	if (!member)
		return;
	pthread_mutex_lock(&lock);
	add(charge, member, bytes);
	pthread_mutex_unlock(&lock);
}

void cleanup_charge(struct charge *charge)
{
	if (!charge->member)
		return;
	pthread_mutex_lock(&lock);
	charge->member->memory -= charge->bytes;
	memory_of_all -= charge->bytes;
	pthread_mutex_unlock(&lock);
	*charge = (struct charge){ 0 };
}

static void free_loan(struct loan *loan)
{
	cleanup_charge(&loan->charge);
	cleanup_close(&loan->file);
	free(loan);
}

DEFINE_CLEANUP(struct loan *, free_loan)

/* The borrower's descriptor holds a lock. Emptying the file defeats one who only drops that. */
static void await_return(void *argument)
{
	CLEANUP(free_loan) struct loan *loan = argument;

	while (flock(loan->file, LOCK_EX) && errno == EINTR)
		continue;
	while (ftruncate(loan->file, 0) && errno == EINTR)
		continue;
}

int share_lend(struct charge *charge, int file, struct error *error)
{
	CLEANUP(free_loan) struct loan *loan = NULL;
	char path[32];
	int ret;

	if (!charge->member)
		return 0;
	loan = calloc(1, sizeof(*loan));
	if (!loan)
		return error_no_memory(error);
	loan->charge = *charge;
	*charge = (struct charge){ 0 };
	snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
	loan->file = open(path, O_RDWR | O_CLOEXEC);
	if (loan->file < 0 || flock(file, LOCK_EX))
		return error_errno(error, -errno, "cannot hold the snapshot");
	ret = worker_start(await_return, loan, NULL);
	if (ret)
		return error_errno(error, ret, "cannot start a thread");
	loan = NULL;
	return 0;
}
