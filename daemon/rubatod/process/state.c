// SPDX-License-Identifier: MIT
#include "daemon/rubatod/process/state.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "daemon/rubatod/process/access.h"

#define USER_FOLDER "user@%u"

static const char *state_folder;

void state_set_folder(const char *path)
{
	state_folder = path;
}

char *state_user_folder(uid_t uid)
{
	char *path;

	return asprintf(&path, "%s/" USER_FOLDER, state_folder, uid) < 0 ? NULL : path;
}

int state_place(const char *name, uid_t uid, char path[PATH_MAX], struct error *error)
{
	char user[32] = "";

	if (!access_is_root(uid))
		snprintf(user, sizeof(user), USER_FOLDER "/", uid);
	if (snprintf(path, PATH_MAX, "%s/%s%s", state_folder, user, name) >= PATH_MAX)
		return error_errno(error, -ENAMETOOLONG, "cannot use the state folder");
	/* Whoever opens the output reports a failure. Owners must get through, whatever the umask. */
	for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		if (!mkdir(path, 0755))
			chmod(path, 0755);
		*slash = '/';
	}
	return 0;
}
