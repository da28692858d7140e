#!/usr/bin/env python3
"""Trains a small network with hipkiln's batch norm and a fused PReLU, beside the same one with PyTorch's."""

import argparse
import sys

import torch
from torch import Tensor, nn

import hipkiln


class BatchNorm(nn.BatchNorm2d):
    def forward(self, x: Tensor) -> Tensor:
        if self.training:
            running = {"running_mean": self.running_mean, "running_variance": self.running_var}
            y, _, _ = hipkiln.batch_norm(
                x, self.weight, self.bias, eps=self.eps, momentum=self.momentum, **running
            )
            return y
        statistics = {"mean": self.running_mean, "variance": self.running_var}
        return hipkiln.batch_norm(x, self.weight, self.bias, eps=self.eps, stats="given", **statistics)


class PRelu(nn.PReLU):
    def forward(self, x: Tensor) -> Tensor:
        return hipkiln.fused("y = where(x > 0, x, w[:, None, None] * x)", x=x, w=self.weight)


def network(norm: type[nn.BatchNorm2d], activation: type[nn.PReLU]) -> nn.Module:
    torch.manual_seed(0)
    return nn.Sequential(
        *(nn.Conv2d(3, 8, 3, bias=False), norm(8), activation(8)),
        *(nn.Conv2d(8, 16, 3, stride=2, bias=False), norm(16), activation(16)),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(16, 3)),
    )


def batch(device: str) -> tuple[Tensor, Tensor]:
    """Noise, whose label is the channel that is a little brighter."""
    labels = torch.randint(3, (32,))
    images = torch.randn(32, 3, 16, 16) + 0.25 * nn.functional.one_hot(labels, 3)[:, :, None, None]
    return images.to(device), labels.to(device)


def train(model: nn.Module, device: str, steps: int) -> list[float]:
    """The loss of each step, and last that of a new batch with the running statistics."""
    optimizer = torch.optim.SGD(model.to(device).parameters(), lr=0.05)
    losses = []
    for _ in range(steps):
        images, labels = batch(device)
        loss = nn.functional.cross_entropy(model(images), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    with torch.no_grad():
        images, labels = batch(device)
        return [*losses, nn.functional.cross_entropy(model.eval()(images), labels).item()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--steps", type=int, default=100)
    arguments = parser.parse_args()
    # Convolutions in 10 bits would amplify the last bit of a difference.
    torch.backends.cudnn.allow_tf32 = False

    stock = train(network(nn.BatchNorm2d, nn.PReLU), arguments.device, arguments.steps)
    ours = train(network(BatchNorm, PRelu), arguments.device, arguments.steps)
    print("step   PyTorch   hipkiln")
    for step in range(0, arguments.steps, 10):
        print(f"{step:4}  {stock[step]:.6f}  {ours[step]:.6f}")
    print(f"test  {stock[-1]:.6f}  {ours[-1]:.6f}")
    apart = [abs(a - b) for a, b in zip(stock, ours, strict=True)]
    print(f"On {arguments.device}, the losses differ by at most {max(apart):.1e}.")
    if not all(difference < 1e-3 for difference in apart):
        sys.exit("That is more than rounding explains.")


if __name__ == "__main__":
    main()
