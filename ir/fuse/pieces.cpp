#include "ir/fuse/pieces.hpp"

#include <algorithm>

#include "ir/index/quantities.hpp"

namespace kiln::ir {
namespace {

/// A reduction, as far as the choice to split it goes.
struct Outline {
  double kept = 1;     ///< The results.
  double reduced = 1;  ///< The elements that each takes.
  double columns = 1;  ///< The results that lie side by side in memory.
  bool symbolic = false;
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
    (reduced ? outline.reduced : outline.kept) *= length;
    outline.columns = reduced ? 1 : outline.columns * length;
  }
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

/// Splits a reduction down long columns of a wide array, so that it is read in memory order.
double pieces_for_streaming(const Outline& outline) {
  constexpr auto kStrip = static_cast<double>(tuning::kWidestStrip);
  const double columns =
      outline.is_read_again ? std::min(outline.columns, kStrip) : outline.columns;
  if (outline.columns <= kStrip || outline.reduced <= tuning::kShortColumn ||
      outline.is_cached(columns)) {
    return 0;
  }
  const double for_threads =
      std::min(4 * tuning::kEnoughRows, outline.reduced / tuning::kFewestPieceRows);
  return std::min({std::max(outline.reduced / tuning::kUsualPieceRows, for_threads),
                   tuning::kMostPieces, tuning::kMostPartials / outline.kept});
}

}  // namespace

int choose_pieces(const Node& node, const Node& operand, const Traits& traits) {
  const Outline outline = outline_of(node, operand.shape, traits);
  if (outline.symbolic) {
    return outline.kept == 1 && !outline.is_read_again ? tuning::kPiecesOfUnknownLength : 0;
  }
  return static_cast<int>(
      std::max(pieces_for_threads(outline, traits.arithmetic), pieces_for_streaming(outline)));
}

}  // namespace kiln::ir
