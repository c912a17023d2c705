/* SPDX-License-Identifier: MIT */
/* Actions that take a mutex or an rwlock. */
#ifndef RUBATO_WORKLOAD_LOCKS_H
#define RUBATO_WORKLOAD_LOCKS_H

#include "thread.h"

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t settings_lock = PTHREAD_RWLOCK_INITIALIZER;

/* These two hold one mutex: for a moment, and for AMOUNT ms. */
NAMED void look_up(struct thread *thread)
{
	pthread_mutex_lock(&table_lock);
	if (pthread_mutex_unlock(&table_lock))
		errx(1, "%s cannot unlock", thread->name);
}

NAMED void rehash_table(struct thread *thread)
{
	pthread_mutex_lock(&table_lock);
	compute(thread->amount);
	pthread_mutex_unlock(&table_lock);
}

/* Holds the mutex of look_up while it writes AMOUNT pages to the disk PATH, one by one. */
NAMED void flush_table(struct thread *thread)
{
	pthread_mutex_lock(&table_lock);
	for (long page = 0; page < thread->amount; page++)
		if (pwrite(thread->fd, thread->memory, PAGE, page * PAGE) < 0)
			err(1, "pwrite");
	pthread_mutex_unlock(&table_lock);
}

/* These two hold one rwlock: to read for a moment, and to write while asleep for AMOUNT ms. */
NAMED void read_setting(struct thread *thread)
{
	pthread_rwlock_rdlock(&settings_lock);
	if (pthread_rwlock_unlock(&settings_lock))
		errx(1, "%s cannot unlock", thread->name);
}

NAMED void reload_settings(struct thread *thread)
{
	pthread_rwlock_wrlock(&settings_lock);
	nap(thread->amount);
	pthread_rwlock_unlock(&settings_lock);
}

#endif
