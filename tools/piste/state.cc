// piste state get and dump
#include <absl/strings/escaping.h>
#include <absl/strings/str_join.h>

#include <memory>
#include <set>

#include <piste/internal/fixed_windows.h>

#include "admin/journal.h"
#include "errors.h"
#include "frame/command.h"
#include "rows/row_printer.h"
#include "rows/snapshot.h"
#include "servers.h"

namespace piste::command {
namespace {

struct Query {
  void DeclareOptions(Syntax& syntax) {
    syntax.Optional("--processor NAME", &processor, "Look only in this one");
    syntax.Optional("--partition N", &partition, "Look only in this one");
    protos.Declare(syntax);
  }

  std::string app;
  std::optional<std::string> processor;
  std::optional<int64_t> partition;
  std::optional<std::string> state;
  std::optional<std::string> key;
  bool needs_key = false;  // Unless the state is a Value.
  ProtoFiles protos;
};

class Search {
 public:
  Search(admin::Connection& app, const Query& query, Console& console)
      : app_(app), query_(query), console_(console), printer_(console, query.protos) {}

  // Gives how many rows it has printed.
  absl::StatusOr<int64_t> Run() {
    PISTE_ASSIGN_OR_RETURN(const std::vector<engine::PartitionId> partitions, Partitions());
    for (const engine::PartitionId& partition : partitions) {
      PISTE_RETURN_IF_ERROR(LookIn(partition));
      PISTE_RETURN_IF_ERROR(console_.Flush());
    }
    if (!query_.state || names_.empty() || names_.contains(*query_.state))
      return printer_.printed();
    return absl::NotFoundError(fmt::format("there is no state \"{}\". There is: {}", *query_.state,
                                           absl::StrJoin(names_, ", ")));
  }

 private:
  absl::StatusOr<std::vector<engine::PartitionId>> Partitions() const {
    if (query_.processor) PISTE_RETURN_IF_ERROR(app_.ChooseProcessor(*query_.processor).status());
    std::vector<engine::PartitionId> partitions;
    for (const auto& [name, count] : app_.processors()) {
      for (int32_t number = 0; number < count; ++number) {
        if (query_.processor.value_or(name) == name && query_.partition.value_or(number) == number)
          partitions.push_back({name, number});
      }
    }
    if (!partitions.empty() || !query_.partition) return partitions;
    return absl::NotFoundError(fmt::format("there is no partition {}", *query_.partition));
  }

  absl::Status LookIn(const engine::PartitionId& partition) {
    PISTE_ASSIGN_OR_RETURN(const stored::Position position, admin::ReadPosition(app_, partition));
    for (const stored::State& state : position.states()) names_.insert(state.name());
    size_t span_bytes = 0;
    if (query_.state) {
      const stored::State* state = admin::FindState(position, *query_.state);
      if (state == nullptr) return absl::OkStatus();
      if (query_.needs_key && !query_.key && state->kind() != stored::State::VALUE)
        return Misuse("a KEY is needed. `piste state dump` prints every row");
      if (state->kind() == stored::State::WINDOWS) span_bytes = internal::Span::kBytes;
    }
    const auto wanted = [&](std::string_view state, std::string_view key) {
      return (!query_.state || state == *query_.state) &&
             (!query_.key || key.substr(0, key.size() - span_bytes) == *query_.key);
    };
    return Within(partition.ToString(), Print(partition, wanted));
  }

  absl::Status Print(const engine::PartitionId& partition, Snapshot::Wanted wanted) {
    const auto progress = std::make_shared<Progress>(console_, "reading " + partition.ToString());
    app_.on_progress = [progress](const std::string&, int64_t done, int64_t total) {
      progress->Show(done, total);
    };
    PISTE_ASSIGN_OR_RETURN(const Snapshot snapshot, Snapshot::Read(app_, partition, wanted));
    return snapshot.ForEach(
        [&](const stored::State& state, std::string_view key, std::string_view bytes) {
          printer_.Print(partition, state, key, bytes);
        });
  }

  admin::Connection& app_;
  const Query& query_;
  Console& console_;
  RowPrinter printer_;
  std::set<std::string> names_;
};

absl::StatusOr<int64_t> PrintRows(Query& query, const service::Settings& settings,
                                  Console& console) {
  PISTE_RETURN_IF_ERROR(query.protos.Load());
  PISTE_ASSIGN_OR_RETURN(const auto servers, OpenServers(settings, console));
  PISTE_ASSIGN_OR_RETURN(const auto app, admin::Connection::Open(*servers, query.app));
  return Search(*app, query, console).Run();
}

class Get final : public Command {
 public:
  void Declare(Syntax& syntax) override {
    syntax.Required("APP", &query_.app, "The app's name");
    syntax.Required("STATE", &query_.state, "The name of a Table, a Value, Timers or Windows");
    syntax.Optional("KEY", &query_.key, "A Value has none");
    syntax.Optional("--base64", &base64_, "KEY is in base64");
    query_.DeclareOptions(syntax);
  }

  absl::Status Run(const service::Settings& settings, Console& console) override {
    query_.needs_key = true;
    if (base64_ && query_.key && !absl::Base64Unescape(std::string(*query_.key), &*query_.key))
      return Misuse("KEY is not base64");
    PISTE_ASSIGN_OR_RETURN(const int64_t rows, PrintRows(query_, settings, console));
    if (rows > 0) return absl::OkStatus();
    return absl::NotFoundError(fmt::format("\"{}\" has no such row committed", *query_.state));
  }

 private:
  Query query_;
  bool base64_ = false;
};

class Dump final : public Command {
 public:
  void Declare(Syntax& syntax) override {
    syntax.Required("APP", &query_.app, "The app's name");
    syntax.Optional("STATE", &query_.state, "Print only the state of this name");
    query_.DeclareOptions(syntax);
  }

  absl::Status Run(const service::Settings& settings, Console& console) override {
    PISTE_ASSIGN_OR_RETURN(const int64_t rows, PrintRows(query_, settings, console));
    if (rows == 0) console.Note("No row is committed.");
    return absl::OkStatus();
  }

 private:
  Query query_;
};

const Group kState("state", "Read an app's committed state from its journal");
const Subcommand<Get> kGet("state get", "Print the rows of one key");
const Subcommand<Dump> kDump("state dump", "Print every row");

}  // namespace
}  // namespace piste::command
