// skip, reset, rename, drop and import.
#include "app_command.h"
#include "zookeeper/epee.h"

namespace piste::command {
namespace {

using admin::Connection;
using service::Settings;

constexpr const char* kPartitionHelp = "Only these partitions";
constexpr const char* kProcessorHelp = "Needed if the app has several";

// An empty variable in a script must not widen a command, as from a table to its processor.
absl::Status TakeName(const char* flag, const std::optional<std::string>& given,
                      std::string& name) {
  name = given.value_or("");
  return given && name.empty() ? Misuse(fmt::format("{} is empty", flag)) : absl::OkStatus();
}

class Skip final : public AppCommand {
  void DeclareOwn(Syntax& syntax) override {
    syntax.takes_yes = true;
    syntax.Optional("--processor NAME", &processor_, "Only this processor");
    syntax.Optional("--partition N", &partitions_, kPartitionHelp);
    syntax.Optional("--offset N", &request_.offset,
                    "Only if it is stopped there. Needed for a second skip within a day");
  }

  absl::Status CheckArguments() override {
    PISTE_RETURN_IF_ERROR(TakeName("--processor", processor_, request_.processor));
    PISTE_ASSIGN_OR_RETURN(request_.partitions, ParsePartitions(partitions_));
    return absl::OkStatus();
  }

  absl::Status RunOn(Connection& app, const Settings& /*settings*/, Console& console) override {
    return Offer(admin::PlanSkip(app, request_), console);
  }

  admin::SkipRequest request_;
  std::optional<std::string> processor_;
  std::vector<std::string> partitions_;
};

class Reset final : public AppCommand {
  void DeclareOwn(Syntax& syntax) override {
    syntax.takes_yes = true;
    syntax.Required("--to PLACE", &to_,
                    "start, end, an offset, or a time such as 2025-01-31T12:00:00Z");
    syntax.Optional("--clear-state", &clear_, "Erase the state");
    syntax.Optional("--keep-state", &keep_, "Go on with the state as it is");
    syntax.Optional("--processor NAME", &request_.processor, kProcessorHelp);
    syntax.Optional("--partition N", &partitions_, kPartitionHelp);
    syntax.Optional("--topic TOPIC", &topic_, "Only this input");
  }

  absl::Status CheckArguments() override {
    if (clear_ && keep_) return Misuse("give --clear-state or --keep-state, not both");
    if (clear_ || keep_)
      request_.state = clear_ ? admin::ResetRequest::kClear : admin::ResetRequest::kKeep;
    const absl::StatusOr<admin::Target> target = admin::ParseTarget(to_);
    if (!target.ok()) return Misuse(Cause(target.status()));
    request_.to = *target;
    PISTE_RETURN_IF_ERROR(TakeName("--topic", topic_, request_.topic));
    PISTE_ASSIGN_OR_RETURN(request_.partitions, ParsePartitions(partitions_));
    return absl::OkStatus();
  }

  absl::Status RunOn(Connection& app, const Settings& /*settings*/, Console& console) override {
    return Offer(admin::PlanReset(app, request_), console);
  }

  admin::ResetRequest request_;
  std::string to_;
  std::optional<std::string> topic_;
  bool clear_ = false;
  bool keep_ = false;
  std::vector<std::string> partitions_;
};

class Rename final : public AppCommand {
  void DeclareOwn(Syntax& syntax) override {
    syntax.takes_yes = true;
    syntax.Optional("--processor NAME", &part_.processor, "The one to rename, or the table's");
    syntax.Optional("--table NAME", &table_, "Rename this table, value, timers or windows");
    syntax.Required("--to NAME", &to_, "The new name");
  }

  absl::Status CheckArguments() override {
    if (part_.processor.empty() && !table_)
      return Misuse("say what to rename, with --processor or --table");
    return TakeName("--table", table_, part_.table);
  }

  absl::Status RunOn(Connection& app, const Settings& /*settings*/, Console& console) override {
    return Offer(admin::PlanRename(app, part_, to_), console);
  }

  admin::Part part_;
  std::optional<std::string> table_;
  std::string to_;
};

class Drop final : public AppCommand {
  void DeclareOwn(Syntax& syntax) override {
    syntax.takes_yes = true;
    syntax.Optional("--processor NAME", &part_.processor,
                    "The one to drop, or the table's or input's");
    syntax.Optional("--table NAME", &table_, "Drop this table, value, timers or windows");
    syntax.Optional("--input TOPIC", &input_, "Drop the positions in this input");
    syntax.Optional("--reuse", &reuse_, "Let builds that still have the name start it afresh");
  }

  absl::Status CheckArguments() override {
    if (table_ && input_) return Misuse("give --table or --input, not both");
    if (part_.processor.empty() && !table_ && !input_)
      return Misuse("say what to drop, with --processor, --table or --input");
    PISTE_RETURN_IF_ERROR(TakeName("--table", table_, part_.table));
    return TakeName("--input", input_, part_.input);
  }

  absl::Status RunOn(Connection& app, const Settings& /*settings*/, Console& console) override {
    return Offer(admin::PlanDrop(app, part_, reuse_), console);
  }

  admin::Part part_;
  std::optional<std::string> table_;
  std::optional<std::string> input_;
  bool reuse_ = false;
};

class Import final : public AppCommand {
  void DeclareOwn(Syntax& syntax) override {
    syntax.takes_yes = true;
    syntax.Required("--processor NAME", &request_.processor, "The one that is to go on from there");
    syntax.Optional("--group GROUP", &group_,
                    "From this consumer group, or Kafka Streams application id");
    syntax.Optional("--epee CLIENT", &epee_, "From this client id of Epee");
    syntax.Optional("--topic TOPIC", &request_.topics, "Only these topics");
  }

  absl::Status CheckArguments() override {
    if (group_.empty() == epee_.empty()) return Misuse("give either --group or --epee");
    return absl::OkStatus();
  }

  Connection::Expect expects() const override { return Connection::kPerhapsNew; }

  absl::Status RunOn(Connection& app, const Settings& settings, Console& console) override {
    request_.source = epee_.empty() ? "the group " + group_ : "the Epee client " + epee_;
    request_.read = [&] {
      return epee_.empty() ? admin::ReadIdleGroup(app.servers(), group_)
                           : zookeeper::ReadEpeeOffsets(settings.zookeeper, epee_);
    };
    return Offer(admin::PlanImport(app, request_), console);
  }

  admin::ImportRequest request_;
  std::string group_;
  std::string epee_;
};

const Subcommand<Skip> kSkip("skip", "Pass over the record that has stopped a partition");
const Subcommand<Reset> kReset("reset",
                               "Move a processor to the start, the end, an offset or a time");
const Subcommand<Rename> kRename("rename", "Rename a processor or a table");
const Subcommand<Drop> kDrop("drop", "Drop a processor, a table or an input");
const Subcommand<Import> kImport("import",
                                 "Take over the positions of a consumer group, or of Epee");

}  // namespace
}  // namespace piste::command
