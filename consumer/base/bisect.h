/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_BASE_BISECT_H
#define RUBATO_BASE_BISECT_H

#include <stddef.h>

/*
 * How many of `count` items pass the test, given that those all come first. The test is an
 * expression in which `at` is an item's index.
 */
#define BISECT(count, at, test)                                \
	({                                                     \
		size_t low_ = 0, high_ = (count);              \
		while (low_ < high_) {                         \
			size_t at = low_ + (high_ - low_) / 2; \
			if (test)                              \
				low_ = at + 1;                 \
			else                                   \
				high_ = at;                    \
		}                                              \
		low_;                                          \
	})

#endif
