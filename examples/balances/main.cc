#include "balances.h"

int main(int argc, char** argv) {
  piste::App app("bank", argc, argv);
  auto payments = app.Register<Payment>(app.Setting("input", "payments"));
  auto balances = app.Register<Balance>(app.Setting("output", "balances"));
  app.Stream<Balances>("balances", {payments}, balances);
  return app.Main();
}
