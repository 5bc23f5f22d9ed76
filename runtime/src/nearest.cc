#include "nearest.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include <algorithm>
#include <vector>

namespace piste {
namespace {

constexpr size_t kMostSlips = 3;
constexpr size_t kLettersForASlip = 4;

std::string Folded(std::string_view name) {
  return absl::StrReplaceAll(absl::AsciiStrToLower(std::string(name)), {{".", "_"}, {"-", "_"}});
}

size_t CountSlips(const std::string& a, const std::string& b) {
  std::vector slips(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      size_t& least = slips[i][j] = i + j;
      if (i == 0 || j == 0) continue;
      least = std::min({slips[i - 1][j] + 1, slips[i][j - 1] + 1,
                        slips[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        least = std::min(least, slips[i - 2][j - 2] + 1);
    }
  }
  return slips.back().back();
}

}  // namespace

std::optional<std::string> Misspelt(std::string_view typed, std::span<const std::string> names) {
  size_t fewest = std::clamp<size_t>(typed.size() / kLettersForASlip, 1, kMostSlips) + 1;
  std::optional<std::string> nearest;
  for (const std::string& name : names) {
    if (typed.size() > name.size() + kMostSlips) continue;
    if (const size_t slips = CountSlips(Folded(typed), Folded(name)); slips < fewest) {
      fewest = slips;
      nearest = name;
    }
  }
  return nearest;
}

std::string Suggestion(std::string_view typed, std::span<const std::string> names) {
  std::optional<std::string> meant = Misspelt(typed, names);
  const auto whole = std::ranges::find_if(names, [part = Folded(typed)](const std::string& name) {
    return part.size() >= 3 && absl::StrContains(Folded(name), part);
  });
  if (!meant && whole != names.end()) meant = *whole;
  return meant ? fmt::format(" Did you mean \"{}\"?", *meant) : "";
}

}  // namespace piste
