// All that the shop and billing know of each other. Every key is a customer's account.
#pragma once

#include <piste/event.h>

#include "checkout.pb.h"

namespace checkout {

using piste::examples::checkout::Amount;
using piste::examples::checkout::Order;
using piste::examples::checkout::Refusal;

using PlaceOrder = piste::Event<"place_order", Order>;
inline const piste::Events<PlaceOrder> kOrders("orders", piste::MetaAndData());

using Deposit = piste::Event<"deposit", Amount>;
using Charge = piste::Event<"charge", Amount>;
inline const piste::Events<Deposit, Charge> kBilling("billing", piste::MetaAndData());

using Charged = piste::Event<"charged", Amount>;
using ChargeFailed = piste::ErrorOf<Charge>;  // event.error.charge
inline const piste::Events<Charged, ChargeFailed> kReceipts("receipts", piste::MetaAndData());

using OrderPaid = piste::Event<"order_paid", Order>;
using OrderRefused = piste::Event<"order_refused", Refusal>;
inline const piste::Events<OrderPaid, OrderRefused> kOutcomes("outcomes", piste::MetaAndData());

}  // namespace checkout
