"""The types of arithmetic, and which of a device's figures stands for each."""

from collections.abc import Iterable
from typing import NamedTuple

from probecore._judge.figures import Figures
from probecore._model.errors import InputError
from probecore._model.inventory import Device
from probecore._model.profile import DeviceProfile


class _Dtype(NamedTuple):
    wider: tuple[str, ...] = ()  # the types that do the same work where it has no figure
    units: tuple[str, ...] = ()  # the fields of a profile that would make it faster than those


_UNITS = {"supports_tensor_cores": "matrix", "supports_bf16": "bf16", "supports_f16": "f16"}
_MATRIX_UNITS = ("supports_tensor_cores",)
USUAL_DTYPES = {
    "f32": _Dtype(),
    "f64": _Dtype(),
    "matrix": _Dtype(("f32",), tuple(_UNITS)),
    "matrix_tf32": _Dtype(("f32",), _MATRIX_UNITS),
    "matrix_f64": _Dtype(("f64",), _MATRIX_UNITS),
    "matrix_fp8": _Dtype(("matrix", "f32"), tuple(_UNITS)),
    "matrix_int8": _Dtype(("matrix", "f32")),  # no profile rules out dot products of bytes
}

# Figures are ceilings, from data on the chip. This much of them is what a library's large matmul
# reaches: see "Predictions" in docs/reference/performance.md.
_SHARE_REACHED = {f"{name}_gflops": 0.85 for name in USUAL_DTYPES if name.startswith("matrix")}
_SHARE_REACHED["matrix_int8_gflops"] = 0.55
_SHARE_OF_PLAIN_ARITHMETIC = 0.75


def share_reached(dtype: str, metric: str, device: Device) -> float:
    if metric in _SHARE_REACHED:
        return _SHARE_REACHED[metric]
    is_a_matmul = f"{dtype}_gflops" in _SHARE_REACHED
    # A CPU's figures are those of a matmul already.
    return _SHARE_OF_PLAIN_ARITHMETIC if is_a_matmul and device.kind != "cpu" else 1


def needs_f64(dtype: str) -> bool:
    return dtype in ("f64", "matrix_f64")


def known_dtype(dtype: str, figures: Iterable[Figures]) -> str:
    """`int8` is short for `matrix_int8`, unless a plugin has measured a type of that name."""
    metrics = sorted({metric for measured in figures for metric in measured})
    others = (name.removesuffix("_gflops") for name in metrics if name.endswith("_gflops"))
    known = list(dict.fromkeys([*USUAL_DTYPES, *others]))
    if dtype in known:
        return dtype
    if f"matrix_{dtype}" in USUAL_DTYPES:
        return f"matrix_{dtype}"
    advice = "A plugin's own type counts once `probecore judge` has measured it"
    if dtype in ("f16", "bf16"):
        advice = "Products of 16-bit numbers are `matrix`"
    raise InputError(f"dtype must be one of {', '.join(known)}, not {dtype!r}. {advice}")


def metric_for(dtype: str, device: Device, figures: Figures) -> str:
    """The one that does such work fastest on the device. If none, one that it should have."""
    if dtype not in USUAL_DTYPES:
        own, on_matrix_units = f"{dtype}_gflops", f"matrix_{dtype}_gflops"
        return on_matrix_units if on_matrix_units in figures and own not in figures else own
    metrics = [f"{name}_gflops" for name in (dtype, *USUAL_DTYPES[dtype].wider)]
    return max(
        (metric for metric in metrics if metric in figures),
        key=lambda metric: figures[metric].value * share_reached(dtype, metric, device),
        default=metrics[-1],
    )


def stand_in_words(dtype: str, metric: str, profile: DeviceProfile, figures: Figures) -> str | None:
    """What it means that `metric` was used for this type. None if that is the type's own."""
    wider = metric.removesuffix("_gflops")
    if dtype not in USUAL_DTYPES or wider == dtype:
        return None
    words = f"{dtype} is taken to run as {wider} does"
    if f"{dtype}_gflops" in figures:
        return f"{words}, which is faster there"
    units = {_UNITS[field]: getattr(profile, field) for field in USUAL_DTYPES[dtype].units}
    if present := [name for name, has_them in units.items() if has_them and name != wider]:
        cause = f"its {' and '.join(present)} units are not measured"
    elif not units or any(has_them is not False for has_them in units.values()):
        cause = "it may have units for that type which are not measured"
    else:
        return words
    return f"{words}; {cause}, so the prediction is a floor for its speed"
