#pragma once

#include <absl/status/statusor.h>
#include <absl/time/time.h>
#include <libpq-fe.h>

#include <memory>
#include <string>
#include <vector>

// One connection to the server that PGHOST, PGUSER and libpq's other variables name. Errors that
// may pass are Unavailable or DeadlineExceeded, which piste retries.
class Postgres {
 public:
  using Rows = std::vector<std::vector<std::string>>;

  // No call waits longer than `timeout`, as it holds up the other partitions of its thread.
  explicit Postgres(absl::Duration timeout) : timeout_(timeout) {}

  absl::Status Connect();
  // One statement. Parameters and results are in text form.
  absl::StatusOr<Rows> Query(const char* sql, const std::vector<std::string>& parameters = {});

 private:
  absl::Status AwaitResult(absl::Time deadline);
  absl::Status Broken() const;

  absl::Duration timeout_;
  std::unique_ptr<PGconn, void (*)(PGconn*)> connection_{nullptr, PQfinish};
};
