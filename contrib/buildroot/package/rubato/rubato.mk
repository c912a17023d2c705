# SPDX-License-Identifier: MIT
# Builds the checkout that holds this file.
RUBATO_SITE = $(BR2_EXTERNAL_RUBATO_PATH)/../..
RUBATO_SITE_METHOD = local
RUBATO_OVERRIDE_SRCDIR_RSYNC_EXCLUSIONS = --exclude /build --exclude '/build-*'
RUBATO_LICENSE = MIT, GPL-2.0 (kernel module)
RUBATO_LICENSE_FILES = LICENSES/MIT.txt LICENSES/GPL-2.0-only.txt
RUBATO_INSTALL_STAGING = YES
RUBATO_DEPENDENCIES = host-pkgconf inih json-c libbsd libtraceevent liburcu

# Buildroot builds the module itself. Meson reads syscall numbers from the toolchain's headers.
RUBATO_CONF_OPTS = -Dauto_features=disabled -Dkmod=disabled -Doptimization=s
RUBATO_MODULE_SUBDIRS = kmod
RUBATO_MODULE_MAKE_OPTS = KCFLAGS=-I$(@D) RUBATO_GENERATED=n

ifeq ($(BR2_PACKAGE_RUBATO_ANALYSIS),y)
RUBATO_CONF_OPTS += -Danalysis=enabled
endif

# elfutils brings zlib, by which a debug link's checksum is checked. Buildroot's has no debuginfod.
ifeq ($(BR2_PACKAGE_ELFUTILS),y)
RUBATO_CONF_OPTS += -Delf=enabled -Ddw=enabled -Dzlib=enabled
RUBATO_DEPENDENCIES += elfutils zlib
endif

ifeq ($(BR2_PACKAGE_XZ),y)
RUBATO_CONF_OPTS += -Dlzma=enabled
RUBATO_DEPENDENCIES += xz
endif

# libiberty is a static library, so a part of it becomes a part of the programs.
ifeq ($(BR2_PACKAGE_BINUTILS),y)
RUBATO_CONF_OPTS += -Diberty=enabled
RUBATO_DEPENDENCIES += binutils
RUBATO_LICENSE += , LGPL-2.1+ (libiberty)
endif

ifeq ($(BR2_PACKAGE_ZSTD),y)
RUBATO_CONF_OPTS += -Dzstd=enabled
RUBATO_DEPENDENCIES += zstd
endif

ifeq ($(BR2_PACKAGE_RUBATO_ANALYSIS)$(BR2_PACKAGE_SQLITE),yy)
RUBATO_CONF_OPTS += -Dsqlite=enabled
RUBATO_DEPENDENCIES += sqlite
ifeq ($(BR2_PACKAGE_LIBEDIT),y)
RUBATO_CONF_OPTS += -Dedit=enabled
RUBATO_DEPENDENCIES += libedit
endif
endif

ifeq ($(BR2_PACKAGE_RUBATO_ANALYSIS)$(BR2_PACKAGE_LIBMICROHTTPD),yy)
RUBATO_CONF_OPTS += -Dmicrohttpd=enabled
RUBATO_DEPENDENCIES += libmicrohttpd
endif

ifeq ($(BR2_PACKAGE_RUBATO_ANALYSIS)$(BR2_PACKAGE_NCURSES_WCHAR),yy)
RUBATO_CONF_OPTS += -Dncurses=enabled
RUBATO_DEPENDENCIES += ncurses
endif

ifeq ($(BR2_INIT_SYSTEMD),y)
RUBATO_CONF_OPTS += -Dsystemd=enabled
RUBATO_DEPENDENCIES += systemd
endif

# FTRACE_SYSCALLS brings event tracing with it.
define RUBATO_LINUX_CONFIG_FIXUPS
	$(call KCONFIG_ENABLE_OPT,CONFIG_FTRACE)
	$(call KCONFIG_ENABLE_OPT,CONFIG_FTRACE_SYSCALLS)
	$(call KCONFIG_ENABLE_OPT,CONFIG_PERF_EVENTS)
	$(call KCONFIG_ENABLE_OPT,CONFIG_INOTIFY_USER)
endef

# First, so that meson finds a configuration and does not add the one for servers.
define RUBATO_INSTALL_CONFIG
	$(INSTALL) -D -m 0644 $(@D)/contrib/handheld.conf $(TARGET_DIR)/etc/rubato/handheld.conf
endef
RUBATO_PRE_INSTALL_TARGET_HOOKS += RUBATO_INSTALL_CONFIG

define RUBATO_INSTALL_INIT_SYSV
	$(INSTALL) -D -m 0755 $(@D)/contrib/init/rubatod $(TARGET_DIR)/etc/init.d/S15rubatod
endef

define RUBATO_USERS
	- - tracing -1 * - - - May use rubatod
endef

$(eval $(kernel-module))
$(eval $(meson-package))
