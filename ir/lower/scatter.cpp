#include "ir/lower/scatter.hpp"

#include <utility>
#include <vector>

#include "ir/lower/values.hpp"
#include "ir/math/control.hpp"
#include "ir/math/math.hpp"
#include "ir/plan/idioms.hpp"
#include "ir/plan/terms.hpp"
#include "ir/plan/widths.hpp"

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

  /// What to store: the update, or its sum with what memory holds.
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

  [[nodiscard]] Type type_of_indices(ValueId indices) const {
    return is_wide(builder_.kind(indices)) ? Type::i64 : Type::i32;
  }

  /// The start of the scratch has room for a vector of indices, and then for one of updates.
  ValueId spill(Type type, ValueId vector, bool are_updates, bool is_uniform = false) {
    const Address place{.base = builder_.emit(Opcode::scratch, Kind::scalar, {}),
                        .displacement = are_updates ? std::int64_t{8} * builder_.lanes() : 0};
    builder_.store(type, place, builder_.scalar(size_of(type)),
                   builder_.scalar(is_uniform ? 1 : builder_.lanes()), vector);
    return position_.pointer(place);
  }

  [[nodiscard]] bool is_contiguous_load(const Term& term) const {
    return term.kind == TermKind::load && term.operands.empty() && term.period == 0 &&
           term.affine.along(position_.lane()).steps_by(size_of(term.type));
  }

  /// The address of the copy's indices, and their type there. Reading what was just spilled is
  /// slow, so that is the array that they came from, unless the check has changed one of them.
  std::pair<ValueId, Type> indices_in_memory(Copy copy) {
    const Idioms idioms(stage_.terms);
    const Term& check = stage_.terms[idioms.without_casts(term_.operands[1])];
    const ValueId indices = index(copy);
    const bool is_check = check.kind == TermKind::check;
    const Term* const value =
        is_check ? &stage_.terms[idioms.without_casts(check.operands[0])] : &check;
    const Term* source = value;
    while (source->kind == TermKind::map && source->op == Op::cast)
      source = &stage_.terms[source->operands[0]];
    const Type type = integer_type(Family::unsigned_integer, size_of(source->type));
    if (!is_integer(source->type) || !is_contiguous_load(*source) || !holds(type, check.range))
      return {spill(type_of_indices(indices), indices, false), type_of_indices(indices)};
    const Address address = position_.address_of(*source, copy);
    Value start{&builder_, {position_.pointer(address)}};
    if (source == value && is_check && is_proved(*value, stage_.terms[check.operands[1]]))
      return {start[0], type};
    const Value given{&builder_,
                      {builder_.load(type, address, builder_.scalar(size_of(type)),
                                     builder_.scalar(builder_.lanes()), Memory::fixed)}};
    const Value checked =
        math::resize({&builder_, {indices}}, check.range, type_of_indices(indices), type);
    math::if_any(math::operator!=(given, checked), {&start},
                 [&] { start.copies[0] = spill(type, checked[0], false); });
    return {start[0], type};
  }

  void add_lanes(Copy copy) {
    const auto [indices, index_type] = indices_in_memory(copy);
    const Term& value = stage_.terms[term_.operands[0]];
    const bool is_uniform = !value.free.has(position_.lane());
    const ValueId updates = is_contiguous_load(value) && value.type == element_
                                ? position_.pointer(position_.address_of(value, copy))
                                : spill(element_, update(copy), true, is_uniform);
    const Address table = position_.address(position_.base(store_.buffer), store_.address, copy);
    builder_.add_each(element_, position_.pointer(table), index_type, indices, updates,
                      is_uniform ? 0 : size_of(element_));
  }

  /// A vector whose lanes may name the same element, and so are stored one by one.
  void update_lanes(Copy copy) {
    const ValueId all = builder_.scalar(builder_.lanes());
    if (is_plain_sum() && position_.count(copy) == all && position_.overlap(copy) == 0)
      return add_lanes(copy);
    const Type index_type = type_of_indices(index(copy));
    const Type update_type = compute_type(element_);
    const ValueId indices = spill(index_type, index(copy), false);
    const ValueId updates = spill(update_type, update(copy), true);
    const ValueId lane =
        builder_.open_loop(builder_.scalar(position_.overlap(copy)), position_.count(copy), 1, {});
    const auto reload = [&](Type type, ValueId start) {
      return builder_.load(type, {start, lane, size_of(type)}, builder_.scalar(0), all,
                           Memory::changing);
    };
    Address address = locate(copy, reload(index_type, indices));
    address.base = scalar(Opcode::add, address.base, scalar(Opcode::mul, lane, lane_bytes_));
    update_element(address, reload(update_type, updates));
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
