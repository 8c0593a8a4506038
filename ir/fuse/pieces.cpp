#include "ir/fuse/pieces.hpp"

#include <algorithm>
#include <cmath>

#include "ir/index/quantities.hpp"
#include "ir/team.hpp"

namespace kiln::ir {
namespace {

/// A reduction, as far as the choice to split it goes.
struct Outline {
  double kept = 1;     ///< The results.
  double reduced = 1;  ///< The elements that each takes.
  double columns = 1;  ///< The results that lie side by side in memory.
  double reuse = 1;    ///< The results that each element of the largest array serves.
  bool symbolic = false;
  bool is_endless = false;     ///< An axis that it reduces is symbolic.
  bool is_read_again = false;  ///< By a later pass, as a softmax's row is.

  /// Whether so many columns stay in the cache, were they `f32`.
  [[nodiscard]] bool is_cached(double strip) const {
    return 4 * reduced * strip <= tuning::kCacheBytes;
  }
};

Outline outline_of(const Node& node, const Shape& shape, const Traits& traits) {
  Outline outline{.is_read_again = traits.broadcast};
  for (const int axis : axis_order(shape, traits.strides)) {
    const auto length = static_cast<double>(nominal(shape[axis]));
    if (length == 1) continue;
    outline.symbolic = outline.symbolic || shape[axis].is_symbolic();
    const bool reduced = contains(reduced_axes(node), axis);
    outline.is_endless = outline.is_endless || (reduced && shape[axis].is_symbolic());
    (reduced ? outline.reduced : outline.kept) *= length;
    outline.columns = reduced ? 1 : outline.columns * length;
  }
  outline.reuse = nominal_size(shape) / std::max(traits.footprint, 1.0);
  return outline;
}

/// Splits a reduction that has too few results to share among threads.
double pieces_for_threads(const Outline& outline, double arithmetic) {
  const double strip = std::min(outline.columns, tuning::kWidestStrip / 2.0);
  const double tasks = outline.kept / strip;
  const double work = outline.reduced * strip * (1 + arithmetic / tuning::kArithmeticOfALoad);
  if (tasks >= 2 * tuning::kEnoughRows || work < tuning::kWorkForOneThread) return 0;
  // A row that later passes read again stays in one stage for as long as it fits in the cache.
  if (outline.is_read_again && (outline.is_cached(strip) || tasks >= tuning::kEnoughRows)) return 0;
  return std::min({work / tuning::kWorkOfAPiece, tuning::kMostPieces / tasks,
                   outline.reduced / tuning::kShortestPiece});
}

/// Whether it runs down long columns of an array too wide to be read in strips.
bool runs_down_wide_array(const Outline& outline) {
  constexpr auto kStrip = static_cast<double>(tuning::kWidestStrip);
  const double columns =
      outline.is_read_again ? std::min(outline.columns, kStrip) : outline.columns;
  return outline.columns > kStrip && outline.reduced > tuning::kShortColumn &&
         !outline.is_cached(outline.is_read_again ? columns : 2 * columns);
}

/// Splits a product whose strips would jump through memory for the sake of a few rows, or whose sum
/// is so long that they would leave the cache.
double pieces_for_tiles(const Outline& outline) {
  using namespace tuning::tiles;
  const bool has_few_rows = outline.reuse < kRowsToStopStreaming;
  if (has_few_rows ? !runs_down_wide_array(outline) : outline.reduced <= kLongestWholeSum) return 0;
  const double footprint = outline.kept * outline.reduced / outline.reuse;
  return std::max(std::min({outline.reduced / (has_few_rows ? kRowsOfAPiece : kBlockOfASum),
                            tuning::kMostPieces,
                            std::max(tuning::kMostPartials, footprint / 4) / outline.kept}),
                  1.0);
}

/// Splits a reduction so that a wide array is read in memory order.
double pieces_for_streaming(const Outline& outline) {
  if (!runs_down_wide_array(outline)) return 0;
  const double for_threads =
      std::min(4 * tuning::kEnoughRows, outline.reduced / tuning::kFewestPieceRows);
  return std::min({std::max(outline.reduced / tuning::kUsualPieceRows, for_threads),
                   tuning::kMostPieces, tuning::kMostPartials / outline.kept});
}

/// A GPU needs about a thousand tasks, each a row or a strip of columns.
double pieces_for_gpu(const Outline& outline, double arithmetic, double beneath,
                      bool is_beside_rows, Grain grain) {
  using namespace tuning::gpu;
  const double strip = std::min(outline.columns, kStrip);
  const double tasks = outline.kept / strip;
  // Beside row work, a piece is some whole rows, and the pieces are all the tasks that there are.
  if (is_beside_rows && strip > 1 && outline.kept <= kLongRow) {
    if (outline.is_endless) return kEnoughTasks;
    // Short rows need more pieces, until the one block that combines them takes as long as each.
    const double balanced = std::sqrt(outline.reduced * kMostSharingThreads);
    return std::min(std::max(kEnoughTasks, std::min(kEnoughThreads / outline.kept, balanced)),
                    outline.reduced / 2);
  }
  if (outline.is_endless) {
    // The length may well be short, and each pass over split rows takes two launches.
    const double enough = outline.is_read_again ? tuning::kEnoughRows : kEnoughRows;
    return tasks < enough ? kTasksOfUnknownLength / tasks : 0;
  }
  if (outline.is_read_again) {
    const bool is_cut = strip == 1 && grain == Grain::whole_rows;
    if (is_cut || tasks >= kEnoughRows || outline.reduced * strip <= kLongRow) return 0;
  }
  // Light reductions of one array get as many pieces, so that they can share a pass.
  const double weight = 1 + std::floor(arithmetic / kFreeArithmetic);
  const double work = std::max(outline.reduced * strip * weight, beneath / tasks);
  if (tasks >= (strip == 1 ? kEnoughTasks : kEnoughStrips) || work <= kLongRow) return 0;
  return std::min({work / (strip == 1 ? kShortestPiece : kSmallestStrip), kEnoughTasks / tasks,
                   outline.reduced / (strip == 1 ? 1 : kFewestStripRows)});
}

}  // namespace

PieceChooser::PieceChooser(const Graph& graph, std::span<const Traits> traits, Grain grain)
    : graph_(graph), grain_(grain) {
  for (NodeId id = 0; grain != Grain::cpu && id < std::ssize(traits); ++id) {
    double& beneath = beneath_.emplace_back();
    for (const NodeId operand : graph[id].operands) beneath = std::max(beneath, beneath_[operand]);
    if (traits[id].uses == 0 || graph[id].kind != NodeKind::reduce) continue;
    const std::pair kind(graph[graph[id].operands[0]].shape, reduced_axes(graph[id]));
    // One with many results is likely to run inside the loops of a reduction of those.
    if (nominal_size(graph[id].shape) >= tuning::gpu::kEnoughRows)
      beneath = std::max(beneath, nominal_size(kind.first));
    if (std::ranges::count(kinds_, kind) == 0) kinds_.push_back(kind);
  }
}

int PieceChooser::choose(const Node& reduction, const Traits& traits) const {
  const Shape& shape = graph_[reduction.operands[0]].shape;
  const Outline outline = outline_of(reduction, shape, traits);
  if (grain_ != Grain::cpu) {
    const bool is_beside_rows =
        !outline.is_read_again && std::ranges::any_of(kinds_, [&](const auto& kind) {
          return kind.first == shape && (kind.second & reduced_axes(reduction)) == 0;
        });
    const double pieces = pieces_for_gpu(outline, traits.arithmetic,
                                         beneath_[reduction.operands[0]], is_beside_rows, grain_);
    return pieces < 2 ? 0 : static_cast<int>(pieces);
  }
  // A lone row may be long, and then is all the work there is. A short one pays a stage for each
  // pass.
  if (outline.symbolic) return outline.kept == 1 ? tuning::kPiecesOfUnknownLength : 0;
  double for_memory = 0;
  if (!traits.reuses) {
    for_memory = pieces_for_streaming(outline);
  } else if (is_float(reduction.type) && traits.outer_product < 0) {
    for_memory = pieces_for_tiles(outline);
  }
  return static_cast<int>(std::max(pieces_for_threads(outline, traits.arithmetic), for_memory));
}

}  // namespace kiln::ir
