#include "cli/remedies.hpp"

#include <unistd.h>

#include <cstdlib>
#include <utility>

#include "runtime/compiler/kernel_store.hpp"
#include "runtime/compiler/libraries.hpp"
#include "runtime/compiler/settings.hpp"

namespace hipkiln::cli {
namespace {

// Variables that replace a search. While one is set, nothing that is installed would be found.
constexpr std::pair<std::string_view, const char*> overrides[] = {
    {"hip", "HIPKILN_HIP_RUNTIME"},  {"hip", "HIP_VISIBLE_DEVICES"},   {"hip", "ROCR_VISIBLE_DEVICES"},
    {"hip", "CUDA_VISIBLE_DEVICES"}, {"cuda", "HIPKILN_CUDA_DRIVER"},  {"cuda", "CUDA_VISIBLE_DEVICES"},
    {"hipRTC", "HIPKILN_HIPRTC"},    {"hipRTC", "HIPKILN_WORKER_DIR"}, {"NVRTC", "HIPKILN_NVRTC"},
    {"NVRTC", "HIPKILN_WORKER_DIR"}, {"Clang", "HIPKILN_WORKER_DIR"}};

bool exists(const char* path) { return ::access(path, F_OK) == 0; }

bool has_apt() { return exists("/usr/bin/apt"); }

std::string with_conda(const std::string& packages) { return "conda install -c conda-forge " + packages; }

// An active environment needs no root, and conda serves every other distribution.
std::string with_apt_or_conda(const std::string& for_apt, const std::string& for_conda) {
  const bool is_apt = has_apt() && compiler::setting("CONDA_PREFIX").empty();
  return is_apt ? "sudo apt install " + for_apt : with_conda(for_conda);
}

std::string rocm() {
  return with_apt_or_conda("libamdhip64-dev libhiprtc-builtins5 rocm-device-libs",
                           "hip-runtime-amd rocm-device-libs");
}

std::string amd_gpu() {
  if (exists("/dev/dxg") || ::access("/dev/kfd", R_OK | W_OK) == 0) return rocm();
  return exists("/dev/kfd") ? "sudo usermod -aG render $USER  # then log in again"
                            : "sudo modprobe amdgpu  # if there is an AMD GPU";
}

std::string nvidia_gpu() {
  const std::string command = exists("/usr/bin/ubuntu-drivers") ? "sudo ubuntu-drivers install"
                              : has_apt()                       ? "sudo apt install nvidia-driver"
                                                                : "sudo dnf install cuda-drivers";
  return command + "  # if there is an NVIDIA GPU";
}

// Version 12's code loads on every driver that we support.
std::string nvrtc() {
  return compiler::site_packages().empty() ? with_conda("cuda-nvrtc=12")
                                           : "pip install nvidia-cuda-nvrtc-cu12";
}

std::string clang() {
  return with_apt_or_conda(
             "libclang-19-dev libclang-cpp19-dev llvm-19-dev liblld-19-dev libzstd-dev zlib1g-dev",
             "clangdev=19 llvmdev=19 lld=19 zstd zlib") +
         "  # then build hipkiln again";
}

std::string service() {
  const bool is_off = compiler::StoreOptions::from_environment().service_socket.empty();
  return is_off ? "unset HIPKILN_SERVICE && hipkiln serve" : "hipkiln serve";
}

}  // namespace

std::string remedy_for(std::string_view name) {
  for (const auto& [row, variable] : overrides) {
    if (row == name && std::getenv(variable) != nullptr) return std::string("unset ") + variable;
  }
  if (name == "hip") return amd_gpu();
  if (name == "cuda") return nvidia_gpu();
  if (name == "hipRTC") return rocm();
  if (name == "NVRTC") return nvrtc();
  if (name == "Clang") return clang();
  if (name == "cache") return "export HIPKILN_CACHE_DIR=FOLDER";
  if (name == "layer") return "HIPKILN_CACHE_DIR=LAYER hipkiln cache import BUNDLE";
  if (name == "shared tier") return "export HIPKILN_REMOTE_CACHE=redis://HOST";
  if (name == "service") return service();
  return {};
}

}  // namespace hipkiln::cli
