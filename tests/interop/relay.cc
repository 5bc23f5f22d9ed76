// Copies orders from app.input to app.output, and counts the hop in each.
#include <piste/piste.h>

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

}  // namespace

int main(int argc, char** argv) {
  piste::App app("relay", argc, argv);
  auto input = app.Register<Order>(app.Setting("input"), FormatNamed(app.Setting("from")));
  auto output = app.Register<Order>(app.Setting("output"), FormatNamed(app.Setting("to")));
  app.Stream<Relay>("relay", {input}, output);
  return app.Main();
}
