// Passes totals from tile to tile, where each tile of a scan has its own block.
//
// Blocks take tiles in the order in which they start, so a block waits only for blocks that are running. The
// totals form a fixed tree, so the bits don't depend on who is first. Write a tile's number in some radix: a
// *span* of level l is radix^l tiles, and before the tile lie as many spans of each level as its digit there.
// Each tile posts the total of the longest span that it ends.
//
// Every posted word has a flag beside it in one atomic access, which spares the fences that are slow on
// MI300. The workspace must start as zeros.
#pragma once
#include "gpu/scan_team.hip"
#include "gpu/signals.hip"

namespace hk {

// One item's posts. They are numbered by tile and then by item, and a line has the same word of several.
template <class Totals>
struct Posts {
  static constexpr int words = WordsOf<Totals>::count;
  static constexpr int line_words = 16;

  u64* lines;
  i64 first;
  int item_bits;

  HK_FN u8* address(i64 tile, int word) const {
    const u64 number = first + (tile << item_bits);
    return reinterpret_cast<u8*>(lines + (number / line_words * words * line_words + number % line_words) +
                                 word * line_words);
  }

  HK_FN void post(i64 tile, const Totals& totals) const {
    const auto raw = bit_cast<WordsOf<Totals>>(totals);
    HK_UNROLL
    for (int w = 0; w < words; ++w) post_word(address(tile, w), u64(1) << 32 | raw.word[w]);
  }

  HK_FN Totals await(i64 tile) const {
    WordsOf<Totals> raw;
    while (true) {
      u32 have_come = 1;
      HK_UNROLL
      for (int w = 0; w < words; ++w) {
        const u64 flagged = posted_word<u64>(address(tile, w));
        raw.word[w] = u32(flagged);
        have_come &= u32(flagged >> 32);
      }
      if (have_come != 0) return bit_cast<Totals>(raw);
      pause();
    }
  }
};

template <class Index>
struct Relay {
  static constexpr int counter_bytes = 128;  // A line of its own.

  Index digit_bits;
  Index levels;
  Index share;          // Of the levels * radix places of spans, those that one lane looks at.
  Index ticket_offset;  // In shared memory.

  // How many blocks have started before this one. Every thread must call it.
  HK_FN Index take_ticket(u8* workspace) const {
    u8* const place = shared_memory() + int(ticket_offset);
    if (thread_index() == 0)
      write_value<Space::shared>(place, Index(count_up<Space::global, u64>(workspace)));
    block_barrier();
    return read_value<Space::shared, Index>(place);
  }

  // Posts what later tiles need of `own`, and puts the total of the tiles before in front of `start`. The
  // posts of the block's first tile follow those of `first_tile` others. Every thread must call it.
  template <class Team, class Totals>
  HK_FN void pass_on(const Totals& own, Totals& start, Index tile, Index first_tile, u8* workspace,
                     const Team& team, int& set) const {
    const Posts<Totals> posts{reinterpret_cast<u64*>(workspace + counter_bytes),
                              (i64(first_tile) << team.item_bits) + team.item(), int(team.item_bits)};
    int ended = 0;
    while (digit(tile, ended) == last_digit()) ++ended;
    // The post waits only for the tiles of its own span. Otherwise each span would wait for the one before.
    Totals span = own;
    if (ended > 0) {
      const Totals inside = team.total_of(collect(posts, tile, 0, ended, team.lane()), set);
      span = followed_by(inside, own);
      start = followed_by(inside, start);
    }
    if (team.lane() == 0) posts.post(tile, span);
    start = followed_by(team.total_of(collect(posts, tile, ended, int(levels), team.lane()), set), start);
  }

 private:
  HK_FN int last_digit() const { return (1 << digit_bits) - 1; }
  HK_FN int digit(Index tile, int level) const { return int(tile >> (level * digit_bits)) & last_digit(); }

  // A lane's share of the spans before `tile`, of the levels from `least` up to `end`.
  template <class Totals>
  HK_FN Totals collect(const Posts<Totals>& posts, Index tile, int least, int end, int lane) const {
    Totals total;
    HK_NO_UNROLL
    for (int place = lane * int(share); place < (lane + 1) * int(share); ++place) {
      const int level = int(levels) - 1 - (place >> digit_bits);
      if (level < least || level >= end) continue;
      const int later_spans = digit(tile, level) - 1 - (place & last_digit());
      const int shift = level * int(digit_bits);
      if (later_spans >= 0) total.merge(posts.await((((tile >> shift) - later_spans) << shift) - 1));
    }
    return total;
  }
};

}  // namespace hk
