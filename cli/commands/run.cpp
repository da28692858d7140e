#include <fmt/format.h>
#include <fmt/ranges.h>
#include <hipkiln/hipkiln.hpp>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <memory>

#include "cli/cases.hpp"
#include "cli/commands/commands.hpp"
#include "cli/data/tensor_file.hpp"
#include "cli/data/values.hpp"
#include "cli/json.hpp"
#include "cli/options.hpp"
#include "runtime/reference/elements.hpp"
#include "runtime/tools.hpp"

namespace hipkiln::cli {
namespace {

using Files = std::map<std::string, std::filesystem::path>;

constexpr std::int64_t values_shown = 8;

Files parse_files(const std::vector<std::string>& pairs, std::string_view option, const graph::Graph& graph) {
  std::vector<std::string> names;
  for (const spec::Tensor& tensor : graph.tensors) {
    if (tensor.is_output || option == "--in") names.push_back(tensor.name);
  }
  Files files;
  for (const std::string& pair : pairs) {
    const std::size_t equals = pair.find('=');
    if (equals == std::string::npos)
      throw SpecError(fmt::format("{} is {:?}, but takes NAME=FILE", option, pair));
    const std::string name = pair.substr(0, equals);
    if (std::ranges::count(names, name) == 0) {
      throw SpecError(fmt::format("{} names the tensor {:?}, but can name only {}", option, name,
                                  fmt::join(names, ", ")));
    }
    const auto [file, is_new] = files.emplace(name, pair.substr(equals + 1));
    if (!is_new) throw SpecError(fmt::format("{} names the tensor {:?} twice", option, name));
    check_tensor_file_name(file->second);
  }
  return files;
}

void refuse_shared_file(const Files& outputs) {
  std::map<std::filesystem::path, std::string> writers;
  for (const auto& [name, path] : outputs) {
    const auto [other, is_new] = writers.emplace(
        std::filesystem::weakly_canonical(std::filesystem::absolute(cache::behind_links(path))), name);
    if (!is_new)
      throw SpecError(fmt::format("--out gives {} to both {} and {}", path.string(), other->second, name));
  }
}

std::vector<scalar::Number> first_values(const HostTensor& host) {
  std::vector<scalar::Number> values;
  host.for_each_run([&](const Run& run) {
    for (std::int64_t step = 0; step < std::min(run.count, values_shown - run.first); ++step) {
      values.push_back(reference::read_element(host.tensor().dtype, host.at(run.offset + step * run.stride)));
    }
  });
  return values;
}

void print_output(const HostTensor& host, const std::string& file) {
  const spec::Tensor& tensor = host.tensor();
  fmt::print("{}: {} [{}]", tensor.name, name_of(tensor.dtype), fmt::join(tensor.shape, ", "));
  if (!file.empty()) return fmt::print(" -> {}\n", file);
  fmt::print(" =");
  for (const scalar::Number& value : first_values(host)) {
    const auto* real = std::get_if<double>(&value);
    fmt::print(" {}", real != nullptr ? fmt::format("{:.6g}", *real)
                                      : fmt::to_string(std::get<std::int64_t>(value)));
  }
  fmt::print("{}\n", element_count(tensor.shape) > values_shown ? " ..." : "");
}

Json output_report(const HostTensor& host, const std::string& file) {
  const spec::Tensor& tensor = host.tensor();
  Json::Array values;
  for (const scalar::Number& value : first_values(host)) {
    const double real = reference::to_double(value);
    const Json number = std::visit([](auto plain) { return Json(plain); }, value);
    values.push_back(std::isfinite(real) ? number : Json(std::isnan(real) ? "nan" : fmt::to_string(real)));
  }
  return Json::Object{{"name", tensor.name},
                      {"dtype", name_of(tensor.dtype)},
                      {"shape", tensor.shape},
                      {"strides", tensor.strides},
                      {"offset", tensor.offset},
                      {"first_values", values},
                      {"file", file.empty() ? Json() : file}};
}

// The tensors that the op reads, and that neither a file nor the spec gives values.
std::vector<std::string> random_inputs(const Entry& entry, const graph::Graph& graph, const Files& sources) {
  const std::vector<bool> is_read = tensors_read(graph);
  std::vector<std::string> names;
  for (spec::TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
    const std::string& name = graph.tensors[id].name;
    if (is_read[id] && !sources.contains(name) && !test_data_of(entry.test_case, name).data)
      names.push_back(name);
  }
  return names;
}

struct RunSpec {
  Selection selection;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::string device;
  std::string tuning;
  std::int64_t seed = -1;  // Negative unless the user gives one.
  bool json = false;

  [[nodiscard]] Entry only_entry() const {
    std::vector<Entry> entries = selection.load();
    if (entries.size() > 1) {
      throw SpecError(
          fmt::format("run takes one spec, but this is {}, counting each value of `vary`: choose with "
                      "--filter or --only",
                      entries.size()));
    }
    return std::move(entries[0]);
  }

  [[nodiscard]] Exit run() const {
    const std::optional<plan::Tuning> overrides = parse_tuning(tuning);
    const Entry entry = only_entry();
    const graph::Graph graph = entry.graph();
    const Files sources = parse_files(inputs, "--in", graph);
    const Files sinks = parse_files(outputs, "--out", graph);
    refuse_shared_file(sinks);

    const DataOptions data = seed < 0 ? DataOptions{} : DataOptions{.seed = seed};
    const std::vector<std::string> made_up = random_inputs(entry, graph, sources);
    if (!made_up.empty() && !sources.empty() && !sinks.empty() && seed < 0) {
      throw SpecError(
          fmt::format("no --in gives {}, which the op reads: add --in {}=FILE, or --seed N to "
                      "save a result of random values",
                      fmt::join(made_up, ", "), made_up[0]));
    }

    std::vector<HostTensor> hosts;
    for (spec::TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
      HostTensor& host = hosts.emplace_back(graph.tensors[id]);
      host.fill_bytes(std::byte{0});
      if (const auto source = sources.find(host.tensor().name); source != sources.end()) {
        load_tensor(host, source->second);
      } else {
        fill_values(host, entry.test_case, graph, id, data);
      }
    }

    const Context context(device);
    warn_of_idle_keys(overrides, runtime::target_of(context));
    const Plan plan = runtime::prepare(context, entry.test_case.spec, overrides);
    std::vector<Buffer> buffers;
    std::vector<const void*> pointers;
    for (const HostTensor& host : hosts) {
      buffers.push_back(context.allocate(host.buffer().size()));
      buffers.back().upload(host.buffer().data(), host.buffer().size());
      pointers.push_back(buffers.back().data());
    }
    context.run(plan, pointers);
    context.synchronize();

    cache::Replacement files;
    for (std::size_t id = 0; id < hosts.size(); ++id) {
      const HostTensor& host = hosts[id];
      if (!host.tensor().is_output) continue;
      buffers[id].download(host.buffer().data(), host.buffer().size());
      if (const auto sink = sinks.find(host.tensor().name); sink != sinks.end())
        save_tensor(host, sink->second, files);
    }
    files.commit();

    if (!made_up.empty()) {
      fmt::print(stderr, "hipkiln: no --in gives {}, so the result is of random values (--seed {})\n",
                 fmt::join(made_up, ", "), data.seed);
    }
    Json::Array reports;
    for (const HostTensor& host : hosts) {
      if (!host.tensor().is_output) continue;
      const auto sink = sinks.find(host.tensor().name);
      const std::string file = sink == sinks.end() ? "" : sink->second.string();
      if (json) {
        reports.push_back(output_report(host, file));
      } else {
        print_output(host, file);
      }
    }
    if (json)
      print_json(
          Json::Object{{"device", context.device().name}, {"random_inputs", made_up}, {"outputs", reports}});
    return Exit::success;
  }
};

}  // namespace

Command run_command() {
  const auto run = std::make_shared<RunSpec>();
  return {.name = "run",
          .summary = "Run one spec on tensors from files, or on random values",
          .options =
              run->selection.file_options("SPEC") +
              std::vector<Option>{
                  {"--in", &run->inputs, "NAME=FILE: read a tensor from a .npy or .bin file"},
                  {"--out", &run->outputs, "NAME=FILE: save an output as a .npy or .bin file"},
                  device_option(run->device),
                  {"--seed", &run->seed, "Fill the inputs that have no file with this seed's random values"},
                  tuning_option(run->tuning),
                  json_option(run->json)},
          .run = [run] { return run->run(); }};
}

}  // namespace hipkiln::cli
