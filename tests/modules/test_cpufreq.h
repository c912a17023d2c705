/* SPDX-License-Identifier: GPL-2.0-only */
/* The simulated hardware of test_cpufreq.ko. Other test modules reach it with symbol_get(). */
#ifndef RUBATO_TEST_CPUFREQ_H
#define RUBATO_TEST_CPUFREQ_H

#define TEST_CPUFREQ_MAX_KHZ 1800000

/*
 * Tells `watcher` every CPU's real frequency: now, and then at the instant of each change, with
 * IRQs off. NULL ends that.
 */
void test_cpufreq_watch(void (*watcher)(unsigned int cpu, unsigned int khz));

#endif
