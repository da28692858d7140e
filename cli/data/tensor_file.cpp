#include "cli/data/tensor_file.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <hipkiln/error.hpp>

#include <algorithm>
#include <cstring>
#include <string>

#include "cli/files.hpp"
#include "cli/npy.hpp"
#include "runtime/reference/elements.hpp"

namespace hipkiln::cli {
namespace {

bool has_extension(const std::filesystem::path& path, std::string_view extension) {
  return lower_case_extension(path) == extension;
}

void check_shape(const NpyArray& array, const spec::Tensor& tensor) {
  if (array.shape == tensor.shape) return;
  throw SpecError(fmt::format("its shape is [{}], but tensor {} has shape [{}]", fmt::join(array.shape, ", "),
                              tensor.name, fmt::join(tensor.shape, ", ")));
}

void load_npy(HostTensor& host, std::span<const std::byte> file) {
  const spec::Tensor& tensor = host.tensor();
  const NpyArray array = parse_npy(file);
  check_shape(array, tensor);
  // The file's element for each logical position, found by counting through its own strides.
  Dims index(array.shape.size(), 0);
  std::int64_t offset = 0;
  host.for_each_element([&](std::int64_t, std::byte* element) {
    array.read(offset, tensor.dtype, element);
    for (std::size_t axis = index.size(); axis-- > 0; index[axis] = 0) {
      offset += array.strides[axis];
      if (++index[axis] < array.shape[axis]) break;
      offset -= array.shape[axis] * array.strides[axis];
    }
  });
}

void load_buffer(HostTensor& host, std::span<const std::byte> file) {
  if (file.size() != host.buffer().size()) {
    throw SpecError(fmt::format("its size is {} bytes, but the buffer of tensor {} has {}", file.size(),
                                host.tensor().name, host.buffer().size()));
  }
  std::ranges::copy(file, host.buffer().begin());
}

}  // namespace

void check_tensor_file_name(const std::filesystem::path& path) {
  if (!has_extension(path, ".npy") && !has_extension(path, ".bin")) {
    throw SpecError(fmt::format("{}: a tensor file's name must end in .npy or .bin", path.string()));
  }
}

void load_tensor(HostTensor& host, const std::filesystem::path& path) {
  try {
    // So that a bad header is refused before gigabytes are read. A pipe can be read only once.
    std::error_code unreadable;
    if (has_extension(path, ".npy") && is_regular_file(path, unreadable)) {
      const std::string start = read_file(path, 2 * max_npy_header_bytes);
      check_shape(parse_npy_header(std::as_bytes(std::span(start))), host.tensor());
    }
    const std::string file = read_file(path);
    (has_extension(path, ".bin") ? load_buffer : load_npy)(host, std::as_bytes(std::span(file)));
  } catch (const SpecError& error) {
    throw SpecError(fmt::format("{}: {}", path.string(), error.what()));
  }
}

void save_tensor(const HostTensor& host, const std::filesystem::path& path, cache::Replacement& files) {
  if (has_extension(path, ".bin")) {
    return files.add(path, {reinterpret_cast<const char*>(host.buffer().data()), host.buffer().size()});
  }
  const spec::Tensor& tensor = host.tensor();
  const DType saved = saved_dtype(tensor.dtype);
  const std::int64_t size = size_of(saved);
  std::string file = npy_header(saved, tensor.shape);
  const std::size_t start = file.size();
  file.resize(start + element_count(tensor.shape) * size);
  host.for_each_element([&](std::int64_t position, const std::byte* element) {
    char* to = &file[start + position * size];
    if (saved == tensor.dtype) {
      std::memcpy(to, element, size);
    } else {
      reference::write_element(saved, to, reference::read_element(tensor.dtype, element));
    }
  });
  files.add(path, file);
}

}  // namespace hipkiln::cli
