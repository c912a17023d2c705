// SPDX-License-Identifier: MIT
#include "daemon/trace/stacks/editor.h"

#include <pthread.h>
#include <sys/param.h>

#include "daemon/trace/stacks/sharing.h"

#define QUEUE_MIN (1U << 20)
#define QUEUE_MAX (8U << 20)
#define QUEUES_MAX (256ULL << 20)
/* An interrupt's event can come before that of an earlier ticket. */
#define TICKET_DISORDER 1024

struct stack_editor {
	struct sink_editor base;
	struct namer *namer;
	struct unwinder *unwinder; /* NULL if this program or the recorder was built without */
	bool rereads; /* a packet may be stored again, in another snapshot */
	pthread_rwlock_t lock; /* of the recording */
	struct recording recording;
};

/* The rewriting of one packet. */
struct job {
	struct stack_editor *editor;
	struct sink *sink;
	u32 cpu;
	bool has_redeemed;
	bool has_updated;
};

u32 stack_editor_queue_size(u64 ring_size, u32 cpus)
{
	u32 size = QUEUE_MAX;

	while (size > QUEUE_MIN && (size > 2 * ring_size || (u64)size * cpus > QUEUES_MAX))
		size /= 2;
	return size;
}

static bool find_unwound(void *context, u32 ticket, struct user_stack *stack)
{
	struct job *job = context;
	struct unwinder *unwinder = job->editor->unwinder;

	if (!unwinder)
		return false;
	/* The packets before this one are stored. */
	if (!job->has_redeemed && !job->editor->rereads)
		unwinder_drop_before(unwinder, job->cpu, ticket - TICKET_DISORDER);
	job->has_redeemed = true;
	return unwinder_get(unwinder, job->cpu, ticket, stack);
}

static bool is_code(void *context, s32 local_pid, u64 address)
{
	struct job *job = context;
	struct processes *processes = namer_processes(job->editor->namer);

	if (!processes || !local_pid)
		return false;
	if (!job->has_updated)
		processes_update(processes);
	job->has_updated = true;
	return processes_had_code(processes, local_pid, address);
}

static void note_addresses(void *context, const struct rubato_stack_origin *origin,
			   struct frame_list list)
{
	const struct job *job = context;

	namer_note_stack(job->sink, origin, list.frames, list.count);
}

static int edit(struct sink_editor *base, struct sink *sink, const struct iovec *packet,
		struct iovec *edited)
{
	const struct rubato_packet_header *header = packet->iov_base;
	struct stack_editor *editor = (struct stack_editor *)base;
	struct job job = { editor, sink, header->cpu };
	const struct sharing_hooks hooks = { find_unwound, is_code, note_addresses, &job };
	int ret;

	pthread_rwlock_rdlock(&editor->lock);
	ret = share_stacks(&editor->recording, &hooks, packet, edited);
	pthread_rwlock_unlock(&editor->lock);
	return ret;
}

static int start_unwinder(struct stack_editor *editor, struct recorder *recorder,
			  const struct ring_set *rings, struct error *error)
{
	struct unwinder_config config = {
		.recorder = recorder,
		.processes = namer_processes(editor->namer),
		.ring_size = ring_size(ring_set_first(rings, RUBATO_CHANNEL_EVENTS)),
	};

	for (size_t i = 0; i < rings->count; i++)
		config.ring_count += rings->rings[i].channel == RUBATO_CHANNEL_EVENTS;
	config.queue_size = stack_editor_queue_size(config.ring_size, config.ring_count);
	return unwinder_new(&config, &editor->unwinder, error);
}

int stack_editor_new(struct recorder *recorder, const struct ring_set *rings, struct schema *schema,
		     struct namer *namer, struct stack_editor **out, struct error *error)
{
	struct stack_editor *editor;
	int ret;

	/* The module, or the program that began the trace, may be of another age. */
	if (!(recorder->events.features & RUBATO_FEATURE_ORIGINS) ||
	    !schema_class_by_id(schema, RUBATO_ID_SHARED_STACK))
		return 0;
	ret = recorder->ops->enable_origins(recorder);
	if (ret)
		return error_errno(error, ret, "cannot record stacks");
	editor = calloc(1, sizeof(*editor));
	if (!editor)
		return error_no_memory(error);
	*out = editor;
	*editor = (struct stack_editor){ { edit }, namer, .rereads = rings->flight_recorder };
	pthread_rwlock_init(&editor->lock, NULL);
	ret = stack_editor_learn(editor, schema, error);
	if (ret)
		return ret;
	namer_set_editor(namer, &editor->base);
	return start_unwinder(editor, recorder, rings, error);
}

void stack_editor_free(struct stack_editor *editor)
{
	if (!editor)
		return;
	unwinder_free(editor->unwinder);
	free(editor->recording.types);
	free(editor);
}

int stack_editor_learn(struct stack_editor *editor, struct schema *schema, struct error *error)
{
	struct recording recording = { .schema = schema };

	if (!editor)
		return 0;
	if (recording_list_types(&recording))
		return error_no_memory(error);
	pthread_rwlock_wrlock(&editor->lock);
	free(editor->recording.types);
	editor->recording = recording;
	pthread_rwlock_unlock(&editor->lock);
	return 0;
}

void stack_editor_catch_up(struct stack_editor *editor)
{
	if (editor && editor->unwinder)
		unwinder_catch_up(editor->unwinder);
}
