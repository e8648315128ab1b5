"""The time that a job should take on a device, from its measured figures."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from probecore._judge.figures import BUSY, CACHED, FLOOR, MEANINGS, MERGED
from probecore._model.inventory import Device
from probecore._model.measuring import Measurement
from probecore._model.ranking import Choice
from probecore._model.verdict import Verdict
from probecore._model.words import human_duration
from probecore._select.dtypes import USUAL_DTYPES, metric_for, share_reached, stand_in_words
from probecore._select.sizes import number_of, size_of

_TELLING_FLAGS = (BUSY, FLOOR, CACHED)


class Job(NamedTuple):
    flops: float
    bytes_moved: float
    bytes_transferred: float
    launches: float
    dtype: str
    has_a_size: bool = True

    def of_type(self, dtype: str) -> "Job":
        """A plugin that brings a type of its own may measure nothing else."""
        moves_nothing = not self.has_a_size and dtype not in USUAL_DTYPES
        return self._replace(dtype=dtype, bytes_moved=0 if moves_nothing else self.bytes_moved)


def job_of(
    flops: float | None,
    bytes_moved: float | str | None,
    bytes_transferred: float | str | None,
    launches: int,
    dtype: str,
) -> Job:
    """With no size given, the job is a large one."""
    has_a_size = not (flops is None and bytes_moved is None and bytes_transferred is None)
    if not has_a_size:
        flops, bytes_moved = 1e12, 1e10
    return Job(
        number_of("flops", flops or 0),
        size_of("bytes_moved", 0 if bytes_moved is None else bytes_moved).bytes,
        size_of("bytes_transferred", 0 if bytes_transferred is None else bytes_transferred).bytes,
        number_of("launches", launches),
        dtype,
        has_a_size,
    )


def predict(
    job: Job, device: Device, verdict: Verdict, figures: Mapping[str, Measurement]
) -> Choice:
    """Arithmetic and memory overlap, as on a roofline. Launches and transfers come on top."""
    if any(MERGED in figure.flags for figure in figures.values()):
        reason = "not measured: the stored figures may be those of another model with its id"
        return Choice(device=device, verdict=verdict, reason=reason)
    lacking: list[str] = []
    used: dict[str, Measurement] = {}

    def rate(metric: str) -> float:
        if metric in figures and figures[metric].value > 0:
            used[metric] = figures[metric]
            return figures[metric].value
        lacking.append(metric)
        return math.inf

    def seconds(amount: float, metric: str) -> float:
        return amount / rate(metric) / 1e9 if amount else 0

    arithmetic = metric_for(job.dtype, device, figures)
    share = share_reached(job.dtype, arithmetic, device)
    transferred = 0 if device.kind == "cpu" else job.bytes_transferred / 2
    # A plugin that brings a type of its own need not time a launch too, but many launches matter.
    is_excused = job.dtype not in USUAL_DTYPES and job.flops > 0 and job.launches <= 1
    launches = 0 if is_excused and "launch_us" not in figures else job.launches
    parts = {
        "launch": launches * rate("launch_us") / 1e6 if launches else 0,
        "arithmetic": seconds(job.flops, arithmetic) / share,
        "memory": seconds(job.bytes_moved, "memory_gbps"),
        "transfer": seconds(transferred, "upload_gbps") + seconds(transferred, "download_gbps"),
    }
    if lacking:
        reason = f"no figure for {', '.join(lacking)}" if figures else "not measured"
        return Choice(device=device, verdict=verdict, reason=reason)
    total = parts["launch"] + max(parts["arithmetic"], parts["memory"]) + parts["transfer"]
    terms = ", ".join(f"{name} {human_duration(time)}" for name, time in parts.items() if time)
    words = [f"predicted {human_duration(total)}" + (f" ({terms})" if terms else "")]
    if job.flops and share < 1:
        words.append(f"a matmul is taken to reach {share:.0%} of {arithmetic}")
    if job.flops and (stand_in := stand_in_words(job.dtype, arithmetic, device.profile, figures)):
        words.append(stand_in)
    if launches != job.launches:
        words.append("launches are not measured, so it is a floor")
    for flag in _TELLING_FLAGS:
        if flagged := [metric for metric, figure in used.items() if flag in figure.flags]:
            words.append(f"flagged {flag} in {', '.join(flagged)} ({MEANINGS[flag]})")
    return Choice(device=device, verdict=verdict, seconds=total, reason="; ".join(words))
