// SPDX-License-Identifier: MIT
#include "daemon/trace/machine/gauge.h"

#include <bsd/string.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <sys/param.h>

#include "consumer/base/cleanup.h"
#include "consumer/base/clock.h"
#include "daemon/base/kernelfs.h"

#define NS_PER_MS 1000000
/* Two clocks cannot be read at one moment, and no suspend is as short as this. */
#define SUSPEND_NS_MIN (20 * NS_PER_MS)
/* Until more has been seen, a zone is taken to draw up to 5 W. */
#define PEAK_UJ_PER_MS 5000
/* Pressure is in thousandths of a percent. */
#define PRESSURE_FULL 100000

static bool says(int folder, const char *file, const char *word)
{
	char text[16];

	return kernelfs_read(folder, file, text, sizeof(text)) && !strcmp(text, word);
}

/* To ask a mouse or a game pad about its battery would wake its radio. */
static bool is_wanted(const struct gauge_kind *kind, int folder)
{
	if (strcmp(kind->folders, GAUGE_BATTERIES) != 0)
		return true;
	return says(folder, "type", "Battery") && !says(folder, "scope", "Device");
}

/* `folder_name` is the last part of the folder's path. */
static void describe(struct gauge *gauge, int folder, const char *folder_name, const char *file)
{
	const struct gauge_kind *kind = gauge->kind;
	struct rubato_gauge_reading *reading = &gauge->reading;
	char range[32];

	strlcpy(reading->name, kind->form == GAUGE_PRESSURE ? file : folder_name,
		sizeof(reading->name));
	if (kind->label) {
		kernelfs_read(folder, kind->label, reading->name, sizeof(reading->name));
		reading->id = strtoul(folder_name + strcspn(folder_name, "0123456789"), NULL, 10);
	}
	if (kernelfs_read(folder, "max_energy_range_uj", range, sizeof(range)))
		gauge->range = strtoull(range, NULL, 10);
}

/* Cuts the path at its last slash. */
static void gauge_open(struct gauge *gauge, char *path)
{
	CLEANUP(close) int folder = -1;
	char *file = strrchr(path, '/');

	*file++ = '\0';
	folder = open(path, O_PATH | O_CLOEXEC);
	if (!is_wanted(gauge->kind, folder))
		return;
	gauge->fd = openat(folder, file, O_RDONLY | O_CLOEXEC);
	gauge->read_ns = 0;
	gauge->peak = PEAK_UJ_PER_MS;
	describe(gauge, folder, strrchr(path, '/') + 1, file);
}

static int add(struct gauge **list, const struct gauge_kind *kind, char *path)
{
	size_t count = 0;

	for (; *list && strcmp((*list)->path, path) != 0; list = &(*list)->next)
		count++;
	if (count == GAUGES_MAX)
		return -E2BIG;
	if (!*list) {
		*list = calloc(1, sizeof(**list) + strlen(path) + 1);
		if (!*list)
			return -ENOMEM;
		(*list)->kind = kind;
		(*list)->fd = -1;
		memcpy((*list)->path, path, strlen(path));
	}
	if ((*list)->fd < 0)
		gauge_open(*list, path);
	return 0;
}

int gauges_find(struct gauge **list, const struct gauge_kind *kind)
{
	char pattern[128];
	glob_t found;
	int ret = 0;

	snprintf(pattern, sizeof(pattern), "%s/%s", kind->folders, kind->file);
	if (!glob(pattern, 0, NULL, &found))
		for (size_t i = 0; !ret && i < found.gl_pathc; i++)
			ret = add(list, kind, found.gl_pathv[i]);
	globfree(&found);
	return ret;
}

void gauges_free(struct gauge *list)
{
	while (list) {
		struct gauge *next = list->next;

		cleanup_close(&list->fd);
		free(list);
		list = next;
	}
}

/* The number that follows `key`, which may be empty. */
static bool parse(const char *text, const char *key, s64 *number)
{
	const char *at = strstr(text, key);
	char *end;

	if (!at)
		return false;
	at += strlen(key);
	*number = strtoll(at, &end, 10);
	return end != at;
}

/*
 * The value is the rise since the first reading. It starts again from 0 where the rise is not
 * known: a suspend may have reset the count, and in a long silence it may have wrapped twice.
 */
static void unwrap(struct gauge *gauge, u64 count, u64 now)
{
	u64 slept_ns = clock_ns(CLOCK_BOOTTIME) - clock_ns(CLOCK_MONOTONIC);
	u64 rise = count - gauge->count + (count < gauge->count ? gauge->range : 0);
	u64 ms = (now - gauge->read_ns) / NS_PER_MS + 1;
	bool has_slept = (s64)(slept_ns - gauge->slept_ns) > SUSPEND_NS_MIN;

	gauge->slept_ns = slept_ns;
	if (!gauge->read_ns || has_slept || rise > gauge->range ||
	    gauge->peak * ms > gauge->range) {
		gauge->reading.value = 0;
		return;
	}
	gauge->reading.value += (s64)rise;
	gauge->peak = MAX(gauge->peak, rise / ms);
}

static bool take_count(struct gauge *gauge, u64 count)
{
	u64 now = clock_ns(CLOCK_MONOTONIC);
	u64 us = (now - gauge->read_ns) / 1000 + 1;
	bool has_value = gauge->read_ns || gauge->kind->form == GAUGE_WRAPPING;

	if (gauge->kind->form == GAUGE_WRAPPING)
		unwrap(gauge, count, now);
	else
		gauge->reading.value = (s64)(MIN(count - gauge->count, us) * PRESSURE_FULL / us);
	gauge->count = count;
	gauge->read_ns = now;
	return has_value;
}

static size_t take_memory(const char *text,
			  struct rubato_gauge_reading readings[GAUGE_READINGS_MAX])
{
	s64 free_kib, available_kib;

	if (!parse(text, "MemFree:", &free_kib) || !parse(text, "MemAvailable:", &available_kib))
		return 0;
	readings[0] = (struct rubato_gauge_reading){ free_kib * 1024, .name = "free" };
	readings[1] = (struct rubato_gauge_reading){ available_kib * 1024, .name = "available" };
	return 2;
}

size_t gauge_read(struct gauge *gauge, struct rubato_gauge_reading readings[GAUGE_READINGS_MAX])
{
	enum gauge_form form = gauge->kind->form;
	char text[128] = "";
	s64 number;

	if (gauge->fd < 0)
		return 0;
	if (pread(gauge->fd, text, sizeof(text) - 1, 0) < 0) {
		if (errno == ENODEV) {
			close(gauge->fd);
			gauge->fd = -1;
		}
		return 0;
	}
	if (form == GAUGE_MEMINFO)
		return take_memory(text, readings);
	if (form == GAUGE_DISCHARGING)
		number = !strcmp(text, "Discharging\n");
	else if (!parse(text, form == GAUGE_PRESSURE ? "total=" : "", &number))
		return 0;

	if (form != GAUGE_WRAPPING && form != GAUGE_PRESSURE)
		gauge->reading.value = number;
	else if (!take_count(gauge, number))
		return 0;
	*readings = gauge->reading;
	return 1;
}
