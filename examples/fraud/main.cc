#include "fraud.h"

int main(int argc, char** argv) {
  piste::App app("fraud", argc, argv);
  auto payments = app.Register<Payment>(app.Setting("input", "payments"));
  auto alerts = app.Register<Alert>(app.Setting("output", "alerts"));
  app.Stream<Fraud>("fraud", {payments}, alerts);
  return app.Main();
}
