// The balances job as a plain librdkafka loop: a transaction a second, but no ownership, restore or
// recovery. It stops at the end of its input.
#pragma once

#include <chrono>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "load/client.h"
#include "payments.pb.h"
#include "profile.h"

namespace piste::bench {

struct SmallRow {
  using Message = examples::Balance;

  int64_t cents = 0;
  int64_t count = 0;
  bool dirty = false;
};

// A format reads a payment's cents, and writes a total.
template <class Input>
class BareProtobuf {
 public:
  int64_t Read(const load::Record& record) { return Parse(record.value.value_or("")); }
  void Write(load::Writer& writer, const load::TopicHandle& topic, std::string_view key,
             const google::protobuf::MessageLite& total) {
    writer.Write(topic, key, Serialize("", total));
  }

 protected:
  int64_t Parse(std::string_view bytes) {
    if (!payment_.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())))
      throw std::runtime_error("cannot decode a payment");
    return payment_.cents();
  }
  const std::string& Serialize(std::string_view frame, const google::protobuf::MessageLite& total) {
    bytes_.clear();
    if (!frame.empty()) bytes_ += frame;
    if (!total.AppendToString(&bytes_)) throw std::runtime_error("cannot encode a balance");
    return bytes_;
  }

 private:
  Input payment_;
  std::string bytes_;
};

template <class Format, class Row = SmallRow>
class PlainLoop {
 public:
  PlainLoop(const std::string& name, const std::string& input, const std::string& changelog,
            const std::string& output, size_t profile_bytes = 0)
      : profile_bytes_(profile_bytes),
        reader_(input),
        writer_({{"transactional.id", name}, {"linger.ms", "50"}}),
        changelog_(writer_.Open(changelog)),
        output_(output.empty() ? nullptr : writer_.Open(output)),
        group_(rd_kafka_consumer_group_metadata_new(name.c_str())) {}

  void Run() {
    load::Require(rd_kafka_init_transactions(writer_.handle(), -1), "start transactions");
    Begin();
    reader_.ReadToEnd([this](const load::Record& record) { Process(record); },
                      std::chrono::minutes(1));
    Commit();
  }

 private:
  static constexpr bool kLarge = requires(Row row) { row.profile; };

  void Process(const load::Record& record) {
    const int64_t cents = format_.Read(record);
    Row& row = totals_[absl::string_view(record.key.data(), record.key.size())];
    if constexpr (kLarge) FillProfile(row.profile, profile_bytes_, random_);
    row.cents += cents;
    ++row.count;
    if (!row.dirty) dirty_keys_.emplace_back(record.key);
    row.dirty = true;
    if (output_) format_.Write(writer_, output_, record.key, TotalOf(row));

    if (++processed_ % 1024 == 0 && load::Clock::now() >= commit_due_) {
      Commit();
      Begin();
    }
  }

  const typename Row::Message& TotalOf(const Row& row) {
    balance_.set_cents(row.cents);
    balance_.set_count(row.count);
    if constexpr (kLarge) balance_.set_profile(row.profile);
    return balance_;
  }

  void Begin() {
    load::Require(rd_kafka_begin_transaction(writer_.handle()), "begin a transaction");
    commit_due_ = load::Clock::now() + std::chrono::seconds(1);
  }

  void Commit() {
    for (const std::string& key : dirty_keys_) {
      Row& row = totals_[key];
      row.dirty = false;
      changelog_format_.Write(writer_, changelog_, key, TotalOf(row));
    }
    dirty_keys_.clear();
    load::Require(rd_kafka_send_offsets_to_transaction(writer_.handle(), reader_.Positions().get(),
                                                       group_.get(), -1),
                  "add offsets to a transaction");
    load::Require(rd_kafka_commit_transaction(writer_.handle(), -1), "commit");
  }

  size_t profile_bytes_;
  std::mt19937_64 random_{std::random_device()()};
  load::Reader reader_;
  load::Writer writer_;
  load::TopicHandle changelog_;
  load::TopicHandle output_;
  load::Owned<rd_kafka_consumer_group_metadata_t, rd_kafka_consumer_group_metadata_destroy> group_;

  absl::flat_hash_map<std::string, Row> totals_;
  std::vector<std::string> dirty_keys_;
  int64_t processed_ = 0;
  load::Clock::time_point commit_due_;

  Format format_;
  BareProtobuf<examples::Payment> changelog_format_;
  typename Row::Message balance_;
};

}  // namespace piste::bench
