// For bare.py: reads and writes so many bytes in memory order, and computes nothing.
#include <cuda_runtime.h>

// In 16-byte vectors, but for the partly written sectors, which get one word each.
struct Shares {
  long long read;
  long long written;
  long long partly_written;
};

namespace {

constexpr int threads = 256;

template <int turns>
__global__ void stream(const uint4* in, uint4* out, uint4* partial, Shares all, Shares each) {
  uint4 loaded[turns];
#pragma unroll
  for (int turn = 0; turn < turns; ++turn) {
    const int own = turn * threads + threadIdx.x;
    const long long at = blockIdx.x * each.read + own;
    loaded[turn] = own < each.read && at < all.read ? in[at] : uint4{blockIdx.x, threadIdx.x, 1, 2};
  }
#pragma unroll
  for (int turn = 0; turn < turns; ++turn) {
    const int own = turn * threads + threadIdx.x;
    const uint4 value = loaded[turn];
    const long long at = blockIdx.x * each.written + own;
    if (own < each.written && at < all.written) {
      out[at] = value;
    } else if ((value.x ^ value.y ^ value.z ^ value.w) == 0x9e3779b9) {
      out[0] = value;  // Hardly ever, but it keeps the load.
    }
    const long long sector = blockIdx.x * each.partly_written + own;
    if (own < each.partly_written && sector < all.partly_written) partial[2 * sector].x = value.x;
  }
}

template <int turns>
int launch(const uint4* in, uint4* out, uint4* partial, Shares all, cudaStream_t on) {
  const long long most = max(max(all.read, all.written), max(all.partly_written, 1LL));
  const long long blocks = (most - 1) / (turns * threads) + 1;
  const auto share = [&](long long count) {
    return ((count + blocks - 1) / blocks + 7) / 8 * 8;
  };  // Whole lines.
  const Shares each{share(all.read), share(all.written), share(all.partly_written)};
  stream<turns><<<blocks, threads, 0, on>>>(in, out, partial, all, each);
  return cudaGetLastError();
}

}  // namespace

extern "C" int bare_stream(const uint4* in, uint4* out, uint4* partial, const Shares* all, int turns,
                           cudaStream_t on) {
  return (turns == 1   ? launch<1>
          : turns == 2 ? launch<2>
          : turns == 4 ? launch<4>
                       : launch<8>)(in, out, partial, *all, on);
}
