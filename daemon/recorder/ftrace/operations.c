// SPDX-License-Identifier: MIT
/* The recorder's smaller operations, and the table of them all. */
#include <sys/eventfd.h>

#include "daemon/recorder/ftrace/estate.h"
#include "daemon/recorder/ftrace/kallsyms.h"
#include "daemon/recorder/ftrace/parts.h"
#include "daemon/recorder/ftrace/rules.h"

static int list_counter(struct recorder *recorder, u32 index,
			struct rubato_counter_description *counter)
{
	if (index)
		return -ENOENT;
	*counter = (struct rubato_counter_description){
		"clock", NS_PER_SECOND, 64, RUBATO_COUNTER_IS_CLOCK | RUBATO_COUNTER_SHARED
	};
	return 0;
}

static int list_trace(struct recorder *recorder, u32 index, char name[RUBATO_NAME_SIZE])
{
	u32 tag;

	return estate_list(index, &tag, name);
}

static int name_address(struct recorder *recorder, u64 address, char text[RUBATO_SYMBOL_TEXT_SIZE])
{
	return kallsyms_name(ftrace_of(recorder)->kallsyms, address, text);
}

static int limit_frequency(struct recorder *recorder, u32 cpu, u32 khz, bool cap)
{
	return -EOPNOTSUPP;
}

static void persist(struct recorder *recorder, bool persists)
{
	struct ftrace *ftrace = ftrace_of(recorder);
	FTRACE_LOCKED(ftrace);

	if (ftrace->estate < 0)
		return;
	ftrace->persists = persists;
	estate_publish(ftrace->estate, persists ? ftrace->ledger->trace.name : NULL);
}

static const char *const note_files[] = { [RECORDER_SCHEMA] = "schema", [RECORDER_MEMO] = "memo" };

/* No crash dump is searched for these rings, so only a next owner needs the notes. */
static int keep(struct recorder *recorder, enum recorder_note note, const void *data, size_t size)
{
	int estate = ftrace_of(recorder)->estate;

	return estate < 0 ? 0 : estate_write(estate, note_files[note], data, size);
}

static int recall(struct recorder *recorder, enum recorder_note note, char **data, size_t *size)
{
	return tracefs_read(ftrace_of(recorder)->estate, note_files[note], data, size);
}

static int watch_modules(struct recorder *recorder)
{
	struct ftrace *ftrace = ftrace_of(recorder);
	FTRACE_LOCKED(ftrace);

	ftrace->follows_modules = true;
	return 0;
}

static u64 take_module_news(struct ftrace *ftrace)
{
	FTRACE_LOCKED(ftrace);
	u64 loaded = ftrace->module_loaded;

	ftrace->module_loaded = 0;
	ftrace_announce(ftrace, RECORDER_NEW_MODULE, false);
	return loaded;
}

/* Nothing holds a module back, so its first events are always missed. */
static void serve_modules(struct recorder *recorder, int (*enable)(void *context), void *context)
{
	struct ftrace *ftrace = ftrace_of(recorder);
	u64 loaded = take_module_news(ftrace);
	bool had_events = loaded && enable(context);
	FTRACE_LOCKED(ftrace);

	if (!had_events)
		return;
	ftrace_round(ftrace);
	ftrace_doubt(ftrace,
		     &(struct rubato_stretch){ loaded, ftrace->reach, RUBATO_ANY_CPU,
					       .cause = RUBATO_CAUSE_MODULE },
		     0);
}

static void count_missed(struct recorder *recorder, u64 total, const struct ring *ring)
{
	struct ftrace *ftrace = ftrace_of(recorder);
	FTRACE_LOCKED(ftrace);
	struct rubato_stretch stretch = { ftrace->ledger->missed_checked, .cpu = RUBATO_ANY_CPU,
					  .cause = RUBATO_CAUSE_KPROBE_MISSED, .counted = true };
	s64 rise = total - ftrace->ledger->missed;

	ftrace_round(ftrace);
	ftrace->ledger->missed_checked = ftrace->reach;
	if (rise <= 0)
		return;
	ftrace->ledger->missed = total;
	if (ftrace->state != RUBATO_STATE_RUNNING)
		return;
	stretch.until = ftrace->reach;
	rubato_ring_drop(&ftrace_packer(ftrace, ring->cpu)->ring, rise);
	ftrace_doubt(ftrace, &stretch, rise);
}

static int withheld(struct recorder *recorder, enum rubato_cause cause, struct rubato_stretch *all,
		    u64 *lost)
{
	struct ftrace *ftrace = ftrace_of(recorder);
	FTRACE_LOCKED(ftrace);

	*all = ftrace->ledger->doubts[cause].all;
	*lost = ftrace->ledger->doubts[cause].lost;
	return all->since ? 0 : -ENOENT;
}

void ftrace_announce(struct ftrace *ftrace, enum recorder_news news, bool stands)
{
	ftrace->news = stands ? ftrace->news | news : ftrace->news & ~news;
	if (ftrace->news & ftrace->wanted_news)
		eventfd_write(ftrace->news_fd, 1);
}

static struct pollfd await(struct recorder *recorder, unsigned int news)
{
	struct ftrace *ftrace = ftrace_of(recorder);
	FTRACE_LOCKED(ftrace);
	eventfd_t ignored;

	eventfd_read(ftrace->news_fd, &ignored);
	ftrace->wanted_news = news;
	ftrace_announce(ftrace, 0, true);
	return (struct pollfd){ ftrace->news_fd, POLLIN };
}

static unsigned int read_news(struct recorder *recorder, const struct pollfd *polled)
{
	struct ftrace *ftrace = ftrace_of(recorder);
	FTRACE_LOCKED(ftrace);

	return ftrace->news & ftrace->wanted_news;
}

static void explain(struct recorder *recorder, struct error *error)
{
	if (!error || error->usage || *error->remedy)
		return;
	if (error->code == -EOPNOTSUPP)
		error_describe_remedy(error, "the ftrace recorder cannot do that: leave it out, or "
					     "use --recorder module");
	if (error->code == -EPROTO)
		error_describe_remedy(error,
				      "another version of the ftrace recorder left it, so it "
				      "has been removed: start it again");
}

const struct recorder_ops ftrace_ops = {
	.list_counter = list_counter,
	.list_trace = list_trace,
	.name_address = name_address,
	.extra_memory = ftrace_extra_memory,
	.limit_frequency = limit_frequency,
	.create = ftrace_create,
	.attach = ftrace_attach,
	.set_state = ftrace_set_state,
	.persist = persist,
	.keep = keep,
	.recall = recall,
	.follow = ftrace_rules_follow,
	.add_rule = ftrace_rules_add,
	.arm = ftrace_rules_arm,
	.triggers = ftrace_rules_triggers,
	.fire = ftrace_rules_fire,
	.enable_origins = ftrace_rules_enable_origins,
	.open_copies = ftrace_rules_open_copies,
	.know_stack = ftrace_rules_know_stack,
	.sweep_waits = ftrace_rules_sweep_waits,
	.open_pulse = readings_open_pulse,
	.take_beat = readings_take_beat,
	.put_reading = readings_put,
	.watch_modules = watch_modules,
	.serve_modules = serve_modules,
	.count_missed = count_missed,
	.withheld = withheld,
	.await = await,
	.news = read_news,
	.explain = explain,
	.free = ftrace_free,
};
