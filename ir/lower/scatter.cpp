#include "ir/lower/scatter.hpp"

#include <vector>

#include "ir/lower/look_ups.hpp"
#include "ir/math/math.hpp"

namespace kiln::ir {
namespace {

class Scatterer {
 public:
  Scatterer(ProgramBuilder& builder, Position& position, Accessor& accessor,
            const Evaluator& evaluator, const Stage& stage)
      : builder_(builder),
        position_(position),
        accessor_(accessor),
        evaluator_(evaluator),
        stage_(stage),
        store_(stage.stores[0]),
        term_(stage.terms[store_.value]),
        element_(element_for(position.plan().buffers[store_.buffer].element)),
        row_bytes_(position.pointer(position.address(builder.scalar(0), term_.affine, 0))),
        lane_bytes_(position.stride(store_.address.along(position.lane()))) {}

  void emit() {
    const DimId lane = position_.lane();
    if (stage_.scattered.has(lane) || stage_.terms[term_.operands[1]].free.has(lane)) {
      for (Copy copy = 0; copy < position_.copies(); ++copy) update_lanes(copy);
      return;
    }
    const DimSet rows = lane == kNoDim ? store_.dims : store_.dims - DimSet{lane};
    std::vector<std::vector<Copy>> copies(position_.slots(rows));
    for (Copy copy = 0; copy < position_.copies(); ++copy)
      copies[position_.slot(copy, rows)].push_back(copy);
    for (const std::vector<Copy>& row : copies) update_row(row);
  }

 private:
  ValueId scalar(Opcode opcode, ValueId a, ValueId b) { return position_.scalar(opcode, a, b); }

  /// In 32 or 64 bits.
  ValueId index(Copy copy) {
    const Term& check = stage_.terms[term_.operands[1]];
    const Type type = size_of(check.type) <= 4 ? Type::i32 : Type::i64;
    const Value own{&builder_, {evaluator_.value(term_.operands[1], copy)}};
    return math::resize(own, check.range, check.type, type)[0];
  }

  ValueId update(Copy copy) {
    return accessor_.to_memory(evaluator_.value(store_.value, copy), term_.type);
  }

  /// Of the first lane of the copy, in the row that the first lane of `indices` names.
  Address locate(Copy copy, ValueId indices) {
    const ValueId row = builder_.emit(Opcode::first_lane, Kind::scalar, {indices});
    const ValueId base = position_.base(store_.buffer);
    return position_.address(scalar(Opcode::add, base, scalar(Opcode::mul, row, row_bytes_)),
                             store_.address, copy);
  }

  ValueId updated(const Address& address, ValueId stride, ValueId count, ValueId update) {
    if (term_.op != Op::add) return update;
    const ValueId held = builder_.load(element_, address, stride, count, Memory::changing);
    return builder_.emit(Opcode::add, builder_.kind(held), {held, update});
  }

  void update_element(const Address& address, ValueId update) {
    const ValueId all = builder_.scalar(builder_.lanes());
    builder_.store(element_, address, builder_.scalar(size_of(element_)), builder_.scalar(1),
                   updated(address, builder_.scalar(0), all, update));
  }

  /// Vectors that all go to one row. They are read before any is written, as the last may overlap.
  void update_row(std::span<const Copy> copies) {
    if (position_.lane() == kNoDim)
      return update_element(locate(copies[0], index(copies[0])), update(copies[0]));
    std::vector<std::pair<Address, ValueId>> vectors;
    for (const Copy copy : copies) {
      const Address address = locate(copy, index(copy));
      vectors.emplace_back(address,
                           updated(address, lane_bytes_, position_.count(copy), update(copy)));
    }
    for (std::size_t at = 0; at < copies.size(); ++at) {
      builder_.store(element_, vectors[at].first, lane_bytes_, position_.count(copies[at]),
                     vectors[at].second);
    }
  }

  /// Whether all the lanes add to one packed table, for which the machine has an opcode.
  [[nodiscard]] bool is_plain_sum() const {
    return builder_.machine().all_widths && term_.op == Op::add && size_of(element_) >= 4 &&
           builder_.known(row_bytes_) == size_of(element_) && builder_.known(lane_bytes_) == 0;
  }

  /// A vector whose lanes may meet, and so go one by one, by way of the start of the scratch.
  void update_lanes(Copy copy) {
    const ValueId indices = index(copy);
    const Type index_type = is_wide(builder_.kind(indices)) ? Type::i64 : Type::i32;
    const Type update_type = compute_type(element_);
    const std::int64_t updates_start = std::int64_t{8} * builder_.lanes();
    const ValueId scratch = builder_.emit(Opcode::scratch, Kind::scalar, {});
    const ValueId all = builder_.scalar(builder_.lanes());
    const auto spill = [&](Type type, std::int64_t start, ValueId vector) {
      builder_.store(type, {.base = scratch, .displacement = start}, builder_.scalar(size_of(type)),
                     all, vector);
    };
    spill(index_type, 0, indices);
    spill(update_type, updates_start, update(copy));

    if (is_plain_sum() && position_.count(copy) == all && position_.overlap(copy) == 0) {
      const Address table = position_.address(position_.base(store_.buffer), store_.address, copy);
      return builder_.add_each(element_, position_.pointer(table), index_type, scratch,
                               scalar(Opcode::add, scratch, builder_.scalar(updates_start)),
                               builder_.lanes());
    }
    const ValueId lane =
        builder_.open_loop(builder_.scalar(position_.overlap(copy)), position_.count(copy), 1, {});
    const auto reload = [&](Type type, std::int64_t start) {
      return builder_.load(type, {scratch, lane, size_of(type), start}, builder_.scalar(0), all,
                           Memory::changing);
    };
    Address address = locate(copy, reload(index_type, 0));
    address.base = scalar(Opcode::add, address.base, scalar(Opcode::mul, lane, lane_bytes_));
    update_element(address, reload(update_type, updates_start));
    builder_.close({});
  }

  ProgramBuilder& builder_;
  Position& position_;
  Accessor& accessor_;
  const Evaluator& evaluator_;
  const Stage& stage_;
  const Store& store_;
  const Term& term_;
  Type element_;
  ValueId row_bytes_;   ///< From one index to the next.
  ValueId lane_bytes_;  ///< From one lane to the next, at the same index.
};

}  // namespace

void emit_scatter(ProgramBuilder& builder, Position& position, Accessor& accessor,
                  const Evaluator& evaluator, const Stage& stage) {
  Scatterer(builder, position, accessor, evaluator, stage).emit();
}

}  // namespace kiln::ir
