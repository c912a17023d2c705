# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Each of sqlite's commits waits for a disk that takes 15 ms.
# victim: sqlite3
# cause: block
# needs: sqlite3

slow_disk 15 memory_backed=1
# With no journal, no thread of the file system stands between sqlite and the disk.
mkfs.ext4 -q -O ^has_journal -E nodiscard,lazy_itable_init=0 -N 64 -b 4096 /dev/nullb0 16M
mount /dev/nullb0 /mnt
sqlite3 /mnt/orders.db 'create table orders(item)'
printf 'insert into orders values(%d);\n' {1..10} >orders.sql
record timed sqlite3 /mnt/orders.db '.read orders.sql'
prove 'its waits, in s' "$(waited)" '>' 0.7
