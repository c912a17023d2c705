/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_DEVICE_H
#define RUBATO_KMOD_DEVICE_H

int rubato_device_register(void);
void rubato_device_unregister(void);

#endif
