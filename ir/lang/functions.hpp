#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "ir/lang/call.hpp"

namespace kiln::ir::lang {

/// Every function of the language, by name. Text, C++ and Python all go through this table.
std::span<const Function> functions();
std::span<const std::string_view> function_names();

/// Refuses an unknown name, and offers the nearest known one.
const Function& find_function(std::string_view name);

/// Which parameter a keyword names.
std::size_t find_parameter(const Function& function, std::string_view keyword);

/// Refuses a call that has too many arguments, lacks one or gives one twice. `named` has the
/// parameter of each keyword argument.
void check_arguments(const Function& function, std::size_t positional,
                     std::span<const std::size_t> named);

/// Calls a function with arguments that have been checked: the positional ones, then the named.
Object invoke(Tracer& tracer, const Function& function, std::span<const Object> arguments,
              std::span<const std::size_t> named = {});

}  // namespace kiln::ir::lang
