// piste tail
#include <algorithm>
#include <numeric>

#include "admin/target.h"
#include "errors.h"
#include "frame/command.h"
#include "records/record_line.h"
#include "records/topic_reader.h"
#include "servers.h"

namespace piste::command {
namespace {

constexpr std::chrono::seconds kRegistryPatience(10);
constexpr std::chrono::seconds kLookForGrowthEvery(5);

class Tail final : public Command {
 public:
  void Declare(Syntax& syntax) override {
    syntax.Required("TOPIC", &topic_, "Whose committed records are printed");
    syntax.Optional("-f,--follow", &follow_, "Do not stop at the end");
    syntax.Optional("--from WHERE", &from_, "start (the default), end, an offset or a time");
    syntax.Optional("--partition N", &only_, "Read only this one");
    syntax.Optional("--limit N", &limit_, "Stop after N records");
    syntax.Optional("--values", &bare_, "Print each value alone");
    format_.Declare(syntax);
  }

  absl::Status Run(const service::Settings& settings, Console& console) override {
    if (limit_.value_or(1) < 1) return Misuse("--limit must be 1 or more");
    const absl::StatusOr<admin::Target> from = admin::ParseTarget(from_);
    if (!from.ok()) return Misuse(Cause(Within("--from", from.status())));
    PISTE_RETURN_IF_ERROR(format_.Open(topic_, settings));
    service::Settings patient = settings;
    // Or it would ask an idle broker without rest, at the pace that suits short reads.
    if (follow_) patient.kafka.properties.emplace("fetch.wait.max.ms", "50");
    PISTE_ASSIGN_OR_RETURN(const auto servers, OpenServers(patient, console));
    PISTE_ASSIGN_OR_RETURN(const auto facts, DescribeTopic(servers->catalog(), topic_));
    partitions_ = facts.partitions;
    TopicReader reader(*servers, topic_, console);
    PISTE_RETURN_IF_ERROR(Start(*servers, *from, reader));
    servers->site().Announce();

    absl::Status read = Read(*servers, reader, console);
    if (!read.ok() && printed_ != limit_) return read;
    if (undecoded_ == 0) return absl::OkStatus();
    return absl::InvalidArgumentError(
        fmt::format("{} of {} values could not be decoded, such as that of {}", undecoded_,
                    printed_, first_undecoded_));
  }

 private:
  absl::Status Start(service::RemoteServers& servers, const admin::Target& from,
                     TopicReader& reader) const {
    if (only_ && (*only_ < 0 || *only_ >= partitions_)) {
      return Misuse(
          fmt::format("{} has no partition {}: it has 0 to {}", topic_, *only_, partitions_ - 1));
    }
    std::vector<int32_t> chosen(only_ ? 1 : partitions_);
    std::iota(chosen.begin(), chosen.end(), static_cast<int32_t>(only_.value_or(0)));
    PISTE_ASSIGN_OR_RETURN(const auto extents, servers.catalog().Measure(topic_, chosen));
    PISTE_RETURN_IF_ERROR(reader.Open(partitions_));
    for (const auto& [partition, extent] : extents) {
      int64_t begin = from.kind == admin::Target::kEnd ? extent.end : from.number;
      if (from.kind == admin::Target::kTime) {
        PISTE_ASSIGN_OR_RETURN(begin, servers.OffsetAt({topic_, partition}, from.number));
      }
      // One offset is given for partitions of many lengths.
      begin = std::clamp(begin, extent.begin, extent.end);
      reader.Add(partition, {begin, follow_ ? TopicReader::kNoEnd : extent.end});
    }
    return absl::OkStatus();
  }

  absl::Status Read(service::RemoteServers& servers, TopicReader& reader, Console& console) {
    const auto print = [&](int32_t partition, const engine::Record& record) {
      PISTE_RETURN_IF_ERROR(Print(partition, record, servers.site(), console));
      return ++printed_ == limit_ ? absl::CancelledError() : absl::OkStatus();
    };
    const int64_t total = reader.remaining();
    Progress progress(console, "reading " + topic_, total);
    for (engine::Time next_look = servers.now() + kLookForGrowthEvery; !reader.finished();) {
      PISTE_RETURN_IF_ERROR(reader.Poll(print));
      PISTE_RETURN_IF_ERROR(console.Flush());
      if (!follow_) progress.Show(total - reader.remaining());
      if (!follow_ || only_ || servers.now() < next_look) continue;
      const int32_t count = servers.catalog().CountPartitions(topic_).value_or(0);
      for (; partitions_ < count; ++partitions_) reader.Add(partitions_, {0, TopicReader::kNoEnd});
      next_look = servers.now() + kLookForGrowthEvery;
    }
    return absl::OkStatus();
  }

  absl::Status Print(int32_t partition, const engine::Record& record, const kafka::Site& site,
                     Console& console) {
    std::string value = R"("value":null)";
    const auto decode = [&] {
      value.clear();
      return format_.Print(record, value);
    };
    absl::Status decoded;
    if (!engine::IsNull(record.value)) decoded = site.Persist(decode, kRegistryPatience);
    if (decoded.ok() && bare_ && !value.starts_with(R"("value":)"))
      decoded = absl::InvalidArgumentError("it is not text. Give --proto, or drop --values");
    if (!decoded.ok()) {
      decoded = Within(fmt::format("partition {} offset {}", partition, record.offset), decoded);
      // A value alone has no place for the error.
      if (bare_ || engine::IsTransient(decoded)) return decoded;
      if (undecoded_++ == 0) first_undecoded_ = Cause(decoded);
      value = Undecoded(record.value, decoded);
    }
    console.Print(
        Json{bare_ ? value.substr(value.find(':') + 1) : PrintLine(partition, record, value)});
    return absl::OkStatus();
  }

  std::string topic_;
  bool follow_ = false;
  std::string from_ = "start";
  std::optional<int64_t> only_;
  std::optional<int64_t> limit_;
  bool bare_ = false;
  TopicFormat format_;

  int32_t partitions_ = 0;
  int64_t printed_ = 0;
  int64_t undecoded_ = 0;
  std::string first_undecoded_;
};

const Subcommand<Tail> kTail("tail", "Print a topic's records as JSON lines");

}  // namespace
}  // namespace piste::command
