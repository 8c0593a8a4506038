// The verifiers run in every compile, where they should find nothing. Here they are given faults.

#include <gmock/gmock.h>

#include <functional>

#include "ir/fuse/fuse.hpp"
#include "ir/plan/verify.hpp"
#include "ir/policy/policy.hpp"
#include "ir/program/verify.hpp"
#include "tests/planner/traced.hpp"

namespace kiln::test {
namespace {

using namespace ir;
using testing::HasSubstr;
using testing::ThrowsMessage;

Traced softmax() { return {"softmax(x)", inputs_from("x=f32:30x400")}; }

TEST(Verifiers, FindFaultsInAPlan) {
  const Traced traced = softmax();
  const Machine machine = avx2_machine();
  Quantities quantities;
  Plan sound =
      fuse(traced.graph, traced.planned_strides, ir::Accuracy::precise, ir::Grain::cpu, quantities);
  Draft draft(sound.stages[0], sound.buffers, machine, quantities);
  schedule_for_machine(draft);
  std::move(draft).finish();
  verify(sound, traced.graph);

  const auto expect = [&](const char* message,
                          const std::function<void(Stage&, std::vector<Loop>&)>& harm) {
    Plan plan = sound;
    harm(plan.stages[0], plan.stages[0].body.inner[0].inner);
    EXPECT_THAT([&] { verify(plan, traced.graph); }, ThrowsMessage<ir::Error>(HasSubstr(message)));
  };
  expect("outside its buffer", [](Stage& stage, auto&) { stage.stores[0].address.constant += 4; });
  expect("exactly once", [](Stage&, auto& passes) { passes.back().stores.clear(); });
  expect("before it is computed", [](Stage&, auto& passes) { passes[0].steps.clear(); });
  expect("before it is filled", [](Stage&, auto& passes) { passes[1].keeps.clear(); });
  expect("lanes within lanes", [](Stage& stage, auto&) { stage.body.inner[0].lanes = true; });
  expect("two orders", [](Stage&, auto& passes) { passes.push_back(Loop(passes[1])); });
}

TEST(Verifiers, FindFaultsInAProgram) {
  const Traced traced = softmax();
  const Machine machine = avx2_machine();
  const Program sound = ir::compile(traced.request(machine)).programs[0];
  const auto expect = [&](const char* message, Opcode victim,
                          const std::function<void(Instruction&)>& harm) {
    Program program = sound;
    harm(*std::ranges::find(program.instructions, victim, &Instruction::opcode));
    EXPECT_THAT([&] { verify(program, machine); }, ThrowsMessage<ir::Error>(HasSubstr(message)));
  };
  expect("wrong kind", Opcode::fma, [](Instruction& fma) { fma.kind = Kind::i32; });
  expect("lacks an operand", Opcode::fma, [](Instruction& fma) { fma.opcode = Opcode::sqrt; });
  expect("never began", Opcode::first_task, [](Instruction& task) { task.opcode = Opcode::end; });
  Program idle = sound;
  const auto store = std::ranges::find(idle.instructions, Opcode::store, &Instruction::opcode);
  idle.instructions[idle.operands_of(*store)[3]].immediate = 0;
  EXPECT_THAT([&] { verify(idle, machine); }, ThrowsMessage<ir::Error>(HasSubstr("no lanes")));

  const Traced logarithm("log(x)", inputs_from("x=f32:400"));
  Program wide = ir::compile(logarithm.request(avx512_machine())).programs[0];
  wide.lanes = 8 * machine.lanes;
  EXPECT_THAT([&] { verify(wide, machine); }, ThrowsMessage<ir::Error>(HasSubstr("many lanes")));
  wide.lanes = machine.lanes;
  EXPECT_THAT([&] { verify(wide, machine); },
              ThrowsMessage<ir::Error>(HasSubstr("lacks an opcode")));
}

}  // namespace
}  // namespace kiln::test
