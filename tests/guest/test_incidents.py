# SPDX-License-Identifier: MIT
"""Each script of incidents/: the first finding is what was planted, and a healthy run has none."""
import pytest

from incidents import CORPUS, MACHINES, recording, scoring

pytestmark = pytest.mark.stock_kernel


def is_quick(incident, recorder):
    return incident.speed == "quick" and recorder == "module"


def played_on(machine):
    """The harness builds rubato and workload beforehand, since they are named here."""
    cases = [pytest.param(incident, recorder, id=f"{incident.name}-{recorder}",
                          marks=[] if is_quick(incident, recorder) else [pytest.mark.slow])
             for incident in CORPUS if incident.machine == machine
             for recorder in recording.RECORDERS]

    @pytest.mark.machine(**MACHINES[machine])
    @pytest.mark.parametrize("incident, recorder", cases)
    def test(guest, host, incident, recorder):
        recording.record(guest, incident, recording.prepare(incident, recorder), recorder)
        score = scoring.score(incident, guest.dir, host.bin / "rubato")
        assert not score.misses, str(score)

    return test


test_on_two_cpus = played_on("two-cpus")
test_on_one_cpu = played_on("one-cpu")
test_in_real_time = played_on("real-time")
