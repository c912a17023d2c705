// SPDX-License-Identifier: MIT
#include "daemon/cli/read/hosting.h"

#include "daemon/base/message.h"

#define FIELD(name) offsetof(struct hosting_options, name)

const struct option_spec hosting_option_table[] = {
	{ "plugin", 0, "NAME[,OPTION=VALUE...]", &option_list, FIELD(plugins),
	  "run this plug-in; 'rubato plugin list' shows them" },
	{ "plugin-timeout", 0, "TIME", &option_time, FIELD(timeout_ns),
	  "kill one that is stuck this long (default: 10s)" },
	{ 0 }
};

int hosting_start(const struct hosting_options *options, struct plugin_host_config *config,
		  struct plugin_host **host, struct error *error)
{
	config->timeout_ns = options->timeout_ns;
	config->complain = message_error;
	return plugin_host_new(config, options->plugins.items, options->plugins.count, host, error);
}
