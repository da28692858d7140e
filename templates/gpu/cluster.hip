// Clusters: blocks that the launch guarantees to run together, and that can read each other's shared memory.
// Only NVIDIA has them. `sim` supplies the hk_sim functions, to run an NVIDIA target's schedule.
#pragma once
#include "gpu/threads.hip"

namespace hk {

#ifdef __CUDACC_RTC__

// Every thread of the cluster arrives, and later waits. What it wrote to its block's shared memory before
// `cluster_arrive` can then be seen. What it read from other blocks' before `cluster_arrive_done_reading` may
// then be overwritten.
#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
// The barrier's own fence would also wait for the stores to global memory.
HK_FN void cluster_arrive() {
  asm volatile("fence.release.sync_restrict::shared::cta.cluster; barrier.cluster.arrive.relaxed;" ::
                   : "memory");
}
// The caller must have used the values, which shows that the reads are over.
HK_FN void cluster_arrive_done_reading() {
  asm volatile("fence.acquire.sync_restrict::shared::cluster.cluster; barrier.cluster.arrive.relaxed;" ::
                   : "memory");
}
#else
HK_FN void cluster_arrive() { asm volatile("barrier.cluster.arrive;" ::: "memory"); }
HK_FN void cluster_arrive_done_reading() { cluster_arrive(); }
#endif
HK_FN void cluster_wait() { asm volatile("barrier.cluster.wait;" ::: "memory"); }

// The place in the shared memory of the cluster's block `rank` that `address` is in this block's.
HK_FN u8* in_block(u8* address, int rank) {
  asm("mapa.u64 %0, %0, %1;" : "+l"(address) : "r"(rank));
  return address;
}

#else

HK_FN void cluster_arrive() { hk_sim_cluster_arrive(); }
HK_FN void cluster_arrive_done_reading() { hk_sim_cluster_arrive(); }
HK_FN void cluster_wait() { hk_sim_cluster_wait(); }
HK_FN u8* in_block(u8* address, int rank) { return hk_sim_in_block(address, rank); }

#endif

}  // namespace hk
