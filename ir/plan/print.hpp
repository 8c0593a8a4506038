#pragma once

#include <span>
#include <string>

#include "ir/compile.hpp"
#include "ir/plan/plan.hpp"

namespace kiln::ir {

/// The plan as text, for `kiln dump --emit plan`.
std::string to_string(const Plan& plan, const Request& request);

/// Names the parts of a stage as that text does, for the notes in programs and assembly.
class StageText {
 public:
  StageText(const Plan& plan, const Stage& stage, const Request& request)
      : plan_(plan), stage_(stage), request_(request) {}

  [[nodiscard]] std::string header(const Loop& loop) const;
  [[nodiscard]] std::string step(const Step& step) const;
  [[nodiscard]] std::string feed(TermId reduction) const;
  [[nodiscard]] std::string store(const Store& store) const;
  [[nodiscard]] std::string keep(int id) const;
  [[nodiscard]] std::string prefetch(const Prefetch& prefetch) const;
  [[nodiscard]] std::string dim(DimId id) const;

 private:
  [[nodiscard]] std::string affine(const Affine& affine, std::int64_t unit) const;
  [[nodiscard]] std::string element(BufferId buffer, const Affine& address) const;
  [[nodiscard]] std::string name(TermId id) const;
  [[nodiscard]] std::string definition(const Term& term) const;
  [[nodiscard]] std::string kept(int id) const;

  const Plan& plan_;
  const Stage& stage_;
  const Request& request_;
};

}  // namespace kiln::ir
