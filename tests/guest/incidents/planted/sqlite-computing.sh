# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# A query is slow only because it has much to compute.
# victim: sqlite3
# cause: running
# report: --comm sqlite3
# needs: sqlite3

sqlite3 :memory: 'select 1' >/dev/null
record timed sqlite3 :memory: '
	with recursive n(i) as (select 1 union all select i + 1 from n limit 600000)
	select sum(i % 7) from n'
prove 'its time computing, in s' "$(value user)" '>' 0.8
prove 'its waits, in s' "$(waited)" '<' 0.3
