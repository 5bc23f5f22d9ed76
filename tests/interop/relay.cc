// Copies orders from app.input to app.output, and counts the hop in each. As `relay send`, it is a
// Producer that sends an order twice, given in protobuf's text format.
#include <google/protobuf/text_format.h>
#include <piste/piste.h>

#include <iostream>
#include <string>
#include <utility>

#include "orders-value.pb.h"

namespace {

using piste::interop::Order;

class Relay : public piste::StreamProcessor<Order> {
 public:
  explicit Relay(piste::Topic<Order> output) : output_(std::move(output)) {}

  absl::Status Process(const Order& order, piste::Context& context) override {
    Order next = order;
    next.set_hops(order.hops() + 1);
    return context.Publish(output_, context.key(), next, {.headers = context.headers()});
  }

 private:
  piste::Topic<Order> output_;
};

// Such as "avro", "json-bare" or "proto-header".
piste::Format FormatNamed(const std::string& name) {
  piste::Format format = name.starts_with("avro")   ? piste::Avro()
                         : name.starts_with("json") ? piste::Json()
                                                    : piste::Protobuf();
  if (name.ends_with("-bare")) return format;
  return format.Framed(name.ends_with("-header") ? piste::SchemaIdIn::kHeader
                                                 : piste::SchemaIdIn::kPrefix);
}

absl::Status Send(piste::Producer producer) {
  auto output =
      producer.Register<Order>(producer.Setting("output"), FormatNamed(producer.Setting("to")));
  Order order;
  if (!google::protobuf::TextFormat::ParseFromString(producer.Setting("order"), &order))
    return absl::InvalidArgumentError("app.order is no order");
  absl::Status status = producer.Start();
  if (status.ok()) status = producer.SendAsync(output, "key", order);
  if (status.ok()) status = producer.Send(output, "key", order).status();
  return status.ok() ? producer.Close() : status;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc > 1 && std::string(argv[1]) == "send") {
    const absl::Status status = Send({"sender", argc - 1, argv + 1});
    std::cerr << status.message();
    return status.ok() ? 0 : 1;
  }
  piste::App app("relay", argc, argv);
  auto input = app.Register<Order>(app.Setting("input"), FormatNamed(app.Setting("from")));
  auto output = app.Register<Order>(app.Setting("output"), FormatNamed(app.Setting("to")));
  app.Stream<Relay>("relay", {input}, output);
  return app.Main();
}
