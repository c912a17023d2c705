// SPDX-License-Identifier: MIT
/*
 * exec-out SCRIPT runs a script as adbd does for `adb exec-out`: in a session of its own, with one
 * terminal in raw mode as all three streams. It copies out what arrives, and has the script's status.
 */
#include <err.h>
#include <pty.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static void run_raw(const char *script)
{
	struct termios modes;

	if (tcgetattr(STDOUT_FILENO, &modes))
		err(1, "tcgetattr");
	cfmakeraw(&modes);
	if (tcsetattr(STDOUT_FILENO, TCSADRAIN, &modes))
		err(1, "tcsetattr");
	execlp("sh", "sh", "-c", script, NULL);
	err(1, "sh");
}

int main(int argc, char **argv)
{
	char bytes[4096];
	int terminal, status;
	ssize_t got;
	pid_t pid;

	if (argc != 2)
		errx(2, "usage: SCRIPT");
	pid = forkpty(&terminal, NULL, NULL, NULL);
	if (pid < 0)
		err(1, "forkpty");
	if (!pid)
		run_raw(argv[1]);
	while ((got = read(terminal, bytes, sizeof(bytes))) > 0)
		fwrite(bytes, 1, got, stdout);
	if (waitpid(pid, &status, 0) != pid || fflush(stdout))
		err(1, "cannot finish");
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
