// SPDX-License-Identifier: MIT
/* rubato and rubatod in one file, so that a small device stores what they share only once. */
#include <errno.h>
#include <string.h>

#include "daemon/cli/one_program.h"

int main(int argc, char **argv)
{
	if (!strcmp(program_invocation_short_name, "rubatod"))
		return rubatod_main(argc, argv);
	return rubato_main(argc, argv);
}
