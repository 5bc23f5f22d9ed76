#pragma once

#include <string>

namespace piste::host {

std::string HostName();
// 16 hexadecimal digits.
std::string RandomName();

}  // namespace piste::host
