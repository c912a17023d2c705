// SPDX-License-Identifier: MIT
#include "daemon/rubatod/process/access.h"

#include <grp.h>

#include "daemon/control/varlink.h"

#define GROUP_ENTRY_MAX (1U << 20)

bool access_is_root(uid_t uid)
{
	return uid == 0 || uid == geteuid();
}

gid_t access_group(void)
{
	/* Only the pages that the entry fills are ever touched. */
	CLEANUP(free) char *strings = malloc(GROUP_ENTRY_MAX);
	struct group entry, *found = NULL;

	if (strings)
		getgrnam_r(CONTROL_GROUP, &entry, strings, GROUP_ENTRY_MAX, &found);
	return found ? found->gr_gid : NO_GROUP;
}

static bool has_further_group(int socket, gid_t group)
{
	CLEANUP(free) gid_t *groups = NULL;
	socklen_t size = 0;

	getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, NULL, &size);
	groups = malloc(size + 1);
	if (!groups || getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups, &size))
		return false;
	for (size_t i = 0; i < size / sizeof(*groups); i++)
		if (groups[i] == group)
			return true;
	return false;
}

int access_admit(int socket, const struct ucred *peer, struct error *error)
{
	gid_t group;

	if (access_is_root(peer->uid))
		return 0;
	group = access_group();
	if (group != NO_GROUP && (peer->gid == group || has_further_group(socket, group)))
		return 0;
	error_set(error, -EPERM, "only root and the group '" CONTROL_GROUP "' may use rubatod");
	return error_remedy(error, "use sudo, or join that group and log in again");
}
