#include "region.hpp"

#include <fmt/format.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <map>
#include <memory>

#include "function.hpp"
#include "generator/spec/float_mode.hpp"
#include "generator/spec/messages.hpp"
#include "gil.hpp"
#include "interruptible.hpp"
#include "invocation.hpp"
#include "runtime/api/dlpack.hpp"
#include "runtime/api/engine.hpp"
#include "runtime/device/process.hpp"

namespace hipkiln::python {
namespace {

// A region nearly always sees one set of layouts, and a few where its inputs are slices of a batch.
constexpr std::size_t most_variants = 64;

// All that a plan depends on: for each input its dtype, offset and rank, and each axis's extent and stride.
class Layouts {
 public:
  void add(DType dtype, std::int64_t offset, std::span<const std::int64_t> shape,
           std::span<const std::int64_t> strides) {
    push(static_cast<std::int64_t>(dtype), offset, std::ssize(shape));
    // The stride of a single element means nothing, and tracing may predict another.
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      push(shape[axis], shape[axis] == 1 ? 1 : strides[axis]);
  }

  [[nodiscard]] std::span<const std::int64_t> words() const { return {words_.data(), words_.size()}; }

  [[nodiscard]] std::vector<TensorSpec> tensors() const {
    std::vector<TensorSpec> tensors;
    for (const std::int64_t* word = words_.begin(); word != words_.end();) {
      const auto dtype = static_cast<DType>(*word++);
      const std::int64_t offset = *word++;
      Dims shape, strides;
      for (std::int64_t axes = *word++; axes > 0; --axes) {
        shape.push_back(*word++);
        strides.push_back(*word++);
      }
      tensors.push_back({.dtype = dtype, .shape = shape, .strides = strides, .offset = offset});
    }
    return tensors;
  }

 private:
  template <class... Words>
  void push(Words... words) {
    (words_.push_back(words), ...);
  }

  fmt::basic_memory_buffer<std::int64_t, 256> words_;
};

// A plan for one set of layouts. The GIL guards it.
struct Variant {
  std::vector<std::int64_t> layouts;
  std::shared_future<Plan> plan;
  // These are filled in once the plan is there.
  bool is_ready = false;
  std::vector<std::size_t> sources = {};  // For each of the plan's tensors, its place in inputs and outputs.
  nb::object make_workspace = {};
};

class Region {
 public:
  // `it` is a Specialised of hipkiln/backend/_launcher.py.
  explicit Region(nb::handle it)
      : library_(*library_of_type(it.attr("tensor_type"))),
        device_(nb::cast<std::string>(it.attr("device"))),
        gpu_(it.attr("gpu")),
        context_(context_named(device_)),
        if_refused_(it.attr("if_refused")),
        spec_{.op = "fused", .name = nb::cast<std::string>(it.attr("name"))} {
    if (nb::cast<bool>(it.attr("is_dynamic"))) spec_.specialize = Specialize::dynamic;
    spec_.attributes["program"] = nb::cast<std::string>(it.attr("text"));
    for (const nb::handle input : it.attr("tensors")) tensors_.push_back(argument_from(input));
    Scalars scalars;
    for (const nb::handle input : it.attr("scalars")) {
      scalars_.push_back(argument_from(input));
      scalars[scalars_.back().name] = scalar_from(input[2]).value();
    }
    if (!scalars.empty()) spec_.attributes["scalars"] = scalars;
    for (const nb::handle output : it.attr("outputs")) {
      const nb::object shape = output[1], strides = output[2], dtype = output[3];
      outputs_.push_back({nb::cast<std::string>(output[0]),
                          {.dtype = dtype_from(dtype).dtype,
                           .shape = nb::cast<Dims>(shape),
                           .strides = nb::cast<Dims>(strides)},
                          library_.maker(gpu_, shape, strides, dtype)});
    }
  }

  // Takes pairs of a region and its inputs' expected layouts, and returns at once.
  static void prepare_all(nb::handle expectations) {
    const InsideCall inside;
    struct Batch {
      std::vector<std::pair<Region*, Layouts>> regions;
      std::vector<Spec> specs;
    };
    std::map<std::string, Batch> by_device;
    for (const nb::handle expectation : expectations) {
      auto& region = nb::cast<Region&>(expectation[0]);
      Layouts layouts;
      for (const nb::handle input : expectation[1]) {
        const DType dtype = dtype_from(input[0]).dtype;
        layouts.add(dtype, nb::cast<std::int64_t>(input[1]) % (full_alignment / size_of(dtype)),
                    nb::cast<Dims>(input[2]), nb::cast<Dims>(input[3]));
      }
      if (region.find(layouts)) continue;
      Batch& batch = by_device[region.device_];
      batch.specs.push_back(region.spec_for(layouts));
      batch.regions.emplace_back(&region, std::move(layouts));
    }
    for (auto& [device, batch] : by_device) {
      std::vector<std::future<Plan>> plans = context_named(device).prepare_async(std::move(batch.specs));
      for (std::size_t index = 0; const auto& [region, layouts] : batch.regions)
        region->add(layouts, std::move(plans[index++]));
    }
  }

  // Gives a list of the results.
  nb::object launch(const nb::args& inputs) {
    const InsideCall inside;
    const DefaultFloatMode mode;
    std::string reason;
    try {
      return run(inputs);
    } catch (const IndexError&) {
      throw;
    } catch (const SpecError& error) {  // Nothing has run.
      reason = error.what();
    } catch (const Diverted&) {
      reason = "a tensor has no elements";
    }
    return if_refused_(reason, inputs);
  }

 private:
  struct Argument {
    std::string name;
    std::size_t place;
  };
  struct Result {
    std::string name;
    TensorSpec layout;
    nb::object make;
  };
  using Buffers = fmt::basic_memory_buffer<const void*, 32>;

  static Argument argument_from(nb::handle entry) {
    return {nb::cast<std::string>(entry[0]), nb::cast<std::size_t>(entry[1])};
  }

  [[nodiscard]] Spec spec_for(const Layouts& layouts) const {
    Spec spec = spec_;
    for (std::size_t index = 0; TensorSpec & tensor : layouts.tensors())
      spec.tensors.emplace(tensors_[index++].name, std::move(tensor));
    for (const Result& output : outputs_) spec.tensors.emplace(output.name, output.layout);
    return spec;
  }

  // The host device may have been changed, and a forked child lacks the threads that were preparing.
  void forget_stale_variants() {
    const int generation = device::fork_generation();
    if (std::exchange(generation_, generation) != generation)
      std::erase_if(variants_, [](const auto& variant) { return !variant->is_ready; });
    if (!gpu_.is_none()) return;
    const Context now = context_named(device_);
    if (&runtime::Access::engine_of(now) == &runtime::Access::engine_of(context_)) return;
    variants_.clear();
    context_ = now;
  }

  std::shared_ptr<Variant> find(const Layouts& layouts) {
    forget_stale_variants();
    const auto found = std::ranges::find_if(variants_, [&](const auto& variant) {
      return std::ranges::equal(variant->layouts, layouts.words());
    });
    return found == variants_.end() ? nullptr : *found;
  }

  std::shared_ptr<Variant> add(const Layouts& layouts, std::future<Plan> plan) {
    if (variants_.size() == most_variants) variants_.erase(variants_.begin());
    const auto words = layouts.words();
    return variants_.emplace_back(new Variant{{words.begin(), words.end()}, std::move(plan)});
  }

  void wait_for(const std::shared_ptr<Variant>& variant) {
    wait_interruptibly(variant->plan);
    const Plan* plan = nullptr;
    try {
      plan = &variant->plan.get();
    } catch (const SpecError&) {
      throw;
    } catch (const Error&) {  // Unlike a refusal, trouble with a compiler or a device may pass.
      std::erase(variants_, variant);
      throw;
    }
    std::vector<std::size_t> sources(plan->tensors().size());
    std::size_t source = 0;
    for (const Argument& tensor : tensors_) sources[plan->index_of(tensor.name)] = source++;
    for (const Result& output : outputs_) sources[plan->index_of(output.name)] = source++;
    if (const std::size_t bytes = plan->workspace_bytes(); bytes > 0) {
      variant->make_workspace = library_.maker(gpu_, nb::make_tuple(bytes), nb::make_tuple(1), "u8");
    }
    variant->sources = std::move(sources);
    variant->is_ready = true;
  }

  void read_input(const Argument& argument, nb::handle tensor, Layouts& layouts, Buffers& buffers) {
    const Array array(argument.name, tensor, library_);
    if (array.place != known_place_) {
      const std::string device = runtime::dlpack_device(array.place.type, array.place.id);
      if (device != device_) spec::refuse("tensor '{}' is on {}, not {}", argument.name, device, device_);
      known_place_ = array.place;
    }
    const ConstTensor& view = array.view;
    const auto past_start = static_cast<int>(reinterpret_cast<std::uintptr_t>(view.data) % full_alignment);
    if (past_start % size_of(view.dtype) != 0)
      spec::refuse("tensor '{}' is not aligned to its elements", argument.name);
    if (view.strides.size() != view.shape.size()) spec::refuse("tensor '{}' has no strides", argument.name);
    layouts.add(view.dtype, past_start / size_of(view.dtype), view.shape, view.strides);
    buffers.push_back(static_cast<const char*>(view.data) - past_start);
  }

  nb::object run(const nb::args& inputs) {
    Layouts layouts;
    Buffers given;
    for (const Argument& tensor : tensors_) read_input(tensor, inputs[tensor.place], layouts, given);
    fmt::basic_memory_buffer<Named<Scalar>, 8> scalars;
    for (const auto& [name, place] : scalars_) {
      nb::object number = inputs[place];
      if (!PyFloat_Check(number.ptr()) && !PyLong_Check(number.ptr())) number = number.attr("item")();
      scalars.push_back({name, scalar_from(number).value()});
    }

    std::shared_ptr<Variant> variant = find(layouts);
    const Context context = context_;
    if (!variant) variant = add(layouts, std::move(context.prepare_async({spec_for(layouts)}).front()));
    if (!variant->is_ready) wait_for(variant);
    const Plan& plan = variant->plan.get();

    nb::list results;
    for (const Result& output : outputs_) {
      const nb::object made = output.make();
      given.push_back(address_of(library_, made));
      results.append(made);
    }
    Buffers buffers;
    for (const std::size_t source : variant->sources) buffers.push_back(given[source]);

    // PyTorch reuses this memory only for later work on the same stream, or within the same captured graph.
    nb::object scratch;
    Workspace workspace;
    if (variant->make_workspace) {
      scratch = variant->make_workspace();
      workspace = {const_cast<void*>(address_of(library_, scratch)), plan.workspace_bytes()};
    }
    const Stream stream = gpu_.is_none() ? nullptr : PyLong_AsVoidPtr(library_.stream(gpu_).ptr());
    {
      std::optional<WithoutGil> running;
      if (!gpu_.is_none() || !is_one_task(plan)) running.emplace();
      runtime::Access::engine_of(context).run(plan, {buffers.data(), buffers.size()}, stream,
                                              std::span(std::as_const(scalars).data(), scalars.size()),
                                              &workspace);
    }
    return results;
  }

  const Library& library_;
  std::string device_;
  nb::object gpu_;  // Its number, or None on the host.
  Context context_;
  nb::object if_refused_;
  Spec spec_;  // Without its tensors.
  std::vector<Argument> tensors_;
  std::vector<Argument> scalars_;  // Each is given as a number, or as a host tensor of rank 0.
  std::vector<Result> outputs_;
  std::vector<std::shared_ptr<Variant>> variants_;
  std::optional<Place> known_place_;
  int generation_ = device::fork_generation();
};

}  // namespace

void add_regions(nb::module_& module) {
  nb::class_<Region>(module, "_Region").def(nb::init<nb::handle>()).def("launch", &Region::launch);
  module.def("_prepare_regions", Region::prepare_all);
}

}  // namespace hipkiln::python
