// State in a structure of your own: an order book for each symbol, matched by price and then time.
#pragma once

#include <piste/piste.h>

#include <algorithm>
#include <utility>

#include "book.h"
#include "orders.pb.h"

using piste::examples::Order;
using piste::examples::Trade;

class Matcher : public piste::StreamProcessor<Order> {
 public:
  explicit Matcher(piste::Topic<Trade> trades) : trades_(std::move(trades)) {}

  absl::Status Process(const Order& order, piste::Context& context) override {
    if (order.price() <= 0 || order.quantity() <= 0)
      return absl::InvalidArgumentError("an order needs a positive price and quantity");
    Book* book = books_.Mutable(context.key());
    Book::Side& other = book->SideOf(!order.buy());
    const int64_t worst_rank = Book::Rank(!order.buy(), order.price());

    int64_t left = order.quantity();
    while (left > 0 && !other.empty() && other.begin()->first <= worst_rank) {
      auto& [rank, resting] = *other.begin();
      Trade trade;
      trade.set_resting_order(resting.id);
      trade.set_incoming_order(order.id());
      trade.set_price(Book::Rank(!order.buy(), rank));
      trade.set_quantity(std::min(left, resting.quantity));
      if (absl::Status sent = context.Publish(trades_, context.key(), trade); !sent.ok())
        return sent;
      left -= trade.quantity();
      resting.quantity -= trade.quantity();
      if (resting.quantity == 0) other.erase(other.begin());
    }
    if (left > 0)
      book->SideOf(order.buy())
          .insert({Book::Rank(order.buy(), order.price()), {order.id(), left}});
    return absl::OkStatus();
  }

 private:
  piste::Table<Book> books_{this, "books"};
  piste::Topic<Trade> trades_;
};
