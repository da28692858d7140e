hipkiln_test(expr hipkiln_runtime)
hipkiln_quick(expr)
