#pragma once

#include <absl/status/statusor.h>
#include <avro.h>

#include <memory>
#include <string>
#include <string_view>

#include "codec/avro/schema.h"

namespace piste::codec::avro {

// A record as a value of Apache's library, which reads and writes its bytes. Making one costs more
// than either, so each thread keeps those of the schemas that it uses.
class Datum {
 public:
  // Valid until this thread's next call.
  static absl::StatusOr<Datum*> OfThisThread(const Schema& schema);

  explicit Datum(const Schema& schema);
  Datum(const Datum&) = delete;
  Datum& operator=(const Datum&) = delete;
  ~Datum();

  // `root` is the schema's.
  absl::Status Read(const Type& root, std::string_view bytes);
  // For an envelope, whose data is read next. Until other bytes come, these are not read again.
  absl::Status ReadAndKeep(const Type& root, std::string_view bytes);
  const avro_value_t& value() const { return value_; }

  // To fill, and then to Write, which appends.
  avro_value_t* Blank();
  absl::Status Write(std::string& out);

 private:
  avro_value_t value_{};
  const bool made_;
  const std::unique_ptr<avro_reader_t_, decltype(&avro_reader_free)> reader_;
  const std::unique_ptr<avro_writer_t_, decltype(&avro_writer_free)> writer_;
  bool is_spent_ = false;  // It is not to serve another record, as when it holds much memory.
  bool kept_ = false;
  std::string kept_bytes_;
};

}  // namespace piste::codec::avro
