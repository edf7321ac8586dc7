"""A real Dask scheduler and its workers, as processes that listen on loopback only."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import time

from plantloop.fmu.storage import cache_folder

_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
PATIENCE_SECONDS = 600  # never reached, unless something is broken


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


@contextlib.contextmanager
def cluster(folder, environments):
    """Yield the address and a worker for each environment, in a folder and a cache of its own.

    Only the compiled kernel is copied into those caches, since it takes long and is no study's.
    """
    import distributed

    with contextlib.ExitStack() as stack:

        def start(name, arguments, environment):
            home = folder / name
            home.mkdir()
            log = stack.enter_context((home / "log.txt").open("w"))
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", *arguments, *_LOOPBACK],
                cwd=home,
                env={**os.environ, "PLANTLOOP_CACHE": str(home / "cache"), **environment},
                stdout=log,
                stderr=log,
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        file = folder / "scheduler.json"
        scheduler = start("scheduler", ["scheduler", "--port", "0", "--scheduler-file", file], {})
        wait_until(lambda: _address(file) or scheduler.poll() is not None)
        address, workers = _address(file), []
        for number, environment in enumerate(environments):
            name = f"worker{number}"
            keys = ["--no-nanny", "--nthreads", "1", "--local-directory", "scratch"]
            temporary = {"TMPDIR": str(folder / name), **environment}
            workers.append(start(name, ["worker", address, *keys], temporary))
            shutil.copytree(cache_folder() / "kernel", folder / name / "cache" / "kernel")
        with distributed.Client(address, timeout=PATIENCE_SECONDS, set_as_default=False) as client:
            client.wait_for_workers(len(workers), timeout=PATIENCE_SECONDS)
        yield address, workers


def _address(file):
    with contextlib.suppress(OSError, ValueError):
        return json.loads(file.read_text())["address"]
    return None
