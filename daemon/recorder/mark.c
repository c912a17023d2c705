// SPDX-License-Identifier: MIT
#include "daemon/recorder/mark.h"

#include <bsd/string.h>

#include "daemon/recorder/recorder.h"

int mark_compose(int kind, const char *const *words, struct mark *mark, struct error *error)
{
	if (!**words || **words == RUBATO_MARK_BEGIN_BYTE || **words == RUBATO_MARK_END_BYTE)
		return error_usage(error, "the text is empty, or starts with a control character");
	*mark = (struct mark){ 0 };
	if (kind != RUBATO_MARK_POINT)
		*mark->bytes = kind == RUBATO_MARK_BEGIN ? RUBATO_MARK_BEGIN_BYTE :
							   RUBATO_MARK_END_BYTE;
	for (; *words; words++) {
		if (strlcat(mark->bytes, *words, sizeof(mark->bytes)) > RUBATO_MARK_MAX ||
		    (words[1] && strlcat(mark->bytes, " ", sizeof(mark->bytes)) > RUBATO_MARK_MAX))
			return error_usage(error, "a mark holds at most %d bytes", RUBATO_MARK_MAX);
	}
	return 0;
}

int mark_write(int fd, const struct mark *mark, struct error *error)
{
	if (write(fd, mark->bytes, strlen(mark->bytes)) >= 0)
		return 0;
	/* So ftrace answers if the trace is paused, or leaves this CPU out. */
	if (errno == EBADF)
		return 0;
	return error_errno(error, -errno, "cannot write the mark");
}

int mark_write_everywhere(const struct mark *mark, struct error *error)
{
	int ret = 0;

	for (u32 index = 0; !ret; index++) {
		CLEANUP(close) int fd = recorder_open_marks(index);

		if (fd == -ENOENT)
			break;
		if (fd < 0)
			return error_errno(error, fd, "cannot open a descriptor for marks");
		ret = mark_write(fd, mark, error);
	}
	return ret;
}
