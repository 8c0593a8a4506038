#include "jit/compile/recorder.hpp"

#include <utility>

#include "jit/compile/script.hpp"
#include "jit/os/locks.hpp"

namespace kiln::detail {

Traced Recorder::trace(const Signature& signature, std::span<const Parameter> parameters) const {
  std::string key;
  for (const std::int64_t word : signature.key(0)) append_compactly(word, key);
  if (const std::string* known = find(key)) return replay(*known, parameters);

  // Even the first graph comes from the script, so that it has nothing that later ones would lack.
  const std::string script = record(function_, parameters);
  Traced traced = replay(script, parameters);
  const std::string& first = *remember(std::move(key), script);
  if (first != script) return replay(first, parameters);
  return traced;
}

const std::string* Recorder::find(const std::string& key) const {
  const auto lock = hold(Lock::cache);
  const auto found = script_of_signature_.find(key);
  return found != script_of_signature_.end() ? found->second : nullptr;
}

const std::string* Recorder::remember(std::string key, const std::string& script) const {
  const auto lock = hold(Lock::cache);
  const std::string* shared = &*scripts_.insert(script).first;
  return script_of_signature_.try_emplace(std::move(key), shared).first->second;
}

}  // namespace kiln::detail
