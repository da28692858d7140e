// CUB's device-wide scan and radix sort of f32, for cub.py. With no workspace, each sets `bytes` to its need.
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

extern "C" {

int cumsum(void* workspace, size_t* bytes, const float* x, float* y, int count, cudaStream_t stream) {
  return cub::DeviceScan::InclusiveSum(workspace, *bytes, x, y, count, stream);
}

int sort_keys(void* workspace, size_t* bytes, const float* x, float* y, int count, cudaStream_t stream) {
  return cub::DeviceRadixSort::SortKeys(workspace, *bytes, x, y, count, 0, 32, stream);
}

int sort_pairs(void* workspace, size_t* bytes, const float* x, float* y, const int* places, int* i, int count,
               cudaStream_t stream) {
  return cub::DeviceRadixSort::SortPairs(workspace, *bytes, x, y, places, i, count, 0, 32, stream);
}
}
