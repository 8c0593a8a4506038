#pragma once

#include <vector>

#include "ir/lower/look_ups.hpp"
#include "ir/lower/position.hpp"
#include "ir/plan/plan.hpp"
#include "ir/program/builder.hpp"

namespace kiln::ir {

/// Emits the loads and stores of a stage, each in the form that its pattern allows.
class Accessor {
 public:
  Accessor(ProgramBuilder& builder, Position& position, const Plan& plan, const Stage& stage)
      : builder_(builder),
        position_(position),
        plan_(plan),
        stage_(stage),
        look_ups_(builder, position, stage) {}

  /// `offset` is the value of the term's operand, if it has one.
  ValueId load(const Term& term, Copy copy, ValueId offset);
  LookUps& look_ups() { return look_ups_; }

  ValueId read(const Keep& keep, Copy copy);
  void write(const Keep& keep, Copy copy, ValueId value);

  /// What the store's own address holds now, in `buffer`.
  ValueId read(const Store& store, BufferId buffer, Copy copy);
  /// Holds the store back until `flush`.
  void write(const Store& store, BufferId buffer, Copy copy, ValueId value);
  /// Emits the stores held back; the strided ones only if `all`, since neighbours may yet come
  /// with which they form a tile.
  void flush(bool all);

  /// Adds the values of the stores that are `held`, which every block must carry.
  void list_held(std::vector<ValueId*>& state);
  /// Writes them to memory, as the task ends.
  void release_held();

  /// For all the copies of a turn, each cache line once.
  void prefetch(const Prefetch& prefetch);

  /// A value as memory holds it: a bool becomes a byte.
  ValueId to_memory(ValueId value, Type type);

 private:
  struct Place {
    Type element;
    Address address;
    ValueId stride;
    ValueId count;

    friend bool operator==(const Place&, const Place&) = default;
  };
  struct Pending {
    Place place;
    ValueId value;
    bool streams;
  };

  Place locate(Type element, ValueId base, const Affine& affine, Copy copy);
  Place locate(const Keep& keep, Copy copy);
  ValueId load(const Place& place, Memory memory);
  void store(const Pending& pending);
  void flush_strided();
  ValueId from_memory(ValueId value, Type type);
  [[nodiscard]] bool is_whole(const Place& place) const;
  /// The most columns that a tile of stores with this stride could have.
  [[nodiscard]] std::int64_t room_for_columns(const Place& place) const;

  ProgramBuilder& builder_;
  Position& position_;
  const Plan& plan_;
  const Stage& stage_;
  LookUps look_ups_;
  std::vector<Pending> plain_;
  std::vector<Pending> strided_;
  std::vector<Pending> held_;
};

}  // namespace kiln::ir
