#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "admin/connection.h"
#include "piste_journal.pb.h"

namespace piste::command {

// Rows of one partition as of one checkpoint. Its memory is that of the wanted rows that live.
class Snapshot {
 public:
  using Wanted = absl::FunctionRef<bool(std::string_view state, std::string_view key)>;
  using Visit =
      absl::FunctionRef<void(const stored::State&, std::string_view key, std::string_view bytes)>;

  static absl::StatusOr<Snapshot> Read(admin::Connection& app, const engine::PartitionId& partition,
                                       Wanted wanted);

  // In order of state, and then of key.
  absl::Status ForEach(Visit visit) const;

 private:
  static constexpr int64_t kWhole = -1;

  struct Place {
    std::string state;
    std::string key;
    int64_t piece;

    auto operator<=>(const Place&) const = default;
  };

  stored::Position position_;
  std::map<Place, std::string> records_;
};

}  // namespace piste::command
