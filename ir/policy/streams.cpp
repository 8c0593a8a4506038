// Prefetches for regular walks through memory, on cores that do not keep up with them by
// themselves.

#include <algorithm>
#include <array>

#include "ir/policy/accesses.hpp"
#include "ir/policy/policy.hpp"

namespace kiln::ir {
namespace {

/// Fetches ahead of one access of `inner`, whose turns each touch a row for every copy or lane of
/// `rows`, and a run of elements along `columns`.
void run_ahead_of_rows(Prefetch access, const Loop& inner, const Loop& rows, const Loop& columns,
                       Draft& draft) {
  const Stage& stage = draft.stage();
  const Affine::Part row = access.address.along(rows.dim);
  const std::int64_t size = access.address.along(columns.dim).coefficient;
  if (!is_dense_along(access, columns.dim) || size < 0 || row.formula >= 0 || row.coefficient <= 0)
    return;
  const bool runs_along_rows = &inner == &columns;
  if (runs_along_rows && row.coefficient <= tuning::kLongestSharedRow &&
      2 * size * stage.nominal_length(columns.dim) > row.coefficient) {
    // Short rows share pages, in which the hardware follows one stream each.
    return fetch_next_strip(access, row.coefficient * stage.step_of(rows), std::array{&columns},
                            draft);
  }
  // A loop that runs down the rows fetches the next strip of columns.
  const std::int64_t width = size * stage.step_of(columns);
  access.address.constant +=
      std::max(width, runs_along_rows ? tuning::kTileBytesAhead : kCacheLine);
  access.lines = stage.step_of(rows);
  access.pitch = row.coefficient;
  for (std::int64_t done = 0; done < width; done += kCacheLine) {
    draft.apply(FetchAhead{inner.id, access});
    access.address.constant += kCacheLine;
  }
}

/// The bytes without a gap that the innermost loops go through. Those loops include the one with
/// the lanes, or else it is 0.
std::int64_t length_of_stream(const Prefetch& access, Path path, const Draft& draft) {
  std::int64_t bytes = size_of(draft.buffers()[access.buffer].element);
  bool has_lanes = false;
  for (auto loop = path.rbegin(); (*loop)->dim != kNoDim; ++loop) {
    const bool are_streams_apart = (*loop)->unroll * bytes > tuning::kStreamBytesAhead;
    if (!access.address.along((*loop)->dim).steps_by(bytes) || are_streams_apart) break;
    bytes *= draft.stage().nominal_length((*loop)->dim);
    has_lanes = has_lanes || (*loop)->lanes;
  }
  return has_lanes ? bytes : 0;
}

void run_ahead_of_stream(Prefetch access, Path path, const Loop& lanes, Draft& draft) {
  if (length_of_stream(access, path, draft) < tuning::kShortestFetchedStream) return;
  access.address.constant += tuning::kStreamBytesAhead;
  if (&lanes != path.back()) {
    for (auto loop = path.rbegin(); *loop != &lanes; ++loop) access.address.remove((*loop)->dim);
    const std::int64_t turn =
        access.address.along(lanes.dim).coefficient * draft.stage().step_of(lanes);
    if (turn > tuning::kStreamBytesAhead) return;
    access.lines = divide_up(turn, kCacheLine);
  }
  draft.apply(FetchAhead{lanes.id, access});
}

/// For each buffer, whether it needs no more: another rule fetches it, or it is a ring.
std::vector<bool> find_served(const Draft& draft) {
  std::vector<bool> served;
  for (const Buffer& buffer : draft.buffers()) served.push_back(buffer.may_be_ring);
  for_each_loop(draft.stage().body, [&](Path path) {
    for (const Prefetch& prefetch : path.back()->prefetches) served[prefetch.buffer] = true;
  });
  return served;
}

/// The accesses that are streams of their own. A buffer that is read at several places is a
/// stencil's, whose loads mostly find what the others brought.
std::vector<Prefetch> streams_of(const Loop& loop, const std::vector<bool>& served,
                                 const Draft& draft) {
  std::vector<Prefetch> accesses = distant_accesses(loop, draft);
  std::vector<int> uses(served.size());
  for (const Prefetch& access : accesses) ++uses[access.buffer];
  std::erase_if(accesses, [&](const Prefetch& access) {
    return served[access.buffer] || (!access.for_writing && uses[access.buffer] > 1);
  });
  return accesses;
}

}  // namespace

void run_ahead_of_streams(Draft& draft) {
  const Stage& stage = draft.stage();
  if (!draft.machine().fetches_late) return;
  const std::vector<bool> served = find_served(draft);
  for_each_loop(stage.body, [&](Path path) {
    const Loop* lanes = lane_loop(path);
    if (lanes == nullptr) return;
    const Loop& inner = *path.back();
    const auto tiled = std::ranges::find(path, true, &Loop::tiled);
    for (const Prefetch& access : streams_of(inner, served, draft)) {
      if (tiled == path.end() || stage.is_flat(**tiled)) {
        run_ahead_of_stream(access, path, *lanes, draft);
      } else if (&inner == lanes || &inner == *tiled) {
        // The access is dense along one of the two at most.
        run_ahead_of_rows(access, inner, *lanes, **tiled, draft);
        run_ahead_of_rows(access, inner, **tiled, *lanes, draft);
      }
    }
  });
}

}  // namespace kiln::ir
