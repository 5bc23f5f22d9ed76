#include "shop.h"

int main(int argc, char** argv) {
  piste::App app("shop", argc, argv);
  checkout::WireShop(app);
  return app.Main();
}
