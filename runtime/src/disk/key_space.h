// The keys of a database. Each begins with the four bytes of a shelf's number.
//
//   0                  the header: the next shelf's number, and the bytes on wiped shelves
//   0, a partition     its shelf's number, and its mark
//   a shelf, a key     a row
//
// A partition is wiped by giving it a new shelf, and merges leave out the shelves that nobody has.
// A range deletion would be simpler, but with those RocksDB 7.8 can miss a read error in a scan.
#pragma once

#include <rocksdb/compaction_filter.h>
#include <rocksdb/db.h>

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

namespace piste::disk {

using Shelf = uint32_t;
inline constexpr size_t kShelfBytes = sizeof(Shelf);

// What the shelf's keys begin with.
std::string PrefixOf(Shelf shelf);
inline std::string HeaderKey() { return PrefixOf(0); }
inline std::string MarkKey(const std::string& partition) { return PrefixOf(0) + partition; }

// Which partition has which shelf. Any thread may call it.
class Shelves final : public rocksdb::CompactionFilterFactory {
 public:
  rocksdb::Status Load(rocksdb::DB& db, const rocksdb::ReadOptions& options);
  std::string Header() const;

  // Gives it one if it has none.
  Shelf Of(const std::string& partition);
  // Takes away the partition's shelf, on which there are about `bytes`. Its mark must be gone.
  void Wipe(const std::string& partition, uint64_t bytes);

  // About how much dead weight wiping has left. It is 0 only if there is none.
  uint64_t wiped_bytes() const;
  void CountSwept(uint64_t bytes);

  const char* Name() const override { return "piste.Shelves"; }
  std::unique_ptr<rocksdb::CompactionFilter> CreateCompactionFilter(
      const rocksdb::CompactionFilter::Context& context) override;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, Shelf> shelves_;
  Shelf next_ = 1;
  uint64_t wiped_bytes_ = 0;
};

}  // namespace piste::disk
