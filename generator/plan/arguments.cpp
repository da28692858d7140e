#include "generator/plan/arguments.hpp"

#include <fmt/format.h>
#include <hipkiln/error.hpp>

#include <array>
#include <bit>
#include <set>

#include "generator/plan/numbers.hpp"
#include "generator/scalar/numbers.hpp"

namespace hipkiln::plan {
namespace {

class Writer {
 public:
  explicit Writer(Kernel& kernel) : kernel_(kernel) {}

  void align(std::int64_t unit) { kernel_.arguments.resize(round_up(std::ssize(kernel_.arguments), unit)); }

  template <class T>
  void put(T value) {
    align(sizeof value);
    const auto bytes = std::bit_cast<std::array<std::byte, sizeof value>>(value);
    kernel_.arguments.insert(kernel_.arguments.end(), bytes.begin(), bytes.end());
  }
  void put_integer(std::int64_t value, int bits) {
    bits == 32 ? put(static_cast<std::int32_t>(value)) : put(value);
  }
  void put_pointer(ir::TensorId buffer, std::int64_t byte_offset) {
    put(std::int64_t{0});
    kernel_.pointers.push_back({kernel_.arguments.size() - sizeof(std::int64_t), buffer, byte_offset});
  }
  void put_argument(DType type, const ir::Argument& argument) {
    align(size_of(type));
    const std::size_t position = kernel_.arguments.size();
    kernel_.arguments.resize(position + size_of(type));
    scalar::write_number(&kernel_.arguments[position], type, argument.value);
    if (argument.binding) kernel_.scalars.push_back({position, type, *argument.binding});
  }

 private:
  Kernel& kernel_;
};

void put_parameter(Writer& writer, const ir::Program& program, const Parameter& parameter) {
  if (parameter.kind == Parameter::Kind::faults) return writer.put_pointer(ir::fault_buffer, 0);
  if (const ir::Access* access = access_of(program, parameter)) {
    const ir::Tensor& tensor = program.tensors[access->tensor];
    writer.put_pointer(program.buffer_of(access->tensor), tensor.offset * size_of(tensor.dtype));
    for (const std::int64_t stride : program.strides_of(*access)) writer.put(stride);
    return;
  }
  const ir::Node& node = program.nodes[parameter.node];
  const auto& argument = std::get<ir::Argument>(node.op);
  if (parameter.kind == Parameter::Kind::value) return writer.put_argument(node.type, argument);
  const int bits = 8 * size_of(node.type);
  for (const std::int64_t field : divisor_fields(std::get<std::int64_t>(argument.value), bits)) {
    writer.put_integer(field, bits);
  }
}

}  // namespace

const ir::Access* access_of(const ir::Program& program, const Parameter& parameter) {
  if (parameter.kind == Parameter::Kind::scatter) return &program.stores[parameter.node];
  return parameter.kind == Parameter::Kind::gather ? ir::as_gather(program.nodes[parameter.node]) : nullptr;
}

std::vector<Parameter> parameters_of(const Body& body) {
  const std::vector<ir::Node>& nodes = body.program().nodes;
  std::set<std::pair<ir::NodeId, Parameter::Kind>> found;
  const auto use = [&](ir::NodeId id, Parameter::Kind kind = Parameter::Kind::value) {
    if (std::holds_alternative<ir::Argument>(nodes[id].op)) found.emplace(id, kind);
  };
  for (const Step& step : body.steps) {
    for (const Write& write : step.writes) use(write.value);
    for (const int store : step.scatters) {
      found.emplace(store, Parameter::Kind::scatter);
      for (const ir::NodeId operand : body.program().stores[store].operands()) use(operand);
    }
    for (const ir::NodeId id : step.nodes) {
      if (applies(nodes[id], ir::Function::admit)) found.emplace(0, Parameter::Kind::faults);
      if (ir::as_gather(nodes[id])) found.emplace(id, Parameter::Kind::gather);
      std::vector<ir::NodeId> operands = ir::operands_of(nodes[id]);
      if (applies(nodes[id], ir::Function::quotient)) {
        use(operands.back(), Parameter::Kind::divisor);
        operands.pop_back();
      }
      for (const ir::NodeId operand : operands) use(operand);
    }
  }
  std::vector<Parameter> parameters;
  parameters.reserve(found.size());
  for (const auto& [node, kind] : found) parameters.push_back({kind, node});
  return parameters;
}

void write_arguments(Kernel& kernel, const Body& body, std::span<const Operand> operands,
                     const Geometry& geometry, std::size_t most_bytes) {
  Writer writer(kernel);
  for (const Operand& operand : operands) {
    if (operand.is_position) {
      writer.put(operand.offset);
    } else {
      writer.put_pointer(operand.buffer, operand.offset * operand.bytes());
    }
  }
  const std::vector<Parameter> parameters = parameters_of(body);
  for (const Parameter& parameter : parameters) put_parameter(writer, body.program(), parameter);
  if (parameters.empty()) writer.put(std::int64_t{0});
  writer.align(sizeof(void*));
  for (const std::int64_t value : geometry.values(kernel.index_bits))
    writer.put_integer(value, kernel.index_bits);
  writer.align(sizeof(void*));
  if (kernel.arguments.size() > most_bytes) {
    throw ArgumentsTooLong(
        fmt::format("one kernel of this op would touch {} tensors, whose strides take {} bytes of "
                    "launch arguments; the limit is {}",
                    operands.size(), kernel.arguments.size(), most_bytes));
  }
}

}  // namespace hipkiln::plan
