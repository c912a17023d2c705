# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# A firewall drops every eighth request on its way to nginx, and TCP sends each of those again.
# victim: ab
# cause: network
# needs: nginx ab nft

start_nginx
nft -f - <<'END'
table ip lossy {
	chain input {
		type filter hook input priority 0
		tcp dport 8080 ip length > 100 numgen inc mod 8 == 7 counter drop
	}
}
END
undo nft flush ruleset
record ab -k -n 45 "${url:?}"
nft list ruleset >rules
prove 'packets dropped' "$(value packets rules)" '>=' 5
prove 'the time of all requests, in s' "$(value 'Time taken for tests')" '>' 1
