#include "load/source.h"

#include <chrono>
#include <cmath>
#include <stdexcept>

#include "absl/strings/str_cat.h"

namespace load {
namespace {

constexpr int kLines = 5;

constexpr std::array kShops = {
    "Alder", "Brightwell", "Corner",  "Dockside", "Evergreen", "Foxglove",  "Granite", "Harbour",
    "Ivy",   "Juniper",    "Kestrel", "Lantern",  "Meadow",    "Northgate", "Orchard", "Pembroke"};
constexpr std::array kTrades = {"Bakery",   "Books",    "Coffee", "Cycles", "Fuel",   "Grocers",
                                "Hardware", "Pharmacy", "Pizza",  "Rail",   "Sports", "Taxis"};
constexpr std::array kChannels = {"contactless",  "chip and PIN", "online order", "direct debit",
                                  "phone wallet", "subscription", "transfer",     "pre-order"};

}  // namespace

const piste::examples::Payment& PaymentSource::Next() {
  payment_.Clear();
  NextKey();
  payment_.set_cents(1 + static_cast<int64_t>(Below(50'000)));
  if (traffic_.tiny) {
    absl::StrAppend(payment_.mutable_merchant(), absl::Dec(Below(10'000), absl::kZeroPad4));
  } else {
    Describe();
  }
  for (std::minstd_rand filler(account_); key_.size() < traffic_.key_bytes;)
    absl::StrAppend(&key_, "/", absl::Hex(filler(), absl::kZeroPad8));
  return payment_;
}

const std::string& PaymentSource::Value() {
  Encode(payment_, traffic_.format, value_);
  if (traffic_.nested) AppendLines();
  return value_;
}

void PaymentSource::NextKey() {
  // A prime, so that its multiples reach every account.
  constexpr uint64_t kStride = 2'654'435'761;
  if (traffic_.skewed) {
    const double share = std::uniform_real_distribution()(random_);
    account_ = static_cast<uint64_t>(std::pow(traffic_.keys + 1, share)) - 1;
  } else {
    account_ = traffic_.in_turn ? (account_ + kStride) % traffic_.keys : Below(traffic_.keys);
  }
  key_.clear();
  absl::StrAppend(&key_, "acct", absl::Dec(account_, absl::kZeroPad8));
}

int64_t PaymentSource::NextTime() {
  if (traffic_.time_step > 0) return traffic_.time_step * dated_++;
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::milliseconds>(now).count();
}

void PaymentSource::Describe() {
  payment_.set_account(key_);
  payment_.set_time_ms(NextTime());
  absl::StrAppend(payment_.mutable_merchant(), Pick(kShops), " ", Pick(kTrades), " #");
  absl::StrAppend(payment_.mutable_merchant(), Below(10'000));
  std::string* note = payment_.mutable_note();
  do {
    absl::StrAppend(note, Pick(kChannels), ", card ");
    absl::StrAppend(note, absl::Dec(Below(10'000), absl::kZeroPad4));
    absl::StrAppend(note, ", ref ", absl::Hex(random_(), absl::kZeroPad16));
  } while (note->size() < traffic_.note_bytes);
}

// Protobuf reads two messages end to end as one.
void PaymentSource::AppendLines() {
  basket_.Clear();
  for (int i = 0; i < kLines; ++i) {
    auto& line = *basket_.add_lines();
    line.set_quantity(1 + static_cast<int32_t>(Below(9)));
    auto& product = *line.mutable_product();
    product.set_code(absl::StrCat("sku", Below(100'000)));
    product.mutable_price()->set_cents(static_cast<int64_t>(Below(10'000)));
    product.mutable_price()->set_currency("EUR");
  }
  if (!basket_.AppendToString(&value_)) throw std::runtime_error("cannot encode a basket");
}

}  // namespace load
