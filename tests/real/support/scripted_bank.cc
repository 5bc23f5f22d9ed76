// examples/balances with a handler that misbehaves as each payment's note says. Its state is the
// example's, so either can take over from the other.
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <iostream>
#include <thread>

#include "balances/balances.h"

class ScriptedBalances : public Balances {
 public:
  ScriptedBalances(piste::Topic<Balance> output, piste::Topic<std::string> ballast)
      : Balances(std::move(output)), ballast_(std::move(ballast)) {}

  absl::Status Process(const Payment& payment, piste::Context& context) override {
    const std::string& note = payment.note();
    if (note == "hang") Hang();
    if (note == "freeze") std::raise(SIGSTOP);
    if (note.starts_with("take 1ms")) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    if (note == "take 3s") std::this_thread::sleep_for(std::chrono::seconds(3));
    if (note == "flood")
      context.Publish(ballast_, context.key(), std::string(100 << 10, 'x')).IgnoreError();
    return Balances::Process(payment, context);
  }

 private:
  [[noreturn]] static void Hang() {
    std::cerr << "the handler hangs\n";
    while (true) pause();
  }

  piste::Topic<std::string> ballast_;
};

int main(int argc, char** argv) {
  piste::App app("bank", argc, argv);
  const std::string output = app.Setting("output");
  app.Stream<ScriptedBalances>("balances", {app.Register<Payment>(app.Setting("input"))},
                               app.Register<Balance>(output),
                               app.Register<std::string>(output + "-ballast"));
  return app.Main();
}
