set(random_count 300)
set(random_devices sim:gfx90a sim:gfx1030 sim:sm_90 cpu)
set(random_seeds 1 5 14 3)
# General kernels have runs of their own, on `cpu` and one simulated GPU.
set(general_count 120)
# Small tensors get a ring only when it is asked for.
set(ring_count 80)
set(ring_ops batch_norm batch_norm_backward softmax log_softmax_backward)
# Specs on both sides of the planner's thresholds: two for each change.
set(threshold_devices sim:gfx90a sim:sm_90 cpu)
set(threshold_seeds 1 2 3)
set(threshold_counts 180 180 120)
# So do the strategies that take too long to start.
set(folded_count 60)
set(folded_ops prelu prelu_backward reduce batch_norm)
