#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace piste::state {

struct RowQuery {
  // A larger row is not worth holding before it is needed.
  static constexpr size_t kMostBytes = size_t{32} << 10;

  std::string key;
  std::optional<bool> found;  // Unset until it is answered.
  std::string value;

  void Give(std::string_view row) {
    if (row.size() > kMostBytes) return;
    found = true;
    value = row;
  }
};

// Where the encoded rows are that are not in memory. The calls block, for one thread at a time.
class RowSource {
 public:
  // Gives whether to go on.
  using Visit = absl::FunctionRef<bool(std::string_view key, std::string_view value)>;

  virtual ~RowSource() = default;

  // Gives whether there is such a row. No key is empty.
  virtual absl::StatusOr<bool> Get(std::string_view key, std::string& value) = 0;
  // Many Gets at once. One that fails is left unanswered, for Get to report.
  virtual void Answer(std::span<RowQuery> queries) = 0;
  // Shows the rows from the key `from` on, in the order of their keys' bytes.
  virtual absl::Status Scan(std::string_view from, Visit visit) = 0;
};

}  // namespace piste::state
