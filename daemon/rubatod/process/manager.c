// SPDX-License-Identifier: MIT
#include "daemon/rubatod/process/manager.h"

#if HAVE_SYSTEMD
#include <stdarg.h>
#include <stdio.h>
#include <sys/socket.h>
#include <systemd/sd-daemon.h>

int manager_socket(struct error *error)
{
	int count = sd_listen_fds(true);

	if (count <= 0)
		return -ENOENT;
	if (count == 1 && sd_is_socket_unix(SD_LISTEN_FDS_START, SOCK_STREAM, true, NULL, 0) > 0)
		return SD_LISTEN_FDS_START;
	error_set(error, -EINVAL, "the service manager passed no single Unix socket that listens");
	return error_remedy(error, "give rubatod.socket one ListenStream= with a path");
}

void manager_notify(const char *format, ...)
{
	va_list arguments;
	char text[512];

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	sd_notify(false, text);
}

int manager_watchdog_ms(void)
{
	uint64_t us;

	return sd_watchdog_enabled(false, &us) > 0 ? (int)(us / 3000) + 1 : -1;
}
#else
int manager_socket(struct error *error)
{
	return -ENOENT;
}

void manager_notify(const char *format, ...)
{
}

int manager_watchdog_ms(void)
{
	return -1;
}
#endif
