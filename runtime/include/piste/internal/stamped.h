// Rows that have a time.
#pragma once

#include <absl/status/status.h>
#include <absl/time/time.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

#include <piste/codec.h>
#include <piste/due.h>

namespace piste {
class Context;
}

namespace piste::internal {

// Times are milliseconds since 1970, up to the year 9999.
inline constexpr int64_t kLastTime = 253'402'300'799'999;
inline constexpr int64_t kNever = INT64_MAX / 2;

inline int64_t ToMillis(absl::Time time) {
  return std::clamp<int64_t>(absl::ToUnixMillis(time), 0, kLastTime);
}
// Throws unless it is whole milliseconds, from `least_ms` to 100 years.
int64_t CheckedMillis(absl::Duration duration, int64_t least_ms, std::string_view what);

// As 8 bytes, big-endian.
void AppendNumber(int64_t number, std::string& bytes);
// From the end of `bytes`, which must have room for it.
int64_t TakeLastNumber(std::string_view& bytes);
absl::Status CutShort();

// The value comes first, so that a pointer to the row is one to the value.
template <class T>
struct Stamped {
  T value{};
  int64_t stamp = kNever;
};

// What is done with a row whose time has come.
class Expiry {
 public:
  virtual std::string_view KeyOf(std::string_view row_key) const { return row_key; }
  // How many further Dues the row holds for the same time as its next.
  virtual int64_t CountTwins(std::string_view /*row_key*/) const { return 0; }
  // Takes what is due out of the row, and hands it to the processor.
  virtual absl::Status Fire(std::string_view row_key, Context& context) = 0;
  // The same, but only encodes it.
  virtual absl::Status Discard(std::string_view row_key, Due<std::string>* encoded) = 0;
  // Hands the processor what Discard gave.
  virtual absl::Status Refire(const Due<std::string>& encoded, Context& context) = 0;

 protected:
  ~Expiry() = default;
};

struct Timing {
  // A row is due so long after its stamp.
  int64_t delay_ms = 0;
  // Null if the row is just erased.
  Expiry* expiry = nullptr;
};

}  // namespace piste::internal

template <piste::Encodable T>
struct piste::Codec<piste::internal::Stamped<T>> {
  static std::string Name() { return Codec<T>::Name(); }

  static absl::Status Encode(const internal::Stamped<T>& row, std::string* bytes) {
    absl::Status status = Codec<T>::Encode(row.value, bytes);
    internal::AppendNumber(row.stamp, *bytes);
    return status;
  }

  static absl::Status Decode(std::string_view bytes, internal::Stamped<T>* row) {
    if (bytes.size() < sizeof(row->stamp)) return internal::CutShort();
    row->stamp = internal::TakeLastNumber(bytes);
    return Codec<T>::Decode(bytes, &row->value);
  }
};
