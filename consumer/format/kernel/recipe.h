/* SPDX-License-Identifier: MIT */
/*
 * A recipe turns one kind of the kernel's records into an event of one class: the steps that make
 * its payload, and what the record tells about tasks. It takes records to be little-endian.
 */
#ifndef RUBATO_KERNEL_RECIPE_H
#define RUBATO_KERNEL_RECIPE_H

#include "consumer/format/kernel/bridge_layout.h"

enum step_kind {
	/* The first four are those of struct rubato_copy. */
	STEP_BYTES = RUBATO_COPY_BYTES,
	STEP_CHARS = RUBATO_COPY_CHARS,
	STEP_STRING = RUBATO_COPY_STRING,
	STEP_ARRAY = RUBATO_COPY_ARRAY,
	STEP_UNSIGNED, /* an integer of `size` bytes, cut or extended to `stored` */
	STEP_SIGNED,
	STEP_STATE, /* an old kernel's prev_state, by the recipe's `letters` */
	STEP_CONTEXT, /* enum rubato_waker_context, from the record's flags */
	STEP_PATH, /* the address of argument `stored`: an empty string, and an unread path */
	STEP_MARK /* text up to the record's end, as a struct rubato_mark */
};

struct step {
	u8 kind;
	bool relative; /* the word is a __rel_loc */
	u16 offset;
	u16 size;
	u16 stored;
};

/* Eight bytes from the record to the payload. The next move overwrites what is too much. */
struct move {
	u16 from;
	u16 to;
};

enum recipe_role {
	ROLE_PLAIN,
	ROLE_CHOICE, /* it only chooses another recipe */
	ROLE_NAMES, /* it has the names of tasks, like the rest up to the stacks */
	ROLE_SWITCH,
	ROLE_FORK,
	ROLE_NEW_TASK,
	ROLE_RENAME,
	ROLE_EXEC,
	ROLE_EXIT,
	ROLE_KERNEL_STACK, /* it belongs to an event before it */
	ROLE_USER_STACK
};

/* Where a record has a task's id and name. With an offset of 0, it is the record's own task. */
struct mention {
	u16 tid;
	struct step comm;
};

#define RECIPE_MOVES_MAX 12
#define RECIPE_LETTERS_MAX 16

struct recipe {
	u32 id; /* of the class. With 0 the converter learns from the record, and writes nothing */
	u32 reach; /* a shorter record is damaged */
	u8 role;
	u8 sprint; /* see sprint.h */
	u8 move_count;
	u8 mention_count;
	bool refers; /* the class has the last mention's name as a SCHEMA_COMM */
	u32 moved_size;
	u32 step_count;
	struct move moves[RECIPE_MOVES_MAX]; /* they stand for the first steps that are plain */
	struct step *steps; /* the rest */
	struct mention mentions[2];
	/* By role: the number to choose by, prev_state, clone_flags, the file's name, the frames. */
	struct step detail;
	u16 depth; /* the offset of a stack's count of frames, or 0 */
	char letters[RECIPE_LETTERS_MAX + 1];

	/* A choice takes the recipe for the number, or else `otherwise`. NULL drops the record. */
	const struct recipe **by_number;
	u32 number_count;
	const struct recipe *otherwise;
	/* If it has a `wide`, it takes that for a number that is no s32. */
	const struct recipe *wide;

	void *note; /* for whoever made it */
	struct recipe *next; /* in its book */
};

/* It owns its recipes. Starts zeroed. */
struct recipe_book {
	const struct recipe **by_type; /* a record's type is its event's id in tracefs */
	u32 type_count;
	struct recipe *all;
};

void recipe_book_release(struct recipe_book *book);
/* Has records of this type converted by this recipe, or with NULL by none. */
int recipe_book_bind(struct recipe_book *book, u32 type, const struct recipe *recipe);

static inline const struct recipe *recipe_book_find(const struct recipe_book *book, u32 type)
{
	return likely(type < book->type_count) ? book->by_type[type] : NULL;
}

/* With no steps yet. NULL if memory is short. */
struct recipe *recipe_new(struct recipe_book *book, u32 id);
/* E2BIG: it lies outside any record. */
int recipe_add_step(struct recipe *recipe, struct step step);
int recipe_add_copies(struct recipe *recipe, const struct rubato_copy *copies, u32 count);
/* Makes it a choice by the integer of this size at this offset. */
void recipe_choose_by(struct recipe *recipe, u16 offset, u16 size);
int recipe_add_choice(struct recipe *recipe, u32 number, const struct recipe *chosen);
/* Makes the record at least long enough for this step. */
void recipe_cover(struct recipe *recipe, const struct step *step);

/* The rest go by the event's format, and know the kernel's events by their names. */

/* Whether the format has all that the class needs, such as one of probe_classes. */
bool recipe_can_match(const struct schema_class *class, const struct tep_event *format);
/* The latest class of a fast probe that the event of this "group:name" can fill, or NULL. */
const struct schema_class *recipe_find_class(const char *name, const struct tep_event *format);
/*
 * Adds the steps that fill the class's fields from those of the same names, and then does as
 * recipe_learn(). ENOENT: one is missing. Old task states need the format's print arguments.
 */
int recipe_match(struct recipe *recipe, const struct schema_class *class,
		 const struct tep_event *format);
/* Gives it the role of the event of this "group:name", such as a fork or a stack, if it has one. */
void recipe_learn(struct recipe *recipe, const char *name, const struct tep_event *format);

#endif
