// A program written with operators: two steps of SGD with momentum, in place, and the norm of each step.
#include <hipkiln/program.hpp>

#include <array>
#include <iostream>

int main() try {
  using namespace hipkiln;
  const expr::Expr p = expr::parameter("p"), m = expr::parameter("m"), g = expr::parameter("g"),
                   lr = expr::parameter("lr");
  const expr::Expr new_m = 0.9 * m + g;
  const expr::Expr change = lr * new_m;
  const expr::Program step({p, m, g, lr}, {update(m, new_m), update(p, p - change), l2(change)});

  const Context context;
  std::array<float, 10> values = {1, 2, 3, 0, 0, 0, 1, 2, 3, 0};  // p, m, g and the norm.
  const Buffer memory = context.allocate(sizeof values);
  memory.upload(values.data(), sizeof values);
  auto* const data = static_cast<float*>(memory.data());
  const Tensor weights(data, DType::f32, {3}), momentum(data + 3, DType::f32, {3}),
      norm(data + 9, DType::f32, {1});
  const ConstTensor gradient(data + 6, DType::f32, {3});

  // The parameters, and then the results that aren't updates. A std::vector<expr::Operand> will do too.
  for (int count = 0; count < 2; ++count) step.run(context, {weights, momentum, gradient, 0.1, norm});

  memory.download(values.data(), sizeof values);
  std::cout << "weights: " << values[0] << ' ' << values[1] << ' ' << values[2]
            << "\nlast step: " << values[9] << '\n';
} catch (const hipkiln::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
