/* SPDX-License-Identifier: MIT */
/* The configuration: INI files with a section for each trace. rubato.conf(5) has the syntax. */
#ifndef RUBATO_TRACES_CONFIG_H
#define RUBATO_TRACES_CONFIG_H

#include "daemon/control/varlink.h"
#include "daemon/recorder/recorder.h"

#define CONFIG_FOLDER "/etc/rubato"

struct config {
	json_object *traces; /* by name, the options of each trace in a faultless file */
	unsigned int faults;
	struct error first_fault;
};

/*
 * Reads a file, or a folder's *.conf and *.ini. Logs the first fault of each file, with its line.
 * With no recorder, the names of events are checked for their spelling only.
 */
void config_load(const char *path, struct recorder *recorder, struct config *config);

static inline void cleanup_config(struct config *config)
{
	json_object_put(config->traces);
}

#endif
