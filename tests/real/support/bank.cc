#include "support/bank.h"

#include <fmt/core.h>

#include "payments.pb.h"

namespace piste::real {
namespace {

constexpr int kAccountsPerPartition = 5;

}  // namespace

Bank::Bank() {
  kafka_.CreateTopic(input_, kPartitions);
  kafka_.CreateTopic(output_, kPartitions);
}

Child Bank::Launch(const Flags& flags, const Child::Variables& variables) const {
  return Child(Command(BALANCES_PROGRAM, flags), variables);
}

Child Bank::LaunchScripted(const Flags& flags, const Child::Variables& variables) {
  kafka_.CreateTopic(output_ + "-ballast", 1);
  return Child(Command(SCRIPTED_BANK_PROGRAM, flags), variables);
}

int Bank::RunToEnd(Flags flags) const {
  flags.emplace_back("--until-end");
  Child bank = Launch(flags);
  const int status = bank.Wait();
  if (status != 0) std::cerr << bank.output();
  return status;
}

std::vector<Message> Bank::Payments(int count, int32_t partition, const std::string& note) {
  std::vector<Message> messages;
  examples::Payment payment;
  payment.set_note(note);
  for (int i = 0; i < count; ++i) {
    payment.set_account(fmt::format("{}-{}", partition, ++payments_ % kAccountsPerPartition));
    payment.set_cents(static_cast<int64_t>(payments_));
    auto& totals = expected_[payment.account()];
    totals.emplace_back(totals.size() + 1,
                        (totals.empty() ? 0 : totals.back().second) + payment.cents());
    messages.push_back({payment.account(), payment.SerializeAsString(), partition});
  }
  return messages;
}

void Bank::Pay(int count) {
  for (int32_t partition = 0; partition < kPartitions; ++partition)
    kafka_.Send(input_, Payments(count, partition));
}

void Bank::ExpectEachCountedOnce() {
  History published;
  for (const Message& message : kafka_.Read(output_, payments_)) {
    examples::Balance balance;
    ASSERT_TRUE(balance.ParseFromString(message.value.value()));
    published[message.key.value()].emplace_back(balance.count(), balance.cents());
  }
  EXPECT_EQ(published, expected_);
}

std::string Bank::OwnerNode(int32_t partition) const {
  return fmt::format("/piste/{}/balances/{}", name_, partition);
}

std::string Bank::Skip(int32_t partition, int64_t offset) const {
  return fmt::format("skip=balances:{}:{}:{}", input_, partition, offset);
}

Flags Bank::Command(const char* program, const Flags& flags) const {
  Flags command{program, "--name=" + name_, "--set=app.input=" + input_,
                "--set=app.output=" + output_};
  command.insert(command.end(), flags.begin(), flags.end());
  return command;
}

}  // namespace piste::real
