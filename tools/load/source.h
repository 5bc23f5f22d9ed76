// Makes up payments.
#pragma once

#include <array>
#include <cstdint>
#include <random>
#include <string>

#include "baskets.pb.h"
#include "load/formats.h"
#include "payments.pb.h"

namespace load {

struct Traffic {
  int64_t count = 0;
  int64_t keys = 0;
  int64_t time_step = 0;  // Milliseconds between times, from 1970. Zero gives the present time.
  int64_t rate = 0;       // Records a second. Zero is as fast as possible.
  uint64_t seed = 1;
  bool in_turn = false;  // Pays each account once before any twice, in a scattered order.
  bool skewed = false;   // Pays the Nth account in proportion to 1/N.
  bool tiny = false;     // Values of about 10 bytes.
  bool nested = false;   // Each value is a Basket.
  size_t note_bytes = 0;
  size_t key_bytes = 0;
  Format format = Format::kProtobuf;
  std::string compression = "lz4";
};

class PaymentSource {
 public:
  explicit PaymentSource(const Traffic& traffic) : traffic_(traffic), random_(traffic.seed) {}

  const piste::examples::Payment& Next();
  // The record for the last payment.
  const std::string& key() const { return key_; }
  const std::string& Value();

 private:
  void NextKey();
  int64_t NextTime();
  void Describe();
  void AppendLines();
  uint64_t Below(uint64_t limit) { return random_() % limit; }
  template <size_t N>
  const char* Pick(const std::array<const char*, N>& words) {
    return words[Below(N)];
  }

  const Traffic traffic_;
  int64_t dated_ = 0;
  uint64_t account_ = 0;
  std::mt19937_64 random_;
  piste::examples::Payment payment_;
  piste::bench::Basket basket_;
  std::string key_;
  std::string value_;
};

}  // namespace load
