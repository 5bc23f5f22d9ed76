#include "codec/avro/datum.h"

#include <map>

#include "codec/avro/bounds.h"
#include "errors.h"

namespace piste::codec::avro {
namespace {

constexpr size_t kMaxKeptDatums = 32;
// In values and bytes together.
constexpr size_t kBulky = 20'000;

}  // namespace

absl::StatusOr<Datum*> Datum::OfThisThread(const Schema& schema) {
  // Classes are never freed, so no other comes to have the same address.
  thread_local std::map<const avro_value_iface_t*, Datum> datums;
  thread_local auto last = datums.end();
  if (last != datums.end() && last->second.is_spent_) datums.erase(last);
  if (datums.size() == kMaxKeptDatums && !datums.contains(schema.library_class)) datums.clear();
  last = datums.try_emplace(schema.library_class, schema).first;
  Datum& datum = last->second;
  if (datum.made_ && datum.reader_ != nullptr && datum.writer_ != nullptr) return &datum;
  datum.is_spent_ = true;
  return absl::UnavailableError("no memory for an Avro value");
}

Datum::Datum(const Schema& schema)
    : made_(avro_generic_value_new(schema.library_class, &value_) == 0),
      reader_(avro_reader_memory(nullptr, 0), avro_reader_free),
      writer_(avro_writer_memory(nullptr, 0), avro_writer_free) {}

Datum::~Datum() {
  if (made_) avro_value_decref(&value_);
}

absl::Status Datum::Read(const Type& root, std::string_view bytes) {
  if (kept_ && bytes == kept_bytes_) return absl::OkStatus();
  kept_ = false;
  PISTE_ASSIGN_OR_RETURN(const size_t values, CheckBounds(root, bytes));
  is_spent_ = values + bytes.size() > kBulky;
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size is given too.
  avro_reader_memory_set_source(reader_.get(), bytes.data(), std::ssize(bytes));
  if (avro_value_read(reader_.get(), &value_) == 0) return absl::OkStatus();
  return absl::InvalidArgumentError("Apache's Avro library cannot read it");
}

absl::Status Datum::ReadAndKeep(const Type& root, std::string_view bytes) {
  PISTE_RETURN_IF_ERROR(Read(root, bytes));
  kept_ = !is_spent_;
  if (kept_) kept_bytes_ = bytes;
  return absl::OkStatus();
}

avro_value_t* Datum::Blank() {
  kept_ = false;
  is_spent_ = true;  // Until Write knows better.
  avro_value_reset(&value_);
  return &value_;
}

absl::Status Datum::Write(std::string& out) {
  if (size_t size = 0; avro_value_sizeof(&value_, &size) == 0) {
    is_spent_ = size > kBulky;
    const size_t start = out.size();
    out.resize(start + size);
    avro_writer_memory_set_dest(writer_.get(), out.data() + start, static_cast<int64_t>(size));
    if (avro_value_write(writer_.get(), &value_) == 0) return absl::OkStatus();
  }
  return absl::InvalidArgumentError("Apache's Avro library cannot write it");
}

}  // namespace piste::codec::avro
