// examples/balances, after its processor has been renamed.
#include "balances/balances.h"

int main(int argc, char** argv) {
  piste::App app("bank", argc, argv);
  app.Stream<Balances>("totals", {app.Register<Payment>(app.Setting("input"))},
                       app.Register<Balance>(app.Setting("output")));
  return app.Main();
}
