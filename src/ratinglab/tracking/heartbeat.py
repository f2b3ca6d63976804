"""Telling a run that is being worked on from one whose process was killed. Both are RUNNING."""

import json
import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psutil
from mlflow import MlflowClient

HEARTBEAT = "ratinglab.heartbeat"
BEAT_SECONDS = 15.0
SILENCE_SECONDS = 60.0  # four missed beats: the process on another machine is taken for dead

_running_here: set[str] = set()


def beat(client: MlflowClient, run_id: str) -> None:
    """Note on the run that this process is working on it now."""
    process = {"host": socket.gethostname(), "pid": os.getpid(), "time": time.time()}
    client.set_tag(run_id, HEARTBEAT, json.dumps(process))


@contextmanager
def heartbeat(client: MlflowClient, run_id: str) -> Iterator[None]:
    """Keep beating during the block."""
    ended = threading.Event()

    def keep_beating() -> None:
        while not ended.wait(BEAT_SECONDS):
            with suppress(Exception):  # the run's own writes report a failing store
                beat(client, run_id)

    beat(client, run_id)
    threading.Thread(target=keep_beating, daemon=True).start()
    _running_here.add(run_id)
    try:
        yield
    finally:
        _running_here.discard(run_id)
        ended.set()


def live_process(record: Any) -> str | None:
    """The process that is still working on this run, in words."""
    if record.info.status != "RUNNING" or HEARTBEAT not in record.data.tags:
        return None
    last = json.loads(record.data.tags[HEARTBEAT])
    name = f"process {last['pid']} on {last['host']}"
    if last["host"] != socket.gethostname():
        left = last["time"] + SILENCE_SECONDS - time.time()
        return f"{name}. If that has died, try again in {left:.0f} s" if left > 0 else None
    if last["pid"] == os.getpid():
        return name if record.info.run_id in _running_here else None
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(last["pid"])
        # A process that started after the last beat has only inherited the number.
        if process.status() != psutil.STATUS_ZOMBIE and process.create_time() < last["time"]:
            return name
    return None
