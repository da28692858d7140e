// One op on the caller's memory, as the one-line calls of C++, C and Python describe it.
//
// All but the addresses and the scalars' values goes into one string of bytes. That is the key of the plan,
// and only a miss reads it back as a Spec, so a call that finds its plan allocates nothing.
#pragma once

#include <fmt/format.h>
#include <hipkiln/spec.hpp>
#include <hipkiln/tensor.hpp>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hipkiln::runtime {

enum class Role : std::uint8_t { input, output, either };

// What becomes of an op's default outputs that a call doesn't name.
enum class Unnamed : std::uint8_t { dropped, inferred };

// A program that is called many times. A key holds only its hash, so its length costs a call nothing.
struct HashedProgram {
  std::string text;
  std::string hash;
};

class Call {
 public:
  struct Given {
    std::string name;
    Role role;
  };
  struct Description {
    Spec spec;
    std::vector<Given> given;          // In the order of `buffers()`.
    std::vector<std::string> scalars;  // What a plan calls each of `scalars()`.
  };

  explicit Call(std::string_view op, Unnamed unnamed = Unnamed::dropped);

  // Starts from a spec as text, which only a miss parses.
  struct Json {
    std::string_view text;
  };
  explicit Call(Json spec);

  Call& flag(std::string_view name, bool value);
  Call& integer(std::string_view name, std::int64_t value);
  Call& real(std::string_view name, double value);
  Call& text(std::string_view name, std::string_view value);
  Call& integers(std::string_view name, const Ints& values);
  Call& launch_scalar(std::string_view name, double value);  // An attribute that the op table marks so.
  Call& scalar(std::string_view name, Scalar value);         // Of a fused program.
  Call& program(std::shared_ptr<const HashedProgram> program);

  // These skip a tensor that isn't present.
  Call& input(std::string_view name, const ConstTensor& view) { return tensor(name, view, Role::input); }
  Call& output(std::string_view name, const Tensor& view) {
    return tensor(name, view, Role::output, view.alpha, view.beta);
  }
  Call& tensor(std::string_view name, const ConstTensor& view, Role role, double alpha = 1, double beta = 0);

  // An output that the caller allocates once the plan has said how, and one that it doesn't want.
  Call& inferred(std::string_view name, std::optional<DType> dtype, const Ints* shape, double alpha = 1);
  Call& dropped(std::string_view name);

  [[nodiscard]] std::string_view key() const { return {key_.data(), key_.size()}; }
  // The starts of the given tensors' buffers, as the spec has them.
  [[nodiscard]] std::span<const void* const> buffers() const { return {buffers_.data(), buffers_.size()}; }
  [[nodiscard]] std::span<const Scalar> scalars() const { return {scalars_.data(), scalars_.size()}; }
  [[nodiscard]] Description describe() const;

 private:
  template <class... Values>
  Call& put(const Values&... values);
  Call& put_blend(double alpha, double beta);

  fmt::basic_memory_buffer<char, 1024> key_;
  fmt::basic_memory_buffer<const void*, 16> buffers_;
  fmt::basic_memory_buffer<Scalar, 8> scalars_;
  std::shared_ptr<const HashedProgram> program_;
};

}  // namespace hipkiln::runtime
