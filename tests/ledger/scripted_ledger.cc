// examples/ledger with a short timeout. It sends itself the signal `app.signal` when it first comes
// to the step `app.at`.
#include <atomic>
#include <csignal>

#include "ledger/ledger.h"

class ScriptedLedger : public Ledger {
 public:
  ScriptedLedger(piste::Topic<Balance> output, std::string step, int signal)
      : Ledger(std::move(output), absl::Seconds(1)), step_(std::move(step)), signal_(signal) {}

  absl::StatusOr<std::string> Restore(piste::Partition& partition) override {
    Reach("before Restore");
    absl::StatusOr<std::string> position = Ledger::Restore(partition);
    Reach("after Restore");
    return position;
  }

  absl::Status Process(const Payment& payment, piste::Context& context) override {
    if (++calls_ == 10) Reach("in Process");
    return Ledger::Process(payment, context);
  }

  absl::Status Flush(const piste::Checkpoint& checkpoint) override {
    Reach("before Flush");
    absl::Status flushed = Ledger::Flush(checkpoint);
    Reach("after Flush");
    return flushed;
  }

 private:
  void Reach(std::string_view step) const {
    static std::atomic<bool> reached = false;
    if (step == step_ && !reached.exchange(true)) std::raise(signal_);
  }

  std::string step_;
  int signal_;
  int calls_ = 0;
};

int main(int argc, char** argv) {
  piste::App app("ledger", argc, argv);
  app.Stream<ScriptedLedger>("ledger", {app.Register<Payment>(app.Setting("input"))},
                             app.Register<Balance>(app.Setting("output")), app.Setting("at"),
                             std::stoi(app.Setting("signal", "0")));
  return app.Main();
}
