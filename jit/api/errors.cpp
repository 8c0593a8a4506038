#include "jit/api/errors.hpp"

#include <kiln/view.hpp>

namespace kiln::detail {
namespace {

// Made in advance: a copy of an exception shares its message.
const Error out_of_memory(Error::Kind::memory, "out of memory");

}  // namespace

void throw_out_of_memory() { throw Error(out_of_memory); }

void refuse(Error::Kind kind, const char* message) { throw Error(kind, message); }

}  // namespace kiln::detail
