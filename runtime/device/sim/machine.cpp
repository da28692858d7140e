#include "runtime/device/sim/machine.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "runtime/device/sim/fibers.hpp"
#include "runtime/device/sim/races.hpp"
#include "runtime/device/sim/traffic.hpp"

namespace hipkiln::device::sim {
namespace {

enum class State : std::uint8_t { ready, at_shuffle, at_barrier, at_cluster_wait, finished };

struct Thread {
  Fiber fiber;
  State state = State::ready;
  Moment moment;
  int source_lane = 0;
  unsigned offered = 0;
  unsigned received = 0;
};

struct Block {
  std::span<Thread> threads;
  unsigned x = 0;
  int at_barrier = 0;
  std::uint32_t waits_needed = 0;  // Before it may end, as other blocks use its shared memory until then.
};

struct Region {
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;
  bool writable = false;
  runtime::Traffic traffic = {};
};

std::vector<Region> regions_of(const Launch& launch) {
  const auto workspace = reinterpret_cast<std::uintptr_t>(launch.workspace.data);
  std::vector<Region> regions;
  for (std::size_t tensor = 0; const Footprint& footprint : launch.footprints) {
    const auto start = reinterpret_cast<std::uintptr_t>(launch.buffers[tensor++]);
    regions.push_back({start + footprint.begin, start + footprint.end, footprint.is_output});
  }
  regions.push_back({workspace, workspace + launch.workspace.bytes, true});
  return regions;
}

const char* verb(bool writes) { return writes ? "write" : "read"; }

class Machine : HkSim {
 public:
  Machine(ThreadEntry* entry, const Launch& launch, int wave_size, bool reverse, Stacks& stacks)
      : HkSim{.global_access = &hook<&Machine::check_global>,
              .shared_access = &hook<&Machine::check_shared>,
              .barrier = &hook<&Machine::wait_for_block>,
              .shuffle = &hook<&Machine::exchange>,
              .pause = &hook<&Machine::wait_for_other_block>,
              .cluster_arrive = &hook<&Machine::arrive>,
              .cluster_wait = &hook<&Machine::wait_for_cluster>,
              .in_block = &hook<&Machine::map_to_block>},
        entry_(entry),
        launch_(launch),
        kernel_(launch.kernel),
        together_(std::max(kernel_.cluster, kernel_.group)),
        wave_size_(wave_size),
        reverse_(reverse),
        stacks_(stacks),
        regions_(regions_of(launch)),
        block_bytes_(std::size_t{16} * (kernel_.shared_bytes / 16 + 2)),
        memory_(block_bytes_ * together_),
        races_(block_bytes_, together_),
        threads_(static_cast<std::size_t>(kernel_.block) * together_),
        blocks_(together_) {
    for (std::size_t rank = 0; rank < blocks_.size(); ++rank) {
      blocks_[rank].threads = std::span(threads_).subspan(rank * kernel_.block, kernel_.block);
      for (std::uint16_t index = 0; Thread & member : blocks_[rank].threads) {
        member.moment = {.thread = index++, .block = static_cast<std::uint16_t>(rank)};
      }
    }
  }

  std::string run() {
    const std::int64_t across = kernel_.grid_x / together_;
    const std::int64_t clusters = across * kernel_.grid_y;
    for (std::int64_t step = 0; step < clusters && fault_.empty(); ++step) {
      const std::int64_t cluster = in_order(step, clusters);
      block_y = cluster / across;
      run_cluster(cluster % across * together_);
    }
    return fault_;
  }

  [[nodiscard]] runtime::KernelTraffic traffic() const {
    runtime::KernelTraffic traffic{.workspace = regions_.back().traffic};
    for (const Region& region : std::span(regions_).first(regions_.size() - 1))
      traffic.tensors.push_back(region.traffic);
    return traffic;
  }

 private:
  template <auto member, class Result, class... Arguments>
  static Result hook(HkSim* self, Arguments... arguments) {
    return (static_cast<Machine*>(self)->*member)(arguments...);
  }

  [[nodiscard]] std::int64_t in_order(std::int64_t step, std::int64_t count) const {
    return reverse_ ? count - 1 - step : step;
  }

  void run_cluster(unsigned first_x) {
    std::ranges::fill(memory_, poison);
    [[maybe_unused]] const FiberScope scope;
    ++phase_;
    arrived_ = 0;
    for (Block& block : blocks_) block.x = first_x++;
    for (Thread& member : threads_) {
      member.state = State::ready;
      member.moment.arrivals = member.moment.waits = phase_;
    }
    for (bool moved = true; moved && fault_.empty();) {
      moved = false;
      for (int step = 0; step < together_; ++step) moved |= advance(blocks_[in_order(step, together_)]);
    }
    for (const Block& block : blocks_) check_ended(block);
    ++phase_;  // Past an arrival that nobody waited for.
  }

  // Runs the block's threads until each has ended or waits for another block. False if none could run.
  bool advance(Block& block) {
    const int waves = (kernel_.block + wave_size_ - 1) / wave_size_;
    bool moved = false;
    while (true) {
      for (int step = 0; step < waves; ++step) {
        const auto first = static_cast<int>(in_order(step, waves)) * wave_size_;
        const std::span<Thread> wave =
            block.threads.subspan(first, std::min(wave_size_, kernel_.block - first));
        do {
          moved |= run_lanes(wave);
        } while (fault_.empty() && deliver_shuffle(wave));
      }
      if (block.at_barrier < kernel_.block) return moved;
      block.at_barrier = 0;
      for (Thread& member : block.threads) member.state = State::ready, ++member.moment.barriers;
    }
  }

  bool run_lanes(std::span<Thread> wave) {
    bool moved = false;
    const std::int64_t lanes = std::ssize(wave);
    for (std::int64_t step = 0; step < lanes && fault_.empty(); ++step) {
      Thread& lane = wave[in_order(step, lanes)];
      if (lane.state != State::ready &&
          (lane.state != State::at_cluster_wait || lane.moment.waits == phase_)) {
        continue;
      }
      select(lane);
      if (!lane.fiber.is_suspended()) lane.fiber.start(stacks_, [this] { entry_(this, launch_.arguments); });
      lane.fiber.resume();
      if (!lane.fiber.is_suspended()) lane.state = State::finished;
      moved = true;
    }
    return moved;
  }

  bool deliver_shuffle(std::span<Thread> wave) {
    if (!std::ranges::all_of(wave, [](const Thread& lane) { return lane.state == State::at_shuffle; })) {
      return false;
    }
    for (Thread& lane : wave) {
      if (lane.source_lane >= std::ssize(wave)) {
        select(lane);
        report("a shuffle reads lane {} of a wave of {}", lane.source_lane, wave.size());
        return false;
      }
      lane.received = wave[lane.source_lane].offered;
      lane.state = State::ready;
    }
    return true;
  }

  void check_ended(const Block& block) {
    std::uint32_t waits = 0;
    for (const State stuck : {State::at_shuffle, State::at_barrier, State::at_cluster_wait}) {
      const auto waiting = std::ranges::find(block.threads, stuck, &Thread::state);
      if (waiting == block.threads.end()) continue;
      select(*waiting);
      report("it waits at a {} that other threads skip", stuck == State::at_shuffle   ? "shuffle"
                                                         : stuck == State::at_barrier ? "barrier"
                                                                                      : "cluster barrier");
    }
    for (const Thread& member : block.threads) waits = std::max(waits, member.moment.waits);
    if (waits < block.waits_needed) {
      select(block.threads.front());
      report("the block ends while another of its cluster may still use its shared memory");
    }
  }

  void select(Thread& next) {
    current_ = &next;
    thread = next.moment.thread;
    block_x = blocks_[next.moment.block].x;
    shared = memory_.data() + next.moment.block * block_bytes_;
  }

  template <class... Values>
  [[gnu::noinline]] void report(fmt::format_string<const Values&...> format, const Values&... values) {
    if (!fault_.empty()) return;
    fault_ = fmt::format("thread {} of block ({}, {}): {}", thread, block_x, block_y,
                         fmt::format(format, values...));
  }

  // The rest is called by the kernel, on the current thread's fiber.

  template <class... Values>
  void fault(fmt::format_string<const Values&...> format, const Values&... values) {
    report(format, values...);
    current_->fiber.suspend();
  }

  void wait(State state) {
    current_->state = state;
    current_->fiber.suspend();
  }

  void check_global(const void* address, int bytes, bool writes) {
    const auto begin = reinterpret_cast<std::uintptr_t>(address);
    if ((begin & (bytes - 1)) != 0)
      fault("misaligned global {} of {} bytes at {}", verb(writes), bytes, address);
    for (Region& region : regions_) {
      if (begin >= region.begin && begin < region.end && region.end - begin >= static_cast<unsigned>(bytes) &&
          (region.writable || !writes)) {
        (writes ? region.traffic.written : region.traffic.read) += bytes;
        return;
      }
    }
    const auto distance = [&](const Region& region) {
      return begin < region.begin ? region.begin - begin : begin < region.end ? 0 : begin - region.end + 1;
    };
    const auto nearest = std::ranges::min_element(regions_, {}, distance);
    fault("global {} of {} bytes outside {} and the workspace, at byte {} of the {} that buffer {} spans",
          verb(writes), bytes, writes ? "the outputs" : "the tensors",
          static_cast<std::intptr_t>(begin - nearest->begin), nearest->end - nearest->begin,
          nearest - regions_.begin());
  }

  void check_shared(const void* address, int bytes, bool writes) {
    const std::size_t offset =
        reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(memory_.data());
    const Moment& now = current_->moment;
    std::size_t place = offset - now.block * block_bytes_;
    const bool remote = place >= block_bytes_ && offset < memory_.size();
    if (remote) {
      place = offset % block_bytes_;
      std::uint32_t& needed = blocks_[offset / block_bytes_].waits_needed;
      needed = std::max(needed, now.arrivals + 1);
    }
    if (offset >= memory_.size() || place + bytes > static_cast<std::size_t>(kernel_.shared_bytes)) {
      fault("shared {} of {} bytes at {}, outside the launch's {} bytes", verb(writes), bytes,
            static_cast<std::ptrdiff_t>(place), kernel_.shared_bytes);
    }
    if ((place & (bytes - 1)) != 0)
      fault("misaligned shared {} of {} bytes at {}", verb(writes), bytes, place);
    if (const auto conflict = races_.access(now, offset, bytes, writes, remote)) {
      fault("race in shared memory: no barrier between its {} at {} and a {} by thread {} of block {}",
            verb(writes), place, verb(conflict->wrote), conflict->earlier.thread,
            blocks_[conflict->earlier.block].x);
    }
  }

  void wait_for_block() {
    ++blocks_[current_->moment.block].at_barrier;
    wait(State::at_barrier);
  }

  unsigned exchange(int lane, unsigned word) {
    current_->source_lane = lane & (wave_size_ - 1);
    current_->offered = word;
    wait(State::at_shuffle);
    return current_->received;
  }

  // Blocks run one after another, so nothing would change.
  void wait_for_other_block() { fault("it waits for a block that may not have started"); }

  void arrive() {
    Moment& now = current_->moment;
    if (now.arrivals++ != now.waits) fault("it arrives at the cluster barrier again without having waited");
    if (++arrived_ == threads_.size()) arrived_ = 0, ++phase_;
  }

  void wait_for_cluster() {
    Moment& now = current_->moment;
    if (now.arrivals == now.waits) fault("it waits at the cluster barrier without having arrived");
    if (now.waits == phase_) wait(State::at_cluster_wait);
    ++now.waits;
  }

  unsigned char* map_to_block(unsigned char* address, int rank) {
    if (rank < 0 || rank >= kernel_.cluster)
      fault("it names block {} of a cluster of {}", rank, kernel_.cluster);
    return address + (rank - current_->moment.block) * static_cast<std::ptrdiff_t>(block_bytes_);
  }

  ThreadEntry* entry_;
  const Launch& launch_;
  const plan::Kernel& kernel_;
  int together_;  // The blocks of a cluster, or of a group, which is run like one.
  int wave_size_;
  bool reverse_;
  Stacks& stacks_;
  std::vector<Region> regions_;
  std::size_t block_bytes_;  // With a gap, so that an overrun doesn't land in the next block.
  std::vector<unsigned char> memory_;
  RaceDetector races_;
  std::vector<Thread> threads_;
  std::vector<Block> blocks_;
  Thread* current_ = nullptr;
  std::uint32_t phase_ = 0;  // How often every thread has arrived at the cluster barrier.
  std::size_t arrived_ = 0;
  std::string fault_;
};

}  // namespace

std::string run(ThreadEntry* entry, const Launch& launch, int wave_size, bool reverse) {
  thread_local std::optional<Stacks> stacks;
  if (!stacks) stacks.emplace();
  std::string fault;
  {
    // Its fibers must end before their stacks do.
    Machine machine(entry, launch, wave_size, reverse, *stacks);
    fault = machine.run();
    TrafficLog::record(machine.traffic());
  }
  if (!fault.empty()) stacks.reset();
  return fault;
}

}  // namespace hipkiln::device::sim
