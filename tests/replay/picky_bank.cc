// examples/balances with a fault. Its state is the example's, so either can take over from the
// other.
#include <chrono>
#include <thread>

#include "balances/balances.h"

class PickyBalances : public Balances {
 public:
  PickyBalances(piste::Topic<Balance> output, std::string fault)
      : Balances(std::move(output)), fault_(std::move(fault)) {}

  absl::Status Process(const Payment& payment, piste::Context& context) override {
    if (fault_ == "slow") std::this_thread::sleep_for(std::chrono::milliseconds(10));
    if (fault_ == "doubles") Balances::Process(payment, context).IgnoreError();
    if (fault_ == payment.note()) return absl::InvalidArgumentError("it does not like the note");
    return Balances::Process(payment, context);
  }

 private:
  std::string fault_;
};

int main(int argc, char** argv) {
  piste::App app("bank", argc, argv);
  app.Stream<PickyBalances>("balances", {app.Register<Payment>(app.Setting("input"))},
                            app.Register<Balance>(app.Setting("output")), app.Setting("fault"));
  return app.Main();
}
