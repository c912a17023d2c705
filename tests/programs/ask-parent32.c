// SPDX-License-Identifier: MIT
/* A 32-bit program whose getppid(), like any of its syscalls, goes through the vDSO. */
#include <unistd.h>

int main(void)
{
	getppid();
	return usleep(200000);
}
