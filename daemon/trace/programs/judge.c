// SPDX-License-Identifier: MIT
#include "daemon/trace/programs/judge.h"

#include "common/payload.h"
#include "consumer/read/item/condition.h"
#include "consumer/read/item/log_mark.h"

enum {
	TYPE_MARK,
	TYPE_VALUE,
	TYPE_SPAN,
	TYPES
};

struct judge {
	struct recorder *recorder;
	struct schema *schema; /* with the fixed classes alone, since the trace's own may grow */
	struct span_shapes shapes;
	struct record_type types[TYPES];
	struct rubato_trace no_trace; /* has the paths of cgroups, of which a mark names none */
	struct condition *where;
	struct condition *triggers[RUBATO_TRIGGERS_MAX];
	bool on_spans[RUBATO_TRIGGERS_MAX];
	bool has_triggers;
	int failure;
};

void judge_free(struct judge *judge)
{
	if (!judge)
		return;
	condition_free(judge->where);
	for (size_t i = 0; i < ARRAY_SIZE(judge->triggers); i++)
		condition_free(judge->triggers[i]);
	span_shapes_clear(&judge->shapes);
	schema_free(judge->schema);
	free(judge);
}

DEFINE_CLEANUP(struct judge *, judge_free)

static int make_types(struct judge *judge)
{
	judge->schema = schema_new();
	if (!judge->schema || span_shapes_build(&judge->shapes, judge->schema))
		return -ENOMEM;
	judge->types[TYPE_MARK].class = schema_class_by_id(judge->schema, RUBATO_ID_MARK);
	judge->types[TYPE_VALUE].class = schema_class_by_id(judge->schema, RUBATO_ID_VALUE);
	for (size_t i = 0; i < judge->shapes.count; i++)
		if (judge->shapes.shapes[i].kind == SPAN_MARK)
			judge->types[TYPE_SPAN].class = judge->shapes.shapes[i].class;
	for (u32 i = 0; i < TYPES; i++)
		judge->types[i].index = i;
	return 0;
}

static bool may_hold(const struct expr *expr, const struct record_type *type)
{
	struct expr_program program;

	expr_compile(expr, type->class, &program);
	return program.first != RUBATO_STEP_REJECT;
}

static int add_trigger(struct judge *judge, size_t number, const struct expr *expr)
{
	const struct record_type *types = judge->types;

	judge->on_spans[number] = condition_span_kinds(expr) & 1U << SPAN_MARK;
	if (!judge->on_spans[number] && !may_hold(expr, &types[TYPE_MARK]) &&
	    !may_hold(expr, &types[TYPE_VALUE]))
		return 0;
	judge->has_triggers = true;
	judge->triggers[number] = condition_new(expr, &judge->no_trace);
	return judge->triggers[number] ? 0 : -ENOMEM;
}

int judge_new(const struct rules *rules, struct recorder *recorder, struct judge **made)
{
	CLEANUP(judge_free) struct judge *judge = calloc(1, sizeof(*judge));

	if (!judge || make_types(judge))
		return -ENOMEM;
	judge->recorder = recorder;
	for (size_t i = 0; i < RUBATO_TRIGGERS_MAX; i++)
		if (rules_trigger(rules, i) && add_trigger(judge, i, rules_trigger(rules, i)))
			return -ENOMEM;
	if (rules_where(rules)) {
		judge->where = condition_new(rules_where(rules), &judge->no_trace);
		if (!judge->where)
			return -ENOMEM;
	}
	if (judge->where || judge->has_triggers)
		*made = TAKE(judge);
	return 0;
}

bool judge_has_triggers(const struct judge *judge)
{
	return judge && judge->has_triggers;
}

int judge_failure(const struct judge *judge)
{
	return judge ? judge->failure : 0;
}

static void fire(struct judge *judge, const struct rubato_item *item, u32 id, u64 duration_ns)
{
	bool is_span = item->type == &judge->types[TYPE_SPAN];
	struct recorder *recorder = judge->recorder;

	for (u32 i = 0; i < RUBATO_TRIGGERS_MAX && !judge->failure; i++) {
		if (!judge->triggers[i] || (is_span && !judge->on_spans[i]) ||
		    condition_holds(judge->triggers[i], item) <= 0)
			continue;
		judge->failure = recorder->ops->fire ?
					 recorder->ops->fire(recorder, i, id, duration_ns) :
					 -EOPNOTSUPP;
	}
}

/* Its fields are the duration, those of its beginning, and the end's kind. */
static void judge_span(struct judge *judge, const struct rubato_item *end, u64 duration_ns)
{
	u8 payload[sizeof(duration_ns) + LOG_MARK_PAYLOAD_MAX + 1];
	u8 *begin = mempcpy(payload, &duration_ns, sizeof(duration_ns));
	struct rubato_item span = *end;

	memcpy(begin, end->payload, end->size);
	begin[0] = RUBATO_MARK_BEGIN;
	begin[end->size] = RUBATO_MARK_END;
	span.type = &judge->types[TYPE_SPAN];
	span.payload = payload;
	span.size = sizeof(duration_ns) + end->size + 1;
	fire(judge, &span, RUBATO_ID_MARK, duration_ns);
}

bool judge_mark(struct judge *judge, const struct piece_thread *thread, const struct log_mark *mark,
		u64 begun)
{
	struct task task = { thread->tid, thread->pid };
	u8 payload[LOG_MARK_PAYLOAD_MAX];
	u32 id = log_mark_id(mark);
	const struct rubato_item item = {
		.kind = RUBATO_ITEM_EVENT,
		.cpu = -1,
		.task = &task,
		.type = &judge->types[id == RUBATO_ID_MARK ? TYPE_MARK : TYPE_VALUE],
		.payload = payload,
		.size = log_mark_pack(mark, payload),
	};

	memcpy(task.comm, thread->comm, sizeof(thread->comm));
	if (judge->has_triggers)
		fire(judge, &item, id, 0);
	if (judge->has_triggers && begun)
		judge_span(judge, &item, mark->time - begun);
	return !judge->where || condition_holds(judge->where, &item) != 0;
}
