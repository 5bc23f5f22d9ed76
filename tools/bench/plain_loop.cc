// The balances job as a plain librdkafka loop: a transaction a second, but no ownership, restore or
// recovery. It stops at the end of its input.

#include <iostream>
#include <random>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "baskets.pb.h"
#include "customers.pb.h"
#include "load/client.h"
#include "payments.pb.h"
#include "profile.h"

namespace {

using namespace std::chrono_literals;
using piste::bench::Basket;
using piste::bench::Customer;
using piste::examples::Balance;
using piste::examples::Payment;

struct SmallRow {
  using Message = Balance;

  int64_t cents = 0;
  int64_t count = 0;
  bool dirty = false;
};

struct LargeRow {
  using Message = Customer;

  int64_t cents = 0;
  int64_t count = 0;
  bool dirty = false;
  std::string profile;
};

template <class Input, class Row>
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
    reader_.ReadToEnd([this](const load::Record& record) { Process(record); }, 60s);
    Commit();
  }

 private:
  static constexpr bool kLarge = std::is_same_v<Row, LargeRow>;

  void Process(const load::Record& record) {
    const std::string_view value = record.value.value_or("");
    if (!payment_.ParseFromArray(value.data(), static_cast<int>(value.size()))) {
      throw std::runtime_error("cannot decode a payment");
    }
    Row& row = totals_[absl::string_view(record.key.data(), record.key.size())];
    if constexpr (kLarge) piste::bench::FillProfile(row.profile, profile_bytes_, random_);
    row.cents += payment_.cents();
    ++row.count;
    if (!row.dirty) dirty_keys_.emplace_back(record.key);
    row.dirty = true;
    if (output_) Write(output_, record.key, row);

    if (++processed_ % 1024 == 0 && load::Clock::now() >= commit_due_) {
      Commit();
      Begin();
    }
  }

  void Write(const load::TopicHandle& topic, std::string_view key, const Row& row) {
    balance_.set_cents(row.cents);
    balance_.set_count(row.count);
    if constexpr (kLarge) balance_.set_profile(row.profile);
    if (!balance_.SerializeToString(&bytes_)) throw std::runtime_error("cannot encode a balance");
    writer_.Write(topic, key, bytes_);
  }

  void Begin() {
    load::Require(rd_kafka_begin_transaction(writer_.handle()), "begin a transaction");
    commit_due_ = load::Clock::now() + 1s;
  }

  void Commit() {
    for (const std::string& key : dirty_keys_) {
      Row& row = totals_[key];
      row.dirty = false;
      Write(changelog_, key, row);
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

  Input payment_;
  typename Row::Message balance_;
  std::string bytes_;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 5 && argc != 6) {
    std::cerr << "usage: plain_loop NAME INPUT CHANGELOG OUTPUT [nested | PROFILE_BYTES]\n"
                 "An empty OUTPUT is none.\n";
    return 2;
  }
  try {
    if (argc == 5) {
      PlainLoop<Payment, SmallRow>(argv[1], argv[2], argv[3], argv[4]).Run();
    } else if (argv[5] == std::string("nested")) {
      PlainLoop<Basket, SmallRow>(argv[1], argv[2], argv[3], argv[4]).Run();
    } else {
      PlainLoop<Payment, LargeRow>(argv[1], argv[2], argv[3], argv[4], std::stoul(argv[5])).Run();
    }
  } catch (const std::exception& error) {
    std::cerr << "plain_loop: " << error.what() << "\n";
    return 1;
  }
  return 0;
}
