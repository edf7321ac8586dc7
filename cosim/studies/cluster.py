"""Workers on a Dask cluster. Each of its threads supervises one child, as a local worker does."""

import contextlib
import importlib.metadata
import multiprocessing
import queue
import shutil
import threading
import time
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from dataclasses import replace
from pathlib import Path
from typing import Any

import cloudpickle
import distributed

from plantloop.fmu.errors import InputError, SimulationError
from plantloop.fmu.modelica import build
from plantloop.fmu.storage import atomic, cached
from plantloop.studies.batch import Answer, Batch, Case, Study
from plantloop.studies.files import Needs, absolute
from plantloop.studies.mirror import Mirror, without_home
from plantloop.studies.worker import Worker

MOST_BYTES = 2**31
_CONNECT_SECONDS = 3
_WORKERLESS_SECONDS = 60
_COUNT_SECONDS = 2.0  # for how long the number of workers is taken as known
_LEAST_BATCH_SECONDS = 0.5
_TASKS_A_SECOND = 50  # far fewer than a scheduler can handle


class ClusterWorkers:
    def __init__(self, study: Study, address: str, send: Sequence[Path]) -> None:
        scenario = study.scenario.replace(folder=absolute(study.scenario.folder))
        self._study = replace(study, scenario=without_home(scenario))
        self._needs = Needs(self._study, send)
        self._pickled = _pickled(self._study)
        self._address, self._client = address, _connect(address)
        self._name = f"plantloop-{uuid.uuid4().hex}"
        self._plugins: list[str] = []
        self._sent: set[object] = set()
        self._bytes = 0
        self._done: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._count, self._counted, self._manned = 1, 0.0, time.monotonic()

    @property
    def batch_seconds(self) -> float:
        return max(_LEAST_BATCH_SECONDS, self._count / _TASKS_A_SECOND)

    def count(self) -> int:
        now = time.monotonic()
        if now - self._counted > _COUNT_SECONDS:
            with self._talking():
                threads = sum(self._client.nthreads().values())
            self._count, self._counted = max(threads, 1), now
            self._manned = now if threads else self._manned
            if now - self._manned > _WORKERLESS_SECONDS:
                raise SimulationError(
                    f"The scheduler at {self._address} has had no worker for a minute. "
                    f"Start some with: dask worker {self._address}"
                )
        return self._count

    def provide(self, cases: Iterable[Case]) -> None:
        self._manned = time.monotonic()
        needs = self._needs
        needs.add_cases(cases)
        files = {file: self._read(file) for file in needs.files if file not in self._sent}
        if self._plugins and not files:
            return
        built = {}
        for source in needs.models.keys() - self._sent:
            with contextlib.suppress(InputError):  # its cases will say so
                fmu = build(source, parameters=needs.models[source]).fmu
                built[fmu.name] = self._read(fmu)
        self._sent.update(files, needs.models)
        mirror = Mirror(Path(), Path.cwd(), [*needs.libraries], [*needs.import_roots])
        parcel = _Parcel(self._name, self._pickled, self._study.timeout, mirror, files, built)
        self._plugins.append(f"{self._name}-{len(self._plugins)}")
        try:
            self._client.register_plugin(parcel, name=self._plugins[-1])
        except Exception as error:
            raise InputError(
                f"The workers of {self._address} cannot take the study: {error} "
                f"Each needs plantloop {parcel.version}, and the Python of this machine."
            ) from error

    def submit(self, batch: Batch) -> Any:
        pickled = _pickled(batch._replace(cases=without_home(list(batch.cases))))
        with self._talking():
            future = self._client.submit(run_cases, self._plugins[-1], pickled, pure=False)
        future.add_done_callback(self._done.put)
        return future

    def wait(self, pending: Collection[Any], seconds: float) -> Iterable[Any]:
        with contextlib.suppress(queue.Empty):
            if (future := self._done.get(timeout=seconds)) in pending:
                return [future]
        return []

    def answer(self, future: Any) -> Answer | None:
        # A result is lost with the worker that holds it; waiting for it anew could take for ever.
        with self._talking(), contextlib.suppress(distributed.KilledWorker, TimeoutError):
            answer: Answer = future.result(timeout=_WORKERLESS_SECONDS)
            return answer
        return None

    def close(self) -> None:
        with contextlib.closing(self._client), contextlib.suppress(Exception):
            for name in self._plugins if self._client.status == "running" else ():
                self._client.unregister_worker_plugin(name)

    def _read(self, file: Path) -> bytes:
        try:
            self._bytes += file.stat().st_size
            if self._bytes > MOST_BYTES:
                raise InputError(f"With {file}, the files to send are over {MOST_BYTES >> 30} GB.")
            return file.read_bytes()
        except OSError as error:
            raise InputError(f"Cannot read {file}: {error.strerror}.") from error

    @contextlib.contextmanager
    def _talking(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if self._client.status == "running" and not isinstance(error, OSError | CancelledError):
                raise SimulationError(f"A worker of {self._address} failed: {error!r}") from error
            raise SimulationError(f"The scheduler at {self._address} is gone.") from error


def _connect(address: str) -> distributed.Client:
    try:
        if not address.strip():  # Dask would start a cluster of its own
            raise ValueError
        return distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, OverflowError, RuntimeError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address!r}. Start one with `dask scheduler`, "
            "and give the address that it prints, as tcp://127.0.0.1:8786."
        ) from error


def _pickled(thing: object) -> bytes:
    try:
        return bytes(cloudpickle.dumps(thing))
    except Exception as error:
        raise InputError(
            f"The study cannot be sent to the workers: {error}. "
            'Name the controller by its file, as python = "mine.py:Damper".'
        ) from error


class _Parcel(distributed.WorkerPlugin):
    """A study and its files. The scheduler hands it once to each worker, also to late ones."""

    def __init__(
        self,
        folder: str,
        study: bytes,
        timeout: float | None,
        mirror: Mirror,
        files: Mapping[Path, bytes],
        built: Mapping[str, bytes],
    ) -> None:
        self.version = importlib.metadata.version("plantloop")
        self._folder, self._study, self._timeout, self._mirror = folder, study, timeout, mirror
        self._files, self._built = files, built
        self._workers: dict[int, Worker] = {}

    def setup(self, worker: distributed.Worker) -> None:
        if (version := importlib.metadata.version("plantloop")) != self.version:
            raise RuntimeError(f"One has plantloop {version}.")
        # Dask marks its workers as daemons, which multiprocessing allows no children.
        multiprocessing.current_process().daemon = False
        root = Path(worker.local_directory).resolve() / self._folder
        self._mirror = replace(self._mirror, root=root)
        for path, content in self._files.items():
            with atomic(self._mirror.of(path)) as draft:
                draft.write_bytes(content)
        for name, content in self._built.items():
            cached("modelica", name, lambda path, content=content: path.write_bytes(content))  # type: ignore[misc]
        self._files, self._built = {}, {}

    def teardown(self, worker: distributed.Worker) -> None:
        for each in list(self._workers.values()):
            each.dismiss()
        shutil.rmtree(self._mirror.root, ignore_errors=True)

    def worker(self) -> Worker:
        """Return the worker of this thread. A process with threads must not fork."""
        thread = threading.get_ident()
        if thread not in self._workers:
            self._workers[thread] = Worker(self._study, self._timeout, "spawn", self._mirror)
        return self._workers[thread]


def run_cases(plugin: str, batch: bytes) -> Answer | None:
    parcel = distributed.get_worker().plugins.get(plugin)
    return parcel.worker().run(batch) if isinstance(parcel, _Parcel) else None
