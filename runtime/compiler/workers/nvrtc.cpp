// The worker that compiles CUBINs.
#include <filesystem>

#include "runtime/compiler/workers/rtc_library.hpp"

namespace hipkiln::compiler {
namespace {

class Nvrtc {
 public:
  explicit Nvrtc(const std::string& path) : library_(path, "nvrtc", "CUBIN") {
    library_.call("Version", &version_.first, &version_.second);
    // NVRTC opens this by its bare name, which fails where its folder isn't on the loader's path.
    const std::string builtins =
        "libnvrtc-builtins.so." + std::to_string(version_.first) + '.' + std::to_string(version_.second);
    ::dlopen(std::filesystem::path(path).replace_filename(builtins).c_str(), RTLD_LAZY);
  }

  // These options make compiling quicker, and leave the code as it is.
  [[nodiscard]] std::string compile(CompileJob job) const {
    if (version_ >= std::pair(12, 4)) job.options.emplace_back("--minimal");
    // NVRTC's own cache would start the GPU's driver in this process.
    if (version_ >= std::pair(12, 9)) job.options.emplace_back("--no-cache");
    // Parses a template only where it is used. NVIDIA doesn't document this one, so it stops at what was
    // tried.
    if (version_.first <= 13) job.options.emplace_back("-Xcudafe=--no_parse_templates");
    return library_.compile(job, "kernel.cu");
  }

 private:
  RtcLibrary library_;
  std::pair<int, int> version_;
};

}  // namespace
}  // namespace hipkiln::compiler

int main(int argc, char** argv) {
  using namespace hipkiln::compiler;
  serve_parent(argc, argv, [](const Message& request) -> Message {
    const CompileJob job = read_compile_job(request);
    static const Nvrtc nvrtc(job.library);
    return {verb_ok, nvrtc.compile(job)};
  });
}
