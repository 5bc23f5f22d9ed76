#pragma once

#include <string>

namespace piste::host {

std::string HostName();
// 16 hexadecimal digits.
std::string RandomName();
// One that nobody has used or will use.
std::string UniqueId();

}  // namespace piste::host
