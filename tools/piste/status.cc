#include <absl/strings/str_join.h>

#include "admin/status.h"
#include "app_command.h"

namespace piste::command {
namespace {

Cell OrEmpty(const std::string& text) { return text.empty() ? Cell() : Cell(text); }
Cell OrEmpty(const std::optional<int64_t>& number) { return number ? Cell(*number) : Cell(); }

// One row for each input of each partition. A cause is too long for a column that people read.
Table Tabulate(const std::vector<admin::PartitionStatus>& partitions, bool with_cause) {
  Table table{{"processor", "partition", "state", "owner", "standbys", "rows", "topic",
               "next_offset", "end_offset", "lag"}};
  if (with_cause) table.columns.emplace_back("cause");
  for (admin::PartitionStatus partition : partitions) {
    if (partition.inputs.empty()) partition.inputs.emplace_back();
    for (const admin::PartitionStatus::Input& input : partition.inputs) {
      table.rows.push_back(
          {partition.id.processor, int64_t{partition.id.number}, partition.state,
           OrEmpty(partition.owner), OrEmpty(absl::StrJoin(partition.standbys, ", ")),
           static_cast<int64_t>(partition.rows), OrEmpty(input.topic), OrEmpty(input.next_offset),
           OrEmpty(input.end_offset), OrEmpty(input.lag)});
      if (with_cause) table.rows.back().push_back(OrEmpty(partition.cause));
    }
  }
  return table;
}

class Status final : public AppCommand {
  void DeclareOwn(Syntax& syntax) override {
    syntax.Optional("--processor NAME", &processor_, "Show only this one");
  }

  absl::Status RunOn(admin::Connection& app, const service::Settings& /*settings*/,
                     Console& console) override {
    PISTE_ASSIGN_OR_RETURN(const auto partitions, admin::ReadStatus(app, processor_));
    EndProgress();
    if (partitions.empty()) {
      console.Note(
          fmt::format("No processor of {} is running, and none has made a checkpoint.", app.app()));
      return absl::OkStatus();
    }
    console.Print(Tabulate(partitions, console.json()));
    for (const admin::PartitionStatus& partition : partitions) {
      if (!console.json() && !partition.cause.empty())
        console.Say(
            fmt::format("{} is {}: {}", partition.id.ToString(), partition.state, partition.cause));
    }
    return absl::OkStatus();
  }

  std::string processor_;
};

const Subcommand<Status> kStatus(
    "status", "Show an app's owners, positions and lag, and why a partition is stopped");

}  // namespace
}  // namespace piste::command
