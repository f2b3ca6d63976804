"""Which runs may be resumed. `test_faults.py` resumes real searches."""

import json
import sys
import time
from subprocess import PIPE

import pytest

from ratinglab import RatinglabError
from ratinglab.tracking import heartbeat
from ratinglab.tracking.runs import Run, identity_tag, resumable_run
from tests.processes import background, wait_until

SAME = {"model": "mf"}


def running(store, identity=SAME, **beat):
    tags = identity_tag(identity)
    if beat:
        here = {"host": heartbeat.socket.gethostname(), "time": time.time()}
        tags[heartbeat.HEARTBEAT] = json.dumps(here | beat)
    return Run(store, store.create_run("0", tags=tags).info.run_id, "0")


def test_a_key_on_either_side_alone_is_a_difference(store):
    with pytest.raises(RatinglabError, match="that run has metric=mae, not its default"):
        running(store, SAME | {"metric": "mae"}).reopen(SAME)
    with pytest.raises(RatinglabError, match="that run has metric=its default, not mae"):
        running(store).reopen(SAME | {"metric": "mae"})


def test_a_run_is_refused_while_its_process_lives(store):
    with background(
        sys.executable, "-c", "print(flush=True); input()", stdin=PIPE, stdout=PIPE
    ) as p:
        p.stdout.readline()
        run = running(store, pid=p.pid)
        with pytest.raises(RatinglabError, match=f"still going, in process {p.pid} on"):
            run.reopen(SAME)
        running(store, pid=p.pid, time=time.time() - 3600).reopen(SAME)  # an inherited number
    run.reopen(SAME)


def test_a_run_of_this_process_is_refused_and_keeps_beating(store, monkeypatch):
    monkeypatch.setattr(heartbeat, "BEAT_SECONDS", 0.05)
    with resumable_run(store, SAME, None) as run:
        first = run.fetch().data.tags[heartbeat.HEARTBEAT]
        wait_until(lambda: run.fetch().data.tags[heartbeat.HEARTBEAT] != first, 20)
        with pytest.raises(RatinglabError, match="still going"), resumable_run(store, SAME, run.id):
            pass
        assert run.fetch().info.status == "RUNNING"


def test_a_run_on_another_machine_is_refused_until_it_falls_silent(store):
    with pytest.raises(RatinglabError, match=r"process 7 on far\. If that has died, try again in"):
        running(store, host="far", pid=7).reopen(SAME)
    running(store, host="far", pid=7, time=time.time() - 61).reopen(SAME)
