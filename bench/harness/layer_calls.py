"""PyTorch's and NumPy's own calls for cases of layers.json, which are faster than the text."""

from collections.abc import Callable
from typing import Any

import numpy
import torch
import torch.nn.functional as F

from .cases import Case, Unsupported
from .tensors import Tensors

Arrays = dict[str, Any]
aten = torch.ops.aten


def cross_entropy(case: Case, t: Tensors) -> Tensors:
    logp, label = t["x"].log_softmax(1), t["t"][:, 0]
    loss, weight = aten.nll_loss_forward(logp, label, None, 0, -100)
    dlogp = aten.nll_loss_backward(torch.ones_like(loss), logp, label, None, 0, -100, weight)
    return {"loss": loss, "dx": aten._log_softmax_backward_data(dlogp, logp, 1, logp.dtype)}


def cache_write(case: Case, t: Tensors) -> Tensors:
    return {name + "c": t[name + "c"].index_copy_(0, t["i"], t[name]) for name in "kv"}


def table_gradient(case: Case, t: Tensors) -> Tensors:
    if not case.spec.get("deterministic", True):
        return {"dt": torch.zeros_like(t["dt"]).index_add_(0, t["i"], t["g"])}
    return {"dt": aten.embedding_dense_backward(t["g"], t["i"], len(t["dt"]), -1, False)}


def resize(case: Case, t: Tensors) -> Tensors:
    resized = F.interpolate(t["x"].permute(0, 3, 1, 2).float(), t["y"].shape[2:], mode="bilinear")
    y = torch.addcmul(t["offset"][:, None, None], resized, t["scale"][:, None, None])
    return {"y": torch.empty_like(t["y"]).copy_(y)}


def dropout_add_norm(case: Case, t: Tensors) -> Tensors:
    h = t["r"] + F.dropout(t["x"], case.spec["scalars"]["p"])
    return {"h": h, "y": F.layer_norm(h, t["w"].shape, t["w"], t["b"])}


def scanned_axis(case: Case) -> int:
    return int(case.spec["program"].partition("axis=")[2].rstrip(")"))


def numpy_table_gradient(case: Case, a: Arrays) -> None:
    a["dt"].fill(0)
    numpy.add.at(a["dt"], a["i"], a["g"])


def numpy_top(case: Case, a: Arrays) -> object:
    k = a["y"].shape[-1]
    places = numpy.argpartition(a["x"], -k)[..., -k:]
    values = numpy.take_along_axis(a["x"], places, -1)
    order = values.argsort()[..., ::-1]
    return numpy.take_along_axis(values, order, -1), numpy.take_along_axis(places, order, -1)


def numpy_sort(case: Case, a: Arrays) -> object:
    return numpy.sort(a["x"]), a["x"].argsort() if "i" in a else None


# Each by the start of its cases' names.
IN_TORCH: dict[str, Callable[[Case, Tensors], Tensors]] = {
    "indices/embedding-": lambda case, t: {"y": F.embedding(t["i"], t["t"])},
    "indices/kv-cache-write": cache_write,
    "indices/cross-entropy-": cross_entropy,
    "indices/table-gradient-": table_gradient,
    "indices/resize-": resize,
    "noise/dropout-add-layer-norm": dropout_add_norm,
    "order/top-": lambda case, t: dict(zip("yi", t["x"].topk(t["y"].shape[-1]), strict=True)),
    "order/sort-": lambda case, t: dict(zip("yi", t["x"].sort(), strict=True)),
}
IN_NUMPY: dict[str, Callable[[Case, Arrays], object]] = {
    "indices/embedding-": lambda case, a: a["t"].take(a["i"], 0),
    "indices/table-gradient-": numpy_table_gradient,
    "scans/cumsum-": lambda case, a: a["x"].cumsum(scanned_axis(case), out=a["y"]),
    "order/top-": numpy_top,
    "order/sort-": numpy_sort,
}


def call_for(case: Case, table: dict[str, Callable[..., Any]]) -> Callable[[Any], Any] | None:
    call = next((call for start, call in table.items() if case.name.startswith(start)), None)
    return (lambda tensors: call(case, tensors)) if call else None


def numpy_layer_call(case: Case, tensors: Tensors) -> Callable[[], object]:
    call = call_for(case, IN_NUMPY)
    if not call or any(layout.dtype == "bf16" for layout in case.tensors):
        raise Unsupported
    arrays = {name: tensor.numpy() for name, tensor in tensors.items()}
    return lambda: call(arrays)
