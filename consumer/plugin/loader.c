// SPDX-License-Identifier: MIT
#include "consumer/plugin/loader.h"

#include <bsd/string.h>
#include <ctype.h>
#include <dlfcn.h>
#include <limits.h>

#include "consumer/base/cleanup.h"
#include "consumer/base/text/nearest.h"

#define SUFFIX ".so"

static char *trim(char *text)
{
	for (size_t end = strlen(text); end && isspace((u8)text[end - 1]); end--)
		text[end - 1] = '\0';
	return text + strspn(text, " \t\r\n");
}

int loader_name(const char *spec, char name[ADVICE_NAME_SIZE], struct error *error)
{
	char copy[PLUGIN_SPEC_MAX], *rest = copy, *base;
	size_t length;

	if (strlcpy(copy, spec, sizeof(copy)) >= sizeof(copy))
		return error_usage(error, "a plug-in and its options take at most %d bytes",
				   PLUGIN_SPEC_MAX - 1);
	base = basename(trim(strsep(&rest, ",")));
	length = strlen(base);
	if (length > strlen(SUFFIX) && !strcmp(base + length - strlen(SUFFIX), SUFFIX))
		base[length - strlen(SUFFIX)] = '\0';
	if (!advice_is_plugin_name(base)) {
		error_usage(error, "'%s' is no name for a plug-in", base);
		return error_remedy(error, "a name is up to %d letters, digits, '_', '.' and '-'",
				    ADVICE_NAME_SIZE - 1);
	}
	strlcpy(name, base, ADVICE_NAME_SIZE);
	return 0;
}

void loader_list(glob_t *files)
{
	char folders[PATH_MAX], pattern[PATH_MAX + 8], *rest = folders;

	*files = (glob_t){ 0 };
	snprintf(folders, sizeof(folders), "%s:" PLUGIN_FOLDER,
		 secure_getenv("RUBATO_PLUGIN_PATH") ?: "");
	while (rest) {
		const char *folder = strsep(&rest, ":");

		snprintf(pattern, sizeof(pattern), "%s/*" SUFFIX, folder);
		if (*folder)
			glob(pattern, files->gl_pathc ? GLOB_APPEND : 0, NULL, files);
	}
}

static int find(const char *typed, char path[PATH_MAX], struct error *error)
{
	char wanted[ADVICE_NAME_SIZE], name[ADVICE_NAME_SIZE];
	struct nearest nearest = { .typed = wanted };
	glob_t files;

	strlcpy(path, strchr(typed, '/') ? typed : "", PATH_MAX);
	if (*path)
		return 0;
	if (loader_name(typed, wanted, error))
		return error_code(error);
	loader_list(&files);
	for (size_t i = 0; i < files.gl_pathc && !*path; i++) {
		if (loader_name(files.gl_pathv[i], name, NULL))
			continue;
		if (!strcasecmp(name, wanted))
			strlcpy(path, files.gl_pathv[i], PATH_MAX);
		nearest_offer(&nearest, name);
	}
	globfree(&files);
	if (*path)
		return 0;
	error_usage(error, "no plug-in has that name");
	return nearest_remedy(
		&nearest,
		"'rubato plugin list' shows them; give your own by its path, as ./mine.so", error);
}

static int parse_value(const struct rubato_option *option, const char *text, struct error *error)
{
	bool flag = true;
	int ret;

	if (option->type == RUBATO_OPTION_FLAG) {
		ret = text ? value_parse_bool(text, &flag, error) : 0;
		*(int *)option->value = flag;
		return ret;
	}
	if (!text || !*text)
		return error_usage(error, "it needs a value");
	switch (option->type) {
	case RUBATO_OPTION_TEXT:
		*(const char **)option->value = text;
		return 0;
	case RUBATO_OPTION_NUMBER:
		return value_parse_number(text, option->value, error);
	case RUBATO_OPTION_SIZE:
		return value_parse_size(text, option->value, error);
	case RUBATO_OPTION_TIME:
		return value_parse_time(text, option->value, error);
	case RUBATO_OPTION_FREQUENCY:
		return value_parse_frequency(text, option->value, error);
	default:
		return error_set(error, -EINVAL, "the plug-in gives it an unknown type");
	}
}

static int set_option(const struct rubato_plugin *plugin, char *text, struct error *error)
{
	const char *name = trim(strsep(&text, "="));
	struct nearest nearest = { .typed = name };

	if (!*name && !text)
		return 0;
	for (const struct rubato_option *option = plugin->options; option && option->name;
	     option++) {
		if (strcasecmp(name, option->name))
			nearest_offer(&nearest, option->name);
		else if (parse_value(option, text ? trim(text) : NULL, error))
			return error_prefix(error, "%s", option->name);
		else
			return 0;
	}
	error_usage(error, "it has no option '%s'", name);
	return nearest_remedy(&nearest, "'rubato plugin list' shows its options", error);
}

int loader_open(char *spec, const struct rubato_plugin **out, struct error *error)
{
	const struct rubato_plugin *plugin;
	char path[PATH_MAX];
	int ret = find(trim(strsep(&spec, ",")), path, error);
	void *object;

	if (ret)
		return ret;
	object = dlopen(path, RTLD_NOW);
	if (!object)
		return error_set(error, -ENOEXEC, "%s", dlerror());
	plugin = dlsym(object, "rubato_plugin");
	if (plugin && (!plugin->version || plugin->version > RUBATO_PLUGIN_VERSION)) {
		error_set(error, -EPROTONOSUPPORT,
			  "%s is for version %u of the plug-in interface, and this is version %d",
			  path, plugin->version, RUBATO_PLUGIN_VERSION);
		return error_remedy(error, "build it against this Rubato's <rubato/plugin.h>");
	}
	if (!plugin || !plugin->run)
		return error_set(error, -ENOEXEC, "%s defines no rubato_plugin with a run()", path);
	while (spec && !ret)
		ret = set_option(plugin, strsep(&spec, ","), error);
	if (!ret)
		*out = plugin;
	return ret;
}
