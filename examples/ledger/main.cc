#include "ledger.h"

int main(int argc, char** argv) {
  piste::App app("ledger", argc, argv);
  auto payments = app.Register<Payment>(app.Setting("input", "payments"));
  auto balances = app.Register<Balance>(app.Setting("output", "balances"));
  app.Stream<Ledger>("ledger", {payments}, balances, absl::Seconds(3));
  return app.Main();
}
