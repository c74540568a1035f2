"""A second Python process for long native calls, which can be killed as a thread cannot.

An abandoned thread would not do: OpenBLAS deadlocks if the process exits under it, and the HiGHS
of older SciPy releases never lets go of the GIL.
"""

import atexit
import os
import pickle
import queue
import subprocess
import sys
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from typing import IO, TypeVar, cast

import cloudpickle
import numpy as np

Result = TypeVar("Result")

_SECONDS_BETWEEN_LOOKS = 0.1
# Ctrl-C in a terminal reaches both processes, and it is the caller's to act on.
_PROGRAM = (
    "import signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); sys.path[:] = sys.argv[1:]; "
    f"from {__name__} import serve; serve()"
)
# By the id of the process that started it, so that a fork starts its own.
_idle: dict[int, "subprocess.Popen[bytes]"] = {}


def run(call: Callable[[], Result]) -> Result:
    """Make the call in the worker. Any exception while waiting, such as Ctrl-C, kills it."""
    worker = _idle.pop(os.getpid(), None) or _start()
    if worker.poll() is not None:  # Something killed it while it was idle.
        _stop(worker)
        worker = _start()
    # On a thread, because a read from a pipe ignores Ctrl-C on Windows.
    with ThreadPoolExecutor(1) as messenger:
        try:
            reply = messenger.submit(_exchange, worker, (call, np.geterr()))
            while not wait([reply], _SECONDS_BETWEEN_LOOKS).done:
                pass
            result, failure, raised_warnings = reply.result()
        except BaseException:
            _stop(worker)
            raise
    _idle[os.getpid()] = worker
    for warning in raised_warnings:
        warnings.warn(warning, stacklevel=3)
    if failure is not None:
        raise failure
    return cast(Result, result)


def serve() -> None:
    """The worker's life: answer each request, until the caller goes away."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # SuperLU prints.
    requests: queue.SimpleQueue[_Request] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                requests.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        pickle.dump(_answer(*requests.get()), replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()


_Request = tuple[Callable[[], object], dict[str, str]]
_Reply = tuple[object, Exception | None, list[Warning | str]]


def _answer(call: Callable[[], object], on_float_errors: dict[str, str]) -> _Reply:
    result, failure = None, None
    with warnings.catch_warnings(record=True, action="always") as raised:
        try:
            with np.errstate(**on_float_errors):  # type: ignore[arg-type]
                result = call()
        except Exception as error:
            failure = error
    return result, failure, [each.message for each in raised or ()]


def _exchange(worker: "subprocess.Popen[bytes]", request: object) -> _Reply:
    requests, replies = cast(IO[bytes], worker.stdin), cast(IO[bytes], worker.stdout)
    try:
        cloudpickle.dump(request, requests, pickle.HIGHEST_PROTOCOL)
        requests.flush()
        return pickle.load(replies)
    except (EOFError, OSError, pickle.UnpicklingError) as error:
        raise MemoryError("the worker process died, most likely for lack of memory") from error


def _start() -> "subprocess.Popen[bytes]":
    command = [sys.executable, "-P", "-c", _PROGRAM, *map(str, sys.path)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def _stop(worker: "subprocess.Popen[bytes]") -> None:
    with suppress(OSError), worker:
        worker.kill()


@atexit.register
def _stop_idle() -> None:
    if worker := _idle.pop(os.getpid(), None):
        _stop(worker)
