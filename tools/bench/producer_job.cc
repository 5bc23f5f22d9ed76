// Sends numbered payments through piste::Producer or through bare librdkafka, and checks them. Both
// are in one program, so that they have one allocator.

#include <piste/producer.h>

#include <algorithm>
#include <iostream>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "load/client.h"
#include "load/source.h"
#include "stopwatch.h"

namespace {

using piste::examples::Payment;

// Enough that no batch holds one twice, which would flatter the compression.
constexpr size_t kPoolBytes = 8 << 20;

// piste's defaults for a few partitions, given to both.
const load::Properties kSettings{{"compression.type", "lz4"},
                                 {"linger.ms", "2"},
                                 {"batch.size", "1000000"},
                                 {"queue.buffering.max.messages", "16000"},
                                 {"queue.buffering.max.kbytes", "16384"}};

// Made beforehand, since making a payment costs as much as sending it.
class Pool {
 public:
  explicit Pool(size_t note_bytes) {
    load::PaymentSource source({.keys = 100'000, .time_step = 1, .note_bytes = note_bytes});
    for (size_t bytes = 0; bytes < kPoolBytes; bytes += payments_.back().SpaceUsedLong())
      payments_.push_back(source.Next());
  }

  const Payment& Numbered(int64_t number) {
    Payment& payment = payments_[number % payments_.size()];
    payment.set_time_ms(number);
    return payment;
  }

 private:
  std::vector<Payment> payments_;
};

void Require(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

void SendWithPiste(const std::string& name, int64_t count, Pool& pool) {
  std::vector<std::string> flags;
  flags.reserve(kSettings.size());
  for (const auto& [property, value] : kSettings)
    flags.push_back(std::string("--set=kafka.").append(property).append("=").append(value));
  piste::Producer producer("bench", flags);
  const auto topic = producer.Register<Payment>(name);
  Require(producer.Start());
  const piste::bench::Stopwatch stopwatch;
  for (int64_t number = 0; number < count; ++number) {
    const Payment& payment = pool.Numbered(number);
    Require(producer.SendAsync(topic, payment.account(), payment));
  }
  Require(producer.Flush());
  stopwatch.PrintCost(count);
}

void SendBare(const std::string& name, int64_t count, Pool& pool) {
  load::Writer writer(kSettings);
  const load::TopicHandle topic = writer.Open(name);
  // As Start does, it asks again, or a new librdkafka would wait 500 ms for its producer id.
  writer.Open(name);
  std::string bytes;
  const piste::bench::Stopwatch stopwatch;
  for (int64_t number = 0; number < count; ++number) {
    const Payment& payment = pool.Numbered(number);
    if (!payment.SerializeToString(&bytes)) throw std::runtime_error("cannot encode a payment");
    writer.Write(topic, payment.account(), bytes);
  }
  writer.Flush();
  stopwatch.PrintCost(count);
}

// Each payment is there once and whole, and each partition is in order.
void Check(const std::string& name, int64_t count, Pool& pool) {
  std::vector<bool> seen(count);
  std::map<int, int64_t> next;
  Payment read;
  const auto judge = [&](const load::Record& record) {
    if (!load::Parse(record.value.value_or(""), read)) throw std::runtime_error("a bad record");
    const int64_t number = read.time_ms();
    if (number < next[record.partition] || number >= count || seen[number])
      throw std::runtime_error("repeated or reordered: payment " + std::to_string(number));
    const Payment& sent = pool.Numbered(number);
    if (record.key != sent.account() || record.value != sent.SerializeAsString())
      throw std::runtime_error("changed: payment " + std::to_string(number));
    seen[number] = true;
    next[record.partition] = number + 1;
  };
  load::Reader(name).ReadToEnd(judge, load::Seconds(60));
  if (const auto lost = std::count(seen.begin(), seen.end(), false); lost > 0)
    throw std::runtime_error(std::to_string(lost) + " payments are lost");
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, decltype(&Check)> verbs{
      {"piste", SendWithPiste}, {"bare", SendBare}, {"check", Check}};
  if (argc != 5 || !verbs.contains(argv[1])) {
    std::cerr << "usage: producer_job piste|bare|check TOPIC COUNT NOTE_BYTES\n";
    return 2;
  }
  try {
    Pool pool(std::stoul(argv[4]));
    verbs.at(argv[1])(argv[2], std::stoll(argv[3]), pool);
  } catch (const std::exception& error) {
    std::cerr << "producer_job: " << error.what() << "\n";
    return 1;
  }
  return 0;
}
