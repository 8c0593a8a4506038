#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "ir/fuse/storage.hpp"
#include "ir/fuse/survey.hpp"
#include "ir/index/indexing.hpp"
#include "ir/interner.hpp"
#include "ir/plan/terms.hpp"

namespace kiln::ir {

/// What the stages of one plan share while they are fused.
struct Fusion {
  struct History {
    bool stored = false;  ///< Its users load it from a temporary.
    /// How often it was recomputed, and the last attempt and stage that did so.
    int indices = 0, attempt = -1;
    int stages = 0, stage = -1;
  };

  Fusion(const Graph& graph, std::span<const Strides> strides, Accuracy accuracy,
         Quantities& quantities);

  const Graph& graph;
  Accuracy accuracy;
  Quantities& quantities;
  std::vector<Traits> traits;
  Storage storage;
  std::vector<History> history;
  /// The loops of the reductions that a reshape or a concat beneath them has split.
  std::unordered_map<NodeId, std::vector<Box>> covers;
  double largest_array = 0;
  int attempts = 0;
  int stages = 0;
};

/// Orders the dims by the strides of the accesses, the larger arrays' first, with the parallel
/// dims outermost.
void order_dims(Stage& stage, std::span<const Buffer> buffers);

/// Makes the terms of one stage. It pushes each goal's index down the graph, through views and into
/// reductions, until it meets an input or a node that an earlier stage had better store.
///
/// A loop variable is named by its length: a reduction takes the first of that length that its
/// index leaves free. So the passes over a row agree on a name, and share their terms.
class Fuser {
 public:
  Fuser(Fusion& fusion, const Goal& first);

  /// Whether the goal's loops fit those of the stage, which has at least one goal.
  [[nodiscard]] bool admits(const Goal& goal);
  /// Adds the goal's store. If its loops must be split first, does that to the goal and returns
  /// false; the other part of a cut becomes a new goal.
  bool add(Goal& goal);
  /// Leaves only what the stores need, and makes goals of the temporaries that they read.
  [[nodiscard]] Stage finish() &&;

 private:
  using IndexId = std::int32_t;
  static constexpr int kMostReductions = 48;

  /// An element of a node that is wanted.
  struct Visit {
    NodeId node = -1;
    IndexId index = -1;
    DimSet loops{};        ///< Around it.
    bool is_goal = false;  ///< It is computed here even if it is stored.
    /// For a reduction: the box of its cover that is being expanded, and a dim for each side.
    std::size_t box = 0;
    std::vector<DimId> sides{};
  };
  struct Expansion {
    NodeId node;
    IndexId index;
    TermId term;
  };
  /// The loops of a goal: a dim for each side of its box.
  struct Domain {
    Index index;
    std::vector<DimId> sides;
    DimSet dims;
    DimSet reduced;
  };

  // fuser.cpp: goals.
  Domain domain_of(const Goal& goal);
  std::vector<DimId> bind(const Box& box, Index& index, bool follows_reductions);
  DimId dim_of(Extent extent, DimSet taken, int axis = -1);
  [[nodiscard]] bool leaves_enough_tasks(DimSet parallel) const;
  void store_broadcast_work();

  // expand.cpp: nodes. An `expand` gives nothing if it has asked for an operand that is not there
  // yet, or for a split; it is called again once that is done.
  std::optional<TermId> run(const Visit& goal);
  std::optional<TermId> operand(NodeId node, IndexId index, DimSet loops);
  std::optional<TermId> expand(const Visit& visit);
  std::optional<TermId> expand_map(const Visit& visit);
  std::optional<TermId> expand_reshape(const Visit& visit);
  std::optional<TermId> expand_concat(const Visit& visit);
  std::optional<TermId> expand_gather(const Visit& visit);
  bool recomputes_too_often(NodeId id);
  bool request_split(const Refinement& split);
  TermId load(NodeId id, const Index& index);
  TermId& term_of(NodeId node, IndexId index);
  IndexId intern(Index index);

  // expand_reduce.cpp: reductions.
  std::optional<TermId> expand_reduce(const Visit& visit);
  std::optional<TermId> reduce_box(NodeId id, Content content, const Index& index, DimSet bound);
  bool fuses(const Visit& visit);
  TermId combine_partials(NodeId id, const Index& index);
  std::vector<Box>& cover_of(NodeId id);

  Fusion& fusion_;
  const Graph& graph_;
  Stage stage_;
  TermBuilder terms_{stage_};
  double work_;
  std::uint64_t inputs_ = 0;
  DimSet must_stay_parallel_;
  int reductions_ = 0;
  /// For each axis, the dims that reductions have run along it. Where lengths tie, as in a square
  /// array, a goal that joins later takes these, and so is not transposed against the others.
  std::array<DimSet, kMaxRank> reduced_along_{};

  std::vector<Index> indices_;
  Interner known_indices_;
  std::vector<Expansion> expansions_;
  Interner known_expansions_;

  Goal* goal_ = nullptr;  ///< The one being added.
  Domain domain_;
  bool goal_was_split_ = false;
  std::vector<Visit> stack_;
};

}  // namespace kiln::ir
