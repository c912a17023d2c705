// SPDX-License-Identifier: MIT
#include "daemon/trace/survival.h"

#include <bsd/string.h>
#include <fcntl.h>

#include "consumer/base/text/value.h"
#include "daemon/base/kernelfs.h"

#define IMAGE_NAME "reserved-ram.img"

/* The last entry of /proc/iomem that overlaps it. Without CAP_SYS_ADMIN none has an address. */
static void add_owner(const struct rubato_claim_reserved *claim, struct error *error)
{
	CLEANUP(fclose) FILE *file = fopen("/proc/iomem", "re");
	char name[64], owner[64] = "";
	u64 first, last;

	while (file && fscanf(file, "%llx-%llx : %63[^\n]%*[^\n]", &first, &last, name) == 3)
		if (last && first < claim->start + claim->size && last >= claim->start &&
		    strcmp(name, "rubato"))
			strcpy(owner, name);
	error_describe_place(error, "%s at %#llx%s%s%s", value_size(claim->size).text, claim->start,
			     *owner ? " ('" : "", owner, *owner ? "' in /proc/iomem)" : "");
}

static int refuse(const struct rubato_claim_reserved *claim, struct error *error)
{
	static const char *const causes[] = {
		[RUBATO_REFUSAL_MISSING] = "no RAM is reserved for Rubato",
		[RUBATO_REFUSAL_SYNTAX] = "rubato.memmap is not SIZE@ADDRESS",
		[RUBATO_REFUSAL_SHAPE] = "reserved RAM must be whole pages, from 64K to 1G",
		[RUBATO_REFUSAL_SYSTEM_RAM] = "that is System RAM, which the kernel uses",
		[RUBATO_REFUSAL_NOT_RAM] =
			"that is a device's or the firmware's, and not RAM that memmap= reserves",
		[RUBATO_REFUSAL_DRIVER] = "another driver has that",
	};

	if (claim->refusal >= ARRAY_SIZE(causes))
		return error_set(error, -EADDRINUSE, "another trace has the reserved RAM");
	error_set(error, -EADDRNOTAVAIL, "%s", causes[claim->refusal]);
	if (claim->refusal >= RUBATO_REFUSAL_SHAPE)
		add_owner(claim, error);
	error_describe_remedy(error, "boot with reserve_mem=4M:4K:rubato, or see docs/reset.md for "
				     "memmap= and device trees");
	return -EADDRNOTAVAIL;
}

static bool read_firmware_map(unsigned int entry, const char *key, char text[32])
{
	char path[64];

	snprintf(path, sizeof(path), "/sys/firmware/memmap/%u/%s", entry, key);
	return kernelfs_read(AT_FDCWD, path, text, 32);
}

/* Newer kernels show the firmware's own map only to user space. */
static bool firmware_has_ram(const struct rubato_claim_reserved *claim)
{
	char type[32], first[32], last[32];

	for (unsigned int entry = 0; read_firmware_map(entry, "type", type); entry++)
		if (!strcmp(type, "System RAM") && read_firmware_map(entry, "start", first) &&
		    read_firmware_map(entry, "end", last) &&
		    strtoull(first, NULL, 0) <= claim->start &&
		    strtoull(last, NULL, 0) >= claim->start + claim->size - 1)
			return true;
	return false;
}

int survival_claim(struct trace *trace, struct error *error)
{
	struct recorder *recorder = trace->recorder;
	struct rubato_claim_reserved claim = { 0 };
	int ret;

	if (!(recorder->events.features & RUBATO_FEATURE_RESERVED))
		return error_set(error, -ENOTSUP,
				 "--survive-reset needs the module, built with RUBATO_RESERVED=y");
	ret = recorder->ops->claim_reserved(recorder, &claim);
	if (ret)
		return error_errno(error, ret, "cannot map the reserved RAM");
	if (!claim.refusal && claim.unproven && !firmware_has_ram(&claim))
		claim.refusal = RUBATO_REFUSAL_NOT_RAM;
	trace->reserved_size = claim.size;
	return claim.refusal ? refuse(&claim, error) : 0;
}

int survival_explain_size(const struct trace *trace, struct error *error)
{
	error_set(error, -ENOBUFS,
		  "the reserved RAM cannot hold %s of buffers and two copies of the schema",
		  value_size(trace_memory(trace)).text);
	return error_remedy(error, "choose a smaller --buffer or fewer events, or reserve more");
}

/* A snapshot that is not whole stays unfinished. The next attempt stores another. */
static int store_snapshot(struct trace *trace, struct survivor *survivor, struct error *error)
{
	const struct sink_file *files = survivor_files(survivor);
	struct trace_survivor *stored = &trace->survivor;
	struct sink *sink;
	int ret;

	/* Retention may have to make the room. */
	output_tidy(trace->output);
	ret = output_check_room(trace->output, SPACE_SNAPSHOT, files, trace_memory(trace), error);
	if (!ret)
		ret = output_begin(trace->output, SERIES_SNAPSHOT, files, &sink, error);
	if (ret)
		return ret;
	strlcpy(stored->name, basename(sink->path), sizeof(stored->name));
	ret = survivor_store(survivor, trace->options.checked_only, sink, &stored->outcome, error);
	if (ret)
		return ret;
	return output_finish(trace->output, sink, error);
}

/* For a trace whose schema is beyond mending, or is a newer Rubato's. Its packets may be sound. */
static int store_image(struct trace *trace, char *image, struct error *error)
{
	struct sink_file file = { IMAGE_NAME, image, trace->reserved_size };
	CLEANUP(close) int folder = open(trace->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	CLEANUP(close)
	int fd = folder < 0 ? -errno : folder_create_file(folder, IMAGE_NAME, &trace->owner);
	int ret = fd < 0 ? fd : folder_write_file(fd, &file, true);

	if (!ret && fsync(folder))
		ret = -errno;
	if (ret)
		return folder_error(ret, trace->path, error);
	trace->survivor = (struct trace_survivor){ { .damaged = true }, IMAGE_NAME };
	return 0;
}

static int store(struct trace *trace, char *image, struct error *error)
{
	CLEANUP(survivor_free) struct survivor *survivor = NULL;
	int ret = survivor_open(image, trace->reserved_size, &survivor, NULL);

	if (ret == -ENOENT)
		return 0;
	if (ret == -ENOMEM)
		return error_no_memory(error);
	if (trace->early)
		return error_set(error, -EAGAIN, "that is left to the next rubatod");
	ret = output_claim(trace->output, error);
	if (ret)
		return ret;
	return survivor ? store_snapshot(trace, survivor, error) : store_image(trace, image, error);
}

int survival_store(struct trace *trace, struct error *error)
{
	CLEANUP(free) char *image = malloc(trace->reserved_size);
	const struct trace_survivor *stored = &trace->survivor;
	struct recorder *recorder = trace->recorder;
	char text[PATH_MAX];
	int ret = image ? recorder->ops->read_reserved(recorder, image) : -ENOMEM;

	if (ret)
		return error_errno(error, ret, "cannot read the reserved RAM");
	ret = store(trace, image, error);
	if (ret) {
		error_describe_place(error, "an earlier boot's trace must be stored first");
		return ret;
	}
	if (!*stored->name)
		return 0;
	recorder->ops->clear_reserved(recorder);
	snprintf(text, sizeof(text), "stored %s in %s/%s", survivor_sentence(&stored->outcome).text,
		 trace->path, stored->name);
	trace->listener.notice(trace->description.name, text);
	return 0;
}
