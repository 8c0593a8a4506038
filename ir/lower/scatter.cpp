#include "ir/lower/scatter.hpp"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "ir/lower/values.hpp"
#include "ir/math/control.hpp"
#include "ir/math/math.hpp"
#include "ir/plan/terms.hpp"

namespace kiln::ir {
namespace {

/// An array of integers that become an index through nothing but casts and a check.
struct Keys {
  TermId load;
  TermId length = -1;             ///< That of the check, if there is one.
  std::int64_t last = INT64_MAX;  ///< From 0 to this, the casts keep a key as it is.
};

std::optional<Keys> find_keys(TermId index, const Stage& stage) {
  for (Keys keys{index};; keys.load = stage.terms[keys.load].operands[0]) {
    const Term& term = stage.terms[keys.load];
    if (!is_integer(term.type)) return std::nullopt;
    if (size_of(term.type) < 8)
      keys.last = std::min(keys.last, static_cast<std::int64_t>(math::range_of(term.type).high));
    if (term.kind == TermKind::load) return keys;
    if (term.kind == TermKind::check && keys.length < 0) {
      keys.length = term.operands[1];
    } else if (!term.converts()) {
      return std::nullopt;
    }
  }
}

class Scatterer {
 public:
  Scatterer(ProgramBuilder& builder, Position& position, Accessor& accessor, Evaluator& evaluator,
            const Stage& stage)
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
    if (stage_.scattered.has(lane) || stage_.terms[term_.operands[1]].free.has(lane))
      return update_lanes();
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

  /// The start of the scratch has places for vectors, at 8 bytes a lane.
  Address spill(Type type, ValueId vector, std::size_t place) {
    const Address address{.base = builder_.emit(Opcode::scratch, Kind::scalar, {}),
                          .displacement = static_cast<std::int64_t>(place) * 8 * builder_.lanes()};
    builder_.store(type, address, builder_.scalar(size_of(type)), builder_.scalar(builder_.lanes()),
                   vector);
    return address;
  }

  /// The copies of a turn then differ only in their displacements.
  Address without_index(Address address) {
    const std::int64_t displacement = std::exchange(address.displacement, 0);
    return {.base = position_.pointer(address), .displacement = displacement};
  }

  [[nodiscard]] bool is_contiguous_load(const Term& term) const {
    return term.is_plain_load() && term.period == 0 &&
           term.affine.along(position_.lane()).steps_by(size_of(term.type));
  }

  /// The lanes in which a cast or the check may change a key, unless there can be none. This is
  /// mostly the comparison that the check has made already.
  std::optional<Value> strays(const Keys& keys, std::span<const Copy> copies) {
    const Term& load = stage_.terms[keys.load];
    const Term* const length = keys.length < 0 ? nullptr : &stage_.terms[keys.length];
    if (contains({0, static_cast<double>(keys.last), false}, load.range) &&
        (length == nullptr || is_proved(load, *length))) {
      return std::nullopt;
    }
    ValueId last = builder_.scalar(keys.last);
    if (length != nullptr) {
      const ValueId count =
          scalar(Opcode::max, evaluator_.extreme(keys.length, Opcode::min), builder_.scalar(1));
      last = scalar(Opcode::min, last, scalar(Opcode::sub, count, builder_.scalar(1)));
    }
    Value given{&builder_, {}};
    for (const Copy copy : copies) given.copies.push_back(accessor_.load(load, copy, -1));
    const Kind wide = is_wide(given.kind()) ? Kind::i64 : Kind::i32;
    const Value limit{&builder_, {builder_.emit(Opcode::splat, wide, {last})}};
    return math::unsigned_less(math::convert(limit, given.kind()), given);
  }

  [[nodiscard]] bool has_one_update() const {
    return !stage_.terms[term_.operands[0]].free.has(position_.lane());
  }

  /// What the lanes of one copy add, as `add_at` takes it.
  struct Additions {
    Copy copy;
    Address table;
    Address updates;
    Address indices{};
  };

  Additions additions_of(Copy copy, std::size_t place) {
    const Term& value = stage_.terms[term_.operands[0]];
    Address updates;
    if (has_one_update()) {
      updates.base = is_float(element_)
                         ? update(copy)
                         : builder_.emit(Opcode::first_lane, Kind::scalar, {update(copy)});
    } else if (is_contiguous_load(value) && value.type == element_) {
      updates = without_index(position_.address_of(value, copy));
    } else {
      updates = spill(element_, update(copy), kMaxCopies + place);
    }
    const Address table = position_.address(position_.base(store_.buffer), store_.address, copy);
    return {copy, without_index(table), updates};
  }

  /// One vector for each table, in a loop over `group` lanes at a time. The tables take turns lane
  /// by lane, so that an addition seldom waits for the one before it.
  void add_in_turns(std::span<const Additions> tables, Type index_type, int group) {
    const bool loops = group < builder_.lanes();
    const ValueId zero = builder_.scalar(0);
    const ValueId first =
        loops ? builder_.open_loop(zero, builder_.scalar(builder_.lanes()), group, {}) : zero;
    for (int lane = 0; lane < std::min(group, builder_.lanes()); ++lane) {
      const auto in_lane = [&](const Address& start, Type type) {
        const int size = size_of(type);
        return without_index(
            {start.base, first, size, start.displacement + std::int64_t{lane} * size});
      };
      for (const Additions& own : tables) {
        builder_.add_at(element_, own.table, index_type, in_lane(own.indices, index_type),
                        has_one_update() ? own.updates : in_lane(own.updates, element_),
                        has_one_update());
      }
    }
    if (loops) builder_.close({});
  }

  /// The indices are read from `keys` if there are any, and else spilled.
  void add(std::span<const Additions> copies, const Term* keys,
           int group = tuning::kLanesOfAdditions) {
    const Type type = keys != nullptr ? keys->type : type_of_indices(index(copies[0].copy));
    const DimSet along{position_.lane()};
    std::vector<std::vector<Additions>> vectors(position_.slots(along));
    for (std::size_t at = 0; at < copies.size(); ++at) {
      Additions own = copies[at];
      own.indices = keys != nullptr ? without_index(position_.address_of(*keys, own.copy))
                                    : spill(type, index(own.copy), at);
      vectors[position_.slot(own.copy, along)].push_back(own);
    }
    for (const std::vector<Additions>& tables : vectors) {
      if (!tables.empty()) add_in_turns(tables, type, group);
    }
  }

  /// Whole vectors of a plain sum. Reading what was just spilled is slow, so the indices come from
  /// the array that has them, but for a turn in which that has a stray.
  void add_lanes(std::span<const Copy> copies) {
    std::vector<Additions> additions;
    for (const Copy copy : copies) additions.push_back(additions_of(copy, additions.size()));
    const std::optional<Keys> keys = find_keys(term_.operands[1], stage_);
    if (!keys || !is_contiguous_load(stage_.terms[keys->load])) return add(additions, nullptr);
    const Term* const given = &stage_.terms[keys->load];
    const std::optional<Value> rare = strays(*keys, copies);
    if (!rare) return add(additions, given);
    Value is_usual{&builder_, {builder_.scalar(1)}};
    math::if_any(math::any_copy(*rare), {&is_usual}, [&] {
      add(additions, nullptr, tuning::kLanesOfRareAdditions);
      is_usual.copies = {builder_.scalar(0)};
    });
    builder_.open_branch(is_usual[0], {});
    add(additions, given);
    builder_.close({});
  }

  void update_in_loop(Copy copy) {
    const Type index_type = type_of_indices(index(copy));
    const Type update_type = compute_type(element_);
    const Address indices = spill(index_type, index(copy), 0);
    const Address updates = spill(update_type, update(copy), 1);
    const ValueId lane =
        builder_.open_loop(builder_.scalar(position_.overlap(copy)), position_.count(copy), 1, {});
    const auto reload = [&](Type type, const Address& start) {
      return builder_.load(type, {start.base, lane, size_of(type), start.displacement},
                           builder_.scalar(0), builder_.scalar(builder_.lanes()), Memory::changing);
    };
    Address address = locate(copy, reload(index_type, indices));
    address.base = scalar(Opcode::add, address.base, scalar(Opcode::mul, lane, lane_bytes_));
    update_element(address, reload(update_type, updates));
    builder_.close({});
  }

  /// Vectors whose lanes may name the same element, and so are stored one by one. One that is not
  /// whole is the last of its table.
  void update_lanes() {
    std::vector<Copy> whole;
    std::vector<Copy> others;
    for (Copy copy = 0; copy < position_.copies(); ++copy) {
      const bool is_whole =
          builder_.known(position_.count(copy)) == builder_.lanes() && position_.overlap(copy) == 0;
      (is_whole && is_plain_sum() ? whole : others).push_back(copy);
    }
    for (std::size_t first = 0; first < whole.size(); first += kMaxCopies)
      add_lanes(std::span(whole).subspan(first, std::min(kMaxCopies, whole.size() - first)));
    for (const Copy copy : others) update_in_loop(copy);
  }

  ProgramBuilder& builder_;
  Position& position_;
  Accessor& accessor_;
  Evaluator& evaluator_;
  const Stage& stage_;
  const Store& store_;
  const Term& term_;
  Type element_;
  ValueId row_bytes_;   ///< From one index to the next.
  ValueId lane_bytes_;  ///< From one lane to the next, at the same index.
};

}  // namespace

void emit_scatter(ProgramBuilder& builder, Position& position, Accessor& accessor,
                  Evaluator& evaluator, const Stage& stage) {
  Scatterer(builder, position, accessor, evaluator, stage).emit();
}

}  // namespace kiln::ir
