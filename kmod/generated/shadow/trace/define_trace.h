/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Takes the place of the kernel's file for events.c. That defines CREATE_TRACE_POINTS to get the
 * helpers that some headers keep under it, and wants none of the tracepoints.
 */
