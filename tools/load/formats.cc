#include "load/formats.h"

#include <stdexcept>

#include "absl/strings/str_cat.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/util/json_util.h"
#include "google/protobuf/wire_format_lite.h"

namespace load {
namespace {

using google::protobuf::io::CodedInputStream;
using google::protobuf::io::CodedOutputStream;
using piste::examples::Balance;
using piste::examples::Payment;
using Wire = google::protobuf::internal::WireFormatLite;

// No made-up payment has a character to escape.
std::string ToJson(const Payment& payment) {
  return absl::StrCat(R"({"account":")", payment.account(), R"(","cents":)", payment.cents(),
                      R"(,"time_ms":)", payment.time_ms(), R"(,"merchant":")", payment.merchant(),
                      R"(","note":")", payment.note(), R"("})");
}

void AppendAvro(int64_t number, std::string& bytes) {
  uint8_t varint[10];
  bytes.append(varint,
               CodedOutputStream::WriteVarint64ToArray(Wire::ZigZagEncode64(number), varint));
}

void AppendAvro(const std::string& text, std::string& bytes) {
  AppendAvro(std::ssize(text), bytes);
  bytes += text;
}

class AvroReader {
 public:
  explicit AvroReader(std::string_view bytes)
      : in_(reinterpret_cast<const uint8_t*>(bytes.data()), static_cast<int>(bytes.size())) {}

  int64_t Long() {
    uint64_t bits = 0;
    sound_ &= in_.ReadVarint64(&bits);
    return Wire::ZigZagDecode64(bits);
  }
  void Text(std::string* text) { sound_ &= in_.ReadString(text, static_cast<int>(Long())); }
  bool AtSoundEnd() { return sound_ && !in_.Skip(1); }

 private:
  CodedInputStream in_;
  bool sound_ = true;
};

// Neither a payment nor a balance starts with a brace or a zero as protobuf.
bool ParseMessage(std::string_view bytes, std::string_view frame,
                  google::protobuf::Message& message) {
  if (bytes.starts_with('{'))
    return google::protobuf::util::JsonStringToMessage(std::string(bytes), &message).ok();
  if (bytes.starts_with(frame)) bytes.remove_prefix(frame.size());
  return message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
}

}  // namespace

void Encode(const Payment& payment, Format format, std::string& bytes) {
  if (format == Format::kJson) {
    bytes = ToJson(payment);
  } else if (format == Format::kAvro) {
    bytes = kAvroPayment;
    AppendAvro(payment.account(), bytes);
    AppendAvro(payment.cents(), bytes);
    AppendAvro(payment.time_ms(), bytes);
    AppendAvro(payment.merchant(), bytes);
    AppendAvro(payment.note(), bytes);
  } else {
    bytes = format == Format::kFramed ? kFramedPayment : "";
    if (!payment.AppendToString(&bytes)) throw std::runtime_error("cannot encode a payment");
  }
}

bool Parse(std::string_view bytes, Payment& payment) {
  if (!bytes.starts_with(kAvroPayment)) return ParseMessage(bytes, kFramedPayment, payment);
  AvroReader in(bytes.substr(kAvroPayment.size()));
  in.Text(payment.mutable_account());
  payment.set_cents(in.Long());
  payment.set_time_ms(in.Long());
  in.Text(payment.mutable_merchant());
  in.Text(payment.mutable_note());
  return in.AtSoundEnd();
}

bool Parse(std::string_view bytes, Balance& balance) {
  if (!bytes.starts_with(kAvroBalance)) return ParseMessage(bytes, kFramedBalance, balance);
  AvroReader in(bytes.substr(kAvroBalance.size()));
  balance.set_cents(in.Long());
  balance.set_count(in.Long());
  return in.AtSoundEnd();
}

}  // namespace load
