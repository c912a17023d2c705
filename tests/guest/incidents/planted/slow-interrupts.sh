# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# A driver's interrupt handler takes 40 ms, again and again, on the CPU of a busy task.
# victim: renderer
# cause: interrupt
# needs: long_irq

cat >device <<'END'
for _ in {1..14}; do
	sleep 0.05
	echo 40 >/sys/module/long_irq/parameters/ms
done
END
scene() {
	taskset -c 0 bash device &
	workload 1.5 renderer:crunch:2:0
	wait
}
pool_cpu=0 record scene
prove 'its rounds of 2 ms, in 1.5 s' "$(value renderer.rounds)" '<' 520
