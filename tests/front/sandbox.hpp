// A spec with buffers on the host, run by the interpreter alone.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "generator/spec/spec_file.hpp"
#include "runtime/reference/interpreter.hpp"

namespace hipkiln::test {

using Numbers = std::vector<double>;

// The one case of a spec written with ' for ", which keeps the tests readable.
spec::Case case_of(std::string_view text);
std::string double_quoted(std::string_view text);

// The message that refuses the file or its first spec, or "accepted".
std::string refusal_of(std::string_view text);

// `count` values spread evenly at random over [low, high].
Numbers random_numbers(std::size_t count, unsigned seed, double low = -2, double high = 3);

// Tensors start with their `data`, or else with zeros. Values are in logical row-major order.
class Sandbox {
 public:
  explicit Sandbox(spec::Case test_case);
  explicit Sandbox(std::string_view text) : Sandbox(case_of(text)) {}

  const graph::Graph& graph() const { return graph_; }
  bool has(const std::string& name) const { return buffers_.contains(name); }
  const spec::Tensor& tensor(const std::string& name) const { return graph_.tensors[id_of(name)]; }
  std::size_t size(const std::string& name) const;
  std::byte* element(const std::string& name, std::size_t position);

  Numbers get(const std::string& name);
  Sandbox& set(const std::string& name, const Numbers& values);
  Sandbox& run();

  double bound(const std::string& name, std::size_t position = 0) const;
  bool accepts(const std::string& name, std::size_t position, double value);

 private:
  std::size_t id_of(const std::string& name) const;

  spec::Case case_;
  graph::Graph graph_;
  std::map<std::string, std::vector<std::byte>> buffers_;
  reference::ErrorBounds bounds_;
};

}  // namespace hipkiln::test
