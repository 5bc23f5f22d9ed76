#include "postgres.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/time/clock.h>
#include <poll.h>

#include <array>
#include <set>

namespace {

using Result = std::unique_ptr<PGresult, void (*)(PGresult*)>;

std::string Describe(const char* message) {
  return absl::StrCat("PostgreSQL: ", absl::StripTrailingAsciiWhitespace(message));
}

absl::Status StatusOf(const PGresult* result) {
  const ExecStatusType status = PQresultStatus(result);
  if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK) return absl::OkStatus();
  // The classes of lost connections, deadlocks, full disks and shutdowns. A replica is read-only.
  static const std::set<std::string> passing{"08", "25", "40", "53", "57"};
  const char* state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
  if (state == nullptr) return absl::UnavailableError(Describe(PQresultErrorMessage(result)));
  return {passing.contains({state, 2}) ? absl::StatusCode::kUnavailable
                                       : absl::StatusCode::kFailedPrecondition,
          Describe(PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY))};
}

Postgres::Rows RowsOf(const PGresult* result) {
  Postgres::Rows rows(PQntuples(result));
  for (int row = 0; row < PQntuples(result); ++row) {
    for (int field = 0; field < PQnfields(result); ++field)
      rows[row].emplace_back(PQgetvalue(result, row, field));
  }
  return rows;
}

}  // namespace

absl::Status Postgres::Connect() {
  const std::string seconds =
      absl::StrCat(absl::ToInt64Seconds(absl::Ceil(timeout_, absl::Seconds(1))));
  const std::array<const char*, 2> keys{"connect_timeout"};
  const std::array<const char*, 2> values{seconds.c_str()};
  connection_.reset(PQconnectdbParams(keys.data(), values.data(), 0));
  if (PQstatus(connection_.get()) != CONNECTION_OK) return Broken();
  return PQsetnonblocking(connection_.get(), 1) == 0 ? absl::OkStatus() : Broken();
}

absl::StatusOr<Postgres::Rows> Postgres::Query(const char* sql,
                                               const std::vector<std::string>& parameters) {
  std::vector<const char*> values;
  values.reserve(parameters.size());
  for (const std::string& parameter : parameters) values.push_back(parameter.c_str());
  if (PQsendQueryParams(connection_.get(), sql, static_cast<int>(values.size()), nullptr,
                        values.data(), nullptr, nullptr, 0) == 0) {
    return Broken();
  }
  // The commit may yet fail after the rows have come, so all results count.
  Rows rows;
  for (const absl::Time deadline = absl::Now() + timeout_;;) {
    if (absl::Status arrived = AwaitResult(deadline); !arrived.ok()) return arrived;
    const Result result(PQgetResult(connection_.get()), PQclear);
    if (result == nullptr) return rows;
    if (absl::Status status = StatusOf(result.get()); !status.ok()) return status;
    rows = RowsOf(result.get());
  }
}

absl::Status Postgres::AwaitResult(absl::Time deadline) {
  while (PQisBusy(connection_.get()) != 0) {
    const int unsent = PQflush(connection_.get());
    if (unsent < 0) return Broken();
    const int left_ms = static_cast<int>(absl::ToInt64Milliseconds(deadline - absl::Now()));
    if (left_ms <= 0) return absl::DeadlineExceededError("PostgreSQL does not answer");
    pollfd socket{PQsocket(connection_.get()), POLLIN};
    if (unsent > 0) socket.events |= POLLOUT;
    poll(&socket, 1, left_ms);
    if (PQconsumeInput(connection_.get()) == 0) return Broken();
  }
  return absl::OkStatus();
}

absl::Status Postgres::Broken() const {
  return absl::UnavailableError(Describe(PQerrorMessage(connection_.get())));
}
