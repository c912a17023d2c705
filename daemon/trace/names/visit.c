// SPDX-License-Identifier: MIT
#include "daemon/trace/names/visit.h"

#include "consumer/base/array.h"

/* A copy of a vDSO cannot change, and has its hash for a stamp. */
static bool restamp(struct reached *reached)
{
	struct stat status;

	if (!reached->stamp.device)
		return true;
	if (fstat(reached->handle.fd, &status))
		return false;
	reached->stamp = stamp_of(&status);
	return true;
}

static bool is_still_mapped(const struct visit *visit)
{
	struct reached again;
	bool mapped = reach(&visit->site, &visit->area, &again) && again.still_mapped;

	handle_release(&again.handle);
	return mapped;
}

/*
 * Renaming a file looks the same as overwriting it and putting its time back, and anybody can give a
 * file the build id of another. So such a change is passed over only while the process has the file.
 */
static bool is_as_expected(struct visit *visit, int fd)
{
	const struct stamp *stamp = &visit->reached.stamp;
	char id[BUILD_ID_SIZE];

	if (!restamp(&visit->reached))
		return false;
	if (stamp_is_same(&visit->expected, stamp))
		return true;
	return stamp_is_alike(&visit->expected, stamp) && !binary_build_id(fd, id) &&
	       !strcmp(id, visit->build_id) && is_still_mapped(visit);
}

static int compare_offsets(const void *left, const void *right)
{
	const u64 *a = left, *b = right;

	return (*a > *b) - (*a < *b);
}

static int add_function(struct visit *visit, const struct binary_symbol *symbol)
{
	const char *name = symbol->name ?: "";
	struct function *function;

	if (array_grow(&visit->functions, visit->function_count, sizeof(function)))
		return -ENOMEM;
	function = malloc(sizeof(*function) + strlen(name) + 1);
	if (!function)
		return -ENOMEM;
	*function = (struct function){ symbol->offset, symbol->size };
	strcpy(function->name, name);
	visit->functions[visit->function_count++] = function;
	return 0;
}

static int find_functions(struct visit *visit, int fd)
{
	const struct binary_place place = { visit->path, visit->reached.handle.root };
	int ret = visit->binary ? 0 : binary_read(fd, &place, &visit->binary, NULL);
	u64 end = 0;

	qsort(visit->offsets, visit->offset_count, sizeof(u64), compare_offsets);
	for (size_t i = 0; !ret && i < visit->offset_count; i++) {
		const struct binary_symbol *symbol;

		if (visit->offsets[i] < end)
			continue;
		symbol = binary_find(visit->binary, visit->offsets[i]);
		if (!symbol)
			continue;
		end = symbol->offset + symbol->size;
		ret = add_function(visit, symbol);
	}
	return ret;
}

static int read_file(struct visit *visit)
{
	CLEANUP(close) int opened = visit->binary ? -1 : proc_reopen(visit->reached.handle.fd);
	int fd = visit->binary ? visit->binary->fd : opened;
	int ret;

	if (fd < 0)
		return -errno;
	if (!is_as_expected(visit, fd))
		return -ESTALE;
	if (visit->reader)
		ret = visit->reader->read(fd, &visit->made);
	else
		ret = find_functions(visit, fd);
	/* It may have been written to meanwhile. */
	if (!is_as_expected(visit, fd))
		return -ESTALE;
	if (visit->binary)
		strcpy(visit->build_id, visit->binary->build_id);
	return ret;
}

static void run(struct errand *errand)
{
	struct visit *visit = (struct visit *)errand;
	struct reached *reached = &visit->reached;

	if (reached->handle.fd < 0 && !reach(&visit->site, &visit->area, reached))
		visit->result = -ENOENT;
	else if (visit->reader || visit->offset_count)
		visit->result = read_file(visit);
	else if (!restamp(reached))
		visit->result = -ENOENT;
}

static void discard(struct errand *errand)
{
	visit_free((struct visit *)errand);
}

struct visit *visit_new(const struct site *site, const struct area *area)
{
	struct visit *visit = calloc(1, sizeof(*visit) + strlen(area->path) + 1);

	if (!visit)
		return NULL;
	visit->errand = (struct errand){ run, discard, area->device ?: ERRAND_PROCESS(site->pid) };
	visit->site = *site;
	visit->area = *area;
	visit->area.path = strcpy(visit->path, area->path);
	visit->reached.handle = NO_HANDLE;
	return visit;
}

void visit_free(struct visit *visit)
{
	if (!visit)
		return;
	if (visit->made)
		visit->reader->free(visit->made);
	for (size_t i = 0; i < visit->function_count; i++)
		free(visit->functions[i]);
	free(visit->functions);
	free(visit->offsets);
	binary_close(visit->binary);
	handle_release(&visit->reached.handle);
	free(visit);
}

struct visit *visit_run(struct visit *visit)
{
	return errand_run(&visit->errand) ? visit : NULL;
}
