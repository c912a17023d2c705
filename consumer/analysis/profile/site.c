// SPDX-License-Identifier: MIT
#include "consumer/analysis/profile/site.h"

#include <fnmatch.h>

static bool matches_any(const char *text, const char *const *globs)
{
	for (; *globs; globs++)
		if (**globs == *text && !fnmatch(*globs, text, FNM_NOESCAPE))
			return true;
	return false;
}

bool frame_is_plumbing(const struct frame *frame)
{
	static const char *const scheduler[] = { "schedule",	     "schedule_timeout*",
						 "schedule_hrtime*", "schedule_preempt*",
						 "schedule_rtlock",  "__schedule*",
						 "io_schedule*",     "preempt_schedule*",
						 "__cond_resched*",  NULL };
	static const char *const libraries[] = { "libc.so*",   "libc-*",     "libpthread[.-]*",
						 "ld-*",       "libstdc++*", "libc++*",
						 "libgcc_s.*", "libstd-*",   NULL };
	/* These are compiled into the program. */
	static const char *const functions[] = { "std::*",	"<std::*",	"core::*",
						 "__gthread_*", "__gnu_cxx::*", "__vdso_*",
						 NULL };

	if (frame->kind == FRAME_KERNEL)
		return matches_any(frame->name, scheduler);
	if (frame->kind != FRAME_USER || !frame->object)
		return false;
	return matches_any(basename(frame->object), libraries) ||
	       !strcmp(frame->object, "[vdso]") || matches_any(frame->name, functions);
}

struct site path_site(const struct stacks *stacks, const struct path *path)
{
	const struct frame *innermost = NULL;
	bool in_scheduler = false;
	struct site site = { 0 };

	for (size_t at = 1; at < path_depth(path); at++) {
		const struct frame *frame = path_frame(stacks, path, at);

		if (frame->kind == FRAME_KERNEL) {
			in_scheduler |= frame->is_plumbing;
			if (!in_scheduler)
				site.kernel = frame;
		} else if (frame->kind == FRAME_USER) {
			innermost = frame;
			if (!frame->is_plumbing)
				site = (struct site){ frame, site.function };
			else if (site.function && !site.call)
				site.call = frame;
		}
	}
	if (!site.function)
		site.function = innermost;
	if (!site.function)
		site.function = site.kernel;
	if (!site.function)
		site.function = path_frame(stacks, path, 1);
	return site;
}
