#pragma once

// The language, computed one element at a time in `long double`. It shares no code with the
// compiler, and reads only as much of the syntax as the tests write.

#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "tests/support/tensor.hpp"

namespace kiln::test {

/// The oracle's answer to a kernel that the language does not allow.
class Invalid : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

enum class Precision : std::uint8_t {
  exact,  ///< Each operation rounds to its type, which gives the very bits of exact operations.
  wide,   ///< Nothing rounds but `astype`: for kernels that approximate, or sum in their own order.
};

class Oracle {
 public:
  struct Value {
    enum class Kind : std::uint8_t { none, tensor, type, tuple, slice, ellipsis, word };
    Kind kind = Kind::none;
    Tensor tensor = {};  ///< Also holds the type.
    std::vector<Value> items = {};
    std::string word = {};
  };
  using Keywords = std::map<std::string, Value>;

  explicit Oracle(Precision precision) : precision_(precision) {}

  void define(const std::string& name, const Tensor& tensor);
  [[nodiscard]] const Tensor& variable(const std::string& name) const;
  /// Runs statements, and gives the results of the last; an assignment has none. They are rounded
  /// to their types, unless the precision is wide.
  std::vector<Tensor> run(std::string_view text);

 private:
  // oracle_text.cpp
  bool accept(std::string_view symbol);
  std::string word();
  Value expression(int level = 0);
  Value operand();
  Value atom();
  Value sequence(std::string_view closing, bool always_tuple);
  Value call_with(const std::string& name, std::vector<Value> arguments);

  // oracle_maps.cpp
  /// The implicit conversion.
  [[nodiscard]] Tensor as(const Tensor& x, DType type) const;
  /// Rounds the result of an operation, if the precision is exact.
  [[nodiscard]] Real settle(Real value, DType type) const;
  [[nodiscard]] Tensor map(const std::string& name, const std::vector<Tensor>& operands) const;

  // oracle_functions.cpp
  Value call(const std::string& name, const std::vector<Value>& arguments,
             const Keywords& keywords);
  [[nodiscard]] Tensor reduce(const std::string& name, const Tensor& x, const Value& axis,
                              bool keepdims) const;
  [[nodiscard]] Tensor concatenate(const Value& parts, std::int64_t axis, bool new_axis) const;
  [[nodiscard]] Tensor where(const Tensor& condition, const Tensor& a, const Tensor& b) const;

  // oracle_serial.cpp
  /// Nothing for a name that is no scan, scatter or sort. All their arguments come by position.
  [[nodiscard]] std::optional<Tensor> serial(const std::string& name,
                                             const std::vector<Value>& arguments) const;
  [[nodiscard]] Tensor scan(const std::string& combine, const Tensor& x, const Tensor* factors,
                            std::int64_t axis) const;
  [[nodiscard]] Tensor scatter(bool adds, const Tensor& x, const Tensor& indices,
                               const Tensor& updates, std::int64_t axis) const;
  [[nodiscard]] Tensor median(const Tensor& x, std::int64_t axis) const;

  Precision precision_;
  std::map<std::string, Value> variables_;
  std::string_view rest_;
};

// oracle_maps.cpp
DType common_type(const std::vector<Tensor>& operands);
DType float_type(DType type);
/// The type of a sum or a product.
DType total_type(DType type);
Tensor cast(const Tensor& x, DType type);

// oracle_views.cpp
std::size_t axis_of(std::int64_t axis, std::size_t rank);
std::int64_t integer_of(const Oracle::Value& value);
Ints integers_of(const Oracle::Value& value);
Ints broadcast_shape(const Ints& a, const Ints& b);
Tensor broadcast_to(const Tensor& x, const Ints& shape);
Tensor transpose(const Tensor& x, const Ints& axes);
Tensor reshape(const Tensor& x, Ints shape);
Tensor flip(const Tensor& x, const Ints& axes);
Tensor subscript(const Tensor& x, const Oracle::Value& index);
Tensor take(const Tensor& x, const Tensor& indices, std::int64_t axis);
Tensor take_along_axis(const Tensor& x, const Tensor& indices, std::int64_t axis);

// oracle_windows.cpp
/// Nothing for a name that is none of its functions. Their arguments come by position.
std::optional<Tensor> rearrange(const std::string& name,
                                const std::vector<Oracle::Value>& arguments);

}  // namespace kiln::test
