// SPDX-License-Identifier: MIT
/* Enabling events, each with the recipe that gives it the payload that the module would. */
#include <bsd/string.h>
#include <fcntl.h>

#include "consumer/base/array.h"
#include "consumer/format/kernel/probe_classes.h"
#include "consumer/format/kernel/sprint.h"
#include "daemon/recorder/ftrace/parts.h"
#include "daemon/recorder/ftrace/rules.h"

/* The formats are the same in every instance. */
static struct instance top(void)
{
	return (struct instance){ .folder = instance_open_root() };
}

static const char *tracepoint_of(const struct schema_class *class)
{
	return strchr(class->name, ':') + 1;
}

/* The latest class of this name that the kernel's event can fill, and the event's format. */
static const struct schema_class *find_class(const char *name, struct tep_handle *tep,
					     struct tep_event **format)
{
	const struct instance instance = top();

	if (!tep || instance_event_fields(&instance, name, tep, format))
		return NULL;
	return recipe_find_class(name, *format);
}

/* One that this kernel lacks is listed with no name. */
static int list_probe(struct event_provider *provider, u32 index, struct fast_probe *probe)
{
	CLEANUP(tep_free) struct tep_handle *tep = tep_alloc();
	const struct schema_class *class;
	struct tep_event *format;

	if (index >= probe_count)
		return -ENOENT;
	*probe = (struct fast_probe){ 0 };
	class = find_class(probe_classes[index].name, tep, &format);
	if (!class)
		return 0;
	strlcpy(probe->tracepoint, tracepoint_of(class), sizeof(probe->tracepoint));
	probe->revision = probe_revision(class) +
			  own_fields_can_add(FTRACE_OF(provider, events), class->name);
	return 0;
}

static bool is_generated(struct event_provider *provider, const struct tracefs_request *event)
{
	return false;
}

void *events_add_special(struct ftrace *ftrace, struct recipe *recipe, size_t size)
{
	struct special *special = calloc(1, size);

	if (!special)
		return NULL;
	special->next = ftrace->specials;
	ftrace->specials = special;
	recipe->note = special;
	return special;
}

int events_start(struct ftrace *ftrace, const char *name, u32 type, u32 id, struct recipe *recipe,
		 u8 traits)
{
	struct ftrace_hook *hook = ftrace->hook;
	int ret = recipe_book_bind(&ftrace->book, type, recipe);

	if (ret)
		return ret;
	ftrace->traits[type] = traits | (recipe->note ? TRAIT_SPECIAL : 0);
	if (!recipe->note)
		sprint_admit(recipe);
	if (hook && hook->enabling)
		ret = hook->enabling(hook, id, type, name);
	if (ret)
		return ret < 0 ? ret : 0;
	return instance_enable(&ftrace->instance, name);
}

static int enable_probe(struct ftrace *ftrace, u32 id, const struct fast_probe *probe)
{
	CLEANUP(tep_free) struct tep_handle *tep = tep_alloc();
	const struct schema_class *class = NULL;
	struct tep_event *format;
	struct recipe *recipe;
	int ret;

	for (size_t i = 0; i < probe_count && !class; i++)
		if (!strcmp(tracepoint_of(&probe_classes[i]), probe->tracepoint))
			class = find_class(probe_classes[i].name, tep, &format);
	if (!class)
		return -ENOENT;
	recipe = recipe_new(&ftrace->book, id);
	if (!recipe)
		return -ENOMEM;
	ret = recipe_match(recipe, class, format);
	if (!ret && probe->revision > probe_revision(class))
		ret = own_fields_add(ftrace, class->name, recipe);
	if (ret)
		return ret;
	return events_start(ftrace, class->name, format->id, id, recipe, 0);
}

static int enable_tracefs(struct ftrace *ftrace, u32 id, const struct tracefs_request *event)
{
	struct recipe *recipe = recipe_new(&ftrace->book, id);
	int ret;

	if (!recipe ||
	    array_grow(&ftrace->enabled, ftrace->enabled_count, sizeof(*ftrace->enabled)))
		return -ENOMEM;
	ret = recipe_add_copies(recipe, event->copies, event->copy_count);
	if (!ret)
		ret = events_start(ftrace, event->in_tracefs, event->tracefs_id, id, recipe,
				   event->keeps_owner ? 0 : TRAIT_NOT_OWNERS);
	if (!ret)
		ftrace->enabled[ftrace->enabled_count++] = id;
	return ret;
}

static int enable(struct event_provider *provider, const struct event_request *request)
{
	struct ftrace *ftrace = FTRACE_OF(provider, events);
	FTRACE_LOCKED(ftrace);

	if (ftrace->state == RUBATO_STATE_STOPPED)
		return -EBUSY;
	switch (request->kind) {
	case REQUEST_PROBE:
		return enable_probe(ftrace, request->id, &request->probe);
	case REQUEST_SYSCALL:
		return syscalls_enable(ftrace, &request->syscall);
	case REQUEST_TRACEFS:
		return enable_tracefs(ftrace, request->id, &request->tracefs);
	default:
		return ftrace_rules_enable(ftrace, request);
	}
}

/* An enabled event keeps its module loaded, and no BPF program can hide it from ftrace. */
static u32 next_enabled(struct event_provider *provider, u32 id, bool *hidden)
{
	struct ftrace *ftrace = FTRACE_OF(provider, events);
	FTRACE_LOCKED(ftrace);

	*hidden = false;
	for (size_t i = 0; i < ftrace->enabled_count; i++)
		if (ftrace->enabled[i] > id)
			return ftrace->enabled[i];
	return 0;
}

const struct event_provider ftrace_events = {
	.name = "ftrace",
	.list_probe = list_probe,
	.is_generated = is_generated,
	.enable = enable,
	.next_enabled = next_enabled,
};

/* What is written to the instance's trace_marker is there without being enabled. */
int events_start_marks(struct ftrace *ftrace)
{
	CLEANUP(tep_free) struct tep_handle *tep = tep_alloc();
	struct recipe *recipe = recipe_new(&ftrace->book, RUBATO_ID_MARK);
	const struct instance instance = top();
	const struct tep_format_field *text;
	struct tep_event *format;
	int ret;

	if (!tep || !recipe)
		return -ENOMEM;
	ret = instance_event_fields(&instance, "ftrace:print", tep, &format);
	if (ret)
		return ret;
	text = tep_find_field(format, "buf");
	if (!text)
		return -EBADMSG;
	ret = recipe_add_step(recipe, (struct step){ STEP_MARK, .offset = text->offset });
	if (ret)
		return ret;
	return recipe_book_bind(&ftrace->book, format->id, recipe);
}

int side_watch(struct ftrace *ftrace, const struct side_event *event, const char *name)
{
	const struct schema_class class = { .name = event->take ? "" : event->name,
					    .fields = event->fields,
					    .field_count = event->field_count };
	CLEANUP(tep_free) struct tep_handle *tep = tep_alloc();
	struct recipe *recipe = recipe_new(&ftrace->side_book, 0);
	struct tep_event *format;
	int ret;

	if (!tep || !recipe)
		return -ENOMEM;
	name = name ?: event->name;
	recipe->note = (void *)event;
	ret = instance_event_fields(&ftrace->side, name, tep, &format);
	if (!ret)
		ret = recipe_match(recipe, &class, format);
	if (!ret)
		ret = recipe_book_bind(&ftrace->side_book, format->id, recipe);
	if (!ret && event->filter)
		ret = instance_filter(&ftrace->side, name, event->filter);
	if (ret)
		return ret;
	return instance_enable(&ftrace->side, name);
}

int side_probe(struct ftrace *ftrace, const struct side_event *event, const char *kind,
	       const char *definition)
{
	char name[2 * INSTANCE_NAME_SIZE];
	int ret = instance_define_probe(ftrace->tag, event->name, kind, definition, name);

	if (ret)
		return ret;
	return side_watch(ftrace, event, name);
}
