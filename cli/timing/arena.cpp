#include "cli/timing/arena.hpp"

#include "cli/data/values.hpp"

namespace hipkiln::cli {
namespace {

// No power of two, so that rows don't all repeat each other.
constexpr std::size_t pattern_bytes = (1 << 20) + 48;
constexpr std::size_t tensor_alignment = 4096;

std::size_t blocks_for(std::size_t bytes, std::size_t block) { return (bytes + block - 1) / block; }

}  // namespace

std::vector<const void*> Arena::place(const spec::Case& test_case, const graph::Graph& graph) {
  std::vector<std::size_t> starts = {0};
  for (const spec::Tensor& tensor : graph.tensors) {
    const std::size_t room = blocks_for(buffer_bytes(tensor), pattern_bytes) * pattern_bytes;
    starts.push_back(starts.back() + blocks_for(room, tensor_alignment) * tensor_alignment);
  }
  reserve(memory_, starts.back() + tensor_alignment);

  std::vector<const void*> buffers;
  for (spec::TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
    const spec::Tensor& tensor = graph.tensors[id];
    if (has_own_values(test_case, graph, id)) {
      HostTensor host(tensor);
      host.fill_bytes(std::byte{0});
      fill_values(host, test_case, graph, id, {});
      memory_.upload(host.buffer().data(), host.buffer().size(), starts[id]);
    } else {
      repeat_pattern(tensor.dtype, ops::value_hint(test_case.spec, tensor.name), starts[id],
                     buffer_bytes(tensor));
    }
    buffers.push_back(static_cast<std::byte*>(memory_.data()) + starts[id]);
  }
  context_.synchronize();
  return buffers;
}

void Arena::download(const void* buffer, std::span<std::byte> into) const {
  memory_.download(into.data(), into.size(),
                   static_cast<const std::byte*>(buffer) - static_cast<const std::byte*>(memory_.data()));
}

Workspace Arena::workspace(std::size_t bytes) {
  reserve(workspace_, bytes);
  return workspace_.as_workspace();
}

void Arena::reserve(Buffer& buffer, std::size_t bytes) const {
  if (buffer.size() >= bytes) return;
  buffer = {};  // The device may not have room for both.
  buffer = context_.allocate(bytes);
}

void Arena::repeat_pattern(DType dtype, ops::ValueHint hint, std::size_t start, std::size_t bytes) {
  Buffer& pattern = patterns_[{dtype, hint}];
  if (pattern.size() == 0) {
    const auto elements = static_cast<std::int64_t>(pattern_bytes) / size_of(dtype);
    const spec::Tensor layout{.dtype = dtype, .shape = {elements}, .strides = {1}};
    HostTensor host(layout);
    Dice dice(0);
    fill_random(host, hint, DataKind::plain, dice);
    pattern = context_.allocate(pattern_bytes);
    pattern.upload(host.buffer().data(), pattern_bytes);
  }
  constexpr auto words = static_cast<std::int64_t>(pattern_bytes / 4);
  const auto copies = static_cast<std::int64_t>(blocks_for(bytes, pattern_bytes));
  context_.replicate({pattern.data(), DType::u32, {words}},
                     {static_cast<std::byte*>(memory_.data()) + start, DType::u32, {copies, words}});
}

}  // namespace hipkiln::cli
