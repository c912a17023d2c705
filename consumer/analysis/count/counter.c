// SPDX-License-Identifier: MIT
#include "consumer/analysis/count/counter.h"

#include "consumer/analysis/count/plan.h"

#define HELD_MAX (4U << 20)
#define HELD_OVERHEAD 128
#define RECENT_BITS 13
#define RAW_SIZE ((1 + QUESTION_FIELDS_MAX) * sizeof(u64)) /* unless it has whole cells */

/* Of an event's interval, CPU and task, what the question is about. The rest is zero. */
struct setting {
	u64 interval;
	u64 cgroup;
	char comm[RUBATO_COMM_SIZE];
	s32 cpu;
	s32 tid;
	s32 pid;
	u32 is_named;
};

/* Its figures follow it. */
struct sum {
	u64 interval;
	u64 start; /* in `names` */
	u32 key_size;
	u32 looks_size;
};

/* Where the events of a short plan were last counted. */
struct recent {
	u64 head;
	u64 words[SHORT_STEPS];
	struct figures *figures;
};

struct counter {
	struct sweeper sweeper;
	struct counter_config config;
	const struct question *question;
	struct selector selector; /* with paths */
	struct plan **plans; /* by record_type.index */
	u32 plan_count;
	unsigned int sources; /* a bit for each term_source that --by may mean */
	u64 interval;
	u64 interval_start;
	struct map settings;
	u64 setting; /* the current one's number, in the upper half */

	struct outbuf raw;
	struct map sums; /* by raw bytes */
	struct outbuf names;
	size_t held; /* bytes, about */
	struct recent recent[1 << RECENT_BITS];
};

static struct figures *figures_of(struct sum *sum)
{
	return (struct figures *)(sum + 1);
}

static void forget_sums(struct counter *counter)
{
	struct sum *sum;

	if (counter->question->has_of)
		map_for_each(sum, &counter->sums)
			spread_release(figures_of(sum)->spread);
	map_release(&counter->sums);
	map_release(&counter->settings);
	counter->sweeper.task_changed = true;
	counter->names.length = counter->held = 0;
	memset(counter->recent, 0, sizeof(counter->recent));
}

void counter_free(struct counter *counter)
{
	if (!counter)
		return;
	forget_sums(counter);
	for (u32 i = 0; i < counter->plan_count; i++)
		free(counter->plans[i]);
	free(counter->plans);
	selector_release(&counter->selector);
	outbuf_release(&counter->raw);
	outbuf_release(&counter->names);
	free(counter);
}

int counter_hand_on(struct counter *counter)
{
	struct sum *sum;
	int ret = 0;

	pthread_mutex_lock(counter->config.lock);
	map_for_each(sum, &counter->sums) {
		const char *key = counter->names.data + sum->start;
		const struct group_name name = { sum->interval, key, sum->key_size,
						 key + sum->key_size, sum->looks_size };

		ret = groups_add(counter->config.groups, &name, figures_of(sum));
		if (ret)
			break;
	}
	pthread_mutex_unlock(counter->config.lock);
	forget_sums(counter);
	return ret;
}

/* Counting */

static void put_cell(struct counter *counter, struct outbuf *key, struct term_place place,
		     const struct rubato_item *event)
{
	if (place.source == TERM_PATH)
		call_paths_put(counter->config.paths, key);
	else
		key_put_term(key, place, event, counter->config.trace, counter->question->spell);
}

static int name_sum(struct counter *counter, struct sum *sum, const struct rubato_item *event)
{
	const struct question *question = counter->question;
	struct term_place places[QUESTION_FIELDS_MAX];
	struct outbuf *names = &counter->names;

	sum->interval = counter->interval;
	sum->start = names->length;
	for (size_t i = 0; i < question->by_count; i++) {
		places[i] = term_find(&question->by[i], event->type->class);
		put_cell(counter, names, places[i], event);
	}
	sum->key_size = names->length - sum->start;
	for (size_t i = 0; i < question->by_count; i++)
		key_put_look(names, places[i], event, question->spell);
	sum->looks_size = names->length - sum->start - sum->key_size;
	return names->failure;
}

static __attribute__((noinline)) struct sum *add_sum(struct counter *counter,
						     const struct rubato_item *event, size_t words)
{
	size_t size = words * sizeof(u64);
	struct sum *sum = map_value(map_add(&counter->sums, counter->raw.data, size));

	counter->held += HELD_OVERHEAD + counter->sums.value_size + 2 * size;
	return sum && !name_sum(counter, sum, event) ? sum : NULL;
}

static __attribute__((noinline)) int find_setting(struct counter *counter,
						  const struct rubato_item *event)
{
	const struct task *task = event->task;
	unsigned int sources = counter->sources;
	union {
		struct setting setting;
		u64 words[sizeof(struct setting) / sizeof(u64)];
	} key = { {
		.interval = counter->interval,
		.cgroup = sources & 1U << TERM_CGROUP ? task->cgroup : 0,
		.cpu = sources & 1U << TERM_CPU ? event->cpu : 0,
		.tid = sources & 1U << TERM_TID ? task->tid : 0,
		.pid = sources & 1U << TERM_PID ? task->pid : 0,
		.is_named = task_is_named(task),
	} };
	struct map_entry *entry;

	if (sources & 1U << TERM_COMM)
		memcpy(key.setting.comm, task->comm, RUBATO_COMM_SIZE);
	entry = map_find_words(&counter->settings, key.words, ARRAY_SIZE(key.words));
	if (!entry)
		entry = map_add(&counter->settings, &key, sizeof(key));
	if (!entry)
		return -ENOMEM;
	counter->setting = (u64)entry->number << 32;
	counter->sweeper.task_changed = false;
	return 0;
}

/* The buffer may move, and has room for all other steps afterwards. NULL on failure. */
static __attribute__((noinline)) u64 *put_raw_cell(struct counter *counter, u64 *to,
						   const struct step *step,
						   const struct rubato_item *event)
{
	outbuf_commit(&counter->raw, (char *)to);
	put_cell(counter, &counter->raw, step->place, event);
	return counter->raw.failure ? NULL : (u64 *)outbuf_reserve(&counter->raw, RAW_SIZE);
}

/* NULL if memory is short. */
static inline struct sum *find_sum(struct counter *counter, const struct plan *plan,
				   const struct rubato_item *event)
{
	u64 head = counter->setting | event->type->index, *raw = (u64 *)counter->raw.data,
	    *to = raw;
	struct map_entry *entry;

	*to++ = head;
	for (const struct step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
		if (likely(step->is_number)) {
			*to++ = field_load(&step->field, event->payload + step->field.offset);
			continue;
		}
		to = put_raw_cell(counter, to, step, event);
		if (!to)
			return NULL;
		raw = (u64 *)counter->raw.data;
	}
	entry = map_find_words(&counter->sums, raw, to - raw);
	return likely(entry) ? map_value(entry) : add_sum(counter, event, to - raw);
}

static __attribute__((noinline)) int add_value(struct counter *counter, struct spread *spread,
					       const struct step *step,
					       const struct rubato_item *event)
{
	bool negative;
	u64 value;

	if (likely(step->is_number)) {
		value = field_load(&step->field, event->payload + step->field.offset);
		negative = step->field.is_signed && (s64)value < 0;
	} else if (!term_read(step->place, event, &value, &negative)) {
		return 0;
	}
	/* So that it holds few histograms. */
	counter->held++;
	return spread_add(spread, (struct amount){ negative ? -value : value, negative });
}

static inline int add_event(struct counter *counter, struct figures *figures,
			    const struct plan *plan, const struct rubato_item *event)
{
	figures->count++;
	return plan->has_value ? add_value(counter, figures->spread, &plan->value, event) : 0;
}

/* `recent` may be NULL. Else it has the event's words, and gets the rest. */
static __attribute__((noinline)) int count_event(struct counter *counter,
						 const struct rubato_item *event,
						 struct recent *recent)
{
	struct plan *plan = counter->plans[event->type->index];
	struct sum *sum;

	if (unlikely(!plan)) {
		if (event->type->class->id == RUBATO_ID_LATE_PATH)
			return 0;
		plan = plan_new(counter->question, event->type->class);
		counter->plans[event->type->index] = plan;
	}
	if (unlikely(!plan || (counter->sweeper.task_changed && find_setting(counter, event))))
		return -ENOMEM;
	sum = find_sum(counter, plan, event);
	if (unlikely(!sum))
		return -ENOMEM;
	if (recent)
		recent->figures = figures_of(sum);
	if (add_event(counter, figures_of(sum), plan, event))
		return -ENOMEM;
	return unlikely(counter->held >= HELD_MAX) ? counter_hand_on(counter) : 0;
}

/* It has no branch that depends on the type, since types come in no order that a CPU can learn. */
static int take_swept(struct sweeper *sweeper, const struct rubato_item *event)
{
	struct counter *counter = (struct counter *)sweeper;
	const struct plan *plan = counter->plans[event->type->index];
	u64 head = counter->setting | event->type->index, first, second, hash;
	struct recent *recent;

	if (unlikely(!plan || !plan->is_short || sweeper->task_changed))
		return count_event(counter, event, NULL);
	memcpy(&first, event->payload + plan->offsets[0], sizeof(first));
	memcpy(&second, event->payload + plan->offsets[1], sizeof(second));
	first &= plan->masks[0];
	second &= plan->masks[1];
	hash = map_mix(map_mix(head, first >> 32 ^ first), second >> 32 ^ second);
	recent = &counter->recent[hash >> (64 - RECENT_BITS)];
	if (likely(recent->head == head && recent->words[0] == first &&
		   recent->words[1] == second && recent->figures))
		return add_event(counter, recent->figures, plan, event);
	*recent = (struct recent){ head, { first, second } };
	return count_event(counter, event, recent);
}

static u64 begin_sweep(struct sweeper *sweeper, const struct rubato_item *event)
{
	struct counter *counter = (struct counter *)sweeper;
	const struct question *question = counter->question;
	u64 every = question->every_ns, time = MAX(event->stamp.time, question->origin);

	sweeper->task_changed = true;
	if (!every)
		return UINT64_MAX;
	if (time - counter->interval_start >= every) {
		counter->interval = (time - question->origin) / every;
		counter->interval_start = question->origin + counter->interval * every;
	}
	return counter->interval_start + MIN(every - 1, UINT64_MAX - counter->interval_start);
}

/* Returns whether the item counts. */
static int follow_paths(struct counter *counter, const struct rubato_item *item)
{
	struct selector *selector = &counter->selector;
	int ret = call_paths_feed(counter->config.paths, item);

	if (ret)
		return ret;
	if (item->kind == RUBATO_ITEM_DAMAGE)
		return true;
	if (item->stamp.time < selector->selection->since)
		return false;
	if (item->kind != RUBATO_ITEM_EVENT)
		return selector_takes_cpu(selector, item->cpu);
	return selector_takes(selector, item);
}

static int count_loss(struct counter *counter, const struct rubato_item *loss)
{
	int ret;

	pthread_mutex_lock(counter->config.lock);
	ret = groups_add_loss(counter->config.groups, loss);
	pthread_mutex_unlock(counter->config.lock);
	return ret;
}

int counter_read(struct counter *counter, struct rubato_reader *reader, u64 first, u64 last,
		 const char **damage)
{
	const struct rubato_item *item;
	int ret;

	if (!counter->config.paths)
		reader_sweep(reader, &counter->sweeper);
	while (likely((ret = rubato_reader_next(reader, &item)) > 0)) {
		if (unlikely(counter->config.paths))
			ret = follow_paths(counter, item);
		if (unlikely(ret < 0))
			return ret;
		/* Readers on both sides of a boundary tell of the losses and damage near it. */
		if (unlikely(!ret || item->stamp.time - first > last - first))
			continue;
		if (likely(item->kind == RUBATO_ITEM_EVENT)) {
			begin_sweep(&counter->sweeper, item);
			ret = count_event(counter, item, NULL);
		} else if (item->kind != RUBATO_ITEM_DAMAGE) {
			ret = count_loss(counter, item);
		} else {
			*damage = item->message;
			return 1;
		}
		if (unlikely(ret))
			return ret;
	}
	return ret;
}

struct counter *counter_new(const struct counter_config *config)
{
	CLEANUP(counter_free) struct counter *counter = calloc(1, sizeof(*counter));

	if (!counter)
		return NULL;
	counter->sweeper = (struct sweeper){ begin_sweep, take_swept };
	counter->config = *config;
	counter->question = config->groups->question;
	counter->interval_start = counter->question->origin;
	for (size_t i = 0; i < counter->question->by_count; i++)
		counter->sources |= 1U << term_context(&counter->question->by[i]);
	counter->raw.fd = counter->names.fd = -1;
	counter->sums.value_size = sizeof(struct sum) + figures_size(counter->question);
	counter->plans = calloc(config->trace->type_count + 1, sizeof(void *));
	if (!counter->plans || !outbuf_reserve(&counter->raw, RAW_SIZE))
		return NULL;
	counter->plan_count = config->trace->type_count;
	if (config->paths && selector_init(&counter->selector, config->selection, config->trace))
		return NULL;
	return TAKE(counter);
}
