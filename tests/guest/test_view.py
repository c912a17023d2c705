# SPDX-License-Identifier: MIT
"""`rubato view` on a trace that the daemon runs."""
import pytest


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["discard", "overwrite"])
def test_it_follows_a_trace_until_that_stops(daemon, guest, mode):
    guest.run(f"""
        ip link set lo up
        rubato start log -e sched_process_exec --mode {mode} -o /tmp/log
        rubato mark one
        exec 4< <(exec rubato view log 2>/tmp/said)
        server=$!
        IFS=/ read -r -u 4 _ _ place secret
        ask() {{
            exec 3<>/dev/tcp/${{place/://}}
            printf 'GET /%s/%s HTTP/1.0\\r\\nHost: %s\\r\\n\\r\\n' $secret "$1" $place >&3
            cat <&3
        }}
        # As a page does, it asks for the outline again and again.
        await() {{
            until [[ $(ask 'outline?stamp=0'; ask "$marks") == *$1* ]]; do sleep 0.2; done
        }}
        marks='slices?tracks=marks&from=0&to=1000000000000&grain=0'
        await '"follows":true*"one"'
        rubato mark two
        await '"one"*"two"'
        rubato stop log
        await '"follows":false*"one"*"two"'
        grep -q 'no longer following' /tmp/said
        kill $server; wait $server""", timeout=180)
