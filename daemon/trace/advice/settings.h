/* SPDX-License-Identifier: MIT */
/*
 * Numbers in sysfs that advice has changed, and what they were before.
 *
 * Before a setting first changes, its value goes into a file of SETTINGS_JOURNAL, which stays
 * locked until it is undone. So one trace at a time holds a setting, and an entry that is neither
 * empty nor locked was left by a crash. A guardian process undoes those as soon as the recorder
 * dies. If that is killed too, the next trace with --allow does.
 *
 * The entry also has what advice has set. A setting that shows anything else is somebody's newer
 * choice, and stays.
 */
#ifndef RUBATO_ADVICE_SETTINGS_H
#define RUBATO_ADVICE_SETTINGS_H

#include <sys/types.h>

#include "consumer/plugin/advice.h"

#define SETTINGS_JOURNAL "/run/rubato/advice"
/* A program that uses these settings calls settings_guard() if it is started under this name. */
#define SETTINGS_GUARDIAN "rubato-undo"

/* Starts zeroed but for the last two. */
struct held_settings {
	struct setting *list;
	pid_t guardian;
	/* Told of each one that is put back, or fails to be. */
	void (*report)(void *context, const char *text, bool failed);
	void *context;
};

/* Optional: it spares the first change the wait for a new process. */
int settings_start_guardian(struct held_settings *settings, struct error *error);
/* EBUSY: another trace holds it. */
int settings_change(struct held_settings *settings, const char *path, const char *plugin, u64 value,
		    struct error *error);
/* Puts back those with this path that this plug-in changed last. NULL matches any. */
void settings_undo(struct held_settings *settings, const char *path, const char *plugin);
/* Undoes all, and ends the guardian. */
void settings_release(struct held_settings *settings);

/* Undoes what crashes have left. */
void settings_recover(struct held_settings *settings);
int settings_guard(void);

/* Makes the folder, if need be. */
int settings_open_journal(struct error *error);

#endif
