/* SPDX-License-Identifier: MIT */
/* What `analyse` and `receive` share: the options that name plug-ins, and starting them. */
#ifndef RUBATO_READ_HOSTING_H
#define RUBATO_READ_HOSTING_H

#include "consumer/plugin/host.h"
#include "daemon/base/option.h"

struct hosting_options {
	struct option_strings plugins;
	u64 timeout_ns;
};

extern const struct option_spec hosting_option_table[];

/* Fills in the rest of `config` from the options. */
int hosting_start(const struct hosting_options *options, struct plugin_host_config *config,
		  struct plugin_host **host, struct error *error);

#endif
