set(random_count 300)
set(random_devices sim:gfx90a sim:gfx1030 sim:sm_90 cpu)
set(random_seeds 1 5 3 4)
# Small tensors get a ring only when it is asked for.
set(ring_count 80)
set(ring_ops batch_norm batch_norm_backward softmax log_softmax_backward)
