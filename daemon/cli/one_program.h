/* SPDX-License-Identifier: MIT */
/* The two programs' main(), as the build names them when it joins them. */
#ifndef RUBATO_CLI_ONE_PROGRAM_H
#define RUBATO_CLI_ONE_PROGRAM_H

int rubato_main(int argc, char **argv);
int rubatod_main(int argc, char **argv);

#endif
