#include "invocation.hpp"

#include <algorithm>
#include <map>

#include "function.hpp"
#include "generator/spec/messages.hpp"
#include "gil.hpp"
#include "interruptible.hpp"
#include "memory_format.hpp"
#include "runtime/api/dlpack.hpp"
#include "runtime/api/engine.hpp"
#include "runtime/tools.hpp"

namespace hipkiln::python {
namespace {

struct Device {
  Context context;
  bool is_host = false;
  // The context's own plans have row-major outputs.
  runtime::PlanCache channels_last_plans{ContextOptions{}.max_cached_plans};
};
using SharedDevice = std::shared_ptr<Device>;

// Never destroyed: a captured graph may hold their kernels until the process ends. The GIL guards them.
std::map<std::string, SharedDevice>& opened_devices() {
  static auto& opened = *new std::map<std::string, SharedDevice>;
  return opened;
}

SharedDevice device_named(const std::string& name) {
  auto& opened = opened_devices();
  if (const auto found = opened.find(name); found != opened.end()) return found->second;
  return opened.emplace(name, new Device{Context(name), name == "cpu"}).first->second;
}

std::string device_of(const Array& array) { return runtime::dlpack_device(array.place.type, array.place.id); }

// The same by DLPack's numbers, which saves making a name on every call.
std::map<Place, SharedDevice>& devices() {
  static auto& known = *new std::map<Place, SharedDevice>;
  return known;
}

SharedDevice device_holding(const Array& array) {
  if (const auto found = devices().find(array.place); found != devices().end()) return found->second;
  const std::string name = device_of(array);
  if (name.empty())
    throw DeviceError(fmt::format("hipkiln has no device of DLPack type {}", array.place.type));
  return devices().emplace(array.place, device_named(name)).first->second;
}

// By NumPy's letter for a kind of dtype.
bool is_of_kind(nb::handle value, const char* kind) {
  const bool is_plain = PyFloat_Check(value.ptr()) || PyLong_Check(value.ptr());
  return !is_plain && nb::hasattr(value, "dtype") &&
         nb::getattr(value.attr("dtype"), "kind", nb::none()).equal(nb::str(kind));
}

// NumPy's complex numbers would convert, without their imaginary part.
bool try_real(nb::handle value, double& real) { return !is_of_kind(value, "c") && nb::try_cast(value, real); }

// None, the one result, or a tuple of several.
class Results {
 public:
  void add(const nb::object& result) {
    if (!last_.is_none()) earlier_.push_back(std::move(last_));
    last_ = result;
  }

  [[nodiscard]] nb::object value() const {
    if (earlier_.empty()) return last_;
    nb::list all;
    for (const nb::object& result : earlier_) all.append(result);
    all.append(last_);
    return nb::tuple(all);
  }

 private:
  std::vector<nb::object> earlier_;
  nb::object last_ = nb::none();
};

}  // namespace

Ints integers_from(std::string_view name, nb::handle value) {
  Ints values;
  std::int64_t number = 0;
  if (!nb::isinstance<nb::tuple>(value) && !nb::isinstance<nb::list>(value)) {
    if (nb::try_cast(value, number)) return {number};
    if (!nb::isinstance<nb::iterable>(value)) refuse_type(name, "a list of whole numbers", value);
  }
  for (const nb::handle item : value) {
    if (!nb::try_cast(item, number)) refuse_type(name, "made of whole numbers", item);
    if (values.size() == max_rank) spec::refuse("'{}' has more than {} entries", name, max_rank);
    values.push_back(number);
  }
  return values;
}

double real_from(std::string_view name, nb::handle value) {
  check_as_number(name, value);
  double number = 0;
  if (!try_real(value, number)) refuse_type(name, "a number", value);
  return number;
}

std::optional<bool> truth_from(nb::handle value) {
  if (!PyBool_Check(value.ptr()) && !is_of_kind(value, "b")) return std::nullopt;
  return value.equal(nb::bool_(true));
}

bool is_symbol(nb::handle value) {
  if (PyFloat_CheckExact(value.ptr()) || PyLong_CheckExact(value.ptr())) return false;
  const nb::object name = value.type().attr("__name__");
  const std::string_view type = text_of(name);
  return type == "SymInt" || type == "SymFloat";
}

std::optional<Scalar> scalar_from(nb::handle value) {
  if (is_symbol(value)) throw Diverted{};
  if (std::int64_t integer = 0; PyIndex_Check(value.ptr()) != 0 && nb::try_cast(value, integer))
    return integer;
  if (double real = 0; try_real(value, real)) return real;
  return std::nullopt;
}

Context context_named(const std::string& device) { return device_named(device)->context; }

Counters counters_of(const std::string& device) {
  const SharedDevice named = device_named(device);
  Counters counters = named->context.counters();
  counters.plans_reused += named->channels_last_plans.hits();
  return counters;
}

void set_host_device(const Context& context) {
  if (const DeviceInfo& device = context.device(); !runtime::can_reach(device, runtime::dlpack_host, 0)) {
    spec::refuse("{} can't reach host memory: expected cpu, sim:TARGET or reference", device.name);
  }
  opened_devices().insert_or_assign("cpu", SharedDevice(new Device{context, true}));
  devices().clear();
}

bool is_one_task(const Plan& plan) {
  const std::vector<plan::Kernel>& kernels = runtime::schedule_of(plan).kernels;
  return kernels.size() == 1 && kernels[0].grid_x == 1;
}

void Invocation::check_place(std::string_view name, const Array& array) const {
  const Array& first = given_.front().array;
  if (array.place != first.place && device_of(array) != device_of(first)) {
    spec::refuse("tensor '{}' is on {}, but an earlier one is on {}", name, device_of(array),
                 device_of(first));
  }
}

void Invocation::check_dtype(const Array& array) const {
  const DType dtype = array.view.dtype;
  if (is_floating(dtype)) return;
  // Such integers, or their sum, would wrap in one byte, where NumPy's reading of the name would keep them.
  // Bytes that stay "u8" are an image.
  if (type_code_ && array.library->has_type_codes && (size_of(dtype) > 1 || type_code_ == DType::i8)) {
    spec::refuse("dtype '{}' is one byte to hipkiln and eight to {}: write {}", name_of(*type_code_),
                 array.library->name,
                 type_code_ == DType::u8 ? "'uint8', or a wider dtype" : "'int8' or 'int64'");
  }
  // As a float it would make floats of the integers that it meets.
  if (!oversized_.empty() && dtype != DType::boolean)
    spec::refuse("'{}' is past the 64-bit integers: pass a float, or take 2**64 off it to wrap", oversized_);
}

const Array& Invocation::add(std::string_view name, nb::handle array, bool is_returned) {
  given_.reserve(4);
  const Array* earlier = given_.empty() ? nullptr : &given_.front().array;
  const Array& added = given_.emplace_back(name, array, earlier, is_returned).array;
  is_diverted_ |= added.diverts;
  if (is_diverted_) return added;
  check_place(name, added);
  if (added.view.shape.size() > 3)
    has_channels_last_ |= is_channels_last(added.view.shape, added.view.strides);
  return added;
}

void Invocation::input(std::string_view name, nb::handle array) {
  if (const nb::handle first = first_entry(name, array, runtime::Role::input))
    call_.input(name, add(name, first, false).view);
}

void Invocation::scalar(std::string_view name, Scalar number, nb::handle given) {
  if (!number.is_integer() && PyIndex_Check(given.ptr()) != 0) oversized_ = name;
  call_.scalar(name, number);
}

void Invocation::output(std::string_view name, const Output& output, bool is_returned) {
  if (is_returned || !output.array) ++result_count_;
  if (!output.array) {
    if (output.beta != 0) spec::refuse("output '{}': beta needs an array to add to", name);
    const std::optional<DType> dtype = output.dtype ? std::optional(output.dtype->dtype) : std::nullopt;
    if (dtype && output.dtype->is_type_code) type_code_ = dtype;
    call_.inferred(name, dtype, output.shape ? &*output.shape : nullptr, output.alpha);
    return;
  }
  if (output.dtype || output.shape) spec::refuse("output '{}': give its array, or its dtype and shape", name);
  const nb::handle first = first_entry(name, output.array, runtime::Role::output);
  if (!first) return;
  const Array& array = add(name, first, is_returned);
  if (array.is_read_only) spec::refuse("output '{}': its array is read-only", name);
  call_.tensor(name, array.view, runtime::Role::output, output.alpha, output.beta);
}

std::shared_ptr<const runtime::CallPlan> Invocation::add_plan(const Context& context,
                                                              runtime::PlanCache* channels_last) {
  const auto call = std::make_shared<runtime::Call>(std::move(call_));
  auto added = interruptibly([call, context, keeps_format = channels_last != nullptr] {
    runtime::Engine& engine = runtime::Access::engine_of(context);
    return keeps_format ? plan_keeping_format(engine, *call) : engine.add_plan(*call);
  });
  if (channels_last) channels_last->insert(added);
  call_ = std::move(*call);
  return added;
}

nb::object Invocation::run() {
  if (is_diverted_) return {};
  if (!lists_.empty() && lists_.front().entries.empty()) return run_empty_lists();
  if (given_.empty()) spec::refuse("{} needs an array, and is given none", op_);
  const Array& first = given_.front().array;
  for (const Given& given : given_) check_dtype(given.array);
  const SharedDevice device = device_holding(first);
  auto& [context, is_host, channels_last_plans] = *device;
  if (!lists_.empty()) return run_lists(context, is_host);
  runtime::Engine& engine = runtime::Access::engine_of(context);

  std::shared_ptr<const runtime::CallPlan> found =
      has_channels_last_ ? channels_last_plans.find(call_.key()) : engine.find_plan(call_);
  if (!found) found = add_plan(context, has_channels_last_ ? &channels_last_plans : nullptr);

  fmt::basic_memory_buffer<const void*, 16> buffers;
  Results results;
  for (const TensorLayout& tensor : found->plan.tensors()) {
    const int source = found->sources[buffers.size()];
    if (source == runtime::CallPlan::not_given) {
      const auto [made, address] = first.sibling(tensor);
      buffers.push_back(address);
      results.add(made);
      continue;
    }
    const auto& [array, is_returned] = given_[source];
    buffers.push_back(call_.buffers()[source]);
    if (is_returned) results.add(array.object);
    if (tensor.is_output && !array.library->mark_written.is_none())
      array.library->mark_written(nb::make_tuple(array.object));
  }

  const Stream stream = is_host ? nullptr : first.current_stream();
  {
    std::optional<WithoutGil> running;
    if (!is_host || !is_one_task(found->plan)) running.emplace();
    engine.run(*found, call_, {buffers.data(), buffers.size()}, stream);
  }
  return results.value();
}

}  // namespace hipkiln::python
