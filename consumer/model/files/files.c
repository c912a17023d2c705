// SPDX-License-Identifier: MIT
#include "consumer/model/files/processes.h"
#include "consumer/model/parts.h"

#define LENGTH_MAX (2 * (size_t)PATH_MAX) /* a folder's path and one that is relative to it */
#define FIRST_SWEEP 8192
#define LISTING_LAG_NS (2 * NS_PER_SECOND)

struct file_key {
	struct file *folder; /* NULL at the top */
	char name[LENGTH_MAX];
};

static struct file *folder_of(const struct file *file)
{
	struct file *folder;

	memcpy(&folder, map_entry_of(file)->key, sizeof(void *));
	return folder;
}

static const char *last_name(const struct file *file)
{
	return map_entry_of(file)->key + offsetof(struct file_key, name);
}

static __attribute__((noinline)) struct file *file_in(struct model *model, struct file *folder,
						      const char *name, size_t size)
{
	size_t length = folder ? folder->length + 1 + size : size;
	struct map *tree = &model->files->tree;
	u32 count = tree->count;
	struct file_key key;
	struct file *file;

	if (length >= LENGTH_MAX)
		return file_called(model, "[a path that is too long]");
	key.folder = folder;
	memcpy(key.name, name, size);
	file = model_row(model, tree, &key, offsetof(struct file_key, name) + size);
	if (tree->count == count)
		return file;
	file->length = length;
	if (folder) {
		file->standing = folder->standing;
		folder->children++;
	}
	return file;
}

struct file *file_called(struct model *model, const char *name)
{
	return file_in(model, NULL, name, strlen(name));
}

static struct file *step(struct model *model, struct file *folder, const char *name, size_t size)
{
	bool goes_up = size == 2 && name[0] == '.' && name[1] == '.';

	if (!size || (size == 1 && *name == '.') || (goes_up && folder == model->files->root))
		return folder;
	if (goes_up && !folder->solution && folder_of(folder) &&
	    strcmp(last_name(folder), "..") != 0)
		return folder_of(folder);
	return file_in(model, folder, name, size);
}

struct file *file_below(struct model *model, struct file *folder, const char *path, size_t length)
{
	const char *end = path + length;

	if (length && *path == '/')
		folder = model->files->root;
	while (folder && path < end) {
		const char *slash = memchr(path, '/', end - path) ?: end;

		folder = step(model, folder, path, slash - path);
		path = slash + 1;
	}
	return folder;
}

/* It is put below its label, under a name that no path can have. */
struct file *mystery_new(struct model *model, const char *text)
{
	struct file *label = file_called(model, text), *mystery;
	u64 name[] = { '/', ++model->files->serials };

	mystery = label ? file_in(model, label, (const char *)name, sizeof(name)) : NULL;
	if (!mystery)
		return NULL;
	label->standing = FILE_UNNAMED;
	mystery->standing = FILE_MYSTERIOUS;
	mystery_solve(mystery, label);
	return mystery;
}

struct file *file_of_socket(struct model *model, u64 inode)
{
	struct file *label = file_called(model, SOCKET_LABEL), *file;
	u64 name[] = { '/', inode, inode ? 0 : ++model->files->serials };

	file = label ? file_in(model, label, (const char *)name, sizeof(name)) : NULL;
	if (!file)
		return NULL;
	file->standing = FILE_MYSTERIOUS;
	file->is_socket = true;
	mystery_solve(file, label);
	return file;
}

void mystery_solve(struct file *mystery, struct file *solution)
{
	file_hold(solution);
	file_drop(mystery->solution);
	mystery->solution = solution;
}

/* Where a mysterious file belongs, as far as is known now. */
static struct file *place_of(struct model *model, const struct file *file)
{
	struct file *folder;

	if (file->solution)
		return file->solution;
	folder = place_of(model, folder_of(file));
	return folder ? step(model, folder, last_name(file), strlen(last_name(file))) : NULL;
}

const char *file_name(struct model *model, const struct file *file)
{
	char path[LENGTH_MAX];

	if (file == model->files->root)
		return "/";
	for (const struct file *at = file; at; at = folder_of(at)) {
		size_t size = map_entry_of(at)->size - offsetof(struct file_key, name);

		memcpy(path + at->length - size, last_name(at), size);
		if (folder_of(at))
			path[folder_of(at)->length] = '/';
	}
	return model_text(model, path, file->length);
}

const char *file_known_name(struct model *model, const struct file *file)
{
	if (file->standing == FILE_MYSTERIOUS)
		file = place_of(model, file);
	return file && file->standing == FILE_NAMED ? file_name(model, file) : NULL;
}

/* Forgetting */

/* Whether a listing may still tell where it belongs. */
static bool may_move(const struct file *file)
{
	while (!file->solution)
		file = folder_of(file);
	return file->holds && file_is_unsolved(file);
}

static void move_counts(struct model *model, struct file *file)
{
	struct file *place = place_of(model, file);

	if (!place)
		return;
	model->files->add(place->data, file->data);
	place->counted = true;
	memset(file->data, 0, model->files->tree.value_size - sizeof(*file));
	file->counted = false;
}

static u32 for_actors_files(struct model *model, void (*visit)(const struct file *file))
{
	struct actor *actor;
	u32 count = 0;

	LIST_FOREACH(actor, &model->actors, link) {
		visit(actor->call.file);
		visit(actor->call.copied_to);
		visit(actor->wait.file);
		count++;
	}
	return count;
}

void files_sweep(struct model *model)
{
	struct files *files = model->files;
	u32 actors = for_actors_files(model, file_hold);
	struct file *file;

	map_for_each_back(file, &files->tree) {
		if (file->counted && file->standing == FILE_MYSTERIOUS && !may_move(file))
			move_counts(model, file);
		if (file->holds || file->children || file->counted)
			continue;
		if (folder_of(file))
			folder_of(file)->children--;
		if (file->socket)
			sockets_drop(model, file->socket);
		file_drop(file->solution);
		map_remove(&files->tree, map_entry_of(file));
	}
	for_actors_files(model, file_drop);
	/* Each sweep is paid for by the files that have come since the last. */
	files->sweep_at = 2 * files->tree.count + MAX(actors, FIRST_SWEEP);
}

/* The part as a whole */

static struct files *files_get(struct model *model)
{
	if (model->files)
		return model->files;
	model->files = model_alloc(model, sizeof(*model->files));
	if (model->files)
		model->files->tree.value_size = sizeof(struct file);
	return model->files;
}

void files_count(struct model *model, size_t size, void (*add)(void *sum, const void *more))
{
	struct files *files = files_get(model);

	if (!files)
		return;
	files_follow(model);
	files->tree.value_size += size;
	files->add = add;
}

static void files_bind(struct model *model)
{
	struct files *files = files_get(model);

	if (!files || !model->has.call_entries)
		return;
	files->root = file_called(model, "");
	file_hold(files->root);
	processes_bind(model);
}

static void files_forget(struct model *model)
{
	if (!model->files)
		return;
	model->files->stale_serials = model->files->serials;
	map_release(&model->files->forking);
}

static void files_finish(struct model *model)
{
	/* The last listing is taken just after the last event. */
	u64 lag = model->selector.selection->has_until ? 0 : LISTING_LAG_NS;
	struct file *file;

	if (!model->files || !model->files->root)
		return;
	system_reach(model, &model->system, model->end + lag);
	map_for_each(file, &model->files->tree)
		if (file->counted && file->standing == FILE_MYSTERIOUS)
			move_counts(model, file);
}

static void files_release(struct model *model)
{
	if (!model->files)
		return;
	processes_release(model->files);
	map_release(&model->files->tree);
	free(model->files);
}

void files_follow(struct model *model)
{
	static const struct file_hooks hooks = {
		.bind = files_bind,
		.find_call = file_call_find,
		.enter = files_enter,
		.exit = files_exit,
		.exit_alone = files_exit_alone,
		.list = process_list,
		.hold = file_hold,
		.drop = file_drop,
		.forget = files_forget,
		.finish = files_finish,
		.release = files_release,
	};

	model->on_files = &hooks;
}
