#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <string>
#include <string_view>

namespace piste::state {

// Where the encoded rows are that are not in memory. The calls block, for one thread at a time.
class RowSource {
 public:
  // Gives whether to go on.
  using Visit = absl::FunctionRef<bool(std::string_view key, std::string_view value)>;

  virtual ~RowSource() = default;

  // Gives whether there is such a row. No key is empty.
  virtual absl::StatusOr<bool> Get(std::string_view key, std::string& value) = 0;
  // Shows the rows from the key `from` on, in the order of their keys' bytes.
  virtual absl::Status Scan(std::string_view from, Visit visit) = 0;
};

}  // namespace piste::state
