#pragma once

#include <kiln/jit.hpp>
#include <span>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "jit/compile/signature.hpp"
#include "jit/compile/trace.hpp"

namespace kiln::detail {

/// A traced function, and the script of its first run with each signature. The function may read
/// what changes, so running it again after an eviction could change the kernel's results.
class Recorder {
 public:
  explicit Recorder(TracedFunction function) : function_(std::move(function)) {}

  /// The same graph for a signature, every time. `parameters` are those of the signature.
  Traced trace(const Signature& signature, std::span<const Parameter> parameters) const;

 private:
  const std::string* find(const std::string& key) const;
  /// Returns `script`, or the one that another thread put there first.
  const std::string* remember(std::string key, const std::string& script) const;

  TracedFunction function_;
  // These only grow, under `Lock::cache`.
  mutable std::unordered_set<std::string> scripts_;
  mutable std::unordered_map<std::string, const std::string*> script_of_signature_;
};

}  // namespace kiln::detail
