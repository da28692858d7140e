// The functions of fused programs that take more than values.
#pragma once

#include <vector>

#include "generator/language/arguments.hpp"

namespace hipkiln::language {

std::vector<Form> view_forms();
std::vector<Form> cast_forms();
std::vector<Form> reduction_forms();
std::vector<Form> index_forms();
std::vector<Form> order_forms();
std::vector<Form> random_forms();
std::vector<Form> gradient_forms();

// NumPy's basic indexing.
Shaped subscripted(const Terms& terms, const Term& subscript);

}  // namespace hipkiln::language
