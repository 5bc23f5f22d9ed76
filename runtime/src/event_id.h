#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace piste {

// A UUID that is the same for the same parts, in any process.
std::string DerivedEventId(std::initializer_list<std::string_view> parts);

}  // namespace piste
