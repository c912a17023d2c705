/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_MARK_H
#define RUBATO_KMOD_MARK_H

#include <linux/fs.h>

/* A program's text, whose first byte may make it begin or end a span. */
void rubato_mark_written(const char *text);
ssize_t rubato_mark_write(struct file *file, const char __user *text, size_t size, loff_t *offset);

#endif
