// SPDX-License-Identifier: MIT
/* Every text, file, frame and stack is defined once, before the packet that first needs it. */
#include "consumer/present/export/perfetto_stacks.h"

#include "consumer/analysis/profile/site.h"
#include "consumer/base/text/escape.h"
#include "consumer/present/export/perfetto_fields.h"
#include "consumer/read/symbols/symbols.h"

/* Field numbers, message by message. */
/* clang-format off */
enum { DEFINE_FUNCTION = 5, DEFINE_FRAME, DEFINE_CALLSTACK, DEFINE_BUILD_ID = 16, DEFINE_PATH,
       DEFINE_MAPPING = 19, DEFINE_VALUE = 29 };
enum { ANY_ID = 1 };
enum { TEXT_BYTES = 2 };
enum { MAPPING_BUILD_ID = 2, MAPPING_PATH = 7 };
enum { FRAME_FUNCTION = 2, FRAME_MAPPING, FRAME_OFFSET };
enum { CALLSTACK_FRAME = 2 };
enum { SAMPLE_CPU = 1, SAMPLE_PID, SAMPLE_TID, SAMPLE_CALLSTACK, SAMPLE_MODE };
enum { MODE_KERNEL = 1, MODE_USER };
enum { ANNOTATION_TEXT = 6, ANNOTATION_NAME = 10, ANNOTATION_VALUE_ID = 17 };
/* clang-format on */

void perfetto_stacks_start(struct perfetto_stacks *stacks, struct perfetto_writer *writer,
			   struct model *model)
{
	stacks->writer = writer;
	stacks->model = model;
	stacks->waits = STACKS_INIT;
	stacks->fresh.fd = -1;
}

void cleanup_perfetto_stacks(struct perfetto_stacks *stacks)
{
	map_release(&stacks->texts);
	map_release(&stacks->mappings);
	map_release(&stacks->frames);
	map_release(&stacks->callstacks);
	map_release(&stacks->wait_tracks);
	map_release(&stacks->shown);
	cleanup_stacks(&stacks->waits);
	outbuf_release(&stacks->fresh);
}

/* Returns whether the key is new. */
static bool find_id(struct perfetto_stacks *stacks, struct map *map, const void *key, size_t size,
		    u32 *id)
{
	u32 count = map->count;
	const void *row = model_row(stacks->model, map, key, size);

	*id = row ? map_entry_of(row)->number + 1 : 0;
	return map->count > count;
}

static size_t define(struct perfetto_stacks *stacks, u32 kind, u32 id)
{
	size_t begin = proto_begin(&stacks->fresh, kind);

	proto_number(&stacks->fresh, ANY_ID, id);
	return begin;
}

static void put_definitions(struct perfetto_stacks *stacks)
{
	model_fail(stacks->model, stacks->fresh.failure);
	if (stacks->fresh.length)
		perfetto_define(stacks->writer, &stacks->fresh);
	stacks->fresh.length = 0;
}

/* Samples */

/* As its bytes. */
static void put_build_id(struct outbuf *out, const char *digits)
{
	u8 bytes[BUILD_ID_SIZE / 2];
	size_t size = 0;

	while (size < sizeof(bytes) && digits[0] && digits[1]) {
		const char pair[] = { digits[0], digits[1], '\0' };

		bytes[size++] = strtoul(pair, NULL, 16);
		digits += 2;
	}
	proto_bytes(out, TEXT_BYTES, bytes, size);
}

static u32 text_id(struct perfetto_stacks *stacks, u32 kind, const char *text)
{
	const char *copy = model_string(stacks->model, text);
	size_t begin;
	u32 id;

	if (!find_id(stacks, &stacks->texts, MAP_KEY(kind, KEY_OF(copy)), &id))
		return id;
	begin = define(stacks, kind, id);
	if (kind == DEFINE_BUILD_ID)
		put_build_id(&stacks->fresh, text);
	else
		proto_string(&stacks->fresh, TEXT_BYTES, text);
	proto_end(&stacks->fresh, begin);
	return id;
}

static u32 mapping_id(struct perfetto_stacks *stacks, const struct stack_frame *frame)
{
	const char *name = frame->object ? frame->object : "unknown";
	u32 id, path, build_id;
	size_t begin;

	if (!find_id(stacks, &stacks->mappings,
		     MAP_KEY(KEY_OF(frame->object), KEY_OF(frame->build_id)), &id))
		return id;
	/* Perfetto puts a slash before each part of a path. */
	path = text_id(stacks, DEFINE_PATH, name + (*name == '/'));
	build_id = text_id(stacks, DEFINE_BUILD_ID, frame->build_id ? frame->build_id : "");
	begin = define(stacks, DEFINE_MAPPING, id);
	proto_number(&stacks->fresh, MAPPING_BUILD_ID, build_id);
	proto_number(&stacks->fresh, MAPPING_PATH, path);
	proto_end(&stacks->fresh, begin);
	return id;
}

static u32 frame_id(struct perfetto_stacks *stacks, const struct stack_frame *frame)
{
	char buffer[STACK_NAME_SIZE];
	u32 id, function, mapping;
	size_t begin;

	if (!find_id(stacks, &stacks->frames,
		     MAP_KEY(KEY_OF(frame->symbol), KEY_OF(frame->object), frame->file_offset),
		     &id))
		return id;
	function = text_id(stacks, DEFINE_FUNCTION, stack_frame_name(frame, buffer));
	mapping = mapping_id(stacks, frame);
	begin = define(stacks, DEFINE_FRAME, id);
	proto_number(&stacks->fresh, FRAME_FUNCTION, function);
	proto_number(&stacks->fresh, FRAME_MAPPING, mapping);
	proto_number(&stacks->fresh, FRAME_OFFSET, frame->file_offset);
	proto_end(&stacks->fresh, begin);
	return id;
}

static u32 callstack_id(struct perfetto_stacks *stacks, const struct stack_frame *frames,
			size_t count, bool is_cut)
{
	const struct stack_frame cut = { .symbol = label_names[LABEL_CUT_SHORT] };
	u32 ids[STACK_FRAMES_MAX + 1], id;
	size_t depth = 0, begin;

	if (is_cut)
		ids[depth++] = frame_id(stacks, &cut);
	while (count--)
		ids[depth++] = frame_id(stacks, &frames[count]);
	if (!find_id(stacks, &stacks->callstacks, ids, depth * sizeof(*ids), &id))
		return id;
	begin = define(stacks, DEFINE_CALLSTACK, id);
	for (size_t i = 0; i < depth; i++)
		proto_number(&stacks->fresh, CALLSTACK_FRAME, ids[i]);
	proto_end(&stacks->fresh, begin);
	return id;
}

void perfetto_put_sample(struct perfetto_stacks *stacks, const struct rubato_item *sample)
{
	struct stack_frame frames[STACK_FRAMES_MAX];
	size_t count = item_stack(sample, frames);
	u32 callstack = count ? callstack_id(stacks, frames, count, item_stack_cut(sample)) : 0;
	struct outbuf *out;

	put_definitions(stacks);
	out = perfetto_sample_begin(stacks->writer, sample->stamp.time);
	proto_number(out, SAMPLE_CPU, sample->cpu);
	proto_number(out, SAMPLE_PID, MAX(sample->task->pid, 0));
	proto_number(out, SAMPLE_TID, MAX(sample->task->tid, 0));
	if (count) {
		proto_number(out, SAMPLE_CALLSTACK, callstack);
		proto_number(out, SAMPLE_MODE, frames[0].user ? MODE_USER : MODE_KERNEL);
	}
	perfetto_sample_end(stacks->writer);
}

/* Waits */

static void put_escaped(struct outbuf *out, const char *text, const char *before)
{
	size_t length = strlen(text);
	char *to = out->failure ? NULL : outbuf_reserve(out, ESCAPE_GROWTH * length);

	if (to)
		outbuf_commit(out, escape_text(stpcpy(to, before), text, length));
}

/* Of a text with a frame to a line, the innermost first. 0 for no path. */
static u32 path_id(struct perfetto_stacks *stacks, const struct path *path)
{
	struct outbuf *out = &stacks->fresh;
	size_t begin, text;
	u32 id = 0;

	if (!path || !find_id(stacks, &stacks->shown, MAP_KEY(KEY_OF(path)), &id))
		return id;
	begin = define(stacks, DEFINE_VALUE, id);
	text = proto_begin(out, TEXT_BYTES);
	for (size_t at = path_depth(path) - 1; at; at--)
		put_escaped(out, path_frame(&stacks->waits, path, at)->name,
			    at + 1 < path_depth(path) ? "\n" : "");
	proto_end(out, text);
	proto_end(out, begin);
	return id;
}

static void annotate_text(struct outbuf *out, const char *name, const char *text)
{
	size_t begin;

	if (!text)
		return;
	begin = proto_begin(out, PERFETTO_ANNOTATION);
	proto_string(out, ANNOTATION_NAME, name);
	proto_string(out, ANNOTATION_TEXT, text);
	proto_end(out, begin);
}

static void annotate_path(struct outbuf *out, const char *name, u32 id)
{
	size_t begin;

	if (!id)
		return;
	begin = proto_begin(out, PERFETTO_ANNOTATION);
	proto_string(out, ANNOTATION_NAME, name);
	proto_number(out, ANNOTATION_VALUE_ID, id);
	proto_end(out, begin);
}

static u64 wait_track(struct perfetto_stacks *stacks, const struct task *task)
{
	u64 parent = perfetto_thread_track(task), track = parent | 1ULL << 63;
	u32 id;

	if (find_id(stacks, &stacks->wait_tracks, MAP_KEY(parent), &id))
		perfetto_name_child_track(stacks->writer, track, parent, "Waits");
	return track;
}

void perfetto_put_wait(struct perfetto_stacks *stacks, const struct absence *absence, u64 since)
{
	const struct rubato_item item = kept_stack_item(absence->stack);
	const struct when *when = &absence->when;
	u32 stack, waker_stack;
	const struct path *path;
	struct trail trail;
	struct outbuf *out;
	u64 track;

	trail_start(&stacks->waits, &trail, "");
	if (!trail_add_stack(&stacks->waits, &trail, &item))
		return;
	path = stacks_path(&stacks->waits, &trail);
	stack = path_id(stacks, path);
	waker_stack = path_id(stacks, waker_path(&stacks->waits, absence));
	if (stacks->waits.failed) {
		model_fail(stacks->model, -ENOMEM);
		return;
	}
	put_definitions(stacks);
	track = wait_track(stacks, &absence->actor->task);
	out = perfetto_track_begin(stacks->writer, track, MAX(when->start, since), PERFETTO_BEGIN);
	proto_string(out, PERFETTO_NAME, path_site(&stacks->waits, path).function->name);
	annotate_text(out, "state", absence_state(absence));
	annotate_path(out, "stack", stack);
	annotate_text(out, "waker", waker_name(&absence->waker));
	annotate_path(out, "waker_stack", waker_stack);
	if (when->start < since && when->extent != EXTENT_HEADLESS)
		perfetto_annotate_number(out, "began_ns", when->start);
	perfetto_track_end(stacks->writer);
	perfetto_track_begin(stacks->writer, track, when->end, PERFETTO_END);
	perfetto_track_end(stacks->writer);
}
