// SPDX-License-Identifier: MIT
/* Sets the kernel's graph tracer up, unless another tracer uses what that would change. */
#include <fcntl.h>
#include <glob.h>

#include "daemon/recorder/ftrace/graph.h"
#include "daemon/recorder/ftrace/graph/loan.h"
#include "daemon/recorder/ftrace/open.h"
#include "daemon/recorder/ftrace/parts.h"

#define TRACER "function_graph"

struct graph_tracer {
	const struct graph_request *request; /* these two only while it is being set up */
	struct error *error;
	int loan; /* or -1 */
	bool is_on_top; /* before Linux 6.10 it runs in no instance */
};

/* What a file starts with while nobody uses it. NULL stands for nothing, or a comment. */
struct at_rest {
	const char *file;
	const char *text;
};

static const struct at_rest shared_settings[] = {
	{ "set_graph_function" },
	{ "set_graph_notrace" },
	{ "max_graph_depth", "0\n" },
	{ "tracing_thresh", "0\n" },
	{ NULL },
};

static const struct at_rest top_settings[] = {
	{ "current_tracer", "nop\n" },
	{ "set_event" },
	{ "set_ftrace_filter" },
	{ "set_ftrace_notrace" },
	{ "set_ftrace_pid", "no pid" },
	{ "set_ftrace_notrace_pid", "no pid" },
	{ NULL },
};

static bool starts_with(const char *file, const char *start)
{
	CLEANUP(free) char *text = NULL;

	if (tracefs_read(instance_open_root(), file, &text, NULL))
		return true;
	return start ? !strncmp(text, start, strlen(start)) : !*text || *text == '#';
}

static int refuse_busy(const char *file, struct error *error)
{
	error_set(error, -EBUSY, "another tracer uses %s in tracefs, which a graph needs", file);
	return error_remedy(error, "stop that one; if none runs, 'trace-cmd reset' clears it");
}

static int check_at_rest(const struct at_rest *settings, struct error *error)
{
	for (; settings->file; settings++)
		if (!starts_with(settings->file, settings->text))
			return refuse_busy(settings->file, error);
	return 0;
}

/* Whether any of these files of tracefs has the words or, if not `has`, lacks them. */
static int check_files(const char *pattern, const char *words, bool has, struct error *error)
{
	__attribute__((cleanup(globfree))) glob_t found = { 0 };
	char path[PATH_MAX];
	int skipped = snprintf(path, sizeof(path), "/proc/self/fd/%d/", instance_open_root());

	snprintf(path + skipped, sizeof(path) - skipped, "%s", pattern);
	glob(path, 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *file = found.gl_pathv[i] + skipped;

		if (starts_with(file, words) == has)
			return refuse_busy(file, error);
	}
	return 0;
}

static int check_unused(struct error *error)
{
	int ret = check_files("current_tracer", TRACER, true, error);

	if (!ret)
		ret = check_files("instances/*/current_tracer", TRACER, true, error);
	if (ret)
		return ret;
	return check_at_rest(shared_settings, error);
}

/* Its buffer would be emptied, so that has to be unused too. */
static int check_top_unused(struct error *error)
{
	int ret = check_at_rest(top_settings, error);

	if (ret)
		return ret;
	return check_files("per_cpu/*/stats", "entries: 0\n", false, error);
}

static bool offers_tracer(int folder)
{
	CLEANUP(free) char *tracers = NULL;

	return !tracefs_read(folder, "available_tracers", &tracers, NULL) &&
	       strstr(tracers, TRACER);
}

/* The choice in "[local] global", or else all of it. */
static int borrow(const struct ftrace *ftrace, const char *file, const char *value)
{
	CLEANUP(free) char *text = NULL;
	int ret = tracefs_read(instance_open_root(), file, &text, NULL);
	char *original = ret ? NULL : strchr(text, '[');

	if (ret)
		return ret;
	if (original)
		*strchrnul(++original, ']') = '\0';
	return loan_set(ftrace->graph->loan, file, value, original ?: text);
}

static int set(const struct ftrace *ftrace, const char *file, const char *value,
	       const char *original)
{
	if (ftrace->graph->is_on_top)
		return loan_set(ftrace->graph->loan, file, value, original);
	return instance_set(&ftrace->instance, file, value);
}

static int take_top(struct ftrace *ftrace, struct error *error)
{
	int ret = check_top_unused(error);

	if (ret)
		return ret;
	instance_remove(&ftrace->instance);
	ftrace->instance.folder = instance_open_root();
	ftrace->graph->is_on_top = true;
	ret = borrow(ftrace, "tracing_on", "0");
	if (!ret)
		ret = borrow(ftrace, "trace_clock", "boot");
	if (ret)
		return ret;
	return borrow(ftrace, "options/function-fork", "1");
}

/* Reading a page of calls may make more than a page of calls. New threads inherit this. */
static int leave_own_threads_out(const struct ftrace *ftrace)
{
	CLEANUP(closedir) DIR *threads = opendir("/proc/self/task");
	CLEANUP(free) char *list = NULL;
	size_t size;
	FILE *out = threads ? open_memstream(&list, &size) : NULL;
	int ret;

	if (!out)
		return error_negative(-errno);
	for (const struct dirent *thread; (thread = readdir(threads));)
		if (atoi(thread->d_name))
			fprintf(out, "%s ", thread->d_name);
	if (fclose(out))
		return -ENOMEM;
	ret = instance_set(&ftrace->instance, "options/function-fork", "1");
	if (ret)
		return ret;
	return set(ftrace, "set_ftrace_notrace_pid", list, "");
}

static int choose_functions(const struct ftrace *ftrace, const struct pattern_list *functions,
			    struct error *error)
{
	CLEANUP(free) char *list = calloc(functions->count, PATTERN_MAX + 2);
	char *end = list;
	int ret;

	if (!list)
		return error_no_memory(error);
	for (size_t i = 0; i < functions->count; i++)
		end = stpcpy(stpcpy(end, functions->patterns[i]), "\n");
	ret = loan_set(ftrace->graph->loan, "set_graph_function", list, "");
	if (ret != -EINVAL)
		return ret ? error_errno(error, ret, "cannot choose the graph's functions") : 0;
	if (functions->count == 1)
		error_usage(error, "the graph tracer knows no function '%s'", *functions->patterns);
	else
		error_usage(error, "the graph tracer does not know all of those functions");
	return error_remedy(error, "available_filter_functions in tracefs lists those that it "
				   "does; an inlined one is not there");
}

static int bind_event(struct ftrace *ftrace, const char *name, const struct schema_class *class)
{
	CLEANUP(tep_free) struct tep_handle *tep = tep_alloc();
	struct recipe *recipe = recipe_new(&ftrace->book, class->id);
	const struct instance top = { .folder = instance_open_root() };
	struct tep_event *format;
	int ret = tep && recipe ? instance_event_fields(&top, name, tep, &format) : -ENOMEM;

	if (!ret)
		ret = recipe_match(recipe, class, format);
	if (ret)
		return ret;
	return recipe_book_bind(&ftrace->book, format->id, recipe);
}

static int start_tracer(struct ftrace *ftrace)
{
	const struct graph_request *request = ftrace->graph->request;
	char depth[16];
	int ret = bind_event(ftrace, GRAPH_ENTRY, request->entry);

	if (!ret)
		ret = bind_event(ftrace, GRAPH_EXIT, request->exit);
	snprintf(depth, sizeof(depth), "%u", request->depth);
	if (!ret)
		ret = loan_set(ftrace->graph->loan, "max_graph_depth", depth, "0");
	if (!ret)
		ret = leave_own_threads_out(ftrace);
	if (ret)
		return ret;
	return set(ftrace, "current_tracer", TRACER, "nop");
}

/* The kernel changes an instance's tracer only while nobody has its buffers open. */
int graph_tracer_make_instance(struct ftrace *ftrace, u64 buffer_size)
{
	const struct cpu_list *cpus = ftrace->graph->request->cpus;
	struct instance *instance = &ftrace->instance;
	int ret = instance_create(instance, ftrace->tag, "-graph", buffer_size);

	if (!ret && !offers_tracer(instance->folder))
		ret = take_top(ftrace, ftrace->graph->error);
	else if (!ret && cpus->count)
		ret = instance_narrow(instance, cpus);
	if (ret)
		return ret;
	return start_tracer(ftrace);
}

static int take_settings(struct ftrace *ftrace, struct error *error)
{
	int loan;

	if (!offers_tracer(instance_open_root())) {
		error_set(error, -EOPNOTSUPP, "this kernel has no graph tracer");
		return error_remedy(error, "use one with CONFIG_FUNCTION_GRAPH_TRACER");
	}
	ftrace_sweep();
	loan = loan_begin();
	if (loan == -EBUSY) {
		error_set(error, loan, "another trace records a function graph");
		return error_remedy(error, "the kernel has one list of functions: stop that trace");
	}
	if (loan < 0)
		return error_errno(error, loan, "cannot note the graph tracer's settings in /run");
	ftrace->graph->loan = loan;
	return check_unused(error);
}

int ftrace_open_graph(const struct graph_request *request, struct recorder **graph,
		      struct error *error)
{
	struct rubato_trace_description trace = *request->trace;
	struct ftrace *ftrace;
	int ret = ftrace_open(graph, error);

	if (ret)
		return ret;
	ftrace = ftrace_of(*graph);
	ftrace->graph = malloc(sizeof(*ftrace->graph));
	if (!ftrace->graph)
		return error_no_memory(error);
	*ftrace->graph = (struct graph_tracer){ request, error, .loan = -1 };
	ret = take_settings(ftrace, error);
	if (!ret)
		ret = choose_functions(ftrace, request->functions, error);
	if (ret)
		return ret;
	*trace.name = '\0';
	ret = ftrace_create(*graph, &trace, request->cpus);
	if (!ret || ret == error->code)
		return ret;
	return error_errno(error, ret, "cannot start the graph tracer");
}

void graph_tracer_free(struct graph_tracer *tracer)
{
	if (tracer)
		loan_end(tracer->loan);
	free(tracer);
}

void graph_tracer_sweep(void)
{
	loan_recover();
}
