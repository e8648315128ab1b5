"""How far healthy hosts and cards may differ. `fleet`, `diff` and `judge` draw the same lines."""

from datetime import UTC, datetime

DAY = 86400
STALE_SECONDS = 30 * DAY

_MEMORY_MARGIN = 0.05
_SPEED_MARGIN = 0.2
# These depend on what the host is doing, and on the NUMA node that the process happened to run on.
_WIDER_MARGINS = {"launch_us": 1.0, "upload_gbps": 0.4, "download_gbps": 0.4}


def healthy_memory(usual: float) -> tuple[float, float]:
    """The least and the most that count as the same size."""
    return usual * (1 - _MEMORY_MARGIN), usual / (1 - _MEMORY_MARGIN)


def is_less_memory(size: float, usual: float) -> bool:
    return size < healthy_memory(usual)[0]


def is_a_time(metric: str) -> bool:
    return metric.endswith("_us")


def worst_healthy(metric: str, usual: float) -> float:
    margin = _WIDER_MARGINS.get(metric, _SPEED_MARGIN)
    return usual * (1 + margin if is_a_time(metric) else 1 - margin)


def fewest_figures(metric: str) -> int:
    """How many figures it takes to call one slow. Launch times vary more than the others."""
    return 3 if metric == "launch_us" else 2


def is_slow(metric: str, value: float, usual: float) -> bool:
    limit = worst_healthy(metric, usual)
    return value > limit if is_a_time(metric) else value < limit


def gap(value: float, usual: float) -> str:
    return f"{abs(value / usual - 1):.0%} {'below' if value < usual else 'above'}"


def seconds_of(date: str | None) -> float | None:
    """Since 1970. None for what is no date."""
    try:
        moment = datetime.fromisoformat(date or "")
    except ValueError:
        return None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
