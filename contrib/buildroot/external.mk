# SPDX-License-Identifier: MIT
include $(BR2_EXTERNAL_RUBATO_PATH)/package/rubato/rubato.mk
