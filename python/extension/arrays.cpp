#include "arrays.hpp"

#include <fmt/format.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <span>
#include <tuple>
#include <unordered_map>

#include "function.hpp"
#include "generator/spec/messages.hpp"
#include "runtime/api/dlpack.hpp"

namespace hipkiln::python {
namespace {

// What a capsule holds from DLPack 1.0 on. An older one starts with the tensor.
struct VersionedTensor {
  std::uint32_t major, minor;
  void *owner, *deleter;
  std::uint64_t flags;
  nb::dlpack::dltensor tensor;
};
constexpr std::uint64_t read_only_flag = 1;

// DLPackExchangeAPI, of major version 1.
struct Exchange {
  std::uint32_t major, minor;
  void *older, *allocate, *to_managed, *from_managed;
  decltype(Library::describe) describe;
};

nb::object helper(const char* name) { return nb::module_::import_("hipkiln._libraries").attr(name); }

// What makes new arrays like `like`, but of `layout`.
nb::object maker_for(const Array& like, const TensorLayout& layout) {
  using Key = std::tuple<const Library*, Place, DType, Dims, Dims>;
  constexpr std::size_t most_remembered = 1024;
  // Never destroyed, as the interpreter is gone by then. The GIL guards it.
  static auto& known = *new std::map<Key, nb::object, std::less<>>;
  const auto key = std::tie(like.library, like.place, layout.dtype, layout.shape, layout.strides);
  if (const auto found = known.find(key); found != known.end()) return found->second;
  const bool is_on_host = runtime::dlpack_device(like.place.type, like.place.id) == "cpu";
  const nb::object maker =
      like.library->maker(is_on_host ? nb::none() : nb::object(nb::int_(like.place.id)),
                          tuple_of(layout.shape), tuple_of(layout.strides), name_of(layout.dtype));
  if (known.size() == most_remembered) known.clear();
  return known[key] = maker;
}

Library read_library(nb::handle it) {
  Library library{nb::cast<std::string>(it.attr("name")),
                  it.attr("export"),
                  it.attr("maker"),
                  it.attr("zero"),
                  it.attr("check"),
                  it.attr("check_in_mode"),
                  it.attr("offset"),
                  it.attr("stream"),
                  it.attr("mark_written"),
                  it.attr("records_gradients"),
                  nb::cast<bool>(it.attr("has_type_codes"))};
  for (const nb::handle doubt : it.attr("doubts")) library.doubts.push_back(nb::borrow(doubt));
  for (const nb::handle doubt : it.attr("mode_doubts")) library.mode_doubts.emplace_back(doubt[0], doubt[1]);
  constexpr const char* name = "dlpack_exchange_api";
  if (const nb::object capsule = it.attr("exchange"); PyCapsule_IsValid(capsule.ptr(), name)) {
    const auto* exchange = static_cast<const Exchange*>(PyCapsule_GetPointer(capsule.ptr(), name));
    if (exchange->major == 1) library.describe = exchange->describe;
  }
  return library;
}

struct Exported {
  [[nodiscard]] const void* first() const {
    return static_cast<const char*>(tensor.data) + tensor.byte_offset;
  }

  nb::object capsule;  // Owns the shape and strides, if the array doesn't.
  nb::dlpack::dltensor tensor;
  bool is_read_only = false;
};

Exported export_from(const Library& library, nb::handle array) {
  Exported exported;
  if (library.describe) {
    if (library.describe(array.ptr(), &exported.tensor) != 0) nb::raise_python_error();
    return exported;
  }
  exported.capsule = library.to_capsule(array);
  const char* kind = PyCapsule_GetName(exported.capsule.ptr());
  const void* contents = PyCapsule_GetPointer(exported.capsule.ptr(), kind);
  if (!contents) nb::raise_python_error();
  if (kind == std::string_view("dltensor_versioned")) {
    const auto* versioned = static_cast<const VersionedTensor*>(contents);
    exported.is_read_only = (versioned->flags & read_only_flag) != 0;
    contents = &versioned->tensor;
  }
  exported.tensor = *static_cast<const nb::dlpack::dltensor*>(contents);
  return exported;
}

nb::object answer_of(PyObject* returned) {
  if (!returned) nb::raise_python_error();
  return nb::steal(returned);
}

// Whether the array diverts its call.
bool check(const Library& library, nb::handle array, bool may_be_in_mode, int settled_doubts = 0) {
  if (may_be_in_mode && library.check_in_mode(array).is(Py_True)) return true;
  const auto holds = [&](const nb::object& doubt) { return doubt(array).is(Py_True); };
  return std::ranges::any_of(std::span(library.doubts).subspan(settled_doubts), holds) &&
         library.check(array).is(Py_True);
}

// A view of lazy zeros or of a freed storage has only its offset for an address. Most real ones are too high
// to be an offset, which saves asking.
bool lacks_memory(const Library& library, nb::handle array, const ConstTensor& view) {
  constexpr std::uintptr_t past_any_offset = std::uintptr_t{1} << 40;
  const auto address = reinterpret_cast<std::uintptr_t>(view.data);
  if (address >= past_any_offset || library.offset.is_none() || std::ranges::count(view.shape, 0) != 0)
    return false;
  return address == nb::cast<std::uintptr_t>(library.offset(array)) * size_of(view.dtype);
}

// Makes a library's refusal of an array a SpecError.
template <class Step>
auto naming_tensor(std::string_view name, const Step& step) try {
  return step();
} catch (const nb::python_error& error) {
  if (!error.matches(PyExc_BufferError) && !error.matches(PyExc_RuntimeError)) throw;
  const nb::str message(error.value());
  const std::string_view text = message.c_str();
  spec::refuse("tensor '{}': {}", name, text.substr(0, text.find('\n')));  // PyTorch adds its C++ stack.
}

}  // namespace

bool Library::may_be_in_mode() const {
  return std::ranges::any_of(mode_doubts, [](const auto& doubt) {
    const auto& [test, usual] = doubt;
    return !answer_of(PyObject_CallNoArgs(test.ptr())).is(usual);
  });
}

const Library* library_of(nb::handle value) { return library_of_type(value.type()); }

const Library* library_of_type(nb::handle type) {
  // Never destroyed, as the interpreter is gone by then. The GIL guards it.
  static auto& known = *new std::unordered_map<PyObject*, std::optional<Library>>;
  static std::pair<PyObject*, const Library*> last;
  if (type.ptr() == last.first) return last.second;
  auto found = known.find(type.ptr());
  if (found == known.end()) {
    std::optional<Library> library;
    if (const nb::object it = helper("library_of")(type); !it.is_none()) library = read_library(it);
    found = known.emplace(type.inc_ref().ptr(), std::move(library)).first;
  }
  last = {type.ptr(), found->second ? &*found->second : nullptr};
  return last.second;
}

void check_as_number(std::string_view name, nb::handle value) {
  if (PyFloat_CheckExact(value.ptr()) || PyLong_CheckExact(value.ptr())) return;
  const Library* library = library_of(value);
  if (library && naming_tensor(name, [&] { return check(*library, value, library->may_be_in_mode()); }))
    spec::refuse("tensor '{}': autograd or a tracer would lose it here: pass a number", name);
}

Array::Array(std::string_view name, nb::handle array, const Array* earlier)
    : object(nb::borrow(array)), library(library_of(array)) {
  if (!library) refuse_type(name, "an array of NumPy, PyTorch or CuPy", array);
  if (earlier && library != earlier->library && library->name != earlier->library->name) {
    spec::refuse("tensor '{}' is {}'s, but an earlier one is {}'s", name, library->name,
                 earlier->library->name);
  }
  may_be_in_mode = earlier ? earlier->may_be_in_mode : library->may_be_in_mode();
  settled_doubts = earlier ? earlier->settled_doubts : 0;
  diverts = naming_tensor(name, [&] { return check(*library, array, may_be_in_mode, settled_doubts); });
  if (!diverts) read_memory(name);
}

Array::Array(std::string_view name, nb::handle array, const Library& its_library)
    : object(nb::borrow(array)), library(&its_library), settled_doubts(1) {
  naming_tensor(name, [&] { return check(*library, array, false, settled_doubts); });
  read_memory(name);
}

void Array::read_memory(std::string_view name) {
  const nb::handle array = object;
  const auto seek_the_cause = [&] {
    if (library->check_in_mode.is_none()) return;
    if (naming_tensor(name, [&] { return library->check_in_mode(array); }).is(Py_True)) throw Diverted{};
  };
  const Exported exported = naming_tensor(name, [&] {
    try {
      return export_from(*library, array);
    } catch (const nb::python_error&) {
      seek_the_cause();
      throw;
    }
  });
  const nb::dlpack::dltensor& tensor = exported.tensor;
  const auto dtype = runtime::dlpack_dtype(tensor.dtype.code, tensor.dtype.bits, tensor.dtype.lanes);
  if (!dtype) {
    const nb::object theirs = array.attr("dtype");
    spec::refuse("tensor '{}': hipkiln has no dtype {}", name, nb::str(nb::handle(theirs)).c_str());
  }
  if (tensor.ndim > max_rank) {
    spec::refuse("tensor '{}': its rank is {}, and the limit is {}", name, tensor.ndim, max_rank);
  }
  place = {tensor.device.device_type, tensor.device.device_id};
  is_read_only = exported.is_read_only;
  view.data = exported.first();
  view.dtype = *dtype;
  view.present = true;
  // CuPy has divided negative strides by the element size as unsigned numbers. Shifting restores their sign.
  const int shift = __builtin_ctz(size_of(*dtype));
  for (int axis = 0; axis < tensor.ndim; ++axis) {
    view.shape.push_back(tensor.shape[axis]);
    if (tensor.strides) view.strides.push_back(tensor.strides[axis] << shift >> shift);
  }
  if (lacks_memory(*library, array, view)) {
    seek_the_cause();
    spec::refuse("tensor '{}': its storage has no memory", name);
  }
}

std::pair<nb::object, const void*> Array::sibling(const TensorLayout& layout) const {
  const nb::object made = maker_for(*this, layout)();
  if (layout.is_updated) library->zero(made);
  return {made, address_of(*library, made)};
}

const void* address_of(const Library& library, nb::handle array) {
  return export_from(library, array).first();
}

void Array::settle_doubts() {
  if (!library->records_gradients.is_none() && library->records_gradients().is(Py_False)) settled_doubts = 1;
}

Stream Array::current_stream() const {
  const nb::object handle = library->stream(place.id);
  return PyLong_AsVoidPtr(handle.ptr());
}

nb::object tuple_of(std::span<const std::int64_t> values) {
  nb::object tuple = nb::steal(PyTuple_New(std::ssize(values)));
  if (!tuple) nb::raise_python_error();
  for (Py_ssize_t index = 0; const std::int64_t value : values) {
    PyTuple_SetItem(tuple.ptr(), index++, nb::int_(value).release().ptr());
  }
  return tuple;
}

GivenDType dtype_from(nb::handle dtype) {
  if (nb::isinstance<nb::str>(dtype)) {
    const auto text = nb::cast<std::string_view>(dtype);
    constexpr auto only_numpys =
        std::to_array<std::string_view>({"f2", "f4", "f8", "i1", "i2", "i4", "u1", "u2", "u4"});
    // The nearest of our names, which count bits, would be a wrong hint.
    if (std::ranges::count(only_numpys, text) != 0)
      spec::refuse("dtype '{0}' is NumPy's code, which counts bytes: write numpy.dtype('{0}')", text);
    return {parse_dtype(text), spec::same_name(text, "i8") || spec::same_name(text, "u8")};
  }
  const nb::object name = helper("dtype_name")(dtype);
  return {parse_dtype(nb::cast<std::string_view>(name))};
}

void refuse_type(std::string_view name, std::string_view wanted, nb::handle value) {
  throw nb::type_error(
      fmt::format("'{}' must be {}, not {}", name, wanted, nb::inst_name(value).c_str()).c_str());
}

}  // namespace hipkiln::python
