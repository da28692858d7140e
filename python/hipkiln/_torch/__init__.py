"""The calls that PyTorch must see: those that need a gradient, and those on tensors that are being traced.

The extension asks `checks` about a doubtful tensor, and gives such a call to `diverted`. No other comes here.
"""
