#include "simulator/meter_feed.h"

#include <fmt/core.h>

#include <algorithm>

#include <piste/codec.h>

namespace piste::simulator {

MeterFeed::MeterFeed(testing::MemoryKafka& kafka, Dice& dice, int32_t partitions)
    : kafka_(kafka), dice_(dice), partitions_(partitions), keys_(dice.Pick({2, 12})) {
  for (const char* topic : {kReadings, kTraces}) kafka_.CreateTopic(topic, partitions_);
  kafka_.CreateTopic(kRates, partitions_, "compact");
  kafka_.CreateTopic(kIndex, 1, "compact");
  WriteViews();
}

void MeterFeed::WriteSome() {
  using enum Reading::Action;
  if (dice_.OneIn(4)) WriteViews();
  for (int count = dice_.Pick({0, 1, 1, 5}); count > 0; --count) {
    const Reading reading{dice_.Pick({kPlain, kPlain, kPlain, kAlarm, kAlarm, kReminder, kReminder,
                                      kCancel, kBomb, kFail, kThrow, kFlaky}),
                          dice_.Between(1, 900)};
    // Most are a little out of order. Some are late, and some are stray.
    const int spread = dice_.Pick({50, 50, 50, 50, 800, 5000});
    const int64_t time =
        kafka_.now_ms + dice_.Between(-spread, reading.action == kFlaky ? 0 : spread);
    std::optional<std::string> value = reading.ToString();
    // The meter has no overload for a tombstone.
    if (dice_.OneIn(40)) value.reset();
    Write(dice_.Below(partitions_), value, std::max<int64_t>(time, 1));
  }
}

void MeterFeed::WriteLast(bool views_are_fresh) {
  const Reading reading{Reading::kFresh, views_are_fresh ? version_ : 1};
  for (int32_t partition = 0; partition < partitions_; ++partition) {
    for (int count = 0; count < 3; ++count) Write(partition, reading.ToString(), kafka_.now_ms);
  }
}

void MeterFeed::WriteViews() {
  std::string version;
  Codec<int64_t>::Encode(++version_, &version).IgnoreError();
  for (const char* topic : {kRates, kIndex}) {
    for (int32_t partition = 0; partition < kafka_.CountPartitions(topic); ++partition) {
      kafka_.Produce("", {topic, partition}, {.key = topic, .value = version}).IgnoreError();
      if (dice_.OneIn(4)) kafka_.Compact({topic, partition}, INT64_MAX);
    }
  }
}

void MeterFeed::Write(int32_t partition, const std::optional<std::string>& value,
                      int64_t timestamp_ms) {
  const testing::StoredRecord record{
      .key = fmt::format("k{}", dice_.Below(keys_)), .value = value, .timestamp_ms = timestamp_ms};
  kafka_.Produce("", {kReadings, partition}, record.view()).IgnoreError();
}

}  // namespace piste::simulator
