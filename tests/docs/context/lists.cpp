#include <hipkiln/hipkiln.hpp>

#include <cassert>
#include <cmath>
#include <vector>

struct Parameter {
  hipkiln::Dims shape;
  float *gradient, *momentum, *values;
};

int main() {
  const hipkiln::Context context("cpu");
  const hipkiln::Stream stream = nullptr;
  std::vector<float> g(11, 11), m(11, 10), p(11, 3);
  const std::vector<Parameter> parameters = {{{2, 4}, &g[0], &m[0], &p[0]}, {{3}, &g[8], &m[8], &p[8]}};
  // @ ListPlan
  for (const float value : m) assert(std::abs(value - 20) < 1e-5);
  for (const float value : p) assert(std::abs(value - 2) < 1e-5);
}
