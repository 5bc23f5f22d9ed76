#include "billing.h"

int main(int argc, char** argv) {
  piste::App app("billing", argc, argv);
  checkout::WireBilling(app);
  return app.Main();
}
