// piste redrive: gives dead letters back to the processor that failed on them.
#include <fmt/core.h>

#include "admin/letters.h"
#include "app_command.h"

namespace piste::command {
namespace {

std::string Counted(int64_t letters) {
  return fmt::format("{} dead letter{}", letters, letters == 1 ? "" : "s");
}

class Redrive final : public AppCommand {
  void DeclareOwn(Syntax& syntax) override {
    syntax.takes_yes = true;
    syntax.Optional("--processor NAME", &processor_, "Only this processor");
    syntax.Optional("--partition N", &partitions_, "Only these partitions");
  }

  absl::Status CheckArguments() override {
    PISTE_ASSIGN_OR_RETURN(numbers_, ParsePartitions(partitions_));
    return absl::OkStatus();
  }

  absl::Status RunOn(admin::Connection& app, const service::Settings& /*settings*/,
                     Console& console) override {
    PISTE_ASSIGN_OR_RETURN(const std::vector<admin::PartitionId> partitions, Choose(app));
    PISTE_ASSIGN_OR_RETURN(const admin::Survey survey, admin::SurveyLetters(app, partitions));
    EndProgress();
    admin::Change change;
    int64_t waiting = 0;
    for (const auto& [partition, letters] : survey) {
      const std::string name = partition.ToString();
      if (letters.removed > 0) {
        console.Note(fmt::format("{}: retention has removed up to {} that were never redriven.",
                                 name, Counted(letters.removed)));
      }
      if (letters.under_way > 0) {
        console.Note(fmt::format("{}: the app has yet to process {} of an earlier redrive.", name,
                                 Counted(letters.under_way)));
      }
      if (letters.waiting > 0)
        change.steps.push_back(fmt::format("Give {} to {}.", Counted(letters.waiting), name));
      waiting += letters.waiting;
    }
    if (waiting == 0) return Offer(admin::Change{{"No dead letter waits for a redrive."}}, console);
    change.apply = [&] { return admin::AskForRedrive(app, survey); };
    change.outcome = fmt::format(
        "The app processes {} before any new record: now, or when it next runs.", Counted(waiting));
    return Offer(change, console);
  }

  // Partition numbers mean little across processors, so they need one.
  absl::StatusOr<std::vector<admin::PartitionId>> Choose(const admin::Connection& app) const {
    if (processor_ || !numbers_.empty()) {
      if (processor_ == "") return Misuse("--processor is empty");
      PISTE_ASSIGN_OR_RETURN(const std::string name, app.ChooseProcessor(processor_.value_or("")));
      return app.PartitionsOf(name, numbers_);
    }
    return app.AllPartitions();
  }

  std::optional<std::string> processor_;
  std::vector<std::string> partitions_;
  std::vector<int32_t> numbers_;
};

const Subcommand<Redrive> kRedrive("redrive",
                                   "Give dead letters back to the processor that failed on them");

}  // namespace
}  // namespace piste::command
