// SPDX-License-Identifier: MIT
/* exec-at32 PATH [ARG...]: a 32-bit program that runs another with execveat(). */
#include <err.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	syscall(SYS_execveat, AT_FDCWD, argv[1], argv + 1, environ, 0);
	err(1, "execveat");
}
