#include "ir/policy/gpu_layout.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <tuple>
#include <utility>
#include <vector>

#include "ir/plan/alignment.hpp"
#include "ir/plan/costs.hpp"
#include "ir/policy/policy.hpp"

namespace kiln::ir {
namespace {

using namespace tuning::gpu;

/// A load or a store of an array.
struct Traffic {
  const Affine* address;
  int size;
  double bytes;
  /// Of the address, less its affine part: the array's, and that of a row that is looked up.
  int alignment;
  DimSet looked_up{};  ///< The dims along which an index, not a stride, moves it.
  bool is_store = false;

  /// The elements from one step of the dim to the next, or 0 if they are not known to be whole.
  [[nodiscard]] std::int64_t step(DimId dim) const {
    const Affine::Part part = address->along(dim);
    const bool is_known = part.formula < 0 && part.coefficient % size == 0 && !looked_up.has(dim);
    return is_known ? part.coefficient / size : 0;
  }
  [[nodiscard]] bool moves_along(DimId dim) const { return (address->dims() | looked_up).has(dim); }

  /// Of the start of each row along a dim.
  [[nodiscard]] int row_alignment(DimId dim) const {
    int least = std::min(alignment, alignment_of(address->constant));
    for (const Affine::Part& part : address->parts) {
      if (part.variable != dim && part.formula < 0)
        least = std::min(least, alignment_of(part.coefficient));
    }
    return least;
  }
};

std::vector<Traffic> list_traffic(const Draft& draft) {
  const Stage& stage = draft.stage();
  std::vector<Traffic> all;
  const auto add = [&](BufferId id, const Affine& address, DimSet dims) -> Traffic& {
    const Buffer& buffer = draft.buffers()[id];
    const int size = size_of(buffer.element);
    // Nothing is known of a temporary's dynamic strides.
    const bool is_loose =
        buffer.nominal_bytes > 0 && !std::ranges::all_of(buffer.strides, &Quantity::is_constant);
    return all.emplace_back(Traffic{&address, size, size * stage.nominal_size(dims),
                                    is_loose ? size : buffer.alignment});
  };
  for (const Term& term : stage.terms) {
    if (term.kind != TermKind::load || term.free.empty()) continue;
    Traffic& load = add(term.buffer, term.affine, term.free);
    if (term.operands.empty()) continue;
    load.alignment = std::min(load.alignment, alignment_of(term.immediate));
    load.looked_up = stage.terms[term.operands[0]].free;
  }
  for (const Store& store : stage.stores) {
    Traffic& written = add(store.buffer, store.address, store.dims - store.combines);
    written.bytes *= tuning::kStoreTraffic;
    written.is_store = true;
  }
  return all;
}

int power_of_two_from(std::int64_t least, int most) {
  return static_cast<int>(
      std::bit_ceil(static_cast<std::uint64_t>(std::clamp<std::int64_t>(least, 1, most))));
}

class LayoutChooser {
 public:
  explicit LayoutChooser(const Draft& draft)
      : draft_(draft), stage_(draft.stage()), heavy_(list_traffic(draft)) {
    std::ranges::sort(heavy_, [](const Traffic& a, const Traffic& b) {
      return std::tie(b.bytes, b.size, b.is_store) < std::tie(a.bytes, a.size, a.is_store);
    });
    const double least = heavy_[0].bytes * kLightTraffic;
    std::erase_if(heavy_, [&](const Traffic& traffic) { return traffic.bytes < least; });
    for (const Term& term : stage_.terms) cost_ += cost_of(term);
  }

  Layout choose() && {
    DimSet dims;
    for (const DimId dim : stage_.order) dims |= {dim};
    dims -= stage_.in_sequence | stage_.counters;
    for (const Store& store : stage_.stores) dims -= store.combines;
    layout_.lane = densest_dim(draft_, dims);
    if (lane() == kNoDim) return layout_;
    for (const Traffic& traffic : heavy_) {
      if (traffic.moves_along(lane())) size_ = std::max(size_, traffic.size);
    }

    if (stage_short_rows() || transpose()) {
      layout_.team.threads = kWarp;
    } else if ((stage_.parallel - stage_.crossed).has(lane())) {
      spread_across_results();
    } else {
      spread_along_row();
    }
    layout_.has_strided_stores = std::ranges::any_of(heavy_, [&](const Traffic& traffic) {
      return traffic.is_store && std::abs(traffic.step(lane())) > 1;
    });
    return layout_;
  }

 private:
  [[nodiscard]] DimId lane() const { return layout_.lane; }
  [[nodiscard]] std::int64_t length() const { return length_in_task(stage_, lane()); }
  /// The most elements for which a thread can have code.
  [[nodiscard]] std::int64_t room(int code) const { return std::max(1, code / cost_); }

  /// Whether some term needs a reduction over the dims, and then runs over them again.
  [[nodiscard]] bool has_passes_over(DimSet dims) const {
    std::vector<bool> follows(stage_.terms.size());
    for (std::size_t id = 0; id < follows.size(); ++id) {
      const Term& term = stage_.terms[id];
      const bool needs = std::ranges::any_of(term.operands, [&](TermId in) { return follows[in]; });
      if (needs && term.free.meets(dims)) return true;
      follows[id] = needs || term.bound.meets(dims);
    }
    return false;
  }

  [[nodiscard]] int widest() const {
    return std::min(kWidestAccess / size_, power_of_two_up_to(room(kMostCode)));
  }

  /// The elements that each thread can move at once, in every large array.
  [[nodiscard]] int aligned_width() const {
    int width = widest();
    for (const Traffic& traffic : heavy_) {
      if (!traffic.moves_along(lane())) continue;
      if (traffic.step(lane()) != 1) return 1;
      width = std::min(width, std::max(1, traffic.row_alignment(lane()) / traffic.size));
    }
    return std::min(width, power_of_two_from(length(), kWidestAccess));
  }

  /// Whether all large arrays have their rows equally far from alignment, so that turning the
  /// lanes round by that much aligns them all.
  [[nodiscard]] bool are_skewed_alike() const {
    return std::ranges::all_of(heavy_, [&](const Traffic& traffic) {
      const Traffic& first = heavy_[0];
      return traffic.step(lane()) == 1 && traffic.alignment == kWidestAccess &&
             traffic.address->constant / traffic.size == first.address->constant / first.size &&
             std::ranges::all_of(stage_.order, [&](DimId dim) {
               return traffic.address->along(dim).formula < 0 &&
                      traffic.step(dim) == first.step(dim);
             });
    });
  }

  /// Rows too short and too odd for wide accesses pass through shared memory, and each thread takes
  /// whole ones.
  bool stage_short_rows() {
    const std::int64_t columns = length();
    if (stage_.dims[lane()].is_dynamic() || stage_.dims[lane()].is_blocked() ||
        stage_.crossed.has(lane()) || columns > std::min(kLongestStagedRow, room(kMostRowCode)) ||
        columns * size_ % kWidestAccess == 0) {
      return false;
    }
    // A few threads with long loops are better off sharing those.
    if (stage_.nominal_size(reduced_dims(stage_) - DimSet{lane()}) > kLongestColumn &&
        stage_.nominal_size(stage_.parallel - DimSet{lane()}) < kEnoughThreads) {
      return false;
    }
    for (const DimId rows : stage_.parallel - stage_.crossed - stage_.counters) {
      if (heavy_[0].step(rows) != columns || stage_.nominal_length(rows) < kFewestStagedRows)
        continue;
      layout_.tiled = std::exchange(layout_.lane, rows);
      layout_.tile_columns = static_cast<int>(columns);
      layout_.team.depth =
          power_of_two_up_to(std::min({kBytesOfARow / (columns * size_), room(kMostCode) / columns,
                                       kFewestStagedRows / kWarp}));
      layout_.is_resident = true;
      return true;
    }
    return false;
  }

  /// An array that is dense along another dim moves in square tiles.
  bool transpose() {
    if (length() < kWarp) return false;
    for (const Traffic& traffic : heavy_) {
      if (std::abs(traffic.step(lane())) <= 1) continue;
      for (const DimId dim : traffic.address->dims() - stage_.in_sequence) {
        if (traffic.step(dim) != 1) continue;
        const int columns = std::clamp(power_of_two_up_to(room(kMostTileCode)),
                                       std::min(kSector / traffic.size, kWarp), kWarp);
        layout_.tiled = dim;
        layout_.tile_columns =
            static_cast<int>(std::min<std::int64_t>(columns, stage_.nominal_length(dim)));
        return true;
      }
    }
    return false;
  }

  /// Each lane has results of its own, so a warp is as good a team as a block.
  void spread_across_results() {
    Team& team = layout_.team;
    const DimSet inner = reduced_dims(stage_);
    layout_.is_resident = stage_.pieces == 0 && has_passes_over(inner) &&
                          !stage_.is_dynamic(inner) &&
                          stage_.nominal_size(inner) <=
                              static_cast<double>(std::min(kLongestColumn, room(kMostRowCode)));
    team.width = layout_.is_resident ? 1 : aligned_width();

    const std::int64_t accesses = divide_up(length(), team.width);
    const auto wastes = [&](std::int64_t step) {
      return static_cast<double>(next_multiple(accesses, step)) >
             (1 + kIdleShare) * static_cast<double>(accesses);
    };
    team.threads = power_of_two_from(accesses, kWarp);
    if (accesses > kWarp) {
      while (team.threads * team.width * size_ > kLine && wastes(team.threads)) team.threads /= 2;
    }
    if (!inner.empty()) return narrow_until_there_are_blocks(inner);
    // Narrow accesses need company, to keep as many bytes in flight.
    const std::int64_t most =
        std::min<std::int64_t>(kWidestAccess / size_, room(kMostCode)) / team.width;
    while (team.threads == kWarp && 2 * team.depth <= std::min(most, kMostInFlight) &&
           !wastes(std::int64_t{2} * team.depth * kWarp)) {
      team.depth *= 2;
    }
  }

  /// A narrower strip of long columns leaves room in a block for more teams to share them.
  void narrow_until_there_are_blocks(DimSet inner) {
    Team& team = layout_.team;
    const double rows = stage_.nominal_size(inner) / std::max(stage_.pieces, 1);
    const double columns = stage_.nominal_size(stage_.parallel - stage_.crossed);
    const int narrowest = length() * size_ % kSector == 0 ? kSector : kLine;
    while (team.lanes() * size_ > narrowest &&
           columns / team.lanes() * std::max(stage_.pieces, 1) < kProcessors &&
           rows * team.threads >= 2 * kMostSharingThreads) {
      team.threads /= 2;
    }
  }

  void spread_along_row() {
    Team& team = layout_.team;
    team.width = aligned_width();
    team.is_skewed = team.width < widest() &&
                     stage_.dims[lane()].length.constant >= kShortestSkewedRow &&
                     are_skewed_alike();
    if (team.is_skewed) team.width = widest();

    const std::int64_t accesses = divide_up(length(), team.width);
    const std::int64_t in_a_line = std::min<std::int64_t>(accesses, kLine / (team.width * size_));
    team.threads =
        std::max(power_of_two_from(divide_up(length() * size_, kBytesOfARow), kUsualMostThreads),
                 std::min(power_of_two_up_to(in_a_line), kWarp));
    const int threads = length() > kLongRow ? kMostThreads : team.threads;
    layout_.is_resident = (has_passes_over({lane()}) || stage_.pieces > 0) && fits(threads);
    if (layout_.is_resident) team.threads = threads;
    std::int64_t depth = divide_up(accesses, team.threads);
    if (!layout_.is_resident) {
      const std::int64_t lanes = std::min(kLanesOfALoop / arrays_read(), room(kMostCode));
      depth = even_share(depth, std::max<std::int64_t>(lanes / team.width, 1));
    }
    team.depth = static_cast<int>(depth);
  }

  /// Whether a team can hold the row in its registers.
  [[nodiscard]] bool fits(int threads) const {
    const Dim& row = stage_.dims[lane()];
    if (row.is_dynamic() || stage_.crossed.has(lane())) return false;
    return length() * registers_a_lane() <= kLongestResidentRow &&
           divide_up(length(), threads) <= room(kMostRowCode);
  }

  [[nodiscard]] std::int64_t arrays_read() const {
    return std::max<std::int64_t>(std::ranges::count(heavy_, false, &Traffic::is_store), 1);
  }

  /// A guess: one for each array that is read, and two for each sum that runs down the rows.
  [[nodiscard]] std::int64_t registers_a_lane() const {
    const auto is_down_rows = [&](const Store& store) {
      return store.is_partial() && !store.combines.has(lane());
    };
    const std::int64_t arrays =
        arrays_read() + (2 * std::ranges::count_if(stage_.stores, is_down_rows));
    const bool is_wide = std::ranges::any_of(stage_.terms, [&](const Term& term) {
      return term.free.has(lane()) && size_of(term.type) == 8;
    });
    return arrays * (is_wide ? 2 : 1);
  }

  const Draft& draft_;
  const Stage& stage_;
  std::vector<Traffic> heavy_;  ///< The largest first.
  int cost_ = 1;                ///< Of one element.
  int size_ = 1;                ///< Of the widest elements along the lanes.
  Layout layout_;
};

}  // namespace

Layout choose_layout(const Draft& draft) { return LayoutChooser(draft).choose(); }

DimId densest_dim(const Draft& draft, DimSet dims) {
  const Stage& stage = draft.stage();
  const std::vector<Traffic> all = list_traffic(draft);
  DimId best = stage.innermost(dims);
  double most = 0;
  for (auto dim = stage.order.rbegin(); dim != stage.order.rend(); ++dim) {
    double bytes = 0;  // That would be of use, among those that are fetched.
    for (const Traffic& traffic : all) {
      const auto step = static_cast<double>(std::abs(traffic.step(*dim)));
      if (step > 0 && dims.has(*dim)) bytes += traffic.bytes / step;
    }
    if (bytes > most) best = *dim;
    most = std::max(most, bytes);
  }
  return best;
}

DimSet reduced_dims(const Stage& stage) {
  DimSet dims;
  for (const Term& term : stage.terms) dims |= term.bound;
  return dims;
}

std::int64_t length_in_task(const Stage& stage, DimId dim) {
  if (dim != stage.piece_dim) return stage.nominal_length(dim);
  if (stage.dims[dim].is_dynamic()) return tuning::gpu::kShortestPiece;
  return divide_up(stage.nominal_length(dim), stage.pieces);
}

}  // namespace kiln::ir
