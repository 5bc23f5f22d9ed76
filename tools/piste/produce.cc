// piste produce
#include <absl/time/clock.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <cerrno>

#include "engine/topic_names.h"
#include "errors.h"
#include "frame/command.h"
#include "host/descriptor.h"
#include "kafka/sender.h"
#include "records/input_lines.h"
#include "records/receipts.h"
#include "records/record_line.h"
#include "servers.h"
#include "service/process/signals.h"

namespace piste::command {
namespace {

constexpr int64_t kMaxPartitions = 10'000;
constexpr size_t kUsualSegmentBytes = size_t{1} << 30;

std::string_view ViewOf(const std::optional<std::string>& bytes) {
  return bytes ? *bytes : std::string_view();
}

std::string Parent(const std::string& name) { return name.substr(0, name.rfind('.')); }

class Produce final : public Command {
 public:
  void Declare(Syntax& syntax) override {
    syntax.Required("TOPIC", &topic_, "Where the records go");
    syntax.Optional("FILE", &file_, "Checked whole before any of it is sent. By default, stdin");
    syntax.Optional("--values", &style_.bare, R"(Each line is a value, not {"key":, "value":})");
    syntax.Optional("--key-field PATH", &style_.key_field, "Take the key from this field of it");
    syntax.Optional("--create N", &create_, "Create the topic with N partitions, if it is missing");
    syntax.Optional("--compacted", &compacted_, "Create it compacted, as for a View");
    syntax.Optional("--keep-partitions", &keep_partitions_,
                    "Put what `tail` printed in the partition that it came from");
    syntax.Optional("--from-line N", &first_line_, "Leave out the lines before this one");
    format_.Declare(syntax);
  }

  absl::Status Run(const service::Settings& settings, Console& console) override {
    if (create_ && (*create_ < 1 || *create_ > kMaxPartitions))
      return Misuse(fmt::format("--create takes 1 to {} partitions", kMaxPartitions));
    if (compacted_ && !create_) return Misuse("--compacted goes with --create N");
    if (first_line_.value_or(1) < 1) return Misuse("--from-line counts from 1");
    PISTE_RETURN_IF_ERROR(format_.Open(topic_, settings));
    const host::Descriptor input(file_ == "-" ? dup(STDIN_FILENO) : open(file_.c_str(), O_RDONLY));
    if (!input.is_open()) return absl::ErrnoToStatus(errno, "cannot read " + file_);

    PISTE_ASSIGN_OR_RETURN(const auto servers, OpenServers(settings, console));
    PISTE_RETURN_IF_ERROR(FindTopic(servers->catalog(), console));
    PISTE_RETURN_IF_ERROR(format_.PrepareToWrite());
    if (const absl::Status checked = CheckFile(input, console); !checked.ok())
      return NothingSent(checked);
    return Send(input, servers->site(), settings, console);
  }

 private:
  using Take = absl::FunctionRef<absl::Status(int64_t line, const engine::Outgoing&)>;

  absl::Status FindTopic(engine::Catalog& catalog, Console& console) {
    absl::StatusOr<engine::TopicFacts> facts = DescribeTopic(catalog, topic_);
    if (absl::IsNotFound(facts.status())) {
      if (!create_) return absl::NotFoundError(Cause(facts.status()) + ", or add --create N");
      PISTE_RETURN_IF_ERROR(catalog.Create(
          {{topic_, static_cast<int32_t>(*create_), kUsualSegmentBytes, compacted_}}));
      console.Note(fmt::format("Created the topic {}.", topic_));
      facts = DescribeTopic(catalog, topic_);
    }
    PISTE_ASSIGN_OR_RETURN(facts_, facts);
    if (create_.value_or(facts_.partitions) != facts_.partitions)
      console.Note(fmt::format("{} keeps its {} partitions.", topic_, facts_.partitions));
    return RefuseAppsOwn(catalog);
  }

  // One foreign record there could stop the app.
  absl::Status RefuseAppsOwn(engine::Catalog& catalog) const {
    const std::string kind = topic_.substr(Parent(topic_).size());
    if (kind != engine::kJournalSuffix && kind != engine::kClaimsSuffix &&
        kind != engine::kFleetSuffix)
      return absl::OkStatus();
    const std::string app =
        kind == engine::kJournalSuffix ? Parent(Parent(topic_)) : Parent(topic_);
    // A user's own topic may have such a name, but only an app has both of these.
    PISTE_ASSIGN_OR_RETURN(const std::vector<std::string> topics, catalog.List());
    const auto is_journal = [&](const std::string& topic) {
      return topic.ends_with(engine::kJournalSuffix) && Parent(Parent(topic)) == app;
    };
    if (std::ranges::count(topics, engine::ClaimsName(app)) == 0 ||
        std::ranges::none_of(topics, is_journal))
      return absl::OkStatus();
    return absl::FailedPreconditionError(
        fmt::format("{} belongs to the app {}, which alone may write to it", topic_, app));
  }

  // A pipe cannot be read twice.
  absl::Status CheckFile(const host::Descriptor& input, Console& console) {
    struct stat file {};
    if (file_ == "-" || fstat(input.get(), &file) != 0 || !S_ISREG(file.st_mode))
      return absl::OkStatus();
    file_bytes_ = file.st_size;
    const engine::TopicRules rules(facts_);
    InputLines lines(input.get(), first_line_.value_or(1), interrupted_);
    Progress progress(console, "checking " + file_, file_bytes_);
    PISTE_RETURN_IF_ERROR(ForEach(lines, progress, [&](int64_t, const engine::Outgoing& record) {
      return engine::CheckOutgoing(record, rules, [] { return absl::ToUnixMillis(absl::Now()); });
    }));
    lseek(input.get(), 0, SEEK_SET);
    return absl::OkStatus();
  }

  absl::Status Send(const host::Descriptor& input, kafka::Site& site,
                    const service::Settings& settings, Console& console) {
    Receipts receipts;
    PISTE_ASSIGN_OR_RETURN(
        const auto sender,
        kafka::Sender::Open(site, {{topic_, facts_}}, settings.shutdown_timeout, NotesTo(console)));
    const service::StopSignals signals([&] {
      interrupted_ = true;
      sender->Close().IgnoreError();
    });
    if (isatty(input.get()) != 0) console.Note("Type one JSON record a line. Ctrl-D ends.");
    InputLines lines(input.get(), first_line_.value_or(1), interrupted_);
    absl::Status read;
    {
      Progress progress(console, "sending to " + topic_, file_bytes_);
      read = ForEach(lines, progress, [&](int64_t line, const engine::Outgoing& record) {
        if (receipts.any_failed()) return absl::AbortedError("an earlier line has failed");
        return sender->Send(record, receipts.For(line));
      });
      // Each record has a receipt, which tells more than these do.
      sender->Flush().IgnoreError();
      sender->Close().IgnoreError();
    }
    console.Print(Table{{"topic", "sent"}, {{topic_, receipts.delivered()}}});
    return receipts.Conclude(read, lines.number());
  }

  absl::Status ForEach(InputLines& lines, Progress& progress, Take take) {
    for (int64_t count = 1;; ++count) {
      const absl::StatusOr<std::optional<std::string_view>> line = lines.Next();
      if (line.ok() && !*line) return absl::OkStatus();
      const absl::Status taken = line.ok() ? TakeLine(lines.number(), **line, take) : line.status();
      if (!taken.ok()) return Within(fmt::format("line {}", lines.number()), taken);
      progress.Show(file_bytes_ > 0 ? lines.bytes_read() : count);
    }
  }

  absl::Status TakeLine(int64_t number, std::string_view line, Take take) {
    PISTE_ASSIGN_OR_RETURN(LineRecord record, ParseLine(line, style_, format_));
    // In a topic of another size, the old partition would part the record from others of its key.
    if (record.has_offset && !keep_partitions_) record.partition.reset();
    if (record.partition >= facts_.partitions) {
      return absl::InvalidArgumentError(fmt::format("{} has no partition {}: it has 0 to {}",
                                                    topic_, *record.partition,
                                                    facts_.partitions - 1));
    }
    return take(number, {topic_, ViewOf(record.key), ViewOf(record.value), record.headers,
                         record.timestamp_ms, record.partition.value_or(engine::Write::kByKey)});
  }

  std::string topic_;
  std::string file_ = "-";
  LineStyle style_;
  std::optional<int64_t> create_;
  bool compacted_ = false;
  bool keep_partitions_ = false;
  std::optional<int64_t> first_line_;
  TopicFormat format_;

  engine::TopicFacts facts_;
  int64_t file_bytes_ = 0;
  std::atomic<bool> interrupted_ = false;
};

const Subcommand<Produce> kProduce("produce", "Send JSON lines to a topic");

}  // namespace
}  // namespace piste::command
