#!/usr/bin/env python3
"""A step of AdamW over ResNet-50's 161 parameters, against PyTorch's fused and foreach AdamW."""

import argparse
import functools
import time
from collections.abc import Callable

import torch
from harness.timers import CpuTimer, GpuTimer

import hipkiln

Step = Callable[[], object]
Shape = tuple[int, ...]

ADAMW = """
m = m + c1 * (g - m)
v = v + c2 * (g * g - v)
p = p * (1 - lr * decay) - lr / bias1 * m / (sqrt(v) * rsqrt(bias2) + eps)
"""
LR, BETA1, BETA2, EPS, DECAY = 1e-3, 0.9, 0.999, 1e-8, 1e-2
TENSORS_MOVED = 7  # p, g, m and v are read, and all but g written.


def resnet50() -> list[Shape]:
    def convolution(outputs: int, inputs: int, side: int) -> list[Shape]:
        return [(outputs, inputs, side, side), (outputs,), (outputs,)]  # With its batch norm.

    shapes, channels = convolution(64, 3, 7), 64
    for width, blocks in (64, 3), (128, 4), (256, 6), (512, 3):
        for block in range(blocks):
            shapes += (
                convolution(width, channels, 1)
                + convolution(width, width, 3)
                + convolution(4 * width, width, 1)
            )
            shapes += convolution(4 * width, channels, 1) if block == 0 else []
            channels = 4 * width
    return [*shapes, (1000, channels), (1000,)]


def copies_of(parameters: list[torch.Tensor]) -> list[torch.Tensor]:
    copies: list[torch.Tensor] = [torch.nn.Parameter(parameter.clone()) for parameter in parameters]
    for copy, parameter in zip(copies, parameters, strict=True):
        copy.grad = parameter.grad
    return copies


class Ours:
    def __init__(self, parameters: list[torch.Tensor]) -> None:
        self.p, self.steps = parameters, 0
        self.m, self.v = ([torch.zeros_like(p) for p in parameters] for _ in range(2))

    def numbers(self) -> dict[str, float]:
        self.steps += 1
        biases = {"bias1": 1 - BETA1**self.steps, "bias2": 1 - BETA2**self.steps}
        return {"lr": LR, "c1": 1 - BETA1, "c2": 1 - BETA2, "eps": EPS, "decay": DECAY} | biases

    @torch.no_grad()
    def step(self) -> None:
        hipkiln.fused(ADAMW, p=self.p, g=[p.grad for p in self.p], m=self.m, v=self.v, **self.numbers())

    @torch.no_grad()
    def step_each(self) -> None:
        numbers = self.numbers()
        for p, m, v in zip(self.p, self.m, self.v, strict=True):
            hipkiln.fused(ADAMW, p=p, g=p.grad, m=m, v=v, **numbers)


def bare_fused(parameters: list[torch.Tensor]) -> Step:
    """The op inside PyTorch's fused optimiser, without the optimiser's Python or its counting of steps."""
    m, v = ([torch.zeros_like(p) for p in parameters] for _ in range(2))
    steps = [torch.ones((), device=p.device) for p in parameters]
    op = functools.partial(
        torch._fused_adamw_,
        lr=LR,
        beta1=BETA1,
        beta2=BETA2,
        weight_decay=DECAY,
        eps=EPS,
        amsgrad=False,
        maximize=False,
    )
    return torch.no_grad()(lambda: op(parameters, [p.grad for p in parameters], m, v, [], steps))


def contenders(parameters: list[torch.Tensor]) -> dict[str, Step]:
    """Each has made three steps, after which ours must agree with PyTorch's."""
    adamw = functools.partial(torch.optim.AdamW, lr=LR, betas=(BETA1, BETA2), eps=EPS, weight_decay=DECAY)
    ours, theirs = copies_of(parameters), copies_of(parameters)
    steps: dict[str, Step] = {
        "hipkiln, lists": Ours(ours).step,
        "hipkiln, a call for each": Ours(copies_of(parameters)).step_each,
        "AdamW(fused=True)": adamw(theirs, fused=True, capturable=parameters[0].is_cuda).step,
        "torch._fused_adamw_": bare_fused(copies_of(parameters)),
        "AdamW(foreach=True)": adamw(copies_of(parameters), foreach=True).step,
    }
    for step in steps.values():
        for _ in range(3):
            step()
    torch.testing.assert_close(ours, theirs, rtol=1e-6, atol=1e-6)
    return steps


def least_times(
    steps: dict[str, Step], rounds: int, wait: Step, pause: float = 0
) -> dict[str, tuple[float, float]]:
    """Microseconds until a step returns, and until its work is done. The steps take turns."""
    times: dict[str, list[tuple[float, float]]] = {name: [] for name in steps}
    for _ in range(rounds):
        for name, step in steps.items():
            wait()
            time.sleep(pause)
            start = time.perf_counter()
            step()
            returned = time.perf_counter()
            wait()
            times[name].append((returned - start, time.perf_counter() - start))
    return {name: (min(t[0] for t in own) * 1e6, min(t[1] for t in own) * 1e6) for name, own in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--copies", type=int, default=1, help="of the model, for a longer list")
    parser.add_argument("--shrink", type=int, default=1, help="divides each parameter's first extent")
    parser.add_argument("--channels-last", action="store_true")
    parser.add_argument("--rounds", type=int, default=30)
    options = parser.parse_args()
    timer = None if options.device == "cpu" else GpuTimer()

    parameters = []
    for first, *rest in resnet50() * options.copies:
        parameter = torch.randn(max(2, first // options.shrink), *rest, device=options.device)
        if options.channels_last and parameter.ndim == 4:
            parameter = parameter.contiguous(memory_format=torch.channels_last)
        parameter.grad = torch.randn_like(parameter)
        parameters.append(parameter)
    moved = TENSORS_MOVED * sum(parameter.nbytes for parameter in parameters)
    machine = torch.cuda.get_device_name() if timer else f"{torch.get_num_threads()} threads"
    print(
        f"{len(parameters)} parameters, {moved / 1e6:.0f} MB moved, {machine}, PyTorch {torch.__version__}\n"
    )

    steps = contenders(parameters)
    if timer is None:
        times = least_times(steps, options.rounds, lambda: None, CpuTimer.SETTLING_SECONDS)
        print("| | step, us |\n| --- | ---: |")
        for name, (_, done) in times.items():
            print(f"| {name} | {done:.0f} |")
        return
    print("| | step, us | host, us | in a graph, us |\n| --- | ---: | ---: | ---: |")
    for name, (returned, done) in least_times(steps, options.rounds, torch.cuda.synchronize).items():
        # That optimiser can be captured only in a slower form.
        replayed = "" if "foreach" in name else f"{timer.time_us(steps[name]):.0f}"
        print(f"| {name} | {done:.0f} | {returned:.0f} | {replayed} |")


if __name__ == "__main__":
    main()
