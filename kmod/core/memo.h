/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Remembers the answer to a question about a task, such as whether its name matches a glob.
 *
 * A memo holds an answer, and the sum of that answer and the task's key. The key changes with
 * anything that can be asked, so nothing ever has to be invalidated. And no access needs ordering:
 * if a race leaves or shows the halves of two memos, the sum fits only if their answers are equal.
 */
#ifndef RUBATO_KMOD_MEMO_H
#define RUBATO_KMOD_MEMO_H

#include <linux/cgroup.h>
#include <linux/hash.h>

#include "kmod/core/small.h"
#include "kmod/core/ring.h"

/* All of these run in any context, with preemption off. */

/*
 * `question` is any large odd number, which tells apart those that share a memo. The cgroup's id
 * goes in because a memo lasts long enough for the address of a set of cgroups to come round again.
 */
static rubato_speed_inline u64 rubato_memo_key_for(const struct task_struct *task, u64 question)
{
	u64 key = question;

#ifdef CONFIG_CGROUPS
	key *= cgroup_id(rcu_dereference_raw(task->cgroups)->dfl_cgrp);
#endif
	key += rubato_host_task_key(task);
	/* Finishes it here, before the task is examined and while registers are free. */
	OPTIMIZER_HIDE_VAR(key);
	barrier();
	return key;
}

/* For a memo that no other question shares. */
#define RUBATO_SOLE_QUESTION GOLDEN_RATIO_32

static __always_inline u64 rubato_memo_key(const struct task_struct *task)
{
	return rubato_memo_key_for(task, RUBATO_SOLE_QUESTION);
}

/* A task's place among a question's RUBATO_MEMOS on this CPU. */
static __always_inline struct rubato_memo *rubato_memo_of(struct rubato_memo __percpu *memos,
							  const struct task_struct *task)
{
	return raw_cpu_ptr(memos) + (u32)task->pid % RUBATO_MEMOS;
}

static __always_inline bool rubato_memo_recall(const struct rubato_memo *memo, u64 key, u64 *answer)
{
	*answer = READ_ONCE(memo->answer);
	return likely(READ_ONCE(memo->sum) == key + *answer);
}

/* The key is from before the task was examined. If the task has changed since, nothing is kept. */
static inline u64 rubato_memo_keep(struct rubato_memo *memo, const struct task_struct *task,
				   u64 question, u64 key, u64 answer)
{
	smp_rmb();
	if (!task || rubato_memo_key_for(task, question) != key)
		return answer;
	WRITE_ONCE(memo->answer, answer);
	WRITE_ONCE(memo->sum, key + answer);
	return answer;
}

#endif
