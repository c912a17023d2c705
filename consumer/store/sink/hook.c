// SPDX-License-Identifier: MIT
#include "consumer/store/sink/hook.h"

#include <bsd/string.h>
#include <fcntl.h>
#include <semaphore.h>
#include <sys/wait.h>
#include <urcu/wfcqueue.h>
#include <wordexp.h>

#include "common/abi.h"
#include "consumer/base/cleanup.h"
#include "consumer/store/sink/series.h"

#define WAITING_MAX 4096

struct job {
	struct cds_wfcq_node node;
	char path[];
};

struct hook {
	wordexp_t words;
	char name[RUBATO_NAME_SIZE];
	notice_fn *notice;
	pthread_t thread;
	struct __cds_wfcq_head head;
	struct cds_wfcq_tail tail;
	sem_t posted; /* once for each job, and once more to end */
	pthread_mutex_t posting; /* keeps the hook alive until that last post has returned */
};

static int split(const char *command, wordexp_t *words, struct error *error)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	int ret;

	pthread_mutex_lock(&lock);
	ret = wordexp(command, words, WRDE_NOCMD);
	pthread_mutex_unlock(&lock);
	if (!ret && words->we_wordc)
		return 0;
	if (!ret)
		wordfree(words);
	error_usage(error, "the hook '%s' is not a program and its arguments", command);
	return error_remedy(error, "no shell runs it: put anything more into a script");
}

int hook_check(const char *command, struct error *error)
{
	wordexp_t words;
	int ret = split(command, &words, error);

	if (ret)
		return ret;
	ret = host_check_program(words.we_wordv[0], error);
	wordfree(&words);
	return ret ? error_prefix(error, "--hook") : 0;
}

static int run_command(const struct hook *hook, char *path, struct error *error)
{
	CLEANUP(free) char **argv = calloc(hook->words.we_wordc + 2, sizeof(*argv));
	int ret, status;
	pid_t pid;

	if (!argv)
		return error_no_memory(error);
	memcpy(argv, hook->words.we_wordv, hook->words.we_wordc * sizeof(*argv));
	argv[hook->words.we_wordc] = path;
	ret = host_spawn(argv, -1, STDERR_FILENO, &pid);
	if (ret)
		return error_errno(error, ret, "cannot run the hook %s on %s", argv[0], path);
	if (waitpid(pid, &status, 0) < 0 || !status)
		return 0;
	return error_set(error, -ECHILD, "the hook %s failed on %s, with %s %d", argv[0], path,
			 WIFEXITED(status) ? "exit status" : "signal",
			 WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
}

static void run_job(const struct hook *hook, struct job *job)
{
	CLEANUP(close) int chunk = open(job->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	char mark[PATH_MAX];
	struct error error;
	int ret;

	if (access(job->path, F_OK))
		ret = error_errno(&error, -errno, "the hook came too late for %s", job->path);
	else
		ret = run_command(hook, job->path, &error);
	if (ret)
		hook->notice(hook->name, error.cause);
	/* A folder's mark goes along if the hook moves it; a file's stays behind. */
	unlinkat(chunk < 0 ? AT_FDCWD : chunk,
		 chunk < 0 ? series_hook_mark(job->path, mark) : SERIES_HOOK_DUE, 0);
}

static void *run_jobs(void *argument)
{
	struct hook *hook = argument;

	pthread_setname_np(pthread_self(), "rubato-hook");
	for (;;) {
		CLEANUP(free) struct job *job = NULL;

		while (sem_wait(&hook->posted))
			continue;
		job = (struct job *)__cds_wfcq_dequeue_blocking(&hook->head, &hook->tail);
		if (!job)
			break;
		run_job(hook, job);
	}
	pthread_mutex_lock(&hook->posting);
	pthread_mutex_unlock(&hook->posting);
	wordfree(&hook->words);
	free(hook);
	return NULL;
}

int hook_new(const char *command, const char *name, notice_fn *notice, struct hook **out,
	     struct error *error)
{
	CLEANUP(free) struct hook *hook = calloc(1, sizeof(*hook));
	int ret = hook ? split(command, &hook->words, error) : error_no_memory(error);

	if (ret)
		return ret;
	strlcpy(hook->name, name, sizeof(hook->name));
	hook->notice = notice;
	__cds_wfcq_init(&hook->head, &hook->tail);
	sem_init(&hook->posted, 0, 0);
	pthread_mutex_init(&hook->posting, NULL);
	ret = host_start_thread(&hook->thread, run_jobs, hook, error);
	if (ret) {
		wordfree(&hook->words);
		return ret;
	}
	*out = TAKE(hook);
	return 0;
}

void hook_submit(struct hook *hook, const char *path)
{
	struct job *job = NULL;
	int waiting;

	sem_getvalue(&hook->posted, &waiting);
	if (waiting < WAITING_MAX)
		job = calloc(1, sizeof(*job) + strlen(path) + 1);
	if (!job) {
		hook->notice(hook->name, "the hook is too far behind, and skips a chunk for now");
		return;
	}
	memcpy(job->path, path, strlen(path));
	cds_wfcq_node_init(&job->node);
	cds_wfcq_enqueue(&hook->head, &hook->tail, &job->node);
	sem_post(&hook->posted);
}

void hook_free(struct hook *hook, bool wait)
{
	pthread_t thread;

	if (!hook)
		return;
	thread = hook->thread;
	pthread_mutex_lock(&hook->posting);
	sem_post(&hook->posted);
	pthread_mutex_unlock(&hook->posting);
	if (wait)
		pthread_join(thread, NULL);
	else
		pthread_detach(thread);
}
