// piste state get and dump
#include <absl/strings/escaping.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <set>

#include <piste/internal/fixed_windows.h>

#include "admin/journal.h"
#include "app_command.h"
#include "errors.h"
#include "rows/row_printer.h"
#include "rows/snapshot.h"

namespace piste::command {
namespace {

class StateCommand : public AppCommand {
 protected:
  void DeclareOwn(Syntax& syntax) override {
    syntax.Optional("--processor NAME", &processor_, "Look only in this one");
    syntax.Optional("--partition N[,M...]", &partition_lists_, "Look only in these");
    protos_.Declare(syntax);
  }

  absl::Status CheckArguments() override {
    PISTE_ASSIGN_OR_RETURN(numbers_, ParsePartitions(partition_lists_));
    return protos_.Load();
  }

  absl::Status RunOn(admin::Connection& app, const service::Settings& /*settings*/,
                     Console& console) final {
    PISTE_ASSIGN_OR_RETURN(const std::vector<engine::PartitionId> partitions, Partitions(app));
    RowPrinter printer(console, protos_);
    for (const engine::PartitionId& partition : partitions) {
      PISTE_RETURN_IF_ERROR(LookIn(app, partition, printer));
      PISTE_RETURN_IF_ERROR(console.Flush());
    }
    if (state_ && !names_.empty() && !names_.contains(*state_)) {
      return absl::NotFoundError(fmt::format("there is no state \"{}\". There is: {}", *state_,
                                             absl::StrJoin(names_, ", ")));
    }
    return printer.printed() > 0 ? absl::OkStatus() : OnNoRow(console);
  }

  virtual absl::Status CheckFits(const stored::State& /*state*/) const { return absl::OkStatus(); }
  virtual absl::Status OnNoRow(Console& console) const = 0;

  std::optional<std::string> state_;
  std::optional<std::string> key_;

 private:
  absl::StatusOr<std::vector<engine::PartitionId>> Partitions(const admin::Connection& app) const {
    if (processor_ || app.processors().size() == 1) {
      PISTE_ASSIGN_OR_RETURN(const std::string only, app.ChooseProcessor(processor_.value_or("")));
      return app.PartitionsOf(only, numbers_);
    }
    std::vector<engine::PartitionId> partitions = app.AllPartitions();
    std::erase_if(partitions, [&](const engine::PartitionId& partition) {
      return !numbers_.empty() && std::ranges::count(numbers_, partition.number) == 0;
    });
    if (!partitions.empty() || numbers_.empty()) return partitions;
    return absl::NotFoundError(fmt::format("no processor has a partition {}", numbers_.front()));
  }

  absl::Status LookIn(admin::Connection& app, const engine::PartitionId& partition,
                      RowPrinter& printer) {
    size_t span_bytes = 0;
    if (state_) {
      PISTE_ASSIGN_OR_RETURN(const stored::Position position, admin::ReadPosition(app, partition));
      for (const stored::State& state : position.states()) names_.insert(state.name());
      const stored::State* state = admin::FindState(position, *state_);
      if (state == nullptr) return absl::OkStatus();
      PISTE_RETURN_IF_ERROR(CheckFits(*state));
      if (state->kind() == stored::State::WINDOWS) span_bytes = internal::Span::kBytes;
    }
    const absl::StatusOr<Snapshot> snapshot =
        Snapshot::Read(app, partition, [&](std::string_view state, std::string_view key) {
          return (!state_ || state == *state_) &&
                 (!key_ || key.substr(0, key.size() - span_bytes) == *key_);
        });
    const auto print = [&](const stored::State& state, std::string_view key,
                           std::string_view bytes) { printer.Print(partition, state, key, bytes); };
    return Within(partition.ToString(),
                  snapshot.ok() ? snapshot->ForEach(print) : snapshot.status());
  }

  std::optional<std::string> processor_;
  std::vector<std::string> partition_lists_;
  std::vector<int32_t> numbers_;
  ProtoFiles protos_;
  std::set<std::string> names_;
};

class Get final : public StateCommand {
  void DeclareOwn(Syntax& syntax) override {
    syntax.Required("STATE", &state_, "The name of a Table, a Value, Timers or Windows");
    syntax.Optional("KEY", &key_, "A Value has none");
    syntax.Optional("--base64", &base64_, "KEY is in base64");
    StateCommand::DeclareOwn(syntax);
  }

  absl::Status CheckArguments() override {
    if (base64_ && key_ && !absl::Base64Unescape(std::string(*key_), &*key_))
      return Misuse("KEY is not base64");
    return StateCommand::CheckArguments();
  }

  absl::Status CheckFits(const stored::State& state) const override {
    if (key_ || state.kind() == stored::State::VALUE) return absl::OkStatus();
    return Misuse("a KEY is needed. `piste state dump` prints every row");
  }

  absl::Status OnNoRow(Console& /*console*/) const override {
    return absl::NotFoundError(fmt::format("\"{}\" has no such row committed", *state_));
  }

  bool base64_ = false;
};

class Dump final : public StateCommand {
  void DeclareOwn(Syntax& syntax) override {
    syntax.Optional("STATE", &state_, "Print only the state of this name");
    StateCommand::DeclareOwn(syntax);
  }

  absl::Status OnNoRow(Console& console) const override {
    console.Note("No row is committed.");
    return absl::OkStatus();
  }
};

const Group kState("state", "Read an app's committed state from its journal");
const Subcommand<Get> kGet("state get", "Print the rows of one key");
const Subcommand<Dump> kDump("state dump", "Print every row");

}  // namespace
}  // namespace piste::command
