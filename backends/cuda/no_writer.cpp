#include "backends/cuda/ptx.hpp"
#include "ir/error.hpp"

namespace kiln::cuda {

[[gnu::weak]] ir::Machine machine() { return {}; }

[[gnu::weak]] Ptx write_ptx(std::span<const ir::Program> /*programs*/) {
  throw ir::Error(ir::Error::Kind::target, "this build of kiln cannot write PTX");
}

}  // namespace kiln::cuda
