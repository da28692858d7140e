#include "runtime/api/call.hpp"

#include <hipkiln/error.hpp>

#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include "generator/language/translator.hpp"
#include "generator/ops/op_table.hpp"
#include "generator/spec/canonical.hpp"

namespace hipkiln::runtime {
namespace {

enum class Head : std::uint8_t { op, json };
enum class Entry : std::uint8_t {
  flag,
  integer,
  real,
  text,
  integers,
  launch_scalar,
  scalar,
  program,
  tensor,
  inferred,
  dropped
};

// All that lowering asks of an attribute's value, so that one which it refuses never finds a plan.
enum class Sign : std::uint8_t { zero, positive, other };

// By the bits, since a caller's floating-point mode may take a subnormal for 0.
Sign sign_of(double value) {
  const auto bits = std::bit_cast<std::uint64_t>(value);
  if (bits << 1 == 0) return Sign::zero;
  return bits <= std::bit_cast<std::uint64_t>(HUGE_VAL) ? Sign::positive : Sign::other;
}

template <class Value>
std::size_t size_in_key(const Value&) {
  return sizeof(Value);
}
std::size_t size_in_key(std::string_view text) { return sizeof(std::uint32_t) + text.size(); }
std::size_t size_in_key(const Ints& values) { return 1 + values.size() * sizeof(std::int64_t); }

template <class Value>
void write(char*& at, const Value& value) {
  std::memcpy(at, &value, sizeof value);
  at += sizeof value;
}
void write(char*& at, std::string_view text) {
  write(at, static_cast<std::uint32_t>(text.size()));
  at += text.copy(at, text.size());
}
void write(char*& at, const Ints& values) {
  write(at, static_cast<std::uint8_t>(values.size()));
  for (const std::int64_t value : values) write(at, value);
}

struct Reader {
  template <class Value>
  Value next() {
    Value value{};
    rest.remove_prefix(rest.copy(reinterpret_cast<char*>(&value), sizeof value));
    return value;
  }
  std::string text() {
    const auto size = next<std::uint32_t>();
    std::string value(rest.substr(0, size));
    rest.remove_prefix(size);
    return value;
  }
  Dims integers() {
    Dims values(next<std::uint8_t>());
    for (std::int64_t& value : values) value = next<std::int64_t>();
    return values;
  }
  Scalar scalar(std::string name) {
    scalar_names.push_back(std::move(name));
    return scalars[scalar_names.size() - 1];
  }

  std::string_view rest;
  std::span<const Scalar> scalars;
  std::vector<std::string> scalar_names = {};
};

TensorSpec read_given(Reader& key) {
  TensorSpec tensor{.dtype = key.next<DType>(), .shape = key.integers(), .strides = key.integers()};
  tensor.offset = key.next<std::int64_t>();
  // Spelled out, as some outputs would otherwise follow x's axis order.
  if (tensor.strides->empty()) {
    tensor.strides->resize(tensor.shape->size());
    std::uint64_t stride = 1;
    for (std::size_t axis = tensor.shape->size(); axis-- > 0; stride *= (*tensor.shape)[axis]) {
      (*tensor.strides)[axis] = static_cast<std::int64_t>(stride == 0 ? 1 : stride);
    }
  }
  return tensor;
}

TensorSpec read_inferred(Reader& key) {
  TensorSpec tensor;
  const auto has_dtype = key.next<bool>();
  if (const auto dtype = key.next<DType>(); has_dtype) tensor.dtype = dtype;
  const auto has_shape = key.next<bool>();
  if (Dims shape = key.integers(); has_shape) tensor.shape = std::move(shape);
  return tensor;
}

// In elements. It wraps for a layout that is out of reach, which lowering then refuses.
std::uint64_t reach_below_first(const ConstTensor& view) {
  std::uint64_t reach = 0;
  if (view.strides.size() != view.shape.size()) return 0;
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
    if (view.shape[axis] <= 0) return 0;
    if (view.strides[axis] < 0)
      reach -= static_cast<std::uint64_t>(view.strides[axis]) * (view.shape[axis] - 1);
  }
  return reach;
}

}  // namespace

template <class... Values>
Call& Call::put(const Values&... values) {
  const std::size_t start = key_.size();
  key_.resize(start + (size_in_key(values) + ...));
  char* at = key_.data() + start;
  (write(at, values), ...);
  return *this;
}

Call::Call(std::string_view op, Unnamed unnamed) { put(op, Head::op, unnamed); }

Call::Call(Json spec) { put(spec.text, Head::json, Unnamed::dropped); }

Call& Call::flag(std::string_view name, bool value) { return put(Entry::flag, name, value); }
Call& Call::integer(std::string_view name, std::int64_t value) { return put(Entry::integer, name, value); }
Call& Call::real(std::string_view name, double value) { return put(Entry::real, name, value); }
Call& Call::text(std::string_view name, std::string_view value) { return put(Entry::text, name, value); }
Call& Call::integers(std::string_view name, const Ints& values) { return put(Entry::integers, name, values); }
Call& Call::dropped(std::string_view name) { return put(Entry::dropped, name); }

Call& Call::launch_scalar(std::string_view name, double value) {
  scalars_.push_back(value);
  return put(Entry::launch_scalar, name, sign_of(value));
}

Call& Call::scalar(std::string_view name, Scalar value) {
  scalars_.push_back(value);
  return put(Entry::scalar, name, value.is_integer());
}

Call& Call::program(std::shared_ptr<const HashedProgram> program) {
  program_ = std::move(program);
  return put(Entry::program, std::string_view(program_->hash));
}

Call& Call::put_blend(double alpha, double beta) {
  const bool has_alpha = alpha != 1;
  const bool has_beta = sign_of(beta) != Sign::zero;
  if (has_alpha) scalars_.push_back(alpha);
  if (has_beta) scalars_.push_back(beta);
  return put(has_alpha, has_beta);
}

Call& Call::inferred(std::string_view name, std::optional<DType> dtype, const Ints* shape, double alpha) {
  return put(Entry::inferred, name, dtype.has_value(), dtype.value_or(DType::f32), shape != nullptr,
             shape ? *shape : Ints{})
      .put_blend(alpha, 0);
}

Call& Call::tensor(std::string_view name, const ConstTensor& view, Role role, double alpha, double beta) {
  if (!view.present) return *this;
  const std::uint64_t size = size_of(view.dtype);
  const auto first = reinterpret_cast<std::uintptr_t>(view.data);
  if ((first & (size - 1)) != 0) {
    throw SpecError(fmt::format("tensor '{}': its data at {} is not aligned to its {}-byte elements", name,
                                view.data, size));
  }
  // The buffer is taken to start at a full alignment, so the offset tells the planner all there is to know.
  const std::uintptr_t start =
      first == 0 ? 0 : (first - reach_below_first(view) * size) & -std::uintptr_t{full_alignment};
  buffers_.push_back(reinterpret_cast<const void*>(start));  // NOLINT(performance-no-int-to-ptr)
  const auto offset = static_cast<std::int64_t>((first - start) >> __builtin_ctzll(size));
  return put(Entry::tensor, name, role, view.dtype, view.shape, view.strides, offset).put_blend(alpha, beta);
}

Call::Description Call::describe() const {
  Reader reader{key(), scalars()};
  const std::string head = reader.text();
  Description call{.spec = reader.next<Head>() == Head::op ? Spec{.op = head} : parse_spec(head)};
  const auto from_json = std::exchange(call.spec.tensors, {});
  const auto unnamed = reader.next<Unnamed>();
  const ops::OpInfo& op = ops::find_op(call.spec.op);
  auto& attributes = call.spec.attributes;
  const auto add_tensor = [&](std::string_view given_name, std::optional<TensorSpec> tensor) {
    // Now, since adding each takes as long as there are others.
    if (call.spec.tensors.size() == language::max_program_tensors)
      throw SpecError(fmt::format("{}: it is given more tensors than the limit of {}", op.name,
                                  language::max_program_tensors));
    const std::string name(spec::tensor_name(op, given_name));
    if (tensor && reader.next<bool>()) tensor->alpha = reader.scalar(name + ".alpha");
    if (tensor && reader.next<bool>()) tensor->beta = reader.scalar(name + ".beta");
    if (call.spec.tensors.emplace(name, std::move(tensor)).second) return;
    throw SpecError(fmt::format("{}: tensor '{}' is given twice", op.name, name));
  };
  while (!reader.rest.empty()) {
    const auto entry = reader.next<Entry>();
    const std::string name = reader.text();
    switch (entry) {
      case Entry::flag: attributes[name] = reader.next<bool>(); break;
      case Entry::integer: attributes[name] = reader.next<std::int64_t>(); break;
      case Entry::real: attributes[name] = reader.next<double>(); break;
      case Entry::text: attributes[name] = reader.text(); break;
      case Entry::integers: attributes[name] = reader.integers(); break;
      case Entry::launch_scalar:
        reader.next<Sign>();
        attributes[name] = static_cast<double>(reader.scalar(name));
        break;
      case Entry::scalar: {
        reader.next<bool>();
        auto& scalars = std::get<Scalars>(attributes.try_emplace("scalars", Scalars{}).first->second);
        if (scalars.emplace(name, reader.scalar(name)).second) break;
        throw SpecError(fmt::format("{}: scalar '{}' is given twice", op.name, name));
      }
      case Entry::program: attributes["program"] = program_->text; break;
      case Entry::tensor:
        call.given.push_back({std::string(spec::tensor_name(op, name)), reader.next<Role>()});
        add_tensor(name, read_given(reader));
        break;
      case Entry::inferred: add_tensor(name, read_inferred(reader)); break;
      case Entry::dropped: add_tensor(name, std::nullopt); break;
    }
  }
  call.spec.tensors.insert(from_json.begin(), from_json.end());
  for (const ops::TensorInfo& output : op.outputs) {
    if (unnamed == Unnamed::dropped && output.presence == ops::Presence::by_default) {
      call.spec.tensors.emplace(output.name);
    }
  }
  call.scalars = std::move(reader.scalar_names);
  return call;
}

}  // namespace hipkiln::runtime
