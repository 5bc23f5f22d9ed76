#pragma once

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "errors.h"

namespace piste::service {

// A key or a name, as it is spelt in an environment variable.
inline std::string InCapitals(std::string_view name) {
  return absl::StrReplaceAll(absl::AsciiStrToUpper(std::string(name)), {{".", "_"}, {"-", "_"}});
}

// A setting that can also be given for one processor, as <key>.<processor>.
template <class Value>
struct PerProcessor {
  struct Own {
    bool IsFor(const std::string& name) const {
      return variable.empty() ? name == processor : InCapitals(name) == InCapitals(processor);
    }

    std::string processor;
    Value value{};
    std::string variable{};  // If one gave it.
  };

  // Gives the value to fill in.
  Value& Add(const std::string& processor) { return own.emplace_back(Own{processor}).value; }

  std::optional<Value> OwnValueOf(const std::string& processor) const {
    std::optional<Value> last;
    for (const Own& given : own) {
      if (given.IsFor(processor)) last = given.value;
    }
    return last;
  }
  Value ValueOf(const std::string& processor, Value fallback) const {
    return OwnValueOf(processor).value_or(for_all.value_or(fallback));
  }

  // Refuses a name that is not among `processors`, which are all of that `kind`.
  absl::Status CheckNames(std::string_view key, std::string_view kind,
                          const std::vector<std::string>& processors) const {
    for (const Own& given : own) {
      if (std::ranges::any_of(processors, [&](const auto& name) { return given.IsFor(name); }))
        continue;
      const std::string setting = fmt::format("the setting {}.{}", key, given.processor);
      return absl::InvalidArgumentError(fmt::format(
          "{} names no {} of this app", given.variable.empty() ? setting : given.variable, kind));
    }
    return absl::OkStatus();
  }

  std::optional<Value> for_all;
  std::vector<Own> own;  // In the order in which they were given.
};

}  // namespace piste::service
