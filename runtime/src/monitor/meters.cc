#include "monitor/meters.h"

#include <absl/strings/str_replace.h>
#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>
#include <simdjson.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "monitor/board.h"

namespace piste::monitor {
namespace {

using prometheus::Counter;
using prometheus::Family;
using prometheus::Histogram;
using prometheus::Labels;
using prometheus::MetricFamily;
using prometheus::Registry;

constexpr std::string_view kPrefix = "piste_";
constexpr auto kPhaseNames = std::to_array<const char*>({"decode", "handle", "encode", "publish"});

// 1, 3, 10, 30 and so on, of a unit.
Histogram::BucketBoundaries Decades(double units_per_second, int64_t most) {
  Histogram::BucketBoundaries bounds;
  for (int64_t units = 1; units <= most; units *= 10) {
    for (const int64_t bound : {units, 3 * units})
      bounds.push_back(static_cast<double>(bound) / units_per_second);
  }
  return bounds;
}

template <class Builder>
auto& Declare(Builder builder, Registry& registry, const char* name, const char* help) {
  return builder.Name(std::string(kPrefix) + name).Help(help).Register(registry);
}

Labels LabelsOf(std::string_view processor, int32_t partition) {
  return {{"processor", std::string(processor)}, {"partition", std::to_string(partition)}};
}

void AddTallies(const engine::Tallies& tallies, Registry& registry) {
  const auto add = [&](uint64_t count, const char* name, const char* help) {
    Declare(prometheus::BuildCounter(), registry, name, help)
        .Add({})
        .Increment(static_cast<double>(count));
  };
  add(tallies.late_records, "late_records_total", "Records that came too late for a window.");
  add(tallies.unknown_events, "unknown_events_total", "Events whose name is not registered.");
  add(tallies.repeated_events, "repeated_events_total", "Events that were dropped as repeats.");
  add(tallies.error_events, "error_events_total", "Error events that were published.");
  add(tallies.refused_reply_topics, "refused_reply_topics_total",
      "Requests that named a reply topic which is not allowed.");
}

void AddGauges(const Picture& picture, Registry& registry) {
  const auto gauge = [&](const char* name, const char* help) -> auto& {
    return Declare(prometheus::BuildGauge(), registry, name, help);
  };
  const Health health = picture.health();
  gauge("alive", "Whether /healthz succeeds.").Add({}).Set(health.alive ? 1 : 0);
  gauge("ready", "Whether /readyz succeeds.").Add({}).Set(health.ready ? 1 : 0);
  gauge("kafka_reachable", "Whether Kafka answers.").Add({}).Set(picture.kafka_reachable ? 1 : 0);
  auto& condition = gauge("partition_condition", "1 for what this process does with a partition.");
  auto& lag = gauge("lag_records", "Offsets of the inputs that lie ahead of the partition.");
  auto& rows = gauge("state_rows", "Rows in this process's copy of the state.");
  auto& memory = gauge("state_memory_bytes", "The memory that those rows take.");
  auto& restored = gauge("restore_progress_ratio", "How much of the journal has been read.");
  for (const auto& [id, status] : picture.partitions) {
    if (status.condition == Condition::kElsewhere) continue;
    Labels labels = LabelsOf(id.processor, id.number);
    if (status.lag) lag.Add(labels).Set(static_cast<double>(*status.lag));
    if (status.has_copy) {
      rows.Add(labels).Set(static_cast<double>(status.rows));
      memory.Add(labels).Set(static_cast<double>(status.memory_bytes));
      restored.Add(labels).Set(status.share_restored);
    }
    labels["condition"] = NameOf(status.condition);
    condition.Add(labels).Set(1);
  }
}

// Prometheus drops a whole scrape for one byte that is not UTF-8.
void MakeText(std::string& bytes) {
  if (simdjson::validate_utf8(bytes)) return;
  std::string text;
  for (const unsigned char byte : bytes)
    text += byte < 0x80 ? std::string(1, static_cast<char>(byte)) : fmt::format("%{:02X}", byte);
  bytes = std::move(text);
}

// The serialiser escapes labels, but not help.
void KeepAsText(MetricFamily& family) {
  MakeText(family.help);
  family.help = absl::StrReplaceAll(family.help, {{"\\", "\\\\"}, {"\n", "\\n"}});
  for (auto& metric : family.metric) {
    for (auto& label : metric.label) MakeText(label.value);
  }
}

}  // namespace

struct Meters::Families {
  struct OfProcessor {
    Histogram* takeovers;
    Histogram* restores;
    std::vector<std::pair<Histogram*, Counter*>> phases;
  };

  Family<Counter>& NewCounter(const char* name, const char* help) {
    return Declare(prometheus::BuildCounter(), registry, name, help);
  }
  Family<Histogram>& NewHistogram(const char* name, const char* help) {
    return Declare(prometheus::BuildHistogram(), registry, name, help);
  }

  // Each series is there from the start, so that Prometheus sees its first increase.
  void Add(const std::string& processor) {
    const Labels labels{{"processor", processor}};
    OfProcessor& own = processors[processor] = {&takeovers.Add(labels, Decades(1e3, 100'000)),
                                                &restores.Add(labels, Decades(1e3, 100'000))};
    for (const char* phase : kPhaseNames) {
      const Labels with_phase{{"processor", processor}, {"phase", phase}};
      own.phases.emplace_back(&samples.Add(with_phase, Decades(1e7, 100'000'000)),
                              &phase_time.Add(with_phase));
    }
    for (const auto outcome :
         {Error::kRetried, Error::kDeadLettered, Error::kSkipped, Error::kPartitionStopped})
      ErrorsOf(processor, outcome);
  }

  Counter& ErrorsOf(std::string_view processor, Error::Outcome outcome) {
    return errors.Add(
        {{"processor", std::string(processor)}, {"outcome", std::string(NameOf(outcome))}});
  }

  Registry registry;
  Family<Counter>& records = NewCounter("records_total", "Records processed, and rows fallen due.");
  Family<Counter>& errors = NewCounter("errors_total", "Errors, by what followed from them.");
  Histogram& checkpoints = NewHistogram("checkpoint_seconds", "The time that commits take.")
                               .Add({}, Decades(1e3, 10'000));
  Counter& committed =
      NewCounter("checkpoint_bytes_total", "Outputs and rows committed, uncompressed.").Add({});
  Family<Histogram>& takeovers =
      NewHistogram("takeover_seconds", "From claiming a partition to running it.");
  Family<Histogram>& restores =
      NewHistogram("restore_seconds", "The part of a takeover that goes on the state.");
  Family<Histogram>& samples =
      NewHistogram("record_phase_seconds", "The time of a sampled record in each phase.");
  Family<Counter>& phase_time =
      NewCounter("phase_seconds_total", "The time of all records in each phase, as estimated.");
  std::map<std::string, OfProcessor, std::less<>> processors;
};

Meters::Meters(const engine::Plan& plan, std::shared_ptr<Registry> users)
    : app_(plan.app),
      tallies_(plan.tallies),
      users_(users != nullptr ? std::move(users) : std::make_shared<Registry>()),
      families_(std::make_unique<Families>()) {
  for (const engine::Stream& stream : plan.streams) families_->Add(stream.wiring.name);
}

Meters::~Meters() = default;

absl::Status Meters::CheckUsersNames() const {
  for (const MetricFamily& family : users_->Collect()) {
    if (!family.name.starts_with(kPrefix)) continue;
    return absl::InvalidArgumentError(
        fmt::format("the metric {} needs another name: those that begin with {} are piste's own",
                    family.name, kPrefix));
  }
  return absl::OkStatus();
}

void Meters::Count(const Observation& observation) {
  const double seconds = absl::ToDoubleSeconds(observation.time);
  const auto count = static_cast<double>(observation.count);
  const auto own = [&]() -> auto& {
    return families_->processors.find(observation.processor)->second;
  };
  switch (observation.kind) {
    case Observation::kProcessed:
      return families_->records.Add(LabelsOf(observation.processor, observation.partition))
          .Increment(count);
    case Observation::kLag:
      return;  // Gauges come from the picture, and so end with the ownership.
    case Observation::kCheckpoint:
      families_->committed.Increment(count);
      return families_->checkpoints.Observe(seconds);
    case Observation::kTakeover:
      families_->records.Add(LabelsOf(observation.processor, observation.partition));
      return own().takeovers->Observe(seconds);
    case Observation::kRestore:
      return own().restores->Observe(seconds);
    case Observation::kDecode:
    case Observation::kHandle:
    case Observation::kEncode:
    case Observation::kPublish:
      const auto& [samples, total] = own().phases[observation.kind - Observation::kDecode];
      samples->Observe(seconds);
      return total->Increment(seconds * count);
  }
}

void Meters::Count(const Error& error) {
  families_->ErrorsOf(error.processor, error.outcome).Increment();
}

std::string Meters::Print(const Picture& picture) const {
  Registry now;
  Declare(prometheus::BuildGauge(), now, "info", "The app's name.").Add({{"app", app_}}).Set(1);
  AddTallies(*tallies_, now);
  AddGauges(picture, now);

  std::vector<MetricFamily> all = families_->registry.Collect();
  std::ranges::move(now.Collect(), std::back_inserter(all));
  for (MetricFamily& family : users_->Collect()) {
    if (family.name.starts_with(kPrefix)) continue;
    KeepAsText(all.emplace_back(std::move(family)));
  }
  return prometheus::TextSerializer().Serialize(all);
}

}  // namespace piste::monitor
