// SPDX-License-Identifier: MIT
#include "consumer/analysis/count/paths.h"

#include "consumer/model/files/files.h"

#define ENTRY_PREFIX "syscalls:sys_enter_"

struct call_paths {
	struct rubato_selection window;
	struct model *model;
	struct map texts;
	struct map held; /* the mysterious files that are in keys */
	struct file *file; /* of the last event; held, since its span comes later */
};

static bool name_starts(const struct rubato_item *event, const char *prefix)
{
	return !strncmp(event->type->class->name, prefix, strlen(prefix));
}

static void set_file(struct call_paths *paths, struct file *file)
{
	file_hold(file);
	file_drop(paths->file);
	paths->file = file;
}

static void on_call(void *self, const struct call *call)
{
	if (call->when.extent == EXTENT_WHOLE)
		set_file(self, call->file);
}

static void on_event(void *self, const struct event *event)
{
	const struct call *call = event->actor ? &event->actor->call : NULL;

	if (call && call->syscall && call->file && name_starts(event->item, ENTRY_PREFIX))
		set_file(self, call->file);
}

int call_paths_new(const struct rubato_trace *trace, const struct rubato_selection *wide,
		   bool grows, struct call_paths **made)
{
	CLEANUP(call_paths_free) struct call_paths *paths = calloc(1, sizeof(*paths));
	int ret;

	if (!paths)
		return -ENOMEM;
	/* A listing from after the window says nothing of the descriptors within it. */
	paths->window.until = wide->until;
	paths->window.has_until = wide->has_until;
	ret = model_new(trace, &paths->window, &paths->texts, &paths->model);
	if (ret)
		return ret;
	paths->held.value_size = sizeof(void *);
	paths->model->grows = grows;
	files_follow(paths->model);
	model_listen(paths->model, call, on_call, paths);
	model_listen(paths->model, event, on_event, paths);
	ret = model_start(paths->model);
	if (ret)
		return ret;
	system_read(paths->model);
	ret = paths->model->failure;
	if (!ret)
		*made = TAKE(paths);
	return ret;
}

void call_paths_free(struct call_paths *paths)
{
	if (!paths)
		return;
	model_free(paths->model);
	map_release(&paths->held);
	map_release(&paths->texts);
	free(paths);
}

int call_paths_move(struct call_paths *paths, const struct rubato_trace *trace)
{
	return model_move(paths->model, trace);
}

int call_paths_feed(struct call_paths *paths, const struct rubato_item *item)
{
	if (item->kind == RUBATO_ITEM_EVENT && name_starts(item, "span:"))
		return 0;
	set_file(paths, NULL);
	return model_feed(paths->model, item);
}

static const char *name_file(void *context, struct file *file)
{
	return file_known_name(((struct call_paths *)context)->model, file);
}

void call_paths_put(struct call_paths *paths, struct outbuf *key)
{
	struct file *file = paths->file, **held;
	const char *path;

	if (!file || file->standing != FILE_MYSTERIOUS) {
		path = file ? name_file(paths, file) : NULL;
		key_put(key, path ? KEY_TEXT : KEY_NONE, path, path ? strlen(path) : 0);
		return;
	}
	held = model_row(paths->model, &paths->held, MAP_KEY(KEY_OF(file)));
	if (held && !*held) {
		file_hold(file);
		*held = file;
	}
	key_put(key, KEY_FILE, &file, sizeof(void *));
}

int call_paths_finish(struct call_paths *paths)
{
	return model_finish(paths->model);
}

int call_paths_settle(struct call_paths *paths, struct groups *groups)
{
	int ret = paths->held.count ? groups_name_files(groups, name_file, paths) : 0;
	struct file **held;

	map_for_each(held, &paths->held)
		file_drop(*held);
	map_release(&paths->held);
	return ret ? ret : paths->model->failure;
}
