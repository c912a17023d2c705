# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# A client waits on nginx, which waits on a Unix socket for a backend that sleeps in each request.
# victim: ab
# cause: sleeping
# culprit: backend
# report: --comm ab
# needs: nginx ab python3

start_proxy 0.15
record ab -n 8 "${url:?}"
prove 'good answers' "$(grep -c '" 200 ' nginx/access.log)" '>=' 8
prove 'the time of all requests, in s' "$(value 'Time taken for tests')" '>' 1.1
