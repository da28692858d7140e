# ruff: noqa: F821
# @ torch.compile
import hipkiln.backend

assert hipkiln.backend.report().regions > 0
torch.testing.assert_close(y, torch.nn.functional.rms_norm(x, x.shape[-1:], eps=1e-6))
