// SPDX-License-Identifier: MIT
/* many-sleepers COUNT: that many threads are asleep in semtimedop() at once, and then all return. */
#include <err.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/sem.h>
#include <unistd.h>

#define STACK_SIZE (128 << 10)

static int semaphore;

static void *sleep_once(void *unused)
{
	if (semtimedop(semaphore, &(struct sembuf){ .sem_op = -1 }, 1, NULL))
		err(1, "semtimedop");
	return NULL;
}

int main(int argc, char **argv)
{
	int count = argc == 2 ? (int)strtol(argv[1], NULL, 10) : 0;
	pthread_t *threads = count > 0 ? calloc(count, sizeof(*threads)) : NULL;
	pthread_attr_t attributes;

	if (!threads)
		errx(2, "usage: many-sleepers COUNT");
	semaphore = semget(IPC_PRIVATE, 1, 0600);
	if (semaphore < 0)
		err(1, "semget");
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	pthread_attr_setguardsize(&attributes, 0);
	for (int i = 0; i < count; i++)
		if (pthread_create(&threads[i], &attributes, sleep_once, NULL))
			errx(1, "cannot start thread %d", i);
	while (semctl(semaphore, 0, GETNCNT) < count)
		usleep(10 * 1000);
	if (semctl(semaphore, 0, SETVAL, count))
		err(1, "semctl");
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	free(threads);
	return semctl(semaphore, 0, IPC_RMID) != 0;
}
