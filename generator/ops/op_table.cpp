#include "generator/ops/op_table.hpp"

#include "generator/ops/families.hpp"
#include "generator/spec/canonical.hpp"
#include "generator/spec/messages.hpp"

namespace hipkiln::ops {

const std::vector<OpInfo>& op_table() {
  // Like the library's other tables it is never destroyed, as a thread may be in a call while the process
  // exits.
  static const auto& table = *new std::vector<OpInfo>([] {
    std::vector<OpInfo> ops;
    for (const auto family : {move_ops, reduce_ops, log_ops, batch_norm_ops, batch_norm_backward_ops,
                              activation_ops, softmax_ops, layer_norm_ops, group_norm_ops, fused_ops}) {
      for (OpInfo& op : family()) ops.push_back(std::move(op));
    }
    return ops;
  }());
  return table;
}

const OpInfo& find_op(std::string_view name) {
  if (const OpInfo* op = spec::find_named(op_table(), name)) return *op;
  throw SpecError(spec::unknown_name("op", name, spec::names_in(op_table())));
}

ValueHint value_hint(const Spec& spec, std::string_view tensor) {
  const Spec checked = spec::canonical(spec);
  const auto has = [&](const std::string& key, const Attribute& value) {
    return checked.attributes.contains(key) && checked.attributes.at(key) == value;
  };
  if (tensor == "x" && has("fn", "prod")) return ValueHint::near_one;
  if (tensor == "x" && has("abs", true)) return ValueHint::any;
  const OpInfo& op = find_op(checked.op);
  const TensorInfo* info = spec::find_named(op.inputs, tensor);
  if (!info) info = spec::find_named(op.outputs, tensor);
  return info ? info->hint : ValueHint::any;
}

}  // namespace hipkiln::ops
