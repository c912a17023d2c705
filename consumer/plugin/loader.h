/* SPDX-License-Identifier: MIT */
/* From what a user types, NAME or PATH and then ",OPTION=VALUE" for each, to a loaded plug-in. */
#ifndef RUBATO_PLUGIN_LOADER_H
#define RUBATO_PLUGIN_LOADER_H

#include <glob.h>

#include "consumer/plugin/advice.h"

#define PLUGIN_SPEC_MAX 4096

/* The file's name without its folder and ".so". It touches no file. */
int loader_name(const char *spec, char name[ADVICE_NAME_SIZE], struct error *error);

/* The files in RUBATO_PLUGIN_PATH, then the installed ones. Free them with globfree(). */
void loader_list(glob_t *files);

/* Runs the object's constructors, and sets its options. It stays loaded, and points into `spec`. */
int loader_open(char *spec, const struct rubato_plugin **plugin, struct error *error);

#endif
