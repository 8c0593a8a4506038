#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "backends/cuda/ptx/residues.hpp"
#include "backends/cuda/ptx/threads.hpp"

namespace kiln::cuda {

/// Where the lanes of a vector lie in global memory.
struct Place {
  ir::Type element;
  Operand base;
  std::int64_t offset;
  Residue residue;  ///< Of `base + offset`, which is the address of lane 0.
  Operand stride;
  int stride_alignment;
  Operand count;
  int count_alignment;

  /// Of every element.
  [[nodiscard]] int alignment() const { return std::min(residue.alignment(), stride_alignment); }
};

/// Writes a team's loads and stores, so that each warp's are as wide and as dense as they can be.
class Accessor {
 public:
  Accessor(Writer& out, Threads& threads) : out_(out), threads_(threads) {}

  /// Skews the threads by the elements by which this address is past an aligned one.
  void skew_to(const Operand& address, const Residue& residue, int element_size);

  Lanes load(const Place& place);
  void store(const Place& place, const Lanes& values);
  /// `offsets` are in units of `scale` bytes.
  Lanes gather(const Place& place, const Lanes& offsets, int scale);

  /// Tiles go through shared memory, with `pitch` bytes from row to row, if there is room.
  std::vector<Lanes> load_tile(const Place& place, int columns, std::int64_t pitch);
  void store_tile(const Place& place, std::span<const Lanes* const> columns, std::int64_t pitch);

 private:
  /// Neighbouring lanes of one thread, which can move at once.
  struct Chunk {
    Pointer pointer;
    Operand is_whole;
    bool may_be_partial;  ///< Some of its lanes may move though not all do.
  };

  [[nodiscard]] int lanes_at_once(const Place& place) const;
  Chunk chunk(const Place& place, int slot, int lanes);
  Pointer element(const Place& place, int slot);
  Operand is_active(const Place& place, int slot);
  template <class Body>
  void unless(const Operand& condition, const Body& body);
  Pointer in_tile(int slot, std::int64_t pitch);
  void copy_tile(const Place& place, int columns, std::int64_t pitch, bool inwards);

  Writer& out_;
  Threads& threads_;
  Residue skew_;       ///< Of the address that the threads are skewed to.
  int skew_size_ = 1;  ///< Of the elements there.
};

}  // namespace kiln::cuda
