// Guessing which name was meant.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace piste {

// The name that `typed` could be a slip of the fingers for: a few letters are missing, extra, wrong
// or swapped. Case does not count, nor which of ".", "_" and "-" parts the words.
std::optional<std::string> Misspelt(std::string_view typed, std::span<const std::string> names);

// ` Did you mean "NAME"?` for such a name, or else for one that holds `typed`, or else nothing.
std::string Suggestion(std::string_view typed, std::span<const std::string> names);

}  // namespace piste
