// The plain loop on other formats. It knows its schemas in advance, and asks no registry.

#include <avro.h>

#include <array>
#include <iostream>
#include <string>

#include "absl/time/clock.h"
#include "load/formats.h"
#include "plain_loop.h"

namespace {

using piste::bench::PlainLoop;
using piste::examples::Balance;
using Bare = piste::bench::BareProtobuf<piste::examples::Payment>;

std::string_view Unframed(const load::Record& record, std::string_view frame) {
  const std::string_view value = record.value.value_or("");
  if (!value.starts_with(frame)) throw std::runtime_error("a payment has another schema");
  return value.substr(frame.size());
}

class Framed : Bare {
 public:
  int64_t Read(const load::Record& record) { return Parse(Unframed(record, load::kFramedPayment)); }
  void Write(load::Writer& writer, const load::TopicHandle& topic, std::string_view key,
             const Balance& total) {
    writer.Write(topic, key, Serialize(load::kFramedBalance, total));
  }
};

// With the headers that piste gives an event.
class Events : Bare {
 public:
  int64_t Read(const load::Record& record) {
    if (record.Header("event.name") != "paid") throw std::runtime_error("an event is no payment");
    return Bare::Read(record);
  }
  void Write(load::Writer& writer, const load::TopicHandle& topic, std::string_view key,
             const Balance& total) {
    writer.WriteWithHeaders(topic, key, Serialize("", total),
                            {{"event.name", "changed"},
                             {"event.id", NextId()},
                             {"event.time", Now()},
                             {"event.source", "plain-loop"}});
  }

 private:
  std::string_view NextId() {
    constexpr int kDigitsPerDraw = 16;
    uint64_t bits = 0;
    for (int digits = 0; char& digit : id_) {
      if (digit == '-') continue;
      bits = digits++ % kDigitsPerDraw == 0 ? random_() : bits >> 4;
      digit = "0123456789abcdef"[bits & 15];
    }
    return id_;
  }
  std::string_view Now() {
    const int64_t now_ms = absl::ToUnixMillis(absl::Now());
    if (std::exchange(now_ms_, now_ms) != now_ms)
      now_ = absl::FormatTime("%FT%H:%M:%E3SZ", absl::FromUnixMillis(now_ms), absl::UTCTimeZone());
    return now_;
  }

  std::mt19937_64 random_{std::random_device()()};
  std::string id_ = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
  int64_t now_ms_ = 0;
  std::string now_;
};

void Require(int avro_result) {
  if (avro_result != 0) throw std::runtime_error(avro_strerror());
}

class AvroRecord {
 public:
  explicit AvroRecord(std::string_view json) {
    Require(avro_schema_from_json_length(json.data(), json.size(), &schema_));
    class_ = avro_generic_class_from_schema(schema_);
    Require(avro_generic_value_new(class_, &value_));
  }
  AvroRecord(const AvroRecord&) = delete;
  AvroRecord& operator=(const AvroRecord&) = delete;
  ~AvroRecord() {
    avro_value_decref(&value_);
    avro_value_iface_decref(class_);
    avro_schema_decref(schema_);
  }

  avro_value_t* value() { return &value_; }
  avro_value_t Field(size_t index) {
    avro_value_t field;
    Require(avro_value_get_by_index(&value_, index, &field, nullptr));
    return field;
  }

 private:
  avro_schema_t schema_ = nullptr;
  avro_value_iface_t* class_;
  avro_value_t value_{};
};

class Avro {
 public:
  int64_t Read(const load::Record& record) {
    const std::string_view bytes = Unframed(record, load::kAvroPayment);
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size is given too.
    avro_reader_memory_set_source(reader_.get(), bytes.data(), std::ssize(bytes));
    Require(avro_value_read(reader_.get(), payment_.value()));
    const avro_value_t field = payment_.Field(1);
    int64_t cents = 0;
    Require(avro_value_get_long(&field, &cents));
    return cents;
  }
  void Write(load::Writer& writer, const load::TopicHandle& topic, std::string_view key,
             const Balance& total) {
    for (size_t index = 0; const int64_t number : {total.cents(), total.count()}) {
      const avro_value_t field = balance_.Field(index++);
      Require(avro_value_set_long(&field, number));
    }
    std::array<char, 32> bytes{};
    const size_t frame = load::kAvroBalance.copy(bytes.data(), bytes.size());
    avro_writer_memory_set_dest(writer_.get(), &bytes[frame],
                                static_cast<int64_t>(bytes.size() - frame));
    Require(avro_value_write(writer_.get(), balance_.value()));
    writer.Write(topic, key, {bytes.data(), frame + avro_writer_tell(writer_.get())});
  }

 private:
  AvroRecord payment_{R"({"type": "record", "name": "Payment", "fields": [
      {"name": "account", "type": "string"}, {"name": "cents", "type": "long"},
      {"name": "time_ms", "type": "long"}, {"name": "merchant", "type": "string"},
      {"name": "note", "type": "string"}]})"};
  AvroRecord balance_{R"({"type": "record", "name": "Balance", "fields": [
      {"name": "cents", "type": "long"}, {"name": "count", "type": "long"}]})"};
  load::Owned<avro_reader_t_, avro_reader_free> reader_{avro_reader_memory(nullptr, 0)};
  load::Owned<avro_writer_t_, avro_writer_free> writer_{avro_writer_memory(nullptr, 0)};
};

}  // namespace

int main(int argc, char** argv) {
  const std::string format = argc == 6 ? argv[5] : "";
  try {
    if (format == "framed") {
      PlainLoop<Framed>(argv[1], argv[2], argv[3], argv[4]).Run();
    } else if (format == "events") {
      PlainLoop<Events>(argv[1], argv[2], argv[3], argv[4]).Run();
    } else if (format == "avro") {
      PlainLoop<Avro>(argv[1], argv[2], argv[3], argv[4]).Run();
    } else {
      std::cerr << "usage: format_loop NAME INPUT CHANGELOG OUTPUT framed | events | avro\n";
      return 2;
    }
  } catch (const std::exception& error) {
    std::cerr << "format_loop: " << error.what() << "\n";
    return 1;
  }
  return 0;
}
