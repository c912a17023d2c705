// SPDX-License-Identifier: GPL-2.0-only
/* A cache under RCU, whose readers have preemption off. An entry never changes. */
#include <linux/hash.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "kmod/rules/known_stacks.h"

#define BUCKET_BITS 11
/* One place and depth can be reached by several paths. */
#define WAYS 8
#define SLOTS (WAYS << BUCKET_BITS)
#define BYTES_MAX SZ_8M

struct entry {
	struct rubato_know_stack key;
	struct rubato_stack_record *frames; /* after the words */
	u32 size;
	struct rcu_head rcu;
	struct rubato_known_word words[];
};

struct rubato_known {
	struct entry __rcu *slots[SLOTS];
	size_t bytes;
	unsigned int turn; /* chooses what to evict */
};

static unsigned int first_slot(pid_t pid, unsigned long ip, unsigned long sp)
{
	return hash_long((ip * 31 + sp) * 31 + pid, BUCKET_BITS) * WAYS;
}

static bool has_registers(const struct rubato_know_stack *key, const struct rubato_user *user)
{
	u32 flags = key->request.flags;

	return key->ip == user->ip && key->sp == user->sp && key->pid == user->task->tgid &&
	       (!(flags & RUBATO_KNOWN_FRAME_POINTER) ||
		key->frame_pointer == user->frame_pointer) &&
	       (!(flags & RUBATO_KNOWN_LINK) || key->link == user->link);
}

/* With page faults disabled. */
static bool has_word(const struct rubato_known_word *word, unsigned int size)
{
	const void __user *address = u64_to_user_ptr(word->address);
	unsigned long wide;
	u32 narrow;

	if (size == sizeof(wide))
		return !get_user(wide, (const unsigned long __user *)address) &&
		       wide == word->value;
	return !get_user(narrow, (const u32 __user *)address) && narrow == word->value;
}

static bool has_words(const struct entry *entry, const struct rubato_user *user)
{
	const struct rubato_known_word *word = entry->words, *end = word + entry->key.word_count;

	pagefault_disable();
	while (word < end && has_word(word, user->word))
		word++;
	pagefault_enable();
	return word == end;
}

const void *rubato_known_find(const struct rubato_stacks *stacks, const struct rubato_user *user,
			      struct rubato_stack_origin *origin)
{
	/* Pairs with rubato_known_add(). */
	struct rubato_known *known = smp_load_acquire(&stacks->known);
	unsigned int first = first_slot(user->task->tgid, user->ip, user->sp);

	/* An NMI may come in the middle of a switch to other memory. */
	if (!known || in_nmi())
		return NULL;
	for (unsigned int slot = first; slot < first + WAYS; slot++) {
		const struct entry *entry = rcu_dereference_raw(known->slots[slot]);

		if (entry && has_registers(&entry->key, user) && has_words(entry, user)) {
			origin->end = entry->key.end;
			return entry->frames;
		}
	}
	return NULL;
}

static void replace(struct rubato_known *known, unsigned int slot, struct entry *new)
{
	struct entry *old = rcu_replace_pointer(known->slots[slot], new, true);

	if (new)
		known->bytes += new->size;
	if (old) {
		known->bytes -= old->size;
		kfree_rcu(old, rcu);
	}
}

static void insert(struct rubato_known *known, struct entry *entry)
{
	unsigned int first = first_slot(entry->key.pid, entry->key.ip, entry->key.sp), way = 0;

	while (known->bytes + entry->size > BYTES_MAX)
		replace(known, known->turn++ % SLOTS, NULL);
	while (way < WAYS && rcu_access_pointer(known->slots[first + way]))
		way++;
	if (way == WAYS)
		way = known->turn++ % WAYS;
	replace(known, first + way, entry);
}

static struct entry *new_entry(const struct rubato_know_stack *request)
{
	size_t words = request->word_count * sizeof(struct rubato_known_word);
	size_t frames = request->frame_count * sizeof(u64);
	size_t size = sizeof(struct entry) + words + sizeof(struct rubato_stack_record) + frames;
	struct entry *entry = kmalloc(size, GFP_KERNEL_ACCOUNT);

	if (!entry)
		return ERR_PTR(-ENOMEM);
	entry->key = *request;
	entry->size = size;
	entry->frames = (void *)(entry->words + request->word_count);
	entry->frames->count = request->frame_count;
	if (copy_from_user(entry->words, u64_to_user_ptr(request->words), words) ||
	    copy_from_user(entry->frames + 1, u64_to_user_ptr(request->frames), frames)) {
		kfree(entry);
		return ERR_PTR(-EFAULT);
	}
	return entry;
}

int rubato_known_add(struct rubato_trace *trace, const struct rubato_know_stack *request)
{
	struct rubato_stacks *stacks = trace->stacks;
	struct entry *entry;

	if (request->reserved)
		return -E2BIG;
	if (!stacks || !stacks->copies || request->word_count > RUBATO_KNOWN_WORDS ||
	    !request->frame_count || request->frame_count > RUBATO_STACK_DEPTH)
		return -EINVAL;
	if (!stacks->known)
		/* Pairs with rubato_known_find(). */
		smp_store_release(&stacks->known, kvzalloc(sizeof(*stacks->known), GFP_KERNEL));
	if (!stacks->known)
		return -ENOMEM;
	entry = new_entry(request);
	if (IS_ERR(entry))
		return PTR_ERR(entry);
	insert(stacks->known, entry);
	return 0;
}

void rubato_known_free(struct rubato_known *known)
{
	for (unsigned int slot = 0; known && slot < SLOTS; slot++)
		kfree(rcu_dereference_protected(known->slots[slot], true));
	kvfree(known);
}
