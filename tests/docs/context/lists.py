# ruff: noqa: F821
# @ norms =
for parameter, norm in zip(p, norms, strict=True):
    torch.testing.assert_close(norm.squeeze(), parameter.grad.norm())
