# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# A client that stays connected sends PostgreSQL a small update every 40 ms.
# needs: postgres psql
# machine: one-cpu

start_postgres
mkfifo queries
psql -qAt <queries >answers &
exec 3>queries
echo "create table visits as select 0 as n; update visits set n = n + 0; select 'ready';" >&3
await grep -q ready answers
scene() {
	settle
	printf '%s\n' '\timing on' >&3
	for _ in {1..30}; do
		echo 'update visits set n = n + 1;' >&3
		sleep 0.04
	done
}
record scene
prove 'updates' "$(psql -Atc 'select n from visits')" == 30
prove 'the longest, in ms' "$(awk '/^Time/ { print $2 }' answers | sort -n | tail -n 1)" '<' 8
