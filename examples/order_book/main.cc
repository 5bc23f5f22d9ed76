#include "matcher.h"

int main(int argc, char** argv) {
  piste::App app("exchange", argc, argv);
  auto orders = app.Register<Order>(app.Setting("input", "orders"));
  auto trades = app.Register<Trade>(app.Setting("output", "trades"));
  app.Stream<Matcher>("matcher", {orders}, trades);
  return app.Main();
}
