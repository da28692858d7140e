// Moves a contiguous stretch of an operand between global and shared memory with aligned 16-byte accesses,
// wherever it starts: its image in shared memory has the same misalignment.
#pragma once
#include "gpu/memory.hip"

namespace hk {

// `room` is aligned, and 16 bytes longer than the stretch.
HK_FN u8* image_of(const u8* global, u8* room) { return room + (u32(u64(global)) & 15); }

template <int bytes, bool outwards>
HK_FN void move_bytes(u8* global, u8* image) {
  if constexpr (outwards) {
    u32 word[(bytes + 3) / 4];
    read<Space::shared, bytes>(image, word);
    write<Space::global, bytes>(global, word);
  } else {
    start_copy<bytes>(image, global);
  }
}

template <int element, bool outwards>
HK_FN void move_stretch(u8* global, u8* room, int bytes, int threads) {
  u8* image = image_of(global, room);
  const int head = smaller(-int(u64(global)) & 15, bytes);
  const int tail = head + ((bytes - head) & ~15);
#pragma unroll 4
  for (int at = head + 16 * thread_index(); at < tail; at += 16 * threads) {
    move_bytes<16, outwards>(global + at, image + at);
  }
  int at = thread_index() * element;
  if (at >= head) at += tail - head;
  if (at < bytes) move_bytes<element, outwards>(global + at, image + at);
}

}  // namespace hk
