#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <stdexcept>
#include <string>

#include "backends/llvm/llvm.hpp"
#include "backends/llvm/module.hpp"
#include "ir/error.hpp"

namespace kiln::llvm_target {
namespace {

/// The module's file, or else why there is no using it.
struct Search {
  std::string path;
  std::string problem;
};

#ifdef KILN_LLVM_FILE

/// Of the executable or shared object that this code is in.
std::string own_folder() {
  static constexpr char kAnchor = 0;
  Dl_info info;
  void* map = nullptr;
  const char* name = dladdr1(&kAnchor, &info, &map, RTLD_DL_LINKMAP) != 0
                         ? static_cast<const link_map*>(map)->l_name
                         : "";
  std::array<char, PATH_MAX> resolved{};
  if (realpath(*name != '\0' ? name : "/proc/self/exe", resolved.data()) == nullptr) return {};
  const std::string path = resolved.data();
  return path.substr(0, path.rfind('/'));
}

/// As Orc's linker does.
bool can_make_pages_executable() {
  void* const page = mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) return false;
  const bool can = mprotect(page, 1, PROT_READ | PROT_EXEC) == 0;
  munmap(page, 1);
  return can;
}

Search search() {
  if (!can_make_pages_executable()) return {{}, "this process may not make memory executable"};
  if (const char* chosen = secure_getenv("KILN_LLVM_MODULE"); chosen != nullptr && *chosen != 0) {
    if (access(chosen, R_OK) == 0) return {chosen, {}};
    return {{}, std::string("KILN_LLVM_MODULE names ") + chosen + ", which cannot be read"};
  }
  const std::string here = own_folder();
  for (const std::string& folder : {here, here + "/../lib", here + "/" KILN_LIBDIR_FROM_BINDIR,
                                    std::string(KILN_INSTALLED_LIBDIR)}) {
    const std::string path = folder + "/" KILN_LLVM_FILE;
    if (access(path.c_str(), R_OK) == 0) return {path, {}};
  }
  return {{},
          "its module " KILN_LLVM_FILE " is not in " + here +
              " or " KILN_INSTALLED_LIBDIR "; copy it there, or set KILN_LLVM_MODULE to its path"};
}

#else

Search search() {
  return {{}, "kiln was built without LLVM; install llvm-19-dev and build with -DKILN_LLVM=ON"};
}

#endif

const Search& searched() {
  static const Search result = search();
  return result;
}

[[noreturn]] void refuse(const std::string& why) {
  throw ir::Error(ir::Error::Kind::target, "cannot use the llvm target: " + why);
}

/// It is never unloaded, since kernels point into it.
const Module& load() {
  if (!searched().problem.empty()) refuse(searched().problem);
  void* const handle = dlopen(searched().path.c_str(), RTLD_NOW | RTLD_LOCAL);
  const void* const module = handle != nullptr ? dlsym(handle, kModuleSymbol) : nullptr;
  if (module == nullptr) refuse(dlerror());  // NOLINT(concurrency-mt-unsafe): per thread in glibc
  return *static_cast<const Module*>(module);
}

template <class Function, class... Arguments>
auto call(Function Module::* function, Arguments... arguments) {
  static const Module& module = load();
  try {
    return (module.*function)(arguments...);
  } catch (const std::runtime_error& error) {
    refuse(error.what());
  }
}

}  // namespace

std::string_view why_unusable() { return searched().problem; }

ir::Machine machine() { return call(&Module::machine); }

std::unique_ptr<ir::Executable> compile(std::span<const ir::Program> programs) {
  return call(&Module::compile, programs);
}

std::string ir_text(std::span<const ir::Program> programs) {
  return call(&Module::ir_text, programs);
}

}  // namespace kiln::llvm_target
