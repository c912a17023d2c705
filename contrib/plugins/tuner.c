// SPDX-License-Identifier: MIT
/* Raises the CPUs' frequency floor while tasks wait too long between being woken and running. */
#include <fnmatch.h>

#include <rubato/plugin.h>
#include <rubato/rubato.h>

#define MS 1000000ULL
/* Advice is repeated while it is needed, since a restart of the link undoes it. */
#define REPEAT_NS (1000 * MS)

static uint64_t floor_khz;
static uint64_t slow_ns = 2 * MS;
static uint64_t hold_ns = 2000 * MS;
static const char *comm;

static uint64_t advised_at; /* 0 while the floor is down */
static uint64_t last_slow;

static int advise_floor(uint64_t khz)
{
	return rubato_plugin_advise(&(struct rubato_advice){
		.kind = RUBATO_ADVICE_FREQUENCY_FLOOR, .cpu = RUBATO_ALL_CPUS, .value = khz });
}

static int init(void)
{
	return floor_khz ? 0 : rubato_plugin_fail("say how high to go, as in tuner,floor=2GHz");
}

static int run(const struct rubato_item *wakeup)
{
	int64_t waited;

	if (rubato_field_integer(wakeup, rubato_field_find(wakeup, "duration"), &waited) ||
	    (uint64_t)waited < slow_ns || (comm && fnmatch(comm, rubato_item_comm(wakeup), 0)))
		return 0;
	last_slow = rubato_item_time(wakeup);
	if (advised_at && last_slow - advised_at < REPEAT_NS)
		return 0;
	advised_at = last_slow;
	return advise_floor(floor_khz);
}

static int tick(uint64_t now)
{
	if (!advised_at || now < last_slow + hold_ns)
		return 0;
	advised_at = 0;
	return advise_floor(0);
}

const struct rubato_plugin rubato_plugin = {
	.version = RUBATO_PLUGIN_VERSION,
	.summary = "raises the frequency floor while wake-ups are slow",
	.events = "span:wakeup",
	.options =
		(const struct rubato_option[]){
			{ "floor", RUBATO_OPTION_FREQUENCY, &floor_khz,
			  "the floor to advise (required)" },
			{ "slow", RUBATO_OPTION_TIME, &slow_ns,
			  "a wait this long is slow (default: 2ms)" },
			{ "hold", RUBATO_OPTION_TIME, &hold_ns,
			  "lower it after so long with none (default: 2s)" },
			{ "comm", RUBATO_OPTION_TEXT, &comm,
			  "watch only tasks that match this glob" },
			{ 0 },
		},
	.init = init,
	.run = run,
	.tick = tick,
};
