#include "host/memory_limit.h"

#include <absl/strings/str_split.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <optional>
#include <string>
#include <vector>

namespace piste::host {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

constexpr size_t kUnlimited = std::numeric_limits<size_t>::max();

// A version of control groups.
struct Hierarchy {
  const char* file_system;
  // Version 2 has one hierarchy for all controllers, and names none.
  std::string_view controller;
  const char* limit_file;
};
constexpr Hierarchy kHierarchies[] = {{"cgroup2", "", "memory.max"},
                                      {"cgroup", "memory", "memory.limit_in_bytes"}};

bool Lists(const std::string& list, std::string_view item) {
  const Words items = absl::StrSplit(list, ',');
  return std::ranges::find(items, item) != items.end();
}

std::optional<fs::path> OwnGroup(const fs::path& root, const Hierarchy& hierarchy) {
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const Words fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() == 3 && Lists(fields[1], hierarchy.controller)) return fields[2];
  }
  return std::nullopt;
}

struct Mount {
  // In a container, the mount often shows only the container's own group.
  fs::path top_group;
  fs::path folder;
};

std::vector<Mount> Mounts(const fs::path& root, const Hierarchy& hierarchy) {
  std::vector<Mount> found;
  std::ifstream mounts(root / "proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    // ID PARENT DEVICE TOP FOLDER OPTIONS [TAG...] - FILE_SYSTEM SOURCE OPTIONS
    const Words fields = absl::StrSplit(line, ' ');
    if (fields.size() < 10 || fields[fields.size() - 3] != hierarchy.file_system) continue;
    if (hierarchy.controller.empty() || Lists(fields.back(), hierarchy.controller)) {
      found.push_back({fields[3], root / fs::path(fields[4]).relative_path()});
    }
  }
  return found;
}

size_t ReadLimit(const fs::path& file) {
  size_t limit = 0;
  return std::ifstream(file) >> limit ? limit : kUnlimited;  // It may say "max".
}

size_t GroupLimit(const fs::path& root, const Hierarchy& hierarchy) {
  const std::optional<fs::path> group = OwnGroup(root, hierarchy);
  if (!group) return kUnlimited;
  size_t limit = kUnlimited;
  for (auto [top_group, folder] : Mounts(root, hierarchy)) {
    const fs::path below = group->lexically_relative(top_group);
    if (below.empty() || *below.begin() == "..") continue;
    limit = std::min(limit, ReadLimit(folder / hierarchy.limit_file));
    for (const fs::path& step : below) {
      folder /= step;
      limit = std::min(limit, ReadLimit(folder / hierarchy.limit_file));
    }
  }
  return limit;
}

}  // namespace

size_t MemoryLimit(const fs::path& root) {
  size_t limit = static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  for (const Hierarchy& hierarchy : kHierarchies) {
    limit = std::min(limit, GroupLimit(root, hierarchy));
  }
  return limit;
}

}  // namespace piste::host
