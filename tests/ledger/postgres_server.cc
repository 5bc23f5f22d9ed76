#include "postgres_server.h"

#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <vector>

#include "support/await.h"

namespace piste::real {
namespace {

// Any of them could lead to somebody's real database.
void ClearLibpqVariables() {
  std::vector<std::string> names;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string_view entry = *variable;
    if (entry.starts_with("PG")) names.emplace_back(entry.substr(0, entry.find('=')));
  }
  for (const std::string& name : names) unsetenv(name.c_str());
}

}  // namespace

// Not under TMPDIR, as a socket's path must be short, and the server may run as another user.
PostgresServer::PostgresServer() : folder_("/tmp/piste-postgres-XXXXXX") {
  if (mkdtemp(folder_.data()) == nullptr) throw std::runtime_error("cannot make " + folder_);
  ClearLibpqVariables();
  setenv("PGHOST", folder_.c_str(), 1);
  setenv("PGUSER", "postgres", 1);
  Start();
  CreateTables();
}

PostgresServer::~PostgresServer() {
  if (process_) Crash();
  std::filesystem::remove_all(folder_);
}

void PostgresServer::Start() {
  process_.emplace(std::vector<std::string>{POSTGRES_PROGRAM, folder_});
  process_->AwaitOutput("ready to accept connections");
}

void PostgresServer::Crash() {
  process_->End(SIGQUIT);
  process_.reset();
}

void PostgresServer::CreateTables() {
  std::ifstream schema(LEDGER_SCHEMA);
  for (std::string statement; std::getline(schema >> std::ws, statement, ';');) Query(statement);
}

Postgres PostgresServer::Connect() {
  Postgres connection(absl::FromChrono(kLongestWait));
  Must(connection.Connect());
  return connection;
}

Postgres::Rows PostgresServer::Query(const std::string& sql) {
  return Must(Connect().Query(sql.c_str()));
}

}  // namespace piste::real
