"""Each program in the tables of docs/migrating.md, read from the page, against PyTorch or NumPy.

A check returns the inputs of its row, and then what each of the row's programs should give: the last name
assigned, or a dict of names. It works in f64, and the programs get and give f32.
"""

import colorsys
import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from functools import partial
from math import inf, nan, pi
from pathlib import Path

import numpy
import numpy_language
import pytest
import torch
from torch.nn import functional

import hipkiln

PAGE = (Path(__file__).resolve().parents[2] / "docs/migrating.md").read_text()
HOST_DEVICE = os.environ.get("HIPKILN_TEST_HOST_DEVICE", "cpu")
N, C, H, W = 2, 8, 10, 14
ROWS, COLUMNS = 5, 22
CHECKS = {}


def rows_under(heading):
    """The first cell of each row of the tables with that second heading, and the code in its second."""
    for table in re.findall(rf"^\| family \| {heading}.*\n.*\n((?:\|.*\n)+)", PAGE, re.MULTILINE):
        for line in table.splitlines():
            _, family, code, *_ = re.split(r"(?<!\\)\|", line)
            yield family.strip(), re.findall(r"`(.*?)`", code.replace(r"\|", "|"))


PROGRAMS = dict(rows_under("program"))


def check(family):
    """Ties a check to the row whose first cell starts so."""

    def register(function):
        assert family not in CHECKS
        CHECKS[family] = function
        return function

    return register


def rows_of(family):
    return [row for row in PROGRAMS if row == family] or [row for row in PROGRAMS if row.startswith(family)]


@dataclass
class Pixels:
    """A u8 image before saturation and rounding. Within f32's error of a tie, either neighbour will do."""

    exact: torch.Tensor
    dtype = torch.uint8

    @property
    def shape(self):
        return self.exact.shape


def narrowed(dtype):
    return torch.float32 if dtype == torch.float64 else dtype


def calls_of(family):
    """Each program of a row, with its arguments and what it should write."""
    torch.manual_seed(0)
    given, *results = CHECKS[family]()
    (row,) = rows_of(family)
    for program, want in zip(PROGRAMS[row], results, strict=True):
        assigned = re.findall(r"(\w+) = ", program)
        want = want if isinstance(want, dict) else {assigned[-1]: want}
        updated = set()
        for place, statement in enumerate(program.split(";")):
            updated |= set(re.findall(r"\w+", statement.split("=", 1)[1])) & set(assigned[place:])
        read = set(re.findall(r"\w+", program)) - set(assigned) | updated
        arguments = {
            name: value.detach().to(narrowed(value.dtype), copy=True) if torch.is_tensor(value) else value
            for name, value in given.items()
            if name in read
        }
        for name in want.keys() - updated:
            arguments[name] = torch.full(want[name].shape, 77).to(narrowed(want[name].dtype))
        yield program, arguments, want


def compare(got, want, context):
    if isinstance(want, Pixels):
        want, tolerances = want.exact.clamp(0, 255), {"rtol": 0, "atol": 0.501}
    elif want.dtype == torch.float64:
        tolerances = {"rtol": 2e-5, "atol": 2e-6}
    else:
        tolerances = {"rtol": 0, "atol": 0}
    torch.testing.assert_close(
        got.double(),
        want.detach().double(),
        equal_nan=True,
        msg=lambda text: f"{context}\n{text}",
        **tolerances,
    )


def normal(*shape):
    return torch.randn(shape).double()


def between(low, high, *shape):
    return (low + (high - low) * torch.rand(shape)).double()


def maps():
    return normal(N, C, H, W)


def rows():
    return normal(ROWS, COLUMNS)


def tails():
    x = 3 * rows()
    x[0, :9] = torch.tensor([0, 1e-6, -1e-6, 30, -30, 200, -200, 1e4, -1e4])
    return x


def logits():
    """One row is far from zero, and one has masked classes. No label is masked."""
    x = rows()
    x[0] = 1e7 + torch.arange(COLUMNS) % 3
    x[1, -3:] = -inf
    return x, torch.randint(COLUMNS - 3, (ROWS,))


def gradient(function, x):
    """dy, and the dx that autograd gives for it."""
    x = x.clone().requires_grad_()
    y = function(x)
    dy = normal(*y.shape)
    return dy, torch.autograd.grad(y, x, dy)[0]


def image():
    x = torch.randint(256, (N, H, W, 3), dtype=torch.uint8)
    x[0, 0, :6] = torch.tensor([[0, 0, 0], [255] * 3, [90] * 3, [255, 0, 0], [9, 200, 200], [200, 9, 200]])
    return x


def per_sample(low, high):
    return between(low, high, N, 1, 1, 1)


def grid():
    return torch.meshgrid(torch.arange(H).double(), torch.arange(W).double(), indexing="ij")


def planes(function, x):
    """Applies a function of NCHW to each channel of an NHWC image."""
    y = function(x.double().permute(0, 3, 1, 2).flatten(0, 1)[:, None])
    return y.reshape(N, 3, *y.shape[2:]).permute(0, 2, 3, 1)


def filtered(x, kernel, mode="constant", stride=1):
    margins = [len(kernel) // 2] * 4
    kernel = torch.as_tensor(kernel).double()[None, None]
    return planes(lambda p: functional.conv2d(functional.pad(p, margins, mode), kernel, stride=stride), x)


def neighbours(x, mode):
    """The nine shifted copies of an image, row by row."""
    padded = torch.from_numpy(numpy.pad(x.numpy(), [(0, 0), (1, 1), (1, 1), (0, 0)], mode))
    return torch.stack([padded[:, i : i + H, j : j + W] for i in range(3) for j in range(3)])


def u8(x):
    return x.clamp(0, 255).to(torch.uint8)


# Moving data


@check("concat")
def _():
    a, b = maps(), normal(N, 3, H, W)
    return dict(a=a, b=b), torch.cat([a, b], 1)


@check("split")
def _():
    x = maps()
    return dict(x=x), dict(zip("ab", x.split([3, C - 3], 1), strict=True))


@check("crop, subsample")
def _():
    x = maps()
    return dict(x=x), x.narrow(2, 1, 6).narrow(3, 2, 7), functional.max_pool2d(x, 1, 2)


@check("pad")
def _():
    x = maps()
    return dict(x=x), functional.pad(x, [3, 0, 1, 2]), functional.pad(x, [3, 0, 1, 2], "reflect")


@check("insert zeros")
def _():
    x, y = maps(), torch.zeros(N, C, 2 * H, 2 * W).double()
    y[..., ::2, ::2] = x
    return dict(x=x), y


@check("tile")
def _():
    x = maps()
    return dict(x=x), x.repeat(1, 1, 4, 2)[..., : H + 25, : W + 3]


@check("channel shuffle")
def _():
    x = maps()
    return dict(x=x), functional.channel_shuffle(x, 4)


@check("channels in blocks")
def _():
    x, y = normal(N, 19, H, W), torch.zeros(N, 2, H, W, 16).double()
    for channel in range(19):
        y[:, channel // 16, ..., channel % 16] = x[:, channel]
    return dict(x=x), y


@check("pixel shuffle")
def _():
    x = maps()
    return dict(x=x), functional.pixel_shuffle(x, 2)


@check("im2col")
def _():
    x = normal(N, C, H + 1, W)
    return dict(x=x), functional.unfold(x, 3, padding=1, stride=2)


@check("col2im")
def _():
    col = normal(N, C, 3, 3, H, W)
    return dict(col=col), functional.fold(col.reshape(N, 9 * C, -1), (H, W), 3, padding=1)


@check("enlarge")
def _():
    x = maps()
    return dict(x=x), *(functional.interpolate(x, scale_factor=2, mode=m) for m in ["nearest", "bilinear"])


@check("fill")
def _():
    x = rows()
    return dict(x=x, value=2.5), torch.full_like(x, 2.5), torch.arange(COLUMNS)


# Indices from data


@check("embedding:")
def _():
    table, token = rows(), torch.randint(ROWS, (3, 7))
    bags = functional.embedding_bag(token, table, mode="sum")
    return dict(table=table, token=token), functional.embedding(token, table), bags


@check("embedding's gradient")
def _():
    table, token, old = rows(), torch.randint(ROWS - 1, (3, 7)), rows()
    dy, new = gradient(lambda table: functional.embedding(token, table), table)
    return dict(table=table, token=token, dy=dy, dtable=old), new, old + new


@check("gather")
def _():
    x, i = rows(), torch.randint(-3, COLUMNS, (ROWS, 30))
    y = x.gather(1, i % COLUMNS)
    return dict(x=x, i=i), y, y * (i >= 0)


@check("scatter and add")
def _():
    x, i, v = rows(), torch.randint(COLUMNS, (ROWS, 30)), normal(ROWS, 30)
    return dict(x=x, i=i, v=v), x.scatter_add(1, i, v)


@check("one-hot")
def _():
    label = torch.tensor([3, 0, 9, 10, -1])
    return dict(label=label), functional.one_hot(label % 11, 11)[:, :10].float()


@check("histogram")
def _():
    i, x = image(), rows()
    x[0, :4] = torch.tensor([nan, inf, -inf, -1])
    bins = x[x.isfinite()].histc(10, -1, 1.5).long()
    return dict(i=i, x=x, low=-1.0, high=1.5), i.flatten().bincount(minlength=256), bins


@check("write into a paged")
def _():
    cache, k, slot = normal(3, 16, 2, 8), normal(4, 2, 8), torch.tensor([37, -1, 0, 16])
    written = cache.clone()
    written[[2, 0, 1], [5, 0, 0]] = k[[0, 2, 3]]
    return dict(cache=cache, k=k, slot=slot), written


@check("read a sequence")
def _():
    cache = normal(3, 16, 2, 8)
    return dict(cache=cache, pages=torch.tensor([2, 0])), torch.cat([cache[2], cache[0]])


# Scans, order and sampling

SEED = dict(seed=2**40 + 1, step=3)


def uniform(*shape, step=SEED["step"]):
    return torch.from_numpy(numpy_language.uniform(shape, SEED["seed"], step))


def best_first(x):
    return x.sort(descending=True, stable=True)


@check("running sum")
def _():
    x = rows()
    return dict(x=x), x.cumsum(1), x.cumsum(1) - x, x @ torch.ones(COLUMNS, COLUMNS).double().tril()


@check("sort, with")
def _():
    x = rows().round()
    y, i = best_first(x)
    dy, dx = gradient(lambda x: best_first(x).values, x)
    return dict(x=x, i=i, dy=dy), dict(y=y, i=i), dx


@check("top k")
def _():
    x = rows()
    y, i = x.topk(3)
    return dict(x=x), dict(y=y, i=i), x >= y[:, -1:]


@check("kth smallest")
def _():
    x = rows()
    return dict(x=x), dict(zip("yi", x.kthvalue(5), strict=True))


@check("top-k routing")
def _():
    x = rows()
    p, expert = x.softmax(1).topk(2)
    load = expert.flatten().bincount(minlength=COLUMNS)
    return dict(x=x), dict(expert=expert, weight=p / p.sum(1, True), load=load)


@check("sampling")
def _():
    x = logits()[0][1:]
    waits = -uniform(*x.shape).log() / (x / 0.7).softmax(1)  # The first of these exponential clocks wins.
    return dict(x=x, temperature=0.7, **SEED), waits.argmin(1, True)


@check("top-p sampling")
def _():
    x, tokens = normal(40, COLUMNS), []
    x[0, 5] = 50
    for row, u in zip(x, uniform(40), strict=True):
        p, order = best_first((row / 0.7).softmax(0))
        kept = p[: torch.searchsorted(p.cumsum(0), 0.8) + 1]
        tokens.append(order[torch.searchsorted((kept / kept.sum()).cumsum(0), u)])
    return dict(x=x, temperature=0.7, top_p=0.8, **SEED), torch.stack(tokens)[:, None]


@check("dropout")
def _():
    x, dy, scale = rows(), rows(), (uniform(ROWS, COLUMNS) >= 0.25).double() / 0.75
    return dict(x=x, dy=dy, p=0.25, **SEED), x * scale, dy * scale


# Pooling


def max_pooled():
    """Negative values, which padding with zeros would beat, with many ties."""
    x = normal(N, C, H + 1, W).round() - 5
    y, index = functional.max_pool2d(x, 3, 2, 1, return_indices=True)
    top, left = 2 * torch.arange(y.shape[2])[:, None] - 1, 2 * torch.arange(y.shape[3]) - 1
    return x, y, (3 * (index // W - top) + index % W - left).to(torch.uint8)


@check("max pool, with")
def _():
    x, y, place = max_pooled()
    return dict(x=x), dict(y=y, place=place)


@check("max pool backward")
def _():
    x, _, place = max_pooled()
    dy, dx = gradient(lambda x: functional.max_pool2d(x, 3, 2, 1), x)
    return dict(x=x, dy=dy, place=place), dx


@check("max pool with indices")
def _():
    x = max_pooled()[0]
    x[0, 0, :2, :2] = -inf  # It ties with the padding.
    y, index = functional.max_pool2d(x, 3, 2, 1, return_indices=True)
    dy, dx = gradient(lambda x: functional.max_pool2d(x, 3, 2, 1), x)
    return dict(x=x, dy=dy, index=index), dict(y=y, index=index), dx


@check("average pool:")
def _():
    x = normal(N, C, H + 1, W)
    return dict(x=x), *(functional.avg_pool2d(x, 3, 2, 1, count_include_pad=c) for c in [True, False])


@check("average pool backward")
def _():
    x = normal(N, C, H + 1, W)
    dy, dx = gradient(lambda x: functional.avg_pool2d(x, 3, 2, 1), x)
    return dict(x=x, dy=dy), dx


@check("adaptive pool to a size")
def _():
    x = maps()
    return dict(x=x), functional.adaptive_avg_pool2d(x, 2)


@check("adaptive pool to any")
def _():
    x = normal(N, C, H, W + 1) - 3
    x[0, 0, 0, 0] = inf
    return dict(x=x), functional.adaptive_avg_pool2d(x, 4), functional.adaptive_max_pool2d(x, 4)


# Norms and statistics

LRN = dict(alpha=0.5, beta=0.75, k=2.0)


@check("LRN:")
def _():
    x = maps()
    within = x / (2 + 0.5 * functional.avg_pool2d(x * x, 3, 1, 1)) ** 0.75
    return dict(x=x, **LRN), functional.local_response_norm(x, 5, **LRN), within


@check("LRN backward")
def _():
    x = maps()
    y = functional.local_response_norm(x, 5, **LRN)
    dy, dx = gradient(lambda x: functional.local_response_norm(x, 5, **LRN), x)
    return dict(x=x, y=y, s=(x / y) ** (1 / 0.75), dy=dy, **LRN), dx


@check("group norm")
def _():
    x, w, b = maps(), normal(C), normal(C)
    x[0] = 0
    return dict(x=x, w=w, b=b, eps=1e-5), functional.group_norm(x, 4, w, b)


@check("instance norm")
def _():
    x = maps()
    x[0, 0] = 0
    x[0, 1] = 4096 + (-1) ** torch.arange(W)  # The mean of the squares would lose this variance.
    return dict(x=x, eps=1e-5), functional.instance_norm(x)


@check("batch norm of each")
def _():
    x, running = rows(), normal(1, COLUMNS)
    variance, mean = torch.var_mean(x, 0, keepdim=True)
    want = dict(y=(x - mean) / (variance + 1e-5).sqrt(), running=mean.lerp(running, 0.9))
    return dict(x=x, running=running, eps=1e-5, decay=0.9), want


@check("residual")
def _():
    x, r, w, b = rows(), rows(), normal(COLUMNS), normal(COLUMNS)
    r[0] = -x[0]
    layer = dict(h=x + r, y=functional.layer_norm(x + r, [COLUMNS], w, b))
    rms = dict(h=x + r, y=functional.rms_norm(x + r, [COLUMNS], w, 1e-5))
    return dict(x=x, r=r, w=w, b=b, eps=1e-5), layer, rms


@check("scale and bias")
def _():
    x, w, b = (value.requires_grad_() for value in [maps(), normal(C), normal(C)])
    y, dy = functional.conv2d(x, w.view(C, 1, 1, 1), b, groups=C), maps()
    y.backward(dy)
    return dict(x=x, w=w, b=b, dy=dy), y, dict(dx=x.grad, dw=w.grad, db=b.grad)


@check("norm of each row")
def _():
    x = rows()
    return dict(x=x), x.norm(dim=1, keepdim=True), x.norm(dim=1, keepdim=True) ** 2


@check("covariance")
def _():
    a, b = rows(), rows()
    return dict(a=a, b=b), torch.stack([pair.cov()[0, 1:] for pair in torch.stack([a, b], 1)])


@check("check for NaN")
def _():
    x = rows()
    x[1, 2], x[2, 3] = nan, 0
    flags = dict(has_nan=True, has_inf=False, has_zero=True)
    return dict(x=x), {name: torch.tensor([[flag]]) for name, flag in flags.items()}


# Activations and arithmetic


@check("functions that")
def _():
    x = tails()
    gelus = functional.gelu(x), functional.gelu(x, approximate="tanh")
    others = functional.silu(x), functional.softplus(x), x.clamp(-1, 2)
    return dict(x=x, low=-1.0, high=2.0), x.relu(), *gelus, *others


@check("leaky ReLU")
def _():
    x = tails()
    return dict(x=x, alpha=0.2), functional.leaky_relu(x, 0.2), functional.elu(x, 0.2), functional.selu(x)


@check("log sigmoid")
def _():
    x = tails()
    return dict(x=x), functional.logsigmoid(x), functional.softsign(x), functional.hardswish(x)


@check("backward of ReLU")
def _():
    x, dy = tails().requires_grad_(), rows()
    ys = x.relu(), functional.elu(x, 0.2), functional.gelu(x), functional.silu(x)
    return dict(x=x, dy=dy, alpha=0.2), *(torch.autograd.grad(y, x, dy)[0] for y in ys)


@check("scaled sum")
def _():
    a, b, p = rows().round(), normal(COLUMNS).round(), rows().round()
    given = dict(a=a, b=b, p=p, alpha=2.0, beta=-0.5, value=1.0, eps=1e-5)
    return given, 2 * a - b / 2, (a / b).nan_to_num(0, 0, 0), torch.where(p == 1, a, b)


@check("GLU, SwiGLU")
def _():
    x = tails()
    gate, up = x.chunk(2, -1)
    return dict(x=x), functional.glu(x), functional.silu(gate) * up


@check("GLU backward")
def _():
    x = tails().flip(1)
    dy, dx = gradient(functional.glu, x)
    return dict(x=x, dy=dy), dx


@check("rotary")
def _():
    """The partner of each element is found by a quarter turn in the complex plane."""
    x, c, s = maps(), normal(H, W), normal(H, W)
    turned = torch.view_as_real(1j * torch.view_as_complex(x.view(N, C, H, -1, 2))).flatten(3)
    halves = 1j * torch.complex(*x.chunk(2, -1))
    return dict(x=x, c=c, s=s), x * c + turned * s, x * c + torch.cat([halves.real, halves.imag], -1) * s


@check("masked softmax")
def _():
    x, keep = logits()[0], rows() > -0.5
    keep[2] = False
    return dict(x=x, keep=keep, scale=0.5), (x / 2).masked_fill(~keep, -inf).softmax(1).nan_to_num(0)


@check("LSTM cell")
def _():
    cell, x, h, c = torch.nn.LSTMCell(3, COLUMNS, bias=False).double(), normal(ROWS, 3), rows(), rows()
    z = (x @ cell.weight_ih.T + h @ cell.weight_hh.T).view(ROWS, 4, -1)
    return dict(z=z, c=c), dict(zip("hc", cell(x, (h, c)), strict=True))


@check("GRU cell")
def _():
    cell, x, h = torch.nn.GRUCell(3, COLUMNS, bias=False).double(), normal(ROWS, 3), rows()
    a, b = (x @ cell.weight_ih.T).view(ROWS, 3, -1), (h @ cell.weight_hh.T).view(ROWS, 3, -1)
    return dict(a=a, b=b, h=h), cell(x, h)


# Losses and metrics


@check("cross entropy, with")
def _():
    x, label = logits()
    label[2], label[3] = -100, 0
    loss = functional.cross_entropy(x.requires_grad_(), label, reduction="none")
    loss.sum().backward()
    return dict(x=x, label=label), dict(loss=loss[:, None], dx=x.grad)


@check("mean NLL")
def _():
    (x, label), w = logits(), between(0, 1, COLUMNS)
    logp, label[2] = x.log_softmax(1).requires_grad_(), 255
    loss = functional.nll_loss(logp, label, w, ignore_index=255)
    loss.backward()
    return dict(logp=logp, label=label, w=w, ignored=255), dict(loss=loss.view(1, 1), dlogp=logp.grad)


@check("cross entropy with soft")
def _():
    x = logits()[0]
    p, t = x.softmax(1), rows().masked_fill(x == -inf, -inf).softmax(1)
    loss = -torch.xlogy(t, p).sum(1, keepdim=True)
    return dict(x=x, p=p, t=t), loss, loss


@check("binary cross entropy")
def _():
    x, p, t = tails(), between(0.01, 0.99, ROWS, COLUMNS), between(0, 1, ROWS, COLUMNS)
    p[0, 5:9] = t[0, 5:9] = torch.tensor([1, 0, 1, 0])
    of_logits = functional.binary_cross_entropy_with_logits(x, t, reduction="none")
    return dict(x=x, p=p, t=t), of_logits, functional.binary_cross_entropy(p, t, reduction="none")


@check("mean squared")
def _():
    x, t = rows(), rows()
    losses = dict(mse=functional.mse_loss, mae=functional.l1_loss)
    return dict(x=x, t=t), {name: f(x, t, reduction="none").mean(1, True) for name, f in losses.items()}


@check("soft margin")
def _():
    x, t = tails().clamp(-200, 200).requires_grad_(), rows().sign()
    loss = functional.soft_margin_loss(x, t, reduction="none")
    loss.sum().backward()
    return dict(x=x, t=t), dict(loss=loss, dx=x.grad)


@check("multi-margin")
def _():
    (x, label), w = logits(), between(0, 1, COLUMNS)
    loss = functional.multi_margin_loss(x, label, margin=0.3, weight=w, reduction="none")
    return dict(x=x, label=label, w=w, margin=0.3), loss[:, None]


@check("accuracy")
def _():
    x = rows().round()
    rank = torch.arange(ROWS)[:, None] % 5
    label = x.argsort(dim=1, descending=True, stable=True).gather(1, rank)[:, 0]
    return dict(x=x, label=label, k=3), rank == 0, rank < 3


# Quantising


def with_ties(*shape):
    """The first row is zeros. The next has halves, and a peak that makes its scale 1."""
    x = 20 * torch.randn(shape)
    x[0] = 0
    x[1, :7] = torch.tensor([127, 0.5, 1.5, 2.5, -0.5, -1.5, -2.5])
    return x.clamp(-127, 127)


@check("with a given scale")
def _():
    x = with_ties(ROWS, COLUMNS) / 2
    x[2, :4] = torch.tensor([1e3, -1e3, inf, -inf])
    q = torch.from_numpy((numpy.rint(x.numpy() / 0.5) + 3).clip(-128, 127).astype(numpy.int8))
    return dict(x=x, q=q, scale=0.5, zero=3), q, (q.float() - 3) / 2


@check("per tensor")
def _():
    x = with_ties(ROWS, COLUMNS)
    scales = (peak.div(127).clamp(min=1e-30) for peak in [x.abs().amax((0, 1), True), x.abs().amax(1, True)])
    return dict(x=x), *(dict(scale=s.double(), q=(x / s).round().to(torch.int8)) for s in scales)


@check("per 128-block")
def _():
    x = with_ties(ROWS, 384)
    x[2, :4] = torch.tensor([448, 17, 19, -17])
    scale = torch.stack([block.abs().amax(1, True) / 448 for block in x.split(128, 1)], 1).clamp(min=1e-30)
    spread = scale[..., 0].repeat_interleave(128, 1)
    q = (x / spread).to(torch.float8_e4m3fn)
    return dict(x=x, q=q, scale=scale), dict(scale=scale.double(), q=q), q.double() * spread


@check("two signed 4-bit")
def _():
    q = torch.randint(-8, 8, (ROWS, COLUMNS), dtype=torch.int8)
    bits = numpy.unpackbits(q.numpy().view(numpy.uint8)[..., None], axis=2, count=4, bitorder="little")
    packed = torch.from_numpy(numpy.packbits(bits.reshape(ROWS, -1), axis=1, bitorder="little"))
    return dict(q=q, packed=packed), packed, q


# Optimisers

EPS = 0.01  # Large enough to show where it is added.


def third_step(optimiser, names, **options):
    """The parameter, gradient and state before PyTorch's third step, and what that step makes of them."""
    p = rows()
    steps = optimiser([p], lr=0.1, **options)

    def state():
        return dict(p=p.clone(), **{ours: steps.state[p][theirs].clone() for ours, theirs in names.items()})

    for step in range(3):
        p.grad = rows()
        p.grad[0] = 0
        before = state() | dict(g=p.grad.clone(), lr=0.1, t=3, eps=EPS) if step == 2 else None
        steps.step()
    return before, state()


def adam(optimiser, decay, **names):
    names |= dict(m="exp_avg", v="exp_avg_sq")
    before, after = third_step(optimiser, names, eps=EPS, weight_decay=decay, amsgrad="top" in names)
    return before | dict(b1=0.9, b2=0.999, decay=decay), after


@check("SGD with momentum")
def _():
    before, after = third_step(torch.optim.SGD, dict(m="momentum_buffer"), momentum=0.9, weight_decay=0.1)
    return before | dict(mu=0.9, decay=0.1), after


@check("SGD with Nesterov")
def _():
    options = dict(momentum=0.9, weight_decay=0.1, nesterov=True)
    before, after = third_step(torch.optim.SGD, dict(m="momentum_buffer"), **options)
    return before | dict(mu=0.9, decay=0.1), after


@check("Adam")
def _():
    return adam(torch.optim.Adam, 0.1)


@check("AdamW")
def _():
    return adam(torch.optim.AdamW, 0.1)


@check("AMSGrad")
def _():
    return adam(torch.optim.Adam, 0, top="max_exp_avg_sq")


@check("AdaGrad")
def _():
    return third_step(torch.optim.Adagrad, dict(v="sum"), eps=EPS)


@check("RMSprop")
def _():
    before, after = third_step(torch.optim.RMSprop, dict(v="square_avg"), alpha=0.9, eps=EPS)
    return before | dict(rho=0.9), after


@check("unscale")
def _():
    g = rows()
    g[-1, -1] = inf
    return dict(g=g, scale=1024.0), dict(g=g / 1024, finite=torch.tensor([[False]]))


# Images


def alternating():
    return (torch.arange(N) % 2 == 0).view(N, 1, 1, 1)


@check("flip each")
def _():
    x, across, down = image(), alternating(), torch.ones(N, 1, 1, 1, dtype=torch.bool)
    y = torch.stack([sample.flip([0] if n % 2 else [0, 1]) for n, sample in enumerate(x)])
    return dict(x=x, across=across, down=down), y


@check("crop, mirror")
def _():
    x, scale, offset = image(), between(0, 0.01, 3), normal(3)
    crops = torch.stack([crop if n % 2 else crop.fliplr() for n, crop in enumerate(x[:, 1:7, 2:9])])
    return dict(x=x, mirror=alternating(), scale=scale, offset=offset), (crops * scale + offset).movedim(3, 1)


@check("crop each")
def _():
    x, top, left = image(), torch.tensor([4, 0]), torch.tensor([2, 7])
    y = torch.stack([sample[i : i + 6, j : j + 7] for sample, i, j in zip(x, top, left, strict=True)])
    return dict(x=x, top=top.view(N, 1, 1, 1), left=left.view(N, 1, 1, 1)), y


def moved(x, down, across):
    """Each pixel from that far away, or from the nearest edge."""
    i, j = (axis.long()[..., None] for axis in grid())
    samples = torch.arange(N).view(N, 1, 1, 1)
    return x[samples, (i + down).clamp(0, H - 1), (j + across).clamp(0, W - 1), torch.arange(3)]


@check("shift each channel")
def _():
    x, down, across = image(), torch.randint(-4, 5, (N, 1, 1, 3)), torch.randint(-4, 5, (N, 1, 1, 3))
    return dict(x=x, down=down, across=across), moved(x, down, across)


@check("look-up table")
def _():
    x, table = image(), torch.randperm(256).to(torch.uint8)
    return dict(x=x, table=table), table[x.long()]


@check("resize to")
def _():
    x = image()
    resized = [partial(functional.interpolate, size=(7, 19), mode=m) for m in ["nearest-exact", "bilinear"]]
    return dict(x=x), u8(planes(resized[0], x)), Pixels(planes(resized[1], x))


def sampled(x, places, mode):
    """At each column and row of `places`, with zeros outside."""
    scaled = 2 * places / torch.tensor([W - 1, H - 1]) - 1
    return functional.grid_sample(x.double().movedim(3, 1), scaled, mode, align_corners=True).movedim(1, 3)


@check("affine warp")
def _():
    x, (i, j) = image(), grid()
    m = torch.tensor([[[0.9, 0.4, -2.3], [-0.4, 0.9, 1.6]], [[-1.2, 0, 14], [0.1, 0.7, -1]]]).double()
    places = torch.stack([j, i, torch.ones_like(i)], -1) @ m.mT[:, None]
    return dict(x=x, m=m.view(N, 1, 1, 2, 3)), Pixels(sampled(x, places, "bilinear"))


@check("remap")
def _():
    x, u, v = image(), between(-2, W + 1, N, H, W, 1), between(-2, H + 1, N, H, W, 1)
    return dict(x=x, u=u, v=v), u8(sampled(x, torch.cat([u, v], 3), "nearest"))


@check("jitter")
def _():
    x, steps = image(), (5 * uniform(N, H, W, 2, step=0)).long() - 2
    return dict(x=x, **SEED), moved(x, *steps.split(1, 3))


@check("noise")
def _():
    x, u = image(), uniform(N, H, W, 1, step=0)
    gaussian = Pixels(x + 20 * torch.special.ndtri(uniform(*x.shape, step=0) + 2**-25))
    speckled = x.masked_fill(u < 0.375, 0).masked_fill(u < 0.125, 255)
    return dict(x=x, sigma=20.0, salt=0.125, pepper=0.25, **SEED), gaussian, speckled


@check("equalise")
def _():
    x = image()[0] // 3 + 40
    at_most = (x.flatten() <= x[..., None]).sum(-1).double()
    return dict(x=x), Pixels(255 * (at_most - at_most.min()) / (x.numel() - at_most.min()))


@check("integral image")
def _():
    x = image()
    return dict(x=x), x.cumsum(2).cumsum(1).int()


@check("reorder channels")
def _():
    x, order = image(), normal(N, 1, 1, 3).argsort()
    return dict(x=x, order=order), x.take_along_dim(order, 3)


@check("erase")
def _():
    x, patch, left = image(), image(), torch.arange(N)
    y = x.clone()
    for n in range(N):
        y[n, 2:6, n:9] = patch[n, 2:6, n:9]
    return dict(x=x, patch=patch, top=2, bottom=5, left=left.view(N, 1, 1, 1), right=8), y


@check("brightness")
def _():
    x, alpha, gamma = image(), per_sample(1.2, 2), per_sample(0.4, 2.2)
    given = dict(x=x, alpha=alpha, beta=-40.0, centre=128.0, stops=0.7, gamma=gamma)
    x = x.double()
    results = alpha * x - 40, alpha * x + 128 * (1 - alpha), x * 2**0.7, 255 ** (1 - gamma) * x**gamma
    return given, *map(Pixels, results)


@check("blend with")
def _():
    a, b, alpha = image(), image(), between(0, 1, H, W, 1)
    return dict(a=a, b=b, alpha=alpha), Pixels(a * alpha + b * (1 - alpha))


@check("Gaussian blend")
def _():
    a, b, (i, j) = image(), image(), grid()
    distance = torch.hypot(i - H // 2, j - W // 2)[..., None]
    blend = b.double().lerp(a.double(), torch.exp(-((distance / 3) ** 2) / 2))
    vignette = a * torch.exp(-1.5 * (distance / (max(H, W) // 2)) ** 2)
    return dict(a=a, b=b, x=a, sigma=3.0, intensity=6.0), Pixels(blend), Pixels(vignette)


def grey(x):
    return x.double() @ torch.tensor([[0.299], [0.587], [0.114]], dtype=torch.float64)


@check("greyscale")
def _():
    x = image()
    return dict(x=x), Pixels(grey(x))


@check("colour matrix")
def _():
    m = torch.tensor([[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]])
    x, offset = image(), torch.tensor([0.0, 128, 128])
    return dict(x=x, m=m, offset=offset), Pixels(x.double() @ m.double().T + offset)


@check("colour temperature")
def _():
    x = image()
    return dict(x=x, shift=70), u8(x + torch.tensor([70, 0, -70]))


@check("colour twist")
def _():
    x, hue = image(), torch.linspace(-100, 400, N).view(N, 1, 1, 1)

    def twisted(pixel, degrees):
        h, s, v = colorsys.rgb_to_hsv(*pixel)
        return colorsys.hsv_to_rgb((h + degrees / 360) % 1, min(1.4 * s, 1), v)

    y = [[twisted(pixel, hue[n].item()) for pixel in x[n].view(-1, 3).tolist()] for n in range(N)]
    y = torch.tensor(y, dtype=torch.float64).view(x.shape)
    return dict(x=x, hue=hue, saturation=1.4, alpha=1.1, beta=-9.0), Pixels(1.1 * y - 9)


@check("fog")
def _():
    x, density, shade = image(), between(0, 1, H, W, 1), between(0, 255, H, W, 1)
    y = x.double().lerp(grey(x), 0.3).lerp(shade, (density + 0.2).clamp(max=1))
    return dict(x=x, density=density, shade=shade, greyness=0.3, intensity=0.2), Pixels(y)


@check("grid mask")
def _():
    x, (i, j) = image(), grid()
    turned = (torch.complex(j, i) * numpy.exp(0.5j) - (1.3 + 2.1j)) / 5
    hole = (torch.view_as_real(turned).remainder(1) < 0.6).all(-1, keepdim=True)
    return dict(x=x, angle=0.5, left=1.3, top=2.1, tile=5, ratio=0.6), x.masked_fill(hole, 0)


@check("saturating")
def _():
    a, b = image(), image()
    x, y = a.long(), b.long()
    return dict(a=a, b=b), *map(u8, [x + y, x - y, x * y, (x - y).abs(), x.minimum(y), x.maximum(y)])


@check("bitwise")
def _():
    a, b = image(), image()
    return dict(a=a, b=b), a & b, a | b, a ^ b, ~a


@check("magnitude")
def _():
    a, b = image(), image()
    z = torch.complex(b.double(), a.double())
    return dict(a=a, b=b), Pixels(z.abs()), Pixels(z.angle() * 510 / pi)


@check("threshold")
def _():
    x, low, high = image(), torch.tensor([9, 90, 0]), torch.tensor([200, 255, 200])
    return dict(x=x, low=low, high=high), u8(255 * (x.clamp(low, high) == x).all(3, True)).expand_as(x)


@check("to i8")
def _():
    x = image()
    return dict(x=x), (x ^ 128).view(torch.int8)


@check("box filter")
def _():
    x = image()
    return dict(x=x), Pixels(planes(lambda p: functional.avg_pool2d(p, 3, 1, 1), x))


@check("any filter")
def _():
    x, k = image(), between(-0.4, 0.6, 3, 3)
    return dict(x=x, k=k), Pixels(filtered(x, k))


@check("separable")
def _():
    x, kx, ky = image(), between(0, 0.4, 5), between(0, 0.4, 5)
    return dict(x=x, kx=kx, ky=ky), Pixels(filtered(x, ky.outer(kx)))


@check("a Gaussian's taps")
def _():
    taps = torch.signal.windows.gaussian(5, std=1.3, dtype=torch.float64)
    return dict(sigma=1.3), taps / taps.sum()


@check("pyramid")
def _():
    x, k = image(), between(0, 0.2, 3, 3)
    return dict(x=x, k=k), Pixels(filtered(x, k, stride=2)), Pixels(x - filtered(x, k))


def dilated(x):
    return u8(planes(lambda p: functional.max_pool2d(p, 3, 1, 1), x))


@check("erode")
def _():
    x = image()
    return dict(x=x), 255 - dilated(255 - x), dilated(x)


@check("keep local")
def _():
    x = image()
    return dict(x=x), x * (x == dilated(x))


@check("3×3 median")
def _():
    x = image()
    return dict(x=x), neighbours(x, "constant").median(0).values


@check("median of a larger")
def _():
    x = image()
    y = planes(lambda p: functional.unfold(p, 5, padding=2).median(1).values.view(-1, 1, H, W), x)
    return dict(x=x), u8(y)


@check("bilateral")
def _():
    x = image()
    near = neighbours(x, "edge").double()
    distances = torch.tensor([2, 1, 2, 1, 0, 1, 2, 1, 2]).view(9, 1, 1, 1, 1)
    weights = (-((near - x) ** 2) / (2 * 40**2) - distances / (2 * 1.5**2)).softmax(0)
    return dict(x=x, sigma_i=40.0, sigma_s=1.5), Pixels((weights * near).sum(0))


def sobel(x):
    kernel = torch.tensor([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]])
    return filtered(x, kernel, "replicate"), filtered(x, kernel.T, "replicate")


@check("Sobel")
def _():
    x = image()
    gx, gy = sobel(x)
    return dict(x=x), dict(gx=gx.short(), gy=gy.short(), y=Pixels(gx.hypot(gy)))


@check("Harris")
def _():
    gx, gy = sobel(image())
    a, b, c = (filtered(product, torch.ones(3, 3)) for product in [gx * gx, gy * gy, gx * gy])
    # A negative k keeps the two terms from cancelling, so that a relative tolerance can judge them.
    return dict(gx=gx.short(), gy=gy.short(), k=-0.04), a * b - c * c + 0.04 * (a + b) ** 2


@check("local binary")
def _():
    x, k = image(), torch.tensor([[1, 2, 4], [128, 0, 8], [64, 32, 16]], dtype=torch.uint8)
    clockwise = (neighbours(x, "constant") >= x)[[0, 1, 2, 5, 8, 7, 6, 3]]
    return dict(x=x, k=k), torch.from_numpy(numpy.packbits(clockwise.numpy(), 0, bitorder="little")[0])


@check("pixelate")
def _():
    x = image()
    y = planes(lambda p: functional.interpolate(functional.avg_pool2d(p, 2), scale_factor=2), x)
    return dict(x=x), u8(y.round())


# Audio


@check("mix the channels")
def _():
    x = normal(ROWS, COLUMNS, 2)
    return dict(x=x), (x[..., 0] + x[..., 1]) / 2


@check("pre-emphasis")
def _():
    x = rows()
    return dict(x=x, k=0.97), 0.03 * x + 0.97 * x.diff(prepend=x[:, :1])


@check("decibels")
def _():
    x = rows() ** 8
    x[0], x[1, 0] = 0, 0
    ratio = (x / x.amax(1, True)).nan_to_num(0)
    return dict(x=x, cutoff=-80.0), 10 * ratio.clamp(min=1e-8).log10()


@check("frames")
def _():
    x, window = rows(), torch.hann_window(16).double()
    spectrum = torch.stft(x, 16, 4, window=window, return_complex=True)
    return dict(x=x, window=window), torch.fft.irfft(spectrum.mT)


@check("resample")
def _():
    x = rows()
    distance = torch.arange(COLUMNS).double()[:, None] - torch.arange(COLUMNS * 3 // 4).double() * 4 / 3
    hann = (1 + torch.cos(pi * distance.clamp(-8, 8) / 8)) / 2
    return dict(x=x), x @ (0.75 * torch.sinc(0.75 * distance) * hann)


@check("the stretch")
def _():
    x = rows() * torch.signal.windows.gaussian(COLUMNS, std=2.0)
    power = functional.avg_pool1d(functional.pad(x * x, [3, 0]), 4, 1)
    loud = [(row >= row.max() / 100).nonzero() for row in power]
    want = dict(begin=torch.stack([own[0] for own in loud]), end=torch.stack([own[-1] + 1 for own in loud]))
    return dict(x=x, cutoff=-20.0), want


def test_each_row_has_one_check_and_each_check_one_row():
    assert {family: rows_of(family) for family in CHECKS if len(rows_of(family)) != 1} == {}
    assert sorted(rows_of(family)[0] for family in CHECKS) == sorted(row for row, _ in rows_under("program"))


def test_the_built_in_families_name_ops_that_exist():
    listing = subprocess.run(
        [sys.executable, "-m", "hipkiln", "ops", "--json"], capture_output=True, check=True
    )
    named = {op for _, ops in rows_under(r"\[op\]") for op in ops}
    assert named and named <= {op["name"] for op in json.loads(listing.stdout)}


@pytest.fixture(params=["reference", HOST_DEVICE])
def device(request):
    hipkiln.set_host_device(request.param)
    yield
    hipkiln.set_host_device(HOST_DEVICE)


@pytest.mark.parametrize("family", CHECKS)
def test_a_rows_programs_give_what_pytorch_does(device, family):
    for program, arguments, want in calls_of(family):
        hipkiln.fused(program, **arguments)
        for name in want:
            compare(arguments[name], want[name], f"{name} of: {program}")
