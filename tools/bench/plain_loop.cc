// The plain loop on bare protobuf.

#include "plain_loop.h"

#include <iostream>
#include <string>

#include "baskets.pb.h"
#include "customers.pb.h"

namespace {

using piste::bench::BareProtobuf;
using piste::bench::Basket;
using piste::bench::PlainLoop;
using piste::examples::Payment;

struct LargeRow : piste::bench::SmallRow {
  using Message = piste::bench::Customer;

  std::string profile;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 5 && argc != 6) {
    std::cerr << "usage: plain_loop NAME INPUT CHANGELOG OUTPUT [nested | PROFILE_BYTES]\n"
                 "An empty OUTPUT is none.\n";
    return 2;
  }
  try {
    if (argc == 5) {
      PlainLoop<BareProtobuf<Payment>>(argv[1], argv[2], argv[3], argv[4]).Run();
    } else if (argv[5] == std::string("nested")) {
      PlainLoop<BareProtobuf<Basket>>(argv[1], argv[2], argv[3], argv[4]).Run();
    } else {
      PlainLoop<BareProtobuf<Payment>, LargeRow>(argv[1], argv[2], argv[3], argv[4],
                                                 std::stoul(argv[5]))
          .Run();
    }
  } catch (const std::exception& error) {
    std::cerr << "plain_loop: " << error.what() << "\n";
    return 1;
  }
  return 0;
}
