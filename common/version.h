/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Here, and not in the build files, so that the module also builds by Kbuild alone. */
#ifndef RUBATO_COMMON_VERSION_H
#define RUBATO_COMMON_VERSION_H

#define RUBATO_VERSION "0.1.0"

#endif
