// A plain C++ structure, and the Codec that lets piste keep it.
#pragma once

#include <piste/codec.h>

#include <cstdint>
#include <map>
#include <sstream>
#include <string>
#include <string_view>

struct Book {
  struct Resting {
    int64_t id;
    int64_t quantity;
  };
  // By rank: the best price comes first, and among equal prices the oldest order.
  using Side = std::multimap<int64_t, Resting>;

  // A bid's rank is its negated price. So this also turns a rank into a price.
  static int64_t Rank(bool buy, int64_t price) { return buy ? -price : price; }
  Side& SideOf(bool buy) { return buy ? bids : asks; }

  Side bids;
  Side asks;
};

// One line for each order. It runs once a checkpoint for each book that changed, not once an order.
template <>
struct piste::Codec<Book> {
  static std::string Name() { return "book.1"; }

  static absl::Status Encode(const Book& book, std::string* bytes) {
    std::ostringstream out;
    for (const bool buy : {true, false}) {
      for (const auto& [rank, order] : buy ? book.bids : book.asks)
        out << buy << ' ' << rank << ' ' << order.id << ' ' << order.quantity << '\n';
    }
    *bytes = out.str();
    return absl::OkStatus();
  }

  static absl::Status Decode(std::string_view bytes, Book* book) {
    std::istringstream in{std::string(bytes)};
    while (!(in >> std::ws).eof()) {
      bool buy = false;
      int64_t rank = 0;
      Book::Resting order{};
      if (!(in >> buy >> rank >> order.id >> order.quantity))
        return absl::InvalidArgumentError("a line of the book is not four numbers");
      book->SideOf(buy).emplace(rank, order);
    }
    return absl::OkStatus();
  }
};
