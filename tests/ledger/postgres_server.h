#pragma once

#include <optional>
#include <string>

#include "ledger/postgres.h"
#include "support/child.h"

namespace piste::real {

// A private server with the ledger's tables. libpq's variables name it, here and in children.
class PostgresServer {
 public:
  PostgresServer();
  PostgresServer(const PostgresServer&) = delete;
  PostgresServer& operator=(const PostgresServer&) = delete;
  ~PostgresServer();

  void Start();
  // With no checkpoint and no word to its clients.
  void Crash();

  static void CreateTables();
  static Postgres Connect();
  // On a connection of its own. Failures throw.
  static Postgres::Rows Query(const std::string& sql);

 private:
  std::string folder_;
  std::optional<Child> process_;
};

}  // namespace piste::real
