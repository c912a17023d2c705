// SPDX-License-Identifier: MIT
#include "daemon/trace/advice/advisor.h"

#include <bsd/string.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/param.h>

#include "consumer/base/cleanup.h"
#include "consumer/base/clock.h"
#include "consumer/base/host.h"
#include "consumer/store/sink/output.h"
#include "daemon/recorder/mark.h"
#include "daemon/trace/advice/apply.h"
#include "daemon/trace/advice/frequency.h"
#include "daemon/trace/advice/settings.h"

#define DEFAULT_RATE 20
#define RATE_MAX 1000
#define REFUSALS_TOLD 10 /* in a second; the rest are only counted */
#define QUEUE_SIZE 128

/* `size` is the message's own, even if that is more than was kept. */
struct message {
	size_t size;
	u8 bytes[sizeof(struct advice)];
};

struct advisor {
	struct advisor_config config;
	struct policy policy;
	u64 rate;
	char pause_note[PATH_MAX]; /* a file that tells the next daemon whose pause it is */
	pthread_t thread;
	bool started;

	pthread_mutex_t queue_lock;
	pthread_cond_t queue_changed;
	struct message queue[QUEUE_SIZE];
	size_t head;
	size_t count;
	bool link_down;
	bool leaving;

	/* Guards all that has to be undone. Never held while waiting for a disk. */
	pthread_mutex_t lock;
	struct held_settings settings;
	struct held_limits limits;
	char paused_by[ADVICE_NAME_SIZE];
	_Atomic bool ended;

	/* The thread's: when each bucket is full again. */
	u64 full_at[ADVICE_KINDS];
	u64 refusals_full_at;
	u64 applied;
	_Atomic u64 refused;
};

static PRINTF_LIKE(3) void record(struct advisor *advisor, bool log, const char *format, ...)
{
	struct mark mark;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(mark.bytes, sizeof(mark.bytes), format, arguments);
	va_end(arguments);
	mark_write(advisor->config.marks, &mark, NULL);
	if (log)
		advisor->config.notice(advisor->config.description->name, mark.bytes);
}

static void record_undoing(void *advisor, const char *text, bool failed)
{
	record(advisor, failed, "%s", text);
}

static void record_applied(struct advisor *advisor, const struct advice *advice)
{
	record(advisor, advice->kind == RUBATO_ADVICE_ALERT, "advice from %s at %llu.%09llu: %s",
	       advice->plugin, advice->cause / NS_PER_SECOND, advice->cause % NS_PER_SECOND,
	       advice_describe(advice).text);
}

/* A token bucket that holds one second's worth. */
static bool take_token(u64 *full_at, u64 rate)
{
	u64 now = clock_ns(CLOCK_MONOTONIC), next = MAX(*full_at, now) + NS_PER_SECOND / rate;

	if (next > now + NS_PER_SECOND)
		return false;
	*full_at = next;
	return true;
}

/* Only a pause that advice began: the owner's own is not for a plug-in to end. */
static void end_pause(struct advisor *advisor, const char *plugin)
{
	if (!*advisor->paused_by || (plugin && strcmp(plugin, advisor->paused_by)))
		return;
	*advisor->paused_by = '\0';
	if (!advisor->config.set_state(advisor->config.trace, RUBATO_STATE_RUNNING, NULL))
		record(advisor, false, "advice undone: the pause is over");
	unlink(advisor->pause_note);
}

static int begin_pause(struct advisor *advisor, const struct advice *advice, struct error *error)
{
	CLEANUP(close) int journal = settings_open_journal(error);
	CLEANUP(close) int note = -1;

	if (journal < 0)
		return journal;
	note = open(advisor->pause_note, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	if (note < 0)
		return error_errno(error, -errno, "cannot create %s", advisor->pause_note);
	strlcpy(advisor->paused_by, advice->plugin, sizeof(advisor->paused_by));
	record_applied(advisor, advice);
	return advisor->config.set_state(advisor->config.trace, RUBATO_STATE_PAUSED, error);
}

void advisor_yield_pause(struct advisor *advisor)
{
	pthread_mutex_lock(&advisor->lock);
	if (*advisor->paused_by)
		unlink(advisor->pause_note);
	*advisor->paused_by = '\0';
	pthread_mutex_unlock(&advisor->lock);
}

/* What this plug-in did, or with NULL what any did. The pause first, so the rest is recorded. */
static void undo(struct advisor *advisor, const char *plugin)
{
	pthread_mutex_lock(&advisor->lock);
	end_pause(advisor, plugin);
	limits_undo(&advisor->limits, plugin);
	settings_undo(&advisor->settings, NULL, plugin);
	pthread_mutex_unlock(&advisor->lock);
}

static int change_readahead(struct held_settings *settings, const struct advice *advice,
			    const char *setting, struct error *error)
{
	if (advice->value)
		return settings_change(settings, setting, advice->plugin, advice->value >> 10,
				       error);
	settings_undo(settings, setting, advice->plugin);
	return 0;
}

static int apply_lasting(struct advisor *advisor, const struct advice *advice,
			 const struct policy_rule *rule, const char *setting, struct error *error)
{
	int ret = 0;

	pthread_mutex_lock(&advisor->lock);
	if (advisor->ended)
		ret = error_set(error, -EBUSY, "the trace has ended");
	else if (advice->kind == RUBATO_ADVICE_PAUSE)
		ret = begin_pause(advisor, advice, error);
	else if (advice->kind == RUBATO_ADVICE_RESUME && !*advisor->paused_by)
		ret = error_set(error, -EINVAL, "no advice has paused the trace");
	else if (advice->kind == RUBATO_ADVICE_RESUME)
		end_pause(advisor, NULL);
	else if (setting)
		ret = change_readahead(&advisor->settings, advice, setting, error);
	else
		ret = limits_apply(&advisor->limits, advice, rule, error);
	pthread_mutex_unlock(&advisor->lock);
	return ret;
}

static int apply(struct advisor *advisor, const struct advice *advice,
		 const struct policy_rule *rule, struct error *error)
{
	char setting[PATH_MAX];
	int ret;

	switch (advice_kinds[advice->kind].subject) {
	case ADVICE_OF_WORDS:
		return 0;
	case ADVICE_OF_TRACE:
		if (strcmp(advice->text, rule->target))
			return apply_outside(advice, error);
		return advisor->config.snapshot(rule->target, error);
	case ADVICE_OF_FILE:
		return apply_to_cache(advice, rule, error);
	case ADVICE_OF_DEVICE:
		ret = apply_find_readahead(advice, rule, setting, error);
		if (ret)
			return ret;
		return apply_lasting(advisor, advice, rule, setting, error);
	default:
		return apply_lasting(advisor, advice, rule, NULL, error);
	}
}

static bool holds_anything(struct advisor *advisor)
{
	bool holds;

	pthread_mutex_lock(&advisor->lock);
	holds = advisor->settings.list || advisor->limits.list || *advisor->paused_by;
	pthread_mutex_unlock(&advisor->lock);
	return holds;
}

static int judge(struct advisor *advisor, const struct advice *advice, struct error *error)
{
	const struct policy_rule *rule = policy_next(&advisor->policy, advice, NULL, error);
	bool undoes = advice_is_undoing(advice);
	int ret;

	if (!rule)
		return error_code(error);
	/* Nothing is done that the trace could not record, but an alert is still worth its line. */
	if (!undoes && advice->kind != RUBATO_ADVICE_ALERT &&
	    advisor->config.state(advisor->config.trace) != RUBATO_STATE_RUNNING)
		return error_set(error, -EBUSY, "the trace is not running");
	/* Undoing has a bucket to itself, so that the limit does not leave a setting in place. */
	if (!take_token(&advisor->full_at[undoes ? ADVICE_WITHDRAW : advice->kind],
			undoes && holds_anything(advisor) ? RATE_MAX : advisor->rate))
		return error_set(error, -EAGAIN, "--advice-rate permits only %llu a second",
				 advisor->rate);
	do
		ret = apply(advisor, advice, rule, error);
	while (ret == -EPERM && (rule = policy_next(&advisor->policy, advice, rule, error)));
	return ret;
}

static void consider(struct advisor *advisor, const struct message *message)
{
	struct advice advice;
	struct error error;
	int malformed = advice_decode(message->bytes, message->size, &advice, &error);

	if (!malformed && advice.kind == ADVICE_WITHDRAW) {
		undo(advisor, advice.plugin);
		return;
	}
	if (!malformed && !judge(advisor, &advice, &error)) {
		advisor->applied++;
		if (advice.kind != RUBATO_ADVICE_PAUSE)
			record_applied(advisor, &advice);
		return;
	}
	advisor->refused++;
	if (!take_token(&advisor->refusals_full_at, REFUSALS_TOLD))
		return;
	if (malformed)
		record(advisor, true, "advice refused, as %s", error.cause);
	else
		record(advisor, true, "advice refused from %s, as %s: %s", advice.plugin,
		       error.cause, advice_describe(&advice).text);
}

static void *run(void *argument)
{
	struct advisor *advisor = argument;

	pthread_setname_np(pthread_self(), "rubato-advice");
	pthread_mutex_lock(&advisor->queue_lock);
	while (advisor->count || !advisor->leaving) {
		bool link_down = advisor->link_down;
		struct message message;

		if (!link_down && !advisor->count) {
			pthread_cond_wait(&advisor->queue_changed, &advisor->queue_lock);
			continue;
		}
		/* What came before the link went down is judged before that is acted on. */
		link_down &= !advisor->count;
		if (link_down) {
			advisor->link_down = false;
		} else {
			message = advisor->queue[advisor->head];
			advisor->head = (advisor->head + 1) % QUEUE_SIZE;
			advisor->count--;
		}
		pthread_mutex_unlock(&advisor->queue_lock);
		if (link_down)
			undo(advisor, NULL);
		else
			consider(advisor, &message);
		pthread_mutex_lock(&advisor->queue_lock);
	}
	pthread_mutex_unlock(&advisor->queue_lock);
	return NULL;
}

static void take(void *context, const void *bytes, size_t size)
{
	struct advisor *advisor = context;

	pthread_mutex_lock(&advisor->queue_lock);
	if (advisor->count < QUEUE_SIZE && !advisor->link_down) {
		struct message *message =
			&advisor->queue[(advisor->head + advisor->count++) % QUEUE_SIZE];

		message->size = size;
		memcpy(message->bytes, bytes, MIN(size, sizeof(message->bytes)));
		pthread_cond_signal(&advisor->queue_changed);
	} else {
		advisor->refused++;
	}
	pthread_mutex_unlock(&advisor->queue_lock);
}

static void raise_flag(struct advisor *advisor, bool *flag)
{
	pthread_mutex_lock(&advisor->queue_lock);
	*flag = true;
	pthread_cond_signal(&advisor->queue_changed);
	pthread_mutex_unlock(&advisor->queue_lock);
}

static void note_link_down(void *context)
{
	struct advisor *advisor = context;

	raise_flag(advisor, &advisor->link_down);
}

struct link_listener advisor_listener(struct advisor *advisor)
{
	return (struct link_listener){ take, note_link_down, advisor };
}

bool advisor_can_hear(const char *output)
{
	return output_is_stream(output) && strcmp(output, "-");
}

void advisor_end(struct advisor *advisor)
{
	advisor->ended = true;
	undo(advisor, NULL);
}

static int parse_policy(const struct advice_options *options, struct policy *policy,
			struct error *error)
{
	for (size_t i = 0; i < options->allow.count; i++)
		if (policy_add(policy, options->allow.items[i], error))
			return error_prefix(error, "--allow");
	return 0;
}

int advisor_check(const struct advice_options *options, const char *output, struct error *error)
{
	CLEANUP(policy) struct policy policy = { 0 };

	if (options->rate > RATE_MAX)
		return error_usage(error, "--advice-rate is at most %d", RATE_MAX);
	if (options->rate && !options->allow.count)
		return error_usage(error, "--advice-rate needs --allow");
	if (parse_policy(options, &policy, error))
		return error_code(error);
	if (!options->allow.count || advisor_can_hear(output))
		return 0;
	error_usage(error, "--allow is for advice from a receiver, and this trace has none");
	return error_remedy(error, "record with -o exec:COMMAND or -o pci:ADDRESS");
}

static bool allows_readahead(const struct policy *policy)
{
	for (size_t i = 0; i < policy->count; i++)
		if (policy->rules[i].kind == RUBATO_ADVICE_READAHEAD)
			return true;
	return false;
}

static void recover(struct advisor *advisor, const u8 *uuid)
{
	char *at = stpcpy(advisor->pause_note, SETTINGS_JOURNAL "/pause-");

	for (int i = 0; i < RUBATO_UUID_SIZE; i++)
		at += sprintf(at, "%02x", uuid[i]);
	if (!access(advisor->pause_note, F_OK)) {
		strcpy(advisor->paused_by, "unknown");
		end_pause(advisor, NULL);
	}
	settings_recover(&advisor->settings);
}

int advisor_new(const struct advisor_config *config, struct advisor **out, struct error *error)
{
	const struct advice_options *options = config->options;
	struct advisor *advisor = calloc(1, sizeof(*advisor));
	int ret;

	if (!advisor)
		return error_no_memory(error);
	advisor->config = *config;
	advisor->rate = options->rate ?: DEFAULT_RATE;
	advisor->settings = (struct held_settings){ .report = record_undoing, .context = advisor };
	advisor->limits = (struct held_limits){ .report = record_undoing, .context = advisor };
	pthread_mutex_init(&advisor->queue_lock, NULL);
	pthread_cond_init(&advisor->queue_changed, NULL);
	pthread_mutex_init(&advisor->lock, NULL);
	if (options->allow.count)
		recover(advisor, config->description->uuid);
	ret = parse_policy(options, &advisor->policy, error);
	if (!ret && allows_readahead(&advisor->policy))
		ret = settings_start_guardian(&advisor->settings, error);
	if (!ret)
		ret = host_start_thread(&advisor->thread, run, advisor, error);
	advisor->started = !ret;
	if (ret)
		advisor_free(advisor);
	else
		*out = advisor;
	return ret;
}

void advisor_free(struct advisor *advisor)
{
	char text[96];

	if (!advisor)
		return;
	advisor_end(advisor);
	raise_flag(advisor, &advisor->leaving);
	if (advisor->started)
		pthread_join(advisor->thread, NULL);
	settings_release(&advisor->settings);
	snprintf(text, sizeof(text), "advice: %llu applied, %llu refused", advisor->applied,
		 (u64)advisor->refused);
	if (advisor->applied || advisor->refused)
		advisor->config.notice(advisor->config.description->name, text);
	cleanup_policy(&advisor->policy);
	free(advisor);
}
