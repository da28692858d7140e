// The real compilers, and what is read from their code objects.
#include "compiler/site.hpp"
#include "runtime/compiler/code_object.hpp"
#include "runtime/compiler/instruction_sets.hpp"

namespace hipkiln::testing {
namespace {

Request reversal(Backend backend, const std::string& target) {
  return {.backend = backend, .target = target, .name = "reverse", .source = R"(
    extern "C" __global__ void __launch_bounds__(128) reverse(float* data, int last) {
      __shared__ float tile[128];
      tile[threadIdx.x] = data[threadIdx.x];
      __syncthreads();
      data[threadIdx.x] = tile[last - threadIdx.x];
    })"};
}

void check_reversal(KernelStore& store, Backend backend, const std::string& target, int wave_size) {
  CAPTURE(target);
  const Code code = store.get(reversal(backend, target));
  CHECK(code.origin == Origin::worker);
  CHECK(elf_at(code.bytes.data()).size() <= code.bytes.size());
  const CodeObject object = read_code_object(code.bytes);
  CHECK(object.target == target);
  const KernelResources& kernel = object.kernel("reverse");
  CHECK(kernel.wave_size == wave_size);
  CHECK(kernel.shared_bytes >= 512);
  CHECK(kernel.max_block == 128);
  CHECK(kernel.vector_registers > 0);
  CHECK(kernel.scratch_bytes == 0);
  REQUIRE(kernel.arguments.size() >= 2);
  CHECK(kernel.arguments[0].size == 8);
  CHECK(kernel.arguments[1].offset == 8);
  CHECK(kernel.arguments[1].size == 4);
  CHECK_THROWS_AS(read_code_object(code.bytes.substr(0, code.bytes.size() / 2)), CompileError);
}

// One bad kernel or target must not spoil the next compile.
void check_failures(KernelStore& store, Backend backend, const std::string& target,
                    const std::string& unknown) {
  const Request broken{.backend = backend, .target = target, .source = "int x = no_such_name;"};
  CHECK_MENTIONS(message_of<CompileError>([&] { store.get(broken); }), "no_such_name");
  if (unknown.empty()) return;
  CHECK_MENTIONS(message_of<CompileError>([&] { store.get(reversal(backend, unknown)); }), unknown);
}

TEST_CASE_FIXTURE(Site, "Clang compiles code that runs, for cpu and for sim, in one warm worker") {
  KernelStore store(options);
  check_failures(store, Backend::cpu, "", "");
  CHECK(answer_of(store.get(giving(7))) == 7);
  CHECK(answer_of(store.get(giving(8, Backend::sim))) == 8);
  CHECK(store.counters().workers_started == 1);
  CHECK(read_file("/proc/self/maps").find("libclang-cpp") == std::string::npos);
}

TEST_CASE_FIXTURE(Site, "Clang reuses what precedes `#pragma hdrstop` only for the same text and options") {
  KernelStore store(options);
  const auto request = [](const std::string& preamble, const std::string& value, int base) {
    return Request{
        .backend = Backend::cpu,
        .name = "answer",
        .source = preamble + "\n#pragma hdrstop\nextern \"C\" int answer(float) { return " + value + "; }",
        .options = {"-DBASE=" + std::to_string(base)}};
  };
  const std::string plus_one = "template <int n> int of() { return BASE + n + 1; }";
  CHECK(answer_of(store.get(request(plus_one, "of<10>()", 100))) == 111);
  CHECK(answer_of(store.get(request(plus_one, "of<20>()", 100))) == 121);
  CHECK(answer_of(store.get(request(plus_one, "of<20>()", 200))) == 221);
  CHECK(answer_of(store.get(
            request("template <int n> int of() { return BASE + n + 2; }", "of<20>()", 200))) == 222);
  CHECK_MENTIONS(message_of<CompileError>([&] { store.get(request("int x = not_before;", "x", 200)); }),
                 "not_before");
  CHECK_MENTIONS(message_of<CompileError>([&] { store.get(request(plus_one, "not_after", 200)); }),
                 "not_after");
  CHECK(answer_of(store.get(request(plus_one, "of<30>()", 200))) == 231);
  CHECK(store.counters().workers_started == 1);
}

TEST_CASE_FIXTURE(Site, "a vector function that this glibc lacks is computed a lane at a time") {
  // No version of libmvec has fdim.
  const Request request{.backend = Backend::cpu, .name = "answer", .source = R"(
    using Four = float __attribute__((vector_size(16)));
    Four difference(Four, Four) __asm__("_ZGVbN4vv_fdimf");
    extern "C" int answer(float zero) {
      const Four lanes = difference(Four{5, 40, 300, 2} + zero, Four{1, 10, 100, 9});
      return lanes[0] + 2 * lanes[1] + 3 * lanes[2] + 4 * lanes[3];
    })"};
  CHECK(answer_of(KernelStore(options).get(request)) == 664);
}

TEST_CASE_FIXTURE(Site, "the installed hipRTC compiles for gfx90a and gfx1030") {
  options.hiprtc_library.clear();
  KernelStore store(options);
  check_failures(store, Backend::hiprtc, "gfx90a", "gfx9ff");
  check_reversal(store, Backend::hiprtc, "gfx90a:sramecc+:xnack-", 64);
  check_reversal(store, Backend::hiprtc, "gfx90a", 64);
  check_reversal(store, Backend::hiprtc, "gfx1030", 32);
}

TEST_CASE("NVRTC compiles for sm_80 and sm_90" * doctest::test_suite("nvrtc") * doctest::skip()) {
  const Finding nvrtc = KernelStore(StoreOptions{}).find_compiler(Backend::nvrtc);
  if (!nvrtc.available) skip(nvrtc.detail);
  const Site site;
  KernelStore store(site.options);
  check_failures(store, Backend::nvrtc, "sm_90", "sm_999");
  check_reversal(store, Backend::nvrtc, "sm_80", 32);
  check_reversal(store, Backend::nvrtc, "sm_90", 32);
}

TEST_CASE_FIXTURE(Site, "the library that HIPKILN_HIPRTC names is used, or it is an error") {
  const Request request = reversal(Backend::hiprtc, "gfx90a");
  options.hiprtc_library = scratch / "missing.so";
  CHECK_MENTIONS(failure_of(request), "HIPKILN_HIPRTC names " + scratch / "missing.so");
  options.hiprtc_library = scratch / "text.so";
  write_file(options.hiprtc_library, "no library");
  CHECK_MENTIONS(failure_of(request), scratch / "text.so");
  options.hiprtc_library = "libm.so.6";
  CHECK_MENTIONS(failure_of(request), "has no function hiprtcCreateProgram");
}

TEST_CASE_FIXTURE(Site, "the real compilers work with a TMPDIR that is missing") {
  const Variable missing("TMPDIR", scratch / "missing");
  options.hiprtc_library.clear();
  KernelStore store(options);
  CHECK(answer_of(store.get(giving(1))) == 1);
  check_reversal(store, Backend::hiprtc, "gfx90a", 64);
}

TEST_CASE_FIXTURE(Site, "code for an older CPU serves where none can be compiled, and never the reverse") {
  const std::string oldest(instruction_sets.back());
  if (usable_instruction_sets("").size() == 1) return;
  KernelStore(options).get(giving(1));
  options.cpu_level = oldest;
  CHECK(!KernelStore(options).is_on_disk(giving(1)));
  KernelStore(options).get(giving(2));
  options.cpu_level.clear();
  CHECK(!KernelStore(options).is_on_disk(giving(2)));
  remove_compilers();
  CHECK(answer_of(KernelStore(options).get(giving(2))) == 2);
}

}  // namespace
}  // namespace hipkiln::testing
