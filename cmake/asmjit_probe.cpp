// Uses asmjit as backends/x86 does. A copy that this compiles and links with will serve.

#include <asmjit/x86.h>

using namespace asmjit;

int main() {
  CodeHolder holder;
  x86::Assembler assembler;
  holder.init(Environment::host());
  holder.attach(&assembler);
  assembler.addEncodingOptions(EncodingOptions::kOptimizedAlign);
  assembler.align(AlignMode::kCode, 16);
  const Label label = assembler.newLabel();
  const BaseReg vector = x86::zmm(0);
  x86::Mem memory = x86::ptr(x86::gpq(0), 0, 4);
  memory.setBroadcast(static_cast<x86::Mem::Broadcast>(4));
  const Operand rest[Globals::kMaxOpCount];
  const Error error = assembler._emit(x86::Inst::kIdVaddps, vector, vector, memory, rest);

  String name;
  InstAPI::instIdToString(Arch::kX64, x86::Inst::kIdVaddps, name);
  name.append(DebugUtils::errorAsString(error == kErrorOk ? kErrorOutOfMemory : error));
  return label.isValid() && x86::InstDB::infoById(x86::Inst::kIdVaddps).hasAvx512B32();
}
