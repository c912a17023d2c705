// SPDX-License-Identifier: MIT
/* Recipes by the names of events and their fields, so that any kernel's layouts will do. */
#include "consumer/format/kernel/hints.h"
#include "consumer/format/kernel/probe_classes.h"
#include "consumer/format/kernel/recipe.h"
#include "consumer/format/kernel/task_state.h"

/* NULL too for one that lies outside any record. */
static const struct tep_format_field *find_field(const struct tep_event *format, const char *name)
{
	for (const struct tep_format_field *field = format->format.fields; field && name;
	     field = field->next) {
		if (strcmp(field->name, name))
			continue;
		if ((u32)field->offset > RUBATO_BRIDGE_PAYLOAD_MAX ||
		    (u32)field->size > RUBATO_BRIDGE_PAYLOAD_MAX)
			return NULL;
		return field;
	}
	/* Linux 4.12 renamed it. */
	return name && !strcmp(name, "error") ? find_field(format, "errors") : NULL;
}

static bool is_integer(const struct tep_format_field *field)
{
	return field && !(field->flags & (TEP_FIELD_IS_ARRAY | TEP_FIELD_IS_DYNAMIC)) &&
	       field->size && field->size <= sizeof(u64) && !(field->size & (field->size - 1));
}

static bool is_text(const struct tep_format_field *field)
{
	return field && field->flags & (TEP_FIELD_IS_ARRAY | TEP_FIELD_IS_DYNAMIC);
}

static struct step integer_step(const struct tep_format_field *field, u16 stored)
{
	return (struct step){ field->flags & TEP_FIELD_IS_SIGNED ? STEP_SIGNED : STEP_UNSIGNED,
			      .offset = field->offset, .size = field->size, .stored = stored };
}

static struct step text_step(const struct tep_format_field *field)
{
	return (struct step){ field->flags & TEP_FIELD_IS_DYNAMIC ? STEP_STRING : STEP_CHARS,
			      field->flags & TEP_FIELD_IS_RELATIVE, field->offset, field->size };
}

static bool is_waker_context(const struct schema_field *field)
{
	return !strcmp(field->name, "waker_context");
}

static bool can_fill(const struct schema_field *field, const struct tep_event *format)
{
	const struct tep_format_field *from = find_field(format, field->name);

	switch (field->type) {
	case SCHEMA_INTEGER:
		return is_integer(from) || is_waker_context(field);
	case SCHEMA_STRING:
		return field->is_path ? is_integer(from) : is_text(from);
	case SCHEMA_COMM:
		return is_text(from);
	default:
		return false;
	}
}

bool recipe_can_match(const struct schema_class *class, const struct tep_event *format)
{
	for (u32 i = 0; i < class->field_count; i++)
		if (!can_fill(&class->fields[i], format))
			return false;
	return true;
}

const struct schema_class *recipe_find_class(const char *name, const struct tep_event *format)
{
	for (size_t i = 0; i < probe_count + earlier_count; i++) {
		const struct schema_class *class =
			i < probe_count ? &probe_classes[i] :
					  &earlier_classes[probe_count + earlier_count - 1 - i];

		if (!strcmp(class->name, name) && recipe_can_match(class, format))
			return class;
	}
	return NULL;
}

/* Leaves the letters empty if the kernel's bits are the ones that are stored. */
static void learn_states(struct recipe *recipe, const struct tep_format_field *field)
{
	bool differs = false;

	memset(recipe->letters, 0, sizeof(recipe->letters));
	for (const struct tep_print_flag_sym *flag = hint_for(field).symbols; flag;
	     flag = flag->next) {
		u64 value = strtoull(flag->value ?: "", NULL, 0);
		int bit = value ? __builtin_ctzll(value) : RECIPE_LETTERS_MAX;

		if (bit >= RECIPE_LETTERS_MAX || value & (value - 1) || !flag->str || !*flag->str)
			continue;
		for (int lower = 0; lower < bit; lower++)
			recipe->letters[lower] = recipe->letters[lower] ?: '?';
		recipe->letters[bit] = *flag->str;
		differs |= task_state_of_letters(flag->str, 1) != value;
	}
	if (!differs)
		*recipe->letters = '\0';
}

/* `tid` is NULL, or no field, for the record's own task. */
static void add_mention(struct recipe *recipe, const struct tep_event *format, const char *tid,
			const char *comm)
{
	const struct tep_format_field *id = find_field(format, tid);
	const struct tep_format_field *name = find_field(format, comm);
	struct mention *mention = &recipe->mentions[recipe->mention_count];

	if (!is_text(name) || recipe->mention_count == ARRAY_SIZE(recipe->mentions))
		return;
	*mention = (struct mention){ is_integer(id) ? id->offset : 0, text_step(name) };
	recipe_cover(recipe, &mention->comm);
	recipe_cover(recipe, &(struct step){ .offset = mention->tid, .size = sizeof(s32) });
	recipe->mention_count++;
}

static int match_field(struct recipe *recipe, const struct schema_field *field,
		       const struct tep_event *format)
{
	const struct tep_format_field *from = find_field(format, field->name);
	struct step step;

	if (field->type == SCHEMA_COMM) {
		recipe->role = ROLE_NAMES;
		recipe->refers = field->task;
		recipe->mention_count = 0;
		add_mention(recipe, format, field->task, field->name);
		return 0;
	}
	if (!from)
		return recipe_add_step(recipe, (struct step){ STEP_CONTEXT });
	if (field->type == SCHEMA_STRING && !field->is_path)
		return recipe_add_step(recipe, text_step(from));
	step = integer_step(from, field->size);
	if (field->is_path) {
		step.kind = STEP_PATH;
		step.stored = field->argument;
	} else if (!strcmp(field->name, "prev_state")) {
		learn_states(recipe, from);
		if (*recipe->letters)
			step.kind = STEP_STATE;
	} else if (field->is_signed) {
		step.kind = STEP_SIGNED;
	}
	return recipe_add_step(recipe, step);
}

int recipe_match(struct recipe *recipe, const struct schema_class *class,
		 const struct tep_event *format)
{
	int ret = recipe_can_match(class, format) ? 0 : -ENOENT;

	for (u32 i = 0; !ret && i < class->field_count; i++)
		ret = match_field(recipe, &class->fields[i], format);
	if (!ret)
		recipe_learn(recipe, class->name, format);
	return ret;
}

static const struct lesson {
	const char *event;
	enum recipe_role role;
	const char *detail;
	const char *mentions[2][2];
} lessons[] = {
	{ "sched:sched_switch",
	  ROLE_SWITCH,
	  "prev_state",
	  { { "prev_pid", "prev_comm" }, { "next_pid", "next_comm" } } },
	{ "sched:sched_process_fork",
	  ROLE_FORK,
	  NULL,
	  { { "parent_pid", "parent_comm" }, { "child_pid", "child_comm" } } },
	{ "task:task_newtask", ROLE_NEW_TASK, "clone_flags", { { "pid", "comm" } } },
	{ "task:task_rename", ROLE_RENAME, "newcomm", { { "pid", "oldcomm" } } },
	{ "sched:sched_process_exec", ROLE_EXEC, "filename" },
	{ "sched:sched_process_exit", ROLE_EXIT, NULL, { { "pid", "comm" } } },
	{ "ftrace:kernel_stack", ROLE_KERNEL_STACK, "caller" },
	{ "ftrace:user_stack", ROLE_USER_STACK, "caller" },
};

static bool has_fields(const struct lesson *lesson, const struct tep_event *format)
{
	const struct tep_format_field *detail = find_field(format, lesson->detail);
	bool wants_integer = lesson->role == ROLE_SWITCH || lesson->role == ROLE_NEW_TASK;

	for (size_t i = 0; i < ARRAY_SIZE(lesson->mentions); i++)
		if (lesson->mentions[i][1] && !is_text(find_field(format, lesson->mentions[i][1])))
			return false;
	return !lesson->detail || (wants_integer ? is_integer(detail) : detail != NULL);
}

/* The array's declared length means nothing: the record has as many frames as there were. */
static void learn_stack(struct recipe *recipe, const struct tep_event *format,
			const struct tep_format_field *frames)
{
	const struct tep_format_field *depth = find_field(format, "size");
	bool is_narrow = tep_get_long_size(format->tep) == sizeof(u32);

	recipe->detail = (struct step){ STEP_UNSIGNED, .offset = frames->offset,
					.size = is_narrow ? sizeof(u32) : sizeof(u64) };
	recipe_cover(recipe, &(struct step){ .offset = frames->offset });
	if (is_integer(depth) && depth->offset + sizeof(u32) <= frames->offset)
		recipe->depth = depth->offset;
}

void recipe_learn(struct recipe *recipe, const char *name, const struct tep_event *format)
{
	const struct lesson *lesson = lessons, *end = lessons + ARRAY_SIZE(lessons);
	const struct tep_format_field *detail;

	while (lesson < end && strcmp(lesson->event, name))
		lesson++;
	if (lesson == end || !has_fields(lesson, format))
		return;
	recipe->role = lesson->role;
	recipe->mention_count = 0;
	for (size_t i = 0; i < ARRAY_SIZE(lesson->mentions); i++)
		add_mention(recipe, format, lesson->mentions[i][0], lesson->mentions[i][1]);
	detail = find_field(format, lesson->detail);
	if (!detail)
		return;
	if (recipe->role >= ROLE_KERNEL_STACK) {
		learn_stack(recipe, format, detail);
		return;
	}
	recipe->detail = is_integer(detail) ? integer_step(detail, 0) : text_step(detail);
	recipe_cover(recipe, &recipe->detail);
	if (recipe->role == ROLE_SWITCH)
		learn_states(recipe, detail);
}
