#include "cli/runner/check.hpp"

#include <fmt/format.h>
#include <hipkiln/error.hpp>

#include <algorithm>
#include <cstring>
#include <mutex>
#include <shared_mutex>
#include <vector>

#include "cli/data/indices.hpp"
#include "cli/runner/in_place.hpp"
#include "runtime/reference/interpreter.hpp"
#include "runtime/tools.hpp"

namespace hipkiln::cli {
namespace {

constexpr std::size_t guard_bytes = HostTensor::guard_bytes;

// Cases above this size take turns, so that the memory needed doesn't grow with the number of jobs. They
// run only out of place, since most of their time goes in filling and comparing.
constexpr double large_case_bytes = 256 << 20;

// On a GPU a bad index is raised by the context's next call, whichever thread makes it. So a case that means
// to have one runs alone.
std::shared_mutex& device_turns() {
  static auto& turns = *new std::shared_mutex;
  return turns;
}

Fault judge_refusal(const SpecError& error, const std::string& word) {
  if (std::string_view(error.what()).find(word) != std::string_view::npos) return std::nullopt;
  return fmt::format("it was refused without the word {:?}: {}", word, error.what());
}

// The place of the first byte in which the device's copy differs, counted from the tensor's buffer.
std::optional<std::int64_t> first_change(const Buffer& device, const HostTensor& host) {
  const std::span<const std::byte> bytes = host.with_guards();
  std::vector<std::byte> block(std::min<std::size_t>(bytes.size(), 8 << 20));
  for (std::size_t start = 0; start < bytes.size(); start += block.size()) {
    block.resize(std::min(block.size(), bytes.size() - start));
    device.download(block.data(), block.size(), start);
    if (std::memcmp(block.data(), &bytes[start], block.size()) == 0) continue;
    const auto changed = std::ranges::mismatch(block, bytes.subspan(start)).in2;
    return &*changed - host.buffer().data();
  }
  return std::nullopt;
}

// Whether the tensor only receives another's elements, whose every bit it must then keep.
bool is_moved(const graph::Graph& graph, spec::TensorId tensor) {
  const graph::Output* output = output_to(graph, tensor);
  if (!output) return false;
  const graph::Node& value = graph.nodes[behind_views(graph, output->value)];
  return std::holds_alternative<graph::Input>(value.op) && value.type == graph.tensors[tensor].dtype;
}

class Trial {
 public:
  Trial(const Context& context, const spec::Case& test_case, const graph::Graph& graph, const Plan& plan,
        const CheckOptions& options, std::span<const SharedBuffer> shared = {})
      : context_(context), case_(test_case), graph_(graph), plan_(plan), options_(options) {
    for (spec::TensorId id = 0; id < std::ssize(graph.tensors); ++id) add_tensor(id);
    for (const SharedBuffer& pair : shared) share_buffer(slots_[pair.output], slots_[pair.input]);
    workspace_ = context.allocate(plan.workspace_bytes() + 2 * guard_bytes);
  }

  Fault run() {
    if (Fault fault = launch()) return fault;
    if (Fault fault = repeat()) return fault;
    for (const Slot& slot : slots_) {
      if (slot.host.tensor().is_output || slot.is_overwritten) continue;
      if (const auto byte = first_change(slot.device, slot.host)) {
        return fmt::format("a stray write changed byte {} of the input {}", *byte, slot.host.tensor().name);
      }
    }
    const reference::ErrorBounds bounds = interpret();
    for (spec::TensorId id = 0; id < std::ssize(slots_); ++id) {
      if (!graph_.tensors[id].is_output) continue;
      if (Fault fault = check_output(id, bounds)) return fault;
    }
    return std::nullopt;
  }

  Fault launch() {
    std::vector<const void*> buffers;
    for (const Slot& slot : slots_) {
      if (slot.host.tensor().is_output)
        slot.device.upload(slot.host.with_guards().data(), slot.device.size());
      buffers.push_back(static_cast<std::byte*>(slot.device.data()) + guard_bytes);
    }
    std::vector<std::byte> scratch(workspace_.size(), guard_byte);
    const auto inside = std::span(scratch).subspan(guard_bytes, plan_.workspace_bytes());
    std::ranges::fill(inside, poison_byte);
    workspace_.upload(scratch.data(), scratch.size());

    const Workspace workspace{static_cast<std::byte*>(workspace_.data()) + guard_bytes, inside.size()};
    plan_.launch(buffers, workspace);
    context_.synchronize();
    if (options_.after_launch) options_.after_launch(buffers, workspace);

    workspace_.download(scratch.data(), scratch.size());
    std::ranges::fill(inside, guard_byte);
    if (first_other_byte(scratch, guard_byte) == scratch.size()) return std::nullopt;
    return fmt::format("a stray write fell outside the workspace of {} bytes", inside.size());
  }

 private:
  struct Slot {
    HostTensor host;  // What the tensor starts with, until the interpreter overwrites an output.
    Buffer device;
    bool poisoned = false;
    bool is_overwritten = false;  // An input whose device buffer is an output's.
  };

  void add_tensor(spec::TensorId id) {
    const spec::Tensor& tensor = graph_.tensors[id];
    HostTensor host(tensor);
    host.fill_bytes(tensor.is_output ? guard_byte : poison_byte);
    DataOptions data = options_.data;
    data.has_odd_indices = true;
    const bool poisoned = !fill_values(host, case_, graph_, id, data) && is_floating(tensor.dtype);
    if (poisoned) host.fill_element_bytes(poison_byte);
    const Buffer device = context_.allocate(host.with_guards().size());
    if (!tensor.is_output) device.upload(host.with_guards().data(), device.size());
    slots_.push_back({std::move(host), device, poisoned});
  }

  // The host keeps two copies, so the interpreter still runs out of place.
  static void share_buffer(Slot& output, Slot& input) {
    const int bytes = size_of(input.host.tensor().dtype);
    input.host.for_each_element([&](std::int64_t, const std::byte* element) {
      std::memcpy(output.host.at(0) + (element - input.host.at(0)), element, bytes);
    });
    output.poisoned = false;
    input.device = output.device;
    input.is_overwritten = true;
  }

  static HostTensor download(const Slot& slot, HostTensor into) {
    slot.device.download(into.with_guards().data(), slot.device.size());
    return into;
  }

  Fault repeat() {
    if (options_.repeat < 2 || !graph_.is_deterministic) return std::nullopt;
    std::vector<std::pair<const Slot*, HostTensor>> first;
    for (const Slot& slot : slots_) {
      if (slot.host.tensor().is_output)
        first.emplace_back(&slot, download(slot, HostTensor(slot.host.tensor())));
    }
    for (int number = 2; number <= options_.repeat; ++number) {
      if (Fault fault = launch()) return fault;
      for (const auto& [slot, bits] : first) {
        if (const auto byte = first_change(slot->device, bits)) {
          return fmt::format("run {} differs from run 1 at byte {} of {}", number, *byte, bits.tensor().name);
        }
      }
    }
    return std::nullopt;
  }

  reference::ErrorBounds interpret() {
    const auto lacks_expect = [&](const spec::Tensor& tensor) {
      return tensor.is_output && !test_data_of(case_, tensor.name).expect;
    };
    if (std::ranges::none_of(graph_.tensors, lacks_expect)) return {};
    std::vector<void*> buffers(slots_.size());
    std::ranges::transform(slots_, buffers.begin(),
                           [](const Slot& slot) { return slot.host.buffer().data(); });
    return reference::run_with_bounds(graph_, buffers);
  }

  Fault check_output(spec::TensorId id, const reference::ErrorBounds& bounds) {
    Slot& slot = slots_[id];
    const spec::TestData& data = test_data_of(case_, graph_.tensors[id].name);
    // With `expect`, the host's copy has served, and reusing it saves a third of a large case's memory.
    HostTensor got = download(slot, data.expect ? std::move(slot.host) : HostTensor(graph_.tensors[id]));
    const Fault fault = data.expect ? compare_expected(got, data, slot.poisoned)
                                    : compare_reference(got, slot.host, bounds[id], is_moved(graph_, id));
    return fault ? fault : check_guards(got);
  }

  const Context& context_;
  const spec::Case& case_;
  const graph::Graph& graph_;
  const Plan& plan_;
  const CheckOptions& options_;
  std::vector<Slot> slots_;
  Buffer workspace_;
};

// A spec is refused as it is read, and an index as it is used.
Fault check_refusal(const Context& context, const spec::Case& test_case, const CheckOptions& options) {
  try {
    const graph::Graph graph = spec::graph_of(test_case);
    if (checks_indices(graph)) {
      const Plan plan = runtime::prepare(context, test_case.spec, options.tuning);
      const std::unique_lock alone(device_turns());
      if (Fault fault = Trial(context, test_case, graph, plan, options).launch()) return fault;
    }
  } catch (const SpecError& error) {
    return judge_refusal(error, *test_case.refuse);
  }
  return fmt::format("it should be refused with the word {:?}, but was accepted", *test_case.refuse);
}

}  // namespace

Fault check_case(const Context& context, const spec::Case& test_case, const CheckOptions& options) {
  if (test_case.refuse) return check_refusal(context, test_case, options);
  spec::graph_of(test_case);  // A malformed case has no spec to prepare.
  return check_plan(context, test_case, runtime::prepare(context, test_case.spec, options.tuning), options);
}

Fault check_plan(const Context& context, const spec::Case& test_case, const Plan& plan,
                 const CheckOptions& options) {
  const graph::Graph graph = spec::graph_of(test_case);
  double bytes = 0;
  for (const spec::Tensor& tensor : graph.tensors) bytes += static_cast<double>(buffer_bytes(tensor));
  static std::mutex large_case;
  std::unique_lock turn(large_case, std::defer_lock);
  if (bytes > large_case_bytes) turn.lock();
  const std::shared_lock with_others(device_turns());
  if (Fault fault = Trial(context, test_case, graph, plan, options).run()) return fault;
  if (bytes > large_case_bytes) return std::nullopt;

  const std::vector<SharedBuffer> shared =
      choose_shared_buffers(test_case, graph, runtime::schedule_of(plan), options.data.seed);
  if (shared.empty()) return std::nullopt;
  const Fault fault = Trial(context, test_case, graph, plan, options, shared).run();
  if (!fault) return std::nullopt;
  std::string pairs;
  for (const auto& [output, input] : shared)
    pairs += fmt::format(", {} over {}", graph.tensors[output].name, graph.tensors[input].name);
  return fmt::format("in place{}: {}", pairs, *fault);
}

}  // namespace hipkiln::cli
