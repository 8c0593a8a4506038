#pragma once

#include <cstddef>

namespace kiln::ir {

/// Up to this length, a network in vectors beats the passes of a radix sort.
inline constexpr std::size_t kLongestBitonic = 4096;

/// Sorts `count` unsigned words of 32 bits. `room` has space for `kLongestBitonic` of them. Returns
/// false, with the words as they were, on a processor whose vectors do not suit it.
bool bitonic_sort(void* words, std::size_t count, void* room);

}  // namespace kiln::ir
