#include "ir/lang/functions.hpp"

#include <algorithm>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "ir/lang/complex.hpp"
#include "ir/lang/definitions.hpp"
#include "ir/lang/refuse.hpp"

namespace kiln::ir::lang {
namespace {

using Parameters = Function::Parameters;

constexpr std::array<Parameters, 3> kOperands = {
    {{{"x"}, 1}, {{"a", "b"}, 2}, {{"a", "b", "c"}, 3}}};
constexpr const Parameters* kUnary = kOperands.data();
constexpr const Parameters* kBinary = &kOperands[1];
constexpr Parameters kWhere = {{"condition", "a", "b"}, 3};
constexpr Parameters kClip = {{"x", "min", "max"}, 1};
constexpr Parameters kLeakyRelu = {{"x", "slope"}, 1};
constexpr Parameters kElu = {{"x", "alpha"}, 1};
constexpr Parameters kIsClose = {{"a", "b", "rtol", "atol", "equal_nan"}, 2};
constexpr Parameters kNanToNum = {{"x", "copy", "nan", "posinf", "neginf"}, 1};
constexpr Parameters kParts = {{"re", "im"}, 2};
constexpr Parameters kConversion = {{"x", "dtype"}, 2};
constexpr Parameters kReduction = {{"x", "axis", "keepdims"}, 1};
constexpr Parameters kMoment = {{"x", "axis", "keepdims", "ddof"}, 1};
constexpr Parameters kAlongAxis = {{"x", "axis"}, 1};
constexpr Parameters kNorm = {{"x", "axis", "eps"}, 1};
constexpr Parameters kTranspose = {{"x", "axes"}, 1, true};
constexpr Parameters kReshape = {{"x", "shape"}, 2, true};
constexpr Parameters kBroadcast = {{"x", "shape"}, 2};
constexpr Parameters kRange = {{"start", "stop", "step"}, 1};
constexpr Parameters kJoin = {{"arrays", "axis"}, 1};
constexpr Parameters kSubscript = {{"x", "index"}, 2};
constexpr Parameters kTake = {{"x", "indices", "axis", "mode"}, 2};
constexpr Parameters kTakeAlong = {{"x", "indices", "axis"}, 2};
constexpr Parameters kSearch = {{"a", "v", "side"}, 2};
constexpr Parameters kInterp = {{"x", "xp", "fp", "left", "right"}, 3};
constexpr Parameters kNewAxes = {{"x", "axis"}, 2};
constexpr Parameters kSwap = {{"x", "axis1", "axis2"}, 3};
constexpr Parameters kMove = {{"x", "source", "destination"}, 3};
constexpr Parameters kRepeat = {{"x", "repeats", "axis"}, 2};
constexpr Parameters kTile = {{"x", "reps"}, 2};
constexpr Parameters kRoll = {{"x", "shift", "axis"}, 2};
constexpr Parameters kDiagonal = {{"x", "offset", "axis1", "axis2"}, 1};
constexpr Parameters kDiff = {{"x", "n", "axis", "prepend", "append"}, 1};
constexpr Parameters kTriangle = {{"x", "k"}, 1};
constexpr Parameters kPad = {{"x", "pad_width", "mode", "constant_values"}, 2};
constexpr Parameters kWindows = {{"x", "window_shape", "axis"}, 2};
constexpr Parameters kVecdot = {{"a", "b", "axis"}, 2};
constexpr Parameters kTensordot = {{"a", "b", "axes"}, 2};
constexpr Parameters kEinsum = {{"subscripts", "operands"}, 2, true};
constexpr Parameters kOfShape = {{"shape", "dtype"}, 1};
constexpr Parameters kFull = {{"shape", "fill_value", "dtype"}, 2};
constexpr Parameters kLike = {{"x", "dtype"}, 1};
constexpr Parameters kFullLike = {{"x", "fill_value", "dtype"}, 2};
constexpr Parameters kEye = {{"N", "M", "k", "dtype"}, 1};
constexpr Parameters kLinspace = {{"start", "stop", "num", "endpoint", "dtype"}, 2};
constexpr Parameters kRandom = {{"seed", "shape", "dtype"}, 2};
constexpr Parameters kRecurrence = {{"a", "b", "axis"}, 2};
constexpr Parameters kScatter = {{"x", "indices", "updates", "axis"}, 3};
constexpr Parameters kBincount = {{"x", "weights", "length"}, 1};
constexpr Parameters kTop = {{"x", "k", "axis"}, 2};
constexpr Parameters kGrad = {{"y", "x", "dy"}, 2};

/// The functions that are more than a row of `KILN_OPS`.
// clang-format off
constexpr auto kComposites = std::to_array<Function>({
    {"absolute",        kUnary,       define::operation,         Op::abs},
    {"rint",            kUnary,       define::operation,         Op::round},
    {"greater",         kBinary,      define::swapped_operation, Op::less},
    {"greater_equal",   kBinary,      define::swapped_operation, Op::less_equal},
    {"positive",        kUnary,       define::positive},
    {"square",          kUnary,       define::square},
    {"power",           kBinary,      define::power},
    {"where",           &kWhere,      define::where},
    {"clip",            &kClip,       define::clip},
    {"relu",            kUnary,       define::relu},
    {"leaky_relu",      &kLeakyRelu,  define::leaky_relu},
    {"elu",             &kElu,        define::elu},
    {"fmod",            kBinary,      define::fmod},
    {"fmin",            kBinary,      define::extreme_number,    Op::minimum},
    {"fmax",            kBinary,      define::extreme_number,    Op::maximum},
    {"nextafter",       kBinary,      define::nextafter},
    {"signbit",         kUnary,       define::signbit},
    {"reciprocal",      kUnary,       define::reciprocal},
    {"deg2rad",         kUnary,       define::deg2rad},
    {"rad2deg",         kUnary,       define::rad2deg},
    {"isclose",         &kIsClose,    define::isclose},
    {"nan_to_num",      &kNanToNum,   define::nan_to_num},
    {"complex",         &kParts,      define::complex},
    {"real",            kUnary,       define::positive},
    {"imag",            kUnary,       define::imag},
    {"conj",            kUnary,       define::positive},
    {"conjugate",       kUnary,       define::positive},
    {"angle",           kUnary,       define::angle},
    {"astype",          &kConversion, define::astype},
    {"bitcast",         &kConversion, define::bitcast},
    {"bitwise_count",   kUnary,       define::bitwise_count},
    {"sum",             &kReduction,  define::total,      {}, Reduction::sum},
    {"prod",            &kReduction,  define::total,      {}, Reduction::prod},
    {"max",             &kReduction,  define::extreme,    {}, Reduction::max},
    {"min",             &kReduction,  define::extreme,    {}, Reduction::min},
    {"argmax",          &kReduction,  define::extreme,    {}, Reduction::argmax},
    {"argmin",          &kReduction,  define::extreme,    {}, Reduction::argmin},
    {"any",             &kReduction,  define::quantifier, {}, Reduction::max},
    {"all",             &kReduction,  define::quantifier, {}, Reduction::min},
    {"mean",            &kReduction,  define::mean},
    {"var",             &kMoment,     define::variance},
    {"std",             &kMoment,     define::deviation},
    {"nansum",          &kReduction,  define::total,      Op::isnan, Reduction::sum},
    {"nanmax",          &kReduction,  define::extreme,    Op::isnan, Reduction::max},
    {"nanmin",          &kReduction,  define::extreme,    Op::isnan, Reduction::min},
    {"nanmean",         &kReduction,  define::mean,       Op::isnan},
    {"nanvar",          &kMoment,     define::variance,   Op::isnan},
    {"nanstd",          &kMoment,     define::deviation,  Op::isnan},
    {"count_nonzero",   &kReduction,  define::count_nonzero},
    {"logsumexp",       &kReduction,  define::logsumexp},
    {"softmax",         &kAlongAxis,  define::softmax},
    {"log_softmax",     &kAlongAxis,  define::log_softmax},
    {"layer_norm",      &kNorm,       define::layer_norm},
    {"rms_norm",        &kNorm,       define::rms_norm},
    {"cumsum",          &kAlongAxis,  define::cumulative, {}, Reduction::sum},
    {"cumprod",         &kAlongAxis,  define::cumulative, {}, Reduction::prod},
    {"cummax",          &kAlongAxis,  define::cumulative, {}, Reduction::max},
    {"cummin",          &kAlongAxis,  define::cumulative, {}, Reduction::min},
    {"linear_scan",     &kRecurrence, define::linear_scan},
    {"scatter",         &kScatter,    define::scatter},
    {"scatter_add",     &kScatter,    define::scatter_add},
    {"bincount",        &kBincount,   define::bincount},
    {"sort",            &kAlongAxis,  define::in_order,   {}, Reduction::min},
    {"argsort",         &kAlongAxis,  define::in_order,   {}, Reduction::argmin},
    {"topk",            &kTop,        define::in_order,   {}, Reduction::max},
    {"argtopk",         &kTop,        define::in_order,   {}, Reduction::argmax},
    {"median",          &kReduction,  define::median},
    {"transpose",       &kTranspose,  define::transpose},
    {"reshape",         &kReshape,    define::reshape},
    {"flip",            &kAlongAxis,  define::flip},
    {"broadcast_to",    &kBroadcast,  define::broadcast_to},
    {"arange",          &kRange,      define::arange},
    {"concatenate",     &kJoin,       define::concatenate},
    {"stack",           &kJoin,       define::stack},
    {"getitem",         &kSubscript,  define::getitem},
    {"take",            &kTake,       define::take},
    {"take_along_axis", &kTakeAlong,  define::take_along_axis},
    {"searchsorted",    &kSearch,     define::searchsorted},
    {"interp",          &kInterp,     define::interp},
    {"squeeze",         &kAlongAxis,  define::squeeze},
    {"expand_dims",     &kNewAxes,    define::expand_dims},
    {"swapaxes",        &kSwap,       define::swapaxes},
    {"moveaxis",        &kMove,       define::moveaxis},
    {"ravel",           kUnary,       define::ravel},
    {"repeat",          &kRepeat,     define::repeat},
    {"tile",            &kTile,       define::tile},
    {"roll",            &kRoll,       define::roll},
    {"diagonal",        &kDiagonal,   define::diagonal},
    {"diff",            &kDiff,       define::diff},
    {"tril",            &kTriangle,   define::tril},
    {"triu",            &kTriangle,   define::triu},
    {"pad",             &kPad,        define::pad},
    {"sliding_window_view", &kWindows,    define::sliding_window_view},
    {"matmul",          kBinary,      define::matmul},
    {"dot",             kBinary,      define::dot},
    {"vecdot",          &kVecdot,     define::vecdot},
    {"outer",           kBinary,      define::outer},
    {"tensordot",       &kTensordot,  define::tensordot},
    {"einsum",          &kEinsum,     define::einsum},
    {"view",            &kConversion, define::view},
    {"zeros",           &kOfShape,    define::zeros},
    {"ones",            &kOfShape,    define::ones},
    {"full",            &kFull,       define::full},
    {"zeros_like",      &kLike,       define::zeros_like},
    {"ones_like",       &kLike,       define::ones_like},
    {"full_like",       &kFullLike,   define::full_like},
    {"eye",             &kEye,        define::eye},
    {"linspace",        &kLinspace,   define::linspace},
    {"random_bits",     &kRandom,     define::random_bits},
    {"random_uniform",  &kRandom,     define::random_uniform},
    {"random_normal",   &kRandom,     define::random_normal},
    {"grad",            &kGrad,       define::grad},
    {"stop_gradient",   kUnary,       define::stop_gradient},
});
// clang-format on

constexpr bool is_plain(const OpInfo& op) {
  return op.domain != Domain::special &&
         std::ranges::find(kComposites, op.name, &Function::name) == kComposites.end();
}

constexpr auto kFunctions = [] {
  std::array<Function, kComposites.size() + std::ranges::count_if(kOps, is_plain)> table;
  auto* next = std::ranges::copy(kComposites, table.begin()).out;
  for (std::size_t op = 0; op < kOps.size(); ++op) {
    if (!is_plain(kOps[op])) continue;
    *next++ = {kOps[op].name, &kOperands[static_cast<std::size_t>(kOps[op].arity - 1)],
               define::operation, static_cast<Op>(op)};
  }
  std::ranges::sort(table, {}, &Function::name);
  return table;
}();

constexpr auto kNames = [] {
  std::array<std::string_view, kFunctions.size()> names;
  std::ranges::transform(kFunctions, names.begin(), &Function::name);
  return names;
}();

/// The fewest insertions, deletions and replacements that turn `a` into `b`.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t at = 1; at < row.size(); ++at) {
      const std::size_t replaced = diagonal + (letter == b[at - 1] ? 0 : 1);
      diagonal = std::exchange(row[at], std::min({replaced, row[at] + 1, row[at - 1] + 1}));
    }
  }
  return row.back();
}

/// Ties go to the name that starts most like it: "pow" is nearer to "power" than to "cos".
std::string_view nearest_name(std::string_view name) {
  return std::ranges::min(kNames, {}, [&](std::string_view known) {
    const auto shared = std::ranges::mismatch(name, known).in1 - name.begin();
    return std::pair(edit_distance(name, known), -shared);
  });
}

std::size_t parameter_count(const Function& function) {
  const auto& names = function.parameters->names;
  return static_cast<std::size_t>(std::ranges::find(names, "") - names.begin());
}

std::string signature(const Function& function) {
  std::string list;
  for (std::size_t at = 0; at < parameter_count(function); ++at) {
    list += fmt::format("{}{}{}", at == 0 ? "" : ", ", function.parameters->names[at],
                        at < function.parameters->required ? "" : "=");
  }
  return fmt::format("{}({})", function.name, list);
}

}  // namespace

std::span<const Function> functions() { return kFunctions; }
std::span<const std::string_view> function_names() { return kNames; }

const Function& find_function(std::string_view name) {
  const auto* found = std::ranges::lower_bound(kFunctions, name, {}, &Function::name);
  if (found != kFunctions.end() && found->name == name) return *found;
  refuse(Error::Kind::syntax, "unknown function '{:.64}'; the nearest name is '{}'", name,
         nearest_name(name.substr(0, 64)));
}

std::size_t find_parameter(const Function& function, std::string_view keyword) {
  for (std::size_t at = 0; at < parameter_count(function); ++at) {
    if (function.parameters->names[at] == keyword) return at;
  }
  refuse(Error::Kind::type, "{} has no argument '{:.64}'", signature(function), keyword);
}

void check_arguments(const Function& function, std::size_t positional,
                     std::span<const std::size_t> named) {
  const Parameters& parameters = *function.parameters;
  const std::size_t count = parameter_count(function);
  if (positional > count && !parameters.spread) {
    const bool is_reduction = function.name == "max" || function.name == "min";
    refuse(Error::Kind::type, "{} takes at most {} argument{}, not {}{}", signature(function),
           count, count == 1 ? "" : "s", positional,
           is_reduction ? "; see maximum and minimum" : "");
  }
  for (std::size_t at = 0; at < count; ++at) {
    const auto given = std::ranges::count(named, at) + (at < positional ? 1 : 0);
    if (given > 1 || (given == 0 && at < parameters.required)) {
      refuse(Error::Kind::type, "{} {} the argument '{}'", signature(function),
             given == 0 ? "needs" : "has two values for", parameters.names[at]);
    }
  }
}

Object invoke(Tracer& tracer, const Function& function, std::span<const Object> arguments,
              std::span<const std::size_t> named) {
  Call call{tracer, function};
  const std::size_t count = parameter_count(function);
  const std::span positional = arguments.first(arguments.size() - named.size());
  std::copy_n(positional.begin(), std::min(count, positional.size()), call.arguments.begin());
  if (positional.size() > count) {
    call.arguments[count - 1] = tracer.sequence(Object::Kind::tuple, positional.subspan(count - 1));
  }
  for (std::size_t at = 0; at < named.size(); ++at) {
    call.arguments[named[at]] = arguments[positional.size() + at];
  }
  const auto is_complex = [&](const Object& each) { return involves_complex(tracer, each); };
  return std::ranges::any_of(call.arguments, is_complex) ? call_with_complex(call)
                                                         : function.define(call);
}

}  // namespace kiln::ir::lang
