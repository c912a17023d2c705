# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Readers wait for an rwlock, whose writer sleeps while it holds it.
# victim: reader
# cause: lock
# culprit: reloader
# function: reload_settings

record workload 1.4 reader:read_setting:0:5{,,} reloader:reload_settings:120:150
prove "a reader's waits, in ms" "$(value reader.waited_ms)" '>' 450
