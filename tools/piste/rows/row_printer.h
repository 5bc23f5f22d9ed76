#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "engine/ports/ownership.h"
#include "frame/console.h"
#include "piste_journal.pb.h"
#include "records/proto_files.h"

namespace piste::command {

// Prints rows as JSON lines, or else in tables of a bounded size.
class RowPrinter {
 public:
  RowPrinter(Console& console, const ProtoFiles& protos) : console_(console), protos_(protos) {}
  RowPrinter(const RowPrinter&) = delete;
  RowPrinter& operator=(const RowPrinter&) = delete;
  ~RowPrinter() { PrintTable(); }

  void Print(const engine::PartitionId& partition, const stored::State& state, std::string_view key,
             std::string_view bytes);
  int64_t printed() const { return printed_; }

 private:
  const google::protobuf::Descriptor* MessageOf(const stored::State& state);
  void PrintTable();

  Console& console_;
  const ProtoFiles& protos_;
  std::map<std::string, const google::protobuf::Descriptor*> messages_;
  std::vector<std::map<std::string, Cell>> waiting_;
  size_t waiting_bytes_ = 0;
  int64_t printed_ = 0;
};

}  // namespace piste::command
