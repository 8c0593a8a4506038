#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "ir/fuse/storage.hpp"
#include "ir/fuse/survey.hpp"
#include "ir/index/indexing.hpp"
#include "ir/plan/plan.hpp"

// What each stage computes, loads and stores, before it has terms.
namespace kiln::ir {

/// Positions in the vectors of a `Sketch`.
using StageId = std::int32_t;
using DemandId = std::int32_t;
using IndexId = std::int32_t;

/// A stage's need for an element of a node.
struct Demand {
  enum class Source : std::uint8_t {
    operands,   ///< It is computed from its `parts`.
    temporary,  ///< It is loaded from `buffer`.
    partials,   ///< It is combined over `pieces` from `buffer`, and positions from the next buffer.
    fold,       ///< It is not the element of a pad, but where the operand has that element.
  };
  /// A node has one part, except that a reduction has one for each of its boxes.
  struct Part {
    InlineVector<DemandId, 3> operands{};
    IndexId index = -1;  ///< Of a reduction's operand.
    DimSet bound{};
  };

  NodeId node = -1;
  StageId stage = -1;
  IndexId index = -1;
  DimSet loops{};  ///< Around its users.
  Source source = Source::operands;
  BufferId buffer = -1;
  DimSet pieces{};
  int look_up = -1;  ///< Of a gather, or of a pad whose index is not affine.
  std::vector<Part> parts{};
};

/// An index that is computed and checked. Other indices name it as `Affine::kFirstTerm + its
/// number`.
struct LookUp {
  DemandId indices;
  Extent extent;
  DimSet dims;  ///< All on which it may depend.
};

/// A store, with a demand in place of its term.
struct Write {
  DemandId value;
  Content content;
  BufferId buffer;
  Affine address;
  DimSet dims;
  DimSet combines;
  NodeId scatter = -1;  ///< If the value is one of its updates; then this has its index:
  int look_up = -1;
};

/// The loops over a box.
struct BoxLoops {
  Index index;
  DimSet dims{};
  DimSet reduced{};  ///< Those that partials run over.
};

/// The dims of a stage. One is named by its length and its label: a loop takes one that its index
/// leaves free, so the passes over a row agree on a name, and share their terms.
class DimNames {
 public:
  /// `label` is as in `Traits`.
  DimId take(Quantity length, int label, DimSet taken);
  /// As in `Stage`. No other loop may take these.
  void put_in_sequence(DimSet dims) { in_sequence_ |= dims; }

  [[nodiscard]] std::span<const Dim> all() const { return dims_; }
  [[nodiscard]] DimSet in_sequence() const { return in_sequence_; }
  [[nodiscard]] double nominal_size(DimSet set) const;

 private:
  std::vector<Dim> dims_;
  std::vector<int> labels_;
  DimSet in_sequence_;
};

struct StageSketch {
  /// As in `Traits`. Stages run by level, and within one from the last that was sketched.
  int level = 0;
  DimNames dims{};
  DimSet parallel{};
  std::vector<DimId> memory_order{};  ///< The dims of its first store, outermost first.
  DimSet crossed{};                   ///< These two are as in `Stage`.
  int pieces = 0;
  DimSet depths{};      ///< The dims that its products sum over.
  NodeId product = -1;  ///< As in `Traits`, for what it stores.
  /// A position cannot accumulate in memory, so these stay parallel.
  DimSet results_of_positions{};
  double work = 0;  ///< These two are as in `Traits`, for all that it stores.
  std::uint64_t inputs = 0;
  int reductions = 0;
  /// If it runs over boxes of nodes with margins, where those start on the outermost such axis.
  std::optional<std::int64_t> first_row{};
  std::vector<Write> writes{};
  DimSet scattered{};  ///< These three are as in `Stage`.
  BufferId copied = -1;
  std::optional<Sort> sort{};
  bool is_closed = false;  ///< It takes no further writes.

  /// Whether the stage may have only these parallel dims.
  [[nodiscard]] bool may_narrow_to(DimSet kept) const;
  /// Whether they leave enough tasks for so much work.
  [[nodiscard]] bool has_enough_tasks(DimSet kept, double its_work, Grain grain) const;
  /// Whether there is room for one more reduction.
  [[nodiscard]] bool has_room() const;
};

struct Sketch {
  const Graph& graph;
  Grain grain;
  std::vector<Traits> traits;
  std::vector<Buffer> buffers;
  std::vector<StageSketch> stages{};
  std::vector<Demand> demands{};
  std::vector<LookUp> look_ups{};
  std::vector<Index> indices{};
  /// A trial sweep has chosen what to store, and `find_margins` has run.
  bool knows_margins = false;
  std::vector<NodeId> stored{};

  [[nodiscard]] bool runs_before(StageId a, StageId b) const {
    return stages[a].level != stages[b].level ? stages[a].level < stages[b].level : a > b;
  }
  /// All the dims on which the element at the index may depend, those of look-ups included.
  [[nodiscard]] DimSet free_dims(const Index& index) const;
  [[nodiscard]] DimSet free_dims(const Affine& position) const;
  [[nodiscard]] DimSet free_dims(const Demand& demand) const {
    return free_dims(indices[demand.index]);
  }
  /// Whether it has a look-up that is not a pad's, and so may go anywhere.
  [[nodiscard]] bool is_gathered(const Affine& position) const;
};

}  // namespace kiln::ir
