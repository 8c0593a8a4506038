// The entry points for modules, functions and launches.
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>

#include "context.hpp"
#include "machine.hpp"

using namespace standin;

namespace {

/// Launches that have yet to run keep it alive.
struct LoadedModule : Module {
  Context* context = nullptr;
  bool unloaded = false;
  std::map<std::string, CUfunction> functions;
  ~LoadedModule() {
    for (const auto& [_, memory] : variables)
      if (memory) release(*memory);
  }
};

struct Function {
  std::shared_ptr<LoadedModule> module;
  const Kernel* kernel;
  int dynamic_shared_limit;
};

size_t loaded_modules = 0;
auto& finished_launches = *new std::deque<CuStandinCounters>;

/// Has ptxas check the module and count each kernel's registers.
void assemble(const std::string& source, Module& module) {
  std::string path = std::filesystem::temp_directory_path() / "cuda-standin-XXXXXX", log;
  close(mkstemp(path.data()));
  std::ofstream(path) << source;
  const char* suffix = source.find(".target sm_90a") == source.npos ? "" : "a";
  FILE* pipe =
      popen(text("ptxas -v -arch=sm_", driver.card->arch, suffix, " -o /dev/null '", path, "' 2>&1")
                .c_str(),
            "r");
  for (int c; pipe && (c = std::fgetc(pipe)) != EOF;) log += char(c);
  const int status = pipe ? pclose(pipe) : -1;
  unlink(path.c_str());
  if (WEXITSTATUS(status) == 127)
    fail(CUDA_ERROR_INVALID_PTX, "CUDA_STANDIN_PTXAS is set, but ptxas is not on PATH");
  if (status != 0) fail(CUDA_ERROR_INVALID_PTX, log);
  for (auto& [name, kernel] : module.kernels) {
    const std::size_t used = log.find(": Used ", log.find("function '" + name + "'"));
    if (used != log.npos) kernel.machine_registers = std::atoi(&log[used + 7]);
  }
}

void load(CUmodule* handle, const void* image) {
  const auto module = std::make_shared<LoadedModule>();
  module->context = &current();
  const std::string source = &out(static_cast<const char*>(image));
  parse(source, module->context->device, driver.card->arch, *module);
  if (setting("PTXAS") == "1") assemble(source, *module);
  make_handle(handle, module);
  ++loaded_modules;
  for (const auto& [name, kernel] : module->kernels) {
    make_handle(&module->functions[name],
                std::make_shared<Function>(module, &kernel, 49152 - kernel.shared_size));
  }
}

/// The warps that fit in a processor's four register files.
u64 warps_that_fit(const Kernel& kernel) {
  return 16384 / round_up(32 * kernel.machine_registers, 256) * 4;
}

void record(const CuStandinCounters& c) {
  if (finished_launches.size() == 4096) finished_launches.pop_front();
  finished_launches.push_back(c);
  if (setting("LOG").empty()) return;
  std::string line =
      text(c.kernel, " blocks=", c.blocks, " threads=", c.threads,
           " warp_instructions=", c.warp_instructions, " shared_accesses=", c.shared_accesses,
           " bank_conflicts=", c.bank_conflicts);
  for (const auto& [name, t] :
       {std::pair{" load", c.loads}, {" store", c.stores}, {" atomic", c.atomics}}) {
    if (t.bytes) line += text(name, "_bytes=", t.bytes, name, "_sectors=", t.sectors);
    for (int k = 0; k < 5; ++k)
      line += t.by_width[k] ? text(name, "s_of_", 1 << k, "=", t.by_width[k]) : "";
  }
  std::ofstream(setting("LOG"), std::ios::app) << line + "\n";
}

void launch(const Function& function, Launch launch, const StreamPointer& stream,
            void** parameters) {
  const Kernel& kernel = *(launch.kernel = function.kernel);
  const auto [x, y, z] = launch.block;
  const auto [columns, rows, layers] = launch.grid;
  if (stream->context != function.module->context)
    fail(CUDA_ERROR_INVALID_HANDLE, "the function is of another context");
  require(columns - 1 < INT32_MAX && rows - 1 < 65535 && layers - 1 < 65535, "the grid (", columns,
          ", ", rows, ", ", layers, ") must be from 1 to (2147483647, 65535, 65535)");
  require(x - 1 < 1024 && y - 1 < 1024 && z - 1 < 64 && x * y * z <= kernel.max_threads,
          "the block (", x, ", ", y, ", ", z, ") must have 1 to ", kernel.max_threads,
          " threads, and z at most 64");
  require(kernel.required_block.value_or(launch.block) == launch.block,
          "the block is not as .reqntid says");
  require(i64{launch.dynamic_shared} <= function.dynamic_shared_limit, launch.dynamic_shared,
          " bytes of dynamic shared memory are more than this function's limit, ",
          function.dynamic_shared_limit);
  if (x * y * z > 32 * warps_that_fit(kernel)) {
    fail(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, x * y * z, " threads cannot each have ",
         kernel.machine_registers, " registers");
  }
  launch.device = stream->context->device;
  launch.parameters.resize(kernel.parameter_size);
  for (const Variable& parameter : kernel.parameters) {
    require(parameters && *parameters, "kernelParams has no value for ", parameter.name);
    std::memcpy(&launch.parameters[parameter.address], *parameters++, parameter.size);
  }
  submit(stream, [launch, module = function.module, in_graph = stream->capture != nullptr] {
    if (in_graph && module->unloaded)
      fail(CUDA_ERROR_LAUNCH_FAILED, "a graph's module is unloaded");
    record(execute(launch));
  });
}

CUfunction function_named(const LoadedModule& module, const char* name) {
  const auto found = module.functions.find(&out(name));
  if (found == module.functions.end()) fail(CUDA_ERROR_NOT_FOUND, "the module has no '", name, "'");
  return found->second;
}

}  // namespace

// clang-format off
API(cuModuleLoadData(CUmodule* module, const void* image), load(module, image))
API(cuModuleUnload(CUmodule module),
    forbid_during_capture(), from_handle<LoadedModule>(module)->unloaded = true, --loaded_modules;
    for (const auto& [_, f] : from_handle<LoadedModule>(module)->functions) driver.objects.erase(f);
    driver.objects.erase(module))
API(cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name),
    out(function) = function_named(*from_handle<LoadedModule>(module), name))
API(cuLaunchKernel(CUfunction function, unsigned columns, unsigned rows, unsigned layers,
                   unsigned x, unsigned y, unsigned z, unsigned shared, CUstream handle,
                   void** parameters, void** extra),
    const StreamPointer stream = stream_of(handle);
    if (extra) fail(CUDA_ERROR_NOT_SUPPORTED, "the stand-in takes kernelParams, not extra");
    const Launch shape = {nullptr, 0, {columns, rows, layers}, {x, y, z}, shared};
    launch(*from_handle<Function>(function), shape, stream, parameters))
// clang-format on

size_t cuStandinLoadedModules() {
  const std::lock_guard lock(driver.mutex);
  return loaded_modules;
}

size_t cuStandinTakeCounters(CuStandinCounters* counters, size_t capacity) {
  const std::lock_guard lock(driver.mutex);
  const size_t count = std::min(capacity, finished_launches.size());
  std::copy_n(finished_launches.begin(), count, counters);
  finished_launches.erase(finished_launches.begin(), finished_launches.begin() + count);
  return count;
}
