#include "disk/key_space.h"

#include <set>
#include <utility>

namespace piste::disk {
namespace {

// The most significant byte comes first, so that numbers sort.
template <class Number>
std::string Encode(Number number) {
  std::string bytes(sizeof(Number), '\0');
  for (size_t i = sizeof(Number); i-- > 0; number >>= 8) bytes[i] = static_cast<char>(number);
  return bytes;
}

template <class Number>
Number Take(rocksdb::Slice& bytes) {
  Number number = 0;
  for (size_t i = 0; i < sizeof(Number) && !bytes.empty(); ++i, bytes.remove_prefix(1)) {
    number = number << 8 | static_cast<uint8_t>(bytes[0]);
  }
  return number;
}

// Leaves the wiped shelves out of a merge.
class Sweep final : public rocksdb::CompactionFilter {
 public:
  Sweep(std::set<Shelf> in_use, Shelf next) : in_use_(std::move(in_use)), next_(next) {}

  const char* Name() const override { return "piste.Sweep"; }

  Decision FilterV2(int /*level*/, const rocksdb::Slice& key, ValueType /*type*/,
                    const rocksdb::Slice& /*value*/, std::string* /*new_value*/,
                    std::string* skip_until) const override {
    rocksdb::Slice rest = key;
    const auto shelf = Take<Shelf>(rest);
    if (shelf == 0 || shelf >= next_ || in_use_.contains(shelf)) return Decision::kKeep;
    *skip_until = PrefixOf(shelf + 1);
    return Decision::kRemoveAndSkipUntil;
  }

 private:
  const std::set<Shelf> in_use_;
  const Shelf next_;
};

}  // namespace

std::string PrefixOf(Shelf shelf) { return Encode(shelf); }

rocksdb::Status Shelves::Load(rocksdb::DB& db, const rocksdb::ReadOptions& options) {
  const std::lock_guard lock(mutex_);
  const std::unique_ptr<rocksdb::Iterator> entry(db.NewIterator(options));
  const std::string prefix = PrefixOf(0);
  for (entry->Seek(prefix); entry->Valid() && entry->key().starts_with(prefix); entry->Next()) {
    const std::string partition = entry->key().ToString().substr(kShelfBytes);
    rocksdb::Slice value = entry->value();
    if (partition.empty()) {
      next_ = Take<Shelf>(value);
      wiped_bytes_ = Take<uint64_t>(value);
    } else {
      shelves_[partition] = Take<Shelf>(value);
    }
  }
  return entry->status();
}

std::string Shelves::Header() const {
  const std::lock_guard lock(mutex_);
  return Encode(next_) + Encode(wiped_bytes_);
}

Shelf Shelves::Of(const std::string& partition) {
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] = shelves_.try_emplace(partition, next_);
  if (is_new) ++next_;
  return entry->second;
}

void Shelves::Wipe(const std::string& partition, uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  shelves_.erase(partition);
  wiped_bytes_ += bytes + 1;
}

uint64_t Shelves::wiped_bytes() const {
  const std::lock_guard lock(mutex_);
  return wiped_bytes_;
}

void Shelves::CountSwept(uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  wiped_bytes_ -= bytes;
}

std::unique_ptr<rocksdb::CompactionFilter> Shelves::CreateCompactionFilter(
    const rocksdb::CompactionFilter::Context& /*context*/) {
  const std::lock_guard lock(mutex_);
  if (wiped_bytes_ == 0) return nullptr;
  std::set<Shelf> in_use;
  for (const auto& [partition, shelf] : shelves_) in_use.insert(shelf);
  return std::make_unique<Sweep>(std::move(in_use), next_);
}

}  // namespace piste::disk
