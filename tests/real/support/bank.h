#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "support/await.h"
#include "support/child.h"
#include "support/cluster.h"
#include "support/kafka_client.h"

namespace piste::real {

using Flags = std::vector<std::string>;

// Topics and an app name for examples/balances, and what it must publish for the payments made.
class Bank : public ::testing::Test {
 protected:
  // For each account, its count and cents after each payment.
  using History = std::map<std::string, std::vector<std::pair<int64_t, int64_t>>>;

  static constexpr int kPartitions = 2;
  // The next owner need not wait long for one that has died.
  static constexpr const char* kShortSession = "--set=zookeeper.session_timeout=1500ms";

  Bank();

  Child Launch(const Flags& flags = {}, const Child::Variables& variables = {}) const;
  // The same app, with a handler that does as each payment's note says. See scripted_bank.cc.
  Child LaunchScripted(const Flags& flags = {}, const Child::Variables& variables = {});
  // Gives the exit status.
  int RunToEnd(Flags flags = {}) const;
  static void AwaitRunning(Child& bank) { bank.AwaitOutput("running in epoch", kPartitions); }

  // Makes payments that must count, without sending them.
  std::vector<Message> Payments(int count, int32_t partition, const std::string& note = "");
  // Sends `count` to each partition.
  void Pay(int count);
  // Waits for the outputs. Each payment must have made one, in order, with the right total.
  void ExpectEachCountedOnce();

  const History& expected() const { return expected_; }
  size_t payments() const { return payments_; }
  Flags Command(const char* program, const Flags& flags) const;
  std::string OwnerNode(int32_t partition) const;
  std::string Skip(int32_t partition, int64_t offset) const;

  const std::string name_ = UniqueName();
  const std::string input_ = name_ + "-payments";
  const std::string output_ = name_ + "-balances";
  KafkaClient kafka_;

 private:
  History expected_;
  size_t payments_ = 0;
};

}  // namespace piste::real
