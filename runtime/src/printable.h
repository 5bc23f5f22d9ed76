// Users' bytes as text that cannot drive a terminal, forge a line or reorder one.
#pragma once

#include <string>
#include <string_view>

namespace piste {

// Control characters, and bytes that are not UTF-8, become \xNN.
std::string Printable(std::string_view bytes);

// The same JSON value on one line, with the control characters that JSON allows written as \uNNNN.
std::string PrintableJson(std::string_view json);

}  // namespace piste
