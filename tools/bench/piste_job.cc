// The balances job on piste, with nothing but what a user gets by default.

#include <piste/piste.h>

#include <optional>
#include <string>
#include <utility>

#include "payments.pb.h"

namespace {

using piste::examples::Balance;
using piste::examples::Payment;
using Output = std::optional<piste::Topic<Balance>>;

class Balances : public piste::StreamProcessor<Payment> {
 public:
  explicit Balances(Output output) : output_(std::move(output)) {}

  absl::Status Process(const Payment& payment, piste::Context& context) override {
    Balance* total = totals_.Mutable(context.key());
    total->set_cents(total->cents() + payment.cents());
    total->set_count(total->count() + 1);
    return output_ ? context.Publish(*output_, context.key(), *total) : absl::OkStatus();
  }

 private:
  piste::Table<Balance> totals_{this, "totals"};
  Output output_;
};

}  // namespace

int main(int argc, char** argv) {
  piste::App app("bench", argc, argv);
  auto payments = app.Register<Payment>(app.Setting("input", "payments"));
  const std::string output = app.Setting("output", "");
  Output balances;
  if (!output.empty()) balances.emplace(app.Register<Balance>(output));
  app.Stream<Balances>("balances", {payments}, balances);
  return app.Main();
}
