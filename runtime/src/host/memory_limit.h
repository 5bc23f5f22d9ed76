#pragma once

#include <cstddef>
#include <filesystem>

namespace piste::host {

// The bytes that this process may use: the least of the physical memory and the limits of its
// control group and that group's ancestors, in version 1 or 2. `root` holds proc and sys.
size_t MemoryLimit(const std::filesystem::path& root = "/");

}  // namespace piste::host
