#include <fmt/format.h>
#include <hipkiln/hipkiln.h>

#include <algorithm>
#include <new>
#include <string>

#include "runtime/api/dlpack.hpp"
#include "runtime/api/engine.hpp"

struct hipkiln_context : hipkiln::Context {};
struct hipkiln_plan : hipkiln::Plan {};
struct hipkiln_buffer : hipkiln::Buffer {};

namespace {

using namespace hipkiln;

thread_local std::string last_error;

hipkiln_status fail(hipkiln_status status, const char* message) noexcept {
  try {
    last_error = message;
    return status;
  } catch (const std::bad_alloc&) {
    last_error.clear();
    return HIPKILN_OUT_OF_MEMORY;
  }
}

template <class Body>
hipkiln_status guarded(const Body& body) noexcept {
  try {
    body();
    return HIPKILN_OK;
  } catch (const IndexError& error) {
    return fail(HIPKILN_INDEX_ERROR, error.what());
  } catch (const SpecError& error) {
    return fail(HIPKILN_SPEC_ERROR, error.what());
  } catch (const CompileError& error) {
    return fail(HIPKILN_COMPILE_ERROR, error.what());
  } catch (const DeviceError& error) {
    return fail(HIPKILN_DEVICE_ERROR, error.what());
  } catch (const FileError& error) {
    return fail(HIPKILN_FILE_ERROR, error.what());
  } catch (const std::bad_alloc&) {
    return fail(HIPKILN_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return fail(HIPKILN_INTERNAL_ERROR, error.what());
  }
}

template <class Value>
Value* needed(Value* pointer, const char* name) {
  if (!pointer) throw SpecError(fmt::format("{} is NULL", name));
  return pointer;
}

template <class Value>
std::span<Value> list(Value* first, std::size_t count, const char* name) {
  return {count == 0 ? first : needed(first, name), count};
}

hipkiln_dtype to_c(DType dtype) { return static_cast<hipkiln_dtype>(dtypes::row_of(dtype).c_number); }

ConstTensor view_of(const hipkiln_tensor& tensor, const DeviceInfo& device) {
  const auto* row = std::ranges::find(dtypes::table, static_cast<int>(tensor.dtype), &dtypes::Row::c_number);
  if (row == std::end(dtypes::table)) {
    throw SpecError(fmt::format("tensor '{}': its dtype is unset, or one that hipkiln lacks", tensor.name));
  }
  if (tensor.rank < 0 || tensor.rank > max_rank) {
    throw SpecError(
        fmt::format("tensor '{}': its rank {} is not from 0 to {}", tensor.name, tensor.rank, max_rank));
  }
  if (tensor.device_type != 0 && !runtime::can_reach(device, tensor.device_type, tensor.device_id)) {
    throw SpecError(fmt::format("tensor '{}': {} can't reach its memory, of DLPack device type {} and id {}",
                                tensor.name, device.name, tensor.device_type, tensor.device_id));
  }
  return {tensor.data, row->dtype, list(tensor.shape, tensor.rank, "a tensor's shape"),
          std::span(tensor.strides, tensor.strides ? tensor.rank : 0)};
}

}  // namespace

// NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it views a literal.
const char* hipkiln_version() { return version().data(); }

const char* hipkiln_last_error() { return last_error.c_str(); }

hipkiln_dtype hipkiln_dlpack_dtype(int code, int bits, int lanes) {
  const std::optional<DType> dtype = runtime::dlpack_dtype(code, bits, lanes);
  return dtype ? to_c(*dtype) : HIPKILN_NO_DTYPE;
}

hipkiln_status hipkiln_context_create(const char* device, hipkiln_context** context) {
  return guarded([&] {
    *needed(context, "context") = nullptr;
    *context = new hipkiln_context{Context(device ? device : "auto")};
  });
}

void hipkiln_context_destroy(hipkiln_context* context) { delete context; }

const char* hipkiln_context_device(const hipkiln_context* context) {
  return context ? context->device().name.c_str() : "";
}

hipkiln_status hipkiln_synchronize(const hipkiln_context* context, void* stream) {
  return guarded([&] { needed(context, "context")->synchronize(stream); });
}

hipkiln_status hipkiln_free_workspaces(const hipkiln_context* context, int of_graphs) {
  return guarded([&] { needed(context, "context")->free_workspaces(of_graphs != 0); });
}

hipkiln_status hipkiln_call(const hipkiln_context* context, const char* spec, const hipkiln_tensor* tensors,
                            size_t count, void* stream) {
  return guarded([&] {
    runtime::Engine& engine = runtime::Access::engine_of(*needed(context, "context"));
    const std::shared_ptr<const runtime::SpecText> text = engine.spec_texts().read(needed(spec, "spec"));
    runtime::Call call = text->start_call();
    for (const hipkiln_tensor& tensor : list(tensors, count, "tensors")) {
      const char* name = needed(tensor.name, "a tensor's name");
      text->add_tensor(call, name, view_of(tensor, context->device()));
    }
    engine.run(call, stream);
  });
}

hipkiln_status hipkiln_prepare(const hipkiln_context* context, const char* spec, hipkiln_plan** plan) {
  return guarded([&] {
    *needed(plan, "plan") = nullptr;
    *plan = new hipkiln_plan{needed(context, "context")->prepare(parse_spec(needed(spec, "spec")))};
  });
}

void hipkiln_plan_destroy(hipkiln_plan* plan) { delete plan; }

size_t hipkiln_plan_workspace_bytes(const hipkiln_plan* plan) { return plan ? plan->workspace_bytes() : 0; }

size_t hipkiln_plan_tensor_count(const hipkiln_plan* plan) { return plan ? plan->tensors().size() : 0; }

hipkiln_status hipkiln_plan_tensor(const hipkiln_plan* plan, size_t index, hipkiln_layout* layout) {
  return guarded([&] {
    const std::vector<TensorLayout>& tensors = needed(plan, "plan")->tensors();
    if (index >= tensors.size()) {
      throw SpecError(fmt::format("index is {}, but the plan has {} tensors", index, tensors.size()));
    }
    const TensorLayout& tensor = tensors[index];
    *needed(layout, "layout") = {.name = tensor.name.c_str(),
                                 .dtype = to_c(tensor.dtype),
                                 .rank = static_cast<std::int32_t>(tensor.shape.size()),
                                 .shape = tensor.shape.data(),
                                 .strides = tensor.strides.data(),
                                 .offset = tensor.offset,
                                 .buffer_bytes = tensor.buffer_bytes,
                                 .alignment = tensor.alignment,
                                 .is_output = tensor.is_output};
  });
}

hipkiln_status hipkiln_launch(const hipkiln_plan* plan, void* const* buffers, size_t count, void* workspace,
                              size_t workspace_bytes, void* stream) {
  return guarded([&] {
    needed(plan, "plan")
        ->launch(list<const void* const>(buffers, count, "buffers"), {workspace, workspace_bytes}, stream);
  });
}

hipkiln_status hipkiln_launch_with_scalars(const hipkiln_plan* plan, void* const* buffers, size_t count,
                                           void* workspace, size_t workspace_bytes, void* stream,
                                           const hipkiln_scalar* scalars, size_t scalar_count) {
  return guarded([&] {
    fmt::basic_memory_buffer<Named<Scalar>, 32> values;
    for (const hipkiln_scalar& scalar : list(scalars, scalar_count, "scalars")) {
      values.push_back({needed(scalar.name, "a scalar's name"),
                        scalar.is_integer != 0 ? Scalar(scalar.integer) : Scalar(scalar.real)});
    }
    needed(plan, "plan")
        ->launch(list<const void* const>(buffers, count, "buffers"), {workspace, workspace_bytes}, stream,
                 std::span(values.data(), values.size()));
  });
}

hipkiln_status hipkiln_buffer_create(const hipkiln_context* context, size_t bytes, hipkiln_buffer** buffer) {
  return guarded([&] {
    *needed(buffer, "buffer") = nullptr;
    *buffer = new hipkiln_buffer{needed(context, "context")->allocate(bytes)};
  });
}

void hipkiln_buffer_destroy(hipkiln_buffer* buffer) { delete buffer; }

void* hipkiln_buffer_data(const hipkiln_buffer* buffer) { return buffer ? buffer->data() : nullptr; }

hipkiln_status hipkiln_buffer_upload(const hipkiln_buffer* buffer, const void* from, size_t bytes) {
  return guarded([&] { needed(buffer, "buffer")->upload(bytes == 0 ? from : needed(from, "from"), bytes); });
}

hipkiln_status hipkiln_buffer_download(const hipkiln_buffer* buffer, void* to, size_t bytes) {
  return guarded([&] { needed(buffer, "buffer")->download(bytes == 0 ? to : needed(to, "to"), bytes); });
}
