#pragma once

#include <kiln/types.hpp>
#include <new>

#include "ir/error.hpp"
#include "jit/api/enums.hpp"

namespace kiln::detail {

/// Needs no memory of its own.
[[noreturn]] void throw_out_of_memory();

/// Runs the body of a public function, so that kiln's failures all leave it as `kiln::Error`.
template <class Body>
auto with_public_errors(const Body& body) {
  try {
    return body();
  } catch (const ir::Error& error) {
    throw Error(to_public(error.kind()), error.what());
  } catch (const std::bad_alloc&) {
    throw_out_of_memory();
  }
}

}  // namespace kiln::detail
