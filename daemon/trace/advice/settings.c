// SPDX-License-Identifier: MIT
#include "daemon/trace/advice/settings.h"

#include <bsd/string.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "consumer/base/cleanup.h"

#define NOTE_SIZE 80

struct setting {
	struct setting *next;
	int entry; /* in the journal */
	char plugin[ADVICE_NAME_SIZE];
	char path[NAME_MAX + 1];
};

/* An entry is named after its setting's path, with '!' for '/'. */
static void translate(char to[NAME_MAX + 1], const char *from, char old, char new)
{
	strlcpy(to, from, NAME_MAX + 1);
	while ((to = strchr(to, old)))
		*to++ = new;
}

/* An entry's one line. */
struct note {
	u64 original;
	u64 advised;
	u64 earlier; /* advised: the setting has either, while it changes */
};

/* Returns how many numbers it has, which is 0 for an empty one. */
static int read_note(int fd, struct note *note)
{
	char text[NOTE_SIZE];
	ssize_t got = pread(fd, text, sizeof(text) - 1, 0);

	if (got < 0)
		return -errno;
	text[got] = '\0';
	got = sscanf(text, "%llu %llu %llu", &note->original, &note->advised, &note->earlier);
	return MAX(got, 0);
}

/* Always of one length, so that a single write replaces it. */
static int write_note(int fd, const struct note *note)
{
	char text[NOTE_SIZE];
	int length = snprintf(text, sizeof(text), "%20llu %20llu %20llu\n", note->original,
			      note->advised, note->earlier);

	return pwrite(fd, text, length, 0) < 0 ? -errno : 0;
}

/* A note with only the original cannot tell. */
static bool is_advised(const struct note *note, int numbers, u64 value)
{
	return numbers == 1 || (numbers > 1 && (value == note->advised || value == note->earlier));
}

static int read_setting(const char *path, u64 *value)
{
	CLEANUP(fclose) FILE *file = fopen(path, "re");

	if (!file)
		return -errno;
	return fscanf(file, "%llu", value) == 1 ? 0 : -EIO;
}

static int write_setting(const char *path, u64 value)
{
	CLEANUP(close) int fd = open(path, O_WRONLY | O_CLOEXEC);

	return fd < 0 || dprintf(fd, "%llu", value) < 0 ? -errno : 0;
}

/* An entry that fails stays for a later recovery. */
static void restore(const struct held_settings *settings, int entry, const char *path)
{
	struct note note = { 0 };
	int numbers = read_note(entry, &note), ret;
	char text[PATH_MAX];
	u64 now = 0;
	bool ours;

	if (numbers <= 0)
		return;
	ret = read_setting(path, &now);
	ours = is_advised(&note, numbers, now);
	if (!ret && ours)
		ret = write_setting(path, note.original);
	if ((!ret || ret == -ENOENT) && ftruncate(entry, 0))
		ret = -errno;
	if (ret)
		snprintf(text, sizeof(text), "cannot put %s back to %llu: %s", path, note.original,
			 strerror(-ret));
	else if (ours)
		snprintf(text, sizeof(text), "advice undone: %s is %llu again", path,
			 note.original);
	else
		snprintf(text, sizeof(text),
			 "advice undone: %s stays %llu, as it was set meanwhile", path, now);
	if (ret || now != note.original)
		settings->report(settings->context, text, ret);
}

void settings_recover(struct held_settings *settings)
{
	CLEANUP(closedir) DIR *journal = opendir(SETTINGS_JOURNAL);

	for (struct dirent *name; journal && (name = readdir(journal));) {
		CLEANUP(close) int entry = -1;
		char path[NAME_MAX + 1];

		translate(path, name->d_name, '!', '/');
		if (strncmp(path, "/sys/", strlen("/sys/")))
			continue;
		entry = openat(dirfd(journal), name->d_name, O_RDWR | O_CLOEXEC);
		if (entry >= 0 && !flock(entry, LOCK_EX | LOCK_NB))
			restore(settings, entry, path);
	}
}

static void print_report(void *context, const char *text, bool failed)
{
	fprintf(stderr, SETTINGS_GUARDIAN ": %s\n", text);
}

/* Standard input is a pidfd, which is readable once the recorder has dropped its locks. */
int settings_guard(void)
{
	prctl(PR_SET_NAME, SETTINGS_GUARDIAN);
	while (poll(&(struct pollfd){ STDIN_FILENO, POLLIN }, 1, -1) < 0 && errno == EINTR)
		continue;
	settings_recover(&(struct held_settings){ .report = print_report });
	return 0;
}

/* It execs, since a mere fork would keep every trace's rings mapped. Only SIGKILL ends it. */
int settings_start_guardian(struct held_settings *settings, struct error *error)
{
	CLEANUP(close) int self = syscall(SYS_pidfd_open, getpid(), 0);
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t all;
	int ret = self < 0 ? errno : 0;

	sigfillset(&all);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &all);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSID);
	posix_spawn_file_actions_init(&actions);
	ret = ret ?: posix_spawn_file_actions_adddup2(&actions, self, STDIN_FILENO);
	ret = ret   ?:
		      posix_spawn(&settings->guardian, "/proc/self/exe", &actions, &attributes,
				  (char *[]){ SETTINGS_GUARDIAN, NULL }, environ);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return ret ? error_errno(error, -ret, "cannot start " SETTINGS_GUARDIAN) : 0;
}

int settings_open_journal(struct error *error)
{
	int fd;

	mkdir("/run/rubato", 0755);
	mkdir(SETTINGS_JOURNAL, 0700);
	fd = open(SETTINGS_JOURNAL, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? error_errno(error, -errno, "cannot open " SETTINGS_JOURNAL) : fd;
}

static int open_entry(const char *path, struct error *error)
{
	CLEANUP(close) int journal = settings_open_journal(error);
	CLEANUP(close) int entry = -1;
	char name[NAME_MAX + 1];

	if (journal < 0)
		return journal;
	translate(name, path, '/', '!');
	entry = openat(journal, name, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	if (entry < 0)
		return error_errno(error, error_negative(-errno), "cannot note the value of %s",
				   path);
	if (flock(entry, LOCK_EX | LOCK_NB))
		return error_set(error, -EBUSY, "another trace's advice holds %s", path);
	return TAKE_FD(entry);
}

/* The original is the last value that advice did not set, even if a crash left this entry. */
static int change(int entry, const char *path, u64 value)
{
	struct note note = { 0 };
	int numbers = read_note(entry, &note);
	u64 now = 0;
	int ret = numbers < 0 ? numbers : read_setting(path, &now);

	if (ret)
		return ret;
	if (!is_advised(&note, numbers, now))
		note.original = now;
	note.earlier = now;
	note.advised = value;
	ret = write_note(entry, &note);
	if (!ret)
		ret = write_setting(path, value);
	/* The kernel may have rounded it. */
	if (!ret)
		ret = read_setting(path, &note.advised);
	note.earlier = note.advised;
	return ret ?: write_note(entry, &note);
}

static struct setting *find(const struct held_settings *settings, const char *path)
{
	struct setting *setting = settings->list;

	while (setting && strcmp(setting->path, path))
		setting = setting->next;
	return setting;
}

static int hold(struct held_settings *settings, const char *path, const char *plugin,
		struct error *error)
{
	CLEANUP(free) struct setting *setting = NULL;

	if (find(settings, path))
		return 0;
	if (!settings->guardian && settings_start_guardian(settings, error))
		return error_code(error);
	setting = calloc(1, sizeof(*setting));
	if (!setting)
		return error_no_memory(error);
	if (strlcpy(setting->path, path, sizeof(setting->path)) >= sizeof(setting->path))
		return error_errno(error, -ENAMETOOLONG, "%s", path);
	setting->entry = open_entry(path, error);
	if (setting->entry < 0)
		return setting->entry;
	strlcpy(setting->plugin, plugin, sizeof(setting->plugin));
	setting->next = settings->list;
	settings->list = TAKE(setting);
	return 0;
}

int settings_change(struct held_settings *settings, const char *path, const char *plugin, u64 value,
		    struct error *error)
{
	int ret = hold(settings, path, plugin, error);
	struct setting *setting = find(settings, path);

	if (!setting)
		return ret;
	ret = change(setting->entry, path, value);
	if (ret)
		return error_errno(error, ret, "cannot write %s", path);
	strlcpy(setting->plugin, plugin, sizeof(setting->plugin));
	return 0;
}

void settings_undo(struct held_settings *settings, const char *path, const char *plugin)
{
	for (struct setting **place = &settings->list, *setting; (setting = *place);) {
		if ((path && strcmp(path, setting->path)) ||
		    (plugin && strcmp(plugin, setting->plugin))) {
			place = &setting->next;
			continue;
		}
		restore(settings, setting->entry, setting->path);
		close(setting->entry);
		*place = setting->next;
		free(setting);
	}
}

void settings_release(struct held_settings *settings)
{
	settings_undo(settings, NULL, NULL);
	if (!settings->guardian)
		return;
	kill(settings->guardian, SIGKILL);
	waitpid(settings->guardian, NULL, 0);
	settings->guardian = 0;
}
