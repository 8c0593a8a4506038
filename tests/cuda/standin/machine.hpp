// The state of a running kernel. Blocks run one at a time, and so do warps between barriers.
#pragma once

#include "program.hpp"
#include "standin.h"

namespace standin {

struct Launch {
  const Kernel* kernel;
  int device;
  std::array<u32, 3> grid, block;
  u32 dynamic_shared;
  std::vector<u8> parameters;
};

/// Runs the whole grid. Fails at the first fault.
CuStandinCounters execute(const Launch& launch);

/// Who last touched a cell of memory, and when.
struct Access {
  u32 time : 32, line : 21, thread : 10, atomic : 1;
};

struct SharedVariable : Variable {
  struct Cell {
    Access write, read, other_read;
  };
  std::vector<u8> bytes;
  std::vector<Cell> cells;
};

struct Block {
  const Launch& launch;
  CuStandinCounters counters = {};
  std::vector<SharedVariable> shared;
  std::map<const Allocation*, std::unique_ptr<Access, decltype(&std::free)>> writes;
  /// Races are tracked in cells of 2^shift bytes, the size of the kernel's smallest such access.
  int shared_shift = 4, global_shift = 4;
  std::vector<bool> fenced;  ///< By time: whether a fence followed what the block wrote then.
  u32 now = 0, started = 0, last_barrier = 0;  ///< Time moves on whenever threads synchronise.
  u32 votes = 0, voters = 0;                   ///< At the last barrier.
  u64 step_limit = 0;                          ///< For `counters.warp_instructions`.
};

inline constexpr u32 kAllLanes = 0xFFFFFFFF;

struct Warp {
  /// Lanes that are at the same instruction.
  struct Path {
    u32 next, lanes;
    bool waiting = false;
  };

  Block& block;
  u32 first_thread, present;
  u64* registers;  ///< Each 32 lanes of 64 bits, zero above the register's width.
  u8* local;
  u32 alive = 0, last_sync = 0;
  std::vector<Path> paths;  ///< In the order of the code.
  const Instruction* current = nullptr;
  int lane = 0;  ///< The one to blame for a fault.

  u64* operator[](u32 index) const { return registers + 32 * index; }
};

/// The integer operation of an `atom`, `red` or `redux`.
u64 combine(const Mode& mode, u64 a, u64 b);

void each_lane(u32 lanes, auto&& visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(std::countr_zero(lanes));
}

}  // namespace standin
