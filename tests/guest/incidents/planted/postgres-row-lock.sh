# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# An update waits for its backend, which waits for a row that another backend holds as it computes.
# victim: psql
# cause: running
# culprit: postgres
# report: --comm psql
# needs: postgres psql

start_postgres -c log_lock_waits=on -c deadlock_timeout=600ms
psql -qc "create table accounts as select 1 as balance" -c "
	create procedure audit(length interval) language plpgsql as \$\$ begin
		update accounts set balance = 2;
		while clock_timestamp() < now() + length loop end loop;
	end \$\$" -c "call audit('10 ms')"
# Both connect beforehand, as from a pool.
alias_of psql auditor
mkfifo audit update
auditor -qAt <audit >auditor.log &
psql -qAt <update >>output &
exec 3>audit 4>update
echo 'select pg_backend_pid();' >&3
echo "update accounts set balance = 1; select 'ready';" >&4
await test -s auditor.log
await grep -q ready output
identify culprit "$(<auditor.log)"
scene() {
	echo "call audit('1.5 s');" >&3
	sleep 0.2
	printf '%s\n' '\timing on' 'update accounts set balance = 3;' '\q' >&4
	sleep 1.6
}
record scene
prove "the update's time, in ms" "$(value Time)" '>' 900
prove 'waits for a lock' "$(grep -c 'acquired ShareLock' postgres.log)" '>' 0
