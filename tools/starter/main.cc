#include "balances.h"

int main(int argc, char** argv) {
  piste::App app("@NAME@", argc, argv);
  Wire(app);
  return app.Main();
}
