// SPDX-License-Identifier: MIT
/* A flat file, through repair: that opens it, decodes every packet and compresses it again. */
#include "consumer/present/export/export.h"
#include "tests/fuzz/blocks.h"

static void check_damage(struct export_job *job, const char *damage)
{
	assert(*damage);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	CLEANUP(rubato_trace_close) struct rubato_trace *trace = NULL;
	struct export_job job = { .path = "/dev/null",
				  .compress = true,
				  .on_damage = check_damage };
	CLEANUP(close) int fd = fuzz_file(data, size);
	struct error error = {};

	dup2(fd, STDIN_FILENO);
	if (!trace_open((const char *[]){ "-" }, 1, &trace, &error)) {
		job.trace = trace;
		if (!export_copy(&job, true, &error))
			return 0;
	}
	assert(*error.cause);
	return 0;
}
