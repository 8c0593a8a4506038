#include "backends/cuda/ptx.hpp"

#include <fmt/core.h>

#include "backends/cuda/ptx/stage.hpp"

namespace kiln::cuda {

ir::Machine machine() {
  return {.lanes = 1 << 16,
          .gpu = true,
          .tile_columns = ir::kMaxGpuTileColumns,
          .wide_converts = true,
          .estimates = true,
          .masked_moves = true,
          .speed = {.scattered = 4, .scattered_a_lane = 0}};
}

Ptx write_ptx(std::span<const ir::Program> programs) {
  // The oldest that has all that kiln writes. Drivers compile it for any later card.
  Ptx ptx{".version 7.0\n.target sm_75\n.address_size 64\n", {}};
  for (const ir::Program& program : programs) {
    ptx.entries.push_back(
        write_stage(program, fmt::format("stage{}", ptx.entries.size()), ptx.text));
  }
  return ptx;
}

}  // namespace kiln::cuda
