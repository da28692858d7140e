# ruff: noqa: F821
# @ report()
assert hipkiln.backend.report().regions > 0
