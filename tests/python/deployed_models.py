"""Trains a small Llama or ResNet for one step at each size given, and compares it with eager.

deployed_models.py MODEL BATCHxLENGTH...
"""

import copy
import sys

import torch
from torch import nn

import hipkiln

WIDTH, HEADS, VOCABULARY = 64, 4, 500


class Llama(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.head = nn.Embedding(VOCABULARY, WIDTH), nn.Linear(WIDTH, VOCABULARY)
        self.norms = nn.ModuleList(nn.RMSNorm(WIDTH) for _ in range(2))
        self.qkv, self.up, self.down = (
            nn.Linear(WIDTH, 3 * WIDTH),
            nn.Linear(WIDTH, 352),
            nn.Linear(176, WIDTH),
        )
        self.register_buffer("rates", 1e4 ** -torch.linspace(0, 1, WIDTH // HEADS // 2).repeat(2))

    def forward(self, tokens, labels):
        x = self.embedding(tokens)
        q, k, v = self.qkv(self.norms[0](x)).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        angles = torch.arange(tokens.shape[1])[:, None] * self.rates

        def rotated(y):
            low, high = y.chunk(2, -1)
            return y * angles.cos() + torch.cat([-high, low], -1) * angles.sin()

        mixed = nn.functional.scaled_dot_product_attention(rotated(q), rotated(k), v, is_causal=True)
        x = x + mixed.transpose(1, 2).flatten(2)
        gate, up = self.up(self.norms[1](x)).chunk(2, -1)
        logits = self.head(x + self.down(nn.functional.silu(gate) * up))
        return nn.functional.cross_entropy(logits.flatten(0, 1), labels.flatten())

    @staticmethod
    def batch(size, length):
        return torch.randint(VOCABULARY, (2, size, length)).clone().unbind()


class ResNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2d(3, 24, 3, 2), nn.BatchNorm2d(24), nn.ReLU(), nn.MaxPool2d(3, 2, 1)
        )
        self.block = nn.Sequential(nn.Conv2d(24, 24, 3, padding=1), nn.BatchNorm2d(24))
        self.head = nn.Linear(24, 10)

    def forward(self, images, labels):
        x = self.stem(images)
        return nn.functional.cross_entropy(self.head((x + self.block(x)).relu().mean((2, 3))), labels)

    @staticmethod
    def batch(size, length):
        return torch.randn(size, 3, length, length), torch.randint(10, (size,))


def main(name, *sizes):
    torch.manual_seed(0)
    eager = {"llama": Llama, "resnet": ResNet}[name]()
    model = copy.deepcopy(eager)
    compiled = torch.compile(model, backend="hipkiln")
    for size in sizes:
        batch = [x.clone() for x in eager.batch(*map(int, size.split("x")))]
        results = [
            torch.autograd.grad(run(*batch), own.parameters())
            for run, own in [(compiled, model), (eager, eager)]
        ]
        torch.testing.assert_close(*results, rtol=1e-3, atol=1e-4)
    print(hipkiln.counters("cpu")["plans_general"], "plans were general")


if __name__ == "__main__":
    main(*sys.argv[1:])
