// Asks billing to charge each order, and settles the order when the answer comes.
#pragma once

#include <piste/piste.h>

#include <string>
#include <utility>

#include "events.h"

namespace checkout {

class Shop : public piste::StreamProcessor<PlaceOrder, Charged, ChargeFailed> {
 public:
  Shop(piste::EventTopic<Charge> billing, piste::EventTopic<OrderPaid, OrderRefused> outcomes)
      : billing_(std::move(billing)), outcomes_(std::move(outcomes)) {}

  absl::Status Process(const PlaceOrder& order, piste::Context& context) override {
    // Two customers may choose one id.
    const std::string reference = std::string(context.key()) + "/" + order.data.id();
    if (open_.Find(reference) != nullptr) return absl::OkStatus();  // It is being charged already.
    open_.Put(reference, order.data);
    Charge charge{.meta = {.correlation_id = reference}};
    charge.data.set_cents(order.data.cents());
    return context.Publish(billing_, context.key(), charge);
  }

  absl::Status Process(const Charged& charged, piste::Context& context) override {
    const Order* order = open_.Find(charged.meta.correlation_id);
    if (order == nullptr) return absl::OkStatus();  // Someone else's charge.
    const OrderPaid paid{*order};
    open_.Erase(charged.meta.correlation_id);
    return context.Publish(outcomes_, context.key(), paid);
  }

  absl::Status Process(const ChargeFailed& failed, piste::Context& context) override {
    const Order* order = open_.Find(failed.meta.correlation_id);
    if (order == nullptr) return absl::OkStatus();
    OrderRefused refused;
    refused.data.set_order_id(order->id());
    refused.data.set_reason(failed.data.error);
    open_.Erase(failed.meta.correlation_id);
    return context.Publish(outcomes_, context.key(), refused);
  }

 private:
  piste::Table<Order> open_{this, "open"};
  piste::EventTopic<Charge> billing_;
  piste::EventTopic<OrderPaid, OrderRefused> outcomes_;
};

inline void WireShop(piste::App& app) {
  app.Stream<Shop>("shop", {app.Register(kOrders), app.Register(kReceipts)},
                   app.Register(kBilling.Only<Charge>()), app.Register(kOutcomes));
}

}  // namespace checkout
