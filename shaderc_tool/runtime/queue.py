"""How users give a device work."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from shaderc_tool.diagnostics.errors import UsageError
from shaderc_tool.runtime.job import Job
from shaderc_tool.runtime.prepared import Prepared
from shaderc_tool.runtime.stream import Stream


class Queue:
    def __init__(self, stream: Stream) -> None:
        self._stream = stream

    def dispatch(
        self,
        work: Prepared | Job,
        arrays: Mapping[str, Any] | None = None,
        params: Mapping[str, Any] | None = None,
    ) -> Job:
        """Queues one execution. `params` hold for it alone; the result has its arrays by name."""
        if isinstance(work, Job) and not arrays:
            job = work
        elif isinstance(work, Prepared):
            job = work.bind(arrays)
        else:
            raise UsageError("dispatch takes the result of device.prepare, or a job with no arrays")
        if job.stream is not self._stream:
            if job.stream is None:
                raise UsageError("this job's program, or one of its arrays, was released")
            raise UsageError("this program was prepared on another device")
        job.submit(params)
        return job

    def flush(self) -> None:
        """Has the device start on what is queued."""
        self._stream.flush()

    def wait(self) -> None:
        """Returns when all that is queued is done."""
        self._stream.wait()
